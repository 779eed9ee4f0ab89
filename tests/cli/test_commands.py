import json
import logging
import subprocess
import sys
from fractions import Fraction
from pathlib import Path

import pytest

from certmdp.solvers import stopping

MODEL = "maintenance_model.csv --discount 0.95"
LOG = "maintenance_log.csv --episode pump --time week --pairs maintenance_pairs.csv --discount 0.95"


def test_the_demo_learns_the_best_policy_with_useful_bounds(run):
    truth = json.loads(run(f"solve {MODEL} --json").out)
    learned = json.loads(run(f"learn {LOG} --start good --json").out)
    lower, upper = learned["start"]["lower"], learned["start"]["upper"]
    assert learned["policy"] == truth["policy"]
    assert lower <= truth["start"]["value"] <= upper <= 1.1 * lower


def test_learn_says_what_is_guaranteed_and_what_is_assumed(run):
    result = run(f"learn {LOG} --confidence 0.9")
    assert result.code == 0
    for words in (
        "With 90% confidence",
        "estimate",
        "guarantee assumes",
        "approximate 90%",
        "policy is better",
        "service",
        "--start",
    ):
        assert words in result.out


def test_infinite_bounds_ask_for_a_declaration_and_not_for_samples(run):
    run("simulate maintenance_model.csv --steps 500 --out steps.csv")
    out = run("learn steps.csv --discount 0.9").out
    assert "--reward-range" in out
    assert "To narrow the bounds" not in out


def test_a_piped_row_is_one_line_and_an_infinite_value_is_explained(run):
    state = "s" * 90
    rows = f"{state},stay,{state},1,1\nend,stay,end,1,0\n"
    Path("long.csv").write_text(f"state,action,next_state,probability,reward\n{rows}")
    out = run("solve long.csv --until end").out
    assert [state, "stay", "inf", "inf", "inf"] in map(str.split, out.splitlines())
    assert "In 1 state, the value is infinite: the target may never be reached." in out


def test_a_policy_is_evaluated_by_a_log(run):
    run(f"solve {MODEL} --out policy.csv")
    result = json.loads(run(f"evaluate {LOG} --policy policy.csv --start good --json").out)
    assert result["start"]["lower"] <= 1698.66722 <= result["start"]["upper"] <= 1800
    assert (result["verdict"], result["warnings"]) == ("better", [])


def test_logs_add_up_and_a_state_may_be_several_columns(run):
    for name, successor in (("a.csv", "1,y"), ("b.csv", "1,x")):
        Path(name).write_text(f"age,site,action,next_age,next_site\n1,x,go,{successor}\n")
    Path("pairs.csv").write_text("age,site,action,reward\n1,x,go,1\n1,y,go,0\n")
    line = "learn a.csv b.csv --state age --state site --pairs pairs.csv --start (1,x) --horizon 2"
    result = json.loads(run(f"{line} --json").out)
    assert (result["policy"], result["samples"]) == ({"(1, x)": "go", "(1, y)": "go"}, [2, 0])
    assert list(result["start"].values()) == pytest.approx([1, 1.5, 2], abs=0.02)


def test_an_uncertain_model_from_either_side(run):
    worst, best = (
        json.loads(run(f"solve {MODEL} --relative 0.1 --nature {nature} --json").out)["start"]
        for nature in ("against", "for")
    )
    assert worst["upper"] < 1698.66722 < best["lower"]
    assert "nature choosing against" in run(f"solve {MODEL} --kl 0.01").out


def test_inspect(run):
    structure = json.loads(run("inspect maintenance_model.csv --json").out)
    assert (structure["communicating"], structure["least_probability"]) == (True, 0.01)
    run(f"solve {MODEL} --out policy.csv")
    assert "Under the given policy" in run("inspect maintenance_model.csv policy.csv").out


def test_a_written_policy_can_be_evaluated(run):
    assert "That is certain" in run(f"solve {MODEL} --out policy.csv").out
    evaluated = json.loads(run(f"evaluate {MODEL} --policy policy.csv --json").out)
    assert evaluated["start"]["value"] == pytest.approx(1698.66722)


