"""Bounds from counts. With probability 1 - delta, at every log length at once,

    L  <=  V_policy  <=  V*  <=  U.

L is the policy's value against a nature that may move each pair within its lower radius. U is the
optimal value with a nature that helps, within the upper radius. On the events of `radii`, the
first operator maps V_policy below itself and the second maps V* above itself. Both are monotone, so
whatever the checker proves of them holds for the truth. docs/guarantees.md has the argument.
"""

from collections.abc import Callable
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from certmdp.errors import InputError
from certmdp.kernels.arrays import Flags, Floats, flags, owners
from certmdp.kernels.rows import Rows
from certmdp.model.objectives import Average, Discounted, Horizon, Total
from certmdp.model.policy import AnyPolicy, RandomisedPolicy
from certmdp.offline.cells import Cells, extreme_means
from certmdp.offline.declarations import MOST_ACTIONS, MOST_STATES
from certmdp.offline.multichain import bound_gains
from certmdp.offline.radii import Budget, Radius
from certmdp.offline.setting import Setting
from certmdp.solvers.anchoring import from_above, from_below
from certmdp.solvers.bounds import bound
from certmdp.solvers.horizon import by_stage, induct
from certmdp.solvers.problem import Problem

LOWER, UPPER = 1.0, -1.0  # as nature's side: against the controller, and for it


class Side(NamedTuple):
    """One bound for each state, one for an undeclared start, and the iteration's `excess`."""

    states: Floats
    start: float
    excess: float


