"""The distances between two models, rounded up so that bounds built on them hold."""

import math
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from certmdp.kernels.arrays import Flags, Floats, Integers, owners, totals
from certmdp.kernels.rows import ROUNDOFF, UNDERFLOW
from certmdp.model.labels import Label
from certmdp.model.mdp import MDP
from certmdp.model.structure import END
from certmdp.theory.matching import matched
from certmdp.theory.robustness import may_end

_UP = 1 + 4 * ROUNDOFF  # covers one operation, and itself


class Distances(NamedTuple):
    """How two models differ. Repeated successors are added up, and termination is one, `END`.

    `differing` is a `(state, action, next_state)` that only one model allows, if there is any.
    `sup` is the largest |p - q|, and `total_variation` half the largest sum of those in a row.
    `ratio` is the largest max(p / q, q / p) - 1. `reward` is the largest gap in mean reward.
    """

    differing: tuple[Label, Label, Label] | None
    sup: float
    total_variation: float
    ratio: float
    reward: float

    @property
    def supports_agree(self) -> bool:
        return self.differing is None


def distances(a: MDP, b: MDP) -> Distances:
    """Return the distances between two known models, matched by their labels."""
    return Pair(a, matched(a, b)).distances


class Pair:
    """Two models over one space. A terminating outcome that enters `target` counts as arriving."""

    def __init__(self, first: MDP, second: MDP, target: Flags | None = None) -> None:
        self.models, self._space = (first, second), first.space
        self._lengths = [np.diff(mdp.law.choice_ptr) for mdp in self.models]
        self._keys = [_keys(mdp, target) for mdp in self.models]

    @cached_property
    def distances(self) -> Distances:
        space = self._space
        keys, slots = np.unique(np.concatenate(self._keys), return_inverse=True)
        choice, successor = np.divmod(keys, space.n_states + 1)
        p, q = (
            totals(slot, mdp.rows.probability, len(keys))
            for mdp, slot in zip(self.models, np.split(slots, [len(self._keys[0])]), strict=True)
        )
        # In a row of k, normalising and adding up cost at most 3k roundoffs.
        is_sure = np.bincount(choice, minlength=space.n_choices) == 1
        is_open = ~(is_sure | self._same_rows(with_rewards=False))[choice]
        error = ((3.0 * np.add(*self._lengths) + 8) * ROUNDOFF)[choice]
        high, low = np.maximum(p, q) * (1 + error) + UNDERFLOW, np.minimum(p, q) - UNDERFLOW
        gaps = np.where(is_open, high - low, 0.0)
        variation = totals(choice, gaps * (1 + error), space.n_choices) / 2
        differing = None
        if (lone := np.flatnonzero((p == 0) | (q == 0))).size:
            at, to = choice[lone[0]], successor[lone[0]]
            arrival = space.states[to] if to < space.n_states else END
            differing = space.states[space.state[at]], space.actions[space.action[at]], arrival
        least, most = self._reward_hull
        return Distances(
            differing,
            min(_largest(gaps), 1.0),
            min(_largest(variation), 1.0),
            _largest_ratio(high[is_open], low[is_open]),
            _largest((most - least)[self._rewards_differ]),
        )

    @cached_property
    def reward_span(self) -> float:
        """The lesser of the models' spans of mean rewards. A run that has ended earns 0."""
        ended = np.zeros(int(any(map(may_end, self.models))))
        return float(
            min(np.ptp(np.concatenate([*ends, ended])) for ends in self._mean_rewards) * _UP
        )

    def reward_ratio(self, counted: Flags) -> float:
        """Return the ratio distance of these choices' mean rewards; inf if their signs differ."""
        least, most = (end[counted] for end in self._reward_hull)
        if (least < 0).any():
            least, most = -most, -least
        if (least < 0).any():
            return math.inf
        differ = self._rewards_differ[counted]
        return _largest_ratio(most[differ], least[differ])

    @cached_property
    def _mean_rewards(self) -> list[tuple[Floats, Floats]]:
        """For each model, bounds on the mean reward of each choice."""
        bounds = []
        for mdp, length in zip(self.models, self._lengths, strict=True):
            paid, rows = mdp.law.outcome_rewards(), mdp.rows
            least, most = (
                end.reduceat(paid, rows.choice_ptr[:-1]) for end in (np.minimum, np.maximum)
            )
            error = (length + 4.0) * (4 * ROUNDOFF) * rows.reward_size
            low, high = (np.clip(rows.reward + side * error, least, most) for side in (-1, 1))
            bounds.append((low, high))
        return bounds

    @cached_property
    def _reward_hull(self) -> tuple[Floats, Floats]:
        lows, highs = zip(*self._mean_rewards, strict=True)
        return np.minimum(*lows), np.maximum(*highs)

    @cached_property
    def _rewards_differ(self) -> Flags:
        return np.less(*self._reward_hull) & ~self._same_rows(with_rewards=True)

    def _same_rows(self, *, with_rewards: bool) -> Flags:
        """Mark the choices given by the very same numbers, which no rounding can set apart."""
        same: Flags = np.equal(*self._lengths)
        listed = []
        for mdp, keys, length in zip(self.models, self._keys, self._lengths, strict=True):
            columns = [*[mdp.law.outcome_rewards()] * with_rewards, mdp.law.probability, keys]
            order = _sorting(columns)[np.repeat(same, length)]
            listed.append([column[order] for column in columns])
        differs = np.any(list(map(np.not_equal, *listed)), axis=0)
        same[np.repeat(np.flatnonzero(same), self._lengths[0][same])[differs]] = False
        return same


def _keys(mdp: MDP, target: Flags | None) -> Integers:
    """Number each outcome by its choice and its successor."""
    law, successor = mdp.law, mdp.rows.successor
    if target is not None:
        successor = np.where(target[law.successor], law.successor, successor)
    return owners(law.choice_ptr).astype(np.int64) * (mdp.n_states + 1) + successor


def _sorting(columns: list[Any]) -> Integers:
    """Do what `np.lexsort` does, quickly where the last column is nearly in order with few ties."""
    order = np.argsort(columns[-1], kind="stable")
    repeats = np.flatnonzero(np.diff(columns[-1][order]) == 0)
    tied = np.zeros(len(order), bool)
    tied[repeats] = tied[repeats + 1] = True
    order[tied] = order[tied][np.lexsort([column[order[tied]] for column in columns])]
    return order


def _largest(values: Floats) -> float:
    return float(values.max(initial=0.0) * _UP)


def _largest_ratio(high: Floats, low: Floats) -> float:
    if (low <= 0).any():
        return math.inf
    with np.errstate(over="ignore"):
        return _largest((high - low) * _UP / low)
