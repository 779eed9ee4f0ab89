"""The action-replay process, whose optimal q is Q-learning's table (Watkins and Dayan, 1992).

Playing a at (s, N) scans the steps t < N that played a at s, newest first, and accepts each with
its learning rate c_t. That pays x_t and moves to (s_(t+1), t). If none is accepted, it pays
Q_1(s, a) and ends. Conditioning on the newest step gives Q-learning's update, so at any discount

    Q*((s, N), a) = Q_N(s, a).
"""

import math
from dataclasses import replace
from fractions import Fraction
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from certmdp.errors import InputError
from certmdp.kernels.arrays import (
    Floats,
    Indices,
    Integers,
    floats,
    gather,
    offsets,
    owners,
    segment_sums,
)
from certmdp.model.arguments import whole_number
from certmdp.model.fractions import as_double
from certmdp.model.mdp import MDP
from certmdp.theory.arguments import Number, positive, share
from certmdp.theory.large import decimal, precisely, rounded_up
from certmdp.theory.matrices import Outcomes, faithful_model
from certmdp.theory.trajectory import Trajectory, Visits

_MOST_OUTCOMES = 5_000_000


class LevelDrop(NamedTuple):
    """The `probability` prod(1 - c_t) that a move passes over some steps, and exp(-sum c_t)."""

    probability: Number
    bound: float


def action_replay(run: Trajectory) -> MDP:
    """Return the process of a run of T steps. It starts at level T + 1, where the first step did.

    Its states are `(state, level)`, by level and then by state, and last `"terminal"`. It has about
    T^2 / 2 transitions. For a run in fractions, `solve(..., exact=True)` gives the table exactly.
    """
    visits = Visits(run)
    if (size := visits.top * (visits.top // 2 + visits.n_pairs)) > _MOST_OUTCOMES:
        raise InputError(
            f"run has {visits.top - 1:,} steps, so its process has about {size:,} transitions, and "
            f"the limit is {_MOST_OUTCOMES:,}. Record fewer steps, or use replay_model."
        )
    pointer, visit, chance = _replayed(visits, np.arange(len(visits.time)))
    # A pair's row changes only when it is played, so most levels repeat the one below.
    levels, active = np.arange(1, visits.top + 1), visits.active.tolist()
    pointer, entries = gather(pointer, visits.newest(levels).ravel())
    visit, ended = visit[entries], visits.top * len(active)
    onward = (visits.time - 1) * len(active) + visits.successor
    successor = np.where(visits.successor < len(active), onward, ended)
    mdp = faithful_model(
        "run",
        [(state, level) for level in levels.tolist() for state in active],
        np.tile(visits.n_actions[active], visits.top),
        Outcomes(owners(pointer), successor[visit], chance[entries], visits.reward[visit]),
    )
    first = int(run.state[0]) if visits.top > 1 else active[0]
    return replace(mdp, initial=mdp.space.read_start({(first, visits.top): 1}))


def replay_model(run: Trajectory, *, level: int | None = None) -> MDP:
    """Return the process at one level, the last by default, with the levels forgotten.

    Its rows start at 0 and its rewards at Q_1, and both move at rate c_t towards what step t saw.
    What a row lacks leads to `"terminal"`. If the rates meet the Robbins-Monro conditions, it tends
    to the true model.
    """
    visits = Visits(run)
    pointer, visit, chance = _replayed(visits, visits.newest(np.array([visits.level(level)]))[0])
    mean, width = segment_sums(pointer, chance * visits.reward[visit]), len(visits.active) + 1
    keys, slot = np.unique((visits.pair * width + visits.successor)[visit], return_inverse=True)
    merged = np.zeros(len(keys), chance.dtype)
    np.add.at(merged, slot, chance)
    pair, successor = np.divmod(keys, width)
    outcomes = Outcomes(pair, successor, merged, mean[pair])
    return faithful_model("run", visits.active.tolist(), visits.n_actions[visits.active], outcomes)


def replay_model_bound(
    *, discount: Number, row_error: Number, reward_error: Number, reward_size: Number = 1
) -> float:
    """Return (e + g z W / (1 - g)) / (1 - g), a bound on the error of a model's optimal q.

    z is the largest L1 error of a row, e that of a mean reward, and W the largest true |reward|.
    """
    g = share(discount, "discount", or_zero=True)
    z = positive(row_error, "row_error", or_zero=True)
    e = positive(reward_error, "reward_error", or_zero=True)
    size = positive(reward_size, "reward_size", or_zero=True)
    return as_double((e + g * z * size / (1 - g)) / (1 - g), 1.0)


def level_drop(
    run: Trajectory, *, state: int, action: int, floor: int, level: int | None = None
) -> LevelDrop:
    """Return the chance that a move from `level` accepts none of the steps after `floor`."""
    visits, lowest = Visits(run), whole_number(floor, "floor", least=0)
    pair = visits.pairs(
        floats([whole_number(state, "state", least=0)]),
        floats([whole_number(action, "action", least=0)]),
    )
    is_between = (visits.time > lowest) & (visits.time < visits.level(level))
    rates = visits.rate[(visits.pair == pair) & is_between].tolist()
    probability, total = math.prod((1 - rate for rate in rates), start=visits.one), sum(rates)
    with precisely():
        return LevelDrop(probability, rounded_up((-decimal(Fraction(total))).exp()))


def safe_level(run: Trajectory, *, floor: int, moves: int, epsilon: Number) -> int | None:
    """Return a level above which any policy stays above `floor` for so many `moves`.

    That fails with probability at most `epsilon`, unless it replays the end of an episode. Each
    move gets a band of levels that no pair passes over with probability above epsilon / moves.
    If the run is too short to have them, return `None`.
    """
    visits, lowest, left = (
        Visits(run),
        whole_number(floor, "floor", least=0),
        whole_number(moves, "moves"),
    )
    allowed = share(epsilon, "epsilon") / left
    passing = dict.fromkeys(range(visits.n_pairs), visits.one)
    steps = np.argsort(visits.time)[visits.n_pairs + lowest :]
    pairs, rates = visits.pair[steps].tolist(), visits.rate[steps].tolist()
    for time, (pair, rate) in enumerate(zip(pairs, rates, strict=True), lowest + 1):
        if pair in passing:
            passing[pair] *= 1 - rate
            if passing[pair] <= allowed:
                del passing[pair]
        if not passing:
            if not (left := left - 1):
                return time
            passing = dict.fromkeys(range(visits.n_pairs), visits.one)
    return None


def _replayed(visits: Visits, newest: Integers) -> tuple[Indices, Integers, Floats]:
    """Scan back from each visit to its pair's first, and return the chance of accepting each."""
    lengths = newest + 1 - visits.pointer[visits.pair[newest]]
    pointer = offsets(lengths)
    visit = np.repeat(newest + pointer[:-1], lengths) - np.arange(pointer[-1])
    rejected = np.roll(1 - visits.rate[visit], 1)
    rejected[pointer[:-1]] = visits.one
    for begin, end in pairwise(pointer.tolist()):
        np.multiply.accumulate(rejected[begin:end], out=rejected[begin:end])
    return pointer, visit, rejected * visits.rate[visit]
