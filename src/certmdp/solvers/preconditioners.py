"""Approximate inverses of I - gP, from cheap to thorough. They only propose."""

from collections.abc import Callable
from functools import partial

import numpy as np

from certmdp.kernels.arrays import Floats, gather, owners
from certmdp.kernels.chain import SparseChain
from certmdp.kernels.factors import Factor, factorise, substitute
from certmdp.solvers.chains import PolicyChain

_INCOMPLETE_FACTORS = [(3e-2, 12), (3e-3, 40)]  # the least flow kept, and the most fill a row
_MOST_STATES_UNDROPPED = 20_000  # up to here, a factor that drops nothing is tried before SciPy's
_NEARLY_THE_SAME = 1e-5  # for two discounts to share a factor

Preconditioner = Callable[[Floats, Floats], None]


class Ladder:
    """The preconditioners of one chain, and how far up they have to go.

    Level 0 is none at all, which only long rows try: a factor costs them dozens of steps. Then come
    incomplete LU factors in the order of the flow, and last a complete one.
    """

    def __init__(self, chain: PolicyChain) -> None:
        is_small = len(chain.matrix.begin) <= _MOST_STATES_UNDROPPED
        self._chain, self._limits = chain, [*_INCOMPLETE_FACTORS, *[(0.0, 100)] * is_small]
        self._level = 0 if chain.has_long_rows else 1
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
            if self._level > len(self._limits):
                self._made = _complete_lu(chain.matrix, discount)
            else:  # ordering costs about as much as so many steps
                chain.align(thoroughly=self._steps > 3 + chain.row_length // 4)
                self._made = _incomplete_lu(chain, discount, *self._limits[self._level - 1])
            self._made_for = self._level, chain.version, discount
        return self._made

    def be_thorough(self) -> None:
        """Go up to the last incomplete factor at least."""
        self._level = max(self._level, len(self._limits))

    def adapt(self, steps: int, succeeded: bool) -> bool:
        """Take note of how an attempt went, and return whether another is worth making."""
        self._steps = steps
        if not succeeded and self._level <= len(self._limits):
            self._level, self._failures = self._level + 1, self._failures + 1
            return True
        # One awkward policy should not make every later round pay for a better factor.
        self._credit += self._level > 1
        if self._credit > 2**self._failures:
            self._level, self._credit = self._level - 1, 0
        return succeeded


def _incomplete_lu(
    chain: PolicyChain, discount: float, threshold: float, fill: int
) -> Preconditioner:
    size, entries = len(chain.matrix.begin), len(chain.matrix.successor)
    fill = min(fill + 2 * chain.row_length, (2**32 - 1 - entries) // size)
    room = entries + fill * size  # only what is written takes up memory
    edge, column = np.empty(2 * size + 1, np.uint32), np.empty(room, np.uint32)
    factor = Factor(edge, column, np.empty(room), np.empty(size))
    factorise(chain.matrix, discount, threshold, fill, factor)
    return partial(substitute, factor)


def _complete_lu(chain: SparseChain, discount: float) -> Preconditioner:
    from scipy.sparse import csc_array, diags_array
    from scipy.sparse.linalg import splu

    begin, end, successor, probability = chain
    size = len(begin)
    pointer, entries = gather(np.column_stack([begin, end]).ravel(), 2 * np.arange(size))
    state, target = owners(pointer), successor[entries]
    weight = np.where(state != target, discount * probability[entries], 0.0)
    diagonal = np.where(begin < end, 1.0 - discount, 1.0) + np.bincount(state, weight, size)
    # Strict dominance rules out a zero pivot, so no pivoting is needed.
    matrix = diags_array(diagonal * (1 + 1e-14)) - csc_array(
        (weight, (state, target)), (size, size)
    )
    factor = splu(matrix.tocsc(), "COLAMD", diag_pivot_thresh=0.0, options={"SymmetricMode": True})
    return lambda b, x: np.copyto(x, factor.solve(b))