class Guarantor:
    """Bounds values from one log, within one budget of errors."""

    def __init__(self, setting: Setting, delta: float) -> None:
        self.setting, self.evidence, self.delta = setting, setting.evidence, delta

    @cached_property
    def budget(self) -> Budget:
        evidence, objective = self.evidence, self.setting.objective
        virtual = int(evidence.start_count.any())  # the start is one more state, with one action
        extra = int(evidence.known.p_min is not None)
        # Over a horizon, values and policies differ from step to step.
        stages = max(objective.steps, 1) if isinstance(objective, Horizon) else 1
        if not evidence.is_listed:
            states = evidence.known.max_states or MOST_STATES
            return Budget(
                self.delta, stages * states + virtual, 2 * states * MOST_ACTIONS, None, extra
            )
        actions = np.diff(evidence.space.state_ptr)[~evidence.stopped]
        policies = stages * float(np.log(actions).sum())
        return Budget(
            self.delta,
            max(stages * len(actions) + virtual, 1),
            self.setting.sets.laws + virtual,
            policies,
            extra,
        )

    def optimum(self) -> Side:
        """Bound the optimal value from above."""
        space, radius = self.evidence.space, self._radius(self.budget.for_the_optimum)
        untried = (np.diff(space.state_ptr) < len(space.actions)) & (not self.evidence.is_listed)
        rows, everything = self.rows(UPPER, radius), np.ones(space.n_choices, bool)
        problem, _ = self.setting.problem(
            rows, everything, self.setting.objective.discount, self._opaque | untried
        )
        return self._side(lambda _: problem, UPPER, radius)

    def policy(self, policy: AnyPolicy, side: float) -> Side:
        """Bound a policy's value, even if it was chosen from the same log."""
        is_one_of_few = not isinstance(policy, RandomisedPolicy)
        radius = self._radius(
            self.budget.for_every_policy if is_one_of_few else self.budget.for_any_function
        )
        return self._following(policy, side, radius)

    def baseline(self, policy: AnyPolicy, side: float) -> Side:
        """Bound the value of a policy that was declared beforehand."""
        functions = self.budget.states * int(np.diff(self.evidence.space.state_ptr).max())
        return self._following(
            policy, side, self._radius(partial(self.budget.for_fixed, functions))
        )

    def logger(self, side: float) -> Side:
        """Bound the value of the policy that made the log, by pooling each state's steps."""
        setting, space, own = self.setting, self.evidence.space, self.setting.sets.own
        if not self._values_are_finite:
            return self._trivial(side)
        radius = partial(self.budget.for_fixed, self.budget.states)
        # A state's pooled steps take the place of its first choice.
        first = space.state_ptr[space.state]
        cells = Cells.tally(
            space.n_choices + 1, first[owners(own.pointer)], own.node, own.reward, own.count
        )
        unlisted = np.full(
            space.n_choices + 1, setting.sign * setting.sets.overall_rewards(setting.sign)[side < 0]
        )
        rows = cells.rows(radius(cells.samples, cells.samples), unlisted, setting.sign, side)
        problem, _ = setting.problem(
            rows, first == np.arange(space.n_choices), setting.objective.discount, space.is_terminal
        )
        return self._side(lambda _: problem, side, radius)

    def rows(self, side: float, radius: Radius) -> Rows:
        return self.setting.sets.rows(
            self.setting.sign, side, radius, self.budget.for_any_function, self.enough
        )

    @property
    def enough(self) -> float:
        """The samples after which a pair has shown all of its successors."""
        budget, p_min = self.budget, self.evidence.known.p_min
        pairs = self.evidence.space.n_choices if self.evidence.is_listed else budget.pairs
        return np.inf if p_min is None else budget.samples_for_support(pairs, p_min)

    @property
    def _values_are_finite(self) -> bool:
        return not isinstance(self.setting.objective, Total) or bool(
            np.isfinite(self.setting.value_range).all()
        )

    def _radius(self, tighter: Radius) -> Radius:
        """The events for fixed functions need them finite. The true law is in a KT set anyway."""
        return tighter if self._values_are_finite else self.budget.for_any_function

    @cached_property
    def _opaque(self) -> Flags:
        """Marks the states that could be worth anything, because their actions are not known."""
        space, informed = self.evidence.space, self.setting.sets.is_informed
        bare = np.bincount(space.state[informed], minlength=space.n_states) == 0
        return flags(bare & (not self.evidence.is_listed))

    def _following(self, policy: AnyPolicy, side: float, radius: Radius) -> Side:
        setting, rows = self.setting, self.rows(side, radius)
        discount = setting.objective.discount
        stages = by_stage(
            policy, lambda stage: setting.following(rows, stage.weight, discount, self._opaque)
        )
        return self._side(stages, side, radius)

    def _trivial(self, side: float) -> Side:
        extreme, size = self.setting.value_range[side < 0], self.evidence.space.n_states
        return Side(
            np.where(self.evidence.stopped, self.setting.settled[:size], extreme), extreme, 0.0
        )

    def _side(self, stages: Callable[[int], Problem], side: float, radius: Radius) -> Side:
        setting, evidence = self.setting, self.evidence
        if not evidence.is_bounded:
            return self._trivial(side)
        nodes, excess = self._solve(stages, side)
        size, opposite = evidence.space.n_states, setting.value_range[side > 0]
        beyond = (side * nodes[:size] > side * opposite) & ~evidence.stopped
        if evidence.known.return_range and beyond.any():
            raise InputError(
                f"The log puts the return from state {evidence.space.states[beyond.argmax()]!r} "
                "outside the declared range. Widen return_range."
            )
        states = np.where(
            evidence.stopped, setting.settled[:size], np.clip(nodes[:size], *setting.value_range)
        )
        return Side(states, self._start(states, side, radius), excess)

    def _solve(self, stages: Callable[[int], Problem], side: float) -> tuple[Floats, float]:
        setting, problem = self.setting, stages(0)
        objective, tolerance, clock = setting.objective, setting.tolerance, setting.clock
        if isinstance(objective, Horizon):
            values = induct(
                stages, objective.steps, -side, setting.reward_range[side < 0], clock
            ).values
        elif isinstance(objective, Average):
            values = bound_gains(problem, side, tolerance, clock)
        elif isinstance(objective, Discounted) and self.evidence.known.return_range is None:
            lower, upper = np.clip(bound(problem, tolerance, clock)[:2], *setting.value_range)
            return lower if side > 0 else upper, tolerance.excess(lower, upper)
        else:
            anchored = from_below if side > 0 else from_above
            values, _ = anchored(
                problem, problem.graph.everything, setting.value_range[side < 0], tolerance, clock
            )
        # These stop at their limit, or where rounding allows: only the clock can cut them short.
        return values, np.inf if clock.expired else 0.0

    def _start(self, states: Floats, side: float, radius: Radius) -> float:
        """Back the states' bounds up through a virtual start state, with no discount."""
        evidence, extreme = self.evidence, self.setting.value_range[side < 0]
        # An episode may begin in a state that the log never shows.
        values = np.append(states, [extreme] * (not evidence.is_listed))
        if not evidence.start_count.any() or not np.isfinite(values).all():
            possible = np.delete(
                values, np.flatnonzero(evidence.declared.terminal & (evidence.start_count == 0))
            )
            return float(side * (side * (possible if len(possible) else values)).min())
        size = len(states)
        cells = Cells.tally(
            1, np.zeros(size, np.int64), np.arange(size), np.zeros(size), evidence.start_count
        )
        outcomes = evidence.declared.listed or self.setting.sets.successors
        rows = cells.rows(
            radius(cells.samples, cells.regret(outcomes, 1 / outcomes)), np.zeros(1), 1.0, side
        )
        return float(np.clip(extreme_means(rows, values)[0], values.min(), values.max()))
