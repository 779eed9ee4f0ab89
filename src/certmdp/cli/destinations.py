"""Refusing, before any long work, a file that cannot or must not be written."""

import os
from collections.abc import Iterable
from pathlib import Path

from certmdp.errors import InputError
from certmdp.files.writing import check_writable


def check_destinations(inputs: Iterable[str | None], **outputs: str | None) -> None:
    """Check each output, which is named by its flag. The one called `out` is a table."""
    taken = {_identity(path): "an input" for name in inputs if name for path in _parts(name)}
    for flag, name in outputs.items():
        if name is None:
            continue
        if flag == "out":
            from certmdp.tables.writing import table_suffix

            table_suffix(name)
        if flag == "report":
            from certmdp.report.html import check_page_name

            check_page_name(name)
        check_writable(name)
        for path in _parts(name):
            if (identity := _identity(path)) and identity in taken:
                raise InputError(
                    f"Writing {name!r} would overwrite {taken[identity]}. Name another file."
                )
            taken[identity] = f"the same file as --{flag}"


def _parts(name: str) -> list[Path]:
    """Return all the files that a name stands for."""
    if not name.lower().endswith(".tra"):
        return [Path(name)]
    from certmdp.formats.siblings import find_siblings

    return [Path(name), *(sibling.path for sibling in find_siblings(name))]


def _identity(path: Path) -> object:
    """Return what all the names of one file share, or None for a pipe or a device."""
    try:
        status = path.stat()
    except OSError:
        return os.path.realpath(path)
    return (status.st_dev, status.st_ino) if path.is_file() else None
