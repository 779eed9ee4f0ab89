"""ICU-Sepsis (Choudhary, Gupta and Thomas; MIT licence; derived from MIMIC-III), if installed."""

from functools import cache
from importlib.util import find_spec
from pathlib import Path

import numpy as np

import certmdp as cm
from benchmarks.sampling import episodes

DEATH, SURVIVAL, AFTERWARDS = 713, 714, 715


@cache
def load():
    """Return the model and the clinicians' policy, or None if the package is absent."""
    package = find_spec("icu_sepsis")
    if package is None:
        return None
    data = np.load(Path(package.origin).parent / "envs" / "assets" / "dynamics.npz")
    terminal = [DEATH, SURVIVAL, AFTERWARDS]
    mdp = cm.MDP.from_arrays(data["tx_mat"], data["r_mat"], terminal=terminal, start=data["d_0"])
    return mdp, data["expert_policy"]


def simulated_log(seed, count):
    """Return a log of so many episodes under the clinicians' policy."""
    mdp, clinicians = load()
    weight = cm.evaluate(mdp, clinicians, cm.Horizon(0)).policy.weight
    return cm.read_log(episodes(np.random.default_rng(seed), mdp, weight, count))


def known():
    """Return what one could declare without a look at any log."""
    mdp, _ = load()
    return cm.Known(
        pairs=mdp.table().select("state", "action").unique(maintain_order=True),
        terminal=mdp.terminal,
        start=mdp.start,
        reward_range=(0, 1),
        return_range=(0, 1),
    )
