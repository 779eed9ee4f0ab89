import gzip
from fractions import Fraction

import numpy as np
import pytest

from certmdp import InputError
from certmdp.files import unpacking
from certmdp.formats import explicit, read_model

MODEL = """// a comment
@type: MDP
@parameters

@reward_models
cost time
@nr_states
3
@nr_choices
4
@model
state 0 [0.1, 1] init
\taction go [0.2, 0]
\t\t1 : 1/3
\t\t2 : 2/3
\taction wait [1/7, 0]
\t\t0 : 1
state 1 goal "far away" [0, 1]
\taction __NOLABEL__
\t\t1 : 1
state 2 init
\taction go
\t\t0 : 1
"""


def test_reads_rewards_labels_names_and_start(load):
    mdp = load({"m.DRN": MODEL}, reward="cost")
    assert mdp.states == (0, 1, 2)
    assert [mdp.actions(state) for state in mdp.states] == [("go", "wait"), ("0",), ("go",)]
    assert mdp.law.reward.tolist() == [0.3, 17 / 70, 0, 0]
    assert mdp.law.typed == {float(x): x for x in map(Fraction, ["1/3", "2/3", "17/70"])}
    assert mdp.start == {0: 0.5, 2: 0.5}
    sets = {name: states.tolist() for name, states in mdp.state_sets.items()}
    assert sets == {"init": [0, 2], "goal": [1], "far away": [1]}


def test_line_ends_marks_and_encodings(load, tmp_path):
    assert load({"m.drn": "\ufeff" + MODEL.replace("\n", "\r\n\r\n")}, reward="time").n_choices == 4
    path = tmp_path / "wide.drn.gz"
    path.write_bytes(gzip.compress(MODEL.encode("utf-16")))
    assert read_model(path, reward="time", encoding="utf-16").n_choices == 4
    with pytest.raises(InputError, match="--encoding"):
        read_model(path)


def test_choosing_a_reward(load):
    with pytest.raises(InputError, match="several reward structures: 'cost', 'time'"):
        load({"m.drn": MODEL})
    with pytest.raises(InputError, match="Did you mean 'time'"):
        load({"m.drn": MODEL}, reward="tim")
    assert load({"m.drn": MODEL}, reward=False).reward_range == (0, 0)


@pytest.mark.parametrize("reward", [None, 1, "1"])
def test_unnamed_reward_and_placeholders_in_a_chain(load, reward):
    text = (
        "@type: DTMC\n@parameters\n\n@placeholders\n$0 : 1\n@reward_models\n \n@nr_states\n1\n"
        "@model\nstate 0 [2]\naction 0 [$0]\n0 : $0"
    )
    assert load({"m.drn": text}, reward=reward).reward(0, 0) == 3


def test_terminal_and_start_override(load):
    mdp = load({"m.drn": MODEL}, reward="time", terminal=["goal", "2"], start="1")
    assert (mdp.terminal, mdp.start, mdp.n_transitions) == ((1, 2), {1: 1}, 3)
    with pytest.raises(InputError, match="Did you mean 'goal'"):
        load({"m.drn": MODEL}, reward="time", terminal="gaol")


def test_repeated_names_gain_their_position(load):
    mdp = load({"m.drn": MODEL.replace("wait", "go")}, reward="time")
    assert (mdp.actions(0), mdp.actions(2)) == (("go#0", "go#1"), ("go",))


def test_cancelling_rewards_are_added_as_typed_even_in_a_large_model(load, monkeypatch):
    monkeypatch.setattr(explicit, "MOST_ROWS_KEPT_AS_TYPED", 0)
    text = MODEL.replace("0.1,", "1000000.1,").replace("0.2,", "-1000000,")
    mdp = load({"m.drn": text}, reward="cost")
    assert (mdp.law.reward[0], mdp.law.typed) == (0.1, {})


def test_doubles_are_correctly_rounded(load):
    random = np.random.default_rng(0)
    numbers = ["".join(map(str, row)) + "e-20" for row in random.integers(10, size=(300, 25))]
    numbers += ["9007199254740993", "9007199254740993.000000000001", "2.4703282292062328e-324"]
    actions = "".join(f"action {at} [{text}]\n0 : 1\n" for at, text in enumerate(numbers))
    mdp = load({"m.drn": f"@type: MDP\n@nr_states\n1\n@model\nstate 0\n{actions}"})
    assert mdp.law.reward.tolist() == list(map(float, numbers))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("MDP", "CTMC", "line 2: CTMC models cannot"),
        ("MDP", "POMDP", "line 2: POMDP models cannot"),
        ("@parameters\n", "@parameters\np", "line 4: parametric"),
        ("@parameters", "@parameter", "line 3: .* not part of a DRN header"),
        ("@model", "", "no line '@model'"),
        ("\n3\n", "\n2000000000\n", "line 8: 2000000000 states are declared, but there are 3"),
        ("\n4\n", "\n99999999999999999999\n", "line 10: .* not a possible count"),
        ("1/3", "[0.4, 0.5]", "line 14: .* sum to between 1.06"),
        ("[0.1, 1]", "[[0.2, 0.1], 1]", "line 12: .* is backward"),
        ("1/3", "1/0", "line 14: '1/0' is not a number"),
        ("1/3", "0.5", "line 14: state 0, action 'go': the probabilities sum to 1.16"),
        ("2/3", "nan", "line 15: .* the probability is nan"),
        ("2/3", "-1", "line 15: .* the probability is -1"),
        ("1/7", "inf", "line 16: the reward is inf"),
        ("[1/7, 0]", "[1/7]", "line 16: .* does not list 2 rewards"),
        ("2 : 2/3", "3 : 2/3", "line 15: '3' is not a state"),
        ("2 : 2/3", "2 2/3", "line 15: .* cannot be read"),
        ("state 2", "state 1", "line 21: .* out of order"),
        ("\t\t1 : 1\n", "", "line 19: .* has no transitions"),
        ("\taction go\n", "", "line 21: .* not followed by an action"),
    ],
)
def test_refusals_name_the_line(load, old, new, message):
    with pytest.raises(InputError, match=rf"m\.drn.*{message}"):
        load({"m.drn": MODEL.replace(old, new)}, reward="cost")


def test_refuses_what_is_not_a_model_file(load, tmp_path, monkeypatch):
    with pytest.raises(InputError, match="No such file"):
        read_model(tmp_path / "absent.drn")
    with pytest.raises(InputError, match=r"Use one of \.drn"):
        load({"m.pomdp": MODEL})
    with pytest.raises(InputError, match="no constants"):
        load({"m.drn": MODEL}, constants="N=1")
    path, packed = tmp_path / "m.drn.gz", gzip.compress(MODEL.encode())
    path.write_bytes(packed[:-9])
    with pytest.raises(InputError, match="cut off"):
        read_model(path)
    path.write_bytes(gzip.compress(bytes(2**22)) * 1000)
    with pytest.raises(InputError, match="500 times its size"):
        read_model(path)
    path.write_bytes(packed)
    monkeypatch.setattr(unpacking, "MOST_UNPACKED_BYTES", 100)
    with pytest.raises(InputError, match="unpacks to more than"):
        read_model(path)
