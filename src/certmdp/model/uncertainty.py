"""The sets of laws that nature may choose from, anew for each state, action and step."""

import math
from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np

from certmdp.errors import InputError
from certmdp.kernels.arrays import Floats, Indices, Integers, floats, owners, segment_sums
from certmdp.kernels.divergence import DivergenceRows
from certmdp.kernels.intervals import IntervalRows
from certmdp.kernels.rows import ROUNDOFF, PointRows, Rows
from certmdp.model.distributions import SUM_TOLERANCE, Namer, check_rewards, real_number

_CLEARLY = 1e-9  # a margin that rounding cannot explain


@dataclass(frozen=True, eq=False, kw_only=True)
class Uncertainty:
    """Intervals for each outcome's probability, or else an `l1` or `kl` ball around each row.

    Intervals for each outcome's reward may come with those, or alone.
    """

    low: Floats | None = None
    high: Floats | None = None
    l1: float | None = None
    kl: float | None = None
    reward_low: Floats | None = None
    reward_high: Floats | None = None

    @classmethod
    def around(cls, probability: Floats, kind: str, radius: object) -> Self:
        """Return the sets of one of the kinds that `MDP.within` names."""
        size = real_number(radius, kind)
        if not 0 <= size < math.inf:
            raise InputError(f"{kind} is {size}. Give a finite number, at least 0.")
        if kind == "l1":
            return cls(l1=min(size, 2.0))
        if kind == "kl":
            return cls(kl=size)
        low, high = {
            "relative": lambda p: (p * (1 - size), p * (1 + size)),
            "absolute": lambda p: (p - size, p + size),
            "ratio": lambda p: (p / (1 + size), p * (1 + size)),
        }[kind](probability)
        return cls(low=floats(np.maximum(low, 0.0)), high=floats(np.minimum(high, 1.0)))

    @property
    def ball(self) -> str | None:
        """The kind and radius of the ball around each row, as in `l1=0.1`, if there is one."""
        if self.kl is not None:
            return f"kl={self.kl:g}"
        return None if self.l1 is None else f"l1={self.l1:g}"

    def without_points(self) -> Self | None:
        """Leave out intervals that are all points, and return `None` if no choice remains."""
        sets = self
        if np.array_equal(sets.low, sets.high):  # type: ignore[arg-type]
            sets = replace(sets, low=None, high=None)
        if np.array_equal(sets.reward_low, sets.reward_high):  # type: ignore[arg-type]
            sets = replace(sets, reward_low=None, reward_high=None)
        return sets if str(sets) else None

    def __str__(self) -> str:
        parts = {
            "probabilities in intervals": self.low is not None,
            f"probabilities within {self.ball}": self.ball,
            "rewards in intervals": self.reward_low is not None,
        }
        return " and ".join(part for part, is_present in parts.items() if is_present)

    def selected(self, outcomes: Integers) -> Self:
        """Return the sets for these outcomes alone, which must be whole rows."""
        arrays = {field.name: getattr(self, field.name) for field in fields(self)}
        return replace(
            self,
            **{name: floats(x[outcomes]) for name, x in arrays.items() if np.ndim(x)},  # type: ignore[arg-type]
        )

    def keeps_support(self, nominal: PointRows) -> bool:
        """Whether every outcome is possible whatever nature does."""
        if self.l1 is not None:
            return bool(
                np.all((nominal.probability == 1) | (nominal.probability > self.l1 / 2 + _CLEARLY))
            )
        if self.low is None or self.high is None or self.low.min(initial=1.0) > SUM_TOLERANCE:
            return True
        row = owners(nominal.choice_ptr)
        others = segment_sums(nominal.choice_ptr, self.high)[row] - self.high
        rounding = (2.0 * np.diff(nominal.choice_ptr)[row] + 8) * ROUNDOFF * self.high
        return bool(np.all((self.low > rounding) | (others < 1 - _CLEARLY)))

    def rows(self, nominal: PointRows, outcome_reward: Floats, side: float) -> Rows:
        """Return the rows in which nature minimises (side 1) or maximises (-1) these rewards."""
        pointer, successor, probability = nominal[:3]
        nothing, paid = floats(np.zeros(len(pointer) - 1)), floats(outcome_reward)
        if self.kl is not None:
            radius, unlisted = floats(nothing + self.kl), floats(nothing + np.nan)
            return DivergenceRows(
                pointer, successor, probability, paid, nothing, radius, unlisted, side
            )
        low = probability if self.low is None else self.low
        high = probability if self.high is None else self.high
        if self.l1 is not None:
            low = floats(0 * low)
        pivot, extra = np.zeros(len(nothing), np.uint32), (self.l1 or 0.0) / 2
        return IntervalRows(pointer, successor, low, high, paid, nothing, pivot, extra, side)


