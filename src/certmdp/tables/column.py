"""One column of cells, and the way a bad cell is refused."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from certmdp.errors import InputError

ROW = "row"  # a reader's column of row numbers; its others are named by position in the header
_LONGEST_QUOTE = 60
_EARLY_ROWS = 2**16  # these mostly show every distinct cell, which spares a search of the rest


class WholeTableNeededError(Exception):
    """A batch cannot be read apart from the other rows. Read the table again, in one piece."""


def shown(value: object) -> str:
    """Quote the user's text for a message, cut short if it is long."""
    text = str(value)
    return repr(text if len(text) <= _LONGEST_QUOTE else text[:_LONGEST_QUOTE] + "...")


def is_text(cells: pl.Series) -> bool:
    """Tell whether the cells are text, stored in any way."""
    return isinstance(cells.dtype, pl.String | pl.Categorical | pl.Enum)


def trimmed(cells: pl.Series) -> pl.Series:
    """Return the cells without surrounding spaces, with null for empty text and NaN."""
    if is_text(cells):
        cells = cells.cast(pl.String).str.strip_chars()
        empty = cells == ""
        return cells.set(empty, None) if empty.any() else cells
    return cells.fill_nan(None) if cells.dtype.is_float() else cells


def categorical() -> pl.Categorical:
    """Return a type for text that repeats, whose numbers start from 0 and go when it goes."""
    return pl.Categorical(pl.Categories.random())


def numbered(cells: pl.Series) -> tuple[pl.Series, NDArray[np.int64]]:
    """Return where each distinct cell first appears, and which of those each cell is."""
    if not is_text(cells):
        first = cells.arg_unique()
        return first, cells.replace_strict(cells.gather(first), np.arange(len(first))).to_numpy()
    cells = cells.cast(categorical()) if cells.dtype == pl.String else cells
    code = cells.to_physical()
    code = (code + 1).fill_null(0) if code.has_nulls() else code
    number = np.zeros(code.to_numpy().max() + 1, np.int64)
    first = code.head(_EARLY_ROWS).arg_unique()
    first = first if len(first) == len(number) else code.arg_unique()
    number[code.gather(first)] = np.arange(len(first))
    return first, pl.Series(number).gather(code).to_numpy()


@dataclass(frozen=True)
class Column:
    """Cells under the header that the user wrote, with the place of each.

    The batches of one table share their `readings`. A table in one piece has None.
    """

    header: str
    cells: pl.Series
    where: Callable[[int], str]
    readings: dict[tuple[str, str], str] | None = None

    def settle(self, question: str, answer: str | None) -> None:
        """Hold all batches to one answer about the column. None says that only all rows tell."""
        if self.readings is not None and (
            answer is None or self.readings.setdefault((self.header, question), answer) != answer
        ):
            raise WholeTableNeededError(f"the {question} of {self.header!r} rests on every row")

    def refuse(self, bad: pl.Series, problem: str) -> None:
        """Raise for the first cell marked bad, if there is one."""
        if bad.any():
            index = bad.arg_true()[0]
            value = trimmed(self.cells[index : index + 1]).to_list()[0]
            subject = "the cell" if value is None else shown(value)
            raise InputError(f"{self.where(index)}, column {self.header!r}: {subject} {problem}")

    def refuse_empty(self, values: pl.Series) -> None:
        """Raise for the first null among values read from these cells."""
        self.refuse(values.is_null(), "is empty. Fill it in, or remove the row.")
