"""Approximate solutions of (I - gP) x = b for a policy's chain. They only propose.

Plain sweeps go first, and suit chains that mix quickly. Once they have been slow, preconditioned
and truncated generalised conjugate residuals take over (Eisenstat, Elman and Schultz, 1983).

Both stop on the residual's span: without terminal states, a constant residual is solved outright.
"""

from functools import cached_property

import numpy as np

from certmdp.kernels.arrays import Floats
from certmdp.kernels.vectors import advance, descend, steady_length
from certmdp.solvers.chains import PolicyChain
from certmdp.solvers.preconditioners import Ladder, Preconditioner
from certmdp.solvers.stopping import Clock

# The share of the span that a plain sweep may leave, on average; and of the change that it makes.
_SLOWEST_SWEEP, _SLOWEST_LONG_SWEEP, _SLOWEST_CHANGE = 0.85, 0.5, 0.7
_MOST_SWEEPS, _MOST_STEPS = 60, 34
_DIRECTIONS = 16  # the latest, which are kept orthogonal
_DELICATE = 1e-7  # a finer reduction is asked for where rare flows matter
_TINY_LEAK = 1e-9


class ChainSolver:
    """Solves a series of systems for one chain, and remembers how much effort they need."""

    def __init__(self, chain: PolicyChain, clock: Clock) -> None:
        self.mixes_slowly = False
        self._chain, self._ladder, self._clock = chain, Ladder(chain), clock

    def solve(self, discount: float, b: Floats, reduction: float) -> Floats:
        """Return an x that aims to leave at most `reduction` times the span of b."""
        scale = float(max(b.max(), -b.min()))  # keeps inner products from overflow and underflow
        if not 0 < scale < np.inf:
            return np.zeros_like(b)
        system = _System(self._chain, discount, b / scale, reduction, self._clock)
        ladder = self._ladder
        if reduction < _DELICATE:
            ladder.be_thorough()
        elif not self.mixes_slowly:
            system.sweep()
        while not system.finished:
            self.mixes_slowly = True
            before = system.span
            steps = system.descend(ladder.preconditioner(discount), *self._directions)
            if not ladder.adapt(steps, 0.0 if system.finished else system.span / before):
                break
        return system.solution() * scale

    @cached_property
    def _directions(self) -> Floats:
        return np.empty((2, _DIRECTIONS, len(self._chain.matrix.begin)))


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

    def sweep(self) -> None:
        """Add up the Neumann series while that is quick. The chain must be in its first order.

        Where runs end slowly but mix quickly, the terms soon shrink by one steady factor. Then the
        rest of the series is added at once (Bertsekas, 1995).
        """
        x, residual, image = self.x, self.residual, np.empty_like(self.x)
        slowest = _SLOWEST_LONG_SWEEP if self.chain.has_long_rows else _SLOWEST_SWEEP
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
        x, residual = np.zeros(len(self.x)), chain.inward(self.residual).copy()
        if not chain.may_end:  # a constant is the slowest direction of all, and is known
            steps[0], images[0], kept = 1.0, 1.0 - self.discount, 1
            descend(steps, images, squares, 0, 0, x, residual)
        for count in range(_MOST_STEPS):
            newest = kept + count % (_DIRECTIONS - kept)
            precondition(residual, steps[newest])
            chain.multiply(self.discount, steps[newest], images[newest])
            descend(steps, images, squares, newest, min(kept + count, _DIRECTIONS), x, residual)
            span = _span(residual)
            if not span > self.goal or self.clock.expired:
                break
        if self.discount > 1 - _TINY_LEAK:  # huge steps cancel, so the updated residual drifts
            chain.multiply(self.discount, x, residual)
            np.subtract(chain.inward(self.residual), residual, out=residual)
            span = _span(residual)
        if span < self.span and np.isfinite(x).all():
            self.x += chain.outward(x)
            self.residual, self.span = chain.outward(residual), span
        return count + 1


def _span(vector: Floats) -> float:
    # On a short vector, `max` and `min` spend most of their time getting started.
    return float(vector[vector.argmax()] - vector[vector.argmin()])
