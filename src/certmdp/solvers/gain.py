"""The optimal gain of each end component, which is the same at all of its nodes.

For any h, the greedy policy's gain is at least min(T h - h), and no gain exceeds max(T h - h)
(Odoni, 1969; Puterman, 1994, section 8.5). Discounted values supply an h whose residuals differ by
(1 - g) span(h), so a vanishing discount closes the bracket, on periodic chains too. The least
residual in one closed class of the policy will do, since all of a component can be led there.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from certmdp.kernels.arrays import Floats, Indices, offsets, owners
from certmdp.model.graph import NO_COMPONENT, EndComponents
from certmdp.solvers import rational
from certmdp.solvers.certificate import Residuals
from certmdp.solvers.problem import Problem
from certmdp.solvers.quotient import renumbered
from certmdp.solvers.search import Search
from certmdp.solvers.stopping import Clock, Tolerance

_FIRST_LEAK, _LAST_LEAK = 2e-8, 2.0**-52
_LARGEST_STRIDE = 1e3  # a stage's values are this much larger than their differences

AllowedWidth = Callable[[Floats, Floats], Floats]  # for brackets with these ends


class Gains(NamedTuple):
    """Bounds for each component; for each of their nodes, a choice and a relative value.

    The policy's gain is at least `lower`.
    """

    lower: Floats
    upper: Floats
    policy: Indices
    relative_values: Floats


def bracket_gains(
    problem: Problem,
    components: EndComponents,
    allowed_width: AllowedWidth,
    clock: Clock,
) -> Gains:
    """Narrow each bracket to the width that `allowed_width` gives for it, if precision allows.

    The policy has a single closed class in each component.
    """
    if components.size == 1 and components.internal.all() and not problem.is_terminal.any():
        return _side_by_side(problem, offsets([problem.size]), allowed_width, clock)
    members = np.flatnonzero(components.component != NO_COMPONENT)
    members = members[np.argsort(components.component[members], kind="stable")]
    node = np.zeros(problem.size, np.int64)
    node[members] = np.arange(len(members))
    choices = np.flatnonzero(components.internal)
    inner, origin = renumbered(problem, node, choices, 0 * problem.initial[members])
    pointer = offsets(np.bincount(components.component[members]))
    gains = _side_by_side(inner, pointer, allowed_width, clock)
    policy, values = problem.first_policy(), np.zeros(problem.size)
    policy[members], values[members] = origin[gains.policy], gains.relative_values
    return gains._replace(policy=policy, relative_values=values)


def bracket_everywhere(problem: Problem, tolerance: Tolerance, clock: Clock) -> Gains:
    """Return one bracket for the gains of all nodes, assuming nothing about the graph."""

    def allowed_width(lower: Floats, upper: Floats) -> Floats:
        return tolerance.allowed(np.minimum(np.abs(lower), np.abs(upper)))

    return _vanishing_discount(
        problem, offsets([problem.size]), allowed_width, clock, communicate=False
    )


def _side_by_side(
    problem: Problem, pointer: Indices, allowed_width: AllowedWidth, clock: Clock
) -> Gains:
    """Bracket a problem of end components alone, whose nodes run from `pointer[k]` to the next."""
    doubles = problem.in_doubles()
    gains = _vanishing_discount(doubles, pointer, allowed_width, clock, communicate=True)
    if problem.is_exact:
        found = rational.optimal_gains(problem, pointer, gains.policy, clock)
        gains = Gains(*_brackets(found, pointer), found.policy, found.values.astype(float))
    problem.graph.make_unichain(gains.policy, owners(pointer))
    return gains


def _brackets(found: Residuals, pointer: Indices) -> tuple[Floats, Floats]:
    starts = pointer[:-1]
    return np.minimum.reduceat(found.low, starts), np.maximum.reduceat(found.high, starts)


def _best_classes(
    problem: Problem, found: Residuals, component: Indices, starts: Indices
) -> tuple[Floats, Residuals]:
    """Lead each component to its best closed class, and return the least residual in that.

    Elsewhere the residuals may never settle, where leaving takes longer than doubles can count.
    """
    graph, policy = problem.graph, found.policy.copy()
    closed = graph.closed_components(graph.played(policy))
    least = np.full(problem.size + 1, np.inf)
    np.minimum.at(least, closed, found.low)
    earned = np.where(closed == NO_COMPONENT, -np.inf, least[closed])
    lower = np.maximum.reduceat(earned, starts)
    graph.drain(policy, (closed != NO_COMPONENT) & (earned == lower[component]))
    return lower, found._replace(policy=policy)


def _vanishing_discount(
    problem: Problem,
    pointer: Indices,
    allowed_width: AllowedWidth,
    clock: Clock,
    *,
    communicate: bool,
) -> Gains:
    search, component = Search(problem, clock), owners(pointer)
    starts, offset = pointer[:-1], np.zeros(len(pointer) - 1)
    leak = _FIRST_LEAK * _LARGEST_STRIDE

    def spans(values: Floats) -> Floats:
        return np.maximum.reduceat(values, starts) - np.minimum.reduceat(values, starts)

    def excess(found: Residuals) -> float:
        lower, upper = _brackets(found, pointer)
        # No stage needs to be more exact than its discount is.
        gain = leak * found.values[starts]
        goal = np.maximum(allowed_width(gain + lower, gain + upper) / 2, leak * spans(found.values))
        return float(np.max((upper - lower) / np.maximum(goal, 1e-300)))

    best = Gains(offset - np.inf, offset + np.inf, search.policy, search.values)
    while True:
        search.set_discount(1.0)
        found = search.measure()
        lower, upper = _brackets(found, pointer)
        is_stuck = leak < _FIRST_LEAK / 2 and np.any(upper - lower > (best.upper - best.lower) / 4)
        if communicate and is_stuck:
            lower, found = _best_classes(problem, found, component, starts)
        # Where the gains differ the bracket never closes, and late stages only add rounding.
        better = (lower > best.lower)[component]
        best = Gains(
            np.fmax(lower, best.lower),
            np.fmin(upper, best.upper),
            np.where(better, found.policy, best.policy),
            np.where(better, found.values, best.relative_values),
        )
        allowed = allowed_width(best.lower, best.upper)
        wide = best.upper - best.lower > allowed
        if not wide.any() or leak <= _LAST_LEAK or clock.expired:
            return best
        needed = np.min(
            allowed[wide] / 4 / np.maximum(spans(search.values)[wide], allowed[wide] + 1e-300)
        )
        leak = min(max(needed, leak / _LARGEST_STRIDE), leak / 4, _FIRST_LEAK)
        discount = 1.0 - max(leak, _LAST_LEAK)
        leak = 1.0 - discount
        # Taking the gain so far out of the rewards keeps the values, and their rounding, small.
        search.bonus = -offset[component]
        search.indifference = float(allowed.min()) / 16
        search.set_discount(discount)
        search.run(excess)
        if not problem.is_terminal.any():
            level = np.minimum.reduceat(search.values, starts) + spans(search.values) / 2
            offset += leak * level
            search.values = search.values - level[component]
