"""Counting the steps of one file or frame, batch by batch."""

from collections.abc import Callable
from math import ceil, inf, log2

import numpy as np
import polars as pl

from certmdp.errors import InputError
from certmdp.kernels.arrays import flags, floats, indices
from certmdp.kernels.tallies import EARLIEST, FIRST, GROUP_WORDS, TOTAL, add_up
from certmdp.model.labels import MISSING
from certmdp.offline.encoding import Encoder
from certmdp.offline.history import ACTS, after, as_steps, in_order
from certmdp.offline.known import Known
from certmdp.offline.rounding import Rounding
from certmdp.offline.tally import PREVIOUS, STEP, Tally, summed
from certmdp.tables import Table, WholeTableNeededError

LINKED_ROWS = 500_000  # pairs of steps seldom repeat, so only this many rows are tallied that way
_PERIODS = 8
_LARGEST_COUNT = 1e15  # whole numbers up to here, and their sums, are exact enough in doubles
_MARKS = 2**15
_USUAL_GROUPS = (2**17, 2**19)


def _added_up(steps: pl.DataFrame) -> pl.DataFrame:
    """Add up each step's counts in each period, several times as fast as `summed`."""
    state, action, next_state = (
        indices(steps[name].to_numpy().view(np.uint32)) for name in STEP[:3]
    )
    labels, ends = (state, action, next_state), flags(steps["terminated"].to_numpy())
    reward, period, count, row = (
        floats(steps[name].cast(pl.Float64)) for name in ("reward", "period", "count", "row")
    )
    for room in np.minimum([*_USUAL_GROUPS, len(steps)], len(steps)):
        groups = np.empty((room, GROUP_WORDS), np.uint64)
        if (used := add_up(labels, ends, reward, period, count, row, groups)) >= 0:
            break
    sums = groups[:used].view(np.float64)
    return steps.select(*STEP, "period")[groups[:used, FIRST]].with_columns(
        count=sums[:, TOTAL].copy(), row=sums[:, EARLIEST].astype(np.int64)
    )


class EpisodeResumedError(Exception):
    """An episode went on after it was taken to be over. Count again, with patience."""


