"""Any ordinary file or frame, as named and checked columns."""

from certmdp.files.writing import atomic_write
from certmdp.tables.column import WholeTableNeededError
from certmdp.tables.reading import TableSource, read_batches, read_table
from certmdp.tables.table import Table
from certmdp.tables.writing import write_table

__all__ = [
    "Table",
    "TableSource",
    "WholeTableNeededError",
    "atomic_write",
    "read_batches",
    "read_table",
    "write_table",
]
