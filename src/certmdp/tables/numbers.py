"""Numbers as people and spreadsheets spell them."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from certmdp.tables.column import Column, is_text, trimmed
from certmdp.tables.spellings import Typed, as_typed, rounded

_NOT_A_NUMBER = "is not a finite number. Write one such as 0.25, 25% or 1/4."
_AMBIGUOUS = (
    "is ambiguous: its mark may be a decimal mark or a thousands separator. Remove thousands"
    " separators, or add a fourth decimal (a final 0)."
)
_EITHER_MARK = r"^[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}(e-2)?$"
_PROBABILITY = r"^\s*(0[.,][0-9]+|[01]([.,]0+)?|[0-9]+/[0-9]+)?\s*$"
_TOO_LONG_TO_EXPAND = r"[eE][+-]?0*[1-9][0-9]{4}|[0-9]{4000}"
_MARK = "decimal mark"
_OTHER_MARK = {".": ",", ",": "."}
_DECORATIONS = [
    ("[\u2212\u2013]", "-"),
    (r"^\(([^+-]+)\)$", "-${1}"),  # an accountant's negative
    (r"^([0-9][^+-]*)-$", "-${1}"),  # as ledgers export it
    (r"^([+-]?)\s*[$€£¥]\s*|\s*[$€£¥]$", "${1}"),
    (r"\s*/\s*", "/"),
    (r"\s*%$", "e-2"),  # exact, where dividing by 100 would round twice
]


def _undecorated(text: pl.Series) -> pl.Series:
    """Rewrite all but the points and commas of a number in the plain form."""
    text = trimmed(text)
    if not text.str.contains(r"[^0-9.,eE+-]|-$").any():
        return text
    for pattern, replacement in _DECORATIONS:
        text = text.str.replace_all(pattern, replacement)
    spacer = "[ '\u00a0\u2009\u202f\u2019]"
    spaced = text.str.contains(rf"^[+-]?[1-9][0-9]{{0,2}}({spacer}[0-9]{{3}})+([.,][0-9]+)?$")
    return text.str.replace_all(spacer, "").zip_with(spaced, text)


def _with_decimal_mark(text: pl.Series, mark: str) -> pl.Series:
    """Return plain text for cells that are numbers under this decimal mark, and null for others."""
    other = _OTHER_MARK[mark]
    whole = rf"[0-9]*|[1-9][0-9]{{0,2}}([{other}][0-9]{{3}})+"
    fits = text.str.contains(rf"^[+-]?({whole})([{mark}][0-9]*)?([eE][+-]?[0-9]+)?$")
    plain = text.str.replace_all(other, "", literal=True).str.replace(mark, ".", literal=True)
    return plain.set(~fits, None)


def _marks_shown(text: pl.Series) -> set[str]:
    """Return the decimal marks that some cell cannot be read without."""
    with_point, with_comma = (_with_decimal_mark(text, mark).is_not_null() for mark in ".,")
    needs = {".": with_point & ~with_comma, ",": with_comma & ~with_point}
    return {mark for mark, cells in needs.items() if cells.any()}


def looks_numeric(text: pl.Series) -> bool:
    """Tell whether every cell is a number in some accepted spelling."""
    text = _undecorated(text)
    plain = _with_decimal_mark(text, ".").fill_null(_with_decimal_mark(text, ","))
    return not rounded(plain.fill_null(text)).has_nulls()


@dataclass(frozen=True)
class NumberReader:
    """Reads the numbers of one table, whose separator and columns hint at its decimal mark."""

    separator: str | None
    columns: Sequence[Column]

    def doubles(self, column: Column) -> pl.Series:
        """Return the column as finite doubles, with null for empty cells."""
        cells = column.cells
        if cells.dtype.is_float() or cells.dtype.is_integer() or cells.dtype == pl.Boolean:
            doubles = trimmed(cells.cast(pl.Float64))
        else:
            text = cells.cast(pl.String)
            doubles = text.cast(pl.Float64, strict=False)
            if doubles.null_count() > text.null_count() or self._may_group_by_points(text):
                spellings, plain = self._plain_spellings(column)
                values = rounded(plain).fill_null(float("nan")).set(plain.is_null(), None)
                doubles = text.replace_strict(spellings, values, default=None)
            elif column.readings is not None and text.str.contains(".", literal=True).any():
                column.settle(_MARK, ".")
        column.refuse(~doubles.is_finite(), _NOT_A_NUMBER)
        return doubles

    def typed_values(self, column: Column) -> Typed:
        """Map doubles to the exact values typed for them, where their `repr` is another value."""
        if column.cells.dtype != pl.String:
            return {}
        self.doubles(column)  # refuses what is not a number
        plain = self._plain_spellings(column)[1]
        plain = plain.filter(~plain.str.contains(_TOO_LONG_TO_EXPAND))
        return as_typed(plain, rounded(plain))

    def _may_group_by_points(self, text: pl.Series) -> bool:
        """Tell whether numbers that all look plain may yet use the point for thousands."""
        if self.separator in (None, ","):
            return False
        pointed = text.filter(text.str.contains(".", literal=True))
        return len(pointed) > 0 and pointed.str.contains(_EITHER_MARK).all()

    def _plain_spellings(self, column: Column) -> tuple[pl.Series, pl.Series]:
        """Return the distinct cells, and each as a plain number or fraction if it is one."""
        cells = column.cells.cast(pl.String)
        spellings = cells.unique().drop_nulls()
        text = _undecorated(spellings)
        plain = {mark: _with_decimal_mark(text, mark) for mark in ".,"}
        ambiguous = text.str.contains(_EITHER_MARK)
        mark, evident = ".", _marks_shown(text)
        for answer in evident:
            column.settle(_MARK, answer)
        if ambiguous.any():
            marks = set(evident) or self._marks_of_probabilities()
            pointed = text.filter(ambiguous).str.contains(".", literal=True)
            # Away from semicolons 1.234 is taken at face value, and a stray 2,5 cannot change it.
            if self.separator != ";" and (pointed.any() if marks else pointed.all()):
                marks.add(".")
            column.settle(_MARK, min(marks) if evident and len(marks) == 1 else None)
            if len(marks) != 1:
                column.refuse(cells.is_in(spellings.filter(ambiguous).implode()), _AMBIGUOUS)
            (mark,) = marks
        return spellings, plain[mark].fill_null(plain[_OTHER_MARK[mark]]).fill_null(text)

    def _marks_of_probabilities(self) -> set[str]:
        """Return the marks in columns of probabilities. Other columns may be labels, like 2,5."""
        marks: set[str] = set()
        for column in self.columns:
            if is_text(column.cells):
                spellings = column.cells.unique().cast(pl.String)
                if spellings.str.contains(_PROBABILITY).all():
                    marks |= _marks_shown(trimmed(spellings))
        return marks
