"""Checkpoints: a zip file of plain NumPy arrays, named `part.array`, with a header in JSON."""

import io
import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from certmdp.errors import InputError
from certmdp.files.unpacking import opened_zip
from certmdp.files.writing import File, atomic_write
from certmdp.formats.npz import DAMAGE
from certmdp.online.simulators import Arrays

VERSION = 1
_HEADER = "certmdp_checkpoint"
Identity = Mapping[str, str]  # what must be the same for a run to go on


def write_checkpoint(path: File, identity: Identity, parts: Mapping[str, Arrays]) -> None:
    arrays = {f"{part}.{name}": each for part in parts for name, each in parts[part].items()}
    for name, array in arrays.items():
        if array.dtype.hasobject:
            raise InputError(f"Cannot save {name}, which holds objects. Use arrays of numbers.")
    arrays[_HEADER] = np.array(json.dumps({"version": VERSION, **identity}))
    with atomic_write(path) as file:
        np.savez(file, allow_pickle=False, **arrays)


@contextmanager
def reading_checkpoint(path: File, identity: Identity) -> Iterator[Mapping[str, Arrays]]:
    """Yield the parts of a checkpoint. Should the block find them malformed, refuse the file."""
    name = os.fspath(path)
    try:
        data = Path(name).read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {name!r}: {error.strerror}. Name a checkpoint.") from None
    try:
        arrays = _arrays(name, data)
        _check_header(name, json.loads(str(arrays.pop(_HEADER))), identity)
        parts: dict[str, dict[str, np.ndarray]] = {"learner": {}}
        for key, array in arrays.items():
            part, _, member = key.partition(".")
            parts.setdefault(part, {})[member] = array
        yield parts
    except InputError:
        raise
    except (*DAMAGE, MemoryError) as error:
        raise InputError(
            f"{name} is damaged, or is not a checkpoint ({type(error).__name__}: {error}). Resume "
            "from a file that train wrote."
        ) from None


def _arrays(name: str, data: bytes) -> dict[str, np.ndarray]:
    with opened_zip(name, data, "Resume from a file that train wrote.") as archive:
        return {
            member.removesuffix(".npy"): np.lib.format.read_array(io.BytesIO(archive.read(member)))
            for member in archive.namelist()
        }


def _check_header(name: str, header: Mapping[str, object], identity: Identity) -> None:
    if header["version"] != VERSION:
        raise InputError(
            f"{name} is a checkpoint of version {header['version']}, and this certmdp reads "
            f"version {VERSION}. Upgrade certmdp."
        )
    for key, value in identity.items():
        if header[key] != value:
            raise InputError(
                f"{name} was saved with the {key} {header[key]}, and this run has {value}. Resume "
                f"with the same {key}."
            )
