"""Counting the rows of a log, and dealing the counts into folds."""

import numpy as np
from numpy.typing import NDArray

from certmdp.kernels.arrays import Flags, Floats, Indices, unsigned
from certmdp.kernels.compiler import inlined, kernel
from certmdp.kernels.sampling import RandomState, between

FIRST, TOTAL, EARLIEST, GROUP_WORDS = 4, 5, 6, 7


@kernel
def add_up(
    labels: tuple[Indices, Indices, Indices],
    terminated: Flags,
    reward: Floats,
    period: Floats,
    count: Floats,
    row: Floats,
    groups: NDArray[np.uint64],
) -> int:
    """Group the entries that are alike in the first four arguments, and return how many groups.

    Each row of `groups` gets four words of key, its first entry, and as doubles its total count and
    earliest row. If they run out, return -1: a table that is too large would miss the cache.
    """
    bits = 1  # a sparse table spares mispredicted probes, where it is small enough for the cache
    while 1 << bits < max(2 * len(groups), min(8 * len(groups), 2**21)):
        bits += 1
    slots = np.zeros(1 << bits, np.uint32)  # a hash table of the groups, numbered from 1
    paid, when, sums = reward.view(np.uint64), period.view(np.uint64), groups.view(np.float64)
    half, used = unsigned(32), 0
    for entry in range(len(count)):
        a = unsigned(labels[0][entry]) << half | unsigned(labels[1][entry])
        b = unsigned(labels[2][entry]) << half | unsigned(terminated[entry])
        c, d = paid[entry], when[entry]
        slot = _mixed(_mixed(_mixed(_mixed(a) ^ b) ^ c) ^ d) >> unsigned(64 - bits)
        while slots[slot]:
            at = unsigned(slots[slot] - 1)
            if (groups[at, 0], groups[at, 1], groups[at, 2], groups[at, 3]) == (a, b, c, d):
                sums[at, TOTAL] += count[entry]
                sums[at, EARLIEST] = min(sums[at, EARLIEST], row[entry])
                break
            slot = slot + unsigned(1) & unsigned(len(slots) - 1)
        else:
            if used == len(groups):
                return -1
            groups[used, 0], groups[used, 1], groups[used, 2], groups[used, 3] = a, b, c, d
            groups[used, FIRST], sums[used, TOTAL] = entry, count[entry]
            sums[used, EARLIEST] = row[entry]
            slots[slot] = used = used + 1
    return used


@inlined
def _mixed(word: int) -> int:
    return (word ^ word >> unsigned(32)) * unsigned(0x9E3779B97F4A7C15)  # 2^64 / the golden ratio


@kernel
def deal(random: RandomState, count: Floats, folds: Floats) -> None:
    """Add each of the `count[i]` steps to `folds[f, i]`, for a fold f drawn evenly."""
    for kind in range(len(count)):
        for _ in range(int(count[kind])):
            folds[unsigned(between(random, 0, len(folds))), kind] += 1.0
