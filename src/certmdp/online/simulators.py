"""Simulators: a model or a Gymnasium environment, reached only by resetting and stepping it."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any

import numpy as np

from certmdp.errors import InputError
from certmdp.kernels.arrays import Floats, floats, indices
from certmdp.kernels.interaction import ModelWorld, Player, PolicyPlayer, Tape, World, interact
from certmdp.kernels.sampling import RandomState, fill_aliases, random_state, running_sums
from certmdp.model.arguments import checked_range, whole_number
from certmdp.model.mdp import MDP, known_model
from certmdp.model.policy import AnyPolicy, RandomisedPolicy, stationary
from certmdp.model.sources.policy import PolicySource, read_policy
from certmdp.model.space import Space, Start
from certmdp.online import tapes
from certmdp.online.bridges import is_compiled, python_player, python_world
from certmdp.online.spaces import GymnasiumWorld, space_of
from certmdp.online.task import RewardRange, Seed, Task, stream

Environment = Any  # an MDP, or a Gymnasium environment with finite spaces
Arrays = Mapping[str, np.ndarray]
_UNLIMITED = 2**62
_STARTS = 1000


class Simulator(ABC):
    """A world and where it stands. Make one with `simulator`.

    `state` is always one to act in: when an episode ends, the next one begins at once.
    """

    def __init__(self, task: Task, world: World) -> None:
        self.task, self.world = task, world
        self.total_reward = 0.0
        self.reset()

    def reset(self) -> int:
        """Abandon the episode, and return the first state of a new one."""
        self.state = python_world(self.world).reset()
        return self.state

    def run(self, player: Player, steps: int, continuing: bool = False) -> tuple[Tape, bool]:
        """Take so many steps, or fewer if the player asks for a pause. Also say if it did."""
        tape = tapes.blank(steps)
        taken, pauses = self._interact(player, steps, continuing, tape)
        tape = tape if taken == steps else tapes.part(tape, 0, taken)
        if not is_compiled(self.world):  # a model's rewards are checked beforehand
            self.task.check_rewards(tape)
        return tape, pauses

    def run_untaped(self, player: Player, steps: int, continuing: bool) -> tuple[int, bool]:
        """Like `run`, but only count the steps, which leaves the processor's cache to the model."""
        if is_compiled(self.world):
            return self._interact(player, steps, continuing, tapes.blank(0))
        tape, pauses = self.run(player, steps, continuing)
        return len(tape.state), pauses

    def _interact(
        self, player: Player, steps: int, continuing: bool, tape: Tape
    ) -> tuple[int, bool]:
        standing = steps, continuing, self.state, self.total_reward
        if is_compiled(self.world) and is_compiled(player):
            result = interact(self.world, player, *standing, tape)
        else:
            views = [column.data for column in tape]  # Python writes faster through these
            parties = python_world(self.world), python_player(player)
            result = interact.py_func(*parties, *standing, views)  # type: ignore[attr-defined]
        taken, self.state, self.total_reward, pauses = result
        return taken, pauses

    @abstractmethod
    def arrays(self) -> dict[str, np.ndarray]:
        """Return what `restore` needs to bring the world back to this point."""

    @abstractmethod
    def restore(self, arrays: Arrays, state: int) -> None: ...


class ModelSimulator(Simulator):
    world: ModelWorld

    def arrays(self) -> dict[str, np.ndarray]:
        return {"age": self.world.age.copy(), "random": self.world.random.copy()}

    def restore(self, arrays: Arrays, state: int) -> None:
        self.world.age[:], self.world.random[:] = arrays["age"], arrays["random"]
        self.state = state


class GymnasiumSimulator(Simulator):
    world: GymnasiumWorld

    def arrays(self) -> dict[str, np.ndarray]:
        return self.world.arrays()

    def restore(self, arrays: Arrays, state: int) -> None:
        self.state = self.world.replay(arrays)
        if self.state != state:
            raise InputError(
                "The environment did not repeat the saved episode. Resume with the same one, and "
                "make it draw all its random numbers from np_random."
            )


