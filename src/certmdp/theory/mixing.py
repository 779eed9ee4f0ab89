"""Doeblin's condition: how fast an irreducible, aperiodic chain forgets its start.

If every row of P^t dominates lambda times one law, then runs from two starts can be coupled with
probability lambda in each t steps. So after m steps, the total variation from the stationary law
is at most (1 - lambda)^floor(m / t).
"""

from decimal import Decimal
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from certmdp.errors import InputError
from certmdp.kernels.arrays import Floats
from certmdp.kernels.rows import ROUNDOFF
from certmdp.model.arguments import whole_number
from certmdp.model.structure import inspect
from certmdp.theory.arguments import Number, share
from certmdp.theory.large import decimal, precisely, rounded_down, rounded_up
from certmdp.theory.matrices import as_model, read_matrix

_UNDERFLOW = 1e-290  # more than all that a matrix power can gain by rounding near zero


class Doeblin(NamedTuple):
    """Every row of P^`steps` dominates `mass` times one and the same law."""

    steps: int
    mass: Number

    def distance(self, after: int) -> float:
        """Bound the total variation from the stationary law after so many steps, from any start."""
        rounds = whole_number(after, "after", least=0) // self.steps
        mass = Fraction(self.mass)
        if mass == 1 or not rounds:
            return float(not rounds)
        if rounds * mass < ROUNDOFF:
            return 1.0
        with precisely():
            if rounds * mass > 1000:
                return rounded_up(Decimal(-1000).exp())
            if mass < ROUNDOFF:  # then exp(-lambda) is as good as 1 - lambda, and does not cancel
                return rounded_up((-decimal(rounds * mass)).exp())
            return rounded_up(decimal(1 - mass) ** rounds)


def doeblin_constants(*, states: int, p_min: Number) -> Doeblin:
    """Return t = (n - 1)^2 + 1 and lambda = n p^t, which suit every irreducible, aperiodic chain.

    All entries of P^t are positive (Wielandt, 1950), and so at least p^t.
    """
    n, p = whole_number(states, "states"), share(p_min, "p_min", or_one=True)
    if n > 1 and 2 * p > 1:
        raise InputError(
            f"p_min is {p_min}, so each state has one successor and the chain is periodic or "
            "reducible. Give at most 1/2."
        )
    steps = (n - 1) ** 2 + 1
    with precisely(steps):
        return Doeblin(steps, rounded_down(n * decimal(p) ** steps))


def doeblin_constants_of(matrix: Any, *, steps: int | None = None) -> Doeblin:
    """Return a known chain's best lambda, the sum of the least entry in each column of P^t.

    By default, t is the first power with no zero. In doubles, lambda is rounded down.
    """
    rows = read_matrix(matrix)
    steps = _first_positive_power(rows) if steps is None else whole_number(steps, "steps")
    mass = np.linalg.matrix_power(rows, steps).min(axis=0).sum()
    if rows.dtype == object:
        return Doeblin(steps, mass)
    # Each entry adds up products of t positive numbers, so its relative error is small.
    error = min(4 * (len(rows) + 2) * (steps + 1), 1 / ROUNDOFF) * ROUNDOFF
    return Doeblin(steps, max(float(mass) * (1 - error) - _UNDERFLOW, 0.0))


def _first_positive_power(rows: Floats) -> int:
    support = rows > 0
    structure = inspect(as_model(support / support.sum(axis=1, keepdims=True)))
    if not structure.communicating or structure.periods != (1,):
        raise InputError(
            "matrix is reducible or periodic, so each of its powers has a zero. Give steps."
        )
    squares = [support]
    while not squares[-1].all():
        squares.append(_follow(squares[-1], squares[-1]))
    # A positive power stays positive, so find the last one with a zero, bit by bit.
    reached, steps = np.eye(len(rows), dtype=bool), 0
    for bit in reversed(range(len(squares) - 1)):
        if not (further := _follow(reached, squares[bit])).all():
            reached, steps = further, steps + (1 << bit)
    return steps + 1


def _follow(first: Any, second: Any) -> Any:
    return first.astype(np.float32) @ second.astype(np.float32) > 0
