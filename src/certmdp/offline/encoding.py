"""From the cells of a log to numbers."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from certmdp.errors import InputError
from certmdp.model.labels import LabelIndex
from certmdp.tables import Table

NEXT_COLUMNS = "next_columns"  # the role of next_<column>, which stands in for next_state
_ABSENT = {"episode": 0, "reward": np.nan, "count": 1.0, "terminated": False, "truncated": False}

Columns = Mapping[str, tuple[str, ...]]  # for each role, the columns that may play it


def column_names(columns: Columns) -> list[str]:
    return [name for names in columns.values() for name in names]


def _present(columns: Columns, table: Table) -> Columns:
    """Return the roles that the table has columns for."""
    present = {role: names for role, names in columns.items() if any(at in table for at in names)}
    if successor := present.pop(NEXT_COLUMNS, None):
        if not all(name in table for name in successor):
            listed = ", ".join(map(repr, successor))
            raise InputError(f"{table.name} has only some of the columns {listed}. Add the others.")
        present.setdefault("next_state", successor)
    return present


class Encoder:
    """Turns batches into frames of numbers, with one numbering of labels for them all."""

    def __init__(self, columns: Columns, first: Table) -> None:
        self.columns = _present(columns, first)
        self.states, self.actions = LabelIndex("state", ()), LabelIndex("action", ())
        self.episodes = pl.Series(dtype=pl.String)

    def rows(self, table: Table) -> pl.DataFrame:
        cells: dict[str, NDArray[Any] | pl.Series] = {"row": table.rows}
        for role, names in self.columns.items():
            if role == "time":
                cells[role] = table.times(*names)
            else:  # each spelling is read once
                few, which = table.distinct(names)
                cells[role] = pl.Series(self._values(few, role, names)).gather(which)
        absent = (pl.lit(value).alias(role) for role, value in _ABSENT.items() if role not in cells)
        return pl.DataFrame(cells).with_columns(*absent)

    def _values(self, table: Table, role: str, names: tuple[str, ...]) -> NDArray[Any]:
        if role in ("terminated", "truncated"):
            return table.flags(*names)
        if role in ("reward", "count"):
            return table.numbers(names[0], allow_empty=True) + 0.0  # makes one number of 0 and -0
        labels = table.labels(names, allow_empty=role in ("action", "next_state"))
        if role == "episode":
            return self._episode_numbers(labels)
        if role == "action":
            index = self.actions = self.actions.extended(labels)
        else:
            index = self.states = self.states.extended(labels)
        return index.find_all(labels).astype(np.int32)

    def _episode_numbers(self, labels: pl.Series) -> NDArray[Any]:
        text = labels.cast(pl.String)
        if labels.dtype.is_float():  # 7.0 is episode 7 of another source
            text = text.str.strip_suffix(".0")
        # Earlier episodes are many, so they are scanned and never hashed into a table.
        numbers = self.episodes.is_in(text.implode()).arg_true().to_numpy()
        recurring = self.episodes.gather(numbers)
        fresh = text.filter(~text.is_in(recurring.implode())).unique(maintain_order=True)
        numbers = np.append(numbers, len(self.episodes) + np.arange(len(fresh))).astype(np.int32)
        self.episodes = pl.concat([self.episodes, fresh])
        return text.replace_strict(pl.concat([recurring, fresh]), numbers).to_numpy()
