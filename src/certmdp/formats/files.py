"""The bytes of a model file, and the format that its name announces."""

import io
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from certmdp.errors import InputError
from certmdp.files.unpacking import damaged, unpacked
from certmdp.kernels.arrays import Indices, Integers, indices

TABLE_SUFFIXES = (".csv", ".tsv", ".csv.gz", ".tsv.gz", ".parquet")


def suffix_among(name: str, suffixes: Sequence[str], verb: str) -> str:
    """Return the suffix that a file's name ends in, in any letter case, or refuse the name."""
    for suffix in suffixes:
        if name.lower().endswith(suffix):
            return suffix
    raise InputError(
        f"Cannot {verb} {name!r}: its suffix names no format that can be used for that. Use one of "
        f"{', '.join(suffixes)}."
    )


def read_bytes(name: str) -> bytes:
    """Return the contents of a file, unpacked if they are gzip or xz."""
    try:
        data = Path(name).read_bytes()
    except (OSError, ValueError) as error:
        raise InputError(
            f"Cannot read {name!r}: {getattr(error, 'strerror', error)}. Give the path of a local "
            "model file."
        ) from None
    return unpacked(name, io.BytesIO(data)).read()


def checked_offsets(name: str, part: str, pointer: Integers, total: int) -> Indices:
    """Refuse offsets in a binary file unless they rise from 0 to `total`."""
    if not len(pointer) or pointer[0] or pointer[-1] != total or np.any(pointer[1:] < pointer[:-1]):
        raise damaged(name, f"{part} does not rise from 0 to {total}")
    return indices(pointer)


def checked_indices(name: str, part: str, values: Integers, below: int) -> Indices:
    """Refuse unsigned numbers in a binary file unless they are below a limit."""
    if len(values) and values.max() >= below:
        raise damaged(name, f"entry {np.argmax(values)} of {part} is not below {below}")
    return indices(values)
