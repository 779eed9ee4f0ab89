"""A model as a Gymnasium environment."""

from functools import partial
from typing import Any

import numpy as np

from certmdp.errors import InputError
from certmdp.imports import extra
from certmdp.kernels import interaction
from certmdp.model.mdp import MDP, known_model
from certmdp.online.simulators import model_world

extra("gymnasium", "gymnasium", "to_gymnasium")
import gymnasium  # noqa: E402 (the line above says how to install it)

Info = dict[str, Any]


class ModelEnv(gymnasium.Env[int, int]):
    """Observations number `states`, and actions number `actions`.

    `info["action_mask"]` marks the actions that the state has. Any other plays the state's first
    action instead, which leaves optimal values as they are; `info["action"]` is the one played.
    """

    def __init__(self, mdp: MDP, max_episode_steps: int | None = None) -> None:
        self._space = known_model(mdp, "to_gymnasium").space
        self._world = model_world(mdp, np.random.SeedSequence(0), max_episode_steps)
        self._state: int | None = None
        self.states, self.actions = mdp.states, tuple(mdp.space.actions.labels)
        self.observation_space = gymnasium.spaces.Discrete(len(self.states))  # type: ignore[assignment]
        self.action_space = gymnasium.spaces.Discrete(len(self.actions))  # type: ignore[assignment]
        again = partial(ModelEnv, mdp, max_episode_steps)
        self.spec = gymnasium.envs.registration.EnvSpec("certmdp/Model-v0", again)

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[int, Info]:
        super().reset(seed=seed)
        self._world.random[:] = self.np_random.bit_generator.random_raw(len(self._world.random))
        self._state = interaction.reset(self._world)
        return self._state, {"action_mask": self.action_masks()}

    def step(self, action: int) -> tuple[int, float, bool, bool, Info]:
        begin, present = self._choices()
        if not present:
            raise gymnasium.error.ResetNeeded("The state is terminal. Call reset.")
        if not self.action_space.contains(action):
            raise InputError(f"The action is {action!r}. Give one in {self.action_space}.")
        place = present.index(action) if action in present else 0
        self._state, reward, terminated, truncated = interaction.step(self._world, begin + place)
        info = {"action_mask": self.action_masks(), "action": present[place]}
        return self._state, reward, terminated, truncated, info

    def action_masks(self) -> np.ndarray:
        """Mark the actions of the current state, as `action_space.sample(mask)` takes them."""
        mask = np.zeros(len(self.actions), np.int8)
        mask[self._choices()[1]] = 1
        return mask

    def _choices(self) -> tuple[int, list[int]]:
        """Return the current state's first choice, and its actions."""
        if self._state is None:
            raise gymnasium.error.ResetNeeded("No episode has begun. Call reset.")
        begin, end = self._space.state_ptr[self._state : self._state + 2].tolist()
        return begin, self._space.action[begin:end].tolist()
