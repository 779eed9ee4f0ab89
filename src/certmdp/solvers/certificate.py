"""The checker: bounds from any proposed values v, with rounding accounted for.

One sweep gives a greedy policy and encloses the residuals, low <= T_policy v - v and
T v - v <= high. T is monotone and commutes with adding a constant c up to the factor g, so

    v + low + g min(low) / (1 - g)  <=  V_policy  <=  V*  <=  v + high + g max(high) / (1 - g).

Source: MacQueen (1966); Puterman (1994), section 6.6. Terminal nodes count with residual 0.

Without discounting, v itself is an upper bound if T v <= v. It is a lower bound if T_policy v > v
at every node that is not terminal, which also proves that the policy terminates: a class that it
never left would gain reward, and no class of a `Problem` does.

Every bound that the package reports for an iteration comes from here. Nothing else has to be
trusted but `bellman.sweep` and the rows' `backup`.
"""

from typing import NamedTuple, Self

import numpy as np

from certmdp.kernels.arrays import Floats, Indices
from certmdp.kernels.bellman import sweep
from certmdp.kernels.rows import ROUNDOFF, UNDERFLOW, PointRows
from certmdp.kernels.threads import in_blocks
from certmdp.solvers.problem import Problem

_LARGEST_VALUE = 1e290  # beyond it, a sweep could overflow


class Residuals(NamedTuple):
    """What one sweep over `values` found; see `bellman.sweep`."""

    values: Floats
    policy: Indices
    low: Floats
    high: Floats
    noise: Floats


class Certificate(NamedTuple):
    """The value of `policy` is at least `lower`, and the optimal value at most `upper`."""

    lower: Floats
    upper: Floats
    policy: Indices


class Ceilings:
    """What each choice of one problem is worth at most, which lets later sweeps skip most of them.

    When no g v(t) rises by more than d, no choice's worth does (Hastings and van Nunen, 1977).
    So `worth + rise` stays an upper bound, if `rise` adds those up.
    """

    def __init__(self, problem: Problem) -> None:
        rows = problem.rows
        self._discounted, self._largest, self.rise = np.zeros(problem.size), 0.0, 0.0
        self.worth = (
            rows.reward + 1e-6 * np.abs(rows.reward_size)  # covers the rounding of the longest row
            if isinstance(rows, PointRows)
            else np.full(len(rows.reward), np.inf)
        )

    @classmethod
    def where_worthwhile(cls, problem: Problem) -> Self | None:
        """Return none where a backup costs about as little as keeping track of it."""
        choices = int(problem.state_ptr[-1]) if problem.policy is None else 0
        least = 2.5 if isinstance(problem.rows, PointRows) else 1.0
        return cls(problem) if choices > least * problem.size else None

    def move_to(self, values: Floats, discount: float, largest: float) -> None:
        """Take on new values, none of which exceeds `largest` in size."""
        before, self._discounted = self._discounted, discount * values
        # The allowance covers these sums, and the sweep's on either side of them.
        error = 16 * ROUNDOFF * (largest + self._largest + abs(self.rise)) + UNDERFLOW
        self.rise += float((self._discounted - before).max()) + error
        self._largest = largest


def measure(
    problem: Problem,
    values: Floats,
    policy: Indices,
    ceilings: Ceilings | None = None,
    indifference: float = 0.0,
) -> Residuals:
    """Sweep once. The greedy policy keeps the given choice, unless it gains over `indifference`."""
    found = Residuals(values, policy.copy(), *np.empty((3, problem.size)))
    if not (largest := float(np.abs(values).max())) < _LARGEST_VALUE:  # a NaN fails this test too
        found.low[:], found.high[:], found.noise[:] = -np.inf, np.inf, 0.0
        return found
    if ceilings:
        ceilings.move_to(values, problem.discount, largest)
    memory = (ceilings.worth, ceilings.rise) if ceilings else (np.empty(0), 0.0)
    model = (problem.rows.facing(values), *problem.choices, problem.discount)
    in_blocks(sweep, problem.size, problem.work, *model, *memory, indifference, *found)
    return found


def certify(problem: Problem, found: Residuals) -> Certificate:
    """Return the bounds that these residuals prove."""
    ended, values = problem.is_terminal, found.values
    is_sound = np.isfinite(found.low).all() and np.array_equal(
        values[ended], problem.initial[ended]
    )
    if is_sound and problem.discount < 1:
        lower = _shifted(values, found.low, problem.discount, -1.0)
        upper = _shifted(values, found.high, problem.discount, 1.0)
    else:
        is_below, is_above = np.all(ended | (found.low > 0)), np.all(found.high <= 0)
        lower = values.copy() if is_sound and is_below else np.full(problem.size, -np.inf)
        upper = values.copy() if is_sound and is_above else np.full(problem.size, np.inf)
    lower[ended] = upper[ended] = problem.initial[ended]
    return Certificate(lower, upper, found.policy)


def backed_up(found: Residuals, outward: float) -> Floats:
    """Return T_policy v rounded down (-1), or T v rounded up (1)."""
    residual = found.high if outward > 0 else found.low
    total = found.values + residual
    return np.where(residual == 0, total, total + outward * 4 * ROUNDOFF * np.abs(total))


def weighted_bound(weights: Floats, bounds: Floats, outward: float) -> float:
    """Return the mean of bounds under exactly normalised weights, rounded down (-1) or up (1)."""
    if np.isinf(bounds).any():
        return outward * np.inf if outward * np.inf in bounds else -outward * np.inf
    terms = weights / weights.sum() * bounds
    error = (len(terms) + 2) * 4 * ROUNDOFF * np.abs(terms).sum() + UNDERFLOW
    return float(np.clip(terms.sum() + outward * error, bounds.min(), bounds.max()))


def _shifted(values: Floats, residual: Floats, discount: float, outward: float) -> Floats:
    extreme = float(residual.max() if outward > 0 else residual.min())
    tail = discount * extreme / (1.0 - discount)
    # Three operations made the tail, and three make the sum.
    error: Floats = 8 * ROUNDOFF * (np.abs(values) + np.abs(residual) + abs(tail))
    return values + residual + tail + outward * error
