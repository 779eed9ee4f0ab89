"""`learn(method="pooled")`. With probability 1 - delta, for the policy chosen on a pilot,

    L  <=  V_policy  <=  V*  <=  min(U, H + G).

Given the pilot, V_policy and V* - V_policy are fixed functions, so the rest of the log needs no
union over policies. L and H bound V_policy (see `deviation`), U is the optimistic value on the
whole log, and G bounds V* - V_policy, which is the optimal value when advantages are the rewards.
Five events share delta: the box around V_policy, a bet on each side of it, U and G. A verdict rests
on two of them, which leaves enough for the bound on the practice. docs/pooled.md has the argument.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from math import log as ln
from typing import TYPE_CHECKING

import numpy as np

from certmdp.errors import InputError
from certmdp.kernels.arrays import Floats, indices
from certmdp.kernels.rows import ROUNDOFF
from certmdp.model.objectives import Discounted
from certmdp.model.policy import Policy
from certmdp.model.solution import Bounds
from certmdp.offline.estimate import Estimate
from certmdp.offline.gathering import gather_evidence
from certmdp.offline.guarantee import UPPER, Guarantor, Side
from certmdp.offline.learned import Learned
from certmdp.offline.log import Log
from certmdp.offline.planning import choose_policy
from certmdp.offline.pooled.deviation import Deviation
from certmdp.offline.pooled.pilot import REST_PER_PILOT_STEP, split
from certmdp.offline.radii import Budget
from certmdp.offline.setting import Setting
from certmdp.solvers.bounds import bound
from certmdp.solvers.certificate import backed_up, measure, weighted_bound
from certmdp.solvers.stopping import Tolerance

if TYPE_CHECKING:
    from certmdp.offline.learning import Study

MOST_STATES = 2000  # N is dense
_EVENTS = 5
_PLAN_RATIO = 4  # stakes for a length that is off by a factor of 2 cost 6% in width
_MOST_SWEEPS = 1000


@dataclass(frozen=True)
class _PilotBudget(Budget):
    """Only the events for fixed functions: `pairs` of them on each side for the policy's value."""

    @property
    def share(self) -> float:
        return self.delta / _EVENTS

    def for_the_optimum(self, n: Floats, regret: Floats) -> Floats:
        return self.for_fixed(self.states, n, regret)

    def for_every_policy(self, n: Floats, regret: Floats) -> Floats:
        return self.for_fixed(2 * self.pairs, n, regret)

    def samples_for_support(self, pairs: int, p_min: float) -> float:
        return np.inf  # no share is left for p_min


class PilotGuarantor(Guarantor):
    """Bounds the optimum, and the value of one policy that was chosen before this log."""

    @cached_property
    def budget(self) -> Budget:
        states = int(np.count_nonzero(~self.evidence.stopped))
        return _PilotBudget(self.delta, states, self.evidence.space.n_choices, 0.0)


def learn_pooled(study: "Study", pilot: int | Log | None) -> Learned:
    """Choose a policy on the pilot, and certify it on the rest of the study's log."""
    whole, start, delta = study.setting, study.start, 1 - study.confidence
    _check(whole)
    parts = split(study.log, pilot)
    early, late = (
        replace(whole, evidence=gather_evidence(part, study.known, whole.objective))
        for part in (parts.pilot, parts.rest)
    )
    # The usual tolerance follows the rewards seen, and nothing later may sway the pilot's choices.
    early = replace(early, tolerance=Tolerance.of(1e-6, None, early.reward_range))
    chosen, space = choose_policy(early).policy, whole.evidence.space
    assert isinstance(chosen, Policy)
    # The states that only the later steps name are terminal, and come last.
    unnamed = space.state_ptr[len(chosen.choice) : -1]
    policy = Policy(space, indices(np.append(chosen.choice, unnamed)))
    growth, nats = _plan(len(parts.rest) / len(parts.pilot), delta, is_fixed=pilot is None)
    early_start = early.evidence.space.read_start(study.known.start)
    stakes = Deviation(PilotGuarantor(early, delta), chosen, early_start).stakes(nats, growth)

    guarantor = PilotGuarantor(late, delta)
    deviation = Deviation(guarantor, policy, start)
    deviation.refine()
    low, high = (end[: space.n_states] for end in deviation.box)
    optimum = PilotGuarantor(whole, delta).optimum()
    gap = _gap(guarantor, deviation, _sum_above(optimum.states, -low))[: space.n_states]
    upper = np.minimum(optimum.states, _sum_above(high, gap))

    gap_at_start, boxed = (
        weighted_bound(start.weights, at[start.states], 1.0) for at in (gap, upper)
    )
    least, most = (deviation.at_start(stakes, nats, outward) for outward in (-1.0, 1.0))
    most = min(boxed, float(_sum_above(np.array(most), np.array(gap_at_start))))
    sides = Side(low, least, deviation.excess), Side(upper, most, optimum.excess)
    result = study.result(policy, *sides, Estimate.of_policy(late, policy, start), optimised=True)
    lowest, highest = sorted(whole.sign * end + 0.0 for end in (least, most))
    return replace(
        result,
        start=Bounds(lowest, min(max(result.start.value, lowest), highest), highest),
        assumptions=(*result.assumptions, *parts.assumptions),
    )


