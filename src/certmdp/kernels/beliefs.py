"""The models that agents imagine, given what they have seen: the best plausible, or a draw."""

import math
from typing import NamedTuple, Protocol

import numpy as np

from certmdp.kernels.arrays import signed
from certmdp.kernels.compiler import compiled_method, inlined
from certmdp.kernels.divergence import DivergenceRows
from certmdp.kernels.experience import Experience, outcomes, visits
from certmdp.kernels.rows import PointRows, Rows
from certmdp.kernels.sampling import RandomState, between, uniform

_LEAST_NATS = 0.5  # one standard error of optimism
_ATOMS = 4  # the prior's mass halves from atom to atom, on average


class Belief(Protocol):
    def imagine(self, seen: Experience, begin: int, end: int, hope: float) -> Rows:
        """Return the rows of the states from `begin` up to `end`, their choices counted from 0.

        `hope` is by how much a state that is yet to be reached might beat the others.
        """


compiled_method(Belief.imagine)


class Optimism(NamedTuple):
    """Every law within a KL radius of the frequencies. Unseen outcomes pay `top`.

    A choice with n visits, of N to its state of A choices, has the radius x / n, where

        x = max(ln(N / (A n)), 1/2)      if `nats` is 0, much as KL-UCB+ does for bandits
        x = nats + ln(1 + pi n) / 2      otherwise: see `offline/radii.py`.
    """

    top: float
    nats: float

    def imagine(self, seen: Experience, begin: int, end: int, hope: float) -> DivergenceRows:
        first, last = signed(seen.state_ptr[begin]), signed(seen.state_ptr[end])
        pointer, successor, frequency, reward = outcomes(seen, first, last, 0)
        radius = np.zeros(last - first)
        for state in range(begin, end):
            own = signed(seen.state_ptr[state]), signed(seen.state_ptr[state + 1])
            fair_share = max(visits(seen, state), 1) / max(own[1] - own[0], 1)
            for choice in range(own[0], own[1]):
                row, n = choice - first, max(seen.pairs[choice]["visits"], 1)
                for outcome in range(pointer[row], pointer[row + 1]):
                    frequency[outcome] /= n
                if self.nats:
                    radius[row] = (self.nats + math.log1p(math.pi * n) / 2) / n
                else:
                    radius[row] = max(math.log(fair_share / n), _LEAST_NATS) / n
        unpaid, unlisted = np.zeros(len(radius)), np.full(len(radius), self.top + hope)
        best = len(seen.state_ptr)
        return DivergenceRows(
            pointer, successor, frequency, reward, unpaid, radius, unlisted, -1.0, best
        )


class Posterior(NamedTuple):
    """A Dirichlet posterior over each choice's outcomes, whose prior weighs one observation.

    The prior spreads evenly over the states and the rewards `bottom` and `top`. Breaking a stick
    (Sethuraman, 1994) into a few atoms draws its part without a row as long as the states.
    """

    bottom: float
    top: float
    random: RandomState

    def imagine(self, seen: Experience, begin: int, end: int, hope: float) -> PointRows:
        state_ptr, random = seen.state_ptr, self.random
        first, last = signed(state_ptr[begin]), signed(state_ptr[end])
        pointer, successor, weight, reward = outcomes(seen, first, last, _ATOMS)
        mean = np.zeros(last - first)
        for row in range(last - first):
            stop = signed(pointer[row + 1])
            total = stick = gamma(random, 1.0)
            for outcome in range(signed(pointer[row]), stop - _ATOMS):
                weight[outcome] = gamma(random, weight[outcome])
                total += weight[outcome]
            for atom in range(stop - _ATOMS, stop):
                state = between(random, 0, len(state_ptr) - 1)
                while state_ptr[state] == state_ptr[state + 1]:
                    state = between(random, 0, len(state_ptr) - 1)
                successor[atom] = state
                reward[atom] = self.top if uniform(random) < 0.5 else self.bottom
                weight[atom] = stick * uniform(random) if atom < stop - 1 else stick
                stick -= weight[atom]
            for outcome in range(signed(pointer[row]), stop):
                weight[outcome] /= total
                mean[row] += weight[outcome] * reward[outcome]
        return PointRows(pointer, successor, weight, mean, mean, False)


@inlined
def gamma(random: RandomState, shape: float) -> float:
    """Draw from a gamma law whose shape is at least 1, by Cheng's (1977) rejection method."""
    scale = math.sqrt(2.0 * shape - 1.0)
    while True:
        u = uniform(random)
        v = math.log(u / (1.0 - u)) / scale
        ceiling = (shape + scale) * v - shape * math.expm1(v) - math.log(4.0)
        if u > 0.0 and math.log(u * u * uniform(random)) <= ceiling:
            return shape * math.exp(v)
