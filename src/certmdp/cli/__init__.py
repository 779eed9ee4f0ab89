"""The command line: parse, call the library, print.

The library is imported inside the commands, so that help and usage errors are instant.
"""

import gc
import io
import os
import sys
from collections.abc import Sequence

from certmdp.cli import interrupts
from certmdp.cli.messages import BAD_INPUT, OUT_OF_MEMORY, say
from certmdp.errors import InputError

_OBJECTS_BETWEEN_COLLECTIONS = 500_000  # more than the imports make


def run() -> int:
    """Be the `certmdp` program: `main`, with the whole process to itself."""
    interrupts.supervise()
    if isinstance(sys.stdout, io.TextIOWrapper):  # its encoding may lack a label's letters
        sys.stdout.reconfigure(errors="backslashreplace")
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    try:
        return main()
    except KeyboardInterrupt:
        interrupts.stop()
    finally:
        gc.freeze()  # spares the exit a search through all that Numba has built


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command, and return its exit code."""
    from cyclopts import CycloptsError

    from certmdp.cli.commands import app

    try:
        code: int | None = app(arguments, exit_on_error=False, print_error=False)
        sys.stdout.flush()
    except (InputError, CycloptsError) as error:
        say(f"error: {' '.join(str(error).splitlines())}")
        return BAD_INPUT
    except MemoryError:
        say("error: out of memory. Use a smaller model, or a machine with more memory.")
        return OUT_OF_MEMORY
    except BrokenPipeError:  # the reader, such as `head`, has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    return code or 0
