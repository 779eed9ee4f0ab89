"""What must hold for the tallies of several sources to add up to one valid log."""

from collections.abc import Iterator, Sequence

import polars as pl

from certmdp.errors import InputError
from certmdp.offline.tally import Tally

_FEWEST_STEPS_OF_A_COPY = 100  # shorter logs may well be alike by chance
_PROOF = 20.0  # nats: an agreement that chance gives twice in a billion times


def check_compatible(sources: Sequence[Tally]) -> None:
    """Refuse sources whose sum would count steps twice, or mix different kinds of step."""
    if not sources:
        raise InputError("The list of logs is empty. Give at least one file or frame.")
    first, seen = sources[0], set()
    for source in sources:
        if source.identity in seen:
            raise InputError(
                f"{source.name} is given twice, which would count its steps twice. Give it once."
            )
        seen.add(source.identity)
        if len(source.columns["state"]) != len(first.columns["state"]):
            raise InputError(
                f"A state is {list(first.columns['state'])} in {first.name}, but "
                f"{list(source.columns['state'])} in {source.name}. Read both with as many columns."
            )
    silent = next((source for source in sources if not source.may_terminate), None)
    for source in sources:
        if silent and source.may_terminate and source.steps["terminated"].any():
            raise InputError(
                f"Steps terminate in {source.name}, but {silent.name} has no terminated column to "
                "say which of its steps do. Add that column, even if it is all false."
            )


def find_overlap(marks: pl.DataFrame, counts: pl.DataFrame) -> tuple[int, int] | None:
    """Return the rows of a step that two sources share, if their `marks` prove that they overlap.

    Each file may number its episodes and their steps from 0, so a shared episode and time is no
    proof. But then the steps differ. It is proof if all agree, and that is too unlikely for chance.
    """
    same = ["state", "action", "next_state", "terminated"]  # a reward may have been written anew
    chances = counts.group_by(same).agg(pl.col("count").sum())
    share = pl.col("count") / pl.col("count").sum().over("state")
    marks = marks.join(chances.with_columns(surprise=-share.log()), same).sort("key", "source")
    overlaps = (
        marks.with_columns(
            pl.col("source", "row").shift().name.prefix("earlier_"),
            agrees=pl.all_horizontal(pl.col(same) == pl.col(same).shift()),
        )
        .filter(pl.col("key") == pl.col("key").shift())
        .group_by("earlier_source", "source")
        .agg(
            pl.col("earlier_row", "row").sort_by("row").first(),
            is_proved=pl.col("agrees").all() & (pl.col("surprise").sum() > _PROOF),
        )
        .filter("is_proved")
    )
    return overlaps.sort("row").select("earlier_row", "row").row(0) if len(overlaps) else None


def doubt_about_starts(sources: Sequence[Tally]) -> str | None:
    """Say why first states may not be fresh draws from the start distribution, if only the sum of
    the sources makes that so."""
    unordered = [source for source in sources if not source.is_ordered]
    if len(sources) == 1 or len(unordered) == len(sources):
        return None
    if unordered:  # the starts of the others alone might be a biased sample
        reason = f"{unordered[0].name} does not show where its episodes begin"
    else:
        episodes = pl.concat(
            source.episodes.with_columns(source=at) for at, source in enumerate(sources)
        )
        # An unnamed episode may be any other, and a named one may go on where it has no name.
        recurs = pl.col("episode").is_duplicated() | pl.col("episode").has_nulls()
        doubtful = episodes.filter(recurs & ~pl.col("finished"))
        if doubtful.is_empty():
            return None
        episode, at = doubtful.select("episode", "source").row(0)
        subject = "the last episode" if episode is None else f"episode {episode!r}"
        reason = f"{subject} of {sources[at].name} may go on in another log"
    return (
        f"The start distribution is not taken from the logs, as {reason}. Declare it (start= or "
        "--start), or log whole episodes, each with an id of its own."
    )


def likely_copies(sources: Sequence[Tally]) -> Iterator[str]:
    """Yield a note on each source that has the steps of an earlier one, in the same rows."""
    seen: dict[int, Tally] = {}
    for source in sources if len(sources) > 1 else ():
        if source.steps["count"].sum() >= _FEWEST_STEPS_OF_A_COPY:
            original = seen.setdefault(int(source.steps.hash_rows().sum()), source)
            if original is not source:
                yield (
                    f"{source.name} looks like a copy of {original.name}. If it is, its steps "
                    "count twice and the bounds do not hold: leave it out."
                )
