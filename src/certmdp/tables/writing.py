"""Writing a table, whole or not at all."""

import os
from pathlib import Path

import polars as pl

from certmdp.errors import InputError
from certmdp.files.writing import File, atomic_write
from certmdp.tables.formulas import guarded


def write_table(frame: pl.DataFrame, path: File) -> None:
    """Write CSV, or what the suffix asks for: .tsv, .csv.gz, .tsv.gz or .parquet.

    Numbers read back exactly, and a spreadsheet runs no label as a formula.
    """
    if not isinstance(frame, pl.DataFrame):
        raise InputError(
            f"Cannot write a {type(frame).__name__}. Give a Polars frame, such as "
            "solution.policy.table(), and then the path."
        )
    suffix = table_suffix(path)
    with atomic_write(path) as file:
        try:
            if suffix == ".parquet":
                frame.write_parquet(file)
            else:
                _for_text_file(frame).write_csv(
                    file,
                    separator="\t" if suffix == ".tsv" else ",",
                    compression="gzip" if str(path).lower().endswith(".gz") else "uncompressed",
                    check_extension=False,
                )
        except pl.exceptions.ComputeError as error:  # as which a full disk may arrive
            raise OSError(str(error)) from error


def table_suffix(path: File) -> str:
    """Return the suffix that chooses the format, or refuse one that is not written."""
    name = os.fspath(path).lower()
    suffix = Path(name.removesuffix(".gz")).suffix
    if suffix in (".xlsx", ".xlsm", ".xls", ".ods") or name.endswith(".parquet.gz"):
        raise InputError(
            f"Cannot write {os.fspath(path)!r} in that format. Name a .csv file, which spreadsheets"
            " open, or a .tsv, .csv.gz or .parquet file."
        )
    return suffix


def _for_text_file(frame: pl.DataFrame) -> pl.DataFrame:
    columns = {}
    for name, column in zip(guarded(pl.Series(frame.columns, dtype=pl.String)), frame, strict=True):
        if column.dtype in (pl.String, pl.Categorical, pl.Enum):
            column = guarded(column.cast(pl.String))
        elif column.dtype.is_float():
            column = column.cast(pl.Float64)  # it is read back as doubles
        columns[name] = column
    return pl.DataFrame(columns)
