"""`tolerable_error`: how wrong a model may be before a policy stops being good enough.

In any model of a set, the policy loses at most

    (the optimum with nature for the controller) - (the policy's value with nature against it).

The search returns only a radius at which solves certified that, or the robustness bound does.
"""

import math
import warnings
from collections.abc import Callable
from functools import cache
from typing import Any, Literal, get_args

import numpy as np

from certmdp.errors import ConvergenceWarning, InputError
from certmdp.model.arguments import not_negative
from certmdp.model.mdp import MDP, known_model
from certmdp.model.objectives import Average, Discounted, Objective, Reach
from certmdp.model.solution import Solution
from certmdp.model.sources.policy import PolicySource
from certmdp.solvers.known import evaluate, solve
from certmdp.theory.gaps import shortfall
from certmdp.theory.robustness import chain_size, span_of_rewards, tolerable_ratio

Kind = Literal["ratio", "relative", "absolute", "l1", "kl"]

_PRECISION = 1e-3  # of the radius, relatively
_SOLVER_SHARE = 1e-4  # of the loss, left to the width of each solve
_SMALLEST, _FIRST, _LARGEST, _STRIDE = 2.0**-60, 2.0**-4, 2.0**20, 16.0
_SAFELY = 1 - 1e-5  # far more than the few roundings in converting the robustness bound


def tolerable_error(
    mdp: MDP,
    policy: PolicySource,
    objective: Objective,
    *,
    loss: float,
    kind: Kind = "ratio",
    minimize: bool = False,
    time_limit: float | None = None,
    encoding: str = "utf-8",
) -> float:
    """Return the largest radius for `mdp.within` at which the policy is certified to be good.

    In every model of that set, it is within `loss` of optimal at the start. The radius errs on the
    small side, and is inf if no error can hurt. `time_limit` is for each of the few dozen solves.
    """
    known_model(mdp, "tolerable_error")
    if kind not in get_args(Kind):
        raise InputError(f"kind is {kind!r}. Use one of {', '.join(map(repr, get_args(Kind)))}.")
    loss = not_negative(loss, "loss")
    options: dict[str, Any] = {"minimize": minimize, "time_limit": time_limit}
    options |= {"rtol": 1e-12, "atol": _SOLVER_SHARE * loss}

    @cache
    def holds(radius: float, kind: str = kind) -> bool:
        uncertain = mdp.within(**{kind: radius})
        try:
            best = solve(uncertain, objective, nature="for", **options)
            worst = evaluate(uncertain, played.policy, objective, nature="against", **options)
        except InputError:  # the nominal model passed, so nature has made a total undefined
            return False
        return shortfall(best, worst).start.upper <= loss

    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # wide is safe
        played = evaluate(mdp, policy, objective, encoding=encoding, **options)
        if _cannot_lose(mdp, played, keeps_support=kind in ("ratio", "kl")):
            return math.inf
        least, _, most = shortfall(solve(mdp, objective, **options), played).start
        if least > loss:
            raise InputError(
                f"The policy already loses {least:.6g} in the model as given, more than the "
                f"{loss:g} allowed. Allow a larger loss, or give a better policy."
            )
        if most > loss:
            raise InputError(
                f"The policy may lose up to {most:.6g} in the model as given, so a loss of "
                f"{loss:g} cannot be certified. Allow a larger loss."
            )
        certain = _by_robustness(mdp, objective, (loss - most) / 2, kind)
        # An absolute error of 1 allows every row that any other set does.
        return _search(holds, certain, always_holds=lambda: holds(1.0, "absolute"))


def _cannot_lose(mdp: MDP, played: Solution, keeps_support: bool) -> bool:
    """Whether there is no other policy, or the policy's success depends on the support alone."""
    if np.diff(mdp.space.state_ptr).max() <= 1:
        return True
    is_sure = played.start.upper == 0 if played.minimize else played.start.lower == 1
    return keeps_support and isinstance(played.objective, Reach) and is_sure


def _search(holds: Callable[[float], bool], good: float, always_holds: Callable[[], bool]) -> float:
    """Stride to a radius that holds and one that does not, and bisect their logarithms."""
    bad = math.inf
    while good < _LARGEST and bad > max(good * (1 + _PRECISION), _SMALLEST):
        if bad == math.inf:
            if good >= 1 and always_holds():
                return math.inf
            radius = max(good * _STRIDE, _FIRST)
        else:
            radius = max(math.sqrt(good * bad), bad / _STRIDE)
        good, bad = (radius, bad) if holds(radius) else (good, radius)
    return math.inf if _LARGEST <= good < math.inf and always_holds() else good


def _by_robustness(mdp: MDP, objective: Objective, gap: float, kind: str) -> float:
    """Return a radius within which no policy's value moves by more than `gap`, with no solve."""
    states, gap = chain_size(mdp), gap * _SAFELY
    if isinstance(objective, Reach):
        ratio = tolerable_ratio(states=states + 1, gap=gap)
    elif isinstance(objective, Discounted | Average):
        discount = objective.discount if isinstance(objective, Discounted) else None
        # Where outcomes pay differently, each weight has one more factor: that of the outcome.
        by_outcome = mdp.law.pays_by_outcome
        ratio = tolerable_ratio(
            states=states + by_outcome,
            gap=gap * (1 - (discount or 0.0)),
            discount=None if by_outcome else discount,
            reward_span=span_of_rewards(mdp),
        )
    else:
        return 0.0
    if ratio == math.inf:  # the bound then holds whatever the supports
        return ratio
    relative = ratio / (1 + ratio)
    absolute = relative * float(mdp.rows.probability.min())
    radii = {"ratio": ratio, "relative": relative, "absolute": absolute, "l1": 2 * absolute}
    return _SAFELY * (radii | {"kl": 2 * absolute**2})[kind]  # by Pinsker's inequality
