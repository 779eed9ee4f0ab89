"""The time of a whole process that solves ten states, with Numba's cache empty and warm."""

import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import certmdp as cm
from benchmarks.speed.page import Measurement, duration

_WARM_RUNS, _COLD_FACTOR = 5, 3
_ARRAYS = """
import numpy as np
random = np.random.default_rng(0)
P, R = random.dirichlet(np.ones(10), (10, 3)), random.random((10, 3))
"""
_QUANTECON = """
from quantecon.markov import DiscreteDP
print(DiscreteDP(R, P, 0.99).solve("mpi", epsilon=1e-6).v[0])
"""
_LIBRARY = """
import certmdp as cm
print(cm.solve(cm.MDP.from_arrays(P, R), cm.Discounted(0.99)).start.value)
"""


def measurements() -> list[Measurement]:
    with TemporaryDirectory() as folder:
        model = Path(folder, "model.csv")
        cm.write_model(cm.examples.garnet(10, actions=3, branching=10), model)
        programs = {
            "QuantEcon": ["-c", _ARRAYS + _QUANTECON],
            "A script": ["-c", _ARRAYS + _LIBRARY],
            "`certmdp solve`": ["-m", "certmdp", "solve", str(model), "--discount", "0.99"],
        }
        caches = {name: Path(folder, str(number)) for number, name in enumerate(programs)}
        cold, *later = (
            {name: _run(arguments, caches[name]) for name, arguments in programs.items()}
            for _ in range(1 + _WARM_RUNS)
        )
        helping = ["-m", "certmdp", "--help"]
        help_seconds = min(_run(helping, folder)[0] for _ in range(_WARM_RUNS))
        loads_numba = "numba" in _run(["-X", "importtime", *helping], folder)[1]

    warm = {name: min(runs[name][0] for runs in later) for name in programs}
    peer, *ours = programs
    found = []
    for name in ours:
        figure = f"{duration(warm[name])}; {peer} {duration(warm[peer])}"
        found.append((f"{name}, warm", figure, "no slower", warm[name] <= warm[peer]))
    for name in ours:
        (seconds, said), other = cold[name], cold[peer][0]
        figure = f"{duration(seconds)}; {peer} {duration(other)}"
        met = seconds <= _COLD_FACTOR * other
        found.append((f"{name}, first run", figure, f"at most {_COLD_FACTOR} times as long", met))
    says = "compiling" in said.lower()
    figure = "says so" if says else "is silent"
    found.append((f"{name}, while it compiles", figure, "says so", says))
    figure = f"{duration(help_seconds)}, {'with' if loads_numba else 'without'} Numba"
    return [*found, ("`certmdp --help`", figure, "without Numba", not loads_numba)]


def _run(arguments: list[str], cache: Path | str) -> tuple[float, str]:
    """Return the seconds that Python takes with these arguments, and its standard error."""
    # The installed peer has its bytecode, so a clone may keep its own too.
    environment = os.environ | {"NUMBA_CACHE_DIR": str(cache), "PYTHONDONTWRITEBYTECODE": ""}
    began = time.perf_counter()
    done = subprocess.run(
        [sys.executable, *arguments], env=environment, capture_output=True, text=True, check=True
    )
    return time.perf_counter() - began, done.stderr
