"""The unified Markov binary format, UMB: a tar archive of an index and little-endian arrays."""

import gzip
import io
import json
import posixpath
import tarfile
from itertools import pairwise
from typing import Any, TypeVar

import numpy as np
import polars as pl
from numpy.typing import NDArray

from certmdp.errors import InputError
from certmdp.files.unpacking import damaged
from certmdp.files.writing import atomic_write
from certmdp.formats.explicit import (
    INITIAL,
    Explicit,
    RewardName,
    check_state_count,
    choose_reward,
    unsupported,
)
from certmdp.formats.export import Limits, exported
from certmdp.formats.files import checked_indices, checked_offsets, read_bytes
from certmdp.formats.numbers import Numbers
from certmdp.kernels.arrays import Indices, Integers, offsets
from certmdp.model.distributions import check_rewards
from certmdp.model.law import MOST_TRANSITIONS
from certmdp.model.mdp import MDP
from certmdp.tables.spellings import rounded

Value = TypeVar("Value")

_VERSION = 1
_LIMITS = Limits(action_name="(?s).+", set_name="(?s).+", is_text=False)
_ACTIONS = "actions/choices"
_UNNAMED = "default"  # Storm's folder for a reward structure without a name
_MOST_RATIONAL_BITS = 8192


class Archive:
    """The members of a UMB file, each checked against the index as it is read."""

    def __init__(self, name: str, data: bytes) -> None:
        self.name = name
        self._members = _members(name, data)
        try:
            index = json.loads(bytes(self._members["index.json"]))
        except (KeyError, ValueError, RecursionError):
            raise damaged(name, "it has no readable index.json") from None
        if (version := self._field(index, "format-version", int)) > _VERSION:
            raise InputError(
                f"{name} is in version {version} of UMB, and this certmdp reads version "
                f"{_VERSION}. Upgrade certmdp, or export the model as DRN."
            )
        self._system = self._field(index, "transition-system", dict)
        self._refuse_other_kinds()
        annotations = self._field(index, "annotations", dict, {})
        self._rewards, self._labels = (
            self._field(annotations, group, dict, {}) for group in ("rewards", "aps")
        )
        self._counts = {part: self._count(part) for part in ("states", "choices", "branches")}
        self.reward_names = [
            self._field(entry, "alias", str, "" if key == _UNNAMED else key)
            for key, entry in self._rewards.items()
        ]

    def to_mdp(self, reward: int | None) -> MDP:
        """Read the model with the reward structure at this position."""
        n_states, n_choices, n_branches = self._counts.values()
        # An absent file stands for zeros, so the counts are tied to one that is present first.
        path = "branch-to-probability.bin"
        if n_choices > n_branches or (n_branches and path not in self._members):
            raise damaged(self.name, "some choices have no probabilities")
        probability = self._numbers(path, self._system["branch-probability-type"], n_branches)
        check_state_count(n_states, n_branches, f"{self.name}, index.json")

        initial = self._set("state-is-initial.bin")
        labels = {
            self._field(entry, "alias", str, key): self._set(
                f"annotations/aps/{key}/states/values.bin"
            )
            for key, entry in self._labels.items()
        }
        choice_ptr = self._offsets("choice-to-branches.bin", n_choices, n_branches)
        if not np.diff(choice_ptr).all():
            raise damaged(self.name, f"choice {np.diff(choice_ptr).argmin()} has no branches")
        model = Explicit(
            self._offsets("state-to-choices.bin", n_states, n_choices),
            choice_ptr,
            self._indices("branch-to-target.bin", "<u8", n_branches, below=n_states),
            probability,
            labels | {INITIAL: initial} if len(initial) else labels,
            self._action_names(),
            *(() if reward is None else (self._reward(reward, part) for part in self._counts)),
        )
        return model.to_mdp(lambda branch: f"{self.name}, branch {branch}")

    def _field(self, parent: object, key: str, kind: type[Value], default: Any = None) -> Value:
        value = parent.get(key, default) if isinstance(parent, dict) else None
        if not isinstance(value, kind) or isinstance(value, bool):
            raise damaged(self.name, f"{key!r} in index.json is missing or of the wrong type")
        return value

    def _count(self, things: str, default: int | None = None) -> int:
        count = self._field(self._system, f"#{things}", int, default)
        if not 0 <= count <= MOST_TRANSITIONS:
            raise damaged(self.name, f"index.json declares {count} {things}")
        return count

    def _refuse_other_kinds(self) -> None:
        time = self._field(self._system, "time", str)
        for is_present, kind in [
            (time == "urgent-stochastic", "Markov automaton"),
            (time != "discrete", "continuous-time (CTMC)"),
            (self._count("players") > 1, "game"),
            (self._count("observations", 0), "POMDP"),
            ("branch-probability-type" not in self._system, "non-probabilistic (LTS)"),
        ]:
            if is_present:
                raise unsupported(self.name, kind)

    def _array(self, path: str, dtype: str, count: int) -> NDArray[Any]:
        if path not in self._members:
            return np.zeros(count, dtype)
        data, size = self._members[path], count * np.dtype(dtype).itemsize
        if len(data) != size:
            raise damaged(self.name, f"{path} has {len(data)} bytes, where the index needs {size}")
        return np.frombuffer(data, dtype).copy()

    def _indices(self, path: str, dtype: str, count: int, below: int) -> Indices:
        return checked_indices(self.name, path, self._array(path, dtype, count), below)

    def _offsets(self, path: str, count: int, total: int) -> Indices:
        is_given = path in self._members
        pointer = self._array(path, "<u8", count + 1) if is_given else np.arange(count + 1)
        return checked_offsets(self.name, path, pointer, total)

    def _set(self, path: str) -> Integers:
        n_states = self._counts["states"]
        bits = self._array(path, "u1", _bytes_for_bits(n_states))
        return np.flatnonzero(np.unpackbits(bits, count=n_states, bitorder="little"))

    def _numbers(self, path: str, declared: object, count: int) -> Numbers:
        kind = self._field(declared, "type", str)
        if not kind.endswith("-interval"):
            return self._points(path, kind, self._field(declared, "size", int, 128), count)
        bits = self._field(declared, "size", int, 256) // 2
        ends = self._points(path, kind.removesuffix("-interval"), bits, 2 * count)
        low, high = (ends.take(np.arange(first, 2 * count, 2)) for first in (0, 1))
        if (backward := low.doubles > high.doubles).any():
            raise damaged(self.name, f"interval {backward.argmax()} in {path} is backward")
        return low.up_to(high)

    def _points(self, path: str, kind: str, bits: int, count: int) -> Numbers:
        if kind == "double" or path not in self._members:
            return Numbers(self._array(path, "<f8", count))
        if kind != "rational" or bits % 128 or not 0 < bits <= _MOST_RATIONAL_BITS:
            raise damaged(self.name, f"{path} holds neither doubles nor rationals of a usable size")
        distinct, which = np.unique(self._array(path, f"V{bits // 8}", count), return_inverse=True)
        text = pl.Series([_fraction(bytes(each)) for each in distinct], dtype=pl.String)
        if (doubles := rounded(text)).has_nulls():
            raise damaged(self.name, f"a fraction in {path} divides by 0, or has over 300 digits")
        return Numbers(doubles.to_numpy(), text).take(which)

    def _reward(self, position: int, part: str) -> Numbers | None:
        key, entry = list(self._rewards.items())[position]
        if "probability-type" in entry:
            raise unsupported(self.name, "random-reward")
        if part not in self._field(entry, "applies-to", list):
            return None
        path = f"annotations/rewards/{key}/{part}/values.bin"
        rewards = self._numbers(path, entry.get("type"), self._counts[part])
        for end in rewards.ends:
            check_rewards(end.doubles, lambda at: f"{self.name}, {path}, entry {at}")
        return rewards

    def _action_names(self) -> pl.Series | None:
        if not (count := self._count("choice-actions", 0)):
            return None
        action = self._indices(f"{_ACTIONS}/values.bin", "<u4", self._counts["choices"], count)
        if (mapping := f"{_ACTIONS}/string-mapping.bin") not in self._members:
            return pl.Series(action).cast(pl.String)
        strings = bytes(self._members.get(f"{_ACTIONS}/strings.bin", b""))
        bounds = self._offsets(mapping, count, len(strings))
        try:
            names = [strings[begin:end].decode() or None for begin, end in pairwise(bounds)]
        except UnicodeError:
            raise damaged(self.name, "an action's name is not UTF-8") from None
        return pl.Series(names, dtype=pl.String).gather(action)


