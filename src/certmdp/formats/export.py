"""An MDP recast for model checkers, whose runs never end, with the same values."""

import re
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from certmdp.errors import InputError
from certmdp.formats.explicit import INITIAL, TERMINAL, Explicit
from certmdp.formats.numbers import CANCELLATION, Numbers, exact_means, spelled
from certmdp.kernels.arrays import Flags, Floats, Integers, indices, offsets, owners, segment_sums
from certmdp.model.labels import LabelIndex
from certmdp.model.law import Law
from certmdp.model.mdp import MDP

_ROUNDING_IN_SUMS = 1e-12


class Limits(NamedTuple):
    """What a format can hold."""

    action_name: str  # a pattern for a whole name
    set_name: str
    is_text: bool  # text holds fractions; only the binary format holds a reward for each branch


def exported(mdp: MDP, limits: Limits) -> tuple[Explicit, list[str]]:
    """Return the model to write, and a phrase for each thing that it lacks.

    A terminal state gets a self-loop. A terminating outcome leads to a terminal copy of its next
    state, which is in the same sets: it is reached, and after it nothing is.
    """
    space, law, lost = mdp.space, mdp.law, list[str]()
    if not _are_numbers(space.states):
        lost.append("the state labels (states are numbered from 0)")
    successor, copied = _with_copies(mdp)
    if len(copied):
        lost.append(f"the terminated flags (they lead to {len(copied)} added terminal state(s))")
    elif law.terminated is not None:
        lost.append("the terminated flags (each leads to a terminal state anyway)")
    n_states = mdp.n_states + len(copied)
    ends = np.flatnonzero(np.append(space.is_terminal, np.ones(len(copied), bool)))
    labels = _labels(mdp, copied, limits.set_name, lost)
    if len(ends):
        labels[TERMINAL] = ends

    state = np.append(space.state, ends)
    choices = np.argsort(state, kind="stable")
    choice: Integers = np.append(owners(law.choice_ptr), mdp.n_choices + np.arange(len(ends)))
    choice, successor = np.argsort(choices)[choice], np.append(successor, ends)
    branches = np.lexsort((successor, choice))  # Storm adds up repeats only if they are adjacent

    def numbers(values: Floats, of_loops: float, order: Integers) -> Numbers:
        doubles = np.append(values, np.full(len(ends), of_loops))[order]
        return Numbers(doubles, spelled(doubles, law.typed) if limits.is_text else None)

    def intervals(ends: tuple[Floats, ...], order: Integers) -> Numbers:
        low = numbers(ends[0], 0, order)
        return low if np.array_equal(ends[0], ends[1]) else low.up_to(numbers(ends[1], 0, order))

    reward: tuple[Floats, ...] = law.reward_ends()
    varies = _varies(law, reward[0]) | _varies(law, reward[1])
    by_branch = varies.any() and not limits.is_text
    if by_branch:  # Storm refuses a choice that pays two rewards on the way to one state
        is_repeat = (np.diff(choice[branches]) == 0) & (np.diff(successor[branches]) == 0)
        paid = intervals(reward, branches).ends
        by_branch = not any(np.diff(end.doubles)[is_repeat].any() for end in paid)
    if not varies.any():
        reward = tuple(end[law.choice_ptr[:-1]] for end in reward)
    elif not by_branch:
        _refuse_uncertain_means(mdp, varies)
        reward = tuple(_mean_rewards(replace(law, reward=end)) for end in reward)
        lost.append("the rewards of single outcomes (each action pays its mean)")
    if not limits.is_text:
        lost += fractions_lost(law)
    if mdp.is_uncertain:  # Storm takes intervals for rewards only beside those for probabilities
        low, high = (numbers(end, 1, branches) for end in _probability_ends(law))
        probability = low._replace(high=high)
    else:
        probability = numbers(_summing_to_one(law), 1, branches)
    names = _action_names(mdp, limits.action_name, lost)
    model = Explicit(
        offsets(np.bincount(state, minlength=n_states)),
        offsets(np.bincount(choice)),
        indices(successor[branches]),
        probability,
        labels,
        names.extend_constant(None, len(ends)).gather(choices),
        choice_reward=None if by_branch else intervals(reward, choices),
        branch_reward=intervals(reward, branches) if by_branch else None,
    )
    return model, lost


def fractions_lost(law: Law) -> list[str]:
    """Say so if writing doubles alone loses a number as it was typed."""
    used = np.isin(list(law.typed), np.append(law.probability, law.reward))
    if not used.any():
        return []
    return [f"exact numbers such as {list(law.typed.values())[used.argmax()]} (they are rounded)"]


