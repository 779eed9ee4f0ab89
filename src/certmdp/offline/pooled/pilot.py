"""Splitting a log into its first steps, the pilot, and the rest.

The rest is fresh data for whatever was chosen on the pilot only if the pilot came first, and if
where it ends could have been decided at the time. Random rows are not enough: a later row gives
away where an earlier step led.
"""

from dataclasses import replace
from numbers import Integral
from typing import NamedTuple

import polars as pl

from certmdp.errors import InputError
from certmdp.model.labels import MISSING
from certmdp.offline.log import Log
from certmdp.offline.tally import SEPARATELY, STEP, summed

REST_PER_PILOT_STEP = 3
_OVERRUN = 0.1  # of its size: how far a pilot goes on for the sake of finishing an episode


class Split(NamedTuple):
    """`rest` still names every step of the log, if only with count 0, so it has the same states."""

    pilot: Log
    rest: Log
    assumptions: tuple[str, ...]


def split(log: Log, pilot: int | Log | None) -> Split:
    """Take so many steps, or else a quarter. A pilot that is a log must be the first sources."""
    if isinstance(pilot, Log):
        early = [source.steps for source in pilot.sources]
        early += [source.steps.clear() for source in log.sources[len(early) :]]
        said = (
            f"Every step of the pilot, {pilot.name}, came before all the others, and the pilot "
            "was closed without a look at those."
        )
        return _parted(log, early, (said,))
    if pilot is not None and (isinstance(pilot, bool) or not isinstance(pilot, Integral)):
        raise InputError(f"pilot is {pilot!r}. Give a number of steps, or an earlier Log.")
    size = max(len(log) // (1 + REST_PER_PILOT_STEP), 1) if pilot is None else int(pilot)
    if not 0 < size < len(log):
        raise InputError(
            f"The pilot has {size:,} steps, and the log {len(log):,}. Give the pilot at least one, "
            "and leave some for the certificate."
        )
    is_timed = all(source.is_timed for source in log.sources)
    first = _first_steps(log, size, is_timed).with_columns(period=0.0)
    early = [summed(first.filter(source=at), [*STEP, "period"]) for at in range(len(log.sources))]
    order = (
        "The time column is one calendar for all episodes and files."
        if is_timed
        else "Files and rows are in the order in which the steps happened. Rows or episodes that "
        "were sorted by state or by outcome are not."
    )
    fixed = (
        "The length of the log was fixed in advance, since the pilot is its first quarter."
        if pilot is None
        else f"The size of the pilot, {size:,} steps, was fixed in advance."
    )
    return _parted(log, early, (order, fixed))


def _first_steps(log: Log, size: int, is_timed: bool) -> pl.DataFrame:
    parts = []
    for at, source in enumerate(log.sources):
        steps = source.one_by_one()
        if not (source.is_timed or source.is_ordered):
            raise InputError(
                f"The steps of {source.name} do not follow one another, so they may have been "
                f"shuffled or sorted, and it has no time column. {SEPARATELY}"
            )
        clock = pl.col("time" if source.is_timed else "row").cast(pl.Float64)
        parts.append(steps.select(*STEP, "count", "row", "episode", source=at, clock=clock))
    steps = pl.concat(parts).filter((pl.col("next_state") != MISSING) | pl.col("terminated"))
    steps = steps.sort("clock" if is_timed else ["source", "clock"])
    last, position = steps.row(size - 1, named=True), pl.int_range(pl.len())
    same_source, clock = pl.col("source") == last["source"], pl.col("clock")
    # Simultaneous steps stay together: their order in the file may depend on their outcomes.
    if is_timed:
        return steps.filter(clock <= last["clock"])
    if log.sources[last["source"]].is_timed:
        return steps.filter((position < size) | same_source & (clock == last["clock"]))
    goes_on = same_source & (pl.col("episode") == last["episode"])
    goes_on &= ~pl.col("terminated").shift(fill_value=False) & (
        position < size + int(_OVERRUN * size)
    )
    return steps.filter(((position < size) | goes_on).cum_min())


def _parted(log: Log, early: list[pl.DataFrame], assumptions: tuple[str, ...]) -> Split:
    pilot, rest = [], []
    for source, steps in zip(log.sources, early, strict=True):
        taken = steps.with_columns(-pl.col("count"))
        pilot.append(replace(source, steps=steps))
        rest.append(replace(source, steps=pl.concat([source.steps, taken])))
    parts = Split(Log(tuple(pilot)), Log(tuple(rest)), assumptions)
    if not len(parts.rest):
        raise InputError(
            f"No step of {log.name} follows the pilot. Give a shorter one (pilot= or --pilot)."
        )
    return parts
