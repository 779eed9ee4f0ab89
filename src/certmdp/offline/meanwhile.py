"""Work on other threads, which Ctrl-C need not wait for."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


def meanwhile(
    work: Callable[[Item], Result], items: Iterable[Item], threads: int = 1
) -> Iterator[Result]:
    """Begin on the items now, and yield the results in order. An interrupt cancels the rest."""
    pool = ThreadPoolExecutor(threads)
    results = pool.map(work, items)
    pool.shutdown(wait=False)
    return results
