"""The chain of a policy that keeps changing, in a compact matrix."""

from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from certmdp.kernels.arrays import Floats, Indices, Integers
from certmdp.kernels.chain import SparseChain, extract, longest_rows, multiply
from certmdp.kernels.ordering import flows, order_by_flow
from certmdp.kernels.rows import PointRows
from certmdp.kernels.threads import in_blocks
from certmdp.solvers.problem import Problem

_NO_CHOICE = np.iinfo(np.uint32).max
_LONG_ROW = 24  # entries, beside which the vector operations of a Krylov step cost little
_HARMLESS_BACKFLOW = 0.0005  # as a share of all flow
_BACKFLOW_GROWTH = 1.01  # since the last ordering, beyond which a new one pays

Vector = TypeVar("Vector", bound=NDArray[Any])


class PolicyChain:
    """Serves any problem with the same choices and successors as the one it was made for.

    The `matrix` may number the states in an order of its own: see `inward` and `outward`.
    """

    def __init__(self, problem: Problem) -> None:
        self._is_active, self._room = ~problem.is_terminal, np.empty(problem.size, np.uint32)
        longest_rows(problem.rows.choice_ptr, *problem.choices, self._room)
        self._room += self._is_active * np.uint32(problem.rows.spare_entries)
        entries = int(self._room.sum())
        begin, end = np.empty((2, problem.size), np.uint32)
        self.matrix = SparseChain(begin, end, np.empty(entries, np.uint32), np.empty(entries))
        self.row_length = entries // problem.size
        self.has_long_rows = self.row_length >= _LONG_ROW
        self.may_end = not self._is_active.all()
        self._ascending = isinstance(problem.rows, PointRows) and problem.rows.ascending
        self.version = 0  # counts the changes to the matrix
        self._order = self._position = np.empty(0, np.int64)
        self._backflow: float | None = None  # right after the last ordering
        self._clear(self._room)

    def follow(self, policy: Indices, problem: Problem, values: Floats) -> SparseChain:
        """Take on the rows of a policy, with nature responding to these values."""
        self._followed = policy, problem, values
        is_stale = self._is_active
        if isinstance(problem.rows, PointRows):
            is_stale = is_stale & (policy != self._policy)
        if len(stale := is_stale.nonzero()[0]):
            arguments = (problem.rows.facing(values), stale, problem.discount, values, policy)
            work = 2 * problem.work * len(stale) // max(len(problem.rows.reward), 1)
            in_blocks(extract, len(stale), work, *arguments, self._position, self.matrix)
            self._policy[:] = policy
            self.version += 1
        return self.matrix

    def align(self, *, thoroughly: bool) -> None:
        """Number the states along the flow, unless they nearly are.

        Short of `thoroughly`, the problem's own order will do if most of the flow goes one way.
        """
        if self._backflow is not None and not thoroughly:
            return
        backward, forward = flows(self.matrix)
        size, total = len(self._room), backward + forward
        if self._backflow is None and not thoroughly and min(backward, forward) < total / 5:
            self._backflow = 0.0
            if backward > forward:
                self._renumber(np.arange(size)[::-1])
        elif backward > _BACKFLOW_GROWTH * (self._backflow or 0.0) + _HARMLESS_BACKFLOW * total:
            order = np.empty(size, np.uint32)
            order_by_flow(self.matrix, order)
            self._renumber(order)
            self._backflow = flows(self.matrix)[0]

    def inward(self, vector: Vector) -> Vector:
        """Return a vector over the problem's states in the matrix's order."""
        return cast(Vector, vector.take(self._order)) if len(self._order) else vector

    def outward(self, vector: Floats) -> Floats:
        """Return a vector in the matrix's order over the problem's states."""
        return vector.take(self._position) if len(self._order) else vector

    def multiply(self, discount: float, x: Floats, product: Floats) -> None:
        """Write (I - gP) x, in the matrix's order."""
        arguments = (self.matrix, self._ascending, discount, x, product)
        in_blocks(multiply, len(x), len(self.matrix.successor), *arguments)

    def _renumber(self, order: Integers) -> None:
        numbers = np.arange(len(order))
        self._order, self._position = self.inward(numbers).take(order), np.empty_like(numbers)
        self._position[self._order], self._ascending = numbers, False
        self._clear(self.inward(self._room))
        self.follow(*self._followed)

    def _clear(self, room: Indices) -> None:
        self.matrix.end[:] = self.matrix.begin[:] = room.cumsum(dtype=np.uint32) - room
        self._policy = np.full(len(room), _NO_CHOICE, np.uint32)
