"""Reading each source of a log into a tally, and again for the order of its steps."""

import io
import logging
import os
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial

import polars as pl

from certmdp.offline.counting import Counter, EpisodeResumedError
from certmdp.offline.encoding import Columns, Encoder, column_names
from certmdp.offline.history import ACTS, as_steps, in_order
from certmdp.offline.known import Known
from certmdp.offline.tally import Tally
from certmdp.tables import Table, TableSource, WholeTableNeededError, read_batches

_BATCHES_AHEAD = 2  # these are read while one is counted
_logger = logging.getLogger(__name__)


def tallies(
    sources: Sequence[TableSource],
    named: Columns,
    optional: Columns,
    encoding: str,
    known: Known | None,
) -> Iterator[Tally]:
    """Count each source's steps: in batches, unless it turns out to be needed in one piece."""
    columns = {**named, **optional}
    repeating = column_names({role: names for role, names in columns.items() if role != "time"})
    frames: dict[int, object] = {}  # an id alone could pass to another frame later
    for number, source in enumerate(sources, 1):
        what, identity, is_file = "log", frames.setdefault(id(source), object()), False
        if isinstance(source, str | os.PathLike):
            identity = os.path.realpath(source) if os.path.exists(source) else identity  # noqa: PTH110
            is_file = os.path.isfile(source)  # noqa: PTH113
        elif len(sources) > 1:
            what = f"log #{number}"
        tables = partial(
            read_batches,
            source,
            column_names(named),
            column_names(optional),
            what=what,
            encoding=encoding,
            repeating=repeating,
            remedy="Add it, or name yours, as in state= or --state COLUMN.",
        )
        try:
            try:
                tally = _tally(tables, columns, known, identity, is_file)
            except EpisodeResumedError:
                tally = _tally(tables, columns, known, identity, is_file, is_patient=True)
        except WholeTableNeededError as reason:
            _logger.info("Reading log %s in one piece, as %s", number, reason)
            tally = _tally(partial(tables, whole=True), columns, known, identity, is_file)
        yield tally


def _tally(
    tables: Callable[..., Generator[Table, None, None]],
    columns: Columns,
    known: Known | None,
    identity: object,
    is_file: bool,
    is_patient: bool = False,
) -> Tally:
    """A file can be read again for the order of its steps. Of others, keep the rows, compressed."""
    packed = []
    with closing(tables()) as batches, ThreadPoolExecutor(1) as reader:
        table = next(batches, None)
        assert table is not None  # a table without rows is refused
        counter = Counter(table, encoder := Encoder(columns, table), known, is_patient)
        read_next = partial(next, batches, None)
        coming = deque(reader.submit(read_next) for _ in range(_BATCHES_AHEAD))
        while table is not None:
            counter.add(rows := encoder.rows(table), table.is_batch)
            if not is_file:
                packed.append(rows.write_ipc_stream(None, compression="lz4").getvalue())
            if table.is_batch:
                _logger.info("%s: read up to row %s", table.name, f"{table.rows[-1]:,}")
            table = coming.popleft().result()
            coming.append(reader.submit(read_next))
    rows_of = partial(_reread, tables, encoder) if is_file else partial(_unpacked, packed)
    return counter.finish(identity, partial(_sequence, rows_of, counter.name, encoder.columns))


def _unpacked(packed: list[bytes]) -> pl.DataFrame:
    return pl.concat(pl.read_ipc_stream(io.BytesIO(batch)) for batch in packed)


def _reread(tables: Callable[..., Iterator[Table]], encoder: Encoder) -> pl.DataFrame:
    (table,) = tables(whole=True)
    return encoder.rows(table)


def _sequence(rows_of: Callable[[], pl.DataFrame], name: str, columns: Columns) -> pl.DataFrame:
    return as_steps(in_order(rows_of()), name, columns).filter(ACTS)
