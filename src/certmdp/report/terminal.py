"""Results for a terminal. All text goes through `Text` and `plain`, so none is obeyed."""

from typing import TYPE_CHECKING

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from certmdp.model.policy import StagedPolicy
from certmdp.model.solution import Solution
from certmdp.report.blocks import Facts, Listing
from certmdp.report.findings import infinite_values, open_ends
from certmdp.report.kinds import is_certified, is_learned
from certmdp.report.listings import solution_listing
from certmdp.report.sentences import effort, estimate, guarantee, verdict
from certmdp.report.text import plain

if TYPE_CHECKING:
    from certmdp.offline.learned import Learned
_MOST_ROWS = 100


def print_solution(solution: Solution, console: Console) -> None:
    """Print the policy with its bounds, and then what is guaranteed."""
    print_listing(solution_listing(solution, _MOST_ROWS), console)
    lines = ["", guarantee(solution), *infinite_values(solution)]
    if isinstance(solution.policy, StagedPolicy) and len(solution.policy.switches.step):
        lines.append("The actions are for step 0. Some change later: --out FILE lists them.")
    if is_certified(solution):
        lines.append(effort(solution))
    if is_learned(solution):
        lines += _about_the_log(solution)
    print_lines(lines, console)


def print_listing(listing: Listing, console: Console) -> None:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for name, alignment in zip(listing.columns, listing.alignments, strict=True):
        table.add_column(name, justify=alignment, overflow="fold")
    for row in listing.rows:
        table.add_row(*map(Text, row))
    console.print(table)
    if listing.omission:
        print_lines([f"{listing.omission} --out FILE writes them all."], console)


def print_facts(facts: Facts, console: Console) -> None:
    table = Table.grid(padding=(0, 2))
    table.add_column(style="bold", no_wrap=True)
    table.add_column(overflow="fold")
    for name, lines in facts.items():
        table.add_row(name, Text("\n".join(map(plain, lines))))
    console.print(table)


def print_lines(lines: list[str], console: Console) -> None:
    for line in lines:
        console.print(Text(plain(line)), soft_wrap=not console.is_terminal)


def _about_the_log(learned: "Learned") -> list[str]:
    advice = [learned.advice] if learned.advice else []
    blocks = [
        [f"Warning: {warning}" for warning in learned.warnings],
        [estimate(learned), verdict(learned)],
        ["The guarantee assumes:", *(f"- {each}" for each in learned.assumptions)],
        # No number of samples closes an infinite bound.
        advice if advice and open_ends(learned) else [*learned.diagnostics.sentences(), *advice],
    ]
    return [line for block in blocks if block for line in ("", *block)]
