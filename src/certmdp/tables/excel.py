"""Excel workbooks."""

import re
from dataclasses import dataclass
from typing import TYPE_CHECKING

import polars as pl

from certmdp.errors import InputError
from certmdp.files.unpacking import BAD_ZIP, check_unpacked_size, opened_zip
from certmdp.imports import extra
from certmdp.tables.column import ROW
from certmdp.tables.headers import HEADER_SEARCH_ROWS, Wanted, without_repeated_headers
from certmdp.tables.table import Table

if TYPE_CHECKING:
    from fastexcel import ExcelReader

_FILLED_CELL = re.compile(rb'[<:]c [^>]*?\br="([A-Z]{1,3})([0-9]{1,10})"[^>]*(?<!/)>')
_BYTES_PER_CELL = 32


@dataclass(frozen=True)
class _Sheet:
    name: str
    visible: bool
    text: pl.DataFrame
    header: list[str]
    header_row: int


def read_workbook(data: bytes, wanted: Wanted, what: str) -> Table:
    """Read the wanted columns, as text, from the sheet that has them."""
    purpose = f"Reading the workbook {wanted.name}"
    fastexcel = extra("fastexcel", "excel", purpose)
    extra("pyarrow", "excel", purpose)
    try:
        if data.startswith(b"PK"):
            _check_size(data, wanted.name)
        book = fastexcel.read_excel(data)
        sheet = _choose([_load(book, name, wanted) for name in book.sheet_names], wanted, what)
        positions = wanted.positions(sheet.header, sheet.header_row)
        _refuse_error_cells(book, sheet, set(positions.values()), wanted.name)
        doubles = pl.DataFrame(
            book.load_sheet(sheet.name, header_row=None, skip_rows=0, dtypes="float")
        )
    except (fastexcel.FastExcelError, *BAD_ZIP) as error:
        raise InputError(
            f"{wanted.name} cannot be read as an Excel workbook. Save it again as .xlsx or CSV,"
            " without a password, or unpack it if it is a zip archive."
        ) from error
    columns = {
        str(at): _with_all_digits(sheet.text.to_series(at), doubles.to_series(at))
        for at in positions.values()
    }
    cells = pl.DataFrame(columns).with_row_index(ROW, 1)
    filled = sheet.text.select(pl.any_horizontal(pl.all().str.contains(r"\S"))).to_series()
    cells = cells.filter(filled, pl.col(ROW) > sheet.header_row)
    cells = without_repeated_headers(cells, sheet.header, wanted.name)
    return Table(wanted.name, cells, sheet.header, positions)


def _check_size(data: bytes, name: str) -> None:
    """The reader allots memory to the whole rectangle that a sheet's filled cells span."""
    with opened_zip(name, data, "If you trust it, save the sheet as CSV.") as archive:
        for member in archive.infolist():
            with archive.open(member) as stream:
                found = _FILLED_CELL.findall(stream.read(member.file_size))
            if found:
                letters = max({cell[0] for cell in found}, key=lambda each: (len(each), each))
                height = max(int(row) for _, row in found)
                width = sum(26**at * (code - 64) for at, code in enumerate(reversed(letters)))
                remedy = (
                    f"A sheet reaches to column {letters.decode()} and row {height}. Clear any "
                    "stray cells, or save the table as CSV."
                )
                check_unpacked_size(name, width * height * _BYTES_PER_CELL, len(data), remedy)


def _load(book: "ExcelReader", name: str, wanted: Wanted) -> _Sheet:
    # skip_rows=0 keeps leading blank rows, so that row numbers are the spreadsheet's.
    sheet = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
    text = pl.DataFrame(sheet) if sheet.width else pl.DataFrame()
    rows = [[(cell or "").strip() for cell in row] for row in text.head(HEADER_SEARCH_ROWS).rows()]
    header = max(rows, key=wanted.likeness, default=[])
    header_row = rows.index(header) + 1 if rows else 1
    return _Sheet(name, sheet.visible == "visible", text, header, header_row)


def _choose(sheets: list[_Sheet], wanted: Wanted, what: str) -> _Sheet:
    fitting = [sheet for sheet in sheets if wanted.is_met_by(sheet.header)]
    fitting = [sheet for sheet in fitting if sheet.visible] or fitting
    fitting = [sheet for sheet in fitting if sheet.name.strip().casefold() == what] or fitting
    if len(fitting) > 1:
        raise InputError(
            f"{wanted.name}: the sheets {fitting[0].name!r} and {fitting[1].name!r} both have the"
            f" columns. Name the one to read {what!r}."
        )
    return max(fitting or sheets, key=lambda sheet: wanted.likeness(sheet.header))


def _refuse_error_cells(book: "ExcelReader", sheet: _Sheet, kept: set[int], name: str) -> None:
    """Keep cells such as #DIV/0! from passing as empty. Only through pyarrow can they be seen."""
    loaded = book.load_sheet(sheet.name, header_row=None, skip_rows=0, dtypes="string")
    found = loaded.to_arrow_with_errors()[1]
    for row, column in sorted(error.offset_position for error in (found.errors if found else ())):
        if row >= sheet.header_row and column in kept:
            raise InputError(
                f"{name}, row {row + 1}, column {sheet.header[column]!r}: the cell shows an error,"
                " such as #DIV/0! or #N/A. Repair its formula, or clear the cell."
            )


def _with_all_digits(text: pl.Series, doubles: pl.Series) -> pl.Series:
    """Restore the numbers that fastexcel rounds to nine decimals when it makes text of them."""
    rounded = (text.cast(pl.Float64, strict=False) != doubles).fill_null(False)
    return doubles.cast(pl.String).zip_with(rounded, text)
