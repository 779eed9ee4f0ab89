"""Rows whose distribution q may be any with low <= q <= high.

For outcome values f, nature fills the cheapest outcomes first. By duality, for the level L at which
the mass runs out,

    min q.f = L + sum low (f - L)+ - sum high (L - f)+,

and any other L gives less (Nilim and El Ghaoui, 2005; Givan, Leach and Dean, 2000). An L1 ball is
the same with low = 0, high = p, and half its radius as `extra` room on the cheapest outcome.
"""

from typing import NamedTuple, Self

import numpy as np

from certmdp.kernels.arrays import (
    Flags,
    Floats,
    Indices,
    Integers,
    flags,
    floats,
    gather,
    indices,
    segment_sums,
    unsigned,
)
from certmdp.kernels.compiler import inlined, prefetch
from certmdp.kernels.rows import ROUNDOFF, as_residual, worth


class IntervalRows(NamedTuple):
    """Choices that pay `reward`, and `outcome_reward` on top.

    `side` is 1 if nature minimises and -1 if it maximises. In a row of k outcomes, both ends of an
    interval may be off by 2k + 8 roundoffs of the higher one. `pivot` remembers which of a row's
    outcomes set the level last time, since it mostly does so again.
    """

    choice_ptr: Indices
    successor: Indices
    low: Floats
    high: Floats
    outcome_reward: Floats
    reward: Floats
    pivot: Indices
    extra: float
    side: float

    @property
    def adversarial(self) -> bool:
        return self.side > 0

    @property
    def is_free(self) -> Flags:
        paid = segment_sums(self.choice_ptr, np.abs(self.outcome_reward))
        return flags((paid == 0) & (self.reward == 0))

    @property
    def spare_entries(self) -> int:
        return 0

    def facing(self, values: Floats) -> Self:
        return self

    def paying(self, reward: Floats) -> Self:
        return self._replace(reward=floats(reward))

    def unpaid(self) -> Self:
        return self._replace(
            outcome_reward=floats(np.zeros_like(self.low)), reward=floats(0 * self.reward)
        )

    def leading_to(self, successor: Indices) -> Self:
        return self._replace(successor=indices(successor))

    def selected(self, choices: Integers) -> Self:
        pointer, outcomes = gather(self.choice_ptr, choices)
        return self._replace(
            choice_ptr=pointer,
            successor=indices(self.successor[outcomes]),
            low=floats(self.low[outcomes]),
            high=floats(self.high[outcomes]),
            outcome_reward=floats(self.outcome_reward[outcomes]),
            reward=floats(self.reward[choices]),
            pivot=self.pivot[choices],
        )

    def prefetch(self, choice: int) -> None:
        outcome = self.choice_ptr[choice]
        prefetch(self.successor, outcome)
        prefetch(self.low, outcome)
        prefetch(self.high, outcome)
        prefetch(self.outcome_reward, outcome)

    def backup(
        self, choice: int, state: int, values: Floats, discount: float
    ) -> tuple[float, float, float]:
        here = values[state]
        least, error, _, _, _ = _fill(self, choice, here, values, discount)
        return as_residual(self, choice, least, error, (1.0 - discount) * here)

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
        here, extra = values[state], self.extra
        _, _, level, lowest, rest = _fill(self, choice, here, values, discount)
        begin, end = self.choice_ptr[choice], self.choice_ptr[unsigned(choice + 1)]
        for outcome in range(unsigned(begin), unsigned(end)):
            height = worth(self, outcome, here, values, discount) - level
            room = self.high[outcome] - self.low[outcome]
            if height == lowest:
                room, extra = room + extra, 0.0
            added = room if height < 0 else min(room, max(rest, 0.0)) if height == 0 else 0.0
            rest -= added * (height == 0)
            successor[unsigned(at)] = self.successor[outcome]
            probability[unsigned(at)] = self.low[outcome] + added
            at += 1
        return at


@inlined
def _fill(
    rows: IntervalRows, choice: int, here: float, values: Floats, g: float
) -> tuple[float, float, float, float, float]:
    """Return min q.f, its error, the level, the least f - level, and the level's mass."""
    begin, end = unsigned(rows.choice_ptr[choice]), unsigned(rows.choice_ptr[unsigned(choice + 1)])
    pivot, least, most, passes = begin + unsigned(rows.pivot[choice]), -np.inf, np.inf, 0
    # Each pass tests a level, and rules out all values up to or from it. Nothing needs sorting.
    while True:
        level = worth(rows, pivot, here, values, g)
        total = size = used = tied = lowest = highest = paid = 0.0
        for outcome in range(begin, end):
            f = worth(rows, outcome, here, values, g)
            height, low, high = f - level, rows.low[outcome], rows.high[outcome]
            mass = high if height < 0 else low
            total += mass * height
            used += mass
            tied += high - low if height == 0 else 0.0
            size += high * (abs(f) + abs(level) + abs(rows.outcome_reward[outcome]))
            paid += abs(rows.outcome_reward[outcome])
            lowest = height if height < lowest else lowest
            highest = height if height > highest else highest
        used += rows.extra if lowest < 0 else 0.0
        tied += 0.0 if lowest < 0 else rows.extra
        if used > 1.0 and lowest < 0:
            most = level
        elif used + tied < 1.0 and highest > 0:
            least = level
        else:
            break
        # The mean is near the right level, so it and its neighbours go first. Then halve the range.
        passes += 1
        middle = max(least, level + lowest) / 2 + min(most, level + highest) / 2
        aim = level + total if passes == 1 else level if passes < 4 or passes % 2 else middle
        nearest = np.inf
        for outcome in range(begin, end):
            f = worth(rows, outcome, here, values, g)
            distance = abs(f - aim) if (least < f) & (f < most) else np.inf
            pivot = outcome if distance < nearest else pivot
            nearest = distance if distance < nearest else nearest
        if nearest == np.inf:
            break
        rows.pivot[choice] = pivot - begin

    total += rows.extra * lowest
    size += rows.extra * (2.0 * abs(level) - lowest + paid)
    unit = (end - begin + 4.0) * (8.0 * ROUNDOFF)
    # If rounding leaves the level in doubt, the dual's slope there is no more than this.
    slope = max(used - 1.0 + unit, 1.0 - used - tied + unit, 0.0)
    return level + total, unit * size + slope * (highest - lowest), level, lowest, 1.0 - used
