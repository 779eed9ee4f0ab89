"""The forest formula (Freidlin and Wentzell), and the occupancies that follow from it.

Let every state of a set U be able to leave it. A forest gives each state of U a successor other
than itself, with no cycle, and weighs the product of those probabilities. Then

    Pr(from i, first leave U at j) = N(i, j) / Z,

where Z weighs all forests, and N(i, j) those that lead i to j. Eliminating the states one by one
gives the same without a subtraction, and Z is the product of the pivots. Results are in fractions
if any argument holds one.
"""

import math
from collections.abc import Iterable, Iterator
from decimal import Decimal
from fractions import Fraction
from itertools import product
from typing import Any, Literal, NamedTuple

import numpy as np

from certmdp.errors import InputError
from certmdp.kernels.arrays import Floats
from certmdp.model.arguments import whole_number
from certmdp.model.graph import NO_COMPONENT
from certmdp.model.objectives import Average
from certmdp.solvers.known import solve
from certmdp.solvers.markov import chain
from certmdp.theory.arguments import Number, share
from certmdp.theory.large import precisely
from certmdp.theory.matrices import as_model, read_matrix

_MOST_CANDIDATES = 1_000_000


class Forest(NamedTuple):
    """Each state's `successor`, and the `root` outside the set at which its path ends."""

    successor: dict[int, int]
    root: dict[int, int]
    weight: Number


class ForestSums(NamedTuple):
    """Z, and N / Z: a row for each state inside, in the order given, and a column for every state.

    In doubles, Z may underflow to 0. The probabilities are accurate even then.
    """

    total: Number
    probabilities: Floats

    @property
    def weights(self) -> Floats:
        """N, laid out as the probabilities are."""
        return np.asarray(self.probabilities * np.asarray(self.total))


def list_forests(matrix: Any, inside: Iterable[int]) -> list[Forest]:
    """List the forests of positive weight over the states `inside`, for a tiny chain."""
    return list(_forests(*_read(matrix, inside)))


def forest_formula(
    matrix: Any,
    inside: Iterable[int],
    *,
    method: Literal["elimination", "enumeration"] = "elimination",
) -> ForestSums:
    """Return where a run first leaves the states `inside`. Rows after theirs may be left out."""
    rows, states = _read(matrix, inside)
    if method == "elimination":
        return _eliminate(rows, states)
    if method != "enumeration":
        raise InputError(f"method is {method!r}. Use 'elimination' or 'enumeration'.")
    weights = 0 * rows
    for forest in _forests(rows, states):
        for row, state in enumerate(states):
            weights[row, forest.root[state]] += forest.weight
    if (total := weights[0].sum()) < (0 if rows.dtype == object else np.finfo(float).tiny):
        raise InputError("The forests are too light for doubles. Use elimination, or fractions.")
    return ForestSums(total, weights / total)


def occupancy(matrix: Any, discount: Number) -> Floats:
    """Return (1 - g) (I - gP)^-1. Times the rewards, it is (1 - g) times the value.

    It says where a run stops, if each state exits to a copy of itself with probability 1 - g.
    """
    rows = read_matrix(matrix, in_fractions=isinstance(discount, Fraction))
    size, g = len(rows), share(discount, "discount", or_zero=True)
    go, stop = np.array([g, 1 - g], rows.dtype)
    doubled = np.hstack([go * rows, stop * np.eye(size, dtype=rows.dtype)])
    return _eliminate(doubled, list(range(size))).probabilities[:, size:]


def vanishing_discount_limit(matrix: Any) -> Floats:
    """Return P*, the limit of `occupancy` as g tends to 1 and the Cesaro limit of P^t.

    Times the rewards, it is the gain: the limit of (1 - g) v (Mertens and Neyman).
    """
    rows = read_matrix(matrix)
    if rows.dtype != object:
        return _limit_in_doubles(rows)

    def time_in(state: int) -> Floats:
        return solve(as_model(rows, paying=state), Average(), exact=True).value

    return np.column_stack(list(map(time_in, range(len(rows)))))


