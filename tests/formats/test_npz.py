from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from certmdp import MDP, InputError
from certmdp.files import unpacking
from certmdp.formats import read_model, write_model
from certmdp.model.labels import LabelIndex


def contents(mdp):
    sets = {name: states.tolist() for name, states in mdp.state_sets.items()}
    return mdp.table().rows(), repr(mdp.states), mdp.terminal, mdp.start, sets, mdp.law.typed


def test_keeps_everything(rich, tmp_path):
    write_model(rich, tmp_path / "m.NPZ")
    assert contents(read_model(tmp_path / "m.NPZ")) == contents(rich)


def test_version_one_opens_whole(rich):
    assert contents(read_model(Path(__file__).with_name("version1.npz"))) == contents(rich)


def test_labels_keep_their_types(save):
    labels = ["1", 1, 2.0, False, None, (1, ("a", 0.5), ()), 10**30, float("inf"), "\udc80é"]
    mdp = MDP.from_csr([0] * 10, [0], [], [], [], states=labels)
    assert repr(read_model(save(mdp, "m.npz")).states) == repr(tuple(labels))


def test_other_labels_are_refused(rich, tmp_path):
    space = replace(rich.space, states=LabelIndex("state", [frozenset(), np.int64(1), 2]))
    with pytest.raises(InputError, match="frozenset"):
        write_model(replace(rich, space=space), tmp_path / "m.npz")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("certmdp_version", np.array([2], "<u4"), "version 2 .* Upgrade"),
        ("header", np.array([{}], object), "damaged"),
        ("successor", np.full(8, 3, "<u4"), "successor is not below 3"),
        ("action", np.zeros(4, "<u4"), "same action twice"),
        ("probability", np.ones(8), "sum to 3"),
        ("low", np.zeros(8), "high has 0 entries"),
        ("kl", np.array([-1.0]), "radius"),
        ("reward", np.ones(5), "reward has 5 entries"),
    ],
)
def test_refusals(rich, save, key, value, message):
    path = save(rich, "m.npz")
    with np.load(path) as stored:
        arrays = dict(stored)
    np.savez(path, **arrays | {key: value})
    with pytest.raises(InputError, match=message):
        read_model(path)


def test_foreign_and_oversized_files(tmp_path, monkeypatch):
    np.savez_compressed(tmp_path / "m.npz", P=np.zeros(1000))
    with pytest.raises(InputError, match="from_arrays"):
        read_model(tmp_path / "m.npz")
    monkeypatch.setattr(unpacking, "MOST_UNPACKED_BYTES", 1000)
    with pytest.raises(InputError, match="unpacks to more than"):
        read_model(tmp_path / "m.npz")
