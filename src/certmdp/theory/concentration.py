"""How closely the total reward Y of T steps follows the gain G of a unichain policy.

With n states, probabilities 0 or at least p, and rewards that span R, the bias spans at most

    H = R (p^-1 + ... + p^-(n-1)),

since that sum bounds the mean time to reach a given recurrent state. Y - T G is a difference of two
biases plus a martingale whose steps span C: that is H if the state determines the reward, and
H + R otherwise. The inequalities of Azuma and Hoeffding, and of Ville, give (after Tracol, 2009)

    Pr(Y <= E Y - T eps)                    <= exp(-T eps^2 / (2 C^2))
    Pr(Y <= T (G - eps))                    <= exp(-2 (T eps - H)^2 / (T C^2))    if T eps >= H
    Pr(Y < T (G - eps) for some T >= M)     <= delta,  M = 2 H / eps + C^2 ln(1 / delta) / (2 eps^2)

Upper tails are the same. For a randomised policy, multiply p by its least positive probability.
"""

import math
from decimal import Decimal
from typing import Literal, NamedTuple

from certmdp.errors import InputError
from certmdp.model.arguments import whole_number
from certmdp.theory.arguments import Number, positive, share
from certmdp.theory.large import ceiling, decimal, integer, precisely, rounded_down, rounded_up

_NEGLIGIBLE = 1000  # exp(-1000) is below every positive double


class Tracol(NamedTuple):
    """From `steps` on, Pr(Y <= E Y - T eps) <= alpha exp(-beta T eps^2)."""

    steps: int
    alpha: int
    beta: Number


def bias_span_bound(*, states: int, p_min: Number, reward_span: Number = 1) -> float:
    """Return H. It bounds the span of a unichain policy's bias, and so |E Y - T G| for every T."""
    with precisely():
        return rounded_up(reward_spans(states, p_min, reward_span, random_rewards=False)[0])


def tracol_constants(
    *,
    states: int | None = None,
    p_min: Number | None = None,
    reward_span: Number = 1,
    random_rewards: bool = False,
    bias_span: Number | None = None,
) -> Tracol:
    """Return (1, 1, 1 / (2 C^2)). The keywords are as for `settling_time`."""
    with precisely():
        _, step = reward_spans(states, p_min, reward_span, random_rewards, bias_span)
        return Tracol(1, 1, rounded_down(1 / (2 * step**2)) if step else math.inf)


def tail_bound(
    *,
    steps: int,
    epsilon: Number,
    below: Literal["gain", "mean"] = "gain",
    states: int | None = None,
    p_min: Number | None = None,
    reward_span: Number = 1,
    random_rewards: bool = False,
    bias_span: Number | None = None,
) -> float:
    """Bound the chance that the mean of `steps` rewards is `epsilon` or more below the gain.

    With `below="mean"`, compare it with its own expectation. The rest is as for `settling_time`.
    """
    count, error = whole_number(steps, "steps"), positive(epsilon, "epsilon")
    if below not in ("gain", "mean"):
        raise InputError(f"below is {below!r}. Use 'gain' or 'mean'.")
    with precisely():
        bias, step = reward_spans(states, p_min, reward_span, random_rewards, bias_span)
        if not step:
            return 0.0
        deficit = decimal(count * error)
        deficit = deficit / 2 if below == "mean" else max(deficit - bias, Decimal(0))
        exponent = min(2 * (deficit / step) ** 2 / count, Decimal(_NEGLIGIBLE))
        return min(rounded_up((-exponent).exp()), 1.0)


def product_bound(*, start: int) -> float:
    """Return exp(-2^(2 - T)), a lower bound on the product of 1 - 2^-t over t >= T = `start`."""
    with precisely():
        exponent = Decimal(2) ** (2 - min(whole_number(start, "start"), _NEGLIGIBLE))
        return float(rounded_down((-exponent).exp()))


def product_start(*, epsilon: Number) -> int:
    """Return the least `start` whose `product_bound` is at least 1 - `epsilon`."""
    error = share(epsilon, "epsilon")
    with precisely(1 / error):
        return max(math.ceil(2 - (-decimal(1 - error).ln()).ln() / Decimal(2).ln()), 1)


def settling_time(
    *,
    states: int | None = None,
    p_min: Number | None = None,
    epsilon: Number,
    delta: Number,
    reward_span: Number = 1,
    random_rewards: bool = False,
    bias_span: Number | None = None,
) -> int:
    """Return M: with probability 1 - `delta`, the running mean stays at least G - eps from then on.

    Set `random_rewards` unless the state determines the reward. A known `bias_span` may be given
    in place of `states` and `p_min`.
    """
    spans = reward_spans(states, p_min, reward_span, random_rewards, bias_span)
    return integer(settling_steps(*spans, epsilon, delta))


def settling_steps(bias: Decimal, step: Decimal, epsilon: Number, delta: Number) -> Decimal:
    error, risk = positive(epsilon, "epsilon"), share(delta, "delta")
    with precisely(1 / (1 - risk)):
        eps = decimal(error)
        return ceiling(2 * bias / eps - (step / eps) ** 2 * decimal(risk).ln() / 2)


def reward_spans(
    states: int | None,
    p_min: Number | None,
    reward_span: Number,
    random_rewards: bool,
    bias_span: Number | None = None,
) -> tuple[Decimal, Decimal]:
    """Return H and C."""
    span = positive(reward_span, "reward_span", or_zero=True)
    if (None in (states, p_min)) if bias_span is None else (states, p_min) != (None, None):
        raise InputError("Give either states and p_min, or bias_span.")
    with precisely():
        if bias_span is None:
            bias = decimal(span) * _hitting_time(states, p_min)
        else:
            bias = decimal(positive(bias_span, "bias_span", or_zero=True))
        return bias, bias + decimal(span) if random_rewards else bias


def _hitting_time(states: object, p_min: object) -> Decimal:
    n, p = whole_number(states, "states"), share(p_min, "p_min", or_one=True)
    if p == 1:
        return Decimal(n - 1)
    with precisely(n / (1 - p)):
        return (decimal(1 / p) ** (n - 1) - 1) / decimal(1 - p)