def _check(setting: Setting) -> None:
    evidence = setting.evidence
    needs = {
        "a discount below 1. Use Discounted (--discount G)": not isinstance(
            setting.objective, Discounted
        ),
        "a table of every state and action, with its reward. Declare it (pairs= or --pairs FILE)": (
            not evidence.is_listed
        ),
        "every pair's reward. Give them all in the table of pairs (pairs= or --pairs FILE)": (
            evidence.is_random.any()
        ),
        "the start. Declare it (start= or --start STATE)": evidence.known.start is None,
        f"at most {MOST_STATES:,} states, and there are {evidence.space.n_states:,}. Merge some": (
            evidence.space.n_states > MOST_STATES
        ),
        "each pair's own steps, so it cannot use tied pairs. Declare their successors instead "
        "(support= or --support FILE)": evidence.kinds.is_tied.any(),
        "the next state of every step that does not terminate. Log it": (
            evidence.node == evidence.elsewhere
        ).any(),
    }
    for need, is_unmet in needs.items():
        if is_unmet:
            raise InputError(f"The pooled method needs {need}, or use the default method.")


def _plan(growth: float, delta: float, *, is_fixed: bool) -> tuple[float, float]:
    """Return the steps per step of the pilot that the stakes are meant for, and a bet's nats.

    Stakes may not depend on when the log stopped. So unless its length was fixed, there is a bet
    for each rung j of a ladder of lengths. The usual one, 0, has 3/4 of the share, and each other
    has 1 / (4 j (j + 1)).
    """
    nats = ln(_EVENTS / delta)
    if is_fixed:
        return REST_PER_PILOT_STEP, nats
    rung = max(round(ln(growth / REST_PER_PILOT_STEP, _PLAN_RATIO)), 0)
    share = 1 / (4 * rung * (rung + 1)) if rung else 3 / 4
    return REST_PER_PILOT_STEP * _PLAN_RATIO**rung, nats - ln(share)


def _gap(guarantor: Guarantor, deviation: Deviation, ceiling: Floats) -> Floats:
    """Bound V* - V_policy for each node. Every sweep keeps it a bound, so any number will do."""
    setting = guarantor.setting
    rows = guarantor.rows(UPPER, guarantor.budget.for_the_optimum).unpaid()
    rows = rows.paying(np.append(deviation.advantages(), 0.0))
    problem, _ = setting.problem(rows, np.ones(len(rows.reward) - 1, bool), deviation.discount)
    ceiling = np.pad(np.maximum(ceiling, 0.0), (0, problem.size - len(ceiling)))
    gap = np.minimum(ceiling, bound(problem, setting.tolerance, setting.clock).upper)
    enough = (1 - problem.discount) * setting.tolerance.allowed(deviation.estimate)
    for _ in range(_MOST_SWEEPS):
        stepped = backed_up(measure(problem, gap, problem.first_policy()), 1.0)
        gap, previous = np.minimum(gap, stepped), gap
        if (previous - gap <= enough).all() or setting.clock.expired:
            break
    return gap


def _sum_above(first: Floats, second: Floats) -> Floats:
    total = first + second
    return total + 4 * ROUNDOFF * np.abs(total)
