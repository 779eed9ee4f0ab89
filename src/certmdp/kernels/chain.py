"""A policy's chain, for the system (I - gP) x = b. These kernels only propose.

A state with an empty row is terminal: its equation is x = b.
"""

from typing import NamedTuple

import numpy as np

from certmdp.kernels.arrays import Floats, Indices, Integers, gather, signed, unsigned
from certmdp.kernels.compiler import in_any_order, proposing_kernel, row_kernel
from certmdp.kernels.rows import LOOKAHEAD, Rows, is_run, look_ahead


class SparseChain(NamedTuple):
    """Row s has the entries from `begin[s]` up to `end[s]`, in any order."""

    begin: Indices
    end: Indices
    successor: Indices
    probability: Floats

    def packed(self) -> tuple[Indices, Indices, Floats]:
        """Return the offsets, successors and probabilities of the rows laid end to end."""
        ends = np.column_stack([self.begin, self.end]).ravel()
        pointer, entries = gather(ends, 2 * np.arange(len(self.begin)))
        return pointer, self.successor[entries], self.probability[entries]


@row_kernel
def longest_rows(choice_ptr: Indices, first: Indices, last: Indices, longest: Indices) -> None:
    """Write the most outcomes that any choice of each state has."""
    for state in range(len(longest)):
        most = 0
        for choice in range(unsigned(first[state]), unsigned(last[state])):
            most = max(most, signed(choice_ptr[choice + unsigned(1)] - choice_ptr[choice]))
        longest[state] = most


@row_kernel
def extract(
    begin: int,
    end: int,
    rows: Rows,
    stale: Integers,
    discount: float,
    values: Floats,
    policy: Indices,
    position: Integers,
    chain: SparseChain,
) -> None:
    """Copy the distributions that the policy meets, for the states in `stale[begin:end]`.

    Unless `position` is empty, the chain numbers state s as `position[s]`.
    """
    for index in range(unsigned(begin), unsigned(end)):
        if index + unsigned(LOOKAHEAD) < unsigned(end):
            rows.prefetch(policy[unsigned(stale[index + unsigned(LOOKAHEAD)])])
        state = unsigned(stale[index])
        row = unsigned(position[state]) if len(position) else state
        choice, at = unsigned(policy[state]), signed(chain.begin[row])
        chain.end[row] = rows.respond(
            choice, state, values, discount, chain.successor, chain.probability, at
        )
        if len(position):
            for entry in range(unsigned(at), unsigned(chain.end[row])):
                chain.successor[entry] = position[chain.successor[entry]]


@proposing_kernel
def multiply(
    begin: int,
    end: int,
    chain: SparseChain,
    ascending: bool,
    discount: float,
    x: Floats,
    product: Floats,
) -> None:
    """Write (I - gP) x, in differences. For `ascending`, see `PointRows`."""
    for state in range(unsigned(begin), unsigned(end)):
        here, drift = x[state], 0.0
        first, last = unsigned(chain.begin[state]), unsigned(chain.end[state])
        if is_run(ascending, chain.successor, first, last):
            lowest = unsigned(chain.successor[first])
            for offset in range(last - first):
                step = chain.probability[first + offset] * (here - x[lowest + offset])
                drift = in_any_order(drift, step)
        else:
            look_ahead(x, chain.successor, first, last)
            for entry in range(first, last):
                drift += chain.probability[entry] * (here - x[chain.successor[entry]])
        leak = 1.0 - discount if first < last else 1.0
        product[state] = leak * here + discount * drift
