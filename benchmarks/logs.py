"""Time `learn` on a long log and on large tables of counts: python -m benchmarks.logs

Times are on the clock, with warm caches. Every log here is simulated.
"""

import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

import certmdp as cm
from benchmarks import sepsis

STATES, ACTIONS, SUCCESSORS = 1000, 4, 5
ROWS, PIECE = 10_000_000, 1_000_000
MANY_STATES, SAMPLES = 100_000, 100
MOST_GROWTH = 1.25  # of the peak memory, when the rows double

# A child's ru_maxrss starts from its parent's, so each reports its own peak.
REPORTS_PEAK = """
import atexit, re, sys
status = lambda: open("/proc/self/status").read()
atexit.register(lambda: print(re.search(r"VmHWM:\\s*(\\d+)", status())[1], file=sys.stderr))
"""
POLARS = """
import polars as pl
pl.read_csv(sys.argv[1]).group_by("state", "action", "next_state", "reward").len()
"""
LEARN = """
import runpy
sys.argv[1:] = "learn", sys.argv[1], "--discount", "0.99", "--reward-range", "0", "1"
runpy.run_module("certmdp", run_name="__main__")
"""


def write_log(path, rows):
    """Write one long walk on a ring, with five successors and three rewards for each pair."""
    random, state = np.random.default_rng(0), 0
    with path.open("wb") as file:
        for piece in range(rows // PIECE):
            walk = np.cumsum(np.append(state, random.integers(-2, 3, PIECE))) % STATES
            steps = {"state": walk[:-1], "action": random.integers(ACTIONS, size=PIECE)}
            steps |= {"next_state": walk[1:], "reward": random.integers(3, size=PIECE) / 2}
            pl.DataFrame(steps).write_csv(file, include_header=piece == 0)
            state = walk[-1]


def process(program, path):
    """Return the seconds and the peak MB of a whole process."""
    # An installed package has its bytecode, whatever this shell says.
    environment = os.environ | {
        "PYTHONDONTWRITEBYTECODE": "",
        "PYTHONPYCACHEPREFIX": str(path.parent / "bytecode"),
    }
    command, began = [sys.executable, "-c", REPORTS_PEAK + program, path], time.perf_counter()
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=True)
    return time.perf_counter() - began, int(done.stderr.split()[-1]) / 1e3


def long_log():
    with TemporaryDirectory() as folder:
        write_log(path := Path(folder, "log.csv"), ROWS)
        runs = [[process(program, path) for program in (POLARS, LEARN)] for _ in range(4)]
        (theirs, _), (ours, peak) = np.min(runs[1:], axis=0)  # the first fills the caches
        write_log(path, 2 * ROWS)
        _, later_peak = process(LEARN, path)
    yield (
        f"`certmdp learn` on a CSV file of {ROWS:,} rows and {STATES:,} states",
        f"{ours:.2f} s, {ours / theirs:.2f}x Polars reading and counting it ({theirs:.2f} s)",
        "At most 2x",
        bool(ours <= 2 * theirs),
    )
    yield (
        "Its peak memory, and that with twice the rows",
        f"{peak:,.0f} MB and {later_peak:,.0f} MB",
        "Does not grow",
        bool(later_peak <= MOST_GROWTH * peak),
    )


def garnet_counts(states):
    """Return the counts of a random model whose pairs were sampled evenly, and what is known."""
    random, size = np.random.default_rng(0), states * ACTIONS
    state, action = np.divmod(np.arange(size), ACTIONS)
    pairs = pl.DataFrame({"state": state, "action": action, "reward": random.random(size)})
    counts = pairs[np.repeat(np.arange(size), SUCCESSORS)].with_columns(
        next_state=random.integers(states, size=size * SUCCESSORS),
        count=random.multinomial(SAMPLES, random.dirichlet(np.ones(SUCCESSORS), size)).ravel(),
    )
    return counts, cm.Known(pairs=pairs, start=0)


def best_of(repeats, work):
    """Return the least seconds that the work takes, and its result."""
    times = []
    for _ in range(repeats):
        began, result = time.perf_counter(), work()
        times.append(time.perf_counter() - began)
    return min(times), result


def against_solve(name, counts, known, objective, repeats):
    log = cm.read_log(counts)
    ours, learned = best_of(repeats, lambda: cm.learn(log, objective, known=known))
    solving, _ = best_of(5, lambda: cm.solve(learned.model, objective))
    return (
        f"`learn` on {name}",
        f"{ours:.2f} s, {ours / solving:.0f}x a `solve` of its model ({solving * 1e3:.1f} ms)",
        "At most 100x",
        bool(ours <= 100 * solving),
    )


def measurements() -> list[tuple[str, str, str, bool]]:
    """Return each piece of work with its figure, its target, and whether that is met."""
    results = list(long_log())
    if sepsis.load() is not None:
        counts = sepsis.simulated_log(1000, 17_000).table()
        name = "ICU-Sepsis counts, from 17,000 episodes"
        results.append(against_solve(name, counts, sepsis.known(), cm.Total(), repeats=4))
    name = f"counts with {MANY_STATES:,} states"
    results.append(against_solve(name, *garnet_counts(MANY_STATES), cm.Discounted(0.99), repeats=2))
    return results


if __name__ == "__main__":
    for work, figure, target, met in measurements():
        print(f"{work}: {figure}. {target}: {'met' if met else 'missed'}.")
