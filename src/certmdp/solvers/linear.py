"""Approximate solutions of (I - gP) x = b for a policy's chain. They only propose.

The cheapest method goes first, and the next takes over when progress is slow:

1. plain sweeps, which suit chains that mix quickly;
2. generalised conjugate residuals (Eisenstat, Elman and Schultz, 1983), with ever more complete
   LU factors in the order of the flow, or for long rows at first with none.

All stop on the residual's span: without terminal states, a constant residual is solved outright.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from certmdp.kernels.arrays import Floats, gather, owners
from certmdp.kernels.chain import SparseChain
from certmdp.kernels.factors import Factor, factorise, substitute
from certmdp.kernels.vectors import advance, descend, steady_length
from certmdp.solvers.chains import PolicyChain
from certmdp.solvers.stopping import Clock

_SLOWEST_SWEEP = 0.85  # the share of the span that a plain sweep may leave, on average
_SLOWEST_CHANGE = 0.7  # the same for the change that it makes
_INCOMPLETE_FACTORS = [(3e-2, 12), (3e-3, 40)]  # the least flow kept, and the most fill a row
_MOST_STATES_UNDROPPED = 20_000  # up to here, a factor that drops nothing is tried before SciPy's
_DELICATE = 1e-7  # a finer reduction is asked for where rare flows matter
_DIRECTIONS = 12  # that are kept orthogonal, between restarts
_MOST_SWEEPS, _MOST_STEPS = 60, 33
_LONG_ROW = 24  # from this many entries, a factor costs as much as dozens of steps without one
_NEARLY_THE_SAME = 1e-5  # for two discounts to share a factor

Preconditioner = Callable[[Floats, Floats], None]


class ChainSolver:
    """Solves a series of systems for one chain, and remembers how much effort they need."""

    def __init__(self, chain: PolicyChain, clock: Clock) -> None:
        self._chain, self._clock = chain, clock
        size = len(chain.matrix.begin)
        self._row_length = len(chain.matrix.successor) // size
        self._ladder: list[Callable[[float], Preconditioner]] = [
            *[_no_factor] * (self._row_length >= _LONG_ROW),
            *(partial(self._incomplete_lu, *limits) for limits in _INCOMPLETE_FACTORS),
            *[partial(self._incomplete_lu, 0.0, 100)] * (size <= _MOST_STATES_UNDROPPED),
            lambda discount: _complete_lu(chain.matrix, discount),
        ]
        self._effort = self._failures = self._credit = self._steps = 0
        self._directions: Floats | None = None
        self._precondition: Preconditioner | None = None
        self._factored = (0, 0, 0.0)  # for which effort, version of the chain, and discount

    @property
    def mixes_slowly(self) -> bool:
        return self._effort > 0

    def solve(self, discount: float, b: Floats, reduction: float) -> Floats:
        """Return an x that aims to leave at most `reduction` times the span of b."""
        scale = float(max(b.max(), -b.min()))  # keeps inner products from overflow and underflow
        system = _System(self._chain, discount, b / scale, reduction, self._clock)
        if reduction < _DELICATE:
            self._effort = max(self._effort, len(self._ladder) - 1)
        if not self._effort:
            system.sweep(_SLOWEST_SWEEP if self._row_length < _LONG_ROW else _SLOWEST_SWEEP**4)
            self._effort += not system.finished
        while not system.finished:
            if self._directions is None:
                self._directions = np.empty((2, _DIRECTIONS, len(b)))
            self._steps = system.descend(self._factor(discount), *self._directions)
            if system.finished or self._effort == len(self._ladder):
                break
            self._effort, self._failures = self._effort + 1, self._failures + 1
        # One awkward policy should not make every later round pay for a better factor.
        self._credit += self._effort > 1 + (self._row_length >= _LONG_ROW)
        if self._credit > 2**self._failures:
            self._effort, self._credit = self._effort - 1, 0
        return system.solution() * scale

    def _factor(self, discount: float) -> Preconditioner:
        chain, (effort, version, factored) = self._chain, self._factored
        is_fresh = (effort, version) == (self._effort, chain.version)
        if not (self._precondition and is_fresh and abs(discount - factored) < _NEARLY_THE_SAME):
            self._precondition = None  # frees the old factor first
            self._precondition = self._ladder[self._effort - 1](discount)
            self._factored = self._effort, chain.version, discount
        return self._precondition

    def _incomplete_lu(self, threshold: float, fill: int, discount: float) -> Preconditioner:
        # Ordering costs about as much as this many steps.
        self._chain.align(thoroughly=self._steps > 3 + self._row_length // 4)
        chain = self._chain.matrix
        size, entries = len(chain.begin), len(chain.successor)
        fill = min(fill + 2 * self._row_length, (2**32 - 1 - entries) // size)
        room = entries + fill * size  # only what is written takes up memory
        edge, column = np.empty(2 * size + 1, np.uint32), np.empty(room, np.uint32)
        factor = Factor(edge, column, np.empty(room), np.empty(size))
        factorise(chain, discount, threshold, fill, factor)
        return partial(substitute, factor)


class _System:
    """One system, with the best `x` so far and its `residual`."""

    def __init__(
        self, chain: PolicyChain, discount: float, b: Floats, reduction: float, clock: Clock
    ) -> None:
        self.chain, self.discount, self.clock = chain, discount, clock
        self.x, self.residual = np.zeros(len(b)), b
        self.span = _span(b)
        self.goal = max(reduction * self.span, 1e-15)

    @property
    def finished(self) -> bool:
        return self.span <= self.goal or self.clock.expired

    def solution(self) -> Floats:
        x, residual, g = self.x, self.residual, self.discount
        x += residual
        if not self.chain.may_end:
            x += g / (1.0 - g) * (residual.min() + residual.max()) / 2
        return x

    def sweep(self, slowest: float) -> None:
        """Add up the Neumann series while that is quick. The chain must be in its first order.

        Where runs end slowly but mix quickly, the terms soon shrink by one steady factor. Then the
        rest of the series is added at once (Bertsekas, 1995).
        """
        x, residual, image = self.x, self.residual, np.empty_like(self.x)
        pace, change_pace = 1.3 * self.span, 2.0 * self.span * self.chain.may_end
        for _ in range(_MOST_SWEEPS):
            if self.finished:
                return
            self.chain.multiply(self.discount, residual, image)
            length = steady_length(residual, image) if self.chain.may_end else 1.0
            advance(x, residual, length, image)
            self.span = _span(residual)
            if length != 1.0:
                change_pace = 2.0 * self.span
            elif self.span > pace and _span(image) >= change_pace:
                return
            else:
                pace, change_pace = pace * slowest, change_pace * _SLOWEST_CHANGE

    def descend(self, precondition: Preconditioner, steps: Floats, images: Floats) -> int:
        """Step along the preconditioned residuals, each as far as helps most. Return how often."""
        chain, squares, kept = self.chain, np.empty(_DIRECTIONS), 0
        x, residual = np.zeros_like(self.x), chain.inward(self.residual).copy()
        if not chain.may_end:  # a constant is the slowest direction of all, and is known
            steps[0], images[0], kept = 1.0, 1.0 - self.discount, 1
            descend(steps, images, squares, 0, x, residual)
        for count in range(_MOST_STEPS):
            newest = kept + count % (_DIRECTIONS - 1)
            precondition(residual, steps[newest])
            chain.multiply(self.discount, steps[newest], images[newest])
            descend(steps, images, squares, newest, x, residual)
            span = _span(residual)
            if not span > self.goal or self.clock.expired:
                break
        if span < self.span and np.isfinite(x).all():
            self.x += chain.outward(x)
            self.residual, self.span = chain.outward(residual), span
        return count + 1


def _no_factor(_: float) -> Preconditioner:
    return lambda b, x: np.copyto(x, b)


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


def _span(vector: Floats) -> float:
    return float(vector.max() - vector.min())
