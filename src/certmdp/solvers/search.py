"""Inexact policy iteration, which proposes values for the checker.

Each round sweeps once, then moves v by the x that solves (I - gP) x = T v - v roughly, with P the
greedy policy's chain: Newton's method on the Bellman equation (Puterman and Brumelle, 1979).
Against an adversary that may cycle, so after setbacks the policy is held until nature's response
settles (Hoffman and Karp, 1966).
Where values must travel far, Gauss-Seidel passes and a search of the graph carry them.
Nothing here is trusted.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

import numpy as np

from certmdp.kernels.arrays import Flags, Floats, Indices
from certmdp.kernels.bellman import best_choices, relax
from certmdp.solvers.certificate import Ceilings, Residuals, measure
from certmdp.solvers.chains import PolicyChain
from certmdp.solvers.linear import ChainSolver
from certmdp.solvers.problem import Problem
from certmdp.solvers.progress import USUAL_REDUCTION, Progress
from certmdp.solvers.stopping import Clock, Tolerance

_FIRST_DAMPING, _LAST_DAMPING = 1e-5, 1e-14
_SCOUT_DAMPING = 1e-9
_CHOICES_PER_ROUND = 4.5  # carrying values costs about a round for every so many choices of a node
_SHORT_BLOCK = 64  # under a discount, longer blocks are left to the linear solves
_SCOUTING_FRONT = 5  # the overdue one at which passes have shown that they are not enough
_MOST_RESPONSES = 30  # of nature in one round; the next round goes on from there


class Search:
    """The state of the iteration, which carries over to other discounts and bonuses.

    Each step from node s pays `bonus[s]` more than the problem says. The policy changes only for
    gains above the `indifference`, since noise would otherwise scramble it where values are flat.
    """

    def __init__(self, problem: Problem, clock: Clock) -> None:
        self.values: Floats = np.array(problem.initial)
        self.policy: Indices = problem.first_policy()
        best_choices(*problem.choices, problem.rows.reward, self.policy)
        self.bonus, self.indifference = np.zeros(problem.size), 0.0
        self._problem, self._clock = problem, clock
        self._ceilings = Ceilings.where_worthwhile(problem)
        self._found: Residuals | None = None
        self._rounds, self._has_set_out, self._has_carried = 0, problem.policy is not None, False

    def set_discount(self, discount: float) -> None:
        self._problem = self._problem.with_discount(discount)
        if self.values.any():  # the residuals of zeros are the same for all discounts
            self._found = None

    def restart(self, values: Floats, policy: Indices, bonus: Floats) -> None:
        """Go on from these values, with another bonus."""
        self.values, self.policy, self.bonus = values, policy, bonus

    def aim_for(self, precision: Tolerance) -> None:
        """Say how small the residuals should get, and try a short cut there.

        Its passes take the graph's blocks in turn, so they solve whatever is acyclic.
        """
        self.indifference = precision.atol / 8
        if len(self._blocks):
            self._relax(self._blocks, precision)

    def measure(self) -> Residuals:
        """Return the residuals of the current values, without the bonus."""
        if self._found is None or self._found.values is not self.values:
            hints = (self._ceilings, self.indifference)
            self._found = measure(self._problem, self.values, self.policy, *hints)
        return self._found

    def run(self, excess: Callable[[Residuals], float]) -> Residuals:
        """Iterate until `excess` is at most 1, time is up, or nothing improves any more."""
        progress, may_set_out, self._has_set_out = Progress(), not self._has_set_out, True
        while True:
            found = self.measure()
            changed, self.policy = found.policy != self.policy, found.policy
            if np.isinf(found.low[0]) or (remaining := excess(found)) <= 1 or self._clock.expired:
                return found
            residual = self._significant(found)
            if may_set_out and (goals := self._distant_goals(residual)) is not None:
                (self.policy, self.values), may_set_out = self._scout(goals), False
                continue
            progress.record(self.values, residual, self.policy, changed)
            if progress.stalled or not residual.any():
                return found
            self._rounds, may_set_out, before = self._rounds + 1, False, self.values
            self._clock.report(
                "Solving: round %d, %.0e times the error allowed", self._rounds, remaining
            )
            self._evaluate(residual, progress.reduction(remaining, self._rounds == 1), progress)
            progress.record_step(self.values - before)
            if changed.any() and self._linear.mixes_slowly:
                self._carry(progress)

    @cached_property
    def _blocks(self) -> Indices:
        problem = self._problem
        return problem.graph.blocks(problem.size if problem.is_undiscounted else _SHORT_BLOCK)

    @cached_property
    def _chain(self) -> PolicyChain:
        return PolicyChain(self._problem)

    @cached_property
    def _linear(self) -> ChainSolver:
        return ChainSolver(self._chain, self._clock)

    def _residual(self, policy: Indices) -> Floats:
        return self._significant(measure(self._problem.following(policy), self.values, policy))

    def _significant(self, found: Residuals) -> Floats:
        """Return the greedy policy's residual, with 0 where rounding could explain it.

        Chasing the noise of large values would keep small ones from ever becoming accurate.
        """
        residual = found.noise / 2
        residual += found.low
        residual += self.bonus
        residual *= np.abs(residual) > found.noise
        return residual

    def _evaluate(self, residual: Floats, reduction: float, progress: Progress) -> None:
        problem, discount = self._problem, self._problem.discount
        if problem.is_undiscounted:  # a policy that never terminates makes the system singular
            discount = min(discount, 1 - max(_FIRST_DAMPING * 0.1**self._rounds, _LAST_DAMPING))
        holds = progress.is_cautious and problem.rows.adversarial and problem.policy is None
        goal = reduction * np.abs(residual).max() if holds else 0.0
        for _ in range(_MOST_RESPONSES):
            self._chain.follow(self.policy, problem, self.values)
            self.values = self.values + self._linear.solve(discount, residual, reduction)
            if progress.is_cautious:  # errors feed on each other, so keep them from overflowing
                largest = progress.largest_value(max(1 - problem.discount, _LAST_DAMPING))
                np.clip(self.values, -largest, largest, out=self.values)
            if not holds or self._clock.expired:
                return
            residual = self._residual(self.policy)
            if np.abs(residual).max() <= goal:
                return

    def _distant_goals(self, residual: Floats) -> Flags | None:
        """Return what to head for at first, if the greedy policy has too little to go by."""
        problem, values = self._problem, self.values
        if problem.is_undiscounted:
            ends = values[problem.is_terminal]
            untouched = np.count_nonzero((values == problem.initial) & ~problem.is_terminal)
            if len(ends) and (values.min() < ends.min() or untouched > problem.size / 4):
                return np.asarray(problem.is_terminal & (values == ends.max()))
        elif 0 < np.count_nonzero(gain := residual - residual.min()) < problem.size / 4:
            # A lesser goal may beat heading for the best, if that is far.
            return np.asarray(gain > gain.max() * problem.discount**problem.size)
        return None

    def _carry(self, progress: Progress) -> None:
        """Move fronts on, once they have cost as much as that does. A round moves them one node."""
        problem, last = self._problem, self._problem.size - 1
        overdue = progress.fronts - len(problem.rows.reward) // (_CHOICES_PER_ROUND * problem.size)
        if overdue > 0 and (progress.has_front or overdue == progress.fronts):
            there_and_back = [last, 0, 0, last] * (1 + self._has_carried)
            self._relax(np.array(there_and_back, np.uint32), Tolerance(0.0, np.inf))
            self._has_carried = True
        if overdue == _SCOUTING_FRONT and progress.has_front and not problem.is_undiscounted:
            self.values = np.maximum(self.values, self._scout(self.values == self.values.max())[1])

    def _scout(self, goals: Flags) -> tuple[Indices, Floats]:
        """Return a policy that heads for the goals, and its values."""
        problem = self._problem
        route = problem.graph.can_reach(goals, problem.graph.everything)
        nearness = -np.where(route.nodes, route.distance, route.distance.max() + 1.0)
        unpaid = replace(problem, rows=problem.rows.unpaid(), discount=1.0)
        policy = np.where(route.added, measure(unpaid, nearness, self.policy).policy, self.policy)
        residual = self._residual(policy)
        if not residual.any():
            return policy, self.values.copy()
        self._chain.follow(policy, problem, self.values)
        discount = min(problem.discount, 1 - _SCOUT_DAMPING)
        return policy, self.values + self._linear.solve(discount, residual, USUAL_REDUCTION)

    def _relax(self, blocks: Indices, precision: Tolerance) -> None:
        problem, self.values = self._problem, self.values.copy()
        model = (problem.rows.facing(self.values), *problem.choices, problem.discount)
        relax(*model, self.bonus, blocks, precision.rtol, precision.atol, self.values)