def acyclic(options: dict[int, list[int]]) -> Iterator[tuple[dict[int, int], dict[int, int]]]:
    """Yield each way to pick successors with no cycle, and the root that each state leads to."""
    if math.prod(map(len, options.values())) > _MOST_CANDIDATES:
        raise InputError(
            f"matrix has too many forests to list: over {_MOST_CANDIDATES:,} candidates. Give a "
            "chain of a few states, or use elimination."
        )
    for picked in product(*options.values()):
        root = successor = dict(zip(options, picked, strict=True))
        for _ in range(len(options).bit_length()):  # each round doubles the steps taken
            root = {state: root.get(ahead, ahead) for state, ahead in root.items()}
        if options.keys().isdisjoint(root.values()):
            yield successor, root


def _limit_in_doubles(rows: Floats) -> Floats:
    """Weigh each closed class's stationary law by the chance of ending up in it."""
    markov = chain(as_model(rows))
    laws, class_of = markov.stationary_distributions(), markov.structure.class_of
    chances = np.where(class_of[:, None] == np.arange(len(laws)), 1.0, 0.0)
    transient = np.flatnonzero(class_of == NO_COMPONENT)
    if len(laws) == 1:
        chances[transient] = 1.0
    elif len(transient):
        chances[transient] = _eliminate(rows[transient], transient.tolist()).probabilities @ chances
    return chances @ laws


def _read(matrix: Any, inside: Iterable[int]) -> tuple[Floats, list[int]]:
    """Return the rows of the states inside, without their self-loops, and those states."""
    rows = read_matrix(matrix, square=False)
    listed = inside if isinstance(inside, Iterable) else ()
    states = list(
        dict.fromkeys(whole_number(state, "A state of inside", least=0) for state in listed)
    )
    if not states or max(states) >= len(rows):
        raise InputError(f"inside is {inside!r}. List states from 0 to {len(rows) - 1}.")
    rows = rows[states]
    rows[range(len(states)), states] *= 0
    edges, trapped = rows > 0, np.array(states)
    found = np.setdiff1d(np.arange(rows.shape[1]), trapped)
    while found.size:
        leaves = edges[:, found].any(axis=1)
        found, trapped, edges = trapped[leaves], trapped[~leaves], edges[~leaves]
    if trapped.size:
        raise InputError(f"State {trapped[0]} can never leave inside. Take it out of inside.")
    return rows, states


def _forests(rows: Floats, states: list[int]) -> Iterator[Forest]:
    row_of = dict(zip(states, rows.tolist(), strict=True))
    options = {state: np.flatnonzero(row).tolist() for state, row in row_of.items()}
    for successor, root in acyclic(options):
        yield Forest(successor, root, math.prod(row_of[i][j] for i, j in successor.items()))


def _eliminate(rows: Floats, states: list[int]) -> ForestSums:
    try:
        with np.errstate(under="raise"):
            pivots, reduced = _reduce(rows.copy(), states)
        return ForestSums(math.prod(pivots), reduced)
    except FloatingPointError:  # a later pivot could magnify what was lost
        with precisely():
            pivots, reduced = _reduce(np.vectorize(Decimal, [object])(rows), states)
            return ForestSums(float(math.prod(pivots)), reduced.astype(np.float64))


def _reduce(rows: Floats, states: list[int]) -> tuple[list[Any], Floats]:
    pivots = []
    for position, state in enumerate(states):
        row = rows[position]
        row[state] *= 0  # coming back is not a move
        onward, sources = np.flatnonzero(row), np.flatnonzero(rows[:, state])
        pivots.append(sum(row[onward].tolist()))
        row[onward] /= pivots[-1]
        rows[np.ix_(sources, onward)] += np.outer(rows[sources, state], row[onward])
        rows[sources, state] *= 0
    return pivots, rows
