"""Polars and pandas frames, whose columns keep their types."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from certmdp.errors import InputError
from certmdp.files.unpacking import check_unpacked_size
from certmdp.tables.column import ROW, is_text
from certmdp.tables.headers import Wanted
from certmdp.tables.table import Table

_BYTES_PER_CELL = 8
_SPLIT = "If you trust it, save it as CSV, or split a log into several files."


def read_polars(
    frame: pl.LazyFrame, wanted: Wanted, size: int | None, file_bytes: int | None = None
) -> Iterator[Table]:
    """Read the wanted columns, `size` rows at a time, and compute no others."""
    try:
        header = frame.collect_schema().names()
        positions = wanted.positions(header)
        cells = frame.select(pl.nth(at).alias(str(at)) for at in set(positions.values()))
        height = frame.select(pl.len()).collect().item() if size or file_bytes else 0
        if file_bytes:
            cell_bytes = height * len(positions) * _BYTES_PER_CELL
            check_unpacked_size(wanted.name, cell_bytes, file_bytes, _SPLIT)
        if size is None or height <= size:
            yield _as_table(cells.collect().get_columns(), header, positions, wanted)
            return
        for first in range(0, height, size):
            batch = cells.slice(first, size).collect()
            yield _as_table(batch.get_columns(), header, positions, wanted, first)
    except (pl.exceptions.PolarsError, OSError) as error:
        reason = str(error).partition("\n")[0]
        raise InputError(
            f"{wanted.name} cannot be read: {reason!r}. Repair it, or make it again."
        ) from error


def read_pandas(frame: Any, wanted: Wanted) -> Table:
    """Read the wanted columns, and named index levels, through NumPy alone."""
    levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
    if levels:
        frame = frame.reset_index(levels)
    header = [str(name) for name in frame.columns]
    positions = wanted.positions(header)
    columns = [_from_pandas(frame.iloc[:, at]).alias(str(at)) for at in set(positions.values())]
    return _as_table(columns, header, positions, wanted)


def _as_table(
    columns: list[pl.Series],
    header: list[str],
    positions: dict[str, int],
    wanted: Wanted,
    first_of_batch: int | None = None,
) -> Table:
    for index, column in enumerate(columns):
        if column.dtype.is_nested() or column.dtype in (pl.Object, pl.Binary):
            raise InputError(
                f"{wanted.name}: the column {header[int(column.name)]!r} holds {column.dtype}"
                " values. Convert them to text or numbers."
            )
        if is_text(column) or column.dtype == pl.Null:
            columns[index] = column.cast(pl.String)
    cells = pl.DataFrame(columns).with_row_index(ROW, first_of_batch or 0)
    readings = None if first_of_batch is None else wanted.readings
    return Table(wanted.name, cells, header, positions, from_frame=True, readings=readings)


def _from_pandas(column: Any) -> pl.Series:
    if getattr(column.dtype, "tz", None) is not None:
        column = column.dt.tz_convert(None)
    if isinstance(column.dtype, np.dtype) and column.dtype.kind != "O":
        return _from_numpy(column.to_numpy())
    try:
        codes, distinct = column.factorize()
    except (TypeError, NotImplementedError):  # lists and the like, refused with Polars' own
        return pl.Series([None] * len(column), dtype=pl.Object)
    places = pl.Series(codes)
    return _from_numpy(np.asarray(distinct)).gather(places.set(places < 0, None))


def _from_numpy(values: np.ndarray) -> pl.Series:
    if values.dtype.kind in "mM" and np.datetime_data(values.dtype)[0] == "s":
        values = values.astype(f"{values.dtype.kind}8[ms]")  # Polars has no unit of seconds
    if values.dtype.kind in "biufmM":
        return pl.Series(values)
    objects = [value.item() if isinstance(value, np.generic) else value for value in values]
    if {type(value) for value in objects} in ({bool}, {int}, {float}, {int, float}):
        numbers = np.array(objects)
        if numbers.tolist() == objects and numbers.dtype.kind != "O":  # no integer was rounded
            return pl.Series(numbers)
    return pl.Series([str(value) for value in objects], dtype=pl.String)
