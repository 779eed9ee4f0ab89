"""Run a kernel over all states in blocks, on several threads when that pays."""

import os
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import pairwise
from typing import Any

_LEAST_WORK_PER_THREAD = 150_000  # below this many nanoseconds, waking a thread costs more
_BLOCKS_PER_THREAD = 8
_MOST_WORK_PER_BLOCK = 20_000_000  # Python, and so Ctrl-C, gets a turn between blocks
_CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(_CORES - 1, thread_name_prefix="certmdp")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)  # threads do not survive a fork


def in_blocks(kernel: Callable[..., None], size: int, work: int, *arguments: Any) -> None:
    """Call `kernel(begin, end, *arguments)` on blocks that cover `range(size)`.

    `work` is about the nanoseconds that all of them take, which is about the outcomes they visit.
    Each call must write only its own block's results, which then do not depend on the split.
    """
    threads = min(_CORES, work // _LEAST_WORK_PER_THREAD)
    if threads < 2 and work < _MOST_WORK_PER_BLOCK:
        kernel(0, size, *arguments)
        return
    count = min(_BLOCKS_PER_THREAD * threads, 2 * work // _LEAST_WORK_PER_THREAD)
    count = max(count, 1 + work // _MOST_WORK_PER_BLOCK)
    # A thread takes the next block when it is free, since some wake late and some blocks are slow.
    waiting = deque(pairwise(size * block // count for block in range(count + 1)))

    def take_blocks() -> None:
        while True:
            try:
                block = waiting.popleft()
            except IndexError:
                return
            kernel(*block, *arguments)

    helpers = [_pool().submit(take_blocks) for _ in range(threads - 1)]
    try:
        take_blocks()
    finally:
        waiting.clear()
    for helper in helpers:
        if not helper.cancel():
            helper.result()
