"""`compare`: how two models differ, and what that does to their values and policies."""

import math
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np

from certmdp.kernels.arrays import Flags
from certmdp.model.display import Reported
from certmdp.model.fractions import as_double
from certmdp.model.labels import Label
from certmdp.model.mdp import MDP
from certmdp.model.objectives import Average, Discounted, Horizon, Objective, Reach, Until
from certmdp.model.solution import Bounds, Solution
from certmdp.solvers.known import evaluate, solve
from certmdp.theory.gaps import Gap, distance, shortfall
from certmdp.theory.matching import matched
from certmdp.theory.metrics import Pair
from certmdp.theory.robustness import (
    chain_size,
    discounted_parting,
    horizon_bound,
    total_bound,
    weight_shift,
)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Comparison(Reported):
    """Two models side by side, both with the first one's order of states and its start.

    The distances are as in `theory.Distances`. They imply that no state's optimal values differ by
    more than `guaranteed_gap`. `actual_gap` bounds the largest such difference, and `start_gap` the
    one at the start. `first_policy_loss` is what `first.policy` loses in the second model, and
    `second_policy_loss` the reverse. `converged` is for all four solves; the bounds hold anyway.
    """

    differing: tuple[Label, Label, Label] | None
    sup_distance: float
    ratio_distance: float
    reward_distance: float
    guaranteed_gap: float
    actual_gap: Bounds
    start_gap: Bounds
    first_policy_loss: Gap
    second_policy_loss: Gap
    first: Solution
    second: Solution
    converged: bool

    @property
    def supports_agree(self) -> bool:
        return self.differing is None

    def __repr__(self) -> str:
        lower, _, upper = self.actual_gap
        return (
            f"Comparison(ratio_distance={self.ratio_distance:.6g}, "
            f"guaranteed_gap={self.guaranteed_gap}, actual_gap in [{lower}, {upper}])"
        )


def compare(
    a: MDP,
    b: MDP,
    objective: Objective,
    *,
    minimize: bool = False,
    rtol: float = 1e-6,
    atol: float | None = None,
    time_limit: float | None = None,
) -> Comparison:
    """Compare two known models that have the same states and actions, matched by their labels.

    The keywords are those of `solve`, and apply to each of the four solves.
    """
    b = matched(a, b)
    options: dict[str, Any] = {"rtol": rtol, "atol": atol, "time_limit": time_limit}
    first, second = (solve(mdp, objective, minimize=minimize, **options) for mdp in (a, b))
    first_in_b = evaluate(b, first.policy, objective, **options)
    second_in_a = evaluate(a, second.policy, objective, **options)
    target, other_target = (_target(mdp, objective) for mdp in (a, b))
    pair = Pair(a, b, target)
    guaranteed = _guaranteed_gap(pair, first) if np.array_equal(target, other_target) else math.inf
    gap = distance(first, second, at_most=guaranteed)
    return Comparison(
        differing=pair.distances.differing,
        sup_distance=pair.distances.sup,
        ratio_distance=pair.distances.ratio,
        reward_distance=pair.distances.reward,
        guaranteed_gap=guaranteed,
        actual_gap=gap.worst,
        start_gap=gap.start,
        first_policy_loss=shortfall(second, first_in_b),
        second_policy_loss=shortfall(first, second_in_a),
        first=first,
        second=second,
        converged=all(each.converged for each in (first, second, first_in_b, second_in_a)),
    )


def _target(mdp: MDP, objective: Objective) -> Flags:
    if isinstance(objective, Reach | Until):
        return mdp.find_states(objective.target)
    return np.zeros(mdp.n_states, bool)


def _guaranteed_gap(pair: Pair, first: Solution) -> float:
    """Bound the gap in optimal values. What holds for every policy holds for the best."""
    mdp, objective, apart = pair.models[0], first.objective, pair.distances
    if isinstance(objective, Horizon):
        return horizon_bound(
            objective.steps,
            objective.discount,
            apart.total_variation,
            pair.reward_span,
            apart.reward,
        )
    if not (apart.supports_agree or isinstance(objective, Discounted)):
        return math.inf
    if isinstance(objective, Discounted | Average):
        share, scale = weight_shift(max(map(chain_size, pair.models)) - 1, apart.ratio), Fraction(1)
        if isinstance(objective, Discounted):
            # The rows' own total variation is at most d / (2 + d), and needs no equal supports.
            parting = discounted_parting(objective.discount, Fraction(apart.total_variation))
            share, scale = min(share, parting), 1 - Fraction(objective.discount)
        return as_double((Fraction(apart.reward) + Fraction(pair.reward_span) * share) / scale, 1.0)
    is_active = ~mdp.space.is_terminal & ~_target(mdp, objective)
    active = int(np.count_nonzero(is_active))
    if isinstance(objective, Reach):  # each forest takes one probability from each active state
        return as_double(weight_shift(active, apart.ratio), 1.0)
    if not (apart.ratio or apart.reward):
        return 0.0
    sizes = np.maximum(np.abs(first.lower), np.abs(first.upper))
    largest = sizes.max(initial=0.0, where=np.isfinite(sizes) | (first.lower != first.upper))
    reward_ratio = pair.reward_ratio(is_active[mdp.space.state])
    return total_bound(active, apart.ratio, reward_ratio, float(largest))
