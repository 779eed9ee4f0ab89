"""Choosing a policy from counts, with mild pessimism. Nothing here is trusted.

Nature may move each pair by a KL divergence of 1/n. That is about one and a half standard errors:
enough to distrust a lucky few samples, where the certificate's radius would distrust everything.
An action that was never observed in a state is chosen only if none was.

Cross-fitting chooses again with a tenth of the steps left out, which moves the values little. So
nature keeps to its response to the values of the whole log, and what remains is a known model.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from certmdp.kernels.arrays import Flags, Floats, Indices, Integers, floats, indices, totals
from certmdp.kernels.divergence import DivergenceRows
from certmdp.kernels.rows import Rows
from certmdp.model.objectives import Average, Discounted, Horizon, Objective
from certmdp.model.policy import AnyPolicy, Policy, RandomisedPolicy, StagedPolicy
from certmdp.model.space import Space
from certmdp.offline.radii import Radius, mild
from certmdp.offline.sets import Sets
from certmdp.offline.setting import Setting
from certmdp.solvers.bounds import propose
from certmdp.solvers.horizon import induct
from certmdp.solvers.reduction import action_values

# A discount this near 1 ranks policies as the undiscounted objectives do, and prefers progress.
_PATIENT, _PATIENT_PER_STEP = 1 - 1e-9, 1 - 1e-6
_MOST_IMPROVEMENTS = 100


class Plan(NamedTuple):
    """The policy that the whole log gives, and how to choose one from the sets of a part of it."""

    policy: AnyPolicy
    refit: Callable[[Sets], AnyPolicy]


def choose_policy(setting: Setting, radius: Radius = mild, enough: float | None = None) -> Plan:
    """Find the best deterministic policy against that nature, or one with another `radius`."""
    space, objective, size = setting.evidence.space, setting.objective, _nodes_seen(setting)

    def rows_of(sets: Sets) -> DivergenceRows:
        return sets.rows(setting.sign, 1.0, radius, mild, enough or _likely_enough(setting))

    def best(sets: Sets, rows: Rows, guess: Floats) -> tuple[Policy, Floats]:
        eligible = _preferring(space, setting.sets.is_informed, sets.is_informed)
        problem, origin = setting.problem(rows, eligible, _discount(objective), size=size)
        active = np.flatnonzero(~problem.is_terminal[: space.n_states])

        def choices(policy: Indices) -> Indices:
            choice = np.array(space.state_ptr[:-1])
            choice[active] = origin[policy[active]]
            return indices(choice)

        if not isinstance(objective, Horizon):
            found = propose(replace(problem, initial=guess), setting.tolerance, setting.clock)
            return Policy(space, choices(found.policy)), found.values
        plan = induct(lambda _: problem, objective.steps, -1.0, 0.0, setting.clock)
        switches = plan.switches._replace(choice=origin[plan.switches.choice])
        return StagedPolicy(space, choices(plan.policy), switches), guess

    return _plan(setting, rows_of, best)


def improve_on_baseline(setting: Setting, baseline: Floats, min_samples: float) -> Plan:
    """Keep the baseline's probability for each pair with fewer samples, and move the rest.

    Safe policy improvement with baseline bootstrapping (Laroche, Trichelair and des Combes, 2019).
    """
    space, size = setting.evidence.space, _nodes_seen(setting)
    discount = _discount(setting.objective)

    def best(sets: Sets, rows: Rows, values: Floats) -> tuple[AnyPolicy, Floats]:
        trusted = (setting.sets.samples >= min_samples) | sets.is_certain
        movable = totals(space.state, baseline * trusted, space.n_states)
        options, origin = setting.problem(rows, trusted, discount, size=size)
        weight, is_real = baseline, origin < space.n_choices
        for _ in range(_MOST_IMPROVEMENTS):
            chain = replace(setting.following(rows, weight, discount, size=size), initial=values)
            values = propose(chain, setting.tolerance, setting.clock).values
            greedy = _best_choices(space, origin[is_real], action_values(options, values)[is_real])
            previous, weight = weight, baseline * (~trusted | setting.evidence.stopped[space.state])
            weight[greedy] = movable[space.state[greedy]]
            if np.array_equal(weight, previous):
                break
        return RandomisedPolicy(space, floats(weight)), values

    return _plan(setting, lambda sets: sets.rows(setting.sign, 1.0, mild, mild), best)


def _plan(
    setting: Setting,
    rows_of: Callable[[Sets], DivergenceRows],
    best: Callable[[Sets, Rows, Floats], tuple[AnyPolicy, Floats]],
) -> Plan:
    """`best` finds a policy and its values, from a guess at those."""
    whole, objective = setting.sets, setting.objective
    state, rows = indices(np.append(setting.evidence.space.state, 0)), rows_of(whole)
    guess = setting.settled[: _nodes_seen(setting)]
    if isinstance(objective, Discounted):  # otherwise a lucky cycle could make it absurd
        plain = rows._replace(radius=floats(np.zeros(len(state))))
        _, guess = best(whole, plain.answering(guess, objective.discount, state), guess)
    policy, values = best(whole, rows, guess)

    def refit(sets: Sets) -> AnyPolicy:
        rows = rows_of(sets)
        if isinstance(objective, Horizon):  # each step has values of its own
            return best(sets, rows, values)[0]
        return best(sets, rows.answering(values, _discount(objective), state), values)[0]

    return Plan(policy, refit)


def logged_policy(setting: Setting) -> Floats:
    """Return how often each state's actions were logged; equally often where none was."""
    evidence, state = setting.evidence, setting.evidence.space.state
    counts = np.where(evidence.state_samples[state] > 0, evidence.samples, 1.0)
    return counts / totals(state, counts, evidence.space.n_states)[state]


def _likely_enough(setting: Setting) -> float:
    """In the long run any feared leak drains every gain, so believe a support that is likely."""
    p_min = setting.evidence.known.p_min
    return 3 / p_min if p_min and isinstance(setting.objective, Average) else np.inf


def _discount(objective: Objective) -> float:
    if isinstance(objective, Average):
        return _PATIENT_PER_STEP
    return objective.discount if isinstance(objective, Discounted | Horizon) else _PATIENT


def _nodes_seen(setting: Setting) -> int:
    """Mild pessimism fears the worst state that is known, and not an imagined one."""
    evidence = setting.evidence
    nodes = np.append(evidence.node, evidence.outcomes["node"])
    return max(evidence.space.n_states, int(nodes.max()) + 1)


def _preferring(space: Space, *preferences: Flags) -> Flags:
    """Keep the choices that meet each preference in turn, in the states that have one."""
    eligible = np.ones(space.n_choices, bool)
    for preferred in preferences:
        has_one = np.bincount(space.state[eligible & preferred], minlength=space.n_states) > 0
        eligible &= preferred | ~has_one[space.state]
    return eligible


def _best_choices(space: Space, choices: Integers, q: Floats) -> Integers:
    ranked = choices[np.argsort(-q, kind="stable")]
    return ranked[np.unique(space.state[ranked], return_index=True)[1]]
