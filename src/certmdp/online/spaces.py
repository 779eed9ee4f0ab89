"""A Gymnasium environment with finite spaces, as a world of numbered states and choices."""

import json
from collections.abc import Iterable, Mapping
from decimal import Decimal
from itertools import product
from math import prod
from typing import Any

import numpy as np

from certmdp.errors import InputError
from certmdp.kernels.arrays import indices
from certmdp.kernels.interaction import Transition
from certmdp.model.labels import Label, LabelIndex
from certmdp.model.space import Space

_MOST_PAIRS = 10**7


def as_label(value: Any) -> Label:
    """Return an observation or an action as a whole number, or as nested tuples of them."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        value = [value[key] for key in sorted(value)]
    return tuple(map(as_label, value)) if type(value) in (list, tuple) else value


def _parts(space: Any) -> list[Any] | None:
    """Return the spaces that a Tuple or a Dict holds, in the order of `as_label`."""
    from gymnasium import spaces

    if isinstance(space, spaces.Dict):
        return [space[key] for key in sorted(space.keys())]
    return list(space.spaces) if isinstance(space, spaces.Tuple) else None


def _ends(space: Any, role: str) -> tuple[np.ndarray, np.ndarray]:
    """Return the least and the greatest value of each entry, as Python's own integers."""
    from gymnasium import spaces

    if isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        low = space.start
        high = low + (space.n if isinstance(space, spaces.Discrete) else space.nvec) - 1
    elif isinstance(space, spaces.MultiBinary):
        low, high = np.zeros(space.shape, int), np.ones(space.shape, int)
    elif isinstance(space, spaces.Box) and np.issubdtype(space.dtype or float, np.integer):
        low, high = space.low, space.high
    else:
        raise InputError(
            f"The {role} space holds a {type(space).__name__}. Wrap the environment so that it "
            "uses only Discrete, MultiDiscrete, MultiBinary, integer Box, Tuple and Dict spaces."
        )
    return np.asarray(low).astype(object), np.asarray(high).astype(object)


def _size(space: Any, role: str) -> int:
    if (parts := _parts(space)) is not None:
        return prod(_size(part, role) for part in parts)
    low, high = _ends(space, role)
    return int(prod(np.ravel(high + 1) - low.ravel()))


def _labels(space: Any, role: str) -> Iterable[Label]:
    def grid(low: Any, high: Any) -> Iterable[Label]:
        return product(*map(grid, low, high)) if np.ndim(low) else range(int(low), int(high) + 1)

    if (parts := _parts(space)) is not None:
        return product(*(_labels(part, role) for part in parts))
    return grid(*_ends(space, role))


def _index(kind: str, space: Any) -> LabelIndex:
    labels = _labels(space, kind)
    is_numbering = isinstance(labels, range) and labels.start == 0
    return LabelIndex(kind, labels if is_numbering else tuple(labels))


def _native(space: Any, label: Label) -> Any:
    """Return an action in the form that its space holds."""
    if (parts := _parts(space)) is None:
        return np.array(label, space.dtype) if space.shape or hasattr(space, "low") else label
    natives = tuple(map(_native, parts, label))
    if isinstance(space, Mapping):
        return dict(zip(sorted(space), natives, strict=True))
    return natives


def space_of(env: Any) -> Space:
    """Return the space in which every observation has every action."""
    if not all(hasattr(env, name) for name in ("observation_space", "action_space", "np_random")):
        raise InputError(
            f"Expected an MDP or a Gymnasium environment, not a {type(env).__name__}. Build one "
            "with read_model, MDP.from_table or gymnasium.make."
        )
    if hasattr(env, "num_envs"):
        raise InputError("This is a vector of environments. Pass one, from gymnasium.make.")
    states, actions = _size(env.observation_space, "observation"), _size(env.action_space, "action")
    if states * actions > _MOST_PAIRS:
        raise InputError(
            f"The environment has {Decimal(states):.8g} states of {Decimal(actions):.8g} actions. "
            f"Wrap it so that it has at most {_MOST_PAIRS:,} pairs."
        )
    return Space(
        _index("state", env.observation_space),
        _index("action", env.action_space),
        indices(np.arange(states + 1) * actions),
        indices(np.tile(np.arange(actions), states)),
    )


class GymnasiumWorld:
    """It remembers the generator's state at the last reset, and the choices since.

    Playing those again brings back whatever the environment hides, without pickling it.
    """

    def __init__(self, env: Any, space: Space, seed: np.random.SeedSequence) -> None:
        self._env, self._step = env, env.step
        self._numbers = {label: number for number, label in enumerate(space.states.labels)}
        actions = [_native(env.action_space, label) for label in space.actions.labels]
        self._actions = actions * space.n_states
        self._played: list[int] = []
        env.reset(seed=int(seed.generate_state(1)[0]))
        self._generator = env.np_random.bit_generator
        self._at_reset = self._generator.state

    def reset(self) -> int:
        self._at_reset = self._generator.state
        self._played.clear()
        return self._number(self._env.reset()[0])

    def step(self, choice: int) -> Transition:
        observation, reward, terminated, truncated, _ = self._step(self._actions[choice])
        self._played.append(choice)
        try:
            state = self._numbers[observation]
        except (KeyError, TypeError):
            state = self._number(observation)
        return state, float(reward), terminated, truncated and not terminated

    def arrays(self) -> dict[str, np.ndarray]:
        generator = json.dumps(self._at_reset, default=np.ndarray.tolist)
        return {"generator": np.array(generator), "played": np.array(self._played, np.uint32)}

    def replay(self, arrays: Mapping[str, np.ndarray]) -> int:
        """Play the saved episode again, and return the state that it comes to."""
        self._generator.state = json.loads(str(arrays["generator"]))
        state = self.reset()
        for choice in arrays["played"].tolist():
            state = self.step(choice)[0]
        return state

    def _number(self, observation: Any) -> int:
        try:
            return self._numbers[as_label(observation)]
        except (KeyError, TypeError):
            raise InputError(
                f"The environment returned the observation {observation!r}. Make it keep to its "
                f"observation space, {self._env.observation_space}."
            ) from None
