"""The steps of a log, as tapes that an agent can learn from."""

import warnings
from collections.abc import Iterator

import numpy as np
import polars as pl

from certmdp.errors import InputError
from certmdp.kernels.arrays import Flags
from certmdp.kernels.interaction import Tape
from certmdp.model.arguments import whole_number
from certmdp.model.labels import MISSING
from certmdp.model.space import Space
from certmdp.offline.log import Log, read_log
from certmdp.offline.tally import STEP, Tally
from certmdp.online import tapes
from certmdp.online.simulators import Environment, task_of
from certmdp.online.task import Seed, Task, stream
from certmdp.tables import TableSource

_MOST_STEPS = 10**8


def logged_tapes(
    source: Log | TableSource, env: Environment, passes: int, seed: Seed
) -> tuple[Task, Iterator[Tape]]:
    """Return the task, and a tape for each pass over each of the log's sources."""
    passes, generator = whole_number(passes, "passes"), np.random.default_rng(stream(seed, 1))
    log = source if isinstance(source, Log) else read_log(source)
    counts = log.counts.filter(pl.col("count") > 0)
    if len(unpaid := counts.filter(pl.col("reward").is_nan())):
        raise InputError(f"{log.where(unpaid['row'][0])} has no reward. Log one for every step.")
    if len(log) > _MOST_STEPS:
        raise InputError(
            f"{log.name} has over {_MOST_STEPS:,} steps. Use learn, which counts them."
        )
    if env is None:
        pairs = counts["state"].to_numpy(), counts["action"].to_numpy()
        task = Task(Space.of_pairs(log.states, log.actions, *pairs), None)
    else:
        task = task_of(env)
    parts = [_tape(tally, task, env is not None) for tally in log.sources]

    def each_pass() -> Iterator[Tape]:
        for _ in range(passes):
            for tape, is_ordered in parts:
                order = slice(None) if is_ordered else generator.permutation(len(tape.state))
                yield Tape._make(column[order] for column in tape)

    return task, each_pass()


def _tape(tally: Tally, task: Task, knows_terminals: bool) -> tuple[Tape, bool]:
    """Return one source's usable steps, and whether they are in their order."""
    try:
        steps, is_ordered = tally.one_by_one(), True
    except InputError:  # it has counts, or no longer reads as it did
        counted = tally.steps.sort(STEP)
        repeats = counted["count"].to_numpy().astype(np.int64)
        steps, is_ordered = counted[np.repeat(np.arange(len(counted)), repeats)], False
    space = task.space
    states = np.array(
        [*(space.states.require(each, tally.name) for each in tally.states.labels), 0]
    )
    actions = np.array([space.actions.find(each) for each in tally.actions.labels])
    state, action, successor, reward, terminated = (steps[name].to_numpy() for name in STEP)
    choice = space.find_choices(states[state], actions[action])
    if (absent := choice == MISSING).any():
        step = int(absent.argmax())
        where = f"{tally.name}, row {steps['row'][step]}"
        raise space.lacks(states[state[step]], tally.actions[action[step]], where)
    is_seen, has_no_action = successor != MISSING, space.is_terminal[states[successor]]
    # Without a model, a state that has no logged action may only be where the log was cut off.
    ends: Flags = terminated | (is_seen & has_no_action & knows_terminals)
    usable = ends | (is_seen & ~has_no_action)
    if left_out := np.count_nonzero(is_seen & ~usable):
        warnings.warn(
            f"{tally.name}: left out {left_out:,} step(s) into states that have no logged action. "
            "If those end the episode, mark the steps as terminated.",
            stacklevel=4,
        )
    columns = states[state], choice, reward, states[successor], ends, np.zeros_like(ends)
    tape = tapes.of_columns(*(column[usable] for column in columns))
    task.check_rewards(tape)
    return tape, is_ordered
