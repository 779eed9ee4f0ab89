"""The joint law p(s', r | s, a), kept as the user gave it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from fractions import Fraction
from typing import Self

import numpy as np

from certmdp.errors import InputError
from certmdp.kernels.arrays import (
    Flags,
    Floats,
    Indices,
    Integers,
    flags,
    floats,
    gather,
    indices,
    numbers,
    offsets,
    owner,
    owners,
)
from certmdp.kernels.rows import SHORTEST_RUN, PointRows, mean_rewards
from certmdp.model.distributions import Namer, check_distributions, check_rewards, normalised
from certmdp.model.space import Space
from certmdp.model.uncertainty import Uncertainty, check_reward_intervals, checked_intervals

MOST_TRANSITIONS = 2**31 - 1  # offsets, and the chains built from them, must fit in 32 bits


def check_size(transitions: int) -> None:
    if transitions > MOST_TRANSITIONS:
        raise InputError(f"A model may have at most {MOST_TRANSITIONS:,} transitions.")


@dataclass(frozen=True, eq=False)
class Law:
    """The outcomes of every choice: those of choice c run from `choice_ptr[c]` to the next.

    A successor may repeat within a choice. Nothing is merged or normalised, so no rounding stands
    between the user's numbers and the bounds. `reward` has one entry per choice or, if it is longer
    than that, one per outcome. `terminated` marks the outcomes that end the episode, if any do.
    `typed` maps a double to the number it was typed as, where its shortest decimal is another.
    With `uncertainty`, this law is just one of those that nature may choose.
    """

    choice_ptr: Indices
    successor: Indices
    probability: Floats
    reward: Floats
    terminated: Flags | None = None
    typed: Mapping[float, Fraction] = field(default_factory=dict)
    uncertainty: Uncertainty | None = None
    _scaled: tuple[Floats, Floats] | None = None  # some probabilities, and the same normalised
    _ascending: Indices | None = None  # some successors, if they rise strictly within every row

    @property
    def n_choices(self) -> int:
        return len(self.choice_ptr) - 1

    @property
    def pays_by_outcome(self) -> bool:
        return len(self.reward) != self.n_choices

    def outcome_rewards(self) -> Floats:
        """Return the reward of each outcome."""
        if self.pays_by_outcome:
            return self.reward
        return np.repeat(self.reward, np.diff(self.choice_ptr))

    def probability_ends(self) -> tuple[Floats, Floats]:
        """Return the ends of each outcome's interval; without intervals, its probability twice."""
        sets = self.uncertainty
        if sets is None or sets.low is None or sets.high is None:
            return self.probability, self.probability
        return sets.low, sets.high

    def reward_ends(self) -> tuple[Floats, Floats]:
        """Return the least and the greatest reward of each outcome."""
        sets = self.uncertainty
        if sets is None or sets.reward_low is None or sets.reward_high is None:
            reward = self.outcome_rewards()
            return reward, reward
        return sets.reward_low, sets.reward_high

    def may_pay(self) -> Flags:
        """Mark the outcomes whose reward need not be 0."""
        low, high = self.reward_ends()
        return flags((low != 0) | (high != 0))

    def unpaid(self) -> Self:
        """Return the law with every reward 0."""
        sets = self.uncertainty
        sets = sets and replace(sets, reward_low=None, reward_high=None).without_points()
        return replace(self, reward=floats(np.zeros(self.n_choices)), uncertainty=sets)

    def checked(self, space: Space, locate: Namer | None = None) -> Self:
        """Refuse what is not a law, and drop outcomes of probability 0.

        `locate` says where in a file an outcome came from. Where there are intervals,
        probabilities or rewards that do not fit them, such as NaN, are replaced by ones that do.
        If the intervals are all points, the law is known.
        """

        def name_choice(choice: int) -> str:
            begin, end = self.choice_ptr[choice : choice + 2]
            place = f"{locate(int(begin))}: " if locate and begin < end else ""
            return place + space.describe(choice)

        def name_outcome(outcome: int) -> str:
            place = f"{locate(outcome)}: " if locate else ""
            pair = space.describe(owner(self.choice_ptr, outcome))
            return f"{place}{pair}, next state {space.states[self.successor[outcome]]!r}"

        law = self
        if (sets := self.uncertainty) is not None:
            if sets.low is not None and sets.high is not None:
                low, inside, high = checked_intervals(
                    self.choice_ptr,
                    sets.low,
                    self.probability,
                    sets.high,
                    name_outcome,
                    name_choice,
                )
                law = replace(
                    law, probability=inside, uncertainty=replace(sets, low=low, high=high)
                )
            if sets.reward_low is not None and sets.reward_high is not None:
                check_reward_intervals(sets.reward_low, sets.reward_high, name_outcome)
                given, (low, high) = self.outcome_rewards(), self.reward_ends()
                inside = np.where((low <= given) & (given <= high), given, low / 2 + high / 2)
                law = replace(law, reward=floats(inside))
        sums = check_distributions(law.choice_ptr, law.probability, name_outcome, name_choice)
        check_rewards(law.reward, name_outcome if law.pays_by_outcome else name_choice)
        if not law.probability.all():
            possible = np.flatnonzero(law.probability)
            choice_ptr = indices(np.searchsorted(possible, self.choice_ptr))
            law = law._select(choice_ptr, possible, slice(None))
        scaled = normalised(law.choice_ptr, law.probability, sums)
        law = replace(law, _scaled=(law.probability, scaled))
        if len(law.successor) >= SHORTEST_RUN * law.n_choices and law._successors_rise():
            law = replace(law, _ascending=law.successor)
        if law.pays_by_outcome:
            leading = law.reward[law.choice_ptr[:-1]]
            if np.array_equal(np.repeat(leading, np.diff(law.choice_ptr)), law.reward):
                law = replace(law, reward=floats(leading))
        if law.terminated is not None and not law.terminated.any():
            law = replace(law, terminated=None)
        return replace(law, uncertainty=law.uncertainty and law.uncertainty.without_points())

    def merged(self) -> Self:
        """Return the law in which outcomes that are alike in every way are one."""
        assert self.uncertainty is None  # each outcome has its own interval
        if self._successors_rise():
            return self
        choice, reward = owners(self.choice_ptr), self.outcome_rewards()
        ends = np.zeros(len(choice), bool) if self.terminated is None else self.terminated
        keys = (reward, ends, self.successor, choice)
        order = np.lexsort(keys)
        differs = np.any([key[order][1:] != key[order][:-1] for key in keys], axis=0)
        groups = np.flatnonzero(np.concatenate([[True], differs, [True]]))
        parts = self.probability[order]
        probability = np.add.reduceat(parts, groups[:-1])
        for group in np.flatnonzero(np.diff(groups) > 3):  # keeps every sum within two roundoffs
            probability[group] = math.fsum(parts[groups[group] : groups[group + 1]])
        heads = order[groups[:-1]]
        law = self._select(offsets(np.bincount(choice[heads])), heads, slice(None))
        return replace(law, probability=floats(probability))

    def of_choices(self, choices: Integers) -> Self:
        """Return the law of these choices alone."""
        return self._select(*gather(self.choice_ptr, choices), choices)

    def rows(self, end: int) -> PointRows:
        """Return the rows that kernels read, with terminating outcomes leading to node `end`."""
        if self._scaled and self._scaled[0] is self.probability:
            probability = self._scaled[1]
        else:
            probability = normalised(self.choice_ptr, self.probability)
        reward = size = numbers(self.reward)
        if self.pays_by_outcome:
            reward, size = mean_rewards(self.choice_ptr, probability, self.reward)
        successor = self.successor
        if self.terminated is not None:
            successor = indices(np.where(self.terminated, end, successor))
        ascending = successor is self._ascending
        return PointRows(self.choice_ptr, successor, probability, reward, size, ascending)

    def _successors_rise(self) -> bool:
        rising = np.ones(len(self.successor) + 1, bool)
        np.greater(self.successor[1:], self.successor[:-1], out=rising[1:-1])
        rising[self.choice_ptr] = True
        return bool(rising.all())

    def _select(self, choice_ptr: Indices, outcomes: Integers, choices: Integers | slice) -> Self:
        return type(self)(
            choice_ptr,
            indices(self.successor[outcomes]),
            floats(self.probability[outcomes]),
            floats(self.reward[outcomes if self.pays_by_outcome else choices]),
            None if self.terminated is None else flags(self.terminated[outcomes]),
            self.typed,
            self.uncertainty and self.uncertainty.selected(outcomes),
        )


def law_of_outcomes(
    space: Space,
    choice: Integers,
    successor: Integers,
    probability: Floats,
    reward: Floats,
    terminated: Flags | None = None,
    locate: Namer | None = None,
    uncertainty: Uncertainty | None = None,
) -> Law:
    """Return the checked law of outcomes listed in any order, each with its choice."""
    order = np.argsort(choice, kind="stable")
    law = Law(
        offsets(np.bincount(choice, minlength=space.n_choices)),
        indices(successor[order]),
        floats(probability[order]),
        floats(reward[order]),
        None if terminated is None else flags(terminated[order]),
        uncertainty=uncertainty and uncertainty.selected(order),
    )
    return law.checked(space, (lambda outcome: locate(int(order[outcome]))) if locate else None)
