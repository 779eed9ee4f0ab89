"""Bounds on a problem's values: search, then ask the checker."""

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
    found, certificate = _converge(problem, search, tolerance)
    return certificate or _tighten(problem, found, search, tolerance, clock)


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
    return _converge(problem, Search(problem, clock), tolerance)[0]


def _share(problem: Problem) -> float:
    """Return how much of the tolerance one step may use up."""
    return _UNDISCOUNTED_SHARE if problem.is_undiscounted else (1.0 - problem.discount) / 8


def _converge(
    problem: Problem, search: Search, tolerance: Tolerance
) -> tuple[Residuals, Certificate | None]:
    """Return the last residuals, and their certificate if that is known to meet the tolerance."""
    precision, met = tolerance.scaled(_share(problem)), None

    def undiscounted_excess(found: Residuals) -> float:
        return _largest_ratio(np.maximum(found.high, -found.low), precision.allowed(found.values))

    def discounted_excess(found: Residuals) -> float:
        nonlocal met
        # One state tells when the bounds are far apart, and spares making them.
        reach, peak = problem.discount / (1 - problem.discount), found.high.argmax()
        width = reach * float(found.high[peak] - found.low.min())
        allowed = float(tolerance.allowed(found.values[peak] + reach * found.high[peak]))
        if np.inf > width > 1e3 * allowed > 0:
            return width / allowed
        certificate = certify(problem, found)
        excess = tolerance.excess(certificate.lower, certificate.upper)
        met = certificate if excess <= 1 else None
        return excess

    search.aim_for(precision)
    found = search.run(undiscounted_excess if problem.is_undiscounted else discounted_excess)
    return found, met


def _tighten(
    problem: Problem, found: Residuals, search: Search, tolerance: Tolerance, clock: Clock
) -> Certificate:
    """Bound each state at its own scale, by guessing a vector below and one above.

    The checker spreads the worst residual over all states, which is too coarse for small values
    beside large ones, and impossible without discounting. But a solution with a margin taken off
    every reward has no negative residual to spread, and one with it added has no positive one.

    If v + w is above, w exceeds its own mean one step later under v's policy. So v - w is below,
    but for the residuals of v, and mostly needs no further work.
    """

    def padded(margin: Floats, side: float, start: Floats, useless: float) -> Certificate:
        def excess(now: Residuals) -> float:
            if _largest_ratio(side * (now.values - found.values), allowed) > useless:
                return 0.0  # runs are too long for this margin, so there is no point in going on
            return _largest_ratio((now.high if side > 0 else -now.low) + margin, 0.9 * margin)

        search.restart(start, found.policy, side * margin)
        if start is found.values:
            search.aim_for(tolerance.scaled(share / 2))
        return certify(problem, search.run(excess))

    best, share, floor = certify(problem, found), _share(problem), 4 * found.noise
    excess, allowed = tolerance.excess(best.lower, best.upper), tolerance.allowed(found.values)
    while excess > 1 and not clock.expired:
        is_last = share < _LEAST_SHARE or np.all(share * allowed <= floor)
        margin = np.maximum(share * allowed, floor) * ~problem.is_terminal
        useless = np.inf if is_last else 10.0
        above = padded(margin, 1.0, found.values, useless)
        lift = above.upper - found.values
        start = found.values - lift if _largest_ratio(lift, allowed) < 0.5 else found.values
        below = padded(margin, -1.0, start, useless)
        upper = np.minimum(best.upper, above.upper)
        # A lower bound holds for its own policy only, so two cannot be mixed.
        ranks = [(tolerance.excess(each.lower, upper), -each.lower.sum()) for each in (best, below)]
        best = (below if ranks[1] < ranks[0] else best)._replace(upper=upper)
        before, excess = excess, min(ranks)[0]
        if is_last or (before / 2 <= excess < np.inf and excess < 10):
            break
        share /= 4 * min(max(excess, 1.0), 1e3)
    return best


def _largest_ratio(amount: Floats, allowed: Floats) -> float:
    with np.errstate(over="ignore"):
        return float(np.max(amount / np.maximum(allowed, UNDERFLOW)))
