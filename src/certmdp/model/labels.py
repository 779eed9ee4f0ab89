"""Labels of states and actions, and how they match across sources."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import chain
from math import isfinite
from typing import Any, Self
from unicodedata import normalize

import numpy as np
from numpy.typing import NDArray

from certmdp.errors import InputError, did_you_mean
from certmdp.imports import pl
from certmdp.kernels.arrays import Integers

Label = Any  # anything hashable; `Hashable` would make every use of a label need a cast
MISSING = -1
_COLLISION = -2


class LabelIndex:
    """Distinct labels, numbered from 0. One from another source matches by its trimmed text."""

    def __init__(self, kind: str, labels: Iterable[Label]) -> None:
        self.kind = kind
        self.labels: Sequence[Label] = labels if isinstance(labels, range) else tuple(labels)

    @classmethod
    def named(cls, kind: str, labels: Iterable[Label] | None, count: int) -> Self:
        """Index the labels that a user gave to `count` things, or else number them."""
        if labels is None:
            return cls(kind, range(count))
        index = cls(kind, labels.tolist() if isinstance(labels, np.ndarray) else labels)
        if len(index) != count:
            raise InputError(f"Got {len(index)} {kind} labels for {count} {kind}s. Give one each.")
        for position, label in enumerate(index.labels):
            if not isinstance(label, Hashable) or index._by_value[label] != position:
                raise InputError(
                    f"The {kind} label {label!r} is repeated or mutable. Give each {kind} its own."
                )
        return index

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, position: int | np.integer[Any]) -> Label:
        return self.labels[int(position)]

    def find(self, label: object) -> int:
        """Return the label's number, or `MISSING`."""
        if isinstance(self.labels, range):
            if type(label) is int:
                return self.labels.index(label) if label in self.labels else MISSING
            with suppress(ValueError):
                number = int(text := _matching_text(label))
                if str(number) == text:
                    return self.labels.index(number)
            return MISSING
        try:  # `suppress` would take several times as long as the look-up
            return self._by_value[label]
        except (KeyError, TypeError):
            return self._find_by_text(label)

    def _find_by_text(self, label: object) -> int:
        for text in _spellings(label):
            position = self._by_text.get(text, MISSING)
            if position == _COLLISION:
                raise InputError(
                    f"Several {self.kind} labels read as {text!r}. Give them different text."
                )
            if position != MISSING and not _split_differently(label, self.labels[position]):
                return position
        if isinstance(label, str):  # programs spell floats in many ways: 1e-05, 1e-5, 0.00001
            with suppress(KeyError, ValueError):
                position = self._by_value[float(label)]
                if isinstance(self.labels[position], float):
                    return position
        return MISSING

    def require(self, label: object, where: str) -> int:
        """Return the label's number, or refuse it as found at `where`."""
        position = self.find(label)
        if position == MISSING:
            raise self.unknown(label, where)
        return position

    def unknown(self, label: object, where: str) -> InputError:
        """Return the refusal of a label that is not here."""
        examples = ", ".join(map(repr, self.labels[:5])) + (", ..." if len(self) > 5 else "")
        remedy = did_you_mean(label, self.labels) or f" Use one of {examples}."
        return InputError(f"{where}: there is no {self.kind} {label!r}.{remedy}")

    def find_all(self, column: pl.Series) -> NDArray[np.int64]:
        """Return the number of each label in a column; unknown and empty ones are `MISSING`."""
        distinct = column.unique().drop_nulls()
        numbers = pl.Series([self.find(label) for label in labels_in(distinct)], dtype=pl.Int64)
        found = column.replace_strict(distinct, numbers, default=MISSING, return_dtype=pl.Int64)
        return found.to_numpy(writable=True)

    def extended(self, labels: pl.Series | Iterable[Label]) -> Self:
        """Return this index with the labels it lacks appended, in order of first appearance."""
        if isinstance(labels, pl.Series):
            labels = labels_in(labels.unique(maintain_order=True).drop_nulls())
        if self.labels:
            labels = [label for label in labels if self.find(label) == MISSING]
        fresh = dict.fromkeys(labels)
        return type(self)(self.kind, (*self.labels, *fresh)) if fresh else self

    def column(self, name: str, positions: Integers | None = None) -> pl.Series:
        """Return labels as a column: of their own type if they share a simple one, else as text."""
        if isinstance(self.labels, range):
            numbers = np.arange(len(self)) if positions is None else positions
            return pl.Series(name, numbers, pl.Int64)
        types = set(map(type, self.labels))
        is_integer = types == {int} and max(map(abs, self.labels)) < 2**63
        if is_integer or types in ({str}, {float}, {bool}):
            labels = pl.Series(name, self.labels)
        else:
            labels = pl.Series(name, list(map(label_text, self.labels)), dtype=pl.String)
        return labels if positions is None else labels.gather(positions)

    @cached_property
    def _by_value(self) -> dict[Label, int]:
        pairs = zip(self.labels, range(len(self)), strict=True)
        return {label: position for label, position in pairs if isinstance(label, Hashable)}

    @cached_property
    def _by_text(self) -> dict[str, int]:
        positions: dict[str, int] = {}
        for position, label in enumerate(self.labels):
            for text in _spellings(label):
                positions[text] = _COLLISION if text in positions else position
        return positions


