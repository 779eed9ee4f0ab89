"""Plain decimals and fractions, as doubles and as the exact values that were typed."""

from collections.abc import Iterable
from fractions import Fraction

import polars as pl

Typed = dict[float, Fraction]

_FRACTION = r"^[+-]?[0-9]{1,300}/0*[1-9][0-9]{0,299}$"
_DIGITS_THAT_SURVIVE = 15  # a decimal this short is the shortest decimal of its double
_SMALLEST_NORMAL = 2.0**-1022  # below it fewer digits survive


def rounded(text: pl.Series) -> pl.Series:
    """Return decimals and fractions as correctly rounded doubles, and null for anything else."""
    doubles = text.cast(pl.Float64, strict=False)
    if not doubles.has_nulls():
        return doubles
    fractions = text.filter(text.str.contains(_FRACTION)).unique()
    values = pl.Series([float(Fraction(each)) for each in fractions], dtype=pl.Float64)
    return doubles.fill_null(text.replace_strict(fractions, values, default=None))


def as_typed(spellings: pl.Series, doubles: pl.Series) -> Typed:
    """Map doubles to their typed values where these differ. The shortest spelling wins."""
    double, text = pl.col("double"), pl.col("text")
    is_long = text.str.len_bytes() > _DIGITS_THAT_SURVIVE
    candidates = (
        pl.DataFrame({"double": doubles, "text": spellings})
        .unique()
        .sort(text.str.len_bytes(), text)
        .unique("double", keep="first", maintain_order=True)
        .filter(is_long | text.str.contains("/") | (double.abs() < _SMALLEST_NORMAL))
        .filter(text != double.cast(pl.String))
    )
    return unlike_their_doubles(map(Fraction, candidates["text"]))


def unlike_their_doubles(values: Iterable[Fraction]) -> Typed:
    """Keep the values that the shortest decimal of their double does not give back."""
    return {float(value): value for value in values if value != Fraction(repr(float(value)))}
