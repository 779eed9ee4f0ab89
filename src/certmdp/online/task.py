"""What an agent is told before its first step, and the seeds of a run."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from certmdp.errors import InputError
from certmdp.kernels.arrays import Flags
from certmdp.kernels.interaction import Tape
from certmdp.model.arguments import whole_number
from certmdp.model.distributions import LARGEST_REWARD
from certmdp.model.labels import Label
from certmdp.model.space import Space
from certmdp.theory import arguments

Seed = int | np.random.SeedSequence
RewardRange = tuple[float, float]


@dataclass(frozen=True, eq=False)
class Task:
    """The states, each state's actions, and the range of rewards if that is known.

    A user's policy may leave out the `inert` states of a model, where no action matters.
    """

    space: Space
    reward_range: RewardRange | None
    inert: Flags | None = None

    def actions(self, state: Label) -> tuple[Label, ...]:
        """Return the actions that exist in a state."""
        return self.space.actions_of(self.space.states.require(state, "actions"))

    def check_rewards(self, tape: Tape) -> None:
        low, high = self.reward_range or (-LARGEST_REWARD, LARGEST_REWARD)
        if not (inside := (low <= tape.reward) & (tape.reward <= high)).all():
            step = inside.argmin()
            raise InputError(
                f"{self.space.describe(int(tape.choice[step]))}: the reward is "
                f"{tape.reward[step]}, outside [{low:g}, {high:g}]. Rewards must be finite, and "
                "reward_range must hold them all."
            )

    def required_range(self, user: str) -> RewardRange:
        if self.reward_range is None:
            raise InputError(
                f"{user} needs the range of rewards, which this environment does not state. "
                "Pass reward_range=(low, high), or --reward-range LO HI."
            )
        return self.reward_range


def stream(seed: Seed, number: int) -> np.random.SeedSequence:
    """Return one of a seed's independent streams. Unlike `spawn`, this leaves the seed as it is."""
    if not isinstance(seed, np.random.SeedSequence):
        seed = np.random.SeedSequence(whole_number(seed, "seed", least=0))
    return np.random.SeedSequence(seed.entropy, spawn_key=(*seed.spawn_key, number))


def share(value: object, name: str) -> float:
    """Return an argument that lies from 0 to 1, or refuse it."""
    return float(arguments.share(value, name, or_zero=True, or_one=True))


def pair_table(space: Space) -> pl.DataFrame:
    """Return `state, action` for each choice."""
    state = space.states.column("state", space.state)
    return pl.DataFrame([state, space.actions.column("action", space.action)])
