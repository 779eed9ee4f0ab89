"""Storm reads our files, and we read its files and the programs that it explores."""

import sys
from fractions import Fraction

import numpy as np
import pytest

from certmdp import Discounted, InputError, Until, solve
from certmdp.formats import read_model

PROGRAM = """mdp
const int N;
const double p;
module walk
  s : [0..N] init 0;
  tired : bool;
  [go] s<N -> p:(s'=s+1) + 1-p:(tired'=true);
  [] tired -> (tired'=false);
endmodule
label "End" = s=N;
rewards tired : 3; endrewards
rewards "Cost" [go] true : 2; endrewards
"""


@pytest.fixture
def storm():
    return pytest.importorskip("stormpy")


@pytest.fixture
def check(storm):
    def values(model, formula):
        return np.array(
            storm.model_checking(model, storm.parse_property(formula)).get_value_vector()
        )

    return values


@pytest.mark.parametrize("suffix", ["drn", "umb"])
def test_storm_finds_the_same_values_in_our_files(storm, check, rich, save, suffix):
    model = getattr(storm, f"build_model_from_{suffix}")(save(rich, f"m.{suffix}"))
    expected = {
        "Rmax=? [Cdiscount=0.9]": solve(rich, Discounted(0.9)).value,
        'Pmin=? [F "old"]': [1, 1, 1],
        'Pmax=? [G !"old"]': [0, 0, 0],
        'Rmax=? [F "old"]': [10 / 3, 0, 0],
        'Rmin=? [F "old"]': [1.075, 0, 0],
        "Rmax=? [LRA]": [2 / 15, 2 / 15, 0],  # run at 20/9 for 3 steps in 5, else fix at -3
    }
    for formula, values in expected.items():
        np.testing.assert_allclose(check(model, formula)[:3], values, atol=1e-4, err_msg=formula)


def test_storm_reads_the_rewards_of_single_outcomes(storm, check, load, save):
    rows = "0,a,0,0.25,2\n0,a,1,0.5,0\n0,a,0,0.25,2\n1,a,0,0.5,-1\n1,a,1,0.5,3"
    mdp = load({"m.csv": "state,action,next_state,probability,reward\n" + rows})
    path = save(mdp, "m.umb")
    assert read_model(path).reward(1, "a", 0) == -1
    values = check(storm.build_model_from_umb(path), "Rmax=? [Cdiscount=0.9]")
    np.testing.assert_allclose(values, solve(mdp, Discounted(0.9)).value, atol=1e-4)


def test_programs(storm, load):
    mdp = load({"m.nm": PROGRAM}, constants={"N": 2, "p": 0.25}, reward="Cost", terminal="End")
    assert mdp.start == {"s=0,tired=false": 1}
    assert mdp.transition("s=0,tired=false", "go") == {
        "s=1,tired=false": 0.25,
        "s=0,tired=true": 0.75,
    }
    assert (mdp.reward_range, len(mdp.terminal)) == ((0, 2), 2)
    assert load({"m.nm": PROGRAM}, constants="N=2,p=0.25", reward=1).reward_range == (0, 3)


@pytest.mark.parametrize("name", ["m.drn", "m.umb", "m.jani"])
def test_we_find_storms_values_in_its_files(storm, check, tmp_path, name):
    source, path = tmp_path / "m.prism", str(tmp_path / name)
    source.write_text(PROGRAM.replace("rewards tired", 'rewards "rest" tired'))
    program, _ = storm.instantiate_constants(storm.parse_prism_program(source), "N=3,p=0.3")
    model = storm.build_model(program)
    if name == "m.jani":
        storm.io.export_jani_to_file(path, program.to_jani([])[0])
    else:
        getattr(storm.io, f"export_to_{name[2:]}")(model, path)
    mdp = read_model(path, reward="Cost")
    assert (mdp.n_choices, len(mdp.state_sets["End"])) == (model.nr_choices, 2)
    expected = check(model, 'R{"Cost"}max=? [Cdiscount=0.9]')
    np.testing.assert_allclose(solve(mdp, Discounted(0.9)).value, expected, atol=1e-4)


@pytest.mark.parametrize(
    ("text", "constants", "message"),
    [
        (PROGRAM, "N=2", "leaves p undefined"),
        (PROGRAM, "N=2,p=0.5,q=1", "'q'"),
        (PROGRAM.replace("mdp", "pomdp"), "N=2,p=0.5", "POMDP"),
        (PROGRAM.replace("endmodule", ""), None, "Parsing error"),
        (PROGRAM.replace("s<N", "true"), "N=2,p=0.5", "out of its range"),
    ],
    ids=["open", "unknown", "kind", "syntax", "range"],
)
def test_storms_errors_are_refusals(storm, load, capfd, text, constants, message):
    with pytest.raises(InputError, match=rf"(?s)m\.pm.*{message}"):
        load({"m.pm": text}, constants=constants, reward=False)
    assert capfd.readouterr().out == ""


def test_a_chain_whose_doubles_miss_one(storm, load):
    steps = " + ".join(f"0.1:(s'={face})" for face in range(10))
    mdp = load({"m.pm": f"dtmc module m s:[0..9]; [] true -> {steps}; endmodule"})
    assert (mdp.n_choices, set(mdp.law.probability)) == (10, {0.1})


def test_a_small_program_is_evaluated_in_fractions(storm, load):
    text = """dtmc const double p; module m s:[0..2];
        [] s=0 -> p:(s'=0) + 0.3:(s'=1) + 1-p-0.3:(s'=2); endmodule
        label "won" = s=1; rewards true : 1-p/10; endrewards rewards "b" true : 1; endrewards"""
    for reward, value in [(1, Fraction(93, 30)), ("b", Fraction(10, 3)), (False, 0)]:
        mdp = load({"m.pm": text}, constants="p=0.7", reward=reward)  # doubles would reach s=2
        assert solve(mdp, Until("won"), exact=True).start.value == value


def test_a_root_is_evaluated_in_doubles(storm, load):
    step = "pow(0.5,0.5):(s'=0) + 1-pow(0.5,0.5):(s'=1)"
    mdp = load({"m.pm": f"dtmc module m s:[0..1]; [] true -> {step}; endmodule"})
    assert mdp.transition("s=0", 0)["s=0"] == 0.5**0.5


def test_without_stormpy(load, monkeypatch):
    monkeypatch.setitem(sys.modules, "stormpy", None)
    with pytest.raises(InputError, match=r'pip install "\.\[storm\]"'):
        load({"m.prism": PROGRAM})
