"""The array types that kernels take, and small operations on offsets.

Numba compiles anew for each dtype, layout and writability, so each role has exactly one type:
whatever describes a model is contiguous and read-only, with `float64` numbers and `uint32` indices.
"""

from collections.abc import Callable
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray

from certmdp.kernels.compiler import kernel

Floats = NDArray[np.float64]
Indices = NDArray[np.uint32]
Integers = NDArray[np.integer[Any]]
Flags = NDArray[np.bool_]

# Casts for use in kernels. An unsigned index spares Numba's test for a negative one.
unsigned = cast(Callable[[Any], int], np.uint64)
signed = cast(Callable[[Any], int], np.int64)

# Once a large block is freed, glibc keeps smaller ones for reuse. Otherwise it hands them back to
# the system, and each temporary array costs more in page faults than in arithmetic.
np.empty(32_000_000, np.uint8)


def floats(values: ArrayLike) -> Floats:
    """Return a read-only view as doubles, copying only if the type or layout differs."""
    return _read_only(values, np.float64)


def numbers(values: Floats) -> Floats:
    """Like `floats`, but an array of exact fractions stays one."""
    return _read_only(values, np.object_) if values.dtype == object else floats(values)


def indices(values: ArrayLike) -> Indices:
    """Return a read-only view as indices, copying only if the type or layout differs."""
    return _read_only(values, np.uint32)


def flags(values: ArrayLike) -> Flags:
    """Return a read-only view as booleans, copying only if the type or layout differs."""
    return _read_only(values, np.bool_)


def offsets(lengths: ArrayLike) -> Indices:
    """Return where consecutive segments of these lengths begin, and where the last one ends."""
    pointer = np.zeros(len(lengths := np.asarray(lengths)) + 1, np.uint32)
    np.cumsum(lengths, dtype=np.uint32, out=pointer[1:])
    return indices(pointer)


def owners(pointer: Indices) -> Indices:
    """Return the segment that each entry belongs to."""
    return indices(np.repeat(np.arange(len(pointer) - 1, dtype=np.uint32), np.diff(pointer)))


def owner(pointer: Indices, entry: int) -> int:
    """Return the segment that one entry belongs to."""
    return int(np.searchsorted(pointer, entry, side="right")) - 1


def gather(pointer: Indices, segments: Integers) -> tuple[Indices, Integers]:
    """Return the offsets of these segments laid end to end, and where their entries come from."""
    segments = segments.astype(np.int64, copy=False)
    begin = pointer[:-1].take(segments)
    packed = offsets(pointer[1:].take(segments) - begin)
    entries = np.empty(packed[-1], np.int64)
    _count_up(indices(begin), packed, entries)
    return packed, entries


def segment_sums(pointer: Indices, values: Floats) -> Floats:
    """Return the sum of each segment, of doubles or fractions; an empty one sums to 0."""
    assert pointer[-1] <= len(values)
    is_exact = values.dtype == object
    sums = np.zeros(len(pointer) - 1, object if is_exact else float)
    (_add_up.py_func if is_exact else _add_up)(indices(pointer), numbers(values), sums)  # type: ignore[attr-defined]
    return sums


def totals(groups: Integers, values: ArrayLike, size: int) -> Floats:
    """Return the sum of the values in each of `size` groups."""
    return np.bincount(groups, np.asarray(values), size).astype(np.float64)


@kernel
def _count_up(begin: Indices, packed: Indices, entries: Integers) -> None:
    for segment in range(len(begin)):
        first = unsigned(packed[segment])
        for entry in range(first, unsigned(packed[segment + 1])):
            entries[entry] = begin[segment] + (entry - first)


@kernel
def _add_up(pointer: Indices, values: Floats, sums: Floats) -> None:
    for segment in range(len(sums)):
        total = sums[segment]
        for entry in range(unsigned(pointer[segment]), unsigned(pointer[segment + 1])):
            total += values[entry]
        sums[segment] = total


def _read_only(values: ArrayLike, dtype: type[np.generic]) -> NDArray[Any]:
    view = np.ascontiguousarray(values, dtype=dtype).view()
    view.flags.writeable = False
    return view
