"""Writing files, whole or not at all."""

import errno
import mmap
import os
import shutil
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from certmdp.errors import InputError

File = str | os.PathLike[str]

_temporaries: set[Path] = set()
_has_temporaries = mmap.mmap(-1, 1)  # a flag that is shared across a fork
_in_flux = threading.RLock()  # held while a name appears, or files take their places


@contextmanager
def atomic_write(path: File) -> Iterator[BinaryIO]:
    """Yield a binary file that takes the place of `path` only when the block succeeds."""
    with replacing() as files, files.open(path) as file:
        yield file


def check_writable(path: File) -> None:
    """Refuse now a path that `atomic_write` would refuse later. Nothing changes on disk."""
    with _refusing(path):
        if not _is_stream(path):
            with temporary(_target(path).parent):
                pass


class Replacement:
    """Files that are all complete, and on the disk, before the first takes its place."""

    def __init__(self) -> None:
        self.targets: dict[Path, Path] = {}

    @contextmanager
    def open(self, path: File) -> Iterator[BinaryIO]:
        with _refusing(path):
            if _is_stream(path):
                with Path(path).open("wb") as file:
                    yield file
                return
            target = _target(path)
            draft = _create(target.parent, ".tmp", 0o600 if target.exists() else 0o666)
            self.targets[draft] = target
            with draft.open("wb") as file:
                if target.exists():
                    shutil.copymode(target, draft)
                yield file
                if not file.closed:  # a wrapper may have closed it
                    file.flush()
                    os.fsync(file.fileno())


@contextmanager
def replacing(stale: tuple[Path, ...] = (), marker: Path | None = None) -> Iterator[Replacement]:
    """If the block succeeds, put its files in place and remove the `stale` ones.

    No system renames several files at once. So `marker` exists while old and new are mixed.
    """
    files = Replacement()
    try:
        yield files
        with _in_flux, _refusing(next(iter(files.targets.values()), "")):
            if marker:
                marker.touch()
            for draft, target in files.targets.items():
                draft.replace(target)
            for path in (*stale, marker) if marker else stale:
                path.unlink()
    finally:
        for draft in files.targets:
            _remove(draft)


@contextmanager
def temporary(folder: File, suffix: str = ".tmp") -> Iterator[Path]:
    """Yield the path of a new private file, which goes when the block ends."""
    path = _create(Path(folder), suffix, 0o600)
    try:
        yield path
    finally:
        _remove(path)


def is_writing() -> bool:
    """Tell whether this process, or one forked from it, has an unfinished file."""
    return bool(_has_temporaries[0])


def abandon_writing() -> None:
    """Remove all unfinished files, and let no other thread write again. For a process's end."""
    _in_flux.acquire()
    for path in list(_temporaries):
        _remove(path)


def _create(folder: Path, suffix: str, mode: int) -> Path:
    path = folder / f".certmdp-{os.urandom(8).hex()}{suffix}"
    with _in_flux:
        path.touch(mode, exist_ok=False)
        _temporaries.add(path)
        _has_temporaries[0] = True
    return path


def _remove(path: Path) -> None:
    with suppress(OSError):
        path.unlink()
    _temporaries.discard(path)
    _has_temporaries[0] = bool(_temporaries)


def _is_stream(path: File) -> bool:
    """Tell a pipe or a device, which must not be replaced by a file."""
    target = Path(path)
    return target.exists() and not target.is_file() and not target.is_dir()


def _target(path: File) -> Path:
    target = Path(os.path.realpath(path))
    if target.is_dir() or os.fspath(path).endswith(os.sep):
        raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR))
    if target.exists() and not os.access(target, os.W_OK):  # a rename would ignore the protection
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))
    return target


@contextmanager
def _refusing(path: File) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(
            f"Cannot write {os.fspath(path)!r}: {error.strerror or error}. Name a file in a folder"
            " that exists, has room, and that you may write to."
        ) from error
