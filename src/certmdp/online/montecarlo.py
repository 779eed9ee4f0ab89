"""Monte Carlo evaluation: v and q of a policy, as means of the returns that follow visits.

Episodes are independent, and the visits within one are not. So with S the sum of an episode's
returns from a state and N their number, the estimate is m = sum S / sum N, and its interval is
m +- t sqrt(sum (S - m N)^2) / sum N, by the central limit theorem for a ratio. That is approximate.
Both kinds of mean converge; that of every visit is biased in a finite sample.

A truncated episode has not terminated: its returns lack a tail, of total weight W. The interval
lets that tail be any possible return, and the estimate lets it be m itself.
"""

from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Literal

import numpy as np
import polars as pl
from scipy.special import stdtrit

from certmdp.errors import InputError
from certmdp.kernels.arrays import Floats, floats, totals
from certmdp.kernels.interaction import Tape
from certmdp.kernels.sampling import random_state
from certmdp.model.arguments import checked_range
from certmdp.model.policy import AnyPolicy
from certmdp.online import tapes
from certmdp.online.agents import Agent, Learner
from certmdp.online.simulators import Arrays, given_policy, policy_player
from certmdp.online.task import RewardRange, Task, pair_table, share
from certmdp.theory import arguments

_SUMS = 7  # over episodes, of 1, N, S, W, N^2, S N and S^2


@dataclass(frozen=True, eq=False)
class MonteCarlo(Agent):
    """Follows a policy, by default the uniform one, and estimates its v and q.

    `visits` says which visits within an episode count. `return_range` bounds the return from any
    state, which limits what a truncated episode may have gone on to earn.
    """

    policy: Any = field(default=None, repr=False)
    _: KW_ONLY
    discount: float = 1.0
    visits: Literal["first", "every"] = "first"
    confidence: float = 0.95
    return_range: RewardRange | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "discount", share(self.discount, "discount"))
        if self.visits not in ("first", "every"):
            raise InputError(f"visits is {self.visits!r}. Give 'first' or 'every'.")
        object.__setattr__(
            self, "confidence", float(arguments.share(self.confidence, "confidence"))
        )
        if self.return_range is not None:
            object.__setattr__(
                self, "return_range", checked_range(self.return_range, "return_range")
            )

    def learner(self, task: Task, seed: np.random.SeedSequence) -> "MonteCarloLearner":
        return MonteCarloLearner(self, task, seed)


class MonteCarloLearner(Learner):
    """Its sums have a row for each state, and then one for each choice."""

    def __init__(self, agent: MonteCarlo, task: Task, seed: np.random.SeedSequence) -> None:
        self.task, self._agent = task, agent
        self._policy = given_policy(task, agent.policy)
        self.player = policy_player(task.space, self._policy.weight, random_state(seed))
        self._sums = np.zeros((_SUMS, task.space.n_states + task.space.n_choices))
        self._extremes = np.array([np.inf, -np.inf])  # of the returns seen anywhere
        self._unfinished: list[Tape] = []

    @property
    def policy(self) -> AnyPolicy:
        return self._policy

    @property
    def v(self) -> Floats:
        """The estimate for each state: 0 if it is terminal, and NaN if nothing is known."""
        return self.v_table()["value"].to_numpy()

    @property
    def q(self) -> Floats:
        return self.q_table()["value"].to_numpy()

    def v_table(self) -> pl.DataFrame:
        """Return `state, low, value, high, episodes`: estimates, with approximate intervals."""
        space = self.task.space
        rows = self._estimates().head(space.n_states)
        settled = {name: np.where(space.is_terminal, 0.0, rows[name]) for name in rows.columns[:3]}
        return rows.with_columns(**settled).insert_column(0, space.states.column("state"))

    def q_table(self) -> pl.DataFrame:
        """Return `state, action, low, value, high, episodes`."""
        space = self.task.space
        return pair_table(space).hstack(self._estimates().tail(space.n_choices))

    def review(self, tape: Tape) -> None:
        if len(ends := np.flatnonzero(tape.terminated | tape.truncated)):
            whole = tapes.joined([*self._unfinished, tapes.part(tape, 0, ends[-1] + 1)])
            self._add(whole, self._sums, self._extremes)
            self._unfinished, tape = [], tapes.part(tape, ends[-1] + 1)
        self._unfinished.append(tape)

    def arrays(self) -> dict[str, np.ndarray]:
        own = {"weight": self._policy.weight, "sums": self._sums, "extremes": self._extremes}
        return super().arrays() | own | tapes.arrays(tapes.joined(self._unfinished))

    def restore(self, arrays: Arrays) -> None:
        if not np.array_equal(arrays["weight"], self._policy.weight):
            raise InputError("The checkpoint follows another policy. Pass the same one.")
        super().restore(arrays)
        self._sums[:], self._extremes[:] = arrays["sums"], arrays["extremes"]
        self._unfinished = [tapes.restored(arrays)]

    def _add(self, tape: Tape, sums: Floats, extremes: Floats) -> None:
        """Add whole episodes one after another, so that rounding is the same for any chunks."""
        discount, width = self._agent.discount, sums.shape[1]
        returns = tapes.returns(tape, tape.reward, discount)
        tails = tapes.returns(tape, floats(discount * tape.truncated), discount)
        extremes[:] = min(extremes[0], returns.min()), max(extremes[1], returns.max())
        episode = tapes.episodes(tape) * width
        ones: Floats = np.ones(len(returns))
        for row in (tape.state, tape.choice + self.task.space.n_states):
            keys, first, which = np.unique(episode + row, return_index=True, return_inverse=True)
            if self._agent.visits == "first":
                n, s, w = ones[first], returns[first], tails[first]
            else:
                n, s, w = (totals(which, each, len(keys)) for each in (ones, returns, tails))
            for total, terms in zip(sums, (np.sign(n), n, s, w, n * n, s * n, s * s), strict=True):
                np.add.at(total, keys % width, terms)

    def _estimates(self) -> pl.DataFrame:
        sums, extremes, last = (
            self._sums.copy(),
            self._extremes.copy(),
            tapes.joined(self._unfinished),
        )
        if len(last.state):  # to leave out the episode under way would favour short ones
            last.truncated[-1] = True
            self._add(last, sums, extremes)
        episodes, n, s, w, nn, sn, ss = sums
        t = stdtrit(np.maximum(episodes - 1, 1), (1 + self._agent.confidence) / 2)
        with np.errstate(all="ignore"):
            mean = s / n
            squares = np.maximum(ss - 2 * mean * sn + mean**2 * nn, 0)
            # As in Agresti and Coull's interval, imagined extreme episodes stand for rare returns.
            squares += t**2 / 2 * nn / episodes * ((extremes[:, None] - mean) ** 2).sum(axis=0)
            margin = t * np.sqrt(squares) / n
            least, most = (np.where(w > 0, s + w * end, s) / n for end in self._tail_range())
            value = np.where(w < n, np.clip(s / (n - w), least, most), np.nan)
            low = np.where(episodes > 1, least - margin, -np.inf)
            high = np.where(episodes > 1, most + margin, np.inf)
        return pl.DataFrame(
            {"low": low, "value": value, "high": high, "episodes": episodes.astype(int)}
        )

    def _tail_range(self) -> RewardRange:
        if self._agent.return_range is not None:
            return self._agent.return_range
        low, high = self.task.reward_range or (-np.inf, np.inf)
        horizon = 1 / (1 - self._agent.discount) if self._agent.discount < 1 else np.inf
        return low * horizon if low < 0 else 0.0, high * horizon if high > 0 else 0.0
