"""A policy for a given space, from a mapping, an array or a table."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias, Union

import numpy as np

from certmdp.errors import InputError
from certmdp.kernels.arrays import Flags, Floats, Integers, floats, indices, offsets
from certmdp.model.distributions import Namer, check_distributions, real_numbers
from certmdp.model.labels import MISSING, Label, labels_in
from certmdp.model.policy import AnyPolicy, Policy, RandomisedPolicy, StagedPolicy, Switches
from certmdp.model.space import Space

if TYPE_CHECKING:
    from certmdp.tables import TableSource
    from certmdp.tables.roles import Aliases, Roles

# A union of types, rather than one string, so that `PolicySource | None` can be evaluated.
PolicySource: TypeAlias = Union[Mapping[Label, object], Sequence[object], np.ndarray, "TableSource"]


class _Entries(NamedTuple):
    """Pairs of a state's and an action's number with their weight, and the means to name them."""

    state: Integers
    action: Integers
    weight: Floats
    action_label: Callable[[int], Label]
    where: Namer


def read_policy(
    space: Space,
    source: PolicySource,
    encoding: str = "utf-8",
    inert: Flags | None = None,
    headers: Aliases | None = None,
) -> AnyPolicy:
    """Every state needs an entry, unless it is terminal or `inert`: one where no action matters.

    A table may use a log's `headers`.
    """
    if isinstance(source, AnyPolicy) and source.space is space:
        return source
    if callable(source):
        raise InputError("The policy is a function. Give {state: policy(state) for state in ...}.")
    if isinstance(source, StagedPolicy):
        source = source.table()
    if isinstance(source, list | tuple | np.ndarray):
        source = _by_position(space, source)
    if isinstance(source, Mapping):
        return _policy(space, _mapping_entries(space, source), "The policy", inert)
    table = (roles := _read(source, encoding, headers)).table
    # A saved table lists the terminal states too, with no action.
    acts = roles.labels("action", allow_empty=True).is_not_null().to_numpy()
    step = table.numbers("step") if "step" in table else np.zeros(len(table))
    if (wrong := (step < 0) | (step % 1 != 0) | (step > 2**53)).any():
        raise InputError(f"{table.where(wrong.argmax())}: the step must be a whole number from 0.")
    first = _policy(
        space, _table_entries(space, roles, np.flatnonzero(acts & (step == 0))), table.name, inert
    )
    later = np.flatnonzero(acts & (step > 0))
    if not len(later):
        return first
    later = later[np.argsort(step[later], kind="stable")]
    entries = _table_entries(space, roles, later)
    if not isinstance(first, Policy) or (entries.weight != 1).any():
        raise InputError(
            f"{table.name} is randomised and changes with the step. Drop one of those."
        )
    switches = Switches(
        step[later].astype(np.int64), entries.state, _choices(space, entries, np.arange(len(later)))
    )
    order = np.lexsort((switches.state, switches.step))
    if (repeated := ~np.diff(np.array(switches[:2])[:, order]).any(axis=0)).any():
        again = int(order[repeated.argmax() + 1])
        raise InputError(
            f"{entries.where(again)}: state {space.states[entries.state[again]]!r} is listed twice "
            f"for step {switches.step[again]}. Keep one entry."
        )
    return StagedPolicy(space, first.choice, switches)


def named_pairs(source: PolicySource, encoding: str, headers: Aliases) -> list[tuple[Label, Label]]:
    """Return the states and actions that a policy names, before there is a space to read it in."""
    if isinstance(source, list | tuple | np.ndarray):
        return []
    if isinstance(source, Mapping):
        return [(state, action) for state, action, _ in _flattened(source)]
    roles = _read(source, encoding, headers)
    states, actions = roles.labels("state"), roles.labels("action", allow_empty=True)
    pairs = zip(labels_in(states), actions, strict=True)
    return [(state, action) for state, action in pairs if action is not None]


def _read(source: Any, encoding: str, headers: Aliases | None) -> Roles:
    from certmdp.tables.roles import Roles

    required, optional = ["state", "action"], ["probability", "step"]
    # A saved policy has a column 'samples', which is no misspelling of a log's 'Sample'.
    return Roles(
        source,
        required,
        optional,
        headers or {},
        what="policy",
        encoding=encoding,
        guard_aliases=False,
    )


def _table_entries(space: Space, roles: Roles, rows: Integers) -> _Entries:
    table = roles.table
    states, actions = roles.labels("state")[rows], roles.labels("action", allow_empty=True)[rows]
    state = space.states.find_all(states)
    if (state == MISSING).any():
        entry = int(state.argmin())
        raise space.states.unknown(
            labels_in(states[entry : entry + 1])[0], table.where(rows[entry])
        )
    weight = np.ones(len(rows))
    if "probability" in table:
        weight = table.numbers("probability", allow_empty=True)[rows]
        if (empty := np.isnan(weight)).any():
            raise InputError(
                f"{table.where(rows[empty.argmax()])}, column 'probability': the cell is empty. "
                "Fill it in, or remove the row."
            )
    return _Entries(
        state,
        space.actions.find_all(actions),
        weight,
        action_label=actions.item,
        where=lambda entry: table.where(rows[entry]),
    )


def _choices(space: Space, entries: _Entries, used: Integers) -> Integers:
    choice = space.find_choices(entries.state[used], entries.action[used])
    if (choice == MISSING).any():
        entry = int(used[choice.argmin()])
        raise space.lacks(entries.state[entry], entries.action_label(entry), entries.where(entry))
    return choice


def _by_position(space: Space, source: Sequence[object] | np.ndarray) -> dict[Label, object]:
    """Read one action per state, or one row of probabilities per state over all actions."""
    decisions = source.tolist() if isinstance(source, np.ndarray) else source
    if not isinstance(decisions, Sequence) or len(decisions) != space.n_states:
        raise InputError(f"A policy given as an array needs one entry per state: {space.n_states}.")
    if isinstance(decisions[0], list):
        weights = real_numbers(decisions, "The policy", dimensions=2)  # type: ignore[arg-type]
        if weights.shape[1] != len(space.actions):
            raise InputError(f"The policy needs one column per action: {len(space.actions)}.")
        decisions = [dict(zip(space.actions.labels, row, strict=True)) for row in weights.tolist()]
    return dict(zip(space.states.labels, decisions, strict=True))


def _flattened(policy: Mapping[Label, object]) -> list[tuple[Label, Label, Any]]:
    return [
        (label, action, weight)
        for label, decision in policy.items()
        for action, weight in (
            decision.items() if isinstance(decision, Mapping) else [(decision, 1)]
        )
    ]


def _mapping_entries(space: Space, policy: Mapping[Label, object]) -> _Entries:
    triples = _flattened(policy)
    return _Entries(
        np.array([space.states.require(label, "The policy") for label, _, _ in triples], np.int64),
        np.array([space.actions.find(action) for _, action, _ in triples], np.int64),
        real_numbers([weight for _, _, weight in triples], "The policy's probabilities", 1),
        action_label=lambda entry: triples[entry][1],
        where=lambda _: "The policy",
    )


def _policy(space: Space, entries: _Entries, name: str, inert: Flags | None) -> AnyPolicy:
    if inert is not None:
        unlisted = np.setdiff1d(np.flatnonzero(inert), entries.state)
        entries = entries._replace(
            state=np.append(entries.state, unlisted),
            action=np.append(entries.action, space.action[space.state_ptr[unlisted]]),
            weight=np.append(entries.weight, np.ones(len(unlisted))),
        )
    used = np.flatnonzero(~space.is_terminal[entries.state] & (entries.weight != 0))
    choice = _choices(space, entries, used)
    order = np.argsort(choice, kind="stable")
    used, choice = used[order], choice[order]
    if (repeated := choice[1:] == choice[:-1]).any():
        again = int(repeated.argmax()) + 1
        raise InputError(
            f"{entries.where(int(used[again]))}: {space.describe(choice[again])} is listed twice. "
            "Keep one entry."
        )

    active = np.flatnonzero(~space.is_terminal)
    lengths = np.bincount(entries.state[used], minlength=space.n_states)[active]
    if not lengths.all():
        raise InputError(
            f"{name} gives no action for state {space.states[active[lengths.argmin()]]!r}. "
            "Give one for every state that is not terminal."
        )
    check_distributions(
        offsets(lengths),
        entries.weight[used],
        name_entry=lambda entry: (
            f"{entries.where(int(used[entry]))}: {space.describe(choice[entry])}"
        ),
        name_row=lambda row: f"{name}, state {space.states[active[row]]!r}",
    )
    if len(choice) == len(active):
        chosen = np.zeros(space.n_states, np.uint32)
        chosen[active] = choice
        return Policy(space, indices(chosen))
    weight = np.zeros(space.n_choices)
    weight[choice] = entries.weight[used]
    return RandomisedPolicy(space, floats(weight))
