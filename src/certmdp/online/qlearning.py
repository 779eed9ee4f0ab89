"""Q-learning (Watkins and Dayan, 1992). A step from s by a, paying r and leading to t, sets

    Q(s, a) <- (1 - c) Q(s, a) + c (r + g max_b Q(t, b)),

with no last term if it terminates. Q tends to Q* almost surely wherever each pair is visited
forever and its rates c have an infinite sum, and a finite sum of squares. No error bound comes
with a finite run, so Q is an estimate.
"""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from certmdp.errors import InputError
from certmdp.kernels import temporal
from certmdp.kernels.arrays import Flags, Floats, Indices, indices
from certmdp.kernels.interaction import Tape
from certmdp.kernels.sampling import random_state
from certmdp.model.arguments import whole_number
from certmdp.model.distributions import real_number, real_numbers
from certmdp.model.objectives import Discounted
from certmdp.model.policy import Policy
from certmdp.model.space import Space
from certmdp.offline.log import Log
from certmdp.online import tapes
from certmdp.online.agents import Agent, Learner
from certmdp.online.replaying import logged_tapes
from certmdp.online.simulators import Arrays, Environment
from certmdp.online.task import Seed, Task, pair_table, share, stream
from certmdp.tables import TableSource


@dataclass(frozen=True)
class Rate:
    """The rate `first / (1 + slope * n) ** power` for a pair that was updated n times before.

    It meets the conditions for convergence if slope > 0 and 1/2 < power <= 1.
    """

    first: float = 1.0
    slope: float = 1.0
    power: float = 1.0

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            object.__setattr__(self, name, share(value, f"The rate's {name}"))
        if not self.first:
            raise InputError("The rate is 0, so nothing would be learned. Give a positive one.")


class Record(NamedTuple):
    """Every update in order, in numbers, as `theory.Trajectory` has them.

    `action` counts within the state, and `choice` within `q`. `initial` has a row for each state.
    """

    state: Indices
    action: Indices
    reward: Floats
    next_state: Indices
    rate: Floats
    initial: list[Floats]
    terminated: Flags
    choice: Indices


@dataclass(frozen=True, eq=False)
class QLearning(Agent):
    """Learns the optimal discounted action values, one update for each step.

    `rate` is a `Rate` or a constant; by default it is 1 / (1 + (1 - discount) n / 2). The agent
    acts at random with probability `epsilon`, and otherwise takes the first best action. `initial`
    is a number, a flat table, or `{(state, action): value}` with 0 elsewhere. With `average`, `q`
    is a mean that favours the latest values. `record` keeps every update.
    """

    discount: float
    _: KW_ONLY
    rate: Rate | float | None = None
    epsilon: float = 0.5
    initial: Any = field(default=None, repr=False)
    average: bool = True
    record: bool = False

    def __post_init__(self) -> None:
        object.__setattr__(self, "discount", Discounted(self.discount).discount)
        object.__setattr__(self, "epsilon", share(self.epsilon, "epsilon"))
        object.__setattr__(self, "rate", self._schedule())

    def learner(self, task: Task, seed: np.random.SeedSequence) -> "QLearner":
        return QLearner(self, task, seed)

    def replay(
        self, log: Log | TableSource, env: Environment = None, *, passes: int = 1, seed: Seed = 0
    ) -> "QLearner":
        """Learn from a log's steps: in their order if they have one, and otherwise shuffled.

        The states and actions are those of `env`, or else those in the log.
        """
        task, logged = logged_tapes(log, env, passes, seed)
        learner = self.learner(task, stream(seed, 0))
        for tape in logged:
            temporal.replay(learner.player, tape)
            learner.review(tape)
        return learner

    def _schedule(self) -> Rate:
        if self.rate is None:
            return Rate(slope=(1 - self.discount) / 2)
        return self.rate if isinstance(self.rate, Rate) else Rate(share(self.rate, "rate"), 0.0)

    def _table(self, task: Task) -> Floats:
        space, given = task.space, self.initial
        if given is None:  # an upper bound draws play to what has not been tried
            best = task.reward_range[1] if task.reward_range else 0.0
            given = max(best, best / (1 - self.discount))
        elif isinstance(given, Mapping):
            given = np.zeros(space.n_choices)
            for pair, value in self.initial.items():
                if not (isinstance(pair, tuple) and len(pair) == 2):
                    raise InputError(f"initial has the key {pair!r}. Use (state, action).")
                given[space.choice(*pair, "initial")] = real_number(value, f"initial[{pair}]")
        table = real_numbers(given, "initial")
        actions = np.unique(np.diff(space.state_ptr)).tolist()
        if table.shape not in ((), (space.n_choices,), (space.n_states, *actions)):
            raise InputError(
                f"initial has the shape {table.shape}. Give one number, or {space.n_choices:,} of "
                "them, by state and then action."
            )
        if not np.isfinite(table).all():
            raise InputError("initial is not finite everywhere. Give finite values.")
        return np.zeros(space.n_choices) + table.ravel()


