"""Ctrl-C, answered at once.

Python runs a signal handler only when the main thread is back from compiled code: a kernel, LLVM,
SuperLU, Polars or Storm. But it writes to a wake-up socket straight away, and those all release the
GIL. So a second thread waits on that socket, removes unfinished files, and ends the process.
"""

import os
import select
import signal
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, NoReturn

from certmdp.cli.messages import INTERRUPTED, say
from certmdp.files.writing import abandon_writing

_SECONDS_BETWEEN_LOOKS = 0.1
_has_partial_result = threading.Event()
_compilations: list[Any] = []  # Numba's records, while a run that can stop early is under way


def watch() -> None:
    """From now on, let Ctrl-C and a request to terminate end the process cleanly."""
    receiver, sender = socket.socketpair()
    sender.setblocking(False)
    signal.set_wakeup_fd(sender.detach())
    threading.Thread(target=_answer, args=(receiver,), daemon=True).start()
    for number in (signal.SIGINT, signal.SIGTERM):
        if signal.getsignal(number) is not signal.SIG_IGN:  # as a shell leaves a background job
            signal.signal(number, _leave_to_the_thread)


@contextmanager
def stopping_early() -> Iterator[None]:
    """Leave the first Ctrl-C to a run that then returns what it has, unless it is compiling."""
    from numba.core.event import install_recorder

    if signal.getsignal(signal.SIGINT) is not _leave_to_the_thread:
        yield
        return
    with install_recorder("numba:compile") as recorder:
        _compilations.append(recorder)
        _has_partial_result.set()
        signal.signal(signal.SIGINT, signal.default_int_handler)
        try:
            yield
        finally:
            signal.signal(signal.SIGINT, _leave_to_the_thread)
            _compilations.clear()


def stop(number: int = signal.SIGINT) -> NoReturn:
    """End the process, from any thread."""
    abandon_writing()  # only the first thread to get here goes on
    with suppress(OSError):
        say("Interrupted.")
    os._exit(INTERRUPTED - signal.SIGINT + number)


def _leave_to_the_thread(*_: object) -> None:
    """Raise nothing: an exception inside a compiler's callback would print a traceback."""


def _answer(signals: socket.socket) -> None:
    while (number := signals.recv(1)[0]) not in (signal.SIGINT, signal.SIGTERM):
        pass  # an environment may handle signals of its own
    if number == signal.SIGINT and _has_partial_result.is_set() and not _is_compiling():
        with suppress(OSError):
            say("Stopping, and keeping the run so far. Ctrl-C again drops it.")
        while not (_is_compiling() or select.select([signals], [], [], _SECONDS_BETWEEN_LOOKS)[0]):
            pass
    stop(number)


def _is_compiling() -> bool:
    events = [event for recorder in list(_compilations) for _, event in list(recorder.buffer)]
    return 2 * sum(event.is_start for event in events) > len(events)
