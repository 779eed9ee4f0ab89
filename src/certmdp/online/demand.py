"""Which pairs the width at the start is owed to. Nothing here is trusted.

By the simulation lemma, a bound differs from its policy's estimated value by the sum over pairs of

    expected visits  x  (the bound's backup - the plain backup).

Counting visits by the frequencies makes that an identity, so it never vanishes while the bounds are
apart. Counting them as nature would have it gives the slope of the bound, which notices the thin
places that nature escapes to. Both are used, for both bounds, with a tiny leak if undiscounted.
"""

import numpy as np
from scipy.sparse import csr_array

from certmdp.kernels.arrays import Floats, floats, segment_sums, totals
from certmdp.kernels.divergence import DivergenceRows
from certmdp.model.objectives import Discounted
from certmdp.model.policy import AnyPolicy
from certmdp.offline.guarantee import LOWER, UPPER
from certmdp.offline.learning import Study
from certmdp.offline.occupancy import rough_visits
from certmdp.solvers.bounds import propose
from certmdp.solvers.chains import PolicyChain
from certmdp.solvers.problem import Problem
from certmdp.solvers.reduction import action_values

_LEAK = 1e-6
_NARROWING = 0.4  # about the share of its doubt that a pair in demand loses in one round


def width_shares(study: Study, policy: AnyPolicy) -> Floats:
    """Return each choice's share of the width. They sum to 1, or to 0 if nothing stands out."""
    setting, guarantor, size = study.setting, study.guarantor, study.evidence.space.n_choices
    objective, budget = setting.objective, guarantor.budget
    discount = objective.discount if isinstance(objective, Discounted) else 1 - _LEAK
    owed = np.zeros(size + 1)  # the last is for the row of which nothing is known
    for side, radius, usable in [
        (LOWER, budget.for_every_policy, policy.weight > 0),
        (UPPER, budget.for_the_optimum, np.ones(size, bool)),
    ]:
        problem, origin = setting.problem(guarantor.rows(side, radius), usable, discount)
        owed += totals(origin, _owed(problem, study), size + 1)
    return owed[:size] / max(owed[:size].sum(), 1e-300)


def _owed(problem: Problem, study: Study) -> Floats:
    rows, owner = problem.rows, problem.graph.owner
    assert isinstance(rows, DivergenceRows)
    if not len(owner):
        return np.zeros(0)
    found = propose(problem, study.setting.tolerance, study.setting.clock)
    q = action_values(problem, found.values)
    shape = len(owner), problem.size
    plain = csr_array((rows.frequency, rows.successor, rows.choice_ptr), shape, copy=True)
    paid = segment_sums(rows.choice_ptr, rows.frequency * rows.outcome_reward)
    expected = rows.reward + paid + problem.discount * (plain @ found.values)
    # A pair that was never seen could be worth as much as any other, or as little.
    unseen = plain.sum(axis=1) == 0
    doubt = np.where(unseen, np.ptp(np.append(q, expected)), np.abs(q - expected))

    # Narrowing the best choice only hands the bound to the next, so share among close rivals.
    best = found.policy[owner]
    play = np.maximum(q - q[best] + _NARROWING * doubt[best], 0.0)
    play = np.minimum(play, doubt) + 1e-300 * (best == np.arange(len(owner)))
    play /= totals(owner, play, problem.size)[owner]
    playing = csr_array((play, (owner, np.arange(len(owner)))), shape[::-1])
    start = totals(*study.start, problem.size)
    visits = sum(
        rough_visits(playing @ moves, start, problem.discount)[0][owner]
        for moves in (plain, _responses(problem, found.values))
    )
    return floats(visits * play * doubt)


def _responses(problem: Problem, values: Floats) -> csr_array:
    """Return nature's law for every choice, by giving each one a node of its own."""
    each, size = Problem.of_rows(problem.rows, problem.discount, values), len(values)
    chain = PolicyChain(each).follow(each.first_policy(), each, each.initial)
    pointer, successor, probability = chain.packed()
    return csr_array((probability, successor, pointer[size:]), (each.size - size, size))