class QLearner(Learner):
    player: temporal.QPlayer

    def __init__(self, agent: QLearning, task: Task, seed: np.random.SeedSequence) -> None:
        self.task, self._agent, self._initial = task, agent, agent._table(task)
        self.reviews = agent.record
        self._tapes: list[Tape] = []
        rate = agent._schedule()
        self.player = temporal.QPlayer(
            indices(task.space.state_ptr),
            self._initial.copy(),
            np.zeros(2 * len(self._initial)),
            _first_best(task.space, self._initial),
            random_state(seed),
            *(agent.discount, agent.epsilon, rate.first, rate.slope, rate.power),
        )

    @property
    def visits(self) -> np.ndarray:
        """How often each pair was updated."""
        return self.player.tally[::2].astype(np.int64)

    @property
    def latest(self) -> Floats:
        """The table as it stands, without averaging."""
        return self.player.value.copy()

    @property
    def q(self) -> Floats:
        if not self._agent.average:
            return self.latest
        visits, sums = self.player.tally.reshape(-1, 2).T
        cubes = (visits * (visits + 1) / 2) ** 2
        return np.asarray(np.divide(sums, cubes, out=self.latest, where=visits > 0))

    @property
    def policy(self) -> Policy:
        """Greedy among the actions that were tried, since the others hold only their start."""
        space, q, is_tried = self.task.space, self.q, self.visits > 0
        has_tried = np.isin(space.state, space.state[is_tried])
        return Policy(
            space, indices(_first_best(space, np.where(is_tried == has_tried, q, -np.inf)))
        )

    def table(self) -> pl.DataFrame:
        """Return `state, action, q, visits`."""
        return pair_table(self.task.space).with_columns(q=self.q, visits=self.visits)

    def seldom_tried(self, fewer_than: int = 100) -> pl.DataFrame:
        """Return the rows of `table` with few visits, the fewest first, but for inert states."""
        is_seldom = self.visits < whole_number(fewer_than, "fewer_than")
        if self.task.inert is not None:
            is_seldom &= ~self.task.inert[self.task.space.state]
        return self.table().filter(is_seldom).sort("visits", maintain_order=True)

    @property
    def record(self) -> Record | None:
        if not self._agent.record:
            return None
        tape, player = tapes.joined(self._tapes), self.player
        earlier = pl.DataFrame({"choice": tape.choice}).select(pl.row_index().over("choice"))
        visits = earlier.to_series().to_numpy().astype(np.float64)
        rate = temporal.learning_rate(visits, player.first, player.slope, player.power)
        state, choice, reward, next_state, terminated, _ = tape
        action = choice - player.state_ptr[state]
        rows = np.split(self._initial.copy(), player.state_ptr[1:-1])
        return Record(state, action, reward, next_state, rate, rows, terminated, choice)

    def review(self, tape: Tape) -> None:
        if self._agent.record:
            self._tapes.append(tape)

    def arrays(self) -> dict[str, np.ndarray]:
        own = {"initial": self._initial, **tapes.arrays(tapes.joined(self._tapes))}
        return super().arrays() | own

    def restore(self, arrays: Arrays) -> None:
        if not np.array_equal(arrays["initial"], self._initial):
            raise InputError("The checkpoint began from another table. Pass the same initial.")
        super().restore(arrays)
        self.player.greedy[:] = _first_best(self.task.space, self.player.value)  # trust no index
        self._tapes = [tapes.restored(arrays)]


def _first_best(space: Space, values: Floats) -> Indices:
    """Return each state's first choice of greatest value; for a terminal state, any choice."""
    order = np.lexsort((-values, space.state))
    return order[np.minimum(space.state_ptr[:-1], len(order) - 1)].astype(np.uint32)
