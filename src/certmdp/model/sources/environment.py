"""A model from the transition table `P` of a Gymnasium environment."""

from collections.abc import Mapping, Sequence
from itertools import chain
from operator import itemgetter
from typing import Any

import numpy as np

from certmdp.errors import InputError
from certmdp.kernels.arrays import Integers
from certmdp.model.distributions import real_numbers
from certmdp.model.labels import LabelIndex
from certmdp.model.law import Law, law_of_outcomes
from certmdp.model.space import Space

# Wrappers that override `step` and yet leave states, actions and rewards as they are.
_PASSIVE_WRAPPERS = {
    "HumanRendering",
    "OrderEnforcing",
    "PassiveEnvChecker",
    "RecordEpisodeStatistics",
    "RecordVideo",
    "RenderCollection",
    "TimeLimit",
}


def read_environment(env: Any) -> tuple[Space, Law, Any]:
    """Return the space, the law, and the start distribution if the environment states one."""
    core = getattr(env, "unwrapped", env)
    name = type(core).__name__
    if not isinstance(getattr(core, "P", None), Mapping | list):
        raise InputError(
            f"{name} has no transition table P, so it can only be sampled. Use certify for a "
            "policy with bounds, or train for one without."
        )
    if getattr(core, "fickle_passenger", False):
        raise InputError(
            f"{name}: the fickle passenger is missing from the table P, so the table is not this "
            "environment's model. Make it with fickle_passenger=False."
        )
    _refuse_active_wrappers(env, core)

    try:
        table = _items(core.P)
        # Flat lists of what exists already: new tuples would keep the garbage collector busy.
        states_of, action_labels, listed = [], [], []
        for position, (_, choices) in enumerate(table):
            for label, entries in _items(choices):
                if len(entries):
                    states_of.append(position)
                    action_labels.append(label)
                    listed.append(entries)
        outcomes = list(chain.from_iterable(listed))
        if set(map(len, outcomes)) != {4}:
            raise ValueError
        probability, next_labels, reward, done = (
            list(map(itemgetter(column), outcomes)) for column in range(4)
        )
    except (TypeError, ValueError, KeyError):
        raise InputError(
            f"{name}: P[state][action] must list (probability, next_state, reward, terminated)."
        ) from None

    states = LabelIndex("state", (label for label, _ in table))
    actions = LabelIndex("action", dict.fromkeys(action_labels))
    successor = _numbers(states, next_labels, f"{name}.P")
    state, action = np.array(states_of), _numbers(actions, action_labels, f"{name}.P")
    space = Space.of_pairs(states, actions, state, action)
    law = law_of_outcomes(
        space,
        np.repeat(space.find_choices(state, action), list(map(len, listed))),
        successor,
        real_numbers(probability, f"The probabilities in {name}.P", dimensions=1),
        real_numbers(reward, f"The rewards in {name}.P", dimensions=1),
        np.array(done, bool),
    )
    return space, law, getattr(core, "initial_state_distrib", None)


def _refuse_active_wrappers(env: Any, core: Any) -> None:
    while env is not core:
        stepper = next(kind for kind in type(env).__mro__ if "step" in vars(kind))
        if stepper.__name__ not in {"Wrapper", *_PASSIVE_WRAPPERS}:
            raise InputError(
                f"The wrapper {type(env).__name__} may change the steps, and the table P does not "
                "show how. Pass env.unwrapped to solve the environment without it."
            )
        env = env.env


def _items(container: Any) -> list[tuple[Any, Any]]:
    return list(container.items() if isinstance(container, Mapping) else enumerate(container))


def _numbers(index: LabelIndex, labels: Sequence[Any], where: str) -> Integers:
    number = {label: index.require(label, where) for label in dict.fromkeys(labels)}
    return np.fromiter(map(number.__getitem__, labels), np.int64, len(labels))