def _are_numbers(states: LabelIndex) -> bool:
    numbers = pl.Series(np.arange(len(states))).cast(pl.String)
    return states.column("state").cast(pl.String).equals(numbers)


def _with_copies(mdp: MDP) -> tuple[Integers, Integers]:
    """Return the successors with terminating outcomes redirected, and the states to copy."""
    law = mdp.law
    if law.terminated is None:
        return law.successor, law.successor[:0]
    redirected = law.terminated & ~mdp.space.is_terminal[law.successor]
    copied = np.unique(law.successor[redirected])
    copy = mdp.n_states + np.searchsorted(copied, law.successor)
    return np.where(redirected, copy, law.successor), copied


def _labels(mdp: MDP, copied: Integers, pattern: str, lost: list[str]) -> dict[str, Integers]:
    first, weights = mdp.initial
    if np.ptp(weights):
        lost.append("the start probabilities (its states become equally likely)")
    labels: dict[str, Integers] = {INITIAL: np.sort(first)}
    for name, members in mdp.state_sets.items():
        copies = mdp.n_states + np.flatnonzero(np.isin(copied, members))
        states: Integers = np.append(members, copies)
        if name == INITIAL and np.array_equal(states, labels[INITIAL]):
            continue
        written = name
        if name in (INITIAL, TERMINAL) or not re.fullmatch(pattern, name):
            written = re.sub(r"\W|^(?=\d)|^$", "_", name, flags=re.ASCII)
            while written in (TERMINAL, *labels, *mdp.state_sets):
                written += "_"
            lost.append(f"the name of the state set {name!r} (it becomes {written!r})")
        labels[written] = states
    return labels


def _action_names(mdp: MDP, pattern: str, lost: list[str]) -> pl.Series:
    """Return each choice's name, or null where its position says the same."""
    space = mdp.space
    position = pl.Series(np.arange(mdp.n_choices) - space.state_ptr[space.state]).cast(pl.String)
    names = space.actions.column("action", space.action).cast(pl.String)
    names = names.set(names == position, None)
    distinct = names.drop_nulls().unique()
    is_plain = all(isinstance(label, str | int) for label in space.actions.labels)
    if is_plain and all(re.fullmatch(pattern, name) for name in distinct):
        return names
    lost.append("the action labels (each state's actions are numbered from 0)")
    return names.clear(len(names))


def _summing_to_one(law: Law) -> Floats:
    """Scale the rows that miss 1 by more than rounding, as other programs will not."""
    sums = segment_sums(law.choice_ptr, law.probability)
    sums[np.abs(sums - 1) <= _ROUNDING_IN_SUMS] = 1
    return law.probability / np.repeat(sums, np.diff(law.choice_ptr))


def _probability_ends(law: Law) -> tuple[Floats, Floats]:
    low, high = law.probability_ends()
    return (_summing_to_one(law),) * 2 if low is high else (low, high)


def _varies(law: Law, values: Floats) -> Flags:
    """Mark the choices whose outcomes differ in these values."""
    choice = owners(law.choice_ptr)
    return (
        np.bincount(choice[values != values[law.choice_ptr[choice]]], minlength=law.n_choices) > 0
    )


def _refuse_uncertain_means(mdp: MDP, varies: Flags) -> None:
    low, high = mdp.law.probability_ends()
    if (is_open := varies & (segment_sums(mdp.law.choice_ptr, high - low) > 0)).any():
        raise InputError(
            f"{mdp.space.describe(int(is_open.argmax()))} pays by outcome, so its mean reward is "
            "up to nature, and this format cannot hold that. Write a .npz file or a table."
        )


def _mean_rewards(law: Law) -> Floats:
    rows = law.rows(end=0)
    least, most = (
        end.reduceat(law.reward, law.choice_ptr[:-1]) for end in (np.minimum, np.maximum)
    )
    mean = np.clip(rows.reward, least, most)
    # A fair bet must come out as 0 exactly, or repeating it would be worth infinity.
    cancelling = np.flatnonzero(np.abs(mean) < CANCELLATION * rows.reward_size)
    if len(cancelling):
        part = law.of_choices(cancelling)
        weights, values = spelled(part.probability, law.typed), spelled(part.reward, law.typed)
        mean[cancelling] = exact_means(owners(part.choice_ptr), weights, values)
    return mean
