"""Which row of a log follows which, and where its episodes begin and end.

Rows come as a frame with `row`, `episode`, `state`, `action`, `terminated`, `truncated`, and
perhaps `time` and `next_state`. Labels are numbers, and empty ones are `MISSING`.
"""

import numpy as np
import polars as pl

from certmdp.errors import InputError
from certmdp.kernels.arrays import Flags
from certmdp.model.labels import MISSING
from certmdp.offline.encoding import Columns

# Months differ in length by a tenth, and a missing row doubles an interval.
_SAME_INTERVAL = 0.15
_GAP = 1.7
_REGULAR_SHARE = 0.6

ACTS = pl.col("action") != MISSING


def before(flag: pl.Expr) -> pl.Expr:
    """The flag of the row before."""
    return flag.shift(1, fill_value=False)


def after(flag: pl.Expr) -> pl.Expr:
    """The flag of the row after."""
    return flag.shift(-1, fill_value=False)


def in_order(rows: pl.DataFrame) -> pl.DataFrame:
    """Sort by episode and time. `continues` says that the next row is of the same episode."""
    episode, time = pl.col("episode"), pl.col("time")
    continues = episode.eq_missing(episode.shift(-1))
    keys, falls = [episode], episode > episode.shift(-1)
    if "time" in rows:
        keys, falls = [episode, time], falls | continues & (time > time.shift(-1))
    if rows.select(falls.any()).item():
        rows = rows.sort(keys, maintain_order=True)
    return rows.with_columns(continues=continues)


def _find_gaps(rows: pl.DataFrame, name: str, time: str) -> Flags:
    """Mark the rows after which others seem to be missing, and refuse an order that is in doubt."""
    continues = rows["continues"].to_numpy()
    if "time" not in rows or not continues.any():
        return np.zeros(len(rows), bool)
    interval = np.append(np.diff(rows["time"].to_numpy()), 0)
    if (tied := continues & (interval == 0)).any():
        earlier, later = rows["row"].slice(int(tied.argmax()), 2)
        raise InputError(
            f"{name}, row {later} has the same {time!r} as row {earlier}, so their "
            "order is unknown. Remove a repeated row, or name the column that tells episodes "
            "apart (episode= or --episode)."
        )
    usual = np.quantile(interval[continues], 0.5, method="lower")
    regular = np.abs(interval[continues] - usual) <= _SAME_INTERVAL * usual
    gap: Flags = continues & (interval >= _GAP * usual) & (regular.mean() >= _REGULAR_SHARE)
    return gap


def as_steps(rows: pl.DataFrame, name: str, columns: Columns) -> pl.DataFrame:
    """Add to ordered rows what each row's two neighbours say of it.

    `begins` and `last` mark the ends of a history, and `finished` one that a flag ended. `follows`
    says that the row before is the step that led here, and `next_row` is the state of the next row.
    After a `gap`, rows seem to be missing.
    """
    gaps = False if "next_state" in rows else _find_gaps(rows, name, *columns.get("time", [""]))
    rows = rows.with_columns(gap=gaps)
    continues, gap, terminated, last = map(pl.col, ("continues", "gap", "terminated", "last"))
    flagged = terminated | pl.col("truncated")
    # A row with no action closes the history, and its flags speak of the step before it.
    closed = continues & ~gap & ACTS & after(~ACTS)
    finished = flagged & ~closed | before(closed & flagged)
    rows = rows.with_columns(
        terminated=terminated | closed & after(terminated),
        finished=finished,
        last=~continues | finished,
        next_row=pl.col("state").shift(-1, fill_value=MISSING),
    )
    if "next_state" not in rows:
        rows = rows.with_columns(next_state=pl.when(last | gap).then(MISSING).otherwise("next_row"))
    return rows.with_columns(
        begins=~before(~last & (ACTS | gap)), follows=before(~last & ACTS & ~gap)
    )
