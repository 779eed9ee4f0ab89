"""Rows whose distribution q may be any with KL(p || q) <= rho, for frequencies p.

For outcome values f, and b the least value that any outcome could have, seen or not,

    min q.f = max over nu <= b of  nu + exp(sum p ln(f - nu) - rho).

Every nu <= b gives a valid lower bound. The dual is concave, so its slope bounds what is left.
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
from certmdp.kernels.compiler import inlined
from certmdp.kernels.rows import ROUNDOFF, UNDERFLOW, as_residual, worth

_NEAREST_SHIFT = 2.0**-60  # nu stays this far below the least f, relative to their span
_MOST_NEWTON_STEPS = 60  # stopping early only loosens the bound, and the error says by how much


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

    # Newton's method on ln(divergence) against ln(shift), which is nearly a line, in a bracket.
    # The divergence falls with the shift, and is at most (span / shift)^2 / 4 by Kantorovich.
    nearest = max(base - bottom, _NEAREST_SHIFT * (top - base), UNDERFLOW)
    farthest = max(nearest, (top - base) / (2.0 * math.sqrt(radius)))
    guess = math.sqrt(max(square - mean * mean, 0.0) / (2.0 * radius)) - (mean - base)
    below, above = 0.0, farthest
    shift = min(max(guess, nearest), farthest)
    for step in range(_MOST_NEWTON_STEPS + 1):
        logarithm = kept = moved = moved_square = 0.0
        for outcome in range(begin, end):
            ratio = max(worth(rows, outcome, here, values, g) - base, 0.0) / shift
            frequency, share = rows.frequency[outcome], 1.0 / (1.0 + ratio)
            if frequency > 0.0:
                logarithm += frequency * math.log1p(ratio)
                kept += frequency * share
                moved += frequency * ratio * share
                moved_square += frequency * (ratio * share) ** 2
        divergence = logarithm + (math.log1p(-moved) if moved < 0.5 else math.log(kept))
        slope, doubt = math.expm1(divergence - radius), 2.0 * unit * logarithm  # of the dual
        if abs(slope) <= doubt:
            gap = 2.0 * doubt * (farthest - nearest)
            break
        gap = 2.0 * abs(slope) * (farthest - shift if slope > 0.0 else shift - nearest)
        if gap <= unit * size or step == _MOST_NEWTON_STEPS:
            break
        if slope > 0.0:
            below = shift
        else:
            above = shift
        elasticity = (moved_square - moved * moved) / (kept * divergence)
        proposal = max(shift * (divergence / radius) ** (1.0 / elasticity), nearest)
        if not below < proposal < above:
            proposal = math.sqrt(max(below, nearest)) * math.sqrt(above)
        if proposal == shift:
            break
        shift = proposal

    excess = shift * math.expm1(logarithm - radius)
    # The minimum moves no more than the f do, and the exponent's error is relative to its terms.
    error = gap + unit * (size + (shift + abs(excess)) * (logarithm + min(radius, 1.0)))
    on_edge = shift == nearest and slope < 0.0
    scale = math.exp(logarithm - radius) if on_edge else 1.0 / kept
    return base + excess, error, base, shift, scale, cheapest
