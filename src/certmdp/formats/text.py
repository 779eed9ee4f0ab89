"""Pieces of a text file, each knowing its line, so that any of them can be refused by place."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import BinaryIO, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from certmdp.errors import InputError
from certmdp.formats.files import read_bytes
from certmdp.formats.numbers import Numbers
from certmdp.kernels.arrays import Flags, Integers
from certmdp.model.distributions import check_rewards
from certmdp.model.law import MOST_TRANSITIONS
from certmdp.tables.column import shown
from certmdp.tables.spellings import rounded

_INTERVAL = r"^\[\s*([^\s,]+)\s*,\s*([^\s,]+)\s*\]$"


@dataclass(frozen=True)
class Pieces:
    """Lines of the file `name`, or parts of them."""

    name: str
    line: pl.Series
    text: pl.Series

    @classmethod
    def of_file(cls, name: str, encoding: str) -> Self:
        """Return the lines that are not blank, trimmed."""
        data = read_bytes(name)
        try:
            text = data.decode(encoding).removeprefix("\ufeff").encode()
        except (LookupError, UnicodeError) as error:
            line = data.count(b"\n", 0, getattr(error, "start", 0)) + 1
            raise InputError(
                f"{name}, line {line}: cannot read the text as {encoding!r}. Save the file as "
                "UTF-8, or name its encoding with encoding= or --encoding."
            ) from None
        lines = (
            pl.scan_lines(b"\n" + text, row_index_name="number")  # the file's lines count from 1
            .with_columns(pl.col("line").str.strip_chars())
            .filter(pl.col("line") != "")
            .collect()
            .rechunk()
        )
        return cls(name, lines["number"], lines["line"])

    def __len__(self) -> int:
        return len(self.text)

    def __getitem__(self, part: slice) -> Self:
        return type(self)(self.name, self.line[part], self.text[part])

    def take(self, positions: Integers) -> Self:
        return type(self)(self.name, self.line.gather(positions), self.text.gather(positions))

    def filter(self, keep: pl.Series | Flags) -> Self:
        keep = pl.Series(keep)
        return type(self)(self.name, self.line.filter(keep), self.text.filter(keep))

    def holding(self, text: pl.Series) -> Self:
        """Return other text from the same lines."""
        return replace(self, text=text)

    def where(self, index: int) -> str:
        return f"{self.name}, line {self.line[index]}"

    def refuse(self, bad: pl.Series | Flags, problem: str) -> None:
        """Raise for the first piece marked bad, if there is one."""
        if bad.any():
            index = pl.Series(bad).arg_true()[0]
            raise InputError(f"{self.where(index)}: {shown(self.text[index] or '')} {problem}")

    def fields(self, pattern: str, form: str) -> list[Self]:
        """Split by the groups of a pattern, the first of which always takes part in a match."""
        groups = self.text.str.extract_groups(f"^{pattern}$").struct.unnest()
        self.refuse(groups.to_series().is_null(), f"cannot be read. Write {form}.")
        return [self.holding(group) for group in groups]

    def split(self, pattern: str) -> tuple[Self, Integers]:
        """Return every match of a pattern, and the piece that each came from."""
        matches = self.text.fill_null("").str.extract_all(pattern)
        source = np.repeat(np.arange(len(self)), matches.list.len().to_numpy())
        return self.take(source).holding(matches.explode(empty_as_null=False)), source

    def whole(self, what: str, below: int = MOST_TRANSITIONS) -> NDArray[np.int64]:
        """Read whole numbers from 0 up to a limit."""
        numbers = self.text.cast(pl.Int64, strict=False).fill_null(-1).to_numpy()
        self.refuse(
            (numbers < 0) | (numbers >= below),
            f"is not a {what}. Write a whole number from 0 to {below - 1}.",
        )
        return numbers

    def expect(self, found: int, things: str) -> None:
        """Refuse the count that this piece declares, unless it is what the file holds."""
        if self.whole("possible count")[0] != found:
            raise InputError(
                f"{self.where(0)}: {self.text[0]} {things} are declared, but there are {found}. "
                "Correct the count, or get a whole copy of the model."
            )

    def numbers(self) -> Numbers:
        """Read decimals and fractions. An interval, `[low, high]`, arrives here in one piece."""
        doubles = rounded(self.text)
        if not doubles.has_nulls():
            return Numbers(doubles.to_numpy(), self.text)
        ends = self.text.str.extract_groups(_INTERVAL).struct.unnest()
        low, high = (end.fill_null(self.text) for end in ends)
        least, most = rounded(low), rounded(high)
        self.refuse(
            least.is_null() | most.is_null(),
            "is not a number. Write one such as 0.25 or 1/4, or an interval such as [0.2, 0.3].",
        )
        self.refuse(least > most, "is backward. Give the lower end first.")
        return Numbers(least.to_numpy(), low).up_to(Numbers(most.to_numpy(), high))

    def rewards(self, at: Integers, count: int) -> Numbers:
        """Return `count` rewards: these pieces at the given positions, and 0 elsewhere."""
        given = self.numbers()
        source = np.full(count, len(self))
        source[at] = np.arange(len(self))

        def padded(end: Numbers) -> Numbers:
            check_rewards(end.doubles, self.where)
            return Numbers(np.append(end.doubles, 0), pl.concat([end.written(), pl.Series(["0"])]))

        low, high = map(padded, given.ends)
        return low.up_to(high).take(source)


def states_by_name(names: pl.Series, states: Integers) -> dict[str, Integers]:
    """Collect the states that each label is given to."""
    pairs = pl.DataFrame({"name": names, "state": states})
    groups = pairs.group_by("name", maintain_order=True).agg("state")
    return {name: members.to_numpy() for name, members in zip(*groups, strict=True)}


def labels_by_state(labels: Mapping[str, Integers]) -> pl.DataFrame:
    """Return each labelled `state`, in order, with its `labels` joined by spaces."""
    states = np.concatenate(list(labels.values()))
    which = np.repeat(np.arange(len(labels)), list(map(len, labels.values())))
    pairs = pl.DataFrame({"state": states, "labels": pl.Series(list(labels)).gather(which)})
    return pairs.group_by("state").agg(pl.col("labels").str.join(" ")).sort("state")


def formatted(template: str, *columns: pl.Series | Integers) -> pl.Series:
    """Fill a template's braces once for each row of the columns."""
    return pl.select(pl.format(template, *map(pl.Series, columns))).to_series()


def write_lines(file: BinaryIO, head: list[str], body: pl.Series, *, packed: bool = False) -> None:
    pl.concat([pl.Series(head), body]).to_frame().write_csv(
        file,
        include_header=False,
        quote_style="never",
        compression="gzip" if packed else "uncompressed",
        check_extension=False,
    )
