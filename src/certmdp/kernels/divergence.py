"""Rows whose distribution q may be any with KL(p || q) <= rho, for frequencies p.

For outcome values f, and b the least value that any outcome could have, seen or not,

    min q.f = max over nu <= b of  nu + exp(sum p ln(f - nu) - rho).

Every nu <= b gives a valid lower bound. The dual is concave, so its slope and curvature bound what
is left.
Source: Honda and Takemura (2010); Filippi, Cappe and Garivier (2010).
"""

import math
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
    signed,
    unsigned,
)
from certmdp.kernels.compiler import inlined, kernel
from certmdp.kernels.rows import ROUNDOFF, UNDERFLOW, PointRows, as_residual, worth
from certmdp.kernels.threads import in_blocks

_NEAREST_SHIFT = 2.0**-60  # nu stays this far below the least f, relative to their span
_MOST_STEPS = 60  # stopping early only loosens the bound, and the error says by how much


class DivergenceRows(NamedTuple):
    """Choices that pay `reward`, and `outcome_reward` on top, with a radius each.

    An outcome with frequency 0 is possible but unseen. Unless its `unlisted_reward` is NaN, a
    choice may also have outcomes that are not listed. They pay that on top, and lead to the node
    that nature likes best: `favourite`, which `facing` finds. `side` is 1 if nature minimises and
    -1 if it maximises. A choice with no frequencies is left to nature entirely.
    """

    choice_ptr: Indices
    successor: Indices
    frequency: Floats
    outcome_reward: Floats
    reward: Floats
    radius: Floats
    unlisted_reward: Floats
    side: float
    favourite: int = 0

    @property
    def adversarial(self) -> bool:
        return self.side > 0

    @property
    def is_free(self) -> Flags:
        paid = segment_sums(self.choice_ptr, np.abs(self.outcome_reward))
        return flags((paid == 0) & (self.reward == 0) & np.isnan(self.unlisted_reward))

    @property
    def spare_entries(self) -> int:
        return 1

    def facing(self, values: Floats) -> Self:
        return self._replace(
            favourite=int(values.argmin() if self.adversarial else values.argmax())
        )

    def paying(self, reward: Floats) -> Self:
        return self._replace(reward=floats(reward))

    def unpaid(self) -> Self:
        paid = ("outcome_reward", "reward", "unlisted_reward")
        return self._replace(**{name: floats(0 * getattr(self, name)) for name in paid})  # type: ignore[arg-type]

    def leading_to(self, successor: Indices) -> Self:
        return self._replace(successor=indices(successor))

    def answering(self, values: Floats, discount: float, state: Indices) -> PointRows:
        """Return the known rows in which nature keeps to its response to these values.

        They agree with these rows to first order around `values`. `state` has each row's own.
        """
        count = len(self.reward)
        pointer = indices(self.choice_ptr + np.arange(count + 1))
        successor, probability = np.empty(pointer[-1], np.uint32), np.empty(pointer[-1])
        reward, given = np.empty(count), (self.facing(values), state, floats(values), discount)
        in_blocks(_answer, count, len(successor), *given, successor, probability, reward)
        paid = floats(reward)
        return PointRows(pointer, indices(successor), floats(probability), paid, paid)

    def selected(self, choices: Integers) -> Self:
        pointer, outcomes = gather(self.choice_ptr, choices)
        return type(self)(
            pointer,
            indices(self.successor[outcomes]),
            floats(self.frequency[outcomes]),
            floats(self.outcome_reward[outcomes]),
            floats(self.reward[choices]),
            floats(self.radius[choices]),
            floats(self.unlisted_reward[choices]),
            self.side,
        )

    def prefetch(self, choice: int) -> None:
        """The logarithms take far longer than memory does."""

    def backup(
        self, choice: int, state: int, values: Floats, discount: float
    ) -> tuple[float, float, float]:
        here = values[state]
        least, error, _, _, _, _ = _minimise(self, choice, here, values, discount)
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
        here = values[state]
        _, _, base, shift, scale, cheapest = _minimise(self, choice, here, values, discount)
        begin, end = self.choice_ptr[choice], self.choice_ptr[choice + 1]
        rest, first = 1.0, at
        for outcome in range(begin, end):
            height = max(worth(self, outcome, here, values, discount) - base, 0.0)
            successor[at] = self.successor[outcome]
            probability[at] = self.frequency[outcome] * scale / (1.0 + height / shift)
            rest -= probability[at]
            at += 1
        if cheapest >= 0:
            probability[first + cheapest] += max(rest, 0.0)
            return at
        successor[at], probability[at] = self.favourite, max(rest, 0.0)
        return at + 1


@kernel
def _answer(
    begin: int,
    end: int,
    rows: DivergenceRows,
    state: Indices,
    values: Floats,
    discount: float,
    successor: Indices,
    probability: Floats,
    reward: Floats,
) -> None:
    """Write each choice's response with one spare entry, and its mean reward."""
    for choice in range(begin, end):
        first, last = signed(rows.choice_ptr[choice]), signed(rows.choice_ptr[choice + 1])
        own, spare = state[choice], last + choice
        successor[spare], probability[spare] = own, 0.0
        at = rows.respond(choice, own, values, discount, successor, probability, first + choice)
        paid = probability[spare] * rows.unlisted_reward[choice] if at > spare else 0.0
        for outcome in range(first, last):
            paid += probability[outcome + choice] * rows.outcome_reward[outcome]
        reward[choice] = rows.reward[choice] + paid


