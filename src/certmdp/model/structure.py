"""What can follow what, in a model or under a policy: classes, periods and end components."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum
from functools import cached_property
from itertools import pairwise
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from certmdp.kernels.arrays import Flags, Floats, Integers, offsets
from certmdp.model.display import Displayed
from certmdp.model.distributions import normalised
from certmdp.model.graph import NO_COMPONENT, EndComponents
from certmdp.model.labels import Label, LabelIndex
from certmdp.model.mdp import MDP, checked_model
from certmdp.model.policy import AnyPolicy, stationary
from certmdp.model.sources.policy import PolicySource, read_policy

if TYPE_CHECKING:
    from scipy.sparse import csr_array

Matrix: TypeAlias = "csr_array[np.float64]"
SMALLEST = 5e-324  # stands in for a product of probabilities that underflows, to keep its edge


class _End(Enum):
    END = "(end)"

    def __repr__(self) -> str:
        return self.value

    __str__ = __repr__


END = _End.END
"""The label of the state that follows an outcome which ends the episode."""


def inspect(
    mdp: MDP, policy: PolicySource | None = None, *, encoding: str = "utf-8"
) -> "Structure":
    """Describe a model or, given a policy in any form that `evaluate` takes, its chain."""
    space = checked_model(mdp).space
    given = None if policy is None else read_policy(space, policy, encoding, mdp.inert)
    if mdp.is_uncertain:
        warnings.warn(
            f"The model is uncertain, with {mdp.law.uncertainty}. This describes what is possible: "
            "every outcome that nature may allow, with the probabilities of the nominal model.",
            UserWarning,
            stacklevel=2,
        )
    return Structure(mdp, None if given is None else stationary(given))


@dataclass(frozen=True, eq=False, repr=False)
class Structure(Displayed):
    """Facts about the actions in play: the policy's, or else all. Each is found on first use.

    A terminal state loops on itself. If an outcome in play ends the episode, it leads to one more
    such state, `END`, which comes last. Classes and components are ordered by their first states.
    In an uncertain model, every outcome that nature may allow is in play.
    """

    mdp: MDP
    policy: AnyPolicy | None

    @cached_property
    def labels(self) -> LabelIndex:
        """Numbers the states."""
        states, ends = self.mdp.space.states, self.mdp.law.terminated
        if ends is None or not ends[self._outcomes].any():
            return states
        return LabelIndex("state", (*states.labels, END))

    @cached_property
    def states(self) -> tuple[Label, ...]:
        return tuple(self.labels.labels)

    @property
    def n_states(self) -> int:
        return len(self.labels)

    @property
    def n_choices(self) -> int:
        return int(np.count_nonzero(self._choices))

    @property
    def n_transitions(self) -> int:
        return int(np.count_nonzero(self._outcomes))

    @cached_property
    def reward_range(self) -> tuple[float, float]:
        low, high = (end[self._outcomes] for end in self.mdp.law.reward_ends())
        return (float(low.min()), float(high.max())) if len(low) else (0.0, 0.0)

    @cached_property
    def terminal(self) -> tuple[Label, ...]:
        return self.named(np.flatnonzero(self._is_terminal))

    @cached_property
    def named_sets(self) -> dict[str, tuple[Label, ...]]:
        return {name: self.named(states) for name, states in self.mdp.state_sets.items()}

    @cached_property
    def reachable(self) -> tuple[Label, ...]:
        """The states that a run from the start may visit."""
        return self.named(self.reached_from(self.mdp.initial.states))

    @cached_property
    def is_chain(self) -> bool:
        """Whether no choice is left to make."""
        return self.policy is not None or bool(np.diff(self.mdp.space.state_ptr).max() <= 1)

    @cached_property
    def matrix(self) -> Matrix:
        """The transition matrix of the policy or, without one, of acting uniformly at random."""
        from scipy.sparse import csr_array

        space, rows = self.mdp.space, self.mdp.rows
        lengths, looping = np.diff(rows.choice_ptr), np.flatnonzero(self._is_terminal)
        share = np.repeat(normalised(space.state_ptr, self.weight), lengths)
        probability = np.maximum((share * rows.probability)[self._outcomes], SMALLEST)
        source = np.concatenate([np.repeat(space.state, lengths)[self._outcomes], looping])
        target = np.concatenate([rows.successor[self._outcomes], looping])
        entries = np.concatenate([probability, np.ones(len(looping))])
        places = source.astype(np.int32), target.astype(np.int32)
        return csr_array((entries, places), (self.n_states, self.n_states))

    @cached_property
    def support(self) -> "csr_array[np.bool_]":
        """Marks the pairs of `states` of which the second can follow the first."""
        return self.matrix.astype(np.bool_)

    @cached_property
    def least_probability(self) -> float:
        """The least positive p(s' | s, a), or p(s' | s) under a policy. Repeats are added up."""
        from scipy.sparse import csr_array

        if self.is_chain:
            return float(self.matrix.data.min())
        rows = self.mdp.rows
        by_choice = csr_array((rows.probability, rows.successor, rows.choice_ptr), copy=True)
        by_choice.sum_duplicates()
        return float(by_choice.data.min())

    @property
    def communicating(self) -> bool:
        """Whether every state can reach every other."""
        return bool((self.class_of == 0).all())

    @property
    def unichain(self) -> bool | None:
        """Whether the chain has just one closed class; `None` while there are choices to make."""
        return bool(self.class_of.max() == 0) if self.is_chain else None

    @cached_property
    def closed_classes(self) -> tuple[tuple[Label, ...], ...]:
        """The sets of states that can all reach each other, and that nothing in play leaves."""
        return tuple(map(self.named, members(self.class_of)))

    @cached_property
    def periods(self) -> tuple[int, ...]:
        """For each closed class, the greatest common divisor of the lengths of its cycles.

        With distances d to any one state of the class, that is the greatest common divisor of
        1 + d(s') - d(s) over its edges (Denardo, 1977).
        """
        graph, edges = self.mdp.graph, self.matrix.tocoo()
        number, first = np.unique(self.class_of, return_index=True)
        roots = np.bincount(first[number != NO_COMPONENT], minlength=graph.size) > 0
        distance = graph.can_reach(roots, self._choices).distance.astype(np.int64)
        source, target = (end[self.class_of[edges.row] != NO_COMPONENT] for end in edges.coords)
        slack = 1 + distance[target] - distance[source]
        periods = np.zeros(number[-1] + 1, np.int64)
        np.gcd.at(periods, self.class_of[source], slack)
        return tuple(periods.tolist())

    @cached_property
    def end_components(self) -> tuple[dict[Label, tuple[Label, ...]], ...]:
        """The maximal sets that a run can tour for ever, as `{state: actions that stay inside}`."""
        space, internal = self.mdp.space, self._end_components.internal
        actions = tuple(map(space.actions.labels.__getitem__, space.action[internal].tolist()))
        edge = offsets(np.bincount(space.state[internal], minlength=self.n_states)).tolist()
        return tuple(
            {self.states[state]: actions[edge[state] : edge[state + 1]] for state in each.tolist()}
            for each in members(self.component_of)
        )

    @cached_property
    def class_of(self) -> Integers:
        """The position in `closed_classes` of each state's class, or -1."""
        return _in_order(self.mdp.graph.closed_components(self._choices)[: self.n_states])

    @cached_property
    def component_of(self) -> Integers:
        """The position in `end_components` of each state's component, or -1."""
        component, _, count = self._end_components
        alone = count + np.arange(self.n_states)
        return _in_order(np.where(self._is_terminal, alone, component[: self.n_states]))

    @cached_property
    def weight(self) -> Floats:
        """How much each choice is played, relative to the others in its state."""
        return np.ones(self.mdp.n_choices) if self.policy is None else self.policy.weight

    def named(self, states: Integers) -> tuple[Label, ...]:
        """Return the labels at these positions."""
        return tuple(map(self.labels.labels.__getitem__, states.tolist()))

    def reached_from(self, states: Integers) -> Integers:
        """Return, in order, the positions that a run from any of these may visit."""
        from scipy.sparse import csr_array
        from scipy.sparse.csgraph import breadth_first_order

        # The search takes one root, so add a node that leads to all of them.
        root, target = self.n_states, np.append(self.matrix.indices, states.astype(np.int32))
        pointer = np.append(self.matrix.indptr, np.int32(len(target)))
        rooted = csr_array((np.ones(len(target)), target, pointer), (root + 1, root + 1))
        return np.sort(breadth_first_order(rooted, root, return_predecessors=False)[1:])

    def __repr__(self) -> str:
        under = "" if self.policy is None else " under a policy"
        doubt = ", uncertain" if self.mdp.is_uncertain else ""
        return f"Structure({self.n_states:,} states, {self.n_choices:,} choices{under}{doubt})"

    @cached_property
    def _choices(self) -> Flags:
        return self.weight > 0

    @cached_property
    def _outcomes(self) -> Flags:
        return np.repeat(self._choices, np.diff(self.mdp.law.choice_ptr))

    @cached_property
    def _is_terminal(self) -> Flags:
        return np.append(self.mdp.space.is_terminal, True)[: self.n_states]

    @cached_property
    def _end_components(self) -> EndComponents:
        return self.mdp.graph.end_components(self._choices)


def members(group: Integers) -> Iterator[Integers]:
    """Yield the positions in each group in turn, passing over those in none."""
    order = np.argsort(group, kind="stable")
    edges = np.searchsorted(group[order], np.arange(group.max() + 2))
    return (order[begin:end] for begin, end in pairwise(edges.tolist()))


def _in_order(group: Integers) -> Integers:
    """Renumber groups from 0, in the order of their first members."""
    inside = np.flatnonzero(group != NO_COMPONENT)
    first = np.full(group.max() + 1, len(group))
    np.minimum.at(first, group[inside], inside)
    leaders_so_far = np.cumsum(np.bincount(first, minlength=len(group)) > 0)
    numbered = np.full(len(group), NO_COMPONENT)
    numbered[inside] = leaders_so_far[first[group[inside]]] - 1
    return numbered
