"""Ctrl-C, sent to the program while it is busy with work that would never end."""

import json
import os
import signal
import subprocess
import sys

import pytest

import certmdp as cm
from tests.conftest import ROOT

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")
MODEL = ROOT / "examples" / "maintenance_model.csv"

# Compiled code that Python cannot interrupt, in the middle of a write.
STUCK_IN_A_WRITE = """
import hashlib, sys
import certmdp.cli as cli
from certmdp.files.writing import atomic_write

def main():
    with atomic_write("policy.csv") as file:
        file.write(b"new")
        print("busy", file=sys.stderr, flush=True)
        hashlib.pbkdf2_hmac("sha512", b"", b"", 2**31 - 1)

cli.main = main
cli.run()
"""

HOLDING_THE_GIL = """
import ctypes
import certmdp.cli as cli

def main():
    # Unlike `print`, this keeps the GIL.
    ctypes.PyDLL(None).write(2, b"busy\\n", 5)
    sum(range(10**15))

cli.main = main
cli.run()
"""


def interrupted(folder, arguments, cue, number=signal.SIGINT, from_terminal=False, **variables):
    """Signal the program once it has said `cue`, and return its exit code and what it printed."""
    with subprocess.Popen(
        [sys.executable, *map(str, arguments)],
        cwd=folder,
        env=os.environ | variables,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # as in a terminal
    ) as process:
        try:
            assert any(cue in line for line in process.stderr)
            (os.killpg if from_terminal else os.kill)(process.pid, number)
            process.wait(120)
        finally:
            process.kill()
        return process.returncode, process.stdout.read(), process.stderr.read()


@pytest.mark.parametrize(("number", "code"), [(signal.SIGINT, 130), (signal.SIGTERM, 143)])
def test_compiled_code_is_left_and_the_old_file_stays(tmp_path, number, code):
    (tmp_path / "policy.csv").write_bytes(b"old")
    result = interrupted(tmp_path, ["-c", STUCK_IN_A_WRITE], "busy", number)
    assert result == (code, "", "Interrupted.\n")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"old"]


def test_code_that_holds_the_gil_is_left(tmp_path):
    assert interrupted(tmp_path, ["-c", HOLDING_THE_GIL], "busy") == (130, "", "Interrupted.\n")


def test_no_work_outlives_a_kill(tmp_path):
    code, _, _ = interrupted(tmp_path, ["-c", STUCK_IN_A_WRITE], "busy", signal.SIGKILL)
    assert code == -signal.SIGKILL
    assert not list(tmp_path.iterdir())


def test_while_compiling(tmp_path):
    line = ["-m", "certmdp", "solve", MODEL, "--average"]
    result = interrupted(tmp_path, line, "Compiling", NUMBA_CACHE_DIR=str(tmp_path))
    assert result == (130, "", "Interrupted.\n")


def test_train_keeps_its_run(tmp_path):
    mdp, agent = cm.read_model(MODEL), cm.QLearning(discount=0.9)
    cm.train(mdp, agent, steps=100)  # compiles
    line = ["-m", "certmdp", "train", MODEL, "--discount", 0.9, "--steps", 1e15]
    line += ["--checkpoint", "run.npz", "--out", "policy.csv"]
    code, out, err = interrupted(tmp_path, line, "Step ", from_terminal=True)
    assert code == 130
    assert "Interrupted after" in err
    assert "Traceback" not in err
    assert out
    assert sorted(path.name for path in tmp_path.iterdir()) == ["policy.csv", "run.npz"]
    with pytest.raises(cm.InputError, match="the checkpoint has"):
        cm.train(mdp, agent, steps=1, resume=tmp_path / "run.npz")


def test_certify_keeps_its_bounds(tmp_path):
    mdp, objective = cm.read_model(MODEL), cm.Discounted(0.8)
    cm.certify(mdp, objective, width=50)._repr_html_()  # compiles
    line = ["-m", "certmdp", "certify", MODEL, "--discount", 0.8, "--json"]
    code, out, err = interrupted(tmp_path, [*line, "--width", 1e-9, "--max-steps", 1e15], "width")
    found = json.loads(out)
    assert (code, found["interrupted"]) == (130, True)
    assert found["start"]["lower"] < cm.solve(mdp, objective).start.value < found["start"]["upper"]
    assert "Traceback" not in err
