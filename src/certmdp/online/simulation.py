"""Following a policy, and logging what happens."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import polars as pl

from certmdp.kernels.sampling import random_state
from certmdp.model.arguments import whole_number
from certmdp.model.display import Displayed
from certmdp.model.policy import AnyPolicy
from certmdp.model.sources.policy import PolicySource
from certmdp.offline.log import Log, read_log
from certmdp.online import tapes
from certmdp.online.agents import AGENT_STREAM
from certmdp.online.pacing import Pace
from certmdp.online.simulators import Environment, given_policy, policy_player, simulator
from certmdp.online.task import Seed, share, stream


@dataclass(frozen=True, eq=False, repr=False)
class Simulation(Log, Displayed):
    """A log that also keeps the order of its steps.

    `trajectory` has `episode, state, action, reward, next_state, terminated, truncated`, and
    `returns` has `episode, steps, return, terminated`.
    """

    policy: AnyPolicy
    trajectory: pl.DataFrame
    returns: pl.DataFrame

    @classmethod
    def merge(cls, logs: Iterable[Log]) -> Log:  # type: ignore[override]
        return Log.merge(logs)


def simulate(
    env: Environment,
    policy: PolicySource | None = None,
    *,
    steps: int,
    seed: Seed = 0,
    discount: float = 1.0,
    max_episode_steps: int | None = None,
    encoding: str = "utf-8",
) -> Simulation:
    """Follow a policy, by default the uniform one, in an `MDP` or a Gymnasium environment.

    Rewards and successors come from their joint law. An episode that ends is followed by a new
    one, and the last is truncated unless it happens to terminate. `discount` is for the returns.
    """
    steps, discount = whole_number(steps, "steps"), share(discount, "discount")
    world = simulator(env, seed, max_episode_steps=max_episode_steps)
    space, random = world.task.space, random_state(stream(seed, AGENT_STREAM))
    followed = given_policy(world.task, policy, encoding)
    player = policy_player(space, followed.weight, random)
    pace, done, chunks = Pace(steps), 0, []
    while done < steps:
        chunks.append(world.run(player, min(pace.chunk, steps - done))[0])
        done += len(chunks[-1].state)
        pace.reached(done, world.total_reward)
    tape = tapes.joined(chunks)
    tape.truncated[-1] = not tape.terminated[-1]
    trajectory = pl.DataFrame(
        {
            "episode": tapes.episodes(tape),
            "state": space.states.column("state", tape.state),
            "action": space.actions.column("action", space.action[tape.choice]),
            "reward": tape.reward,
            "next_state": space.states.column("next_state", tape.next_state),
            "terminated": tape.terminated,
            "truncated": tape.truncated,
        }
    )
    last = np.flatnonzero(tape.terminated | tape.truncated)
    lengths = np.diff(last, prepend=-1)
    returns = {
        "episode": np.arange(len(last)),
        "steps": lengths,
        "return": tapes.returns(tape, tape.reward, discount)[last - lengths + 1],
        "terminated": tape.terminated[last],
    }
    return Simulation(read_log(trajectory).sources, followed, trajectory, pl.DataFrame(returns))
