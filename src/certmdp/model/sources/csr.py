"""A model from flat arrays in compressed sparse row form."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike

from certmdp.errors import InputError
from certmdp.kernels.arrays import Floats, Indices, Integers, flags, floats, indices, owner
from certmdp.model.distributions import real_numbers
from certmdp.model.labels import Label, LabelIndex
from certmdp.model.law import Law, check_size
from certmdp.model.space import Space


def read_csr(
    state_ptr: ArrayLike,
    choice_ptr: ArrayLike,
    successor: ArrayLike,
    probability: ArrayLike,
    reward: ArrayLike,
    terminated: ArrayLike | None,
    states: Iterable[Label] | None,
    copy: bool,
) -> tuple[Space, Law]:
    """With `copy`, later changes to the user's arrays cannot reach the model."""
    targets = _whole_numbers(successor, "successor")
    check_size(len(targets))
    outcome_offsets = _offsets(choice_ptr, "choice_ptr", len(targets), "transitions")
    n_choices = len(outcome_offsets) - 1
    choice_offsets = _offsets(state_ptr, "state_ptr", n_choices, "choices")
    n_states = len(choice_offsets) - 1
    if not n_states:
        raise InputError("state_ptr describes no state. Give a model at least one.")
    space = Space.numbered(LabelIndex.named("state", states, n_states), choice_offsets)

    if len(targets) and not (targets.min() >= 0 and targets.max() < n_states):
        outcome = int(np.argmax((targets < 0) | (targets >= n_states)))
        raise InputError(
            f"{space.describe(owner(outcome_offsets, outcome))}: the successor {targets[outcome]} "
            f"is not a state. Number states from 0 to {n_states - 1}."
        )
    law = Law(
        outcome_offsets,
        indices(targets.astype(np.uint32, copy=copy)),
        floats(
            _one_each(probability, "probability", len(targets), "transition").astype(
                float, copy=copy
            )
        ),
        floats(_one_each(reward, "reward", n_choices, "choice").copy()),
        None
        if terminated is None
        else flags(_one_each(terminated, "terminated", len(targets), "transition")),
    )
    return space, law.checked(space)


def _whole_numbers(values: ArrayLike, name: str) -> Integers:
    if isinstance(values, np.ndarray) and values.ndim == 1 and values.dtype.kind in "iu":
        return values
    array = real_numbers(values, name, dimensions=1)
    whole = (np.abs(array) < 2**53) & (array == np.floor(array))
    if not whole.all():
        entry = int(whole.argmin())
        raise InputError(f"{name}[{entry}] is {array[entry]}. Give whole numbers.")
    return array.astype(np.int64)


def _offsets(values: ArrayLike, name: str, total: int, things: str) -> Indices:
    pointer = _whole_numbers(values, name)
    if not len(pointer) or pointer[0] != 0 or pointer[-1] != total:
        raise InputError(f"{name} must begin with 0 and end with {total}, the number of {things}.")
    falls = pointer[1:] < pointer[:-1]
    if falls.any():
        raise InputError(f"{name} falls at entry {falls.argmax() + 1}. Offsets must not decrease.")
    return indices(pointer.astype(np.uint32))


def _one_each(values: ArrayLike, name: str, count: int, thing: str) -> Floats:
    array = real_numbers(values, name, dimensions=1)
    if len(array) != count:
        raise InputError(f"{name} has {len(array)} entries. Give one per {thing}: {count}.")
    return array
