"""`Horizon`: backward induction, with every step rounded down, or every step rounded up.

With k steps to go, lower_k <= T_policy lower_(k-1) and upper_k >= T upper_(k-1). The operators are
monotone, so the two enclose both the value of the policies chosen and the optimal value.
"""

from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple, TypeVar

import numpy as np

from certmdp.kernels.arrays import Floats, Indices, Integers
from certmdp.model.policy import AnyPolicy, Switches
from certmdp.solvers import rational
from certmdp.solvers.certificate import Ceilings, backed_up, measure
from certmdp.solvers.problem import Problem
from certmdp.solvers.stopping import Clock

Built = TypeVar("Built")


class Induction(NamedTuple):
    """The bounds and the policy for step 0, its later `switches`, and the bounds for step 1."""

    values: Floats
    policy: Indices
    switches: Switches
    next_values: Floats


def induct(
    stages: Callable[[int], Problem],
    steps: int,
    outward: float,
    extreme_reward: float,
    clock: Clock,
) -> Induction:
    """Bound the values from below (-1) or above (1), with the problem `stages(step)` at each step.

    If time runs out, the steps that are left count as paying the `extreme_reward`.
    """
    problem = stages(0)
    values = next_values = problem.initial
    policy = problem.first_policy()
    # Stages differ only under a given policy, which leaves no choice to skip.
    ceilings = None if problem.is_exact else Ceilings.where_worthwhile(problem)
    changes: list[tuple[int, Integers, Integers]] = []
    for step in reversed(range(steps)):
        if clock.expired and not problem.is_exact:
            most = (step + 1) * max(outward * extreme_reward, 0.0) + max(
                (outward * values).max(), 0.0
            )
            values = np.where(problem.is_terminal, values, outward * most * (1 + 1e-15))
            break
        clock.report("%d of %d steps to go", step + 1, steps)
        next_values, later = values, policy
        if problem.is_exact:
            found = rational.measure(stages(step), values, policy, clock)
            values = values + found.low
        else:
            found = measure(stages(step), values, policy, ceilings)
            values = backed_up(found, outward)
        policy = found.policy
        if step + 1 < steps and (changed := np.flatnonzero(policy != later)).size:
            changes.append((step + 1, changed, later[changed]))
    return Induction(values, policy, Switches.of(changes[::-1]), next_values)


def by_stage(policy: AnyPolicy, build: Callable[[AnyPolicy], Built]) -> Callable[[int], Built]:
    """Return what `build` makes of the policy at each step, built anew only when that switches."""
    from_stage = lru_cache(maxsize=1)(lambda stage: build(policy.at(stage)))
    return lambda step: from_stage(policy.last_switch(step))
