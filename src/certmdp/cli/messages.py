"""Standard error: progress, warnings and refusals. And the exit codes."""

import logging
import sys
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from certmdp.errors import AssumptionWarning
from certmdp.report.text import plain

OUT_OF_MEMORY, BAD_INPUT, TOO_WIDE, INTERRUPTED = 1, 2, 3, 130


def say(message: str) -> None:
    print(plain(message), file=sys.stderr)


class _ProgressLines(logging.Handler):
    """Prints the library's progress reports, less and less often as the work goes on."""

    def __init__(self) -> None:
        super().__init__()
        self._began = time.monotonic()
        self._next = 0.0

    def emit(self, record: logging.LogRecord) -> None:
        elapsed = time.monotonic() - self._began
        if record.levelno > logging.INFO:
            say(record.getMessage())
        elif elapsed >= self._next:
            self._next = 1.2 * elapsed
            say(f"[{elapsed:.0f} s] {record.getMessage()}")


@contextmanager
def reporting() -> Iterator[None]:
    """Show progress and warnings as plain lines while the library works."""
    from certmdp.kernels.compiler import on_compile

    announce = cache(lambda: say("Compiling. This takes a few seconds, on first use only."))
    logger, handler = logging.getLogger("certmdp"), _ProgressLines()
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    try:
        with on_compile(announce), warnings.catch_warnings(action="always", category=UserWarning):
            warnings.showwarning = lambda message, *_, **__: say(f"warning: {message}")
            warnings.simplefilter("ignore", AssumptionWarning)  # these come with the result
            yield
    finally:
        logger.removeHandler(handler)
