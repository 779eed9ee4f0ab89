"""A model of 100 million transitions: memory, time per sweep, and the share of the bandwidth."""

import os
import re
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from timeit import repeat
from typing import NamedTuple

import numpy as np

import certmdp as cm
from benchmarks.cells import TASKS, Cell
from benchmarks.speed.page import Measurement, duration
from certmdp.solvers.certificate import measure
from certmdp.solvers.reduction import problem_of

TRANSITIONS, MOST_BYTES = 100_000_000, 2.5e9
LINEAR = 12  # the most that a tenfold size may cost, with an allowance for the caches
_ACTIONS, _BRANCHING, _BLOCK = 8, 10, 50_000


class Usage(NamedTuple):
    seconds: float
    converged: bool
    peak: float  # resident bytes of the whole process
    growth: float  # the part of them that came with the model
    sweep: float  # seconds
    local_sweep: float  # the same if each state's successors are numbered near it
    swept: int  # bytes


def measurements(shrink: int = 1) -> list[Measurement]:
    size = TRANSITIONS // shrink
    _apart(_usage, 100_000)  # the compiler's memory is not the solver's
    small, large = _apart(_usage, size // 10), _apart(_usage, size)
    sweeps, memory = large.sweep / small.sweep, large.growth / small.growth
    local, bandwidth = large.local_sweep / small.local_sweep, _bandwidth(2**30 // shrink)
    rates = (large.swept / seconds / 1e9 for seconds in (large.sweep, large.local_sweep))
    linear = f"at most {LINEAR} times"
    return [
        (
            f"Build and solve {size:,} transitions",
            f"{large.peak / 1e9:.2f} GB at the peak; {duration(large.seconds)} to solve",
            f"solved within {MOST_BYTES / 1e9} GB",
            large.converged and large.peak <= MOST_BYTES,
        ),
        (
            "A sweep, from a tenth of that size",
            f"{duration(small.sweep)} to {duration(large.sweep)}: {sweeps:.1f} times",
            linear,
            sweeps <= LINEAR,
        ),
        (
            "The same with each successor among the next 1,000 states",
            f"{duration(small.local_sweep)} to {duration(large.local_sweep)}: {local:.1f} times",
            linear,
            local <= LINEAR,
        ),
        (
            "Memory beyond the libraries', from a tenth of that size",
            f"{small.growth / 1e9:.2f} GB to {large.growth / 1e9:.2f} GB: {memory:.1f} times",
            linear,
            memory <= LINEAR,
        ),
        (
            "A sweep's bytes per second",
            "{:.1f} GB/s, and {:.1f} with near successors; ".format(*rates)
            + f"the memory's bandwidth is {bandwidth / 1e9:.1f} GB/s",
            "",
            None,
        ),
    ]


def _garnet(transitions: int) -> cm.MDP:
    """Fill the arrays in blocks, so that making them takes no more memory than they do."""
    random, states = np.random.default_rng(0), transitions // (_ACTIONS * _BRANCHING)
    shape = (states * _ACTIONS, _BRANCHING)
    successor, probability = np.empty(shape, np.uint32), np.empty(shape)
    for begin in range(0, shape[0], _BLOCK):
        block = slice(begin, begin + _BLOCK)
        weight = random.standard_exponential(out=probability[block])
        weight /= weight.sum(axis=1, keepdims=True)
        drawn = np.sort(random.integers(states - _BRANCHING + 1, size=weight.shape))
        successor[block] = drawn + np.arange(_BRANCHING)
    return cm.MDP.from_csr(
        np.arange(0, shape[0] + 1, _ACTIONS, dtype=np.uint32),
        np.arange(0, successor.size + 1, _BRANCHING, dtype=np.uint32),
        successor.ravel(),
        probability.ravel(),
        random.random(shape[0]),
        copy=False,
    )


def _usage(transitions: int) -> Usage:
    cell = Cell(lambda: _garnet(transitions), TASKS["0.99"])
    cell.solve(_garnet(8_000))  # loads the kernels
    baseline, mdp = _peak(), cell.build()
    began = time.perf_counter()
    solution = cell.solve(mdp)
    seconds, peak = time.perf_counter() - began, _peak()

    problem, values = problem_of(mdp, cell.objective.discount), np.array(solution.value)
    state = np.repeat(np.arange(mdp.n_states, dtype=np.uint32), _ACTIONS * _BRANCHING)
    local = problem.leading_to((state + problem.rows.successor % 1000) % mdp.n_states)
    sweeps = [
        min(repeat(partial(measure, each, values, each.first_policy()), number=1, repeat=7))
        for each in (problem, local)
    ]
    # Each array counts once: successors and probabilities, offsets and rewards, and the values.
    swept = 12 * (mdp.n_transitions + mdp.n_choices + mdp.n_states)
    return Usage(seconds, solution.converged, peak, peak - baseline, *sweeps, swept)


def _bandwidth(size: int) -> float:
    """Return the bytes per second that all cores together can read."""
    cores = len(os.sched_getaffinity(0))
    parts = np.array_split(np.ones(size // 4, np.uint32), cores)
    with ThreadPoolExecutor(cores) as pool:
        return size / min(repeat(lambda: list(pool.map(np.max, parts)), number=1, repeat=7))


def _apart(function, *arguments):
    with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
        return fresh.submit(function, *arguments).result()


def _peak() -> int:
    """`getrusage` will not do, since a new process inherits its parent's peak there."""
    return 1024 * int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1])
