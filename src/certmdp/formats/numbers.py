"""Numbers as doubles, together with the exact values that they were typed as."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from decimal import Context, Inexact
from fractions import Fraction
from operator import mul
from typing import NamedTuple

import numpy as np
import polars as pl

from certmdp.kernels.arrays import Floats, Integers
from certmdp.tables.spellings import Typed, as_typed, unlike_their_doubles

CANCELLATION = 2.0**-10  # a sum this much smaller than its terms has lost three digits
_SHORT_ENOUGH_TO_EXPAND = r"^[+-]?[0-9./]{1,610}([eE][+-]?[0-9]{1,3})?$"


class Numbers(NamedTuple):
    """Doubles, and their spellings if the file has any. With `high`, the low ends of intervals."""

    doubles: Floats
    text: pl.Series | None = None
    high: "Numbers | None" = None

    @property
    def ends(self) -> tuple["Numbers", "Numbers"]:
        low = self._replace(high=None)
        return low, self.high or low

    def up_to(self, high: "Numbers") -> "Numbers":
        """Return the intervals from these numbers, or just these if they are all points."""
        return self if np.array_equal(self.doubles, high.doubles) else self._replace(high=high)

    def take(self, positions: Integers) -> "Numbers":
        text = None if self.text is None else self.text.gather(positions)
        return Numbers(self.doubles[positions], text, self.high and self.high.take(positions))

    def written(self) -> pl.Series:
        low = spelled(self.doubles, {}) if self.text is None else self.text
        return low if self.high is None else "[" + low + "," + self.high.written() + "]"

    def spellings(self) -> pl.Series:
        """Return text that `Fraction` reads as the exact values."""
        shortest = pl.Series(self.doubles).cast(pl.String)
        if self.text is None:
            return shortest
        return self.text.zip_with(self.text.str.contains(_SHORT_ENOUGH_TO_EXPAND), shortest)

    def typed(self) -> Typed:
        """Map doubles to their typed values where these differ. The shortest spelling wins."""
        if self.text is None:
            return {}
        return as_typed(self.spellings(), pl.Series(self.doubles))


def added(terms: Sequence[Numbers], *, exactly: bool) -> tuple[Floats, Typed]:
    """Add finite numbers entry by entry: as typed if `exactly`, and wherever they cancel."""
    doubles = np.array([term.doubles for term in terms])
    total, typed = doubles.sum(axis=0), {}
    if exactly:
        is_mixed = np.count_nonzero(doubles, axis=0) > 1
    else:
        is_mixed = np.abs(total) < CANCELLATION * np.abs(doubles).sum(axis=0)
    if (mixed := np.flatnonzero(is_mixed)).size:
        spellings = [term.take(mixed).spellings() for term in terms]
        sums = pl.select(pl.concat_str(*spellings, separator=" ")).to_series()
        distinct = sums.unique(maintain_order=True)
        exact = [sum(map(Fraction, each.split()), Fraction()) for each in distinct]
        total[mixed] = sums.replace_strict(distinct, list(map(float, exact))).to_numpy()
        typed = unlike_their_doubles(exact) if exactly else {}
    if exactly:
        for term in terms:
            typed |= term.take(np.flatnonzero(~is_mixed)).typed()
    return total, typed


def exact_means(row: Integers, weights: pl.Series, values: pl.Series) -> Floats:
    """Return each row's weighted mean, rounded once. Equal rows are worked out only once."""
    terms = pl.DataFrame({"row": row, "term": weights + " " + values})
    rows = terms.group_by("row", maintain_order=True).agg(pl.col("term").str.join(" "))["term"]
    means = {}
    for each in rows.unique():
        numbers = list(map(Fraction, each.split()))
        means[each] = float(sum(map(mul, numbers[::2], numbers[1::2])) / sum(numbers[::2]))
    return rows.replace_strict(means).to_numpy()


def spelled(doubles: Floats, typed: Mapping[float, Fraction]) -> pl.Series:
    """Return text that reads back as these doubles, and as the values that were typed for them."""
    numbers = pl.Series(doubles)
    shortest = numbers.cast(pl.String).str.strip_suffix(".0")
    if not typed:
        return shortest
    spellings = list(map(_spelling, typed.values()))
    return numbers.replace_strict(list(typed), spellings, default=shortest)


def _spelling(value: Fraction) -> str:
    with suppress(Inexact):
        return str(Context(prec=600, traps=[Inexact]).divide(value.numerator, value.denominator))
    return str(value)
