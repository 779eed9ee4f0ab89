"""A recorded run of Q-learning, as plain arrays."""

from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from certmdp.errors import InputError
from certmdp.kernels.arrays import Flags, Floats, Integers, floats, offsets
from certmdp.model.arguments import whole_number
from certmdp.theory.matrices import has_fractions, read_numbers


class Trajectory(NamedTuple):
    """Entry t - 1 of each array is step t: the pair, what followed, and the learning `rate`.

    States, and each state's actions, are numbered from 0. `initial` is Q_1, with a row for each
    state; the rows may differ in length, and that of a terminal state is empty. Any object with
    these attributes will do as well. If any number is a `Fraction`, all are read exactly.
    """

    state: Any
    action: Any
    reward: Any
    next_state: Any
    rate: Any
    initial: Any
    terminated: Any = None


class Visits:
    """A checked trajectory, sorted by pair and then by `time`. Level N is just before step N.

    Each pair begins with a visit at time 0 and rate 1, which pays its initial value and ends. The
    `successor` is a position in `active`, the states with actions, or the one after for an end.
    """

    def __init__(self, run: Trajectory) -> None:
        for name in Trajectory._fields[:-1]:
            if getattr(run, name, None) is None:
                raise InputError(
                    f"run has no {name}. Give a theory.Trajectory, or the record of a QLearning."
                )
        if not np.iterable(run.initial):
            raise InputError(f"initial is {run.initial!r}. Give a row of values for each state.")
        numbers = {"reward": run.reward, "rate": run.rate}
        numbers |= {f"initial[{state}]": row for state, row in enumerate(run.initial)}
        checked = [read_numbers(values, name, 1) for name, values in numbers.items()]
        is_exact = any(map(has_fractions, checked))
        reward, rate, *initial = (
            read_numbers(values, name, 1, is_exact)
            for name, values in zip(numbers, checked, strict=True)
        )
        self.one: Any = Fraction(1) if is_exact else 1.0
        self.top, self.n_actions = len(reward) + 1, np.array(list(map(len, initial)), np.int64)
        self.active, self.n_pairs = np.flatnonzero(self.n_actions), int(self.n_actions.sum())
        if not self.n_pairs:
            raise InputError("initial is empty. Give a row of values for each state.")
        ended = getattr(run, "terminated", None)
        columns = {
            "state": run.state,
            "action": run.action,
            "next_state": run.next_state,
            "terminated": np.zeros(len(reward)) if ended is None else ended,
        }
        listed = [floats(read_numbers(values, name, 1)) for name, values in columns.items()]
        for name, values in zip([*columns, "rate"], [*listed, rate], strict=True):
            if len(values) != len(reward):
                raise InputError(
                    f"{name} has {len(values)} entries. Give {len(reward)}, as in reward."
                )
        state, action, to, ends = listed
        _require((rate >= 0) & (rate <= 1), rate, "rate is {}. Give a number from 0 to 1.")
        is_state = _is_below(to, len(initial))
        _require(is_state | (ends != 0), to, "next_state is {}. Give a state that initial has.")
        arrival, end = np.where(is_state, to, 0).astype(np.int64), len(self.active)
        goes_on = (ends == 0) & (self.n_actions[arrival] > 0)
        successor = np.where(goes_on, np.searchsorted(self.active, arrival), end)

        pair = np.append(np.arange(self.n_pairs), self.pairs(state, action, "Step {}: "))
        order = np.argsort(pair, kind="stable")
        self.pair, self.pointer = pair[order], offsets(np.bincount(pair))
        self.time = np.maximum(order + 1 - self.n_pairs, 0)
        self.successor = np.append(np.full(self.n_pairs, end), successor)[order]
        self.reward = np.concatenate([*initial, reward])[order]
        self.rate = np.append(np.full(self.n_pairs, self.one), rate)[order]

    def pairs(self, state: Floats, action: Floats, place: str = "") -> Integers:
        """Number pairs by state and then action. `place` takes the time of one that is unknown."""
        is_state = _is_below(state, len(self.n_actions))
        position = np.where(is_state, state, 0).astype(np.int64)
        if not (exists := is_state & _is_below(action, self.n_actions[position])).all():
            at = exists.argmin()
            raise InputError(
                f"{place.format(at + 1)}state {state[at]:.15g}, action {action[at]:.15g} has no "
                "entry in initial. Number states, and each state's actions, from 0."
            )
        return np.asarray(offsets(self.n_actions)[position] + action.astype(np.int64))

    def level(self, level: int | None) -> int:
        """Check a level, which is the last one by default."""
        if level is not None and whole_number(level, "level") > self.top:
            raise InputError(f"level is {level}. Give at most {self.top}, one more than the steps.")
        return self.top if level is None else int(level)

    def newest(self, levels: Integers) -> Integers:
        """Return the position of each pair's last visit below each level, as [level, pair]."""
        wanted = np.arange(self.n_pairs) * self.top + levels[:, None]
        return np.searchsorted(self.pair * self.top + self.time, wanted) - 1


def _is_below(numbers: Floats, count: int | Integers) -> Flags:
    """Mark the whole numbers from 0 up to the count."""
    return np.asarray((numbers >= 0) & (numbers < count) & (numbers == np.floor(numbers)))


def _require(holds: Flags, values: Floats, fault: str) -> None:
    if not holds.all():
        raise InputError(f"Step {holds.argmin() + 1}: {fault.format(values[holds.argmin()])}")
