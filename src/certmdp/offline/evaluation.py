"""`evaluate`, for a model or a log."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, overload

from certmdp.model.mdp import MDP
from certmdp.model.objectives import Objective
from certmdp.model.solution import Solution
from certmdp.model.sources.policy import PolicySource
from certmdp.solvers import known

if TYPE_CHECKING:
    from certmdp.offline.learned import Learned
    from certmdp.offline.log import Log


@overload
def evaluate(mdp: MDP, policy: PolicySource, objective: Objective, **options: Any) -> Solution: ...
@overload
def evaluate(mdp: Log, policy: PolicySource, objective: Objective, **options: Any) -> Learned: ...
def evaluate(
    mdp: MDP | Log, policy: PolicySource, objective: Objective, **options: Any
) -> Solution:
    """Return bounds on the value of a given policy, in a model or by a `Log`.

    `policy` is `{state: action}`, `{state: {action: probability}}`, an array with an entry or a
    row of probabilities per state, or a table of `state, action` and optionally `probability` or
    `step`. The options are those of `solve` (and `encoding`) for a model, and of `learn` for a log.
    """
    if not isinstance(mdp, MDP):  # a known model should not wait for what logs need
        from certmdp.offline.learning import evaluate_from_log
        from certmdp.offline.log import Log

        if isinstance(mdp, Log):
            return evaluate_from_log(mdp, policy, objective, **options)
    return known.evaluate(mdp, policy, objective, **options)
