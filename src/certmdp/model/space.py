"""The states of a model, and the actions that each of them has."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from certmdp.errors import InputError, did_you_mean
from certmdp.imports import pl
from certmdp.kernels.arrays import (
    Flags,
    Floats,
    Indices,
    Integers,
    flags,
    floats,
    indices,
    offsets,
    owner,
    owners,
)
from certmdp.model.distributions import check_distributions, real_numbers
from certmdp.model.labels import MISSING, Label, LabelIndex, several


class Start(NamedTuple):
    """A start distribution: the states that have positive weight, and their weights as given."""

    states: Indices
    weights: Floats


@dataclass(frozen=True, eq=False)
class Space:
    """States and their choices, which are the state-action pairs, numbered state by state.

    State s has the choices from `state_ptr[s]` up to `state_ptr[s + 1]`, and is terminal if there
    are none. Choice c is the action `actions[action[c]]`.
    """

    states: LabelIndex
    actions: LabelIndex
    state_ptr: Indices
    action: Indices

    @classmethod
    def numbered(cls, states: LabelIndex, state_ptr: Indices) -> Self:
        """Return the space that numbers each state's actions from 0."""
        action = np.arange(state_ptr[-1], dtype=np.uint32) - state_ptr[owners(state_ptr)]
        actions = LabelIndex("action", range(int(np.diff(state_ptr).max())))
        return cls(states, actions, state_ptr, indices(action))

    @classmethod
    def of_pairs(
        cls, states: LabelIndex, actions: LabelIndex, state: Integers, action: Integers
    ) -> Self:
        """Return the space of these pairs, each state's actions in order of first appearance."""
        pairs = pl.DataFrame({"state": state, "action": action}).unique(maintain_order=True)
        pairs = pairs.sort("state", maintain_order=True)
        lengths = np.bincount(pairs["state"].to_numpy(), minlength=len(states))
        return cls(states, actions, offsets(lengths), indices(pairs["action"].to_numpy()))

    @property
    def n_states(self) -> int:
        return len(self.states)

    @property
    def n_choices(self) -> int:
        return len(self.action)

    @cached_property
    def state(self) -> Indices:
        """The state of each choice."""
        return owners(self.state_ptr)

    @cached_property
    def is_terminal(self) -> Flags:
        return flags(self.state_ptr[:-1] == self.state_ptr[1:])

    def actions_of(self, state: int) -> tuple[Label, ...]:
        codes = self.action[self.state_ptr[state] : self.state_ptr[state + 1]]
        return tuple(self.actions[code] for code in codes)

    def describe(self, choice: int) -> str:
        """Name a choice in a message."""
        state = self.states[owner(self.state_ptr, choice)]
        return f"state {state!r}, action {self.actions[self.action[choice]]!r}"

    def find_choices(self, state: Integers, action: Integers) -> NDArray[np.int64]:
        """Return the choice for each pair of a state's and an action's number, or `MISSING`."""
        if not self.n_choices:
            return np.full(len(state), MISSING)
        keys, order = self._sorted_keys
        wanted = state.astype(np.int64) * len(self.actions) + action
        place = np.minimum(np.searchsorted(keys, wanted), len(keys) - 1)
        return np.where((keys[place] == wanted) & (action != MISSING), order[place], MISSING)

    def choice(self, state: Label, action: Label, where: str) -> int:
        """Return the choice with these labels, or refuse it as found at `where`."""
        position = self.states.require(state, where)
        found = self.find_choices(np.array([position]), np.array([self.actions.find(action)]))
        if found[0] == MISSING:
            raise self.lacks(position, action, where)
        return int(found[0])

    def lacks(self, state: int, action: Label, where: str) -> InputError:
        """Return the refusal of an action that this state does not have."""
        present = self.actions_of(state)
        listed = f" Use one of {', '.join(map(repr, present[:10]))}."
        remedy = did_you_mean(action, present) or (listed if present else " It is terminal.")
        return InputError(
            f"{where}: state {self.states[state]!r} has no action {action!r}.{remedy}"
        )

    def find_states(
        self, target: Label | Iterable[Label], sets: Mapping[str, Indices], where: str
    ) -> Flags:
        """Mark one of the named sets, a state, or the union of several of either."""
        is_label = isinstance(target, tuple) and self.states.find(target) != MISSING
        labels = (target,) if is_label else several(target)
        if not labels:
            raise InputError(f"{where}: it is empty. Name a state, or a set of states.")
        marked = np.zeros(self.n_states, bool)
        for label in labels:
            if isinstance(label, str) and label in sets:
                marked[sets[label]] = True
            elif sets and self.states.find(label) == MISSING:
                names = f" The sets are {', '.join(map(repr, islice(sets, 20)))}."
                raise InputError(
                    f"{where}: there is no state or set of states {label!r}."
                    f"{did_you_mean(label, sets)}{names}"
                )
            else:
                marked[self.states.require(label, where)] = True
        return marked

    def read_start(self, start: object) -> Start:
        """Read a state, a mapping from states to probabilities, or one probability per state."""
        if isinstance(start, Mapping):
            states = np.array([self.states.require(label, "start") for label in start], np.int64)
            weights = real_numbers(list(start.values()), "start", dimensions=1)
        elif isinstance(start, list | np.ndarray) and np.ndim(start) == 1:
            states, weights = np.arange(self.n_states), real_numbers(start, "start", dimensions=1)
            if len(weights) != self.n_states:
                raise InputError(
                    f"start: got {len(weights)} probabilities for {self.n_states} states. "
                    "Give one per state, a single state, or {state: probability}."
                )
        else:
            states = np.array([0 if start is None else self.states.require(start, "start")])
            weights = np.ones(1)
        check_distributions(
            offsets([len(weights)]),
            weights,
            name_entry=lambda entry: f"start, state {self.states[states[entry]]!r}",
            name_row=lambda _: "start",
        )
        return Start(indices(states[weights > 0]), floats(weights[weights > 0]))

    @cached_property
    def _sorted_keys(self) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        keys = self.state.astype(np.int64) * len(self.actions) + self.action
        order = np.argsort(keys, kind="stable")
        return keys[order], order
