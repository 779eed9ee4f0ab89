"""Small results around `robustness`: conversions, the classical bounds, and the horizon cutoff."""

import math
from decimal import Decimal
from typing import NamedTuple

from certmdp.model.arguments import whole_number
from certmdp.model.fractions import as_double
from certmdp.theory.arguments import Number, positive, share
from certmdp.theory.large import ceiling, decimal, integer, precisely, rounded_down, rounded_up


class ClassicalCondition(NamedTuple):
    """Within this `ratio` distance and `reward_error`, gains differ by at most `gap`."""

    ratio: Number
    reward_error: float
    gap: float


def ratio_from_sup(*, sup: Number, p_min: Number, both: bool = False) -> float:
    """Bound the ratio distance of models with equal supports by their sup distance e.

    That is e / (p - e) if one of them respects `p_min`, and e / p if `both` do.
    """
    e, p = share(sup, "sup", or_zero=True, or_one=True), share(p_min, "p_min", or_one=True)
    least = p if both else p - e
    return as_double(e / least, 1.0) if least > 0 else math.inf


def sup_from_ratio(*, ratio: Number) -> float:
    """Bound the sup distance, and each row's total variation, by d / (2 + d)."""
    if ratio == math.inf:
        return 1.0
    d = positive(ratio, "ratio", or_zero=True)
    return as_double(d / (2 + d), 1.0)


def polynomial_ratio_bound(*, degree: int, ratio: Number) -> float:
    """Return (1 + d)^m: the factor by which a polynomial moves, if its arguments move by 1 + d.

    It must have degree at most m, and no negative coefficient or argument.
    """
    m, d = whole_number(degree, "degree", least=0), positive(ratio, "ratio", or_zero=True)
    with precisely(m):
        return rounded_up(decimal(1 + d) ** m)


def classical_condition(
    *, states: int, epsilon: Number, reward_size: Number = 1
) -> ClassicalCondition:
    """Return d <= eps / (4 exp(2n)) and e <= eps / 2, which give a gap of eps (1 + W) / 2.

    W is `reward_size`, the largest |reward|. This is valid, but `tolerable_ratio` allows
    exponentially more.
    """
    n, error = whole_number(states, "states"), positive(epsilon, "epsilon")
    gap = error * (1 + positive(reward_size, "reward_size", or_zero=True)) / 2
    with precisely():
        ratio = rounded_down(decimal(error / 4) / Decimal(2 * n).exp())
    return ClassicalCondition(ratio, as_double(error / 2, -1.0), as_double(gap, 1.0))


def classical_bound(
    *, states: int, ratio: Number, reward_size: Number = 1, reward_error: Number = 0
) -> float:
    """Return e + 2 W ((1 + d)^(2n) - 1), the bound on the gap that `robustness_bound` sharpens."""
    if ratio == math.inf:
        return math.inf
    n, d = whole_number(states, "states"), positive(ratio, "ratio", or_zero=True)
    size = positive(reward_size, "reward_size", or_zero=True)
    error = positive(reward_error, "reward_error", or_zero=True)
    with precisely(n + 1 / d if d else n):
        return rounded_up(decimal(error) + decimal(2 * size) * (decimal(1 + d) ** (2 * n) - 1))


def horizon_cutoff(*, discount: Number, epsilon: Number, reward_size: Number = 1) -> int:
    """Return the least T >= 0 with W g^T / (1 - g) <= eps: later rewards add no more than that."""
    g, error = share(discount, "discount", or_zero=True), positive(epsilon, "epsilon")
    size = positive(reward_size, "reward_size", or_zero=True)
    if size <= error * (1 - g):
        return 0
    if not g:
        return 1
    power = error * (1 - g) / size
    with precisely(1 / ((1 - g) * (1 - power))):
        steps = integer(ceiling(decimal(power).ln() / decimal(g).ln()))
    # Rounding up overshoots an exact tie, and only so low a power of g can be one.
    is_tie = steps <= power.denominator.bit_length() + 1 and g ** (steps - 1) == power
    return steps - is_tie
