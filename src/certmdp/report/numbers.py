"""Bounds as text. They are rounded outward, so the printed ones hold too."""

import math
from decimal import ROUND_CEILING, ROUND_FLOOR, ROUND_HALF_EVEN, Context, Decimal

from certmdp.model.solution import Bounds

_FEWEST_DIGITS, MOST_DIGITS = 3, 12


def format_bounds(bounds: Bounds, most_digits: int = MOST_DIGITS) -> tuple[str, str, str]:
    """Return the lower bound, the estimate and the upper bound, with the digits that matter."""
    lower, value, upper = bounds
    size, width = max(abs(lower), abs(upper)), upper - lower
    digits = most_digits if width == 0 else _FEWEST_DIGITS + 1
    if 0 < width < math.inf:
        digits = min(max(math.ceil(math.log10(size / width)) + 2, _FEWEST_DIGITS), most_digits)
    return (
        _rounded(lower, digits, ROUND_FLOOR),
        _rounded(value, digits, ROUND_HALF_EVEN),
        _rounded(upper, digits, ROUND_CEILING),
    )


def at_least(number: float, digits: int = _FEWEST_DIGITS + 1) -> str:
    """Round a number down to a few digits."""
    return _rounded(number, digits, ROUND_FLOOR)


def at_most(number: float, digits: int = _FEWEST_DIGITS + 1) -> str:
    """Round a number up to a few digits."""
    return _rounded(number, digits, ROUND_CEILING)


def interval(bounds: Bounds, most_digits: int = MOST_DIGITS) -> str:
    lower, _, upper = format_bounds(bounds, most_digits)
    return f"[{lower}, {upper}]"


def _rounded(number: float, digits: int, rounding: str) -> str:
    if not math.isfinite(number):
        return str(number)
    if abs(number) < 1e-200:  # an allowance for underflow is not worth its three-digit exponent
        outward = {ROUND_FLOOR: number < 0, ROUND_CEILING: number > 0}.get(rounding, False)
        return ("-1e-99" if number < 0 else "1e-99") if outward else "0"
    decimal = Context(prec=digits, rounding=rounding).plus(Decimal(number))
    return f"{decimal:f}" if -5 <= decimal.adjusted() < 12 else f"{decimal:e}"
