"""How far values can move when every probability moves by a factor within 1 + d.

For n states, mean rewards that span R and move by at most e, every policy and every start:

    B = (x - 1) / (x + 1), x = (1 + d)^(n - 1)        |G1 - G2|         <= e + R B
    B_g = g t / (1 - g + g t), t = d / (2 + d)        (1 - g) |v1 - v2| <= e + R min(B, B_g)

By the forest formula (Freidlin and Wentzell), (1 - g) v is a mean of rewards whose weights are
products of at most n - 1 probabilities, and B is the most that their total variation can move. Let
g tend to 1 for the gain G. For B_g, couple the chains: a step parts them with probability at most
t. This sharpens bounds of Solan and of Chatterjee. Every result is rounded to the safe side.
"""

import math
from decimal import Context, Decimal, localcontext
from fractions import Fraction

import numpy as np

from certmdp.errors import InputError
from certmdp.model.arguments import not_negative, whole_number
from certmdp.model.fractions import as_double
from certmdp.model.mdp import MDP
from certmdp.model.objectives import Discounted

_MARGIN = 2.0**-46  # many times the error of the few library functions in one formula
_SMALLEST = 5e-324


def robustness_bound(
    *,
    states: int,
    ratio: float,
    discount: float | None = None,
    reward_span: float = 1.0,
    reward_error: float = 0.0,
) -> float:
    """Bound the gap in gain or, with a discount g, (1 - g) times the gap in value.

    `ratio` is the ratio distance, and `reward_error` the reward distance. `reward_span` is that of
    either model's mean rewards. If a run can end, count one state for that, which pays 0.
    """
    span, error = _checked(states, reward_span, reward_error)
    ratio = not_negative(ratio, "ratio", finite=False)
    share = weight_shift(int(states) - 1, ratio)
    if discount is not None:
        parting = Fraction(ratio) / (2 + Fraction(ratio)) if ratio < math.inf else Fraction(1)
        share = min(share, discounted_parting(Discounted(discount).discount, parting))
    return as_double(error + span * share, 1.0)


def tolerable_ratio(
    *,
    states: int,
    gap: float,
    discount: float | None = None,
    reward_span: float = 1.0,
    reward_error: float = 0.0,
) -> float:
    """Return the largest ratio distance whose `robustness_bound` is at most `gap`, perhaps inf."""
    span, error = _checked(states, reward_span, reward_error)
    room = Fraction(not_negative(gap, "gap")) - error
    if room < 0:
        raise InputError(f"The reward error alone exceeds a gap of {gap}. Allow a larger gap.")
    g = Fraction(1 if discount is None else Discounted(discount).discount)
    if states == 1 or room >= span * g:
        return math.inf
    share = room / span * (1 - 4 * Fraction(_MARGIN))
    # A large exponent magnifies its own error, so the margin goes inside too.
    exponent = math.log1p(2 * share / (1 - share)) / (states - 1) * (1 - _MARGIN)
    ratio = math.expm1(exponent) * (1 - _MARGIN) - 4 * _SMALLEST
    parting = share * (1 - g) / (g * (1 - share))
    return max(ratio, as_double(2 * parting / (1 - parting), -1.0))


def weight_shift(degree: int, ratio: float) -> Fraction:
    """Bound the total variation between normalised products of `degree` probabilities: B."""
    if not (degree and ratio):
        return Fraction(0)
    shift = math.tanh(degree * math.log1p(ratio) / 2)
    return Fraction(min(shift * (1 + _MARGIN) + degree * _SMALLEST, 1.0))


def discounted_parting(discount: float, parting: Fraction) -> Fraction:
    """Return the discounted share of steps by which two coupled chains have parted: B_g."""
    g = Fraction(discount)
    return g * parting / (1 - g + g * parting)


def horizon_bound(steps: int, discount: float, parting: float, span: float, error: float) -> float:
    """Bound the gap over a horizon by the sum of g^k (e + R (1 - (1 - t)^k)) for k below `steps`.

    This is the coupling again (the simulation lemma), so supports may differ.
    """
    if not steps:
        return 0.0
    with localcontext(Context(prec=120)):

        def series(base: Decimal) -> Decimal:
            return Decimal(steps) if base == 1 else (1 - base**steps) / (1 - base)

        bound = Decimal(error) * (whole := series(Decimal(discount)))
        if parting:  # the floor on t and the allowance keep the cancellation harmless
            together = series(Decimal(discount) * (1 - Decimal(max(parting, 1e-30))))
            bound += Decimal(span) * (whole - together + Decimal("1e-60"))
        return as_double(Fraction(bound * (1 + Decimal("1e-60"))), 1.0)


def total_bound(states: int, ratio: float, reward_ratio: float, largest_value: float) -> float:
    """Bound the gap in total reward, for rewards of one sign that move by a factor too.

    Among m transient states, the expected visits to one are a polynomial of degree m - 1 over one
    of degree m, both with positive coefficients. So a value moves by a factor within
    (1 + d)^(2m - 1) (1 + `reward_ratio`), and an infinite one stays so.
    """
    exponent = (max(2 * states - 1, 1) * math.log1p(ratio) + math.log1p(reward_ratio)) * (
        1 + _MARGIN
    )
    if not exponent < 700:
        return math.inf
    return math.expm1(exponent) * largest_value * (1 + _MARGIN) + _SMALLEST if exponent else 0.0


def chain_size(mdp: MDP) -> int:
    """Return the n of the bounds: all the ways in which a run ends count as one state."""
    return int(np.count_nonzero(~mdp.space.is_terminal)) + may_end(mdp)


def span_of_rewards(mdp: MDP) -> float:
    """Return an R for the bounds: a run that has ended goes on earning 0."""
    return float(np.ptp([*mdp.reward_range, *[0.0] * may_end(mdp)]))


def may_end(mdp: MDP) -> bool:
    return mdp.law.terminated is not None or bool(mdp.space.is_terminal.any())


def _checked(states: object, span: float, error: float) -> tuple[Fraction, Fraction]:
    whole_number(states, "states")
    span, error = not_negative(span, "reward_span"), not_negative(error, "reward_error")
    return Fraction(span), Fraction(error)