def merged(kind: str, groups: Iterable[Iterable[Label]]) -> LabelIndex:
    """Index the labels of several sources, matched by text, in an order that ignores theirs."""
    by_type: dict[tuple[str, ...], list[Label]] = {}
    for label in chain.from_iterable(groups):
        by_type.setdefault(tuple(type(part).__name__ for part in _parts(label)), []).append(label)
    index = LabelIndex(kind, ())
    for types in sorted(
        by_type, key=lambda types: (types.count("str"), types.count("float"), types)
    ):
        index = index.extended(by_type[types])
    return LabelIndex(
        kind, sorted(index.labels, key=lambda at: list(map(_natural_order, _parts(at))))
    )


def several(labels: Label | Iterable[Label] | None) -> tuple[Label, ...]:
    """Read an argument that is a collection of labels, or just one."""
    if labels is None:
        return ()
    if isinstance(labels, np.ndarray):
        return tuple(labels.ravel().tolist())
    if isinstance(labels, str | bytes) or not isinstance(labels, Iterable):
        return (labels,)
    return tuple(labels)


def label_text(label: object) -> str:
    """Return the trimmed text of a label. That of a tuple is `(a, b)`, from its parts' texts."""
    if isinstance(label, tuple):
        return f"({', '.join(map(label_text, label))})"
    return str(label).strip()


def _matching_text(label: object) -> str:
    """Return the text that all spellings of a label share."""
    return _spellings(label)[-1]


def _parts(label: Label) -> tuple[Label, ...]:
    return label if isinstance(label, tuple) else (label,)


def _split_differently(one: Label, other: Label) -> bool:
    """Tell apart tuples such as ("1,5", "2") and ("1", "5,2"), whose texts are alike."""
    if not (isinstance(one, tuple) and isinstance(other, tuple)):
        return False
    pairs = zip(map(_spellings, one), map(_spellings, other), strict=False)
    return len(one) != len(other) or any(set(mine).isdisjoint(theirs) for mine, theirs in pairs)


def _natural_order(label: Label) -> tuple[bool, float, str]:
    try:
        number = float(label)
    except (TypeError, ValueError):
        number = np.nan
    return (False, number, str(label)) if isfinite(number) else (True, 0.0, str(label))


def labels_in(column: pl.Series) -> list[Label]:
    """Return a column's labels: tuples, if it is a struct of several columns."""
    return column.struct.unnest().rows() if column.dtype == pl.Struct else column.to_list()


def _spellings(label: object) -> tuple[str, ...]:
    """Return the label's text, and then its plainest spelling if that is another."""
    text = label_text(label)
    plain = normalize("NFC", text)
    # One empty cell makes pandas turn a column of whole numbers into floats.
    if isinstance(label, float) and label.is_integer():
        plain = str(int(label))
    elif text in ("true", "false", "TRUE", "FALSE"):  # as Polars and spreadsheets write flags
        plain = text.capitalize()
    elif isinstance(label, tuple):
        plain = f"({', '.join(map(_matching_text, label))})"
    if plain.startswith("(") and plain.endswith(")"):
        plain = f"({', '.join(part.strip() for part in plain[1:-1].split(','))})"
    return (text,) if plain == text else (text, plain)
