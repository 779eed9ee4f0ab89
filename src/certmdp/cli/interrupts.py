"""Ctrl-C, answered at once.

Python handles a signal only when its main thread is back from compiled code: a kernel, LLVM,
SuperLU, Polars or Storm. So the work is done in a child process, and the idle parent passes each
signal down a socket. There a thread removes unfinished files and ends the child. Should that thread
not get the GIL in time, the parent kills the child, unless a file or a run would suffer.
"""

import _thread
import mmap
import os
import select
import signal
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, NoReturn

from certmdp.cli.messages import INTERRUPTED, say
from certmdp.files.writing import abandon_writing, is_writing

_SECONDS_OF_GRACE = 0.3
_SIGNALLED = INTERRUPTED - signal.SIGINT  # as in a shell, a signal's number is added to this
_may_not_be_killed = mmap.mmap(-1, 1)  # a flag that both processes see
_has_partial_result = threading.Event()
_compilations: list[Any] = []  # Numba's records, while a run that can stop early is under way


def supervise() -> None:
    """Go on in a child process, which Ctrl-C, `kill` and a closed terminal end cleanly."""
    if not hasattr(os, "fork"):
        return
    numbers = {signal.SIGINT, signal.SIGTERM, signal.SIGHUP}
    # `nohup`, and a shell that starts a background job, ask for some to be ignored.
    numbers = {number for number in numbers if signal.getsignal(number) is not signal.SIG_IGN}
    signal.pthread_sigmask(signal.SIG_BLOCK, numbers)
    to_child, to_parent = socket.socketpair()
    if child := os.fork():
        to_parent.close()
        _be_parent(child, to_child, numbers)
    to_child.close()
    threading.Thread(target=_listen, args=(to_parent,), daemon=True).start()
    numbers -= {signal.SIGINT}  # it stays blocked, or a terminal would reach the child twice
    for number in numbers:
        signal.signal(number, lambda number, _: stop(number))
    signal.pthread_sigmask(signal.SIG_UNBLOCK, numbers)


@contextmanager
def stopping_early() -> Iterator[None]:
    """Leave the first Ctrl-C to a run that then returns what it has, unless it is compiling."""
    from numba.core.event import install_recorder

    with install_recorder("numba:compile") as recorder:
        _compilations.append(recorder)
        _may_not_be_killed[0] = True
        _has_partial_result.set()
        try:
            yield
        finally:
            _compilations.clear()


def stop(number: int = signal.SIGINT) -> NoReturn:
    """End the process, from any thread."""
    _may_not_be_killed[0] = True
    abandon_writing()  # only the first thread to get here goes on
    with suppress(OSError):
        say("Interrupted.")
    os._exit(_SIGNALLED + number)


def _be_parent(child: int, line: socket.socket, numbers: set[signal.Signals]) -> NoReturn:
    def pass_on(number: int, _: object) -> None:
        with suppress(OSError):
            line.send(bytes([number]))
        if not (_stirs(line) or _may_not_be_killed[0] or is_writing()):
            os.kill(child, signal.SIGKILL)
            stop(number)

    for number in numbers:
        signal.signal(number, pass_on)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, numbers)
    code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    if code < 0:
        cause = ", as happens when memory runs out" if -code == signal.SIGKILL else ""
        say(f"error: ended by signal {-code} ({signal.strsignal(-code)}){cause}.")
    os._exit(code if code >= 0 else _SIGNALLED - code)


def _listen(line: socket.socket) -> None:
    (number,) = line.recv(1) or [signal.SIGHUP]  # nothing, if the parent was killed
    if number == signal.SIGINT and _has_partial_result.is_set() and not _is_compiling():
        with suppress(OSError):
            say("Stopping, and keeping the run so far. Ctrl-C again drops it.")
        if _compilations:  # else the run is over, and is being delivered
            _thread.interrupt_main()
        line.recv(1)  # on first use, finishing the result may still have to compile
    stop(number)


def _stirs(line: socket.socket) -> bool:
    """Wait a moment for the other process to send something, or to end."""
    return bool(select.select([line], [], [], _SECONDS_OF_GRACE)[0])


def _is_compiling() -> bool:
    events = [event for recorder in list(_compilations) for _, event in list(recorder.buffer)]
    return 2 * sum(event.is_start for event in events) > len(events)
