"""Importing this imports the peers and compiles QuantEcon, once for all the forked workers.

Nothing here may start a pool of threads, which a fork would leave dead.
"""

from contextlib import redirect_stderr, suppress
from importlib import import_module
from io import StringIO

from benchmarks.families import forest
from benchmarks.speed.peers import quantecon
from benchmarks.speed.question import Question

# A peer that is missing is reported by each cell that wants it.
for _package in ("aniate", "highspy", "mdp", "mdpsolver", "stormpy"):
    with suppress(ImportError), redirect_stderr(StringIO()):  # one of them prints a banner
        import_module(_package)
for _method in ("mpi", "pi"):
    with suppress(ImportError):
        quantecon(Question(forest(100), "discounted", 0.9), _method).solve()
