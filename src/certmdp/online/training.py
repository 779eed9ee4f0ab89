"""Running an agent in an environment."""

import hashlib
import logging
import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Literal

import numpy as np
import polars as pl

from certmdp.errors import InputError
from certmdp.files.writing import File
from certmdp.model.arguments import whole_number
from certmdp.model.display import Reported
from certmdp.model.mdp import MDP
from certmdp.online.agents import AGENT_STREAM, Agent, Learner, Results
from certmdp.online.checkpoints import Identity, reading_checkpoint, write_checkpoint
from certmdp.online.optimism import Optimistic
from certmdp.online.pacing import Pace, deferred_interrupt
from certmdp.online.plain import as_agent
from certmdp.online.simulators import Arrays, Environment, Simulator, simulator
from certmdp.online.task import RewardRange, Seed, stream

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_SECONDS_BETWEEN_CHECKPOINTS = 60.0
_log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False, repr=False)
class Run(Results, Reported):
    """What `train` returns. `interrupted` says that Ctrl-C ended it early."""

    agent: Agent
    learner: Learner
    steps: int
    total_reward: float
    interrupted: bool
    _identity: Identity
    _progress: Arrays
    _world: Arrays

    @cached_property
    def curve(self) -> pl.DataFrame:
        """`step, total_reward`, at each step of at most two significant digits, and at the last."""
        curve = pl.DataFrame({key: self._progress[key] for key in ("step", "total_reward")})
        return curve.filter(pl.col("step") > 0).unique("step", maintain_order=True)

    def save(self, path: File) -> None:
        """Write a checkpoint, for `train(..., resume=path)`."""
        parts = {"progress": self._progress, "world": self._world, "learner": self.learner.arrays()}
        write_checkpoint(path, self._identity, parts)

    def plot(
        self,
        kind: Literal["reward", "regret", "policy"] | None = None,
        *,
        ax: "Axes | None" = None,
        gain: float | None = None,
        shape: tuple[int, int] | None = None,
        actions: Sequence[str] | None = None,
    ) -> "Axes":
        """Draw on Matplotlib axes, by default new ones, and return them.

        "reward" draws the mean reward so far, "regret" the shortfall from `gain` per step, and
        "policy" a grid as in `Solution.plot`. The default follows the keywords that are given.
        """
        from certmdp.report.plots import plot_run

        return plot_run(self, kind, ax, gain, shape, actions)

    def __repr__(self) -> str:
        early = ", interrupted" if self.interrupted else ""
        return f"Run({self.agent}, {self.steps:,} steps, total reward {self.total_reward:g}{early})"


def train(
    env: Environment,
    agent: object = None,
    *,
    steps: int,
    seed: Seed = 0,
    reward_range: RewardRange | None = None,
    max_episode_steps: int | None = None,
    checkpoint: File | None = None,
    resume: File | None = None,
) -> Run:
    """Let an agent take so many steps in an `MDP`, or a Gymnasium environment with finite spaces.

    An episode that ends is followed by a new one; `max_episode_steps` truncates those of a model.
    Ctrl-C returns the run so far. `checkpoint` is written at the start, every minute and at the
    end. With `resume`, the other arguments are as before, and `steps` includes the earlier ones.
    """
    steps, agent = whole_number(steps, "steps"), as_agent(Optimistic() if agent is None else agent)
    world = simulator(env, seed, reward_range=reward_range, max_episode_steps=max_episode_steps)
    own_seed = stream(seed, AGENT_STREAM)
    identity = {
        "agent": repr(agent),
        "environment": _fingerprint(env),
        "seed": str((own_seed.entropy, *own_seed.spawn_key[:-1])).strip("(,)"),
        "reward_range": str(world.task.reward_range),
        "max_episode_steps": str(max_episode_steps and int(max_episode_steps)),
    }
    training = _Training(agent, agent.learner(world.task, own_seed), world, identity)
    if resume is not None:
        training.resume(resume)
    if training.done > steps:
        raise InputError(
            f"steps is {steps:,}, and the checkpoint has {training.done:,} already. Give the total."
        )
    pace, next_save = Pace(steps), 0.0
    with deferred_interrupt() as pressed:
        while training.done < steps and not pressed.is_set():
            if checkpoint is not None and time.monotonic() >= next_save:
                training.run(False).save(checkpoint)
                next_save = time.monotonic() + _SECONDS_BETWEEN_CHECKPOINTS
            training.advance(min(pace.chunk, steps - training.done))
            pace.reached(training.done, world.total_reward)
        run = training.run(pressed.is_set())
        if checkpoint is not None:
            run.save(checkpoint)
    if run.interrupted:
        _log.warning("Interrupted after %d of %d steps.", run.steps, steps)
    return run


class _Training:
    """A run under way."""

    def __init__(self, agent: Agent, learner: Learner, world: Simulator, identity: Identity):
        self._agent, self._learner, self._world, self._identity = agent, learner, world, identity
        self.done = 0
        self._marks: list[int] = []
        self._totals: list[float] = []

    def advance(self, most: int) -> None:
        """Take at least one step, and stop at any point of the curve."""
        learner, spacing = self._learner, 10 ** max(0, len(str(self.done)) - 2)
        steps = min(most, spacing - self.done % spacing)
        if learner.reviews:
            tape, pauses = self._world.run(learner.player, steps, learner.continuing)
            learner.review(tape)
            steps = len(tape.state)
        else:
            steps, pauses = self._world.run_untaped(learner.player, steps, learner.continuing)
        self.done += steps
        if pauses:
            learner.replan()
        if self.done % spacing == 0:
            self._marks.append(self.done)
            self._totals.append(self._world.total_reward)

    def run(self, interrupted: bool) -> Run:
        world, total = self._world, self._world.total_reward
        progress = {
            "step": np.array([*self._marks, self.done], np.int64),
            "total_reward": np.array([*self._totals, total]),
            "state": np.array(world.state, np.int64),
        }
        saved = self._identity, progress, world.arrays()
        return Run(self._agent, self._learner, self.done, total, interrupted, *saved)

    def resume(self, path: File) -> None:
        with reading_checkpoint(path, self._identity) as parts:
            progress, world = parts["progress"], self._world
            *self._marks, self.done = progress["step"].tolist()
            *self._totals, world.total_reward = progress["total_reward"].tolist()
            state = int(progress["state"])
            if state < 0 or world.task.space.is_terminal[state]:
                raise ValueError(f"no step can be taken in state {state}")
            world.restore(parts["world"], state)
            self._learner.restore(parts["learner"])


def _fingerprint(env: Environment) -> str:
    """Name an environment, as exactly as it can be seen from outside."""
    if not isinstance(env, MDP):
        spec = getattr(env, "spec", None)
        name = f"{spec.id} (limit {spec.max_episode_steps})" if spec else type(env).__name__
        return f"{name} of {env.observation_space} and {env.action_space}"
    law, digest = env.law, hashlib.sha256()
    ends = np.zeros(0) if law.terminated is None else law.terminated
    numbers = law.choice_ptr, law.successor, law.probability, law.reward, ends, *env.initial
    for array in (env.space.state_ptr, *numbers):
        digest.update(np.ascontiguousarray(array).data)
    return f"{env!r} #{digest.hexdigest()[:12]}"
