"""`certify`: sample a simulator until the bounds at the start are narrow enough.

The bounds are those of `learn`. They hold at every log length at once, however each pair was
chosen, so looking after every round and stopping on the width cost no confidence.
"""

import logging
import warnings
from collections.abc import Iterator
from concurrent.futures import Executor
from dataclasses import dataclass, fields
from itertools import count
from math import ceil

import numpy as np
import polars as pl

from certmdp.errors import ConvergenceWarning, InputError
from certmdp.model.arguments import whole_number
from certmdp.model.distributions import real_number
from certmdp.model.objectives import Objective
from certmdp.offline.known import Known
from certmdp.offline.learned import Learned
from certmdp.online import tapes
from certmdp.online.batches import Samples, seek
from certmdp.online.inquiry import Inquiry, Look
from certmdp.online.jobs import check_executor
from certmdp.online.simulators import Environment
from certmdp.online.task import Seed, stream

_FIRST_ROUND = 128
_LEAST_GROWTH, _MOST_GROWTH = 0.05, 1.0  # of the steps so far, in one round
_logger = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Certified(Learned):
    """A `Learned` that took so many `steps`. `converged` says whether the width was reached.

    `history` has the `steps`, and the `lower` and `upper` bound at the start, after each round.
    `baseline_is_random` says that none was declared, so that `practice` is for acting at random.
    `interrupted` says that Ctrl-C ended it early.
    """

    steps: int
    history: pl.DataFrame
    baseline_is_random: bool
    interrupted: bool


def certify(
    env: Environment,
    objective: Objective,
    *,
    known: Known | None = None,
    width: float = 0.05,
    confidence: float = 0.95,
    max_steps: float = 10**8,
    seed: Seed = 0,
    minimize: bool = False,
    executor: Executor | None = None,
) -> Certified:
    """Sample an `MDP` or a Gymnasium environment until the start's bounds are within `width`.

    The simulator is only reset and stepped. An `MDP` states its pairs, start and reward range, but
    never its probabilities. After `max_steps` the bounds are still valid, but `converged` is False
    and there is a warning. So it is after Ctrl-C, which drops only the round under way. An
    `executor` shares out the steps, and does not change the result.
    """
    if not 0 < real_number(width, "width") < np.inf:
        raise InputError(f"width is {width}. Give a finite number above 0.")
    max_steps = whole_number(max_steps, "max_steps")
    check_executor(executor)
    inquiry = Inquiry(env, objective, known, width, confidence, minimize)
    latest, history, interrupted = None, {}, False
    try:
        for latest in _rounds(env, inquiry, width, max_steps, seed, executor):
            steps, look = latest
            history[steps] = look.start
    except KeyboardInterrupt:  # a round builds its own objects, so the one before is still whole
        interrupted = True
    if latest is None:
        raise KeyboardInterrupt

    steps, look = latest
    look = look if look.width <= width else look.settling()
    history[steps] = look.start
    baseline_is_random = look.study.known.baseline is None
    learned, converged = look.result(), bool(look.width <= width)
    if not converged:
        cause = "The sampling was interrupted." if interrupted else "Raise max_steps or width."
        message = (
            f"The bounds are valid, but {look.width:.3g} wide after {steps:,} steps, where "
            f"{width:g} was asked. {cause} {learned.advice or ''}"
        )
        warnings.warn(message.rstrip(), ConvergenceWarning, stacklevel=2)
    parts = {field.name: getattr(learned, field.name) for field in fields(learned)}
    parts |= {"objective": objective, "converged": converged, "steps": steps}
    rows = [(taken, *bounds) for taken, bounds in history.items()]
    parts["history"] = pl.DataFrame(rows, ["steps", "lower", "upper"], orient="row")
    return Certified(**parts, baseline_is_random=baseline_is_random, interrupted=interrupted)


def _rounds(
    env: Environment,
    inquiry: Inquiry,
    width: float,
    max_steps: int,
    seed: Seed,
    executor: Executor | None,
) -> Iterator[tuple[int, Look]]:
    """Yield the steps so far and their bounds, until those are narrow or the steps are spent."""
    space = inquiry.space
    samples = Samples.of(tapes.blank(0), space.n_states)
    shares, steps = np.append(np.ones(space.n_choices), 0.0), _FIRST_ROUND
    for number in count():
        steps = min(steps, max_steps - samples.steps)
        samples = seek(env, space, samples, shares, steps, stream(seed, number), executor)
        look = inquiry.look(samples)
        yield samples.steps, look
        if look.width <= width or samples.steps == max_steps:
            return
        _logger.info("%s steps: the width is %.3g", f"{samples.steps:,}", look.width)
        shares, steps = look.shares(), next_round(samples.steps, look.width / width)


def next_round(steps: int, excess: float) -> int:
    """Return how many steps to add. Widths fall as 1/n at best, so this seldom overshoots."""
    return ceil(steps * min(max(excess - 1, _LEAST_GROWTH), _MOST_GROWTH))
