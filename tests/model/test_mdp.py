import dataclasses

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse

import certmdp as cm
from tests import oracle

HEADER = "state,action,next_state,probability,reward\n"


def from_text(tmp_path, text, **options):
    (path := tmp_path / "model.csv").write_text(text)
    return cm.MDP.from_table(path, **options)


def test_the_joint_law_and_what_derives_from_it():
    mdp = oracle.build([(0, "a", 0, 0.25, 0.0), (0, "a", 0, 0.25, 2.0), (0, "a", 1, 0.5, 4.0)], [1])
    assert mdp.outcomes(0, "a") == [(0, 0.25, 0, False), (0, 0.25, 2, False), (1, 0.5, 4, False)]
    assert mdp.transition(0, "a") == {0: 0.5, 1: 0.5}
    assert (mdp.reward(0, "a"), mdp.reward(0, "a", 0), mdp.reward(0, "a", 1)) == (2.5, 1, 4)
    assert (mdp.states, mdp.terminal, mdp.start) == ((0, 1), (1,), {0: 1})
    assert (mdp.actions(0), mdp.actions(1)) == (("a",), ())


def test_labels_are_text_as_typed_and_match_other_sources_by_text(tmp_path):
    mdp = from_text(
        tmp_path, HEADER + "NA,go,01,1,0\n01,go,1,1,0\n1,None,NA,1/3,0\n1,None,1,2/3,0\n", start=1
    )
    assert mdp.states == ("NA", "01", "1")
    assert mdp.start == {"1": 1}
    assert mdp.actions(1) == ("None",)


def test_labels_that_read_alike_are_refused_when_matched_by_text():
    with pytest.raises(cm.InputError, match="read as '1'"):
        cm.MDP.from_arrays(np.eye(2)[:, None], [0, 0], states=[1, "1"], start=" 1")


def test_a_table_round_trips_through_pandas():
    rows, terminal = oracle.random_model(np.random.default_rng(3), ending=1)
    table = oracle.build(rows, terminal).table()
    again = cm.MDP.from_table(pd.DataFrame(table.to_dict(as_series=False)), terminal=terminal)
    assert again.table().equals(table)


def test_a_model_is_immutable():
    arrays = [np.array([0, 1]), np.array([0, 1]), np.array([0], np.uint32), np.ones(1), np.ones(1)]
    mdp = cm.MDP.from_csr(*arrays)
    arrays[4][0] = 5
    assert mdp.reward(0, 0) == 1
    with pytest.raises(ValueError, match="read-only"):
        mdp.law.probability[0] = 2
    with pytest.raises(dataclasses.FrozenInstanceError):
        mdp.law = None


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("a,x,a,1,0\na,y,a,0.5,0\n", r"model.csv, row 3: state 'a', action 'y'.*sum to 0.5"),
        ("a,x,a,1.5,0\na,x,a,-0.5,0\n", r"row 3: state 'a', action 'x'.*-0.5"),
        ("a,x,a,1,nan\n", "row 2"),
        ("a,x,a,1,1e200\n", "row 2.*reward"),
        ("worn,x,wron,1,0\n", "row 2.*'wron'.*Did you mean 'worn'.*terminal"),
        ("", "no rows"),
    ],
)
def test_a_bad_table_is_refused_with_its_place(tmp_path, body, message):
    with pytest.raises(cm.InputError, match=message):
        from_text(tmp_path, HEADER + body)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"terminal": "dome"}, "Did you mean 'done'"),
        ({"terminal": "done", "start": "b"}, "start: there is no state 'b'"),
        ({"terminal": "done", "start": {"a": 0.5}}, "start.*sum to 0.5"),
    ],
)
def test_bad_declarations_are_refused(tmp_path, options, message):
    with pytest.raises(cm.InputError, match=message):
        from_text(tmp_path, HEADER + "a,x,done,1,0\n", **options)


