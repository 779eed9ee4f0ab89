"""The parts of a report, before a terminal, a notebook or a page gives them a look.

A paragraph is a `str`, a list of points a `list`, and a table of named facts a `dict`.
"""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import polars as pl

from certmdp.model.solution import Bounds
from certmdp.report.text import short

_LONGEST_CELL = 100
_OF_WORDS = ("state", "action", "next_state", "env", "agent")

Tone = Literal["good", "neutral", "caution", "bad"]
Facts = dict[str, list[str]]


class Listing(NamedTuple):
    """The first rows of a table that has `total`. Each row's `bounds` may be drawn beside it."""

    columns: Sequence[str]
    rows: Sequence[Sequence[str]]
    total: int
    bounds: Sequence[Bounds] = ()

    @classmethod
    def of(cls, frame: pl.DataFrame, most: int) -> "Listing":
        rows = [
            [_cell(cell, name in _OF_WORDS) for name, cell in row.items()]
            for row in frame.head(most).iter_rows(named=True)
        ]
        return cls(frame.columns, rows, len(frame))

    @property
    def alignments(self) -> list[Literal["left", "right"]]:
        return ["left" if name in _OF_WORDS else "right" for name in self.columns]

    @property
    def omission(self) -> str:
        left_out = self.total - len(self.rows)
        return f"... and {left_out:,} more row{'s' * (left_out > 1)}." if left_out else ""


class Chart(NamedTuple):
    """Named bounds, to be drawn on one axis."""

    bounds: dict[str, Bounds]
    caption: str


Block = str | list[str] | Facts | Listing | Chart


class Section(NamedTuple):
    title: str
    blocks: Sequence[Block]
    tone: Tone | None = None


class Finding(NamedTuple):
    """The recommendation. It names the `actions` only if they are to be followed."""

    tone: Tone
    headline: str
    reason: str
    actions: Facts | None = None


class Document(NamedTuple):
    """What kind of result this is, the finding in one sentence, and the details."""

    kind: str
    finding: Finding
    sections: Sequence[Section]


def _cell(cell: object, is_label: bool) -> str:
    if is_label or not isinstance(cell, int | float):
        return "" if cell is None else short(cell, _LONGEST_CELL)
    return str(cell) if isinstance(cell, int) else f"{cell:.6g}"
