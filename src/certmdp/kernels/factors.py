"""An incomplete LU factor of I - gP, which only proposes.

Eliminating a state sends the flow that enters it on to its successors. New flows below a threshold
are dropped and counted as staying put, which keeps the row sums: the modified ILUT of Saad (2003),
sections 10.3.5 and 10.4. A pivot is the sum of what leaves its state, with no subtraction
(Grassmann, Taksar and Heyman, 1985), so it stays accurate when little does.
"""

from typing import NamedTuple

import numpy as np

from certmdp.kernels.arrays import Floats, Indices, unsigned
from certmdp.kernels.chain import SparseChain
from certmdp.kernels.compiler import proposing_kernel


class Factor(NamedTuple):
    """D (I - L) (I - U), where D holds the pivots.

    Row i of L lies from `edge[2i]` up to `edge[2i + 1]`, and row i of U follows it.
    """

    edge: Indices
    column: Indices
    weight: Floats
    inverse_pivot: Floats


@proposing_kernel
def factorise(
    chain: SparseChain, discount: float, threshold: float, fill: int, factor: Factor
) -> None:
    """Fill in the factor. It needs room for the chain, and `fill` more entries a row.

    The `threshold` is relative to a row's heaviest entry, or in a long row to a tenth of them all.
    """
    begin, end, successor, probability = chain
    edge, column, weight, inverse_pivot = factor
    size, one = unsigned(len(begin)), unsigned(1)
    flow, lost = np.zeros(size), np.empty(size)  # `lost` is the share of a pivot that is not in U
    earlier, later = np.empty(size, np.uint32), np.empty(size, np.uint32)

    at, spare = unsigned(0), 0
    for row in range(size):
        first, last, spare = unsigned(begin[row]), unsigned(end[row]), spare + fill
        leak = 1.0 - discount if first < last else 1.0
        n_earlier = n_later = unsigned(0)
        leaving = heaviest = dropped = 0.0
        edge[row + row], flow[row] = at, 1.0  # what returns is not listed
        for entry in range(first, last):
            target, mass = successor[entry], discount * probability[entry]
            if not mass > 0:
                continue
            if not flow[target]:
                earlier[n_earlier] = later[n_later] = target  # only one of the lists keeps it
                n_earlier += unsigned(target < row)
                n_later += unsigned(target > row)
            flow[target] += mass
            leaving += mass * (target != row)
            heaviest = max(heaviest, mass * (target != row))
        least = threshold * max(heaviest, 0.1 * leaving)

        # Small flows back go unexpanded, so that a long row needs no sorting.
        listed, n_earlier = n_earlier, unsigned(0)
        for index in range(listed):
            target = earlier[index]
            if flow[target] >= least:
                earlier[n_earlier] = target
                n_earlier += one
            else:
                column[at], weight[at] = target, flow[target]
                at += one
                leak += flow[target] * lost[target]
                dropped += flow[target] * (1.0 - lost[target])
                flow[target] = 0.0
        while n_earlier:
            lowest = unsigned(0)
            for index in range(one, n_earlier):
                lowest = index if earlier[index] < earlier[lowest] else lowest
            n_earlier -= one
            pivot, earlier[lowest] = unsigned(earlier[lowest]), earlier[n_earlier]
            column[at], weight[at] = pivot, flow[pivot]
            at += one
            leak += flow[pivot] * lost[pivot]
            entering, flow[pivot] = flow[pivot], 0.0
            onward = pivot + pivot + one
            for entry in range(unsigned(edge[onward]), unsigned(edge[onward + one])):
                target, mass = column[entry], entering * weight[entry]
                if not flow[target]:
                    if mass <= least or not spare:
                        dropped += mass
                        continue
                    spare -= 1
                    earlier[n_earlier] = later[n_later] = target
                    n_earlier += unsigned(target < row)
                    n_later += unsigned(target > row)
                flow[target] += mass

        edge[row + row + one], flow[row], leaving = at, 0.0, 0.0
        for index in range(n_later):
            target = later[index]
            column[at], weight[at] = target, flow[target]
            at += one
            leaving += flow[target]
            flow[target] = 0.0
        # The more of a row is dropped, the more of that must count as leaving, or it makes a trap.
        leak += dropped * dropped / (dropped + leak + leaving)
        inverse_pivot[row] = 1.0 / (leak + leaving)
        lost[row] = leak * inverse_pivot[row]
        for entry in range(unsigned(edge[row + row]), at):
            weight[entry] *= inverse_pivot[row]
    edge[size + size] = at


@proposing_kernel
def substitute(factor: Factor, b: Floats, x: Floats) -> None:
    """Solve the factor's system: forward through L, then backward through U."""
    edge, column, weight, inverse_pivot = factor
    size, one = unsigned(len(b)), unsigned(1)
    for row in range(size):
        total = b[row] * inverse_pivot[row]
        for entry in range(unsigned(edge[row + row]), unsigned(edge[row + row + one])):
            total += weight[entry] * x[column[entry]]
        x[row] = total
    for count in range(size):
        row = size - one - count
        total, onward = x[row], row + row + one
        for entry in range(unsigned(edge[onward]), unsigned(edge[onward + one])):
            total += weight[entry] * x[column[entry]]
        x[row] = total
