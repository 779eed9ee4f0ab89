"""What the jobs work on. A job's parameters name attributes of `Inputs`."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from types import SimpleNamespace

import numpy as np

import certmdp as cm
from benchmarks.cells import arrays_of

DISCOUNTED = cm.Discounted(0.9)
STEPS_PER_STATE = 50


@dataclass
class Inputs:
    """Inputs of one size. Whatever could cache its work is made anew each time."""

    size: int
    folder: Path

    @property
    def mdp(self) -> cm.MDP:
        return cm.examples.garnet(self.size)

    @property
    def other(self) -> cm.MDP:
        """The same transitions with slightly different probabilities."""
        arrays = self.arrays
        return cm.MDP.from_csr(*arrays._replace(probability=0.99 * arrays.probability + 0.01 / 3))

    @property
    def river(self) -> cm.MDP:
        """A model that is deep where `mdp` is wide."""
        return cm.examples.riverswim(self.size)

    @property
    def small(self) -> cm.MDP:
        return cm.examples.riverswim()

    @cached_property
    def arrays(self):
        return arrays_of(self.mdp)

    @cached_property
    def frame(self):
        return self.mdp.table()

    @cached_property
    def env(self):
        """Only the table `P` of a Gymnasium environment."""
        table = {}
        for state, action, successor, chance, reward in self.frame.iter_rows():
            outcome = (chance, successor, reward, False)
            table.setdefault(state, {}).setdefault(action, []).append(outcome)
        return SimpleNamespace(P=table)

    @cached_property
    def policy(self) -> dict:
        return dict(self.solution.policy)

    @property
    def solution(self) -> cm.Solution:
        return cm.solve(self.mdp, DISCOUNTED)

    @property
    def gains(self) -> cm.Solution:
        return cm.solve(self.mdp, cm.Average())

    @property
    def robust(self) -> cm.Solution:
        return cm.solve(self.mdp.within(relative=0.1), DISCOUNTED)

    @property
    def chain(self) -> cm.MarkovChain:
        return cm.chain(self.mdp, self.policy)

    @cached_property
    def steps(self):
        """A simulated log, as a frame."""
        return cm.simulate(self.mdp, steps=STEPS_PER_STATE * self.size).trajectory

    @property
    def log(self) -> cm.Log:
        return cm.read_log(self.steps)

    @property
    def halves(self) -> list[cm.Log]:
        return [cm.read_log(half) for half in self.steps.iter_slices(len(self.steps) // 2)]

    @property
    def known(self) -> cm.Known:
        return cm.Known(pairs=self.frame["state", "action"].unique(), reward_range=(0, 1))

    @property
    def learned(self) -> cm.Learned:
        return cm.learn(self.log, DISCOUNTED, known=self.known)

    @property
    def run(self) -> cm.Run:
        return cm.train(self.mdp, cm.QLearning(0.9), steps=STEPS_PER_STATE * self.size)

    @cached_property
    def record(self):
        """A run of Q-learning with `size` steps."""
        agent = cm.QLearning(0.9, average=False, record=True)
        return cm.train(cm.examples.forest(), agent, steps=self.size).record

    @cached_property
    def matrix(self) -> np.ndarray:
        return np.random.default_rng(0).dirichlet(np.ones(self.size), self.size)

    @cached_property
    def files(self) -> Path:
        """A folder with the model in every format, another model, a policy and a log."""
        folder = self.folder / str(self.size)
        folder.mkdir()
        for suffix in ("csv", "parquet", "npz", "drn", "tra", "umb"):
            cm.write_model(self.mdp, folder / f"model.{suffix}")
        cm.write_model(self.other, folder / "other.csv")
        self.solution.policy_table().write_csv(folder / "policy.csv")
        self.steps.write_csv(folder / "log.csv")
        return folder
