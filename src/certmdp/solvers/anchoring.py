"""Undiscounted bounds where the support is not fixed, so that the graph settles almost nothing.

Let V be finite with T V <= V. If V >= a everywhere, then for any leak e the discounted operator
T_e v = r + (1 - e) E[v] + e a also has T_e V <= V. It is a contraction, so its fixed point lies
below V; and so does the one with any nodes held at a. The upper bound is the mirror image. With a
tiny leak these are the limits of iterating from a, reached in a few linear solves.

Without such an anchor a, the checker's strict inequality v < T v or T v < v proves the same.
Either way the bounds are valid, but a cycle that nature can close may keep them apart.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from certmdp.kernels.arrays import Flags, Floats, Indices
from certmdp.solvers.bounds import bound_among, propose
from certmdp.solvers.certificate import backed_up, measure
from certmdp.solvers.problem import Problem
from certmdp.solvers.quotient import Quotient
from certmdp.solvers.stopping import Clock, Tolerance

_LEAK = 2.0**-40
_SWEPT_SHARE = 0.1  # of the tolerance
_SLOWEST_SWEEP = 0.9  # the share of the distance to the limit that a sweep may leave, on average


class OneSide(NamedTuple):
    """A bound, and a policy that attains it if it is a lower one."""

    bound: Floats
    policy: Indices


def from_below(
    problem: Problem, allowed: Flags, anchor: float, tolerance: Tolerance, clock: Clock
) -> OneSide:
    """Bound a policy's total reward from below. No value is less than `anchor`, or -inf."""
    return _towards(problem, _worth_solving(problem, allowed), anchor, -1.0, tolerance, clock)


def from_above(
    problem: Problem, allowed: Flags, anchor: float, tolerance: Tolerance, clock: Clock
) -> OneSide:
    """Bound the optimal total reward from above. No value exceeds `anchor`, or inf.

    A set that free choices need not leave is collapsed, or the bound would stick at the anchor.
    Its best node is worth no more than its best exit or staying, whatever nature does inside.
    """
    allowed = _worth_solving(problem, allowed)
    components = problem.graph.end_components(
        allowed & problem.rows.is_free & (problem.discount == 1)
    )
    quotient = Quotient.of(problem, components, allowed, may_stay=True)
    merged = quotient.problem
    found = _towards(merged, merged.graph.everything, anchor, 1.0, tolerance, clock)
    return OneSide(found.bound[quotient.node], problem.first_policy())


def _worth_solving(problem: Problem, allowed: Flags) -> Flags:
    """Drop the choices of nodes that can reach nothing of any worth. They keep the value 0."""
    graph = problem.graph
    sources = (problem.initial != 0) | graph.having(allowed & ~problem.rows.is_free)
    return allowed & graph.can_reach(sources, allowed).nodes[graph.owner]


def _swept(problem: Problem, outward: float, tolerance: Tolerance, clock: Clock) -> Floats | None:
    """Sweep the bounds in `initial` to their limit, unless that is slow. A sweep keeps them bounds.

    Where nature has much freedom, sweeps are quick, and the checker's margin is costly: nature
    can stall, and so charge it almost for ever.
    """
    limit, values, pace = propose(problem, tolerance, clock).values, problem.initial, np.inf
    while (excess := tolerance.excess(*np.sort([values, limit], axis=0))) > _SWEPT_SHARE:
        if not excess < pace or clock.expired:
            return None
        pace = min(pace * _SLOWEST_SWEEP, 2 * excess)
        stepped = backed_up(measure(problem, values, problem.first_policy()), outward)
        values = (np.minimum if outward > 0 else np.maximum)(values, stepped)
    return values


def _towards(
    problem: Problem,
    allowed: Flags,
    anchor: float,
    outward: float,
    tolerance: Tolerance,
    clock: Clock,
) -> OneSide:
    graph, policy = problem.graph, problem.first_policy()

    def solved(problem: Problem, choices: Flags) -> OneSide:
        lower, upper, _ = bound_among(problem, choices, policy, tolerance, clock)
        return OneSide(upper if outward > 0 else lower, policy)

    if np.isinf(anchor):
        return solved(problem, allowed)
    active = graph.having(allowed)
    values = np.where(active, anchor, problem.initial)
    leaking = problem
    if problem.discount == 1:
        leaking = replace(
            problem.with_bonus(np.where(active, _LEAK * anchor, 0.0)), discount=1 - _LEAK
        )
    sweeping = leaking.keeping(allowed)
    found, released = OneSide(values, policy), np.zeros(problem.size, bool)
    is_solved = True
    while not clock.expired:
        # Sweep while nodes come off the anchor, then solve for those; until no more do.
        stepped = backed_up(measure(sweeping, values, sweeping.first_policy()), outward)
        fresh = active & ~released & (outward * stepped < outward * anchor)
        if fresh.any():
            released, is_solved = released | fresh, False
            values = np.where(released, stepped, values)
        elif is_solved:
            return found
        else:
            held, choices = replace(leaking, initial=values), allowed & released[graph.owner]
            swept = None
            if outward > 0 or len(graph.owner) == np.count_nonzero(~problem.is_terminal):
                swept = _swept(held.keeping(choices), outward, tolerance, clock)  # needs no policy
            found = solved(held, choices) if swept is None else OneSide(swept, policy)
            values = (np.minimum if outward > 0 else np.maximum)(found.bound, anchor)
            found, is_solved = found._replace(bound=values), True
    return found