def read_umb(name: str, reward: RewardName) -> MDP:
    archive = Archive(name, read_bytes(name))
    return archive.to_mdp(choose_reward(archive.reward_names, reward, name))


def write_umb(mdp: MDP, name: str) -> list[str]:
    """Write the model, and return what the file lacks."""
    model, lost = exported(mdp, _LIMITS)
    labels = dict(model.labels)
    initial = labels.pop(INITIAL)
    part = "choices" if model.branch_reward is None else "branches"
    reward = model.choice_reward or model.branch_reward
    assert reward is not None
    assert model.action_names is not None
    arrays: dict[str, NDArray[Any]] = {
        "state-to-choices.bin": model.state_ptr.astype("<u8"),
        "state-is-initial.bin": _bits(initial, model.n_states),
        "choice-to-branches.bin": model.choice_ptr.astype("<u8"),
        "branch-to-target.bin": model.successor.astype("<u8"),
        "branch-to-probability.bin": _doubles(model.probability),
        f"annotations/rewards/reward/{part}/values.bin": _doubles(reward),
    }
    aps = {}
    for number, (label, states) in enumerate(labels.items()):  # a folder cannot take any name
        aps[f"ap{number}"] = _annotation(label, "states", {"type": "bool", "size": 1})
        arrays[f"annotations/aps/ap{number}/states/values.bin"] = _bits(states, model.n_states)
    names = model.action_names.fill_null("")
    distinct = names.unique(maintain_order=True) if model.action_names.count() else names.clear()
    if len(distinct):
        codes = names.cast(pl.Enum(distinct)).to_physical().to_numpy()
        lengths = distinct.str.len_bytes().to_numpy()
        arrays[f"{_ACTIONS}/values.bin"] = codes.astype("<u4")
        arrays[f"{_ACTIONS}/string-mapping.bin"] = offsets(lengths).astype("<u8")
        arrays[f"{_ACTIONS}/strings.bin"] = np.frombuffer("".join(distinct).encode(), "u1")
    annotations = {"rewards": {"reward": _annotation("reward", part, _type(reward))}, "aps": aps}
    index = {
        "format-version": _VERSION,
        "format-revision": 0,
        "file-data": {"tool": "certmdp"},
        "transition-system": {
            "time": "discrete",
            "#players": 1,
            "#states": model.n_states,
            "#initial-states": len(initial),
            "#choices": model.n_choices,
            "#choice-actions": len(distinct),
            "#branches": len(model.successor),
            "#branch-actions": 0,
            "#observations": 0,
            "branch-probability-type": _type(model.probability),
        },
        "annotations": {group: entries for group, entries in annotations.items() if entries},
    }
    members = {"index.json": json.dumps(index, indent=1).encode()}
    data = _tar(members | {path: array.tobytes() for path, array in arrays.items()})
    with atomic_write(name) as file:
        file.write(gzip.compress(data, 6, mtime=0) if name.lower().endswith(".gz") else data)
    return lost


