"""A table whose columns go by their plain names, or by those that another table gave them."""

from collections.abc import Mapping, Sequence

import polars as pl

from certmdp.errors import InputError
from certmdp.tables.reading import TableSource, read_table

Aliases = Mapping[str, Sequence[str]]  # for a role, the column or the several that may play it


class Roles:
    """Reads `table` as `read_table` does, and finds the columns that play each role."""

    def __init__(
        self,
        source: TableSource,
        required: Sequence[str],
        optional: Sequence[str],
        aliases: Aliases,
        *,
        what: str,
        encoding: str,
        guard_aliases: bool = True,
    ) -> None:
        plain = [*required, *optional]
        self._aliases = {
            role: names
            for role, names in aliases.items()
            if role in plain and (len(names) > 1 or names[0].strip().lower() not in plain)
        }
        required = [role for role in required if role not in self._aliases]
        others = [name for names in self._aliases.values() for name in names]
        optional = [name for name in (*plain, *others) if name not in required]
        unguarded = [] if guard_aliases else [name for name in others if name not in plain]
        self.table = read_table(
            source, required, optional, what=what, encoding=encoding, unguarded=unguarded
        )

    def columns(self, role: str) -> Sequence[str]:
        """Return the columns that play a role: the parts of a label, or its plain name, first."""
        own = self._aliases.get(role, ())
        rivals = (own, [role]) if len(own) > 1 else ([role], own)
        return next((at for at in rivals if at and all(name in self.table for name in at)), ())

    def labels(self, role: str, *, allow_empty: bool = False) -> pl.Series:
        if not (columns := self.columns(role)):
            raise InputError(
                f"{self.table.name} needs the columns {list(self._aliases[role])}, or else "
                f"{role!r}."
            )
        return self.table.labels(columns, allow_empty=allow_empty)