@inlined
def _minimise(
    rows: DivergenceRows, choice: int, here: float, values: Floats, g: float
) -> tuple[float, float, float, float, float, int]:
    """Return min q.f, its error, and the base, shift, scale and cheapest outcome of the minimiser.

    The base is the least f seen, and nu = base - shift. An outcome gets
    q = p * scale / (1 + (f - base) / shift), and the cheapest gets the rest: -1 if it is unlisted.
    """
    begin, end = unsigned(rows.choice_ptr[choice]), unsigned(rows.choice_ptr[choice + 1])
    bottom, size, cheapest = np.inf, 0.0, -1
    if not math.isnan(rows.unlisted_reward[choice]):
        change = g * (values[rows.favourite] - here)
        bottom = rows.side * (rows.unlisted_reward[choice] + change)
        size = abs(rows.unlisted_reward[choice]) + abs(change)
    base, top, mean, square = np.inf, -np.inf, 0.0, 0.0
    for outcome in range(begin, end):
        f, frequency = worth(rows, outcome, here, values, g), rows.frequency[outcome]
        if f <= bottom:
            bottom, cheapest = f, signed(outcome - begin)
        if frequency > 0.0:
            base, top = min(base, f), max(top, f)
        mean += frequency * f
        square += frequency * f * f
        size = max(size, abs(f) + 2.0 * abs(rows.outcome_reward[outcome]))
    radius, unit = rows.radius[choice], (end - begin + 4.0) * (8.0 * ROUNDOFF)
    if base > top:
        return bottom, unit * size, 0.0, np.inf, 0.0, cheapest
    if radius == 0.0:
        return mean, unit * size, base, np.inf, 1.0, cheapest

    # Halley's method on ln(1 + slope) = divergence - rho against ln(shift), in a bracket.
    # The divergence falls with the shift, and is at most (span / shift)^2 / 4 by Kantorovich.
    nearest = max(base - bottom, _NEAREST_SHIFT * (top - base), UNDERFLOW)
    farthest = max(nearest, (top - base) / (2.0 * math.sqrt(radius)))
    guess = math.sqrt(max(square - mean * mean, 0.0) / (2.0 * radius)) - (mean - base)
    below, above = 0.0, farthest
    shift = min(max(guess, nearest), farthest)
    for step in range(_MOST_STEPS + 1):
        logarithm = kept = moved = moved_square = moved_cube = 0.0
        inverse = 1.0 / shift
        for outcome in range(begin, end):
            ratio = max(worth(rows, outcome, here, values, g) - base, 0.0) * inverse
            frequency, whole = rows.frequency[outcome], 1.0 + ratio
            if frequency > 0.0:
                share = 1.0 / whole
                part = ratio * share
                # This is log1p, as accurate and much faster: the second term undoes the rounding.
                logarithm += frequency * (math.log(whole) + (ratio - (whole - 1.0)) * share)
                kept += frequency * share
                moved += frequency * part
                moved_square += frequency * part * part
                moved_cube += frequency * part * part * part
        growth = math.expm1(logarithm - radius)
        slope, variance = growth * kept - moved, moved_square - moved * moved
        doubt = 2.0 * unit * (logarithm + min(radius, 1.0)) * max(1.0 + slope, 1.0)
        room = (farthest - shift) * (slope > -doubt) + (shift - nearest) * (slope < doubt)
        # The dual bends by `bend` / shift here, and by half of that or more within shift / 8.
        steepest, bend = abs(slope) + doubt, (1.0 + growth) * (variance - 2.0 * unit * moved_square)
        if 16.0 * steepest < bend:
            room = min(room, steepest * shift / bend)
        gap = 2.0 * steepest * room
        if gap <= unit * size or abs(slope) <= doubt or step == _MOST_STEPS:
            break
        if slope > 0.0:
            below = shift
        else:
            above = shift
        newton = math.log1p(slope) * kept / variance
        curving = (moved_cube - moved * moved_square) / variance + (variance / kept - moved) / 2 - 1
        proposal = max(shift * math.exp(newton / max(1.0 + newton * curving, 0.25)), nearest)
        if not below < proposal < above:
            proposal = math.sqrt(max(below, nearest)) * math.sqrt(above)
        if proposal == shift:
            break
        shift = proposal

    excess = shift * growth
    # The minimum moves no more than the f do, and the exponent's error is relative to its terms.
    error = gap + unit * (size + (shift + abs(excess)) * (logarithm + min(radius, 1.0)))
    on_edge = shift == nearest and slope < 0.0
    scale = math.exp(logarithm - radius) if on_edge else 1.0 / kept
    return base + excess, error, base, shift, scale, cheapest