class Counter:
    """The running tallies, and the last two rows of each episode, which a later batch may go on.

    Unless it `is_patient`, it takes an episode to be over once a batch has no row of it.
    """

    def __init__(
        self, table: Table, encoder: Encoder, known: Known | None, is_patient: bool
    ) -> None:
        self.is_patient, self.begun = is_patient, 0
        self.name, self.first_row = table.name, int(table.rows[0])
        self.encoder, self.columns, self.rounding = encoder, encoder.columns, Rounding(known)
        self.is_explicit = "next_state" in self.columns
        if table.is_batch and not self.is_explicit:
            raise WholeTableNeededError("it has no next_state column")
        self.held: list[pl.DataFrame] = []
        self.steps: list[pl.DataFrame] = []
        self.links: list[pl.DataFrame] = []
        self.starts: list[pl.DataFrame] = []
        self.marks: list[pl.DataFrame] = []
        self.notes: list[str] = []
        self.finished = pl.Series(dtype=pl.Int32)
        self.earliest, self.latest = inf, -inf
        # With no episode column, only steps that link up can show where episodes begin.
        self.shows_order = "episode" in self.columns or not self.is_explicit
        self.breaks_order = False

    def add(self, rows: pl.DataFrame, is_batch: bool) -> None:
        rows = rows.with_columns(is_counted=False)
        if not is_batch:
            self._count(in_order(rows), pl.lit(True))
            return
        waiting = pl.concat([rows.clear(), *self.held])
        present = rows["episode"].unique()
        goes_on = waiting["episode"].is_in(present.implode())
        if (present < self.begun).sum() > waiting["episode"].filter(goes_on).n_unique():
            raise EpisodeResumedError
        self.begun, self.held = max(len(self.encoder.episodes), 1), [waiting.filter(~goes_on)]
        if not self.is_patient:
            self._release()
        ordered = in_order(pl.concat([waiting.filter(goes_on), rows]))
        continues, is_held = pl.col("continues"), pl.col("row") < rows["row"][0]
        if ordered.select((continues & ~is_held & after(is_held)).any()).item():
            raise WholeTableNeededError("its rows are not in the order of time")
        self._count(ordered, continues & ~pl.col("is_counted"))
        tails = ordered.filter(~continues | after(~continues)).with_columns(is_counted=continues)
        self.held.append(tails.drop("continues"))

    def finish(self, identity: object, sequence: Callable[[], pl.DataFrame]) -> Tally:
        self._release()
        is_ordered = self.shows_order and not self.breaks_order
        names = self.encoder.episodes if "episode" in self.columns else [None]
        episodes = pl.DataFrame({"episode": names}, {"episode": pl.String})
        return Tally(
            self.name,
            identity,
            self.columns,
            self.encoder.states,
            self.encoder.actions,
            self._by_period(pl.concat(self.steps)),
            summed(pl.concat(self.links).filter(is_ordered), [*STEP, *PREVIOUS]),
            summed(pl.concat(self.starts).filter(is_ordered), ["state"]),
            episodes.with_columns(finished=pl.int_range(pl.len()).is_in(self.finished.implode())),
            self.marks[0].unique("key", keep="none"),
            is_ordered,
            notes=tuple(self.notes),
            rounded_for=self.rounding.reward_range,
            sequence=sequence,
        )

    def _release(self) -> None:
        if any(map(len, self.held)):
            self._count(in_order(pl.concat(self.held)), ~pl.col("is_counted"))
        self.held = []

    def _count(self, rows: pl.DataFrame, is_due: pl.Expr) -> None:
        """Tally the rows that are due. The others only serve as their neighbours."""
        rows = as_steps(rows, self.name, self.columns).with_columns(
            pl.col("state", "action").shift().name.prefix("previous_"), is_due=is_due
        )
        due, row = pl.col("is_due"), pl.col("row")
        self._check(rows)
        if len(gaps := rows["row"].filter(rows["gap"])):
            self.notes.append(
                f"{self.name}, row {gaps.min()!s}: the time jumps after this row, as if rows were "
                f"missing. Steps across {len(gaps):,} gap(s) are not used."
            )
        inner, clock = due & ACTS & ~pl.col("last"), pl.col("time" if "time" in rows else "row")
        strays = inner & ~pl.col("gap") & (pl.col("next_state") != pl.col("next_row"))
        shows, breaks, earliest, latest = rows.select(
            shows=inner.any(),
            breaks=(strays | ACTS & (pl.col("count") != 1)).any(),
            earliest=clock.min().cast(pl.Float64),
            latest=clock.max().cast(pl.Float64),
        ).row(0)
        self.shows_order, self.breaks_order = self.shows_order or shows, self.breaks_order or breaks
        self.earliest, self.latest = min(self.earliest, earliest), max(self.latest, latest)

        def chosen(condition: pl.Expr, *columns: str | pl.Expr) -> pl.LazyFrame:
            return rows.lazy().filter(due, condition).select(*columns)

        period = clock.cast(pl.Float64).alias("period")
        steps = chosen(ACTS, *STEP, period, "count", "row").collect()
        self.steps.append(self._by_period(self.rounding.applied(steps)))
        if len(self.steps) == 1 or sum(map(len, self.steps)) > 2 * len(self.steps[0]):
            self.steps = [self._by_period(pl.concat(self.steps))]
            self.rounding.review(self.steps[0])
        self._mark(rows)
        is_linked = ACTS & pl.col("follows") & (row < self.first_row + LINKED_ROWS)
        self.links.append(chosen(is_linked, *STEP, *PREVIOUS, "count", "row").collect())
        starts = chosen(pl.col("begins"), "state", "row").with_columns(count=1.0).collect()
        self.starts = [summed(pl.concat([starts, *self.starts], how="diagonal"), ["state"])]
        ends = chosen(pl.col("finished") & ~pl.col("continues"), "episode")
        self.finished.append(ends.collect().to_series())

    def _mark(self, rows: pl.DataFrame) -> None:
        """Keep the steps with the least keys: any other source then keeps the same moments."""
        is_whole = (pl.col("next_state") != MISSING) | pl.col("terminated")
        episode = pl.lit(self.encoder.episodes).gather("episode").hash()
        key = pl.struct(episode, pl.col("time").cast(pl.Float64)).hash()
        if "episode" not in self.columns or "time" not in self.columns:
            rows, key = rows.clear(), pl.lit(0, pl.UInt64)
        whole = rows.filter("is_due", ACTS, is_whole, pl.col("count") > 0)
        marks = pl.concat([whole.select(*STEP, "row", key=key), *self.marks])
        self.marks = [marks.bottom_k(_MARKS, by="key")]

    def _by_period(self, steps: pl.DataFrame) -> pl.DataFrame:
        """Add up by periods whose length is a power of two: as they grow, they only merge."""
        if self.latest > self.earliest:
            length = 2.0 ** ceil(log2(self.latest / _PERIODS - self.earliest / _PERIODS))
            steps = steps.with_columns((pl.col("period") / length).floor() * length)
        return _added_up(steps)

    def _check(self, rows: pl.DataFrame) -> None:
        goes_on, count = ~pl.col("last") & ~pl.col("gap"), pl.col("count")
        leads_on = pl.col("next_state") != MISSING
        explicit, has_episodes = self.is_explicit, "episode" in self.columns
        is_whole = count.is_between(0, _LARGEST_COUNT) & (count == count.floor())
        problems = {
            "the action is empty, but the history goes on. Fill it in, or name the column that "
            "tells episodes apart (episode= or --episode).": (
                ~ACTS & goes_on & (has_episodes or not explicit)
            ),
            "the action is empty. Fill it in, or remove the row.": ~ACTS & leads_on & explicit,
            "the next state is empty. Fill it in, or mark it terminated.": (
                ACTS & ~leads_on & goes_on & ~pl.col("terminated") & explicit
            ),
            f"the count must be a whole number from 0 to {_LARGEST_COUNT:g}.": ACTS & ~is_whole,
            "a row with a count needs its successor. Add a next_state column.": (
                ACTS & (count != 1) & (not explicit)
            ),
        }
        found = rows.select(
            pl.col("row").filter(pl.col("is_due") & wrong).min().alias(problem)
            for problem, wrong in problems.items()
        )
        for problem, row in found.row(0, named=True).items():
            if row is not None:
                raise InputError(f"{self.name}, row {row}: {problem}")
