"""The replaceable part of the Bellman sweep: what one choice is worth, given values v.

Every kind of row reports its residual in differences,

    r + g * E[v(t) - v(s)] - (1 - g) * v(s),

which keeps rounding small near g = 1, where values are large and their differences are not.
"""

from typing import Any, NamedTuple, Protocol, Self

import numpy as np

from certmdp.kernels.arrays import (
    Flags,
    Floats,
    Indices,
    Integers,
    flags,
    gather,
    indices,
    numbers,
    unsigned,
)
from certmdp.kernels.compiler import compiled_method, in_any_order, inlined, prefetch, row_kernel

ROUNDOFF = 2.0**-53  # the relative error of one operation on doubles
UNDERFLOW = 2.0**-1000  # more than a row of any permitted length can lose to underflow
LOOKAHEAD = 8  # how many states ahead a row is prefetched
SHORTEST_RUN = 32  # of consecutive successors that vector instructions pay for
_OUTCOMES_AHEAD, _CACHED_VALUES = 48, 400_000


class Rows(Protocol):
    """The outcomes of every choice, and how an expectation over them is taken."""

    @property
    def choice_ptr(self) -> Indices:
        """Choice c has the outcomes from `choice_ptr[c]` up to `choice_ptr[c + 1]`."""

    @property
    def successor(self) -> Indices:
        """The node that each outcome leads to."""

    @property
    def reward(self) -> Floats:
        """The part of each choice's reward that does not depend on the outcome."""

    @property
    def adversarial(self) -> bool:
        """Whether nature picks among distributions against the controller."""

    @property
    def is_free(self) -> Flags:
        """Marks the choices none of whose outcomes can pay anything."""

    @property
    def spare_entries(self) -> int:
        """How many entries a response may hold beyond its choice's outcomes."""

    def facing(self, values: Floats) -> Self:
        """Return these rows, ready for a sweep over these values."""

    def paying(self, reward: Floats) -> Self:
        """Return these rows with `reward` replaced."""

    def unpaid(self) -> Self:
        """Return these rows without any reward."""

    def selected(self, choices: Integers) -> Self:
        """Return the rows of these choices, in this order."""

    def leading_to(self, successor: Indices) -> Self:
        """Return these rows with `successor` replaced."""

    def prefetch(self, choice: int) -> None:
        """Start loading a choice's outcomes, which will be read soon and out of turn."""

    def backup(
        self, choice: int, state: int, values: Floats, discount: float
    ) -> tuple[float, float, float]:
        """Return the residual, a bound on its error, and the chance of leaving the state.

        The chance only sizes Gauss-Seidel steps, and 1 is always safe.
        """

    def respond(
        self,
        choice: int,
        state: int,
        values: Floats,
        discount: float,
        successor: Indices,
        probability: Floats,
        at: int,
    ) -> int:
        """Write the distribution that `backup` uses from index `at` on, and return its end."""


compiled_method(Rows.prefetch)
compiled_method(Rows.backup)
compiled_method(Rows.respond)


@inlined
def look_ahead(values: Floats, successor: Indices, begin: int, end: int) -> None:
    """Where the values outgrow the caches, start loading those that later outcomes will need."""
    if len(values) > _CACHED_VALUES:
        gap = unsigned(_OUTCOMES_AHEAD)
        for outcome in range(begin + gap, min(end + gap, unsigned(len(successor)))):
            prefetch(values, successor[outcome])


@inlined
def is_run(ascending: bool, successor: Indices, begin: int, end: int) -> bool:
    """Whether a long row leads to consecutive nodes, as a dense one does.

    Its other successors then need not be read, which is a third of its bytes.
    """
    last = end - unsigned(1)
    is_long = ascending and end - begin >= unsigned(SHORTEST_RUN)
    return is_long and unsigned(successor[last] - successor[begin]) == last - begin


@inlined
def worth(rows: Any, outcome: int, here: float, values: Floats, discount: float) -> float:
    """Return an uncertain row's value for one outcome, in differences, signed for minimising."""
    change = values[rows.successor[outcome]] - here
    return float(rows.side * (rows.outcome_reward[outcome] + discount * change))


@inlined
def as_residual(
    rows: Any, choice: int, least: float, error: float, decay: float
) -> tuple[float, float, float]:
    """Finish an uncertain row's `backup`, from nature's least mean of the `worth`s."""
    reward = rows.reward[choice]
    error += 8.0 * ROUNDOFF * (abs(reward) + abs(least) + abs(decay)) + UNDERFLOW
    return reward + rows.side * least - decay, error, 1.0


