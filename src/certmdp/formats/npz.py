"""certmdp's own format: NumPy arrays in a zip file, holding all of an MDP and no pickle."""

import json
import zipfile
from dataclasses import replace
from fractions import Fraction
from tokenize import TokenError
from typing import Any

import numpy as np
from numpy.typing import NDArray

from certmdp.errors import InputError
from certmdp.files.unpacking import BAD_ZIP, damaged, opened_zip
from certmdp.files.writing import atomic_write
from certmdp.formats.files import checked_indices, checked_offsets, read_bytes
from certmdp.kernels.arrays import flags, floats, indices, offsets
from certmdp.model.distributions import check_distributions
from certmdp.model.labels import Label, LabelIndex
from certmdp.model.law import MOST_TRANSITIONS, Law
from certmdp.model.mdp import MDP
from certmdp.model.space import Space, Start
from certmdp.model.uncertainty import Uncertainty

VERSION = 1
_VERSION_KEY = "certmdp_version"
_ENDS = ("low", "high", "reward_low", "reward_high")
_MOST_UNUSED_ACTIONS = 2**20
_BALLS = ("l1", "kl")
_TYPES = {
    "header": "u1",
    "state_ptr": "<u4",
    "action": "<u4",
    "choice_ptr": "<u4",
    "successor": "<u4",
    "probability": "<f8",
    "reward": "<f8",
    "terminated": "?",
    "start_states": "<u4",
    "start_weights": "<f8",
    "set_ptr": "<u4",
    "set_states": "<u4",
    **dict.fromkeys(_ENDS + _BALLS, "<f8"),
}
# What zipfile, NumPy and json raise for bad bytes, and Python for values of the wrong shape.
DAMAGE = (*BAD_ZIP, SyntaxError, TokenError, ValueError, TypeError, LookupError, ArithmeticError)


def write_npz(mdp: MDP, name: str) -> list[str]:
    """Write the model, and return what the file lacks, which is nothing."""
    space, law, sets = mdp.space, mdp.law, mdp.state_sets
    header = {
        "states": _stored(space.states),
        "actions": _stored(space.actions),
        "state_sets": list(sets),
        "typed": [[double, *value.as_integer_ratio()] for double, value in law.typed.items()],
    }
    values: dict[str, Any] = {
        "header": np.frombuffer(json.dumps(header, default=_as_builtin).encode(), "u1"),
        "state_ptr": space.state_ptr,
        "action": space.action,
        "choice_ptr": law.choice_ptr,
        "successor": law.successor,
        "probability": law.probability,
        "reward": law.reward,
        "terminated": [] if law.terminated is None else law.terminated,
        "start_states": mdp.initial.states,
        "start_weights": mdp.initial.weights,
        "set_ptr": offsets(list(map(len, sets.values()))),
        "set_states": np.concatenate([indices([]), *sets.values()]),
    }
    for key in _ENDS + _BALLS:
        value = getattr(law.uncertainty, key, None)
        values[key] = [] if value is None else np.atleast_1d(value)
    arrays = {key: np.asarray(values[key], dtype) for key, dtype in _TYPES.items()}
    with atomic_write(name) as file:
        np.savez(file, allow_pickle=False, **{_VERSION_KEY: np.array([VERSION], "<u4")}, **arrays)
    return []


def read_npz(name: str) -> MDP:
    try:
        return _model(name, _arrays(name))
    except InputError:
        raise
    except DAMAGE as error:
        raise damaged(name, error) from None


def _stored(index: LabelIndex) -> int | list[Label]:
    return len(index) if index.labels == range(len(index)) else list(index.labels)


def _as_builtin(label: object) -> object:
    if isinstance(label, np.integer | np.floating | np.bool_):
        return label.item()
    raise InputError(
        f"Cannot save the label {label!r}, which is a {type(label).__name__}. Use text, numbers, "
        "True, False, None, or tuples of those."
    )


def _arrays(name: str) -> dict[str, NDArray[Any]]:
    with opened_zip(name, read_bytes(name), "If you trust it, zip it uncompressed.") as archive:
        if f"{_VERSION_KEY}.npy" not in archive.namelist():
            raise InputError(
                f"{name} was not written by write_model. Load its arrays with NumPy, and give them "
                "to MDP.from_arrays or MDP.from_csr."
            )
        (version,) = _array(archive, _VERSION_KEY, "<u4")
        if version != VERSION:
            raise InputError(
                f"{name} is in version {version} of the .npz layout, and this certmdp reads "
                f"version {VERSION}. Upgrade certmdp."
            )
        return {key: _array(archive, key, dtype) for key, dtype in _TYPES.items()}