def test_infinite_bounds_are_strings_in_json_and_not_a_failure(run):
    Path("log.csv").write_text("state,action,reward,next_state\na,x,-1,a\n")
    result = run("learn log.csv --discount 0.5 --json")
    start = json.loads(result.out)["start"]
    assert (result.code, start["lower"], start["upper"]) == (0, "-inf", "inf")
    bounded = json.loads(run("learn log.csv --discount 0.5 --reward-range -1 0 --json").out)
    assert bounded["start"]["lower"] == pytest.approx(-2)


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("--total", 14 / 17),
        ("--reach 15", 14 / 17),
        ("--reach 5 7 --minimize", 0),
        ("--horizon 100", 0.744190287829),
        ("--average", 0),
        ("--discount 0.99 --constants is_slippery=false", 0.9509900499),
        ('''--total --constants "is_slippery=false,desc=['SFG']"''', 1),
        ("--until 15 --minimize --constants is_slippery=False,map_name=8x8 --start 14", 0),
    ],
)
def test_every_objective_and_its_written_policy(run, flags, expected):
    solved = json.loads(run(f"solve gym:FrozenLake-v1 {flags} --json --out policy.csv").out)
    evaluated = json.loads(run(f"evaluate gym:FrozenLake-v1 policy.csv {flags} --json").out)
    for result in (solved, evaluated):
        assert result["start"]["value"] == pytest.approx(expected, abs=2e-6)


def test_exact_answers(run):
    start = json.loads(run(f"solve {MODEL} --exact --json").out)["start"]
    assert start["lower"] <= Fraction(start["exact"]) <= start["upper"] <= start["lower"] + 1e-12
    assert f"are both exactly {start['exact']} " in run(f"solve {MODEL} --exact").out


@pytest.mark.parametrize("suffix", ["csv", "drn", "drn.gz", "tra", "umb", "npz"])
def test_a_converted_model_has_the_same_value(run, suffix):
    assert run(f"convert gym:FrozenLake-v1 lake.{suffix}").code == 0
    start = json.loads(run(f"solve lake.{suffix} --total --json").out)["start"]
    assert start["value"] == pytest.approx(14 / 17)


def test_bounds_wider_than_asked_exit_with_3(run):
    result = run(f"solve {MODEL} --time-limit 0 --json")
    assert (result.code, json.loads(result.out)["converged"]) == (3, False)
    assert "warning: The bounds are valid" in result.err


def test_progress_goes_to_standard_error(run, monkeypatch):
    monkeypatch.setattr(stopping, "_SECONDS_BETWEEN_REPORTS", 0)
    result = run(f"solve {MODEL}")
    assert "round 1" in result.err
    assert "round 1" not in result.out
    assert not logging.getLogger("certmdp").handlers


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("solve absent.csv --discount 0.9", "absent.csv"),
        ("solve maintenance_model.csv", "--discount"),
        ("solve maintenance_model.csv --discount 1.5", "less than 1"),
        ("solve maintenance_model.csv --discount high", "--discount"),
        ("solve maintenance_pairs.csv --discount 0.9", "next_state"),
        (f"solve {MODEL} --start god", "Did you mean 'good'"),
        (f"solve {MODEL} --out maintenance_model.csv", "overwrite an input"),
        (f"solve {MODEL} --out nowhere/policy.csv", "folder that exists"),
        (f"learn {LOG} --terminal failed", "row"),
        ("solv", "solve"),
        (f"solve {MODEL} --average", "--discount and --average"),
        ("solve gym:FrozenLak-v1 --total", "FrozenLak"),
        ("solve gym:os:system --total", "os:system"),
        ("solve gym:FrozenLake-v1 --total --constants ice=1", "ice"),
        ("convert gym:FrozenLake-v1 lake.doc", ".drn"),
    ],
)
def test_bad_input_exits_with_2_and_a_message(run, line, message):
    result = run(line)
    assert (result.code, result.out) == (2, "")
    assert message in result.err


def test_labels_stay_text_in_the_terminal(run):
    header = "state,action,next_state,probability,reward\n"
    Path("odd.csv").write_text(header + "[red]a\x1b[2J,:smile:,[red]a\x1b[2J,1,1\n")
    out = run("solve odd.csv --discount 0.5").out
    assert "[red]a\\x1b[2J" in out
    assert ":smile:" in out


def test_help_loads_no_numba():
    command = [sys.executable, "-X", "importtime", "-m", "certmdp", "solve", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "--discount" in result.stdout
    assert "numba" not in result.stderr
