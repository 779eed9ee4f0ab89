"""How long uniform play must last before the frequencies give every policy's value within eps.

Take a communicating model with n states, at most k actions, probabilities 0 or at least p, and
rewards that span R. By `robustness`, it is enough that each frequency is within a factor 1 - u:

    u = 1 - ((R - eps) / (R + eps))^(1 / (n - 1))
    m = ln(4 n^2 k / delta) / (u^2 max(p / 2, 2 p^2))       samples of each pair
    L = n (m + l + sqrt(l^2 + 2 m l)) / q                   steps, with l = ln(2 n k / delta)

Maximal Chernoff and Hoeffding inequalities give m. Any n steps in a row play a given pair with
probability at least q = (p / k)^(n - 1) / k, and a Chernoff bound on those blocks gives L. Each of
the two may fail with probability delta / 2 (after Kretinsky, Perez and Raskin, 2018).
"""

from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from typing import Self

from certmdp.model.arguments import whole_number
from certmdp.theory.arguments import Number, positive, share
from certmdp.theory.large import ceiling, decimal, integer, precisely


@dataclass(frozen=True)
class Exploration:
    """The checked arguments of the bound, whose answers are decimals of any size."""

    n: int
    k: int
    p: Fraction
    accuracy: Fraction  # as a share of the rewards' span, at most 1
    delta: Fraction
    samples_for_rewards: Decimal

    @classmethod
    def of(
        cls,
        states: int,
        actions: int,
        p_min: Number,
        epsilon: Number,
        delta: Number,
        reward_span: Number,
        random_rewards: bool,
    ) -> Self:
        n, k = whole_number(states, "states"), whole_number(actions, "actions")
        p, risk = share(p_min, "p_min", or_one=True), share(delta, "delta")
        error, samples = positive(epsilon, "epsilon"), Decimal(0)
        span = positive(reward_span, "reward_span", or_zero=True)
        if random_rewards:  # half of the error and of the risk go to the mean rewards (Hoeffding)
            with precisely():
                samples = decimal(2 * (span / error) ** 2) * decimal(4 * n * k / risk).ln()
            error, risk = error / 2, risk / 2
        return cls(n, k, p, error / max(span, error), risk, samples)

    def samples(self) -> Decimal:
        n, p, accuracy = self.n, self.p, self.accuracy
        with precisely(n / accuracy):
            u = Decimal(1)
            if n > 1 and accuracy < 1:
                u -= (decimal((1 - accuracy) / (1 + accuracy)).ln() / (n - 1)).exp()
            rate = u**2 * decimal(max(p / 2, 2 * p**2))
            needed = decimal(4 * n**2 * self.k / self.delta).ln() / rate
            return ceiling(max(needed, self.samples_for_rewards))

    def steps(self) -> Decimal:
        n, k, m = self.n, self.k, self.samples()
        with precisely(n):
            log = decimal(2 * n * k / self.delta).ln()
            expected = m + log + (log**2 + 2 * m * log).sqrt()
            return n * ceiling(expected * k * decimal(k / self.p) ** (n - 1))


def samples_per_pair(
    *,
    states: int,
    actions: int,
    p_min: Number,
    epsilon: Number,
    delta: Number,
    reward_span: Number = 1,
    random_rewards: bool = False,
) -> int:
    """Return m: with so many samples of every pair, what `exploration_length` promises holds."""
    bound = Exploration.of(states, actions, p_min, epsilon, delta, reward_span, random_rewards)
    return integer(bound.samples())


def exploration_length(
    *,
    states: int,
    actions: int,
    p_min: Number,
    epsilon: Number,
    delta: Number,
    reward_span: Number = 1,
    random_rewards: bool = False,
) -> int:
    """Return L, a number of steps of uniform play in a communicating model.

    From then on, with probability 1 - `delta`, the frequencies have the true support, and give
    every policy's gain, and (1 - g) times its discounted value, within `epsilon`.
    Set `random_rewards` unless the state and the action determine the reward.
    """
    bound = Exploration.of(states, actions, p_min, epsilon, delta, reward_span, random_rewards)
    return integer(bound.steps())
