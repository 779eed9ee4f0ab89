"""Bounds on a problem's values: search, then ask the checker."""

from functools import partial

import numpy as np

from certmdp.kernels.arrays import Flags, Floats, Indices
from certmdp.kernels.rows import UNDERFLOW
from certmdp.solvers import rational
from certmdp.solvers.certificate import Certificate, Residuals, certify
from certmdp.solvers.problem import Problem
from certmdp.solvers.search import Search
from certmdp.solvers.stopping import Clock, Tolerance

# Undiscounted, a margin is paid at every step. This share of the tolerance suits 100,000 steps.
_UNDISCOUNTED_SHARE = 1e-6
_LEAST_SHARE = 1e-12


def bound(problem: Problem, tolerance: Tolerance, clock: Clock) -> Certificate:
    """Return valid bounds, within the tolerance unless time or precision runs out."""
    if problem.is_exact:
        guess = propose(problem.in_doubles(), tolerance, clock).policy
        return rational.optimise(problem, guess, clock)
    search = Search(problem, clock)
    return _tighten(problem, _converge(problem, search, tolerance), search, tolerance, clock)


def bound_among(
    problem: Problem, choices: Flags, policy: Indices, tolerance: Tolerance, clock: Clock
) -> Certificate:
    """Bound the problem with these choices only. Nodes that have one get theirs in `policy`."""
    part = problem.keeping(choices)
    lower, upper, chosen = bound(part, tolerance, clock)
    policy[~part.is_terminal] = np.flatnonzero(choices)[chosen[~part.is_terminal]]
    return Certificate(lower, upper, policy)


def propose(problem: Problem, tolerance: Tolerance, clock: Clock) -> Residuals:
    """Return values and a policy that are as good as `bound` needs, with no certificate."""
    return _converge(problem, Search(problem, clock), tolerance)


def _converge(problem: Problem, search: Search, tolerance: Tolerance) -> Residuals:
    share = _UNDISCOUNTED_SHARE if problem.is_undiscounted else (1.0 - problem.discount) / 8
    search.indifference = share * tolerance.atol / 16
    if not problem.is_undiscounted:
        return search.run(partial(_discounted_excess, problem, tolerance))
    precision = tolerance.scaled(_UNDISCOUNTED_SHARE)
    search.settle(precision)
    return search.run(
        lambda found: _largest_ratio(
            np.maximum(found.high, -found.low), precision.allowed(found.values)
        )
    )


def _discounted_excess(problem: Problem, tolerance: Tolerance, found: Residuals) -> float:
    """Say how far off the certificate would be, and make it only when it is close."""
    g, (values, _, low, high, _) = problem.discount, found
    least_width = g / (1 - g) * float(high.max() - low.min())
    allowed = tolerance.atol + tolerance.rtol * (float(np.abs(values).max()) + least_width)
    if least_width > 1e3 * allowed > 0 and not tolerance.rtol:
        return least_width / allowed
    return tolerance.excess(*certify(problem, found)[:2])


def _tighten(
    problem: Problem,
    found: Residuals,
    search: Search,
    tolerance: Tolerance,
    clock: Clock,
) -> Certificate:
    """Bound each state at its own scale, by guessing a vector below and one above.

    The checker spreads the worst residual over all states, which is too coarse for small values
    beside large ones, and impossible without discounting. But a solution with a margin taken off
    every reward has no negative residual to spread, and one with it added has no positive one.
    """
    best = certify(problem, found)
    share = _UNDISCOUNTED_SHARE if problem.is_undiscounted else (1.0 - problem.discount) / 8
    floor = 4 * found.noise
    while (excess := tolerance.excess(best.lower, best.upper)) > 1 and not clock.expired:
        wanted = share * tolerance.allowed(found.values)
        margin = np.maximum(wanted, floor)
        below, above = (
            _certify_padded(problem, search, found, margin, side, tolerance.scaled(share / 2))
            for side in (-1.0, 1.0)
        )
        upper = np.minimum(best.upper, above.upper)
        # A lower bound holds for its own policy only, so two cannot be mixed.
        best = max(best, below, key=lambda each: each.lower.sum())._replace(upper=upper)
        remaining = tolerance.excess(best.lower, best.upper)
        if np.all(wanted <= floor) or excess / 2 <= remaining < np.inf or share < _LEAST_SHARE:
            break
        share /= 4 * min(remaining, 1e3)
    return best


def _certify_padded(
    problem: Problem,
    search: Search,
    found: Residuals,
    margin: Floats,
    side: float,
    precision: Tolerance,
) -> Certificate:
    margin = margin * ~problem.is_terminal

    def excess(found: Residuals) -> float:
        wrong_way = found.high if side > 0 else -found.low
        return _largest_ratio(wrong_way + margin, 0.9 * margin)

    search.resume(found, side * margin)
    if problem.is_undiscounted:
        search.settle(precision)
    return certify(problem, search.run(excess))


def _largest_ratio(amount: Floats, allowed: Floats) -> float:
    with np.errstate(over="ignore"):
        return float(np.max(amount / np.maximum(allowed, UNDERFLOW)))
