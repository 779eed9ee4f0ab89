"""Time certmdp and its peers on one cell, and check every answer."""

import multiprocessing
import os
import time
import warnings
from collections.abc import Iterator
from contextlib import closing
from functools import cache
from importlib import import_module
from itertools import count
from multiprocessing.connection import Connection
from typing import Any, NamedTuple

import numpy as np

import certmdp as cm
from benchmarks.cells import ACCURACY, Cell
from benchmarks.speed.lineup import METHODS, lineup
from benchmarks.speed.question import Question, question_of
from certmdp.kernels.compiler import on_compile

CAP = 20.0  # seconds for one solve
_SECONDS_TO_LOAD = 60.0
_REMATCHES, _LONGEST_REMATCH = 3, 2.0  # further turns for both sides, in cells of so few seconds
_WARM = "benchmarks.speed.warm"

Runs = Iterator[tuple[float, Any]]  # the seconds that each run took, and its answer


class Race(NamedTuple):
    name: str
    own: float
    converged: bool
    peer: str
    other: float  # NaN if no peer was either right or out of time
    notes: list[str]

    @property
    def ratio(self) -> float:
        return self.other / self.own


class PeerError(Exception):
    """A peer raised an error, or its process died."""


def race(name: str, cell: Cell, cap: float = CAP, log=lambda _: None) -> Race:
    own, (mdp, solution) = best_of(_own_runs(cell, cap))
    _server()  # its start is charged to no peer
    question, best, winner, notes = question_of(cell, mdp), np.inf, "none", []
    for method in lineup(name, question):
        entered = time.perf_counter()
        # A first run is slower than its repeats, so it may take a little longer than the best.
        limit = min(cap, best + min(best / 2, 0.5) + 0.05)
        try:
            seconds, values = best_of(_peer_runs(method, question, limit), rival=best)
        except PeerError as error:
            notes.append(f"{method} failed: {error}")
            continue
        spent = time.perf_counter() - entered
        log(f"  {method}: {'over ' * (values is None)}{seconds:.4f} s ({spent:.1f} s in all)")
        if values is not None and (error := error_of(values, solution, bool(cell.file))):
            notes.append(f"{method} is off by {error:.1e}")
        elif seconds < best:
            best, winner = seconds, "none in time" if values is None else method
    # A shared machine has slow spells, which must not fall on one side alone.
    for _ in range(_REMATCHES * (winner in METHODS and best < _LONGEST_REMATCH)):
        own = min(own, best_of(_own_runs(cell, cap))[0])
        best = min(best, best_of(_peer_runs(winner, question, cap))[0])
    return Race(name, own, solution.converged, winner, best if best < np.inf else np.nan, notes)


def error_of(values: np.ndarray, solution: cm.Solution, relative: bool) -> float:
    """Return the largest error that the certified bounds prove, or 0 if none is too large."""
    nearest = np.clip(values, solution.lower, solution.upper)
    differs = values != nearest  # equal infinities do not, and a NaN does
    error = np.nan_to_num(np.abs(values[differs] - nearest[differs]), nan=np.inf, posinf=np.inf)
    allowed = ACCURACY * (np.nan_to_num(np.abs(nearest[differs])) if relative else 1.0)
    return float(error[~(error <= allowed)].max(initial=0.0))


def best_of(runs: Runs, rival: float = np.inf) -> tuple[float, Any]:
    """Return the least time and the first answer. The rule for repeating is the same for all."""
    with closing(runs):
        (best, answer), began = next(runs), time.perf_counter()
        for repeats in range(24):
            spent = time.perf_counter() - began  # on repeats, with their loading
            is_enough = spent + best > 2.0 or (repeats >= 4 and spent > 0.25)
            if is_enough or best > 1.5 * rival + 0.005 or (again := next(runs, None)) is None:
                break
            best = min(best, again[0])
    return best, answer


def _own_runs(cell: Cell, cap: float) -> Runs:
    while True:
        mdp, compiled = cell.build(), count()
        quiet = warnings.catch_warnings(action="ignore", category=cm.ConvergenceWarning)
        with quiet, on_compile(compiled.__next__):
            began = time.perf_counter()
            solution = cell.solve(mdp, time_limit=cap)
            seconds = time.perf_counter() - began
        if not next(compiled):  # a run that compiled does not count
            yield seconds, (mdp, solution)


@cache
def _server() -> multiprocessing.context.BaseContext:
    """Start the process that workers are forked from, and wait until it has imported the peers."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload([__name__, _WARM])
    (idle := context.Process()).start()
    idle.join()
    return context


def _peer_runs(method: str, question: Question, limit: float) -> Runs:
    """Run a peer in a process of its own, which can be stopped. A time-out has no answer."""
    ours, theirs = _server().Pipe()
    worker = _server().Process(target=_work, args=(theirs, method, question), daemon=True)
    worker.start()
    theirs.close()

    def receive():
        if not ours.poll(_SECONDS_TO_LOAD):
            raise PeerError(f"it did not load in {_SECONDS_TO_LOAD:.0f} s")
        if isinstance(message := ours.recv(), PeerError):
            raise message
        return message

    try:
        while True:
            ours.send("load")
            receive()
            if not ours.poll(limit):
                yield limit, None
                return
            yield receive(), receive()
    except (EOFError, ConnectionError):
        raise PeerError("its process died") from None
    finally:
        worker.kill()
        worker.join()
        ours.close()


def _work(parent: Connection, method: str, question: Question) -> None:
    for stream in (1, 2):  # some peers print banners and warnings
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
    import_module(_WARM)  # a failure to preload it is silent, and would leave compiling to be timed
    loaded = None
    try:
        while parent.recv():
            if loaded is None or loaded.keeps_answer:
                loaded = METHODS[method](question)
            parent.send("loaded")
            began = time.perf_counter()
            answer = loaded.solve()
            parent.send(time.perf_counter() - began)
            parent.send(np.asarray(loaded.values(answer), float))
    except (Exception, SystemExit) as error:
        parent.send(PeerError(" ".join(f"{type(error).__name__} {error}".split())[:80]))
