"""The Markov decision process."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from certmdp.errors import InputError
from certmdp.imports import pl
from certmdp.kernels.arrays import Flags, Indices, Integers, flags, indices, owners
from certmdp.kernels.graph import Edges
from certmdp.kernels.rows import PointRows
from certmdp.model.distributions import normalised
from certmdp.model.graph import Graph
from certmdp.model.labels import Label, several
from certmdp.model.law import Law
from certmdp.model.sources.csr import read_csr
from certmdp.model.sources.environment import read_environment
from certmdp.model.sources.function import MOST_EXPLORED, Actions, Outcomes, Terminal, explore
from certmdp.model.sources.matrices import read_matrices
from certmdp.model.space import Space, Start
from certmdp.model.uncertainty import Uncertainty

if TYPE_CHECKING:
    from certmdp.tables import TableSource

_ANY_SUCCESSOR: Any = object()  # None may be a state's label


class Outcome(NamedTuple):
    """One entry of the joint law p(s', r | s, a)."""

    next_state: Label
    probability: float
    reward: float
    terminated: bool = False


@dataclass(frozen=True, eq=False, repr=False)
class MDP:
    """An immutable, sparse, finite Markov decision process. Build one with a `from_` method.

    In each of them, `start` is a state, a mapping from states to probabilities, or an array with
    one probability per state. It defaults to the first state. A terminal state has no actions and
    is worth 0; any transitions given for it are ignored.
    """

    space: Space
    law: Law
    initial: Start
    state_sets: Mapping[str, Indices] = field(default_factory=dict)

    @classmethod
    def from_table(
        cls,
        table: TableSource,
        *,
        terminal: Iterable[Label] = (),
        start: object = None,
        encoding: str = "utf-8",
    ) -> Self:
        """Read a file or frame of `state, action, next_state, probability, reward`.

        Optional columns: `terminated` marks the outcomes that end the episode, and
        `start_probability` gives the start. A row that holds only a state declares it terminal.
        `probability_low, probability_high` and `reward_low, reward_high` give intervals.
        """
        from certmdp.model.sources.table import read_model_table

        space, law, declared_start = read_model_table(table, several(terminal), encoding)
        return cls(space, law, space.read_start(declared_start if start is None else start))

    @classmethod
    def from_csr(
        cls,
        state_ptr: ArrayLike,
        choice_ptr: ArrayLike,
        successor: ArrayLike,
        probability: ArrayLike,
        reward: ArrayLike,
        *,
        terminated: ArrayLike | None = None,
        start: object = None,
        states: Iterable[Label] | None = None,
        copy: bool = True,
    ) -> Self:
        """Build from offsets of states into choices, and of choices into transitions.

        `reward` has one entry per choice. A state with no choices is terminal. Without `copy`, the
        model may share `successor` and `probability` with the caller, who must not change them.
        """
        space, law = read_csr(
            state_ptr, choice_ptr, successor, probability, reward, terminated, states, copy
        )
        return cls(space, law, space.read_start(start))

    @classmethod
    def from_arrays(
        cls,
        P: Any,
        R: Any,
        axes: str = "sas",
        *,
        allowed: ArrayLike | None = None,
        terminal: Iterable[Label] = (),
        start: object = None,
        states: Iterable[Label] | None = None,
        actions: Iterable[Label] | None = None,
    ) -> Self:
        """Build from transitions indexed as `axes` says: "sas", "ass" or "ssa".

        `P` is a dense or sparse array of three axes, a list of sparse matrices along the first
        axis, or those matrices stacked. `R` is indexed by state, by state and action, or like `P`.
        `allowed[state, action]` says which actions exist. `states` and `actions` are labels.
        """
        space, law = read_matrices(P, R, axes, allowed, several(terminal), states, actions)
        return cls(space, law, space.read_start(start))

    @classmethod
    def from_gymnasium(cls, env: Any, *, start: object = None) -> Self:
        """Read the table `P` of a toy-text environment, and its start distribution.

        Termination stays with the transitions, so every state keeps its actions. A step limit is
        not part of the model.
        """
        space, law, declared_start = read_environment(env)
        return cls(space, law, space.read_start(declared_start if start is None else start))

    @classmethod
    def from_function(
        cls,
        outcomes: Outcomes,
        actions: Actions,
        start: object,
        *,
        terminal: Terminal | None = None,
        max_states: int = MOST_EXPLORED,
    ) -> Self:
        """Explore what is reachable from `start`. States and actions may be anything hashable.

        `outcomes(state, action)` gives `(next_state, probability, reward)`, with `terminated`
        after them if needed. `actions` is a function of the state, or one collection for all.
        `terminal` is a test on states, or a collection; a state with no actions is terminal too.
        """
        return cls(*explore(outcomes, actions, start, terminal=terminal, max_states=max_states))

    def within(
        self,
        *,
        relative: float | None = None,
        absolute: float | None = None,
        l1: float | None = None,
        kl: float | None = None,
        ratio: float | None = None,
    ) -> Self:
        """Return the model in which nature may replace each row p by any q near it.

        Give one of: `relative`, for |q - p| <= relative * p in each entry; `absolute`, for
        |q - p| <= absolute in each entry; `ratio`, for q / p and p / q <= 1 + ratio in each entry;
        `l1`, for sum |q - p| <= l1; `kl`, for KL(p || q) <= kl. No new outcome becomes possible.
        """
        radii = {"relative": relative, "absolute": absolute, "l1": l1, "kl": kl, "ratio": ratio}
        given = [(kind, radius) for kind, radius in radii.items() if radius is not None]
        if len(given) != 1:
            raise InputError(f"within needs exactly one of {', '.join(radii)}.")
        if self.is_uncertain:
            raise InputError("The model is uncertain already. Widen mdp.nominal instead.")
        law = self.law.merged()
        sets = Uncertainty.around(normalised(law.choice_ptr, law.probability), *given[0])
        return replace(self, law=replace(law, uncertainty=sets)) if given[0][1] else self

    @property
    def is_uncertain(self) -> bool:
        """Whether nature has a choice of laws. `outcomes` and the like then describe `nominal`."""
        return self.law.uncertainty is not None

    @property
    def nominal(self) -> Self:
        """The known model that `within` began with, or one inside the intervals."""
        return replace(self, law=replace(self.law, uncertainty=None))

    @property
    def n_states(self) -> int:
        return self.space.n_states

    @property
    def n_choices(self) -> int:
        """The number of state-action pairs."""
        return self.space.n_choices

    @property
    def n_transitions(self) -> int:
        """The number of outcomes of all choices together."""
        return len(self.law.successor)

    @cached_property
    def states(self) -> tuple[Label, ...]:
        """The labels of all states, terminal ones included."""
        return tuple(self.space.states.labels)

    @property
    def terminal(self) -> tuple[Label, ...]:
        """The labels of the terminal states."""
        return tuple(self.space.states[state] for state in np.flatnonzero(self.space.is_terminal))

    @property
    def start(self) -> dict[Label, float]:
        """The probability of each state that an episode can start in."""
        states, weights = self.initial
        labels = (self.space.states[state] for state in states)
        return dict(zip(labels, (weights / weights.sum()).tolist(), strict=True))

    @cached_property
    def reward_range(self) -> tuple[float, float]:
        """The least and the greatest reward of any outcome."""
        reward, sets = self.law.reward, self.law.uncertainty
        if sets and sets.reward_low is not None and sets.reward_high is not None:
            reward = np.append(sets.reward_low, sets.reward_high)
        return (float(reward.min()), float(reward.max())) if len(reward) else (0.0, 0.0)

    @cached_property
    def rows(self) -> PointRows:
        """The law as kernels read it. Terminating outcomes lead to an extra node, the last."""
        return self.law.rows(end=self.n_states)

    @cached_property
    def graph(self) -> Graph:
        """The support graph of `rows`. It has the extra node only if an outcome terminates."""
        state_ptr = self.space.state_ptr
        if self.law.terminated is not None:
            state_ptr = indices(np.append(state_ptr, state_ptr[-1]))
        return Graph(Edges(state_ptr, self.law.choice_ptr, self.rows.successor))

    def find_states(self, target: Label | Iterable[Label], where: str = "target") -> Flags:
        """Mark a named set of states, a state, or the union of several of either."""
        return self.space.find_states(target, self.state_sets, where)

    def ending_at(self, terminal: Label | Iterable[Label]) -> Self:
        """Return the model in which these states, or named sets of states, are terminal too."""
        return self.without_actions(np.flatnonzero(self.find_states(terminal, "terminal")))

    def without_actions(self, states: Integers) -> Self:
        """Return the model in which the states with these numbers are terminal too."""
        space = self.space
        kept = np.flatnonzero(~np.isin(space.state, states))
        state_ptr = indices(np.searchsorted(kept, space.state_ptr))
        space = replace(space, state_ptr=state_ptr, action=indices(space.action[kept]))
        return replace(self, space=space, law=self.law.of_choices(kept))

    @property
    def inert(self) -> Flags | None:
        """Marks the states where every action ends the episode on the spot, unpaid, if any may."""
        law, space = self.law, self.space
        if law.terminated is None:
            return None
        state = space.state[owners(law.choice_ptr)]
        matters = ~law.terminated | (law.successor != state) | law.may_pay()
        return flags(
            ~space.is_terminal & (np.bincount(state[matters], minlength=self.n_states) == 0)
        )

    def actions(self, state: Label) -> tuple[Label, ...]:
        """Return the actions that exist in a state."""
        return self.space.actions_of(self.space.states.require(state, "actions"))

    def outcomes(self, state: Label, action: Label) -> list[Outcome]:
        """Return the joint law p(s', r | s, a)."""
        law = self.law.of_choices(np.array([self.space.choice(state, action, "outcomes")]))
        ends = np.zeros(len(law.successor), bool) if law.terminated is None else law.terminated
        columns = (law.probability / law.probability.sum(), law.outcome_rewards(), ends)
        labels = (self.space.states[successor] for successor in law.successor)
        return list(map(Outcome, labels, *(column.tolist() for column in columns)))

    def transition(self, state: Label, action: Label) -> dict[Label, float]:
        """Return p(s' | s, a) for each possible s'."""
        law: dict[Label, float] = {}
        for outcome in self.outcomes(state, action):
            law[outcome.next_state] = law.get(outcome.next_state, 0.0) + outcome.probability
        return law

    def reward(self, state: Label, action: Label, next_state: Label = _ANY_SUCCESSOR) -> float:
        """Return the mean reward r(s, a), or r(s, a, s') given the next state."""
        if next_state is _ANY_SUCCESSOR:
            return float(self.rows.reward[self.space.choice(state, action, "reward")])
        label = self.space.states[self.space.states.require(next_state, "reward")]
        outcomes = [each for each in self.outcomes(state, action) if each.next_state == label]
        if not outcomes:
            raise InputError(
                f"State {state!r}, action {action!r} never leads to {next_state!r}, so that "
                "reward is undefined. Ask for a next state that transition() lists."
            )
        weights = [outcome.probability for outcome in outcomes]
        return float(np.average([outcome.reward for outcome in outcomes], weights=weights))

    def table(self) -> pl.DataFrame:
        """Return the joint law, with any intervals, as the table that `from_table` reads."""
        space, law, sets = self.space, self.law, self.law.uncertainty or Uncertainty()
        if sets.ball:
            raise InputError(
                f"A table cannot hold {sets}. Use mdp.nominal.table(), or write a .npz file."
            )
        numbers = {
            "probability": law.probability,
            "probability_low": sets.low,
            "probability_high": sets.high,
            "reward": law.outcome_rewards(),
            "reward_low": sets.reward_low,
            "reward_high": sets.reward_high,
        }
        choice = owners(law.choice_ptr)
        columns = [
            space.states.column("state", space.state[choice]),
            space.actions.column("action", space.action[choice]),
            space.states.column("next_state", law.successor),
            *(pl.Series(name, values) for name, values in numbers.items() if values is not None),
        ]
        if law.terminated is not None:
            columns.append(pl.Series("terminated", law.terminated))
        return pl.DataFrame(columns)

    def to_gymnasium(self, max_episode_steps: int | None = None) -> Any:
        """Return a Gymnasium environment that draws from this model, in numbers for its labels."""
        from certmdp.online.environment import ModelEnv

        return ModelEnv(self, max_episode_steps)

    def __repr__(self) -> str:
        sets = f", {self.law.uncertainty}" if self.is_uncertain else ""
        return (
            f"MDP({self.n_states:,} states, {self.n_choices:,} choices, "
            f"{self.n_transitions:,} transitions{sets})"
        )


def checked_model(mdp: object) -> MDP:
    """Refuse an argument that should have been a model."""
    if not isinstance(mdp, MDP):
        raise InputError(
            f"Expected an MDP, not a {type(mdp).__name__}. Build one with read_model, or with "
            "MDP.from_table, from_arrays, from_csr, from_function or from_gymnasium. A log goes "
            "through read_log."
        )
    return mdp


def known_model(mdp: object, user: str) -> MDP:
    """Refuse an argument that should have been a model without uncertainty."""
    model = checked_model(mdp)
    if model.is_uncertain:
        raise InputError(
            f"{user} needs a known model, and this one has {model.law.uncertainty}. Use "
            "mdp.nominal, or solution.model for nature's choice."
        )
    return model