class PointRows(NamedTuple):
    """Rows of a known model.

    In a row of k outcomes, each `probability` may be off by 2k roundoffs from the exactly
    normalised one, and `reward` by 3k + 4 roundoffs of `abs(reward_size)` from the exact mean.
    For exact arithmetic, which runs no kernel on them, the arrays may hold fractions.
    `ascending` promises that the successors rise strictly within every row.
    """

    choice_ptr: Indices
    successor: Indices
    probability: Floats
    reward: Floats
    reward_size: Floats
    ascending: bool = False

    @property
    def adversarial(self) -> bool:
        return False

    @property
    def is_free(self) -> Flags:
        return flags(self.reward_size == 0)

    @property
    def spare_entries(self) -> int:
        return 0

    def facing(self, values: Floats) -> Self:
        return self

    def paying(self, reward: Floats) -> Self:
        return self._replace(reward=numbers(reward))

    def unpaid(self) -> Self:
        nothing = numbers(np.zeros_like(self.reward))
        return self._replace(reward=nothing, reward_size=nothing)

    def leading_to(self, successor: Indices) -> Self:
        return self._replace(successor=indices(successor), ascending=False)

    def selected(self, choices: Integers) -> Self:
        pointer, outcomes = gather(self.choice_ptr, choices)
        return type(self)(
            pointer,
            indices(self.successor[outcomes]),
            numbers(self.probability[outcomes]),
            numbers(self.reward[choices]),
            numbers(self.reward_size[choices]),
            self.ascending,
        )

    def prefetch(self, choice: int) -> None:
        outcome = self.choice_ptr[choice]
        prefetch(self.successor, outcome)
        prefetch(self.successor, outcome + 8)
        prefetch(self.probability, outcome)
        prefetch(self.probability, outcome + 8)

    def backup(
        self, choice: int, state: int, values: Floats, discount: float
    ) -> tuple[float, float, float]:
        here = values[state]
        begin = unsigned(self.choice_ptr[choice])
        end = unsigned(self.choice_ptr[unsigned(choice + 1)])
        drift = spread = leaving = 0.0
        if is_run(self.ascending, self.successor, begin, end):
            first, leaving = unsigned(self.successor[begin]), 1.0
            for offset in range(end - begin):
                step = self.probability[begin + offset] * (values[first + offset] - here)
                drift, spread = in_any_order(drift, step), in_any_order(spread, abs(step))
        else:
            look_ahead(values, self.successor, begin, end)
            for outcome in range(begin, end):
                successor, probability = self.successor[outcome], self.probability[outcome]
                step = probability * (values[successor] - here)
                drift += step
                spread += abs(step)
                leaving += probability * (successor != state)
        decay = (1.0 - discount) * here
        # The stored numbers and the sum, in any order, account for at most 3k + 8 roundoffs of
        # `size` (Higham, Accuracy and Stability of Numerical Algorithms, 3.1). The rest covers
        # terms of second order, this bound's own rounding, and adding it to the residual.
        size = abs(self.reward_size[choice]) + discount * spread + abs(decay)
        error = (end - begin + 4.0) * (4.0 * ROUNDOFF) * size + UNDERFLOW
        return self.reward[choice] + discount * drift - decay, error, leaving

    def respond(
        self,
        choice: int,
        state: int,
        values: Floats,
        discount: float,
        successor: Indices,
        probability: Floats,
        at: int,
    ) -> int:
        for outcome in range(self.choice_ptr[choice], self.choice_ptr[choice + 1]):
            successor[unsigned(at)] = self.successor[unsigned(outcome)]
            probability[unsigned(at)] = self.probability[unsigned(outcome)]
            at += 1
        return at


def mean_rewards(pointer: Indices, weight: Floats, reward: Floats) -> tuple[Floats, Floats]:
    """Return each segment's weighted sum, of doubles or fractions, and its `reward_size`."""
    is_exact = object in (weight.dtype, reward.dtype)
    mean, size = np.zeros((2, len(pointer) - 1), object if is_exact else float)
    weigh = _weigh.py_func if is_exact else _weigh  # type: ignore[attr-defined]
    weigh(pointer, numbers(weight), numbers(reward), mean, size)
    return numbers(mean), numbers(size)


@row_kernel
def _weigh(pointer: Indices, weight: Floats, reward: Floats, mean: Floats, size: Floats) -> None:
    for segment in range(len(mean)):
        total, magnitude = mean[segment], size[segment]
        for entry in range(unsigned(pointer[segment]), unsigned(pointer[segment + 1])):
            term = weight[entry] * reward[entry]
            total += term
            magnitude += abs(term) + UNDERFLOW * (reward[entry] != 0)
        mean[segment], size[segment] = total, magnitude
