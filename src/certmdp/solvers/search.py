"""Inexact policy iteration, which proposes values for the checker.

Each round sweeps once, then moves v by the x that solves (I - gP) x = T v - v roughly, with P the
greedy policy's chain: Newton's method on the Bellman equation (Puterman and Brumelle, 1979).
Against an adversary the policy is held until nature's response settles (Hoffman and Karp, 1966).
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
from certmdp.solvers.stopping import Clock, Tolerance

_REDUCTION = 0.02  # what a round's linear solve may leave of the residual
_FINEST_REDUCTION = 1e-7
_FIRST_DAMPING, _LAST_DAMPING = 1e-5, 1e-14
_SCOUT_DAMPING = 1e-9
_SCOUTING_FRONT = 2  # the round with a front in which the graph is searched
_PATIENCE = 6  # rounds with neither a better residual nor a new policy
_MOST_RESPONSES = 30  # of nature in one round; the next round goes on from there
PASSES=2


class Search:
    """The state of the iteration, which carries over to other bonuses and discounts.

    Each step from node s pays `bonus[s]` more than the problem says.
    """

    def __init__(self, problem: Problem, clock: Clock) -> None:
        self.values: Floats = np.array(problem.initial)
        self.policy: Indices = problem.first_policy()
        best_choices(*problem.choices, problem.rows.reward, self.policy)
        self.bonus = np.zeros(problem.size)
        self.indifference = 0.0
        self._clock, self._rounds = clock, 0
        self._found: Residuals | None = None
        self._aim_at(problem)

    def set_discount(self, discount: float) -> None:
        self._aim_at(replace(self._problem, discount=discount))

    def resume(self, found: Residuals, bonus: Floats) -> None:
        """Go back to an earlier result, and on from there with another bonus."""
        self._found, self.values, self.policy = found, found.values, found.policy
        self.bonus = np.where(self._problem.is_terminal, 0.0, bonus)

    def settle(self, precision: Tolerance) -> None:
        """Solve the graph's blocks in turn, as far as Gauss-Seidel passes quickly can."""
        self._relax(self._problem.graph.blocks, precision.rtol, precision.atol)

    def run(self, excess: Callable[[Residuals], float]) -> Residuals:
        """Iterate until `excess` is at most 1, time is up, or nothing improves any more."""
        problem, progress = self._problem, _Progress()
        is_new = self._found is None and not self._rounds and problem.policy is None
        while True:
            found = self._measure()
            changed, self.policy = found.policy != self.policy, found.policy
            remaining = excess(found)
            if remaining <= 1 or self._clock.expired or np.isinf(found.low[0]):
                return found
            residual = self._significant(found)
            progress.record(residual, self.policy, changed)
            if progress.stalled or not residual.any():
                return found
            if is_new:
                is_new = False
                if self._set_out(residual):
                    progress = _Progress()
                    continue
            self._rounds += 1
            self._clock.report("round %d: %.1e times the tolerance", self._rounds, remaining)

            # Rough solves can lead the policy astray, so each setback makes them more exact.
            is_open = changed.any() or self._rounds == 1
            reduction = _REDUCTION * 0.7**progress.setbacks if is_open else 0.0
            enough = min(0.2 / remaining, _REDUCTION)
            self._evaluate(residual, max(reduction, enough, _FINEST_REDUCTION))
            if progress.fronts and changed.any() and self._linear.mixes_slowly:
                self._carry(progress.has_front and progress.fronts == _SCOUTING_FRONT)

    def _aim_at(self, problem: Problem) -> None:
        self._problem, self._found = problem, None
        self._ceilings = Ceilings.where_worthwhile(problem)

    @cached_property
    def _chain(self) -> PolicyChain:
        return PolicyChain(self._problem)

    @cached_property
    def _linear(self) -> ChainSolver:
        return ChainSolver(self._chain, self._clock)

    def _measure(self) -> Residuals:
        if self._found is None or self._found.values is not self.values:
            self._found = measure(self._problem, self.values, self.policy, self._ceilings, self.indifference)
        return self._found

    def _residual(self, policy: Indices) -> Floats:
        return self._significant(measure(self._problem.following(policy), self.values, policy))

    def _significant(self, found: Residuals) -> Floats:
        """Return the greedy policy's residual, with 0 where rounding could explain it.

        Chasing the noise of large values would keep small ones from ever becoming accurate.
        """
        residual = found.noise / 2
        residual += found.low
        residual += self.bonus
        residual[np.abs(residual) <= found.noise] = 0.0
        return residual

    def _evaluate(self, residual: Floats, reduction: float) -> None:
        problem, discount = self._problem, self._problem.discount
        if problem.is_undiscounted:  # a policy that never terminates makes the system singular
            discount = min(discount, 1 - max(_FIRST_DAMPING * 0.1**self._rounds, _LAST_DAMPING))
        goal = _REDUCTION * np.abs(residual).max()
        for _ in range(_MOST_RESPONSES):
            self._chain.follow(self.policy, problem, self.values)
            self.values = self.values + self._linear.solve(discount, residual, reduction)
            if not problem.rows.adversarial or problem.policy is not None or self._clock.expired:
                return
            residual = self._residual(self.policy)
            if np.abs(residual).max() <= goal:
                return

    def _set_out(self, residual: Floats) -> bool:
        """Head for what pays, if the greedy policy has too little to go by. Return whether so."""
        problem = self._problem
        if problem.is_undiscounted:
            ends = np.where(problem.is_terminal, self.values, -np.inf)
            goals = ends == ends.max()
        elif np.count_nonzero(residual > residual.min()) < problem.size / 4:
            gain = residual - residual.min()  # a goal may beat heading for the best, if that is far
            goals = gain > gain.max() * problem.discount**problem.size
        else:
            return False
        self.policy, self.values = self._scout(goals)
        return True

    def _carry(self, scout: bool) -> None:
        """Carry values further than greedy steps do, which is one node a round."""
        last = self._problem.size - 1
        self._relax(np.array([last, 0, 0, last] * PASSES, np.uint32), 0.0, np.inf)
        if scout and not self._problem.is_undiscounted:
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
            return policy, self.values
        self._chain.follow(policy, problem, self.values)
        discount = min(problem.discount, 1 - _SCOUT_DAMPING)
        return policy, self.values + self._linear.solve(discount, residual, _REDUCTION**2)

    def _relax(self, blocks: Indices, rtol: float, atol: float) -> None:
        problem, self.values = self._problem, self.values.copy()
        arguments = (problem.rows.facing(self.values), *problem.choices, problem.discount)
        relax(*arguments, self.bonus, blocks, rtol, atol, self.values)


class _Progress:
    """Judges the rounds so far by their residuals."""

    def __init__(self) -> None:
        self.setbacks = 0  # rounds since the last best one
        self.has_front = False  # whether an improvement is on its way through the states
        self.fronts = 0  # rounds that had one
        self._idle = 0
        self._least = self._last = np.inf
        self._changed: Flags | None = None
        self._policies: set[int] = set()

    @property
    def stalled(self) -> bool:
        return self._idle > _PATIENCE

    def record(self, residual: Floats, policy: Indices, changed: Flags) -> None:
        peak = residual.argmax()
        span = float(residual[peak] - residual.min())
        # At a front, the best gain is hardly less than before, and at a state new to change.
        is_new = self._changed is not None and changed[peak] and not self._changed[peak]
        self.has_front = bool(is_new and span > self._last / 2)
        self.fronts += self.has_front
        self._last, self._changed = span, changed
        if span < 0.9 * self._least:
            self._least, self.setbacks, self._idle = span, 0, 0
            return
        self.setbacks += 1
        # Policy iteration may improve for many rounds before its residual shows it.
        fingerprint = hash(policy.tobytes())
        self._idle += fingerprint in self._policies
        self._policies.add(fingerprint)