def _array(archive: zipfile.ZipFile, key: str, dtype: str) -> NDArray[Any]:
    """Read an array without `numpy.load`, which allocates whatever a header claims."""
    member = archive.getinfo(f"{key}.npy")
    with archive.open(member) as stream:
        np.lib.format.read_magic(stream)
        shape, _, found = np.lib.format.read_array_header_1_0(stream)
        array = np.frombuffer(stream.read(member.file_size), dtype)
    if found != dtype or shape != array.shape:
        raise ValueError(f"{key} has the wrong type or size")
    return array


def _model(name: str, arrays: dict[str, NDArray[Any]]) -> MDP:
    header = json.loads(arrays["header"].tobytes())
    states, actions = (_index(kind, header[f"{kind}s"]) for kind in ("state", "action"))
    n_choices, n_outcomes = len(arrays["action"]), len(arrays["successor"])
    if len(actions) > n_choices + _MOST_UNUSED_ACTIONS:
        raise ValueError(f"the header declares {len(actions)} actions for {n_choices} choices")
    for key, lengths in {
        "state_ptr": [len(states) + 1],
        "choice_ptr": [n_choices + 1],
        "probability": [n_outcomes],
        "reward": [n_choices, n_outcomes],
        "terminated": [0, n_outcomes],
        "start_weights": [len(arrays["start_states"])],
        "set_ptr": [len(header["state_sets"]) + 1],
        "low": [0, n_outcomes],
        "high": [len(arrays["low"])],
        "reward_low": [0, n_outcomes],
        "reward_high": [len(arrays["reward_low"])],
        "l1": [0] if len(arrays["low"]) else [0, 1],
        "kl": [0] if len(arrays["low"]) or len(arrays["l1"]) else [0, 1],
    }.items():
        if len(arrays[key]) not in lengths:
            raise ValueError(f"{key} has {len(arrays[key])} entries, not {lengths[-1]}")
    totals = {
        "state_ptr": n_choices,
        "choice_ptr": n_outcomes,
        "set_ptr": len(arrays["set_states"]),
    }
    state_ptr, choice_ptr, set_ptr = (
        checked_offsets(name, key, arrays[key], total) for key, total in totals.items()
    )
    successor, first, members = (
        checked_indices(name, key, arrays[key], len(states))
        for key in ("successor", "start_states", "set_states")
    )
    action = checked_indices(name, "action", arrays["action"], len(actions))
    space = Space(states, actions, state_ptr, action)
    if not np.diff(np.sort(space.state.astype(np.int64) * len(actions) + action)).all():
        raise ValueError("a state has the same action twice")
    law = Law(choice_ptr, successor, floats(arrays["probability"]), floats(arrays["reward"]))
    law = replace(
        law,
        terminated=flags(arrays["terminated"]) if len(arrays["terminated"]) else None,
        typed={float(double): Fraction(top, bottom) for double, top, bottom in header["typed"]},
        uncertainty=_uncertainty(arrays),
    )
    weights = floats(arrays["start_weights"])
    check_distributions(offsets([len(weights)]), weights, *[lambda _: f"{name}, start"] * 2)
    sets = {
        str(label): indices(np.unique(members[set_ptr[at] : set_ptr[at + 1]]))
        for at, label in enumerate(header["state_sets"])
    }
    law = law.checked(space, lambda outcome: f"{name}, outcome {outcome}")
    return MDP(space, law, Start(first, weights), sets)


def _uncertainty(arrays: dict[str, NDArray[Any]]) -> Uncertainty:
    given: dict[str, Any] = {key: floats(arrays[key]) for key in _ENDS if len(arrays[key])}
    radii = {key: float(radius) for key in _BALLS for radius in arrays[key]}
    if not all(0 < radius < np.inf for radius in radii.values()):
        raise ValueError("the radius of a ball is not a positive number")
    return Uncertainty(**given, l1=radii.get("l1"), kl=radii.get("kl"))


def _index(kind: str, stored: int | list[Any]) -> LabelIndex:
    if isinstance(stored, int):
        if not 0 <= stored <= MOST_TRANSITIONS:
            raise ValueError(f"the header declares {stored} {kind}s")
        return LabelIndex(kind, range(stored))
    index = LabelIndex(kind, map(_label, stored))
    if len(set(index.labels)) < len(index):
        raise ValueError(f"two {kind}s have the same label")
    return index


def _label(stored: object) -> Label:
    return tuple(map(_label, stored)) if isinstance(stored, list) else stored
