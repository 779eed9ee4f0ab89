"""Counts of outcomes, row by row, with random rewards laid on a grid."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from certmdp.kernels.arrays import (
    Floats,
    Indices,
    Integers,
    floats,
    indices,
    offsets,
    owners,
    segment_sums,
    totals,
)
from certmdp.kernels.divergence import DivergenceRows
from certmdp.model.labels import MISSING
from certmdp.offline.evidence import Evidence
from certmdp.offline.radii import GRID_POINTS, coding_regret
from certmdp.solvers.certificate import backed_up, measure
from certmdp.solvers.problem import Problem


@dataclass(frozen=True, eq=False)
class Cells:
    """Row r has the cells from `pointer[r]` to the next: a node, a reward, and a positive count."""

    pointer: Indices
    node: Integers
    reward: Floats
    count: Floats

    @classmethod
    def tally(
        cls, rows: int, row: Integers, node: Integers, reward: Floats, count: Floats
    ) -> "Cells":
        """Add up the counts of equal cells."""
        first, cell = _distinct(row, node, reward)
        return cls.of(rows, row[first], node[first], reward[first], totals(cell, count, len(first)))

    @classmethod
    def of(cls, rows: int, row: Integers, node: Integers, reward: Floats, count: Floats) -> "Cells":
        """Keep those of these sorted, distinct cells that have a count."""
        if not count.all():
            kept = np.flatnonzero(count)
            row, node, reward, count = row[kept], node[kept], reward[kept], count[kept]
        return cls(offsets(np.bincount(row, minlength=rows)), node, reward, count)

    @cached_property
    def samples(self) -> Floats:
        return segment_sums(self.pointer, self.count)

    @property
    def frequency(self) -> Floats:
        return self.count / np.repeat(self.samples, np.diff(self.pointer))

    def regret(
        self, outcomes: Floats | float, prior: Floats | float, unknown_node: int = MISSING
    ) -> Floats:
        row, unknown = owners(self.pointer), self.node == unknown_node
        pointer = offsets(np.bincount(row[~unknown], minlength=len(self.samples)))
        # A step that is split between two grid points counts in two cells.
        unlogged = 2.0 * totals(row[unknown], self.count[unknown], len(self.samples))
        return coding_regret(pointer, self.count[~unknown], outcomes, prior, unlogged)

    def rows(
        self, radius: Floats, unlisted_reward: Floats, sign: float, side: float
    ) -> DivergenceRows:
        """Return the sets in which any outcome is possible, with rewards times `sign`."""
        paid, nothing = floats(sign * self.reward), floats(np.zeros(len(radius)))
        frequency, unlisted = floats(self.frequency), floats(sign * unlisted_reward)
        return DivergenceRows(
            self.pointer,
            indices(self.node),
            frequency,
            paid,
            nothing,
            floats(radius),
            unlisted,
            side,
        )


class Grid:
    """Splits each random reward between its two neighbours on a fixed grid, keeping its mean.

    By Jensen's inequality that can only widen the bounds, and it leaves finitely many outcomes.
    """

    def __init__(self, evidence: Evidence, points: int = GRID_POINTS) -> None:
        self.evidence, self.points = evidence, points
        grid = np.linspace(*evidence.working_range, points)
        split = np.flatnonzero(evidence.is_random[evidence.choice])
        paid = evidence.reward[split]
        below = np.clip(np.searchsorted(grid, paid, side="right") - 1, 0, points - 2)
        width, upper = np.diff(grid)[below], np.zeros(len(split))
        np.divide(paid - grid[below], width, out=upper, where=width > 0)

        step = np.append(np.arange(len(evidence.count)), split)
        reward = np.append(evidence.reward, grid[below + 1])
        share = np.append(np.ones(len(evidence.count)), upper)
        reward[split], share[split] = grid[below], 1 - upper
        kept = np.flatnonzero(share)
        self._step, self._share = step[kept], share[kept]
        choice, node, reward = evidence.choice[self._step], evidence.node[self._step], reward[kept]
        first, self._cell = _distinct(choice, node, reward)
        self._choice, self._node, self._reward = choice[first], node[first], reward[first]

    def cells(self, count: Floats) -> Cells:
        """Return each choice's cells, if the steps were seen so often."""
        sums = totals(self._cell, count[self._step] * self._share, len(self._node))
        return Cells.of(self.evidence.space.n_choices, self._choice, self._node, self._reward, sums)


def _distinct(row: Integers, node: Integers, reward: Floats) -> tuple[Integers, Integers]:
    """Return an entry of each distinct cell, in sorted order, and the cell of each entry."""
    # Stable sorts are quick on entries that are nearly in order, which `lexsort` is not.
    pair = row.astype(np.int64) * (int(node.max(initial=0)) + 1) + node
    order = np.argsort(pair, kind="stable")
    key = np.cumsum(np.diff(pair[order], prepend=-1) != 0) + 1j * reward[order]
    within = np.argsort(key, kind="stable")
    order, is_head = order[within], np.diff(key[within], prepend=0) != 0
    cell = np.empty(len(order), np.int64)
    cell[order] = np.cumsum(is_head) - 1
    return order[is_head], cell


def extreme_means(rows: DivergenceRows, values: Floats) -> Floats:
    """Return each row's extreme mean of reward plus value, rounded outward."""
    problem = Problem.of_rows(rows, 1.0, values)
    found = measure(problem, problem.initial, problem.first_policy())
    return backed_up(found, -rows.side)[len(values) :]
