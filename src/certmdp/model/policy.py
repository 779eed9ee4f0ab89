"""Policies, as read-only mappings over the non-terminal states."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import islice
from numbers import Integral
from typing import Any, NamedTuple, Self, cast

import numpy as np

from certmdp.errors import InputError
from certmdp.imports import pl
from certmdp.kernels.arrays import Floats, Indices, Integers, indices
from certmdp.model.display import Displayed
from certmdp.model.labels import MISSING, Label
from certmdp.model.space import Space

_MOST_SHOWN = 10


@dataclass(frozen=True, eq=False, repr=False)
class _StateMapping(Mapping[Label, Any], Displayed):
    space: Space

    @abstractmethod
    def _decision(self, state: int) -> Any: ...

    @abstractmethod
    def decisions(self) -> pl.DataFrame: ...

    def table(self) -> pl.DataFrame:
        """Return `state, action`, with `probability` if it is randomised. It reads back."""
        rows = self.decisions()
        states = self.space.states.column("state", rows["position"].to_numpy())
        return rows.select(states, pl.exclude("position"))

    def at(self, step: int) -> AnyPolicy:
        """Return the policy for this step, counted from 0."""
        return cast(AnyPolicy, self)

    def last_switch(self, step: int) -> int:
        """Return the step since which the policy has been as it is at this one."""
        return 0

    def __getitem__(self, label: Label) -> Any:
        state = self.space.states.find(label)
        if state == MISSING or self.space.is_terminal[state]:
            raise KeyError(label)
        return self._decision(state)

    def __iter__(self) -> Iterator[Label]:
        return map(self.space.states.__getitem__, np.flatnonzero(~self.space.is_terminal).tolist())

    def __len__(self) -> int:
        return int(np.count_nonzero(~self.space.is_terminal))

    def __repr__(self) -> str:
        shown = [f"{state!r}: {self[state]!r}" for state in islice(self, _MOST_SHOWN)]
        if len(self) > _MOST_SHOWN:
            shown.append(f"... {len(self) - _MOST_SHOWN:,} more")
        return f"{type(self).__name__}({{{', '.join(shown)}}})"


@dataclass(frozen=True, eq=False, repr=False)
class Policy(_StateMapping):
    """A mapping from state to action. `choice` means nothing at a terminal state."""

    choice: Indices

    def _decision(self, state: int) -> Label:
        return self.space.actions[self.space.action[self.choice[state]]]

    @property
    def weight(self) -> Floats:
        """The probability of each choice in its state."""
        weight = np.zeros(self.space.n_choices)
        weight[self.choice[~self.space.is_terminal]] = 1.0
        return weight

    def decisions(self) -> pl.DataFrame:
        """Return the action of each non-terminal state, beside the state's `position`."""
        active = np.flatnonzero(~self.space.is_terminal)
        action = self.space.actions.column("action", self.space.action[self.choice[active]])
        return pl.DataFrame({"position": active, "action": action})


class Switches(NamedTuple):
    """From `step` on, `state` plays `choice`. The steps are in order."""

    step: Integers
    state: Integers
    choice: Integers

    @classmethod
    def of(cls, changes: list[tuple[int, Integers, Integers]]) -> Self:
        """Join up the states that change at each step, and their new choices."""
        steps = np.repeat([step for step, _, _ in changes], [len(each[1]) for each in changes])
        none = np.zeros(0, np.int64)
        return cls(
            steps.astype(np.int64),
            np.concatenate([none, *(states for _, states, _ in changes)]),
            np.concatenate([none, *(choices for _, _, choices in changes)]),
        )


@dataclass(frozen=True, eq=False, repr=False)
class StagedPolicy(Policy):
    """A policy over a horizon. As a mapping it gives the actions of step 0."""

    switches: Switches

    def at(self, step: int) -> Policy:
        """Return the policy for this step, counted from 0. After the last switch it stays put."""
        if not isinstance(step, Integral) or step < 0:
            raise InputError(f"The step is {step!r}. Give a whole number, counted from 0.")
        count = np.searchsorted(self.switches.step, step, side="right")
        latest_first = self.switches.state[:count][::-1]
        states, latest = np.unique(latest_first, return_index=True)
        choice = self.choice.copy()
        choice[states] = self.switches.choice[count - 1 - latest]
        return Policy(self.space, indices(choice))

    def last_switch(self, step: int) -> int:
        count = np.searchsorted(self.switches.step, step, side="right")
        return int(self.switches.step[count - 1]) if count else 0

    def table(self) -> pl.DataFrame:
        """Return `step, state, action`: every state at step 0, and after that the changes."""
        active = np.flatnonzero(~self.space.is_terminal)
        first = Switches(0 * active, active, self.choice[active])
        step, state, choice = map(np.concatenate, zip(first, self.switches, strict=True))
        action = self.space.actions.column("action", self.space.action[choice])
        return pl.DataFrame(
            [pl.Series("step", step), self.space.states.column("state", state), action]
        )


@dataclass(frozen=True, eq=False, repr=False)
class RandomisedPolicy(_StateMapping):
    """A mapping from state to `{action: probability}`. `weight` has one entry per choice."""

    weight: Floats

    def _decision(self, state: int) -> dict[Label, float]:
        weights = self.weight[self.space.state_ptr[state] : self.space.state_ptr[state + 1]]
        pairs = zip(self.space.actions_of(state), weights.tolist(), strict=True)
        return {action: weight for action, weight in pairs if weight}

    def decisions(self) -> pl.DataFrame:
        """Return each action played and its probability, beside the state's `position`."""
        played = np.flatnonzero(self.weight)
        return pl.DataFrame(
            {
                "position": self.space.state[played].astype(np.int64),
                "action": self.space.actions.column("action", self.space.action[played]),
                "probability": self.weight[played],
            }
        )


AnyPolicy = Policy | RandomisedPolicy


def stationary(policy: AnyPolicy) -> AnyPolicy:
    """Refuse a policy that changes with the step."""
    if isinstance(policy, StagedPolicy) and len(policy.switches.step):
        raise InputError(
            "The policy changes with the step, which suits only a Horizon. Pass policy.at(0)."
        )
    return policy
