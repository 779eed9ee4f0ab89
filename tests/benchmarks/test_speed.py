"""The instrument is right: its models, its check of answers, and its tables. Nothing is timed."""

import shutil
from types import SimpleNamespace

import numpy as np
import pytest

import certmdp as cm
from benchmarks import shapes
from benchmarks.cells import family_cells, interval_cells, shape_cells
from benchmarks.families import inventory
from benchmarks.speed import page
from benchmarks.speed.lineup import METHODS
from benchmarks.speed.question import question_of
from benchmarks.speed.race import Race, error_of
from benchmarks.speed.standings import TARGETS, ratios_in, standings

SHAPES, INTERVALS = shape_cells(shrink=100), interval_cells({"queue": 100})


def test_shuffling_only_renumbers_the_states():
    plain, shuffled = (
        cm.solve(cm.MDP.from_csr(*model), cm.Discounted(0.9), rtol=1e-10, atol=0).value
        for model in (inventory(40), shapes.shuffled(inventory(40)))
    )
    assert np.sort(shuffled) == pytest.approx(np.sort(plain))
    assert shuffled != pytest.approx(plain)


@pytest.mark.parametrize(
    ("cell", "method"),
    [
        *((cell, "Storm sink ovi") for cell in SHAPES.values()),
        (family_cells({"queue": 100})["queue/0.999"], "Storm sound"),
        (INTERVALS["queue/reach"], "Storm vi"),
        (INTERVALS["queue/0.99"], "Storm sink vi"),
    ],
    ids=[*SHAPES, "family", "interval reach", "interval discount"],
)
def test_storm_is_asked_the_same_question(cell, method):
    pytest.importorskip("stormpy")
    mdp = cell.build()
    solution, loaded = cell.solve(mdp), METHODS[method](question_of(cell, mdp))
    assert solution.converged
    assert error_of(loaded.values(loaded.solve()), solution, relative=False) == 0


@pytest.mark.parametrize(
    ("values", "relative", "error"),
    [
        ([1 - 9e-7, 1000, np.inf], False, 0),
        ([1, 1000.0005, np.inf], False, 5e-4),
        ([1, 1000.0005, np.inf], True, 0),
        ([0.5, 1000, np.inf], True, 0.5),
        ([np.nan, 1000, np.inf], False, np.inf),
        ([1, 1000, 1e300], True, np.inf),
    ],
)
def test_an_answer_outside_the_bounds_is_wrong(values, relative, error):
    bounds = SimpleNamespace(lower=np.array([1, 1000, np.inf]), upper=np.array([2, 1000, np.inf]))
    assert error_of(np.array(values), bounds, relative) == pytest.approx(error)


def test_the_standings_count_time_outs_and_not_what_failed():
    text = standings(
        [
            Race("fast", 0.2, True, "none in time", 20.0, []),
            Race("slow", 0.5, True, "Peer", 0.5, ["Other is off by 1.0e-03"]),
            Race("wide", 0.1, False, "Peer", 1.0, []),
            Race("alone", 0.1, True, "none", np.nan, []),
        ],
        TARGETS["large"],
    )
    assert ratios_in(text) == [100, 1, 10]
    results = [line.split("|")[-2].strip(" *") for line in text.splitlines()[2:7]]
    assert results == ["met", "missed", "missed", "not counted", "missed"]
    assert "**10.00**" in text
    assert text.endswith("- slow: Other is off by 1.0e-03.")


def test_writing_one_section_keeps_the_rest(tmp_path):
    copy = tmp_path / "speed.md"
    shutil.copy(page.PAGE, copy)
    for name in (*TARGETS, "learn", "scale", "startup", "machine", "plot", "growth"):
        before, old = copy.read_text("utf-8"), page.read(name, copy)
        page.write(name, "| new |", copy)
        marker = f"<!-- begin {name} -->\n"
        assert copy.read_text("utf-8") == before.replace(marker + old, f"{marker}| new |\n")
