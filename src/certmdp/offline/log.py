"""A log of steps, from one source or several, and how it is read."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, Self

import numpy as np
import polars as pl

from certmdp.errors import InputError
from certmdp.kernels.arrays import Integers
from certmdp.model.labels import MISSING, LabelIndex, merged
from certmdp.offline.encoding import NEXT_COLUMNS, column_names
from certmdp.offline.known import Known, checked
from certmdp.offline.merging import (
    check_compatible,
    doubt_about_starts,
    find_overlap,
    likely_copies,
)
from certmdp.offline.reading import tallies
from certmdp.offline.tally import PREVIOUS, STEP, Tally, summed
from certmdp.tables import TableSource
from certmdp.tables.roles import Aliases

ROWS_PER_SOURCE = 2**40  # a row's key is its number, plus this much for each source before its own
_SHARED_ROLES = ("state", "action", "next_state", "reward")
_UNSEEN = pl.col("next_state") == MISSING
_CUT_OFF = _UNSEEN & ~pl.col("terminated")


@dataclass(frozen=True, eq=False, repr=False)
class Log:
    """Steps that were observed. Make one with `read_log`, and join several with `+` or `sum`.

    States and actions in its frames are numbers of labels. A `row` is a key that sorts by source
    and then by row, and that `where` names. `notes` say what could not be used.
    """

    sources: tuple[Tally, ...]

    def __post_init__(self) -> None:
        check_compatible(self.sources)

    @classmethod
    def merge(cls, logs: Iterable[Self]) -> Self:
        """Add up logs. Labels match by their text, and no step leads from one log to another."""
        return cls(tuple(source for log in logs for source in log.sources))

    def __add__(self, other: Self) -> Self:
        return self.merge([self, other]) if isinstance(other, Log) else NotImplemented

    def __radd__(self, other: Literal[0]) -> Self:
        return self if isinstance(other, int) and other == 0 else NotImplemented

    @property
    def name(self) -> str:
        first, others = self.sources[0].name, len(self.sources) - 1
        return f"{first} (with {others:,} more)" if others else first

    def where(self, row: int) -> str:
        """Name the file and row that a key from a `row` column stands for."""
        position, number = divmod(int(row), ROWS_PER_SOURCE)
        name = self.sources[position].name
        if sum(source.name == name for source in self.sources) > 1:
            name += f" (source {position + 1})"
        return f"{name}, row {number}"

    @property
    def headers(self) -> Aliases:
        """The first source's names for states, actions and rewards. Other tables may use them."""
        own = self.sources[0].columns
        shared = {role: own[role] for role in _SHARED_ROLES if role in own}
        return {"next_state": [f"next_{name}" for name in own["state"]], **shared}

    @property
    def may_terminate(self) -> bool:
        return any(source.may_terminate for source in self.sources)

    @cached_property
    def states(self) -> LabelIndex:
        return merged("state", (source.states.labels for source in self.sources))

    @cached_property
    def actions(self) -> LabelIndex:
        return merged("action", (source.actions.labels for source in self.sources))

    @cached_property
    def counts(self) -> pl.DataFrame:
        """The distinct steps, with their `count` and first `row`.

        They are `state`, `action`, `next_state` (`MISSING` if not logged), `reward` (NaN if not
        logged) and `terminated`.
        """
        counts = summed(self._usable(self._joined("steps")), STEP).sort(STEP)
        if sum(len(source.marks) > 0 for source in self.sources) > 1:
            marks = self._joined("marks").with_columns(source=pl.col("row") // ROWS_PER_SOURCE)
            if rows := find_overlap(marks, counts):
                raise InputError(
                    f"{self.where(rows[1])} repeats {self.where(rows[0])}: the same step, of the "
                    "same episode, at the same time. The logs overlap, so steps would count twice. "
                    "Remove the repeated rows from one, or give different episodes different ids."
                )
        return counts

    @cached_property
    def starts(self) -> pl.DataFrame:
        """The `state`, `count` and `row` of the first states of episodes, if those are known."""
        starts = self._joined("starts").filter(self._doubt_about_starts is None)
        return summed(starts, ["state"]).sort("state")

    def links(self) -> pl.DataFrame:
        """Return counts of steps by `previous_state` and `previous_action`, where order shows."""
        return summed(self._usable(self._joined("links")), [*STEP, *PREVIOUS])

    def periods(self) -> pl.DataFrame:
        """Return counts of steps by `period`, numbered from early to late, where order shows."""
        source = pl.col("row") // ROWS_PER_SOURCE
        dated = [at for at, part in enumerate(self.sources) if part.is_timed or part.is_ordered]
        steps = self._usable(self._joined("steps")).filter(source.is_in(dated))
        period = pl.col("period").rank("dense").cast(pl.Int64)
        if not all(self.sources[at].is_timed for at in dated):
            period = (source * ROWS_PER_SOURCE + period).rank("dense").cast(pl.Int64)
        return steps.with_columns(period=period)

    @cached_property
    def notes(self) -> tuple[str, ...]:
        notes = [note for source in self.sources for note in source.notes]
        if len(cut := self.counts.filter(_CUT_OFF)) and self._keeps_cut_off:
            notes.append(
                f"{self.where(cut.select(pl.min('row')).item())}: {cut['count'].sum():,.0f} "
                "step(s) neither terminate nor show their next state, so the bounds assume the "
                "worst of them. Logging next_state would narrow the bounds."
            )
        if self._doubt_about_starts:
            notes.append(self._doubt_about_starts)
        return (*notes, *likely_copies(self.sources))

    def __len__(self) -> int:
        """The number of steps."""
        return int(self.counts["count"].sum())

    def table(self) -> pl.DataFrame:
        """Return `state, action, next_state, reward, terminated, count` for the distinct steps."""
        counts = self.counts.filter(pl.col("count") > 0)
        successor = counts["next_state"].replace(MISSING, None)
        return counts.select(
            self.states.column("state").gather(counts["state"]),
            self.actions.column("action").gather(counts["action"]),
            self.states.column("next_state").gather(successor),
            pl.col("reward").fill_nan(None),
            "terminated",
            pl.col("count").cast(pl.Int64),
        )

    def __repr__(self) -> str:
        return (
            f"Log({len(self):,} steps, {len(self.states):,} states, {len(self.actions):,} actions)"
        )

    @cached_property
    def _doubt_about_starts(self) -> str | None:
        return doubt_about_starts(self.sources)

    @cached_property
    def _keeps_cut_off(self) -> bool:
        """Whether dropping steps without a successor would favour those that terminated.

        All sources decide this together, since each may hold just one episode.
        """
        ends_unseen = (_UNSEEN & pl.col("terminated")).any()
        return any(source.steps.select(ends_unseen).item() for source in self.sources)

    def _usable(self, steps: pl.DataFrame) -> pl.DataFrame:
        if self._keeps_cut_off:
            return steps
        return steps.with_columns(count=pl.when(_CUT_OFF).then(0.0).otherwise("count"))

    def _joined(self, part: Literal["steps", "links", "starts", "marks"]) -> pl.DataFrame:
        """Stack one frame of each source, with this log's numbers of labels and keys of rows."""
        frames = []
        for position, source in enumerate(self.sources):
            frame: pl.DataFrame = getattr(source, part)
            numbers = {
                "state": renumbering(source.states, self.states, source.name),
                "action": renumbering(source.actions, self.actions, source.name),
            }
            renumbered = [
                pl.Series(column.name, numbers[kind][column.to_numpy()])
                for column in frame
                if (kind := column.name.rpartition("_")[2]) in numbers
            ]
            frames.append(
                frame.with_columns(*renumbered, pl.col("row") + position * ROWS_PER_SOURCE)
            )
        return pl.concat(frames)


def renumbering(old: LabelIndex, new: LabelIndex, name: str) -> Integers:
    """Return each label's new number. The extra last entry keeps `MISSING` as it is."""
    numbers = np.array([*map(new.find, old.labels), MISSING])
    matches = np.bincount(numbers[numbers != MISSING], minlength=1)
    if matches.max() > 1:
        shared = new[matches.argmax()]
        raise InputError(
            f"{name}: several {old.kind} labels match {shared!r} elsewhere. Spell them alike."
        )
    return numbers


def read_log(
    source: TableSource | Sequence[TableSource],
    *,
    state: str | Sequence[str] = "state",
    action: str = "action",
    reward: str | None = None,
    next_state: str | Sequence[str] | None = None,
    episode: str | None = None,
    time: str | None = None,
    terminated: str | None = None,
    truncated: str | None = None,
    count: str | None = None,
    encoding: str = "utf-8",
    known: Known | None = None,
) -> Log:
    """Read a file or frame of steps, or a list of them. Keywords name the columns for each role.

    Only `state` and `action` must be there. A state of several columns is a tuple, and its
    successor is in `next_<column>` unless `next_state` names others. Without those, a step leads to
    the next row of its episode, and a last row with an empty action only supplies that successor.
    A history that is cut off has not terminated.

    Given the `known` that `learn` will get, a long log's rewards that never repeat are rounded at
    random, which keeps its bounds valid and its memory bounded. See docs/logs.md.
    """
    checked(known)
    given = {
        "state": state,
        "action": action,
        "reward": reward,
        "next_state": next_state,
        "episode": episode,
        "time": time,
        "terminated": terminated,
        "truncated": truncated,
        "count": count,
    }
    named = {role: (at,) if isinstance(at, str) else tuple(at) for role, at in given.items() if at}
    for role in ("state", "action", "next_state"):
        names = named.get(role, ())
        if len(set(names)) < len(names) or not (names or role == "next_state"):
            raise InputError(f"{role} is {given[role]!r}. Name each of its columns once.")
    width = len(named["state"])
    if len(named.get("next_state", named["state"])) != width:
        raise InputError(f"next_state is {next_state!r}. Name one column for each of {state!r}.")
    defaults: dict[str, tuple[str, ...]] = {role: (role,) for role in given}
    defaults[NEXT_COLUMNS] = tuple(f"next_{name}" for name in named["state"])
    if width > 1:
        del defaults["next_state"]
    if next_state:
        del defaults[NEXT_COLUMNS]
    # A column that was given one role does not also play the role of its name.
    taken = {name.strip().lower() for name in column_names(named)}
    optional = {
        role: names
        for role, names in defaults.items()
        if role not in named and taken.isdisjoint(names)
    }
    sources = source if isinstance(source, Sequence) and not isinstance(source, str) else [source]
    log = Log(tuple(tallies(sources, named, optional, encoding, known)))
    if not len(log):
        raise InputError(
            f"{log.name} holds no complete step. Add a next_state column, or more than one row per "
            "episode."
        )
    return log
