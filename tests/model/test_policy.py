import numpy as np
import polars as pl
import pytest

import certmdp as cm
from certmdp.tables import write_table

# Action 0 stays and action 1 ends; state 2 is terminal.
P = np.array([[[1, 0, 0], [0, 0, 1]], [[0, 1, 0], [0, 0, 1]], [[0, 0, 1], [0, 0, 1]]])
MDP = cm.MDP.from_arrays(P, [[1, 3], [2, 5], [0, 0]], terminal=[2])
HALF = cm.Discounted(0.5)


@pytest.mark.parametrize(
    "policy", [{0: 0, 1: 1}, {"0": "0", "1": {"1": 1}, 2: 0}, [0, 1, None], np.eye(2)[[0, 1, 0]]]
)
def test_every_spelling_of_a_policy(policy):
    found = cm.evaluate(MDP, policy, HALF)
    assert found.policy == {0: 0, 1: 1}
    assert found.value == pytest.approx([2, 5, 0], abs=1e-5)


def test_a_saved_randomised_policy_loads_back(tmp_path):
    policy = {0: {0: 0.25, 1: 0.75}, 1: {0: 1.0}}
    write_table(cm.evaluate(MDP, policy, HALF).table(), tmp_path / "policy.csv")
    assert cm.evaluate(MDP, tmp_path / "policy.csv", HALF).policy == policy


def test_a_policy_has_no_entry_for_a_terminal_state():
    policy = cm.solve(MDP, HALF).policy
    assert (len(policy), 2 in policy, "other" in policy) == (2, False, False)
    assert repr(policy) == "Policy({0: 1, 1: 1})"


@pytest.mark.parametrize(
    ("policy", "message"),
    [
        ({0: 0}, "no action for state 1"),
        ({0: 0, 1: 7}, "state 1 has no action 7"),
        ({0: 0, 1: 0, 9: 0}, "no state 9"),
        ({0: 0, 1: {0: 0.5}}, "state 1.*sum to 0.5"),
        ({0: 0, 1: {0: 1.5, 1: -0.5}}, "-0.5"),
        ({0: 0, "0": 0, 1: 0}, "twice"),
        ([0, 1], "one entry per state"),
    ],
)
def test_a_bad_policy_is_refused(policy, message):
    with pytest.raises(cm.InputError, match=message):
        cm.evaluate(MDP, policy, HALF)


ODD_LABELS = {
    "text": ["=1+1", "01", "NA", "-a"],
    "numbers": [3, -1, 0.5, 10**20],
    "floats": [1e-5, 1e20, 0.1 + 0.2, 2.0],
    "huge": [1, 2, 3, 10**40],
    "tuples": [(0, "a"), (0, "b,c"), (1, "é"), (-1, None)],
    "flags": [True, False, None, "x"],
}


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".csv.gz", ".tsv.gz", ".parquet"])
@pytest.mark.parametrize("labels", ODD_LABELS.values(), ids=ODD_LABELS)
def test_saved_policies_load_back(tmp_path, labels, suffix):
    # The first action moves on, which pays off only while there are steps left.
    P, R = np.eye(4)[[[1, 0], [2, 1], [3, 2], [3, 3]]], [[0, 1], [0, 2], [0, 5], [0, 0]]
    path = tmp_path / f"policy{suffix}"
    mdp = cm.MDP.from_arrays(P, R, states=labels, actions=labels[:2], terminal=labels[3:])
    discounted, mixed = cm.Discounted(0.9), dict(zip(labels, (1 / 3, 2 / 3), strict=False))
    staged = cm.solve(mdp, cm.Horizon(5))
    assert len(staged.policy.switches.step)
    for solution in (
        staged,
        cm.solve(mdp, discounted),
        cm.evaluate(mdp, dict.fromkeys(labels[:3], mixed), discounted),
    ):
        saved = solution.policy
        for table in (solution.policy_table(), saved.table()):
            write_table(table, path)
            for source in (path, table):
                loaded = cm.evaluate(mdp, source, solution.objective).policy
                assert all(dict(loaded.at(step)) == dict(saved.at(step)) for step in range(5))
        if solution is not staged:
            logs = [cm.simulate(mdp, policy, steps=20).trajectory for policy in (path, saved)]
            assert logs[0].equals(logs[1])


def test_a_function_is_no_policy():
    with pytest.raises(cm.InputError, match="is a function"):
        cm.evaluate(cm.examples.forest(), lambda state: "wait", cm.Discounted(0.9))


def test_two_switches_of_one_state_at_one_step_are_refused():
    table = pl.DataFrame(
        {"step": [0, 0, 2, 2, 2], "state": [0, 1, 1, 0, 1], "action": [0, 0, 1, 1, 0]}
    )
    assert cm.evaluate(MDP, table.head(4), cm.Horizon(3)).value.tolist() == pytest.approx([5, 9, 0])
    with pytest.raises(cm.InputError, match="row 4: state 1 is listed twice for step 2"):
        cm.evaluate(MDP, table, cm.Horizon(3))
