"""Upper bounds where a policy can linger almost for ever at no cost, as on a large frozen lake.

A margin paid at every step would add up without limit there. But such a region is nearly flat, so
look for an upper bound that is exactly flat on it. A choice that pays nothing and stays within a
group of nodes satisfies T v <= v whenever v is constant on that group, with no margin at all. So
whatever the groups, an upper bound for the problem with each group merged is one for the original.
"""

import numpy as np

from certmdp.kernels.arrays import Floats
from certmdp.solvers.bounds import bound
from certmdp.solvers.certificate import Certificate
from certmdp.solvers.problem import Problem
from certmdp.solvers.quotient import Quotient, renumbered
from certmdp.solvers.stopping import Clock, Tolerance

_FLATNESS = (1e-3, 3e-2)  # shares of the tolerance within which values count as level


def bound_over_plateaus(problem: Problem, tolerance: Tolerance, clock: Clock) -> Certificate:
    """Bound an undiscounted problem, merging plateaus if the upper bound needs it."""
    best = bound(problem, tolerance, clock)
    if problem.is_exact or not np.isfinite(best.lower).all():
        return best
    for share in _FLATNESS:
        if tolerance.excess(best.lower, best.upper) <= 1 or clock.expired:
            break
        step = np.ldexp(
            1.0, np.frexp(share * tolerance.allowed(best.lower) + 1e-12 * np.abs(best.lower))[1]
        )
        merged = _merged_upper(problem, np.rint(best.lower / step) * step, tolerance, clock)
        best = best._replace(upper=np.minimum(best.upper, merged))
    return best


def _merged_upper(problem: Problem, level: Floats, tolerance: Tolerance, clock: Clock) -> Floats:
    graph, free, alone = problem.graph, problem.rows.is_free, np.arange(problem.size)
    plateau = np.unique(level, return_inverse=True)[1]
    group = np.where(problem.is_terminal, -1 - alone, plateau)
    lingering = np.isin(group, group[graph.having(free & ~graph.leaving(group, free))])
    if not lingering.any():
        return np.full(problem.size, np.inf)
    key = np.where(lingering, group + problem.size, alone)
    _, heads, node = np.unique(key, return_index=True, return_inverse=True)
    kept = np.flatnonzero(~free | graph.leaving(node, free))
    merged, origin = renumbered(problem, node, kept, problem.initial[heads])
    loops = merged.graph.end_components(free[origin])  # merging can close new ones
    quotient = Quotient.of(merged, loops, merged.graph.everything, may_stay=False)
    return bound(quotient.problem, tolerance.scaled(0.25), clock).upper[quotient.node[node]]
