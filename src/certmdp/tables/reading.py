"""Choosing how to read a source."""

import io
import os
import sys
from collections.abc import Generator, Iterator, Sequence
from pathlib import Path
from typing import IO, Any, Protocol, TypeAlias

import polars as pl

from certmdp.errors import InputError
from certmdp.files.unpacking import unpacked
from certmdp.tables.delimited import read_delimited
from certmdp.tables.excel import read_workbook
from certmdp.tables.frames import read_pandas, read_polars
from certmdp.tables.headers import Wanted
from certmdp.tables.table import Table

BATCH_CHARACTERS = 2**24
BATCH_ROWS = 2**20
_SIGNATURE_BYTES = 2**16
_PARQUET = b"PAR1"
_EXCEL = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


class PandasFrame(Protocol):
    """Stands for `pandas.DataFrame`, which is not a dependency."""

    @property
    def iloc(self) -> Any: ...


TableSource: TypeAlias = str | os.PathLike[str] | pl.DataFrame | pl.LazyFrame | PandasFrame


def read_table(
    source: TableSource,
    required: Sequence[str],
    optional: Sequence[str] = (),
    *,
    what: str,
    encoding: str = "utf-8",
    unguarded: Sequence[str] = (),
) -> Table:
    """Read the named columns of a file or frame. `what` says what the table is, such as "log".

    A column that looks like a misspelt optional name is refused, unless that name is `unguarded`.
    """
    (table,) = read_batches(
        source, required, optional, what=what, encoding=encoding, unguarded=unguarded, whole=True
    )
    return table


def read_batches(
    source: TableSource,
    required: Sequence[str],
    optional: Sequence[str] = (),
    *,
    what: str,
    encoding: str = "utf-8",
    unguarded: Sequence[str] = (),
    repeating: Sequence[str] = (),
    whole: bool = False,
    remedy: str = Wanted.remedy,
) -> Generator[Table, None, None]:
    """Read as `read_table` does, but a large table in batches, unless it is wanted `whole`.

    Cells read the same either way: where they might not, `WholeTableNeededError` is raised.
    Columns with few distinct values are read faster if they are named as `repeating`. The `remedy`
    is for a missing column.
    """
    name = os.fspath(source) if isinstance(source, str | os.PathLike) else f"the {what} frame"
    wanted = Wanted(name, required, optional, repeating, remedy, unguarded)
    if isinstance(source, str | os.PathLike):
        yield from _read_file(wanted, what, encoding, whole)
    elif isinstance(source, pl.DataFrame | pl.LazyFrame):
        # A lazy frame would be computed anew for each batch, perhaps in another order.
        whole = whole or isinstance(source, pl.LazyFrame)
        yield from read_polars(source.lazy(), wanted, None if whole else BATCH_ROWS)
    elif isinstance(source, getattr(sys.modules.get("pandas"), "DataFrame", ())):
        yield read_pandas(source, wanted)
    else:
        raise InputError(
            f"The {what} table is of type {type(source).__name__!r}. Give a path, or a Polars or"
            " pandas DataFrame."
        )


def _read_file(wanted: Wanted, what: str, encoding: str, whole: bool) -> Iterator[Table]:
    path = Path(wanted.name)
    try:
        file = path.open("rb")
    except (OSError, ValueError) as error:
        raise InputError(
            f"Cannot read {wanted.name!r}: {getattr(error, 'strerror', error)}. Give the path of a"
            f" local file that holds the {what} table."
        ) from None
    with file:
        stream: IO[bytes] = file
        if not file.seekable():  # a pipe cannot be read again
            stream, whole = io.BytesIO(file.read()), True
        size = stream.seek(0, os.SEEK_END)
        stream.seek(0)
        stream = unpacked(wanted.name, stream)
        signature = stream.read(_SIGNATURE_BYTES)
        stream.seek(0)
        if signature.startswith(_PARQUET) and b"\0" in signature:  # text may start that way too
            data = path.absolute() if stream is file else io.BytesIO(stream.read())
            frame = pl.scan_parquet(data, glob=False)
            yield from read_polars(frame, wanted, None if whole else BATCH_ROWS, size)
        elif signature.startswith(_EXCEL):
            yield read_workbook(stream.read(), wanted, what)
        else:
            yield from read_delimited(stream, wanted, encoding, None if whole else BATCH_CHARACTERS)
