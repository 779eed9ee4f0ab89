"""Where results go: standard output, and the files that were asked for."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from certmdp.cli.messages import TOO_WIDE, say
from certmdp.cli.options import Files
from certmdp.report.kinds import is_learned

if TYPE_CHECKING:
    from rich.console import Console

    from certmdp.model.display import Reported
    from certmdp.model.solution import Solution

Result = TypeVar("Result")
_UNFOLDED = 10_000


def deliver(solution: "Solution", files: Files, source: str) -> int:
    """Write and print a result, and return the exit code."""
    from certmdp.report.record import solution_record
    from certmdp.report.terminal import print_solution
    from certmdp.tables import write_table

    if is_learned(solution):
        # A terminal shows the failed checks beside the bounds; a pipe would hide them.
        hidden = solution.warnings if files.json or not sys.stdout.isatty() else ()
        for warning in (*solution.notes, *hidden):
            say(f"warning: {warning}")
    if files.out is not None:
        write_table(solution.policy_table(), files.out)
    write_report(solution, files.report, source)
    show(solution, print_solution, solution_record, files.json)
    return 0 if solution.converged else TOO_WIDE


def write_report(result: "Reported", path: str | None, *sources: str) -> None:
    """Write the page, if one was asked for, under the names of the files that it is about."""
    if path is not None:
        result.report(path, title=" and ".join(Path(source).name for source in sources))


def show(
    result: Result,
    for_people: "Callable[[Result, Console], None]",
    for_programs: Callable[[Result], dict[str, Any]],
    as_json: bool,
) -> None:
    from rich.console import Console

    from certmdp.report.record import to_json

    if as_json:
        print(to_json(for_programs(result)))
    else:
        width = None if sys.stdout.isatty() else _UNFOLDED  # in a file or a pipe, a row is a line
        for_people(result, Console(highlight=False, width=width))