def _members(name: str, data: bytes) -> dict[str, memoryview]:
    members = {}
    try:
        with tarfile.open(fileobj=io.BytesIO(data), mode="r:") as archive:
            for member in archive:
                if member.size < 0 or member.issparse():
                    raise ValueError(f"{member.name} is not stored whole")
                contents = memoryview(data)[member.offset_data :][: member.size]
                members[posixpath.normpath(member.name).lstrip("/")] = contents
            # tarfile stops quietly at a cut, and the members lost would pass for zeros.
            if not data.startswith(bytes(tarfile.BLOCKSIZE), archive.offset):
                raise ValueError("the archive has no proper end")
    except (tarfile.TarError, ValueError, OverflowError, IndexError, RecursionError) as error:
        raise damaged(name, error) from None
    return members


def _tar(members: dict[str, bytes]) -> bytes:
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w", format=tarfile.USTAR_FORMAT) as archive:
        for path, data in members.items():
            member = tarfile.TarInfo(path)
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))
    return buffer.getvalue()


def _doubles(numbers: Numbers) -> NDArray[Any]:
    """Intervals have their ends in turn."""
    ends = numbers.ends if numbers.high else [numbers]
    return np.column_stack([end.doubles for end in ends]).astype("<f8")


def _type(numbers: Numbers) -> dict[str, object]:
    kind, size = ("double-interval", 128) if numbers.high else ("double", 64)
    return {"type": kind, "size": size}


def _annotation(alias: str, part: str, kind: dict[str, object]) -> dict[str, object]:
    return {"alias": alias, "applies-to": [part], "type": kind}


def _fraction(data: bytes) -> str:
    half = len(data) // 2
    numerator = int.from_bytes(data[:half], "little", signed=True)
    return f"{numerator}/{int.from_bytes(data[half:], 'little')}"


def _bytes_for_bits(count: int) -> int:
    return (count + 63) // 64 * 8


def _bits(states: Integers, n_states: int) -> NDArray[np.uint8]:
    is_member = np.zeros(8 * _bytes_for_bits(n_states), bool)
    is_member[states] = True
    return np.packbits(is_member, bitorder="little")