def test_every_layout_of_arrays_gives_the_same_model():
    rng = np.random.default_rng(0)
    P = rng.random((3, 2, 3)) * (rng.random((3, 2, 3)) < 0.7) + np.eye(3)[:, None]
    P /= P.sum(axis=2, keepdims=True)
    R = rng.normal(size=P.shape)
    expected = pl.DataFrame(
        [(*map(int, at), P[at], R[at]) for at in zip(*P.nonzero(), strict=True)],
        schema=oracle.COLUMNS[:5],
        orient="row",
    )
    by_action = [[sparse.csr_matrix(each[:, action]) for action in range(2)] for each in (P, R)]
    for arguments in [
        (P, R),
        (P.tolist(), R.tolist(), "sas"),
        (P.transpose(1, 0, 2), R.transpose(1, 0, 2), "ass"),
        (P.transpose(0, 2, 1), R.transpose(0, 2, 1), "ssa"),
        (*by_action, "ass"),
        (*map(sparse.vstack, by_action), "ass"),
        (sparse.csr_array(P.reshape(6, 3)), R),
        (sparse.coo_array(P), sparse.coo_array(R)),
    ]:
        assert cm.MDP.from_arrays(*arguments).table().equals(expected)
    assert cm.MDP.from_arrays(P, R[:, 0, 0]).reward(2, 1) == R[2, 0, 0]
    assert cm.MDP.from_arrays(P, R[:, :, 0]).reward(2, 1) == R[2, 1, 0]


@pytest.mark.parametrize("seed", range(12))
def test_arrays_give_the_law_of_the_pairs_that_exist(seed):
    rng = np.random.default_rng(seed)
    P = rng.random((4, 3, 4)) * (rng.random((4, 3, 4)) < 0.4) + np.eye(4)[:, None]
    P /= P.sum(axis=2, keepdims=True)
    R, allowed = rng.normal(size=P.shape) * (rng.random(P.shape) < 0.7), rng.random((4, 3)) < 0.5
    allowed[:, seed % 3] = True
    P[~allowed], R[~allowed] = (0, np.nan, 7)[seed % 3], -np.inf
    exists = allowed & (np.arange(4) != 1)[:, None]
    expected = [(*at, P[at], R[at]) for at in zip(*P.nonzero(), strict=True) if exists[at[:2]]]
    given = [sparse.coo_array(each) if seed >> bit & 1 else each for bit, each in enumerate((P, R))]
    mdp = cm.MDP.from_arrays(*given, allowed=allowed, terminal=[1])
    assert mdp.table().rows() == expected
    assert cm.MDP.from_arrays(*given, terminal=range(4)).n_transitions == 0


def test_arrays_take_labels_missing_actions_and_terminal_states():
    P = np.zeros((2, 2, 2))
    P[0, 1, 1] = 1
    options = {"states": "ab", "actions": "xy", "terminal": "b", "allowed": [[0, 1], [1, 1]]}
    mdp = cm.MDP.from_arrays(P, [[-np.inf, 3], [0, 0]], **options)
    assert mdp.table().rows() == [("a", "y", "b", 1, 3)]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((np.full((2, 1, 2), 0.25), [0, 0]), "state 0, action 0.*sum to 0.5"),
        ((np.zeros((2, 1, 2)), [0, 0]), "state 0, action 0.*sum to 0"),
        ((np.full((2, 1, 2), np.nan), [0, 0]), "probability is nan"),
        ((np.full((2, 1, 2), 0.5), [0, np.nan]), "state 1, action 0.*reward is nan"),
        ((np.full((1, 2, 2), 0.5), [0, 0]), "axes"),
        ((np.full((2, 1, 2), 0.5), [0, 0, 0]), "R has shape"),
        (([[[1]], [[1, 0]]], [0]), "regular array"),
    ],
)
def test_bad_arrays_are_refused(arguments, message):
    with pytest.raises(cm.InputError, match=message):
        cm.MDP.from_arrays(*arguments)


@pytest.mark.parametrize(
    ("position", "array", "message"),
    [
        (0, [0, 3, 2], "state_ptr falls"),
        (1, [0, 1, 3], "choice_ptr must begin with 0 and end with 2"),
        (1, [0, 0, 2], "state 0, action 0.*sum to 0"),
        (2, [0, 2], "state 1, action 0: the successor 2"),
        (2, [-1, 0], "the successor -1"),
        (2, [0.5, 0], "whole numbers"),
        (4, [0], "one per choice"),
    ],
)
def test_bad_csr_is_refused(position, array, message):
    arrays = [[0, 1, 2], [0, 1, 2], [1, 0], [1.0, 1.0], [0.0, 1.0]]
    arrays[position] = array
    with pytest.raises(cm.InputError, match=message):
        cm.MDP.from_csr(*arrays)


@pytest.mark.parametrize("copy", [True, False])
def test_csr_arrays_are_shared_only_on_request(copy):
    successor, probability = np.array([0, 1, 1], np.uint32), np.array([0.5, 0.5, 1.0])
    options = {} if copy else {"copy": False}
    law = cm.MDP.from_csr([0, 1, 2], [0, 2, 3], successor, probability, [1, 0], **options).law
    assert np.shares_memory(law.successor, successor) != copy
    assert np.shares_memory(law.probability, probability) != copy
