"""Time the other public functions and commands at two sizes, and rewrite their table."""

import argparse
import gc
import inspect
import sys
import time
import warnings
from collections.abc import Callable
from fnmatch import fnmatch
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.scaling.inputs import Inputs
from benchmarks.scaling.jobs import GROUPS
from benchmarks.speed import page

_ALLOWANCE = 2  # for sorting, and for data that outgrow a cache


def seconds_of(job: Callable, inputs: Inputs, runs: int) -> float:
    """Return the least processor time. Slow jobs, and those with slow inputs, run only once."""
    parameters = inspect.signature(job).parameters.values()
    times, first = [], time.process_time()
    while len(times) < runs and (not times or time.process_time() - first < 0.3):
        arguments = [
            getattr(inputs, each.name) for each in parameters if each.default is each.empty
        ]
        gc.freeze()  # the collector should not charge the job for searching its inputs
        began = time.process_time()
        job(*arguments)
        times.append(time.process_time() - began)
        gc.unfreeze()
    return min(times)


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.scaling", description=__doc__)
    parser.add_argument("names", nargs="*", help="jobs, such as 'theory.*'; implies --print")
    parser.add_argument("--print", action="store_true", help="do not write the page")
    options, rows = parser.parse_args(), []
    with TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        inputs = cache(lambda size: Inputs(size, Path(folder)))
        for size, unit, power, jobs in GROUPS:
            for name, job in jobs.items():
                if not any(fnmatch(name, pattern) for pattern in options.names or ["*"]):
                    continue
                print(name, file=sys.stderr, flush=True)
                seconds_of(job, inputs(size), runs=1)  # imports and compiles
                small, large = (seconds_of(job, inputs(each), runs=3) for each in (size, 10 * size))
                growth, work = large / small, 10**power
                times = page.duration(small), page.duration(large), f"{growth:.1f}", f"{work:,}"
                met = page.verdict(growth <= _ALLOWANCE * work)
                rows.append((name, f"{size:,} {unit}", *times, met))
    if not rows:
        parser.error(f"no job is named {' or '.join(options.names)}")
    header = ("Job", "Size", "Time", "At 10 times the size", "Growth", "Growth of the work")
    print(table := page.table((*header, "Result"), rows))
    if not (options.print or options.names):
        page.write("growth", table)


if __name__ == "__main__":
    main()
