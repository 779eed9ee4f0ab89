"""A program imports only what it needs."""

import subprocess
import sys

import pytest

import certmdp as cm
from certmdp import _api
from certmdp.imports import extra
from tests.conftest import ROOT

NOT_FOR_SOLVING = {
    *(f"certmdp.{name}" for name in ("online", "offline", "theory", "examples")),
    *(f"certmdp.formats.{name}" for name in ("drn", "npz", "prism", "programs", "umb")),
    *("scipy.sparse", "scipy.special", "matplotlib", "gymnasium", "pandas"),
}


def imported_by(code):
    command = [sys.executable, "-c", f"import sys\n{code}\nprint(*sys.modules)"]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=True)
    return set(result.stdout.splitlines()[-1].split())


@pytest.fixture(scope="module")
def by_numba():
    """With an old SciPy, Numba itself brings in scipy.sparse."""
    return imported_by("import numba\nnumba.njit(lambda: 0)()")


def test_solving_arrays(by_numba):
    code = "import certmdp as cm\n"
    code += "cm.solve(cm.MDP.from_arrays([[[1.0]]], [[1.0]]), cm.Discounted(0.9)).policy[0]"
    assert not (imported_by(code) - by_numba) & {
        *NOT_FOR_SOLVING,
        "polars",
        "rich",
        "certmdp.formats",
    }


def test_solving_a_table_on_the_command_line(by_numba):
    code = "from certmdp.cli import main\n"
    code += "assert not main('solve examples/maintenance_model.csv --discount 0.9'.split())"
    assert not (imported_by(code) - by_numba) & NOT_FOR_SOLVING


def test_the_names_that_load_are_those_that_are_typed():
    assert dir(cm) == sorted(_api.__all__)
    assert all(getattr(cm, name) is getattr(_api, name) for name in dir(cm))
    assert not hasattr(cm, "absent")


def test_a_missing_extra_says_how_to_install_it():
    with pytest.raises(cm.InputError, match=r'Drawing needs absent.*pip install "\.\[plot\]"'):
        extra("absent.figure", "plot", "Drawing")
