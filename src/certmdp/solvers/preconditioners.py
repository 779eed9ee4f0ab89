"""Approximate inverses of I - gP, from cheap to thorough. They only propose."""

from collections.abc import Callable
from functools import partial

import numpy as np

from certmdp.kernels.arrays import Floats, owners
from certmdp.kernels.chain import SparseChain
from certmdp.kernels.factors import Factor, factorise, substitute
from certmdp.solvers.chains import PolicyChain

_INCOMPLETE_FACTORS = [(3e-2, 12), (3e-3, 40)]  # the least flow kept, and the most fill a row
_UNDROPPED, _MOST_STATES_UNDROPPED = (0.0, 100), 20_000  # exact even where flows are very rare
_SLOWEST, _SLOWEST_AT_THE_TOP = 0.01, 0.7  # the share of the residual that an attempt may leave
_NEARLY_THE_SAME = 1e-5  # for two discounts to share a factor
_MOST_WORK_PER_ENTRY = 3000  # of a complete factor

Preconditioner = Callable[[Floats, Floats], None]


class Ladder:
    """The preconditioners of one chain, and how far up they have to go.

    Level 0 is none at all, which only long rows try: a factor costs them dozens of steps. Then come
    incomplete LU factors in the order of the flow, and last a complete one if that is affordable.
    """

    def __init__(self, chain: PolicyChain) -> None:
        self._chain, self._level = chain, 0 if chain.has_long_rows else 1
        is_small = len(chain.matrix.begin) <= _MOST_STATES_UNDROPPED
        self._limits = [*_INCOMPLETE_FACTORS, *[_UNDROPPED] * is_small]
        self._failures = self._credit = self._steps = 0
        self._made: Preconditioner | None = None
        self._made_for = (0, 0, 0.0)  # which level, version of the chain, and discount

    def preconditioner(self, discount: float) -> Preconditioner:
        if not self._level:
            return lambda b, x: np.copyto(x, b)
        chain, (level, version, made_discount) = self._chain, self._made_for
        is_fresh = (level, version) == (self._level, chain.version)
        if not (self._made and is_fresh and abs(discount - made_discount) < _NEARLY_THE_SAME):
            self._made = None  # frees the old factor first
            self._made = _complete_lu(chain.matrix, discount) if self._is_at_top else None
            if self._made is None:  # ordering costs about as much as so many steps
                chain.align(thoroughly=self._steps > 3 + chain.row_length // 4)
                limits = (
                    _INCOMPLETE_FACTORS[-1] if self._is_at_top else self._limits[self._level - 1]
                )
                self._made = _incomplete_lu(chain, discount, *limits)
            self._made_for = self._level, chain.version, discount
        return self._made

    def be_thorough(self) -> None:
        """Go up at least to the fullest incomplete factor."""
        self._level = max(self._level, len(self._limits))

    def adapt(self, steps: int, left: float) -> bool:
        """Note what share of the residual an attempt left. Return whether another is worthwhile."""
        self._steps = steps
        if left > _SLOWEST and not self._is_at_top:
            self._level, self._failures = self._level + 1, self._failures + 1
            return True
        # One awkward policy should not make every later round pay for a better factor.
        self._credit += self._level > 1 and not left
        if self._credit > 2**self._failures:
            self._level, self._credit = self._level - 1, 0
        return left < _SLOWEST_AT_THE_TOP

    @property
    def _is_at_top(self) -> bool:
        return self._level > len(self._limits)


def _incomplete_lu(
    chain: PolicyChain, discount: float, threshold: float, fill: int
) -> Preconditioner:
    size, entries = len(chain.matrix.begin), len(chain.matrix.successor)
    fill = min(fill + chain.row_length, (2**32 - 1 - entries) // size)
    room = entries + fill * size  # only what is written takes up memory
    edge, column = np.empty(2 * size + 1, np.uint32), np.empty(room, np.uint32)
    factor = Factor(edge, column, np.empty(room), np.empty(size))
    factorise(chain.matrix, discount, threshold, fill, factor)
    return partial(substitute, factor)


def _complete_lu(chain: SparseChain, discount: float) -> Preconditioner | None:
    """Return none for a chain so well connected that the factor would be nearly dense."""
    from scipy.sparse import csc_array, diags_array
    from scipy.sparse.csgraph import reverse_cuthill_mckee
    from scipy.sparse.linalg import splu

    pointer, target, probability = chain.packed()
    size, state = len(chain.begin), owners(pointer)
    weight = np.where(state != target, discount * probability, 0.0)
    leak = np.where(chain.begin < chain.end, 1.0 - discount, 1.0)
    diagonal = leak + np.bincount(state, weight, size)
    # Strict dominance rules out a zero pivot, so no pivoting is needed.
    matrix = diags_array(diagonal * (1 + 1e-14)) - csc_array(
        (weight, (state, target)), (size, size)
    )
    # Most entries span a level of a breadth-first order, and such a level ends up as a dense block.
    position = np.argsort(reverse_cuthill_mckee(matrix.tocsr()))
    if np.quantile(
        np.abs(position[state] - position[target]), 0.9
    ) ** 3 > _MOST_WORK_PER_ENTRY * len(state):
        return None
    factor = splu(matrix.tocsc(), "COLAMD", diag_pivot_thresh=0.0, options={"SymmetricMode": True})
    return lambda b, x: np.copyto(x, factor.solve(b))
