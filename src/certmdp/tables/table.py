"""A table whose columns are checked as they are read."""

from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import replace
from fractions import Fraction
from functools import partial
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from certmdp.errors import InputError
from certmdp.tables.column import ROW, Column, is_text, numbered, trimmed
from certmdp.tables.formulas import unguarded
from certmdp.tables.numbers import NumberReader
from certmdp.tables.times import read_times

_TRUE = ["true", "yes", "y", "t", "1", "1.0", "1,0"]
_FALSE = ["false", "no", "n", "f", "0", "0.0", "0,0", "-0.0"]


def no_rows(name: str) -> InputError:
    """Return the refusal of a table without rows."""
    return InputError(f"{name} has a header but no rows. Add at least one row.")


def _where(name: str, rows: NDArray[np.int64], index: int | np.integer) -> str:
    return f"{name}, row {rows[index]}"


class Table:
    """The wanted columns of a file or frame. Each method refuses the first cell it cannot read."""

    def __init__(
        self,
        name: str,
        cells: pl.DataFrame,
        header: Sequence[str],
        positions: Mapping[str, int],
        *,
        separator: str | None = None,
        from_frame: bool = False,
        readings: dict[tuple[str, str], str] | None = None,
    ) -> None:
        if cells.is_empty():
            raise no_rows(name)
        self.name = name
        self.is_batch = readings is not None
        self.rows: NDArray[np.int64] = cells[ROW].cast(pl.Int64).to_numpy()
        # The method would make a cycle, which keeps spent batches until a full collection.
        where = partial(_where, name, self.rows)
        self._columns = {
            column: Column(header[position], cells[str(position)], where, readings)
            for column, position in positions.items()
        }
        self._numbers = NumberReader(separator, list(self._columns.values()))
        self._from_frame = from_frame

    def __len__(self) -> int:
        return len(self.rows)

    def __contains__(self, column: object) -> bool:
        return column in self._columns

    def where(self, index: int | np.integer) -> str:
        """Name the row at this index as the user sees it."""
        return _where(self.name, self.rows, index)

    def distinct(self, columns: Sequence[str]) -> tuple[Self, NDArray[np.int64]]:
        """Return the first row with each content of these columns, and which one each row has."""
        first, which = numbered(self._columns[columns[0]].cells)
        for column in columns[1:]:
            part = numbered(self._columns[column].cells)[1]
            first, which = numbered(pl.Series(part * len(first) + which))
        few = copy(self)
        few.rows = self.rows[first]
        where = partial(_where, self.name, few.rows)
        few._columns = {
            name: replace(column, cells=column.cells.gather(first), where=where)
            for name, column in self._columns.items()
        }
        return few, which

    def labels(self, column: str | Sequence[str], *, allow_empty: bool = False) -> pl.Series:
        """Return trimmed text, or a frame's own values. Empty cells are null.

        Several columns give a struct, whose parts must be all filled or all empty.
        """
        if not isinstance(column, str):
            return self._joint_labels(column, allow_empty)
        source = self._columns[column]
        labels = trimmed(source.cells)
        if not allow_empty:
            source.refuse_empty(labels)
        if self._from_frame:
            return labels.alias(column)
        if labels.str.contains(r"[^\x00-\x7f]").any():  # an accent has two encodings
            labels = labels.str.normalize("NFC")
        return unguarded(labels).alias(column)

    def _joint_labels(self, columns: Sequence[str], allow_empty: bool) -> pl.Series:
        parts = pl.DataFrame([self.labels(name, allow_empty=allow_empty) for name in columns])
        if parts.width == 1:
            return parts.to_series()
        filled = parts.select(pl.any_horizontal(pl.all().is_not_null())).to_series()
        for part in parts:
            self._columns[part.name].refuse(
                filled & part.is_null(), "is empty, but the rest of its label is not. Fill it in."
            )
        return parts.select(pl.when(filled).then(pl.struct(pl.all()))).to_series()

    def numbers(self, column: str, *, allow_empty: bool = False) -> NDArray[np.float64]:
        """Return finite, correctly rounded doubles. Empty cells are NaN."""
        source = self._columns[column]
        numbers = self._numbers.doubles(source)
        if not allow_empty:
            source.refuse_empty(numbers)
        return numbers.to_numpy(writable=True)

    def typed_numbers(self, column: str) -> dict[float, Fraction]:
        """Map each double to the value typed for it, where `repr` of the double is not that value.

        Where several typed values round to one double, the shortest spelling stands for them all.
        """
        return self._numbers.typed_values(self._columns[column])

    def flags(self, column: str) -> NDArray[np.bool_]:
        """Return yes-or-no cells. Empty cells are false."""
        source = self._columns[column]
        cells = source.cells
        if cells.dtype.is_numeric():
            cells = trimmed(cells.cast(pl.Float64))
        elif is_text(cells):
            cells = cells.cast(pl.String)
        if cells.dtype != pl.Boolean:
            spellings = cells.unique().drop_nulls()
            words = trimmed(spellings.cast(pl.String)).str.to_lowercase()
            unknown = spellings.filter(~words.is_in(_TRUE + _FALSE))
            if len(unknown):
                source.refuse(
                    cells.is_in(unknown.implode()),
                    "is neither true nor false. Write true/false, yes/no or 1/0.",
                )
            cells = cells.is_in(spellings.filter(words.is_in(_TRUE)).implode())
        return cells.fill_null(False).to_numpy(writable=True)

    def times(self, column: str) -> NDArray[np.int64] | NDArray[np.float64]:
        """Return numbers that sort as the column's numbers, dates or times do."""
        return read_times(self._columns[column], self._numbers).to_numpy(writable=True)
