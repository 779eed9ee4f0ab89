"""Matching the columns that are asked for to the headers that a table has."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from os.path import commonprefix

import polars as pl

from certmdp.errors import InputError, did_you_mean
from certmdp.tables.column import ROW, shown

HEADER_SEARCH_ROWS = 100
_IGNORED = r'[\s_\-"\ufeff]'
_MOST_LISTED = 30
_SHORTEST_WITH_TYPOS = 6  # one letter away from a shorter name is another word: count, county


def _key(name: str) -> str:
    return re.sub(_IGNORED, "", name).lower()


def _is_near_miss(header: str, name: str) -> bool:
    """Tell whether the header is the name's plural, or one slip of a finger away from it."""
    typed, meant = _key(header), _key(name)
    if typed in (meant + "s", meant.removesuffix("y") + "ies"):
        return True
    shared = len(commonprefix([typed, meant]))  # noqa: RUF071 (these are words, not paths)
    rest, due = typed[shared:], meant[shared:]
    if rest == due[:2][::-1] + due[2:]:
        return True
    one_letter_off = rest[1:] in (due, due[1:]) or rest == due[1:]
    return one_letter_off and len(meant) >= _SHORTEST_WITH_TYPOS and not rest[:1].isdigit()


@dataclass(frozen=True)
class Wanted:
    """The columns to read from the table called `name`. Those `repeating` have few values."""

    name: str
    required: Sequence[str]
    optional: Sequence[str]
    repeating: Sequence[str] = ()
    remedy: str = "Add it, or rename one."  # for a missing column
    unguarded: Sequence[str] = ()  # optional names that other columns are free to resemble
    readings: dict[tuple[str, str], str] = field(default_factory=dict)  # shared by its batches

    def likeness(self, row: Sequence[str]) -> tuple[int, bool]:
        """Rank a row as the header: by the names it holds, then by having several cells."""
        keys = set(map(_key, row)) - {""}
        return sum(_key(name) in keys for name in self.required or self.optional), len(keys) > 1

    def is_met_by(self, row: Sequence[str]) -> bool:
        """Tell whether the row names every required column."""
        return set(map(_key, self.required)) <= set(map(_key, row))

    def positions(self, header: Sequence[str], row: int | None = None) -> dict[str, int]:
        """Return the position in the header of each wanted column that is there."""
        place = self.name if row is None else f"{self.name}, row {row}"
        keys = [_key(cell) for cell in header]
        found: dict[str, int] = {}
        for name in (*self.required, *self.optional):
            matches = [position for position, key in enumerate(keys) if key == _key(name)]
            if len(matches) > 1:
                raise InputError(
                    f"{place}: the columns {header[matches[0]]!r} and {header[matches[1]]!r} both"
                    f" match {name!r}. Rename or remove one of them."
                )
            if matches:
                found[name] = matches[0]
        unclaimed = [cell for at, cell in enumerate(header) if cell and at not in found.values()]
        for name in self.required:
            if name not in found:
                listed = [shown(cell) for cell in header if cell]
                listed[_MOST_LISTED:] = ["..."] if listed[_MOST_LISTED:] else []
                hint = did_you_mean(name, unclaimed, likeness=0.7)  # 'condition' is no 'action'
                raise InputError(
                    f"{place}: there is no column {name!r}.{hint} The"
                    f" columns are: {', '.join(listed) or 'none'}. {self.remedy}"
                )
        for name in self.optional:
            if name in found or name in self.unguarded:
                continue
            for cell in unclaimed:
                if _is_near_miss(cell, name):
                    raise InputError(
                        f"{place}: the column {cell!r} would be ignored. Did you mean {name!r}?"
                        f" Rename it {name!r} to use it, or to something unlike that to ignore it."
                    )
        return found


def without_repeated_headers(cells: pl.DataFrame, header: Sequence[str], name: str) -> pl.DataFrame:
    """Drop the header rows that joining several files leaves behind."""
    keys = [_key(cell) for cell in header]
    columns = cells.drop(ROW).columns
    repeats = cells
    for column in columns:
        spellings = repeats[column].unique().cast(pl.String)
        as_keys = spellings.str.replace_all(_IGNORED, "").str.to_lowercase()
        names = spellings.filter(as_keys.is_in([key for key in keys if key]))
        if names.is_empty():
            return cells
        repeats = repeats.filter(pl.col(column).cast(pl.String).is_in(names.implode()))
    dropped = []
    for row, *texts in repeats.select(ROW, *columns).iter_rows():
        found = [_key(text) for text in texts]
        if found == [keys[int(column)] for column in columns]:
            dropped.append(row)
        elif len(set(found)) == len(found):
            raise InputError(
                f"{name}, row {row}: the header is repeated with its columns in another order."
                " Put the columns of each part in the same order."
            )
    return cells.filter(~pl.col(ROW).is_in(dropped))
