"""Estimates from a log, which carry no guarantee.

The data that chose a policy always flatter it. So the steps are dealt into folds, a policy is
chosen without each fold, and a step is kept only if its action is the one chosen without it. The
kept steps of all folds make one chain, which has nearly all the data on the pairs that matter and
none of the luck that chose them (cross-fitting; Chernozhukov and others, 2018). The standard error
is the delta method's: each step's temporal difference, weighted by its state's occupancy, with
an allowance for the folds' disagreement.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np
from scipy.sparse import csr_array

from certmdp.kernels.arrays import Floats, Integers, floats, offsets, totals
from certmdp.kernels.rows import Rows
from certmdp.kernels.sampling import random_state
from certmdp.kernels.tallies import deal
from certmdp.model.labels import LabelIndex
from certmdp.model.law import law_of_outcomes
from certmdp.model.mdp import MDP
from certmdp.model.objectives import Average, Discounted, Horizon
from certmdp.model.policy import AnyPolicy
from certmdp.model.space import Space, Start
from certmdp.offline.meanwhile import meanwhile
from certmdp.offline.occupancy import rough_visits
from certmdp.offline.planning import Plan
from certmdp.offline.sets import Sets
from certmdp.offline.setting import Setting
from certmdp.solvers.bounds import bound
from certmdp.solvers.horizon import by_stage, induct
from certmdp.solvers.markov import chain
from certmdp.solvers.problem import Problem
from certmdp.solvers.reduction import action_values, problem_of
from certmdp.solvers.stopping import midpoint

FOLDS = 10
_FOLDS_AT_ONCE = 2  # each holds a model of its own
_MANY = 200  # steps, from which one multinomial draw is quicker than a draw for each
THIN = 30  # samples, below which frequencies say little
_TRACE = 0.01  # of a step
_LEAK = 1e-9  # stands in for no discount
_OCCUPANCY_LEAK = 1e-4


@dataclass(frozen=True, eq=False)
class Moves:
    """Estimated outcomes of choices. Outcomes in one `cell` rest on the same `count` of steps."""

    choice: Integers
    node: Integers
    reward: Floats
    probability: Floats
    cell: Integers
    count: Floats


def estimated_moves(setting: Setting, count: Floats) -> Moves:
    """Return frequencies by these counts, or by the declarations where those say more."""
    evidence, sets, outcomes = setting.evidence, setting.sets, setting.evidence.outcomes
    size = evidence.space.n_choices
    seen = np.flatnonzero((count > 0) & ~sets.is_tabulated[evidence.choice])
    listed = np.flatnonzero(sets.is_tabulated[sets.declared_choice] & (sets.declared_weight > 0))
    choice = np.append(evidence.choice[seen], sets.declared_choice[listed])
    weight = np.append(count[seen], sets.declared_weight[listed])

    own = np.where(
        (totals(evidence.choice, count, size) > 0)[evidence.choice], count, evidence.count
    )
    with np.errstate(invalid="ignore"):
        mean = totals(evidence.choice, own * evidence.reward, size) / totals(
            evidence.choice, own, size
        )
    mean = np.where(np.isnan(mean), midpoint(*sets.reward_ends(1.0)), mean)[
        sets.declared_choice[listed]
    ]
    stated = outcomes["reward"].to_numpy()[listed]
    variable = outcomes.select("group", "shared").to_struct().rank("dense").to_numpy()[listed]
    return Moves(
        choice,
        np.append(evidence.node[seen], outcomes["node"].to_numpy()[listed]),
        setting.sign * np.append(evidence.reward[seen], np.where(np.isnan(stated), mean, stated)),
        weight / totals(choice, weight, size)[choice],
        np.append(np.arange(len(seen)), len(seen) + variable),
        np.append(
            np.maximum(count[seen], 1.0),
            np.where(sets.pooled[listed] > 0, sets.pooled[listed], np.inf),
        ),
    )


class EstimatedChain:
    """The chain of a policy that plays each choice with a `weight`, by steps with a `count`.

    A pair without data gives way to the state's logged ones. A state without any, like a step
    that was cut off, goes on as the average logged step does.
    """

    def __init__(self, setting: Setting, weight: Floats, count: Floats) -> None:
        self.setting, evidence, space = setting, setting.evidence, setting.evidence.space
        # A few steps can close a cycle by luck. A trace of the state's other steps opens it again.
        support = totals(evidence.choice, count * (weight > 0)[evidence.choice], space.n_choices)
        support = totals(
            space.state,
            np.where(setting.sets.is_tabulated & (weight > 0), np.inf, support),
            space.n_states,
        )
        trace = np.where(support < THIN, _TRACE / np.maximum(evidence.state_samples, 1.0), 0.0)
        weight = weight + (trace / np.maximum(support, 1.0))[space.state] * evidence.samples
        count = count + trace[space.state[evidence.choice]] * evidence.count
        self.moves = moves = estimated_moves(setting, count)
        has_moves = np.bincount(moves.choice, minlength=space.n_choices) > 0
        weight = weight * has_moves * ~evidence.stopped[space.state]
        state_weight = totals(space.state, weight, space.n_states)
        self.weight = weight / np.maximum(state_weight, 1e-300)[space.state]
        self.mass = self.weight[moves.choice] * moves.probability

        lost = np.flatnonzero((state_weight == 0) & ~evidence.stopped & ~space.is_terminal)
        usual = totals(evidence.node, evidence.count, evidence.elsewhere + 1) / evidence.count.sum()
        usual_reward = setting.sign * np.average(evidence.reward, weights=evidence.count)
        source = np.concatenate(
            [space.state[moves.choice], lost, np.full(len(usual), evidence.elsewhere)]
        )
        node = np.concatenate(
            [moves.node, np.full(len(lost), evidence.elsewhere), np.arange(len(usual))]
        )
        mass = np.concatenate([self.mass, np.ones(len(lost)), usual])
        lost_reward = midpoint(*setting.sets.reward_ends(setting.sign))[space.state_ptr[lost]]
        reward = np.concatenate([moves.reward, lost_reward, np.full(len(usual), usual_reward)])
        kept = np.flatnonzero(mass)
        active = np.bincount(source[kept], minlength=len(usual)) > 0
        nodes = Space.numbered(LabelIndex("state", range(len(usual))), offsets(active))
        law = law_of_outcomes(
            nodes, nodes.state_ptr[source[kept]], node[kept], mass[kept], reward[kept]
        )
        self.mdp = MDP(nodes, law, nodes.read_start(None))

    def problem(self, discount: float) -> Problem:
        return replace(problem_of(self.mdp, discount), initial=self.setting.settled)


class Estimate:
    """The estimated values of a policy, and how sure one may be of them."""

    def __init__(
        self,
        setting: Setting,
        stages: Callable[[int], EstimatedChain],
        policy: AnyPolicy,
        start: Start,
    ) -> None:
        self.setting, self.chain, self.policy, self.start = setting, stages(0), policy, start
        objective, limits = setting.objective, (setting.tolerance, setting.clock)
        self.discount = (
            objective.discount if isinstance(objective, Discounted | Horizon) else 1 - _LEAK
        )
        self._scale = _LEAK if isinstance(objective, Average) else 1.0
        if isinstance(objective, Horizon):
            at = lru_cache(maxsize=1)(lambda each: each.problem(self.discount))
            plan = induct(lambda step: at(stages(step)), objective.steps, -1.0, 0.0, setting.clock)
            self._now, self._next = plan.values, plan.next_values
        else:
            found = bound(self.chain.problem(self.discount), *limits)
            self._now = self._next = midpoint(found.lower, found.upper)

    @classmethod
    def of_policy(cls, setting: Setting, policy: AnyPolicy, start: Start) -> "Estimate":
        """Estimate the value of a policy that owes nothing to the log."""
        count = setting.evidence.count
        return cls(
            setting,
            by_stage(policy, lambda stage: EstimatedChain(setting, stage.weight, count)),
            policy,
            start,
        )

    @classmethod
    def cross_fitted(cls, setting: Setting, plan: Plan, start: Start) -> "Estimate":
        """Estimate the value of the policy that was chosen on the whole log."""
        evidence, space, chosen = setting.evidence, setting.evidence.space, plan.policy

        def without(fold: Floats) -> AnyPolicy:
            return plan.refit(Sets(setting.sets.grid, evidence.count - fold))

        dealt = _dealt(evidence.count)
        policies = list(meanwhile(without, dealt, _FOLDS_AT_ONCE))

        @lru_cache(maxsize=1)
        def from_stage(stage: int) -> EstimatedChain:
            *weights, whole = (each.at(stage).weight for each in (*policies, chosen))
            kept = np.zeros(len(evidence.count))
            for fold, weight in zip(dealt, weights, strict=True):
                kept += fold * weight[evidence.choice]
            share = totals(evidence.choice, kept, space.n_choices) / np.maximum(
                evidence.samples, 1.0
            )
            share = np.where(setting.sets.is_tabulated, np.mean(weights, axis=0), share)
            bare = (totals(space.state, share, space.n_states) == 0)[space.state]
            count = np.where(bare[evidence.choice], evidence.count, kept)
            return EstimatedChain(setting, np.where(bare, whole, share), count)

        return cls(
            setting,
            lambda step: from_stage(max(each.last_switch(step) for each in (*policies, chosen))),
            chosen,
            start,
        )

    @cached_property
    def values(self) -> Floats:
        """The value of each state. One that only the leak keeps finite is infinite."""
        values = self._scale * self._now[: self.setting.evidence.space.n_states]
        if self.discount != 1 - _LEAK or self._scale != 1:
            return values
        size = max(np.abs(self.chain.moves.reward).max(initial=0.0), 1.0)
        return np.where(np.abs(values) > 1e-2 * size / _LEAK, np.copysign(np.inf, values), values)

    @cached_property
    def q(self) -> Floats:
        """The value of each choice by its frequencies; one without any gets the worst outcome."""
        return self.backed_up(
            self.setting.sets.rows(self.setting.sign, 1.0, _no_radius, _no_radius)
        )

    def backed_up(self, rows: Rows) -> Floats:
        """Return each choice's value by these rows, if the estimated values follow it."""
        setting, space = self.setting, self.setting.evidence.space
        size = setting.evidence.n_nodes
        problem = Problem(
            offsets(np.append(np.diff(space.state_ptr), [0, 0])[:size]),
            rows,
            self.discount,
            self._next[:size],
        )
        q = action_values(problem, self._next[:size])
        if isinstance(
            setting.objective, Average
        ):  # as if the bias followed, with the state's own 0
            return q - self._now[space.state]
        return np.where(setting.evidence.target[space.state], setting.sign, q)

    @cached_property
    def visits(self) -> Floats:
        """The policy's expected steps in each state from the start; for `Average`, their share."""
        setting = self.setting
        return self._visits(EstimatedChain(setting, self.policy.weight, setting.evidence.count))

    def _visits(self, estimated: EstimatedChain) -> Floats:
        objective, discount = self.setting.objective, self.discount
        if isinstance(objective, Horizon):
            discount *= 1 - 1 / max(objective.steps, 1)
        elif not isinstance(objective, Discounted):
            discount = 1 - _OCCUPANCY_LEAK
        mdp = replace(estimated.mdp, initial=self.start)
        rows, size = mdp.rows, mdp.n_states
        moves = csr_array(
            (rows.probability, rows.successor, rows.choice_ptr[mdp.space.state_ptr]), (size, size)
        )
        start = totals(*self.start, size) / self.start.weights.sum()
        visits, converged = rough_visits(moves, start, discount)
        if converged:  # in a state that ends the run, it stays
            share = visits * np.where(mdp.space.is_terminal, 1.0, 1 - discount)
        else:  # the chain mixes slowly, and those are the ones that elimination suits
            share = chain(mdp).occupancy(discount)
        return share[: self.setting.evidence.space.n_states] / (
            1 if isinstance(objective, Average) else 1 - discount
        )

    @cached_property
    def standard_error(self) -> float:
        evidence, moves = self.setting.evidence, self.chain.moves
        state = evidence.space.state[moves.choice]
        surprise = moves.reward + self.discount * self._next[moves.node] - self._now[state]
        sway = self._visits(self.chain)[state] * self.chain.mass * surprise
        variance = (np.bincount(moves.cell, sway)[moves.cell] * sway / moves.count).sum()
        # Where the declarations give the moves, only the rewards come from the pair's own steps.
        apart = (
            self.setting.sets.is_tabulated[evidence.choice] & evidence.is_random[evidence.choice]
        )
        n, choice = evidence.samples[evidence.choice], evidence.choice
        mean = totals(choice, evidence.count * evidence.reward / n, evidence.space.n_choices)[
            choice
        ]
        reach = self.visits[evidence.space.state[choice]] * self.chain.weight[choice]
        variance += (apart * evidence.count * (reach * (evidence.reward - mean) / n) ** 2).sum()
        # Folds that disagree sway each other. What that took off a state's value bounds its noise.
        space, weight = evidence.space, self.policy.weight * (evidence.samples > 0)
        own = self.q - (
            0.0 if isinstance(self.setting.objective, Average) else self._now[space.state]
        )
        flattery = totals(space.state, weight * own, space.n_states) * ~evidence.stopped
        variance += ((self.visits * flattery) ** 2).sum()
        if (episodes := evidence.start_count.sum()) and np.isfinite(self.values).all():
            spread = self.values - evidence.start_count @ self.values / episodes
            variance += evidence.start_count @ spread**2 / episodes**2
        return float(np.sqrt(max(variance, 0.0)))


def _dealt(count: Floats) -> Floats:
    """Return how many of each step fall into each fold. A log always gives the same folds."""
    seed, folds, many = np.random.SeedSequence(0), np.zeros((FOLDS, len(count))), count > _MANY
    deal(random_state(seed), floats(count * ~many), folds)
    evenly = [1 / FOLDS] * FOLDS
    folds[:, many] = np.random.default_rng(seed).multinomial(count[many].astype(int), evenly).T
    return folds


def _no_radius(samples: Floats, _: Floats) -> Floats:
    return 0 * samples