def task_of(env: Environment, reward_range: RewardRange | None = None) -> Task:
    """Return what an agent may know of an environment. A model states its own reward range."""
    told = None if reward_range is None else checked_range(reward_range)
    if not isinstance(env, MDP):
        return Task(space_of(env), told)
    low, high = known_model(env, "A simulator").reward_range
    if told and not told[0] <= low <= high <= told[1]:
        raise InputError(
            f"reward_range is {told}, but the model pays from {low:g} to {high:g}. Leave it out."
        )
    return Task(env.space, told or (low, high), env.inert)


def simulator(
    env: Environment,
    seed: Seed = 0,
    *,
    reward_range: RewardRange | None = None,
    max_episode_steps: int | None = None,
) -> Simulator:
    """Seed and reset an environment. `max_episode_steps` truncates the episodes of a model."""
    task = task_of(env, reward_range)
    if isinstance(env, MDP):
        return ModelSimulator(task, model_world(env, stream(seed, 0), max_episode_steps))
    if max_episode_steps is not None:
        raise InputError("max_episode_steps is for an MDP. Pass it to gymnasium.make instead.")
    return GymnasiumSimulator(task, GymnasiumWorld(env, task.space, stream(seed, 0)))


def model_world(
    mdp: MDP, seed: np.random.SeedSequence, max_episode_steps: int | None = None
) -> ModelWorld:
    """Return the world in which an episode ends by a terminating outcome or a terminal state."""
    law, space, (starts, weights) = mdp.law, mdp.space, mdp.initial
    if (over := space.is_terminal[starts]).any():
        raise InputError(
            f"The start state {space.states[starts[over.argmax()]]!r} is terminal, so no step can "
            "be taken there. Give a start among the states that have actions."
        )
    ends = space.is_terminal[law.successor]
    ends = ends if law.terminated is None else ends | law.terminated
    share, alias = np.empty(len(ends)), np.empty(len(ends), np.uint32)
    fill_aliases(indices(law.choice_ptr), floats(law.probability), share, alias)
    threshold = np.ldexp(np.clip(share, 0, 1 - 2.0**-53), 64).astype(np.uint64)
    half, reward = 2 * law.successor.astype(np.uint64) + ends, law.reward
    slots = np.column_stack([threshold, half | half[alias] << 32]).ravel()
    limit = _UNLIMITED if max_episode_steps is None else max_episode_steps
    return ModelWorld(
        indices(law.choice_ptr),
        slots,
        floats(np.column_stack([reward, reward[alias]]).ravel() if law.pays_by_outcome else reward),
        indices(starts),
        floats(np.cumsum(weights)),
        min(whole_number(limit, "max_episode_steps"), _UNLIMITED),
        np.zeros(1),
        random_state(seed),
    )


def policy_player(space: Space, weight: Floats, random: RandomState) -> PolicyPlayer:
    """Return the player that picks each state's choices in proportion to their weights."""
    state_ptr = indices(space.state_ptr)
    return PolicyPlayer(state_ptr, floats(running_sums(state_ptr, floats(weight))), random)


def given_policy(task: Task, policy: PolicySource | None, encoding: str = "utf-8") -> AnyPolicy:
    """Read a user's policy. None is the uniform one."""
    space = task.space
    if policy is None:
        return RandomisedPolicy(space, floats(1 / np.diff(space.state_ptr)[space.state]))
    return stationary(read_policy(space, policy, encoding, task.inert))


def start_of(env: Environment) -> Start:
    """Return a model's start distribution, or a sample from that of a Gymnasium environment."""
    if isinstance(env, MDP):
        return env.initial
    world = simulator(env)
    return Start(indices([world.reset() for _ in range(_STARTS)]), floats(np.ones(_STARTS)))
