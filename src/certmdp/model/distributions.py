"""Checks on the numbers that users give: arrays, probabilities and rewards."""

from collections.abc import Callable
from numbers import Real

import numpy as np
from numpy.typing import ArrayLike

from certmdp.errors import InputError
from certmdp.kernels.arrays import Floats, Indices, floats, numbers, segment_sums
from certmdp.kernels.rows import ROUNDOFF

SUM_TOLERANCE = 1e-6
LARGEST_REWARD = 1e100  # far enough from overflow for any discount below 1

Namer = Callable[[int], str]


def real_number(value: object, name: str) -> float:
    """Return an argument as a float, or refuse it."""
    if isinstance(value, bool) or not isinstance(value, Real) or value != value:
        raise InputError(f"{name} must be a number, not {value!r}.")
    return float(value)


def real_numbers(values: ArrayLike, name: str, dimensions: int | None = None) -> Floats:
    """Return an argument as an array of doubles, or refuse it."""
    try:
        if np.iscomplexobj(values):
            raise TypeError("they are complex")
        array = np.asarray(values, dtype=np.float64)
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"{name} must be a regular array of real numbers: {error}.") from None
    if dimensions is not None and array.ndim != dimensions:
        raise InputError(f"{name} must have {dimensions} dimension(s), not shape {array.shape}.")
    return array


def check_distributions(
    pointer: Indices, probability: Floats, name_entry: Namer, name_row: Namer
) -> Floats:
    """Refuse rows that are not probability distributions. Return their sums."""
    if len(probability) and not (probability.min() >= 0 and probability.max() < np.inf):
        entry = int(np.argmin((probability >= 0) & (probability < np.inf)))
        raise InputError(
            f"{name_entry(entry)}: the probability is {probability[entry]}. "
            "Give a number from 0 to 1."
        )
    sums = segment_sums(pointer, probability)
    # The allowance lets 0.333333 three times pass, as it does on paper.
    wrong = np.abs(sums - 1) > SUM_TOLERANCE * (1 + 1e-6)
    if wrong.any():
        row = int(wrong.argmax())
        raise InputError(
            f"{name_row(row)}: the probabilities sum to {sums[row]:.9g}. Make them sum to 1 "
            f"(within {SUM_TOLERANCE:g}): look for a missing, repeated or mistyped entry."
        )
    return sums


def check_rewards(reward: Floats, name_entry: Namer) -> None:
    """Refuse rewards that are not finite, or are large enough to overflow."""
    usable = np.abs(reward) <= LARGEST_REWARD
    if not usable.all():
        entry = int(usable.argmin())
        raise InputError(
            f"{name_entry(entry)}: the reward is {reward[entry]}. Give a finite number, at most "
            f"{LARGEST_REWARD:g} in size. To forbid an action, leave it out of the state."
        )


def normalised(pointer: Indices, weights: Floats, sums: Floats | None = None) -> Floats:
    """Scale each row to sum to 1. In a row of k, each result is within 2k roundoffs of exact."""
    sums, lengths = segment_sums(pointer, weights) if sums is None else sums, np.diff(pointer)
    if weights.dtype != object and np.all(np.abs(sums - 1) <= lengths * ROUNDOFF):
        return floats(weights)
    scale = np.repeat(sums, lengths)
    return numbers(np.divide(weights, scale, out=scale))
