"""What is kept of one file or frame of a log."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import polars as pl

from certmdp.errors import InputError
from certmdp.model.labels import LabelIndex
from certmdp.offline.encoding import Columns

STEP = ("state", "action", "next_state", "reward", "terminated")
PREVIOUS = ("previous_state", "previous_action")
SEPARATELY = "Give the pilot as a separate, earlier log (pilot= or --pilot)."


@dataclass(frozen=True, eq=False)
class Tally:
    """What one source holds. Each count comes with the first `row` that was counted.

    `steps` counts each `STEP` in each of a few `period`s of time, or else of rows. `links` counts
    steps by the `PREVIOUS` one, and `starts` first states; both are empty unless `is_ordered`,
    which says that the rows are whole histories, and so not shuffled, sampled or added up.
    `episodes` has the text of each `episode` (null if unnamed), and whether it is `finished`.
    `marks` is a sample of the steps, by a `key` that hashes their episode and time.
    `rounded_for` is the reward range within which rewards were rounded, if any were; it is infinite
    if none was declared. `sequence` serves `one_by_one`.
    """

    name: str
    identity: object
    columns: Columns
    states: LabelIndex
    actions: LabelIndex
    steps: pl.DataFrame
    links: pl.DataFrame
    starts: pl.DataFrame
    episodes: pl.DataFrame
    marks: pl.DataFrame
    is_ordered: bool
    notes: tuple[str, ...]
    rounded_for: tuple[float, float] | None
    sequence: Callable[[], pl.DataFrame]

    @property
    def is_timed(self) -> bool:
        return "time" in self.columns

    @property
    def may_terminate(self) -> bool:
        return "terminated" in self.columns

    def one_by_one(self) -> pl.DataFrame:
        """Return each step that was counted, in order, with its `row`, `episode` and any `time`."""
        steps = self.sequence()
        if (steps["count"] != 1).any():
            raise InputError(
                f"{self.name} has rows with a count, which have no order. {SEPARATELY}"
            )
        now, before = (summed(each, STEP).sort(STEP) for each in (steps, self.steps))
        if not now.equals(before):
            raise InputError(f"{self.name} has changed since it was read. Read it again.")
        return steps


def summed(counts: pl.DataFrame, keys: Sequence[str]) -> pl.DataFrame:
    """Add up the counts that share these keys, keeping their first row."""
    groups = counts.lazy().group_by(keys)
    return groups.agg(pl.col("count").sum(), pl.col("row").min()).collect(engine="streaming")
