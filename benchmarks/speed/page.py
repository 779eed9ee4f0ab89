"""The generated parts of docs/speed.md, each between two markers."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from certmdp.tables import atomic_write

PAGE = Path(__file__).parents[2] / "docs" / "speed.md"
Measurement = tuple[
    str, str, str, bool | None
]  # the work, its figure, the target, and if it is met


def duration(seconds: float) -> str:
    scale, unit = (1, "s") if seconds >= 1 else (1e3, "ms")
    return f"{float(f'{seconds * scale:.3g}'):g} {unit}"


def verdict(met: bool | None) -> str:
    return "" if met is None else "met" if met else "**missed**"


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [f"| {' | '.join(row)} |" for row in (header, *rows)]
    return "\n".join([lines[0], "|---" * len(header) + "|", *lines[1:]])


def targets(measurements: Iterable[Measurement]) -> str:
    rows = ((*texts, verdict(met)) for *texts, met in measurements)
    return table(("Work", "Measured", "Target", "Result"), rows)


def read(name: str, page: Path = PAGE) -> str:
    return _split(name, page)[1]


def write(name: str, text: str, page: Path = PAGE) -> None:
    before, _, after = _split(name, page)
    with atomic_write(page) as file:
        file.write(f"{before}{text}\n{after}".encode())


def _split(name: str, page: Path) -> tuple[str, ...]:
    pattern = rf"(.*<!-- begin {name} -->\n)(.*?)(<!-- end {name} -->.*)"
    if not (found := re.fullmatch(pattern, page.read_text(encoding="utf-8"), re.DOTALL)):
        raise ValueError(f"{page} lacks the markers <!-- begin {name} --> and <!-- end {name} -->.")
    return found.groups()
