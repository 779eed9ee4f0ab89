"""Time certmdp beside its peers, check every answer, and rewrite docs/speed.md."""

import argparse
import os
import platform
import re
import sys
import time
from fnmatch import fnmatch
from importlib.metadata import version
from pathlib import Path

from benchmarks import logs
from benchmarks.cells import CORPUS, Cell, cells
from benchmarks.speed import page, scale, startup
from benchmarks.speed.race import CAP, race
from benchmarks.speed.standings import TARGETS, plot, standings

_SECTIONS = (*TARGETS, "learn", "scale", "startup")
_PACKAGES = ("stormpy", "quantecon", "mdpsolver", "highspy", "mdplib", "aniate", "polars", "numba")


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.speed", description=__doc__)
    add = parser.add_argument
    add("names", nargs="*", help=f"sections ({', '.join(_SECTIONS)}), or cells such as 'queue/*'")
    add("--print", action="store_true", help="do not write the page")
    add("--verbose", action="store_true", help="show the time of every peer method")
    add("--shrink", type=int, default=1, help="divide the large sizes by this; implies --print")
    add("--cap", type=float, default=CAP, help="seconds for one solve; implies --print")
    add("--corpus", type=Path, default=CORPUS, help="the folder of the verification models")
    options = parser.parse_args()

    every = cells(options.shrink, options.corpus)
    patterns = [name for name in options.names if name not in _SECTIONS]
    sections = [name for name in _SECTIONS if name in options.names]
    sections = sections or list(TARGETS if patterns else _SECTIONS)
    for pattern in patterns:
        if not any(_matching(every.get(section, {}), [pattern]) for section in sections):
            parser.error(f"{pattern!r} names no section, and no cell of {', '.join(sections)}")
    # A table on the page is always whole, from one run, and measured as the page says.
    writes = not (options.print or patterns or options.shrink != 1 or options.cap != CAP)

    for section in sections:
        began = time.perf_counter()
        if section == "corpus" and not every[section] and not patterns:
            _say(f"Skipped corpus: {options.corpus} has no manifest.json. Give it with --corpus.")
        elif text := _measured(section, _matching(every.get(section, {}), patterns), options):
            print(f"\n## {section} ({time.perf_counter() - began:.0f} s)\n\n{text}\n", flush=True)
            if writes:
                _publish(section, text)


def _matching(section: dict[str, Cell], patterns: list[str]) -> dict[str, Cell]:
    """A model's name alone stands for all its cells."""
    return {
        name: cell
        for name, cell in section.items()
        if not patterns
        or any(fnmatch(name, each) or name.startswith(f"{each}/") for each in patterns)
    }


def _measured(section: str, chosen: dict[str, Cell], options: argparse.Namespace) -> str:
    if section == "learn":
        return page.targets(logs.measurements())
    if section == "scale":
        return page.targets(scale.measurements(options.shrink))
    if section == "startup":
        return page.targets(startup.measurements())
    races = []
    for name, cell in chosen.items():
        _say(f"{section}: {name}")
        races.append(race(name, cell, options.cap, _say if options.verbose else lambda _: None))
    return standings(races, TARGETS[section]) if races else ""


def _publish(section: str, text: str) -> None:
    page.write(section, text)
    processor = re.search(r"model name\s*: (.*)|$", Path("/proc/cpuinfo").read_text())[1]
    versions = ", ".join(f"{package} {version(package)}" for package in _PACKAGES)
    page.write(
        "machine",
        f"Measured on {len(os.sched_getaffinity(0))} cores ({processor or platform.machine()}), "
        f"with Python {platform.python_version()},\n{versions}.",
    )
    if section in TARGETS:
        plot({name: page.read(name) for name in TARGETS}, page.PAGE.with_suffix(".png"))
        page.write("plot", "![The ratio of the times in each cell](speed.png)")


def _say(line: str) -> None:
    print(line, file=sys.stderr, flush=True)


if __name__ == "__main__":
    main()
