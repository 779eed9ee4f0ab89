"""Small chains as dense matrices: of fractions if any entry is one, and otherwise of doubles."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from certmdp.errors import InputError
from certmdp.kernels.arrays import Floats, Integers, floats, indices, offsets
from certmdp.model.distributions import check_distributions, real_numbers
from certmdp.model.labels import Label, LabelIndex
from certmdp.model.law import law_of_outcomes
from certmdp.model.mdp import MDP
from certmdp.model.space import Space, Start
from certmdp.solvers.markov import MarkovChain
from certmdp.theory.arguments import exact

TERMINAL = "terminal"
_MOST_STATES = 5_000


class Outcomes(NamedTuple):
    """A model's outcomes, in doubles or fractions. The successor after the last is `TERMINAL`."""

    choice: Integers
    successor: Integers
    probability: Floats
    reward: Floats


def read_numbers(values: Any, name: str, dimensions: int, in_fractions: bool = False) -> Floats:
    """Read finite numbers. Beside a fraction, a double stands for the decimal that was typed."""
    doubles = real_numbers(values, name, dimensions)
    if not np.isfinite(doubles).all():
        raise InputError(f"{name} holds {doubles[~np.isfinite(doubles)][0]}. Give finite numbers.")
    if not (in_fractions or has_fractions(values)):
        return doubles
    given = np.asarray(values, dtype=object)
    return np.array([exact(each, name) for each in given.flat], object).reshape(given.shape)


def has_fractions(values: Any) -> bool:
    array = np.asarray(values)
    return array.dtype == object and any(isinstance(each, Fraction) for each in array.flat)


def read_matrix(matrix: Any, *, square: bool = True, in_fractions: bool = False) -> Floats:
    """Read rows of probabilities, dense or sparse, or those of a `MarkovChain`."""
    if isinstance(matrix, MarkovChain):
        matrix = matrix.matrix
    if (size := max(getattr(matrix, "shape", ()), default=0)) > _MOST_STATES:
        raise InputError(
            f"matrix has {size:,} states, and this calculator takes {_MOST_STATES:,}. Use "
            "certmdp.chain for a large one."
        )
    dense = matrix.toarray() if hasattr(matrix, "toarray") else matrix
    rows = read_numbers(dense, "matrix", 2, in_fractions)
    height, width = rows.shape
    if not 0 < height <= width or (square and height < width):
        raise InputError(f"matrix has shape {rows.shape}. Give a row and a column for each state.")
    check_distributions(
        offsets([width] * height),
        rows.astype(np.float64).ravel(),
        lambda entry: f"matrix{list(divmod(entry, width))}",
        lambda row: f"matrix[{row}]",
    )
    return np.asarray(rows / rows.sum(axis=1, keepdims=True))


def as_model(rows: Floats, paying: int | None = None) -> MDP:
    """Return the chain as a model with one action, in which a step from `paying` earns 1."""
    state, successor = np.nonzero(rows)
    outcomes = Outcomes(state, successor, rows[state, successor], 1 * (state == paying))
    return faithful_model("matrix", range(len(rows)), [1] * len(rows), outcomes)


def faithful_model(
    name: str, states: Sequence[Label], n_actions: ArrayLike, outcomes: Outcomes
) -> MDP:
    """Build a model that may start in any state. Refuse fractions that it would not give back."""
    choice, successor, probability, reward = outcomes
    exact_ones = (set(each) for each in (probability, reward) if each.dtype == object)
    numbers = {0}.union(*exact_ones)
    double, count = Counter(map(float, numbers)).most_common(1)[0]
    if count > 1:
        raise InputError(
            f"{name} leads to different fractions that round to the same double, {double}, and a "
            "model cannot tell them apart. Give doubles, or simpler fractions."
        )
    size, probability, reward = len(states), floats(probability), floats(reward)
    kept = probability > 0
    if (successor[kept] == size).any():
        states, n_actions = (*states, TERMINAL), np.append(n_actions, 0)
    space = Space.numbered(LabelIndex("state", states), offsets(n_actions))
    law = law_of_outcomes(space, choice[kept], successor[kept], probability[kept], reward[kept])
    typed = {float(number): Fraction(number) for number in numbers if number}
    start = Start(indices(np.arange(size)), floats(np.full(size, 1 / size)))
    return MDP(space, replace(law, typed=typed), start)
