"""`Total`: the undiscounted sum of rewards of either sign, which may be infinite.

End components that pay nothing become places where a run may stop. Each remaining one either gains
for ever (+inf) or loses if stayed in, unless its best gain is exactly 0: then the sum swings
without a limit, and there is no answer. Nor is there where +inf can only be had at a risk of -inf.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from certmdp.kernels.arrays import Flags, Floats, Indices, Integers
from certmdp.model.graph import NO_COMPONENT
from certmdp.solvers.certificate import Certificate
from certmdp.solvers.episodic import solve_rest
from certmdp.solvers.gain import bracket_gains
from certmdp.solvers.problem import Problem
from certmdp.solvers.quotient import Quotient
from certmdp.solvers.stopping import Clock, Tolerance


class Signs(NamedTuple):
    """For each choice, whether its mean reward may be above 0, and whether below, exactly."""

    may_gain: Flags
    may_lose: Flags

    @property
    def free(self) -> Flags:
        return ~self.may_gain & ~self.may_lose

    def selected(self, choices: Integers) -> "Signs":
        return Signs(self.may_gain[choices], self.may_lose[choices])


@dataclass
class UndefinedTotalError(Exception):
    """The total reward of these nodes is undefined or, if not `certain`, too close to call."""

    nodes: Flags
    cause: str
    certain: bool = True


def total(problem: Problem, signs: Signs, tolerance: Tolerance, clock: Clock) -> Certificate:
    """Bound the optimal total reward."""
    graph = problem.graph
    resting = graph.end_components(signs.free)
    if not resting.size:
        return _without_resting(problem, signs, tolerance, clock)
    quotient = Quotient.of(problem, resting, graph.everything, may_stay=True)
    try:
        found = _without_resting(
            quotient.problem, signs.selected(quotient.origin), tolerance, clock
        )
    except UndefinedTotalError as undefined:
        undefined.nodes = undefined.nodes[quotient.node]
        raise
    return quotient.lift(found, problem.first_policy())


def _without_resting(
    problem: Problem, signs: Signs, tolerance: Tolerance, clock: Clock
) -> Certificate:
    graph, policy = problem.graph, problem.first_policy()
    gaining, level = _classify(problem, signs, policy, clock)
    safe, allowed = graph.surely_reach(problem.is_terminal | gaining, graph.everything)
    safe.steer(policy)
    unbounded = graph.can_reach(gaining, allowed)
    unbounded.steer(policy)

    if (swinging := level & ~unbounded.nodes).any():
        cause = (
            "a run can cycle there for ever on rewards that cancel, so that their sum has no limit"
        )
        if clock.expired and not problem.is_exact:  # the signs may yet be decided, given time
            unknown = np.where(problem.is_terminal, 0.0, np.inf)
            return Certificate(-unknown, unknown, policy)
        raise UndefinedTotalError(swinging, cause, certain=problem.is_exact)
    if (torn := graph.can_reach(gaining, graph.everything).nodes & ~unbounded.nodes).any():
        cause = "an infinite gain is possible there only together with an infinite loss"
        raise UndefinedTotalError(torn, cause)
    settled = np.where(unbounded.nodes, np.inf, np.where(safe.nodes, np.nan, -np.inf))
    return solve_rest(problem, settled, policy, allowed, signs.free, tolerance, clock)


def _classify(problem: Problem, signs: Signs, policy: Indices, clock: Clock) -> tuple[Flags, Flags]:
    """Return the nodes of end components with a positive gain, and with a gain that may be 0.

    Make the policy earn the positive ones.
    """
    graph = problem.graph
    gaining, level = np.zeros((2, problem.size), bool)
    if not signs.may_gain.any():
        return gaining, level
    # No end component is free, so one that never loses must gain, however it is played.
    lossless = graph.end_components(~signs.may_lose)
    graph.pick(policy, lossless.internal)
    gaining = lossless.component != NO_COMPONENT
    if not signs.may_lose.any():
        return gaining, level

    component, internal, _ = graph.end_components(graph.everything)
    paying = component[graph.having(internal & signs.may_gain)]
    doubtful = np.isin(component, paying) & ~np.isin(component, component[gaining])
    if not doubtful.any():
        return gaining, level
    mixed = graph.end_components(internal & doubtful[graph.owner])
    gains = bracket_gains(problem, mixed, _until_the_sign_shows, clock)
    positive = doubtful & (gains.lower > 0)[mixed.component]
    np.copyto(policy, gains.policy, where=positive)
    return gaining | positive, doubtful & ~positive & (gains.upper >= 0)[mixed.component]


def _until_the_sign_shows(lower: Floats, upper: Floats) -> Floats:
    return np.where((lower > 0) | (upper < 0), 2 * (upper - lower), 0.0)
