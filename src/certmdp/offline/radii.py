"""How far the true law of a pair may be from its frequencies, at every log length at once.

A radius is a number of nats x, divided by the sample size n. Two kinds of event are used:

- Krichevsky-Trofimov: n KL(frequencies || truth) <= x for a pair, whatever it is applied to.
- One fixed function: the bound that the radius gives for the mean of one function, chosen before
  the data, is right. A union over policies then covers a policy chosen afterwards.

Both follow from Ville's inequality for a mixture martingale; see Krichevsky and Trofimov (1981),
and Orabona and Jun (2021) with the regret bound of Cover and Ordentlich (1996).
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import gammaln

from certmdp.kernels.arrays import Floats, Indices, owners, segment_sums
from certmdp.kernels.rows import ROUNDOFF

GRID_POINTS = 17  # across the range of a random reward, which make its outcomes finitely many

Radius = Callable[[Floats, Floats], Floats]  # from the sample sizes and the coding regrets


def betting_regret(n: Floats) -> Floats:
    """Return the most by which the best constant bet can beat the mixture of bets, in logs."""
    return 0.5 * np.log1p(np.pi * n)


def coding_regret(
    pointer: Indices, counts: Floats, outcomes: ArrayLike, prior: ArrayLike, unknown: Floats
) -> Floats:
    """Return ln(greatest likelihood / Dirichlet mixture likelihood) for each row of counts.

    A row has `outcomes` permitted outcomes, each with weight `prior`. It also has `unknown`
    observations besides `counts`, each of which adds at most 1 - ln(prior) wherever it belongs.
    """
    n = segment_sums(pointer, counts) + unknown
    prior = np.broadcast_to(np.asarray(prior, np.float64), n.shape)
    weight, total = prior[owners(pointer)], prior * np.asarray(outcomes)
    cells = segment_sums(
        pointer, counts * np.log(counts) - gammaln(counts + weight) + gammaln(weight)
    )
    entropy = n * np.log(np.maximum(n, 1.0))
    regret = gammaln(n + total) - gammaln(total) - entropy + cells + unknown * (1 - np.log(prior))
    # Terms of size n ln n cancel here, so their rounding is worth an allowance.
    return np.asarray(
        regret + 16 * ROUNDOFF * (np.diff(pointer) + 4) * (entropy + gammaln(n + total) + 50)
    )


@dataclass(frozen=True)
class Budget:
    """The chance of failure, shared among the events for all pairs, all policies and the optimum.

    `states` and `pairs` count all that exist, visited or not. `log_policies` is the logarithm of
    the number of deterministic policies. If it is None the states are not listed, and the event
    for all pairs stands in for the other two. A verdict spends the optimum's share on the practice.
    Each method returns radii, from the sample sizes and their `coding_regret`.
    """

    delta: float
    states: int
    pairs: int
    log_policies: float | None
    extra_events: int = 0

    @property
    def share(self) -> float:
        return self.delta / ((2 if self.log_policies is None else 3) + self.extra_events)

    def for_any_function(self, n: Floats, regret: Floats) -> Floats:
        return _per_sample(np.log(self.pairs / self.share) + regret, n)

    def for_fixed(self, functions: int, n: Floats, regret: Floats) -> Floats:
        """For so many functions that were fixed before the data; `regret` plays no part."""
        return _per_sample(np.log(functions / self.share) + betting_regret(n), n)

    def for_the_optimum(self, n: Floats, regret: Floats) -> Floats:
        if self.log_policies is None:
            return self.for_any_function(n, regret)
        return np.minimum(self.for_any_function(n, regret), self.for_fixed(self.states, n, regret))

    def for_every_policy(self, n: Floats, regret: Floats) -> Floats:
        if self.log_policies is None:
            return self.for_any_function(n, regret)
        union = self.for_fixed(self.states, n, regret) + _per_sample(self.log_policies, n)
        return np.minimum(self.for_any_function(n, regret), union)

    def samples_for_support(self, pairs: int, p_min: float) -> float:
        """Return the samples after which each of so many pairs has shown every successor."""
        if p_min == 1:
            return 1.0
        return float(np.log(pairs / (self.share * p_min)) / -np.log1p(-p_min)) * (1 + 1e-9)


def mild(n: Floats, regret: Floats | None = None) -> Floats:
    """The radius of mild pessimism, which guarantees nothing."""
    return 1 / np.maximum(n, 1.0)


def _per_sample(nats: Floats | float, n: Floats) -> Floats:
    # The allowance covers rounding in these sums, and in the fractional counts of rewards.
    return nats * (1 + 1e-9) / np.maximum(n, 1.0)