def checked_intervals(
    pointer: Indices,
    low: Floats,
    given: Floats,
    high: Floats,
    name_outcome: Namer,
    name_choice: Namer,
) -> tuple[Floats, Floats, Floats]:
    """Refuse intervals that hold no distribution. Return them, with a distribution inside them.

    That is the `given` row, if it lies inside and has every possible outcome.
    A row whose low ends sum to 1, or whose high ends do, is just that distribution.
    """
    proper = (low >= 0) & (low <= high) & (high <= 1 + SUM_TOLERANCE)
    if not proper.all():
        outcome = int(proper.argmin())
        raise InputError(
            f"{name_outcome(outcome)}: the probability is [{low[outcome]}, {high[outcome]}]. "
            "Give two numbers from 0 to 1, the lower first."
        )
    least, most = segment_sums(pointer, low), segment_sums(pointer, high)
    empty = (least > 1 + SUM_TOLERANCE) | (most < 1 - SUM_TOLERANCE)
    if empty.any():
        choice = int(empty.argmax())
        raise InputError(
            f"{name_choice(choice)}: the probabilities sum to between {least[choice]:.9g} and "
            f"{most[choice]:.9g}. Widen the intervals so that they can sum to 1."
        )
    rounding, row = np.diff(pointer) * ROUNDOFF, owners(pointer)
    # An outcome too rare to show in the sum keeps its interval, and so its row stays open.
    is_rare = (low < high) & (high <= rounding[row])
    has_room = (most >= 1) & (np.bincount(row[is_rare], minlength=len(most)) > 0)
    at_low, at_high = (least >= 1 - rounding)[row], ((most <= 1 + rounding) & ~has_room)[row]

    def scaled(values: Floats) -> Floats:
        sums = segment_sums(pointer, values)
        return floats(values / np.where(np.abs(sums - 1) <= rounding, 1.0, sums)[row])

    with np.errstate(all="ignore"):
        inside = low + (high - low) * ((1 - least) / (most - least))[row]
        inside = np.where(at_low, scaled(low), np.where(at_high, scaled(high), inside))
        low, high = (np.where(at_low | at_high, inside, end) for end in (low, high))
        share = scaled(given)
        fits = (share >= low * (1 - _CLEARLY)) & (share <= high * (1 + _CLEARLY))
        fits &= (given > 0) == (inside > 0)
        is_kept = np.abs(segment_sums(pointer, given) - 1) <= SUM_TOLERANCE
    is_kept[row[~fits]] = False
    return floats(low), floats(np.where(is_kept[row], given, inside)), floats(high)


def check_reward_intervals(low: Floats, high: Floats, name_outcome: Namer) -> None:
    for ends in (low, high):
        check_rewards(ends, name_outcome)
    if (backward := low > high).any():
        outcome = int(backward.argmax())
        raise InputError(
            f"{name_outcome(outcome)}: the reward is [{low[outcome]}, {high[outcome]}]. "
            "Give the lower end first."
        )
