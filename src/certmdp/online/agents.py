"""What an agent is.

An `Agent` is a frozen dataclass of settings, so that it can be reused and sent to other processes.
It makes a `Learner` for each run, which holds all that changes. The learner's `player` does the
work of each step (`kernels/interaction.py`), and the learner does the rare, heavy work in Python.
"""

from abc import ABC, abstractmethod
from typing import Any, ClassVar

import numpy as np

from certmdp.errors import InputError
from certmdp.kernels.arrays import Floats
from certmdp.kernels.interaction import Player, Tape
from certmdp.model.distributions import real_number
from certmdp.model.labels import Label
from certmdp.model.policy import AnyPolicy
from certmdp.online import tapes
from certmdp.online.bridges import python_player
from certmdp.online.simulators import Arrays, Environment, task_of
from certmdp.online.spaces import as_label
from certmdp.online.task import RewardRange, Seed, Task, stream

AGENT_STREAM = 2  # of a seed; a simulator takes stream 0


class Learner(ABC):
    """An agent at work on one task. What it does must not depend on where the loop pauses."""

    continuing: ClassVar[bool] = False
    """Whether the player sees termination as a step to the next episode's first state."""

    reviews: bool = True
    """Whether it needs `review`. Steps are quicker without."""

    task: Task
    player: Player
    """Read anew after every pause, so `replan` may replace it, say with larger arrays."""

    @property
    @abstractmethod
    def policy(self) -> AnyPolicy | None:
        """The policy that it recommends now. Reading this must not change what it does next."""

    @property
    def q(self) -> Floats | None:
        """Its estimate of each choice's value, if it has one."""
        return None

    def review(self, tape: Tape) -> None:  # noqa: B027
        """See the steps since the last pause as they happened, before any `replan`."""

    def replan(self) -> None:  # noqa: B027
        """Do the work that the player asked for, by returning True from `observe`."""

    def arrays(self) -> dict[str, np.ndarray]:
        """Return all that changes, for a checkpoint: by default, the player's writable arrays."""
        fields: dict[str, object] = getattr(self.player, "_asdict", dict)()
        return {
            name: value
            for name, value in fields.items()
            if isinstance(value, np.ndarray) and value.flags.writeable
        }

    def restore(self, arrays: Arrays) -> None:
        """Take over what `arrays` returned. By default, copy into arrays of the same shapes."""
        for name, array in Learner.arrays(self).items():
            array[...] = arrays[name].reshape(array.shape)


class Results:
    """What a learner has found. Any result that only its kind of agent has is an attribute too."""

    learner: Learner

    @property
    def policy(self) -> AnyPolicy | None:
        return self.learner.policy

    @property
    def q(self) -> Floats | None:
        """The estimate of each pair's value, by state and then action, if the agent has one."""
        return self.learner.q

    def __getattr__(self, name: str) -> Any:
        if name == "learner" or name.startswith("_"):
            raise AttributeError(name)
        return getattr(self.learner, name)


class Stepper(Results):
    """A learner in the user's own loop, which speaks in labels. Make one with `Agent.start`."""

    def __init__(self, learner: Learner) -> None:
        self.learner, self._space = learner, learner.task.space
        self._player = python_player(learner.player)
        self._awaiting_restart: Tape | None = None

    def act(self, state: Label) -> Label:
        """Return the action to take."""
        number = self._number(state)
        if self._space.is_terminal[number]:
            raise InputError(f"act: state {state!r} is terminal. Begin a new episode.")
        self._restart_at(number)
        return self._space.actions[self._space.action[self._player.act(number)]]

    def observe(
        self,
        state: Label,
        action: Label,
        reward: float,
        next_state: Label,
        terminated: bool = False,
        truncated: bool = False,
    ) -> None:
        """Learn from a step. A time limit is `truncated`, never `terminated`."""
        choice = self._space.choice(as_label(state), as_label(action), "observe")
        here, there = self._number(state), self._number(next_state)
        ends = bool(terminated or self._space.is_terminal[there])
        step = here, choice, real_number(reward, "reward"), there, ends, truncated and not ends
        tape = tapes.of_columns(*([cell] for cell in step))
        self.learner.task.check_rewards(tape)
        self._restart_at(here)
        if ends and self.learner.continuing:
            self._awaiting_restart = tape
        else:
            self._learn(tape, there, ends)

    def _number(self, state: Label) -> int:
        return self._space.states.require(as_label(state), "The step")

    def _restart_at(self, state: int) -> None:
        tape, self._awaiting_restart = self._awaiting_restart, None
        if tape is not None:
            self._learn(tape, state, False)

    def _learn(self, tape: Tape, next_state: int, terminated: bool) -> None:
        player = self.learner.player
        state, choice, reward = tape.state.item(), tape.choice.item(), tape.reward.item()
        pauses = self._player.observe(state, choice, reward, next_state, terminated)
        self.learner.review(tape)
        if pauses:
            self.learner.replan()
        if self.learner.player is not player:
            self._player = python_player(self.learner.player)


class Agent(ABC):
    """A way to learn, with its settings."""

    @abstractmethod
    def learner(self, task: Task, seed: np.random.SeedSequence) -> Learner:
        """Begin a task. All randomness comes from the seed: see `sampling.random_state`."""

    def start(
        self, env: Environment, *, seed: Seed = 0, reward_range: RewardRange | None = None
    ) -> Stepper:
        """Begin to learn a step at a time. This reads the environment's spaces, and no more."""
        return Stepper(self.learner(task_of(env, reward_range), stream(seed, AGENT_STREAM)))
