"""The array types that kernels take, and small operations on offsets.

Numba compiles anew for each dtype, layout and writability, so each role has exactly one type:
whatever describes a model is contiguous and read-only, with `float64` numbers and `uint32` indices.
"""

from collections.abc import Callable
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray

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
    return indices(np.concatenate([np.zeros(1, np.int64), np.cumsum(lengths, dtype=np.int64)]))


def owners(pointer: Indices) -> Indices:
    """Return the segment that each entry belongs to."""
    return indices(np.repeat(np.arange(len(pointer) - 1, dtype=np.uint32), np.diff(pointer)))


def owner(pointer: Indices, entry: int) -> int:
    """Return the segment that one entry belongs to."""
    return int(np.searchsorted(pointer, entry, side="right")) - 1


def gather(pointer: Indices, segments: Integers) -> tuple[Indices, Integers]:
    """Return the offsets of these segments laid end to end, and where their entries come from."""
    begin = pointer[segments].astype(np.int64)
    lengths = pointer[1:][segments] - begin
    packed = offsets(lengths)
    return packed, np.repeat(begin - packed[:-1], lengths) + np.arange(packed[-1])


def segment_sums(pointer: Indices, values: Floats) -> Floats:
    """Return the sum of each segment; an empty one sums to 0."""
    filled = pointer[:-1] < pointer[1:]
    sums = np.zeros(len(filled), values.dtype)
    sums[filled] = np.add.reduceat(values, pointer[:-1][filled])
    return sums


def totals(groups: Integers, values: ArrayLike, size: int) -> Floats:
    """Return the sum of the values in each of `size` groups."""
    return np.bincount(groups, np.asarray(values), size).astype(np.float64)


def _read_only(values: ArrayLike, dtype: type[np.generic]) -> NDArray[Any]:
    view = np.ascontiguousarray(values, dtype=dtype).view()
    view.flags.writeable = False
    return view
