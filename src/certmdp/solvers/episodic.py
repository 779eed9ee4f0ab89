"""Undiscounted objectives that end at a target: `Reach` and `Until`.

The values 0, 1 and infinity are settled on the graph. What is left, once end components that pay
nothing are collapsed, is a stochastic shortest path problem with a unique solution (Bertsekas and
Tsitsiklis, 1991; Haddad and Monmege, 2018), which the checker can bound from both sides.
"""

from dataclasses import replace

import numpy as np

from certmdp.kernels.arrays import Flags, Floats, Indices
from certmdp.model.graph import Graph
from certmdp.solvers.certificate import Certificate
from certmdp.solvers.plateaus import bound_over_plateaus
from certmdp.solvers.problem import Problem
from certmdp.solvers.quotient import Quotient
from certmdp.solvers.stopping import Clock, Tolerance


def reach(
    problem: Problem, target: Flags, sign: float, tolerance: Tolerance, clock: Clock
) -> Certificate:
    """Maximise `sign` times the probability of reaching the target."""
    graph, policy = problem.graph, problem.first_policy()
    allowed = ~target[graph.owner]
    if sign > 0:
        sure, _ = graph.surely_reach(target, allowed)
        sure.steer(policy)
        settled, free = np.where(sure.nodes, 1.0, np.nan), graph.everything
    else:
        never, may_miss = missing(graph, target, policy)
        settled = np.where(never, 0.0, np.where(may_miss, np.nan, -1.0))
        free = ~graph.everything  # spares two searches: no policy can linger among the rest
    unpaid = replace(problem, rows=problem.rows.unpaid())
    return solve_rest(unpaid, settled, policy, allowed, free, tolerance, clock)


def until(
    problem: Problem, target: Flags, free: Flags, sign: float, tolerance: Tolerance, clock: Clock
) -> Certificate:
    """Maximise `sign` times the reward until the target. The `free` choices pay nothing."""
    graph, policy = problem.graph, problem.first_policy()
    infinite, allowed = until_finite(graph, target, sign, policy)
    settled = np.where(target, 0.0, np.where(infinite, sign * np.inf, np.nan))
    return solve_rest(problem, settled, policy, allowed, free, tolerance, clock)


def solve_rest(
    problem: Problem,
    settled: Floats,
    policy: Indices,
    allowed: Flags,
    free: Flags,
    tolerance: Tolerance,
    clock: Clock,
) -> Certificate:
    """Bound the nodes whose `settled` value is NaN, among policies that go on to a settled one.

    No allowed choice of theirs may risk an infinite value, and every end component among them must
    be free or lose reward. `policy` must already be right wherever nothing more can be earned.
    """
    graph = problem.graph
    is_open = np.isnan(settled) & ~problem.is_terminal
    allowed = allowed & is_open[graph.owner]
    settled = np.where(np.isnan(settled), 0.0, settled)
    paying = (settled != 0) | graph.having(allowed & ~free)
    if (is_open & ~paying).any():
        is_open &= graph.can_reach(paying, allowed).nodes
        allowed &= is_open[graph.owner]

    known = problem.whole_numbers(settled)
    if not is_open.any():
        return Certificate(known, known, policy)
    start = replace(problem, initial=problem.whole_numbers(np.where(np.isinf(settled), 0, settled)))
    quotient = Quotient.of(start, graph.end_components(allowed & free), allowed, may_stay=False)
    lower, upper, policy = quotient.lift(
        bound_over_plateaus(quotient.problem, tolerance, clock), policy
    )
    return Certificate(np.where(is_open, lower, known), np.where(is_open, upper, known), policy)


def until_finite(graph: Graph, target: Flags, sign: float, policy: Indices) -> tuple[Flags, Flags]:
    """Return where the best policy may miss the target, and the choices that matter elsewhere."""
    allowed = ~target[graph.owner]
    if sign > 0:
        return missing(graph, target, policy)[1], allowed
    sure, allowed = graph.surely_reach(target, allowed)
    sure.steer(policy)
    return ~sure.nodes, allowed


def missing(graph: Graph, target: Flags, policy: Indices) -> tuple[Flags, Flags]:
    """Return where the target can be missed surely, and where possibly; make the policy do so."""
    allowed = ~target[graph.owner]
    forced = graph.cannot_avoid(target, allowed)
    graph.pick(policy, allowed & ~forced.entering)
    may_miss = graph.can_reach(~forced.nodes, allowed)
    may_miss.steer(policy)
    return ~forced.nodes, may_miss.nodes
