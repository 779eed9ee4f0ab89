"""How far a fixed policy's value V is from its plug-in estimate V^, with errors pooled over states.

With P^ the policy's frequencies, N = (I - g P^)^-1 and W = V - V^,

    W = -N m,    m = g P^ W - W,

and m(s) is the mean of the temporal differences D = r + g V(s') - V(s) seen in state s. Bounding
each m(s) alone adds the errors of all states up. But the D have mean 0, so for stakes k fixed
beforehand the product of all the 1 + k(s) D is one martingale. By Ville's inequality (1939),

    sum of k(s) n(s) m(s)  <=  nats + sum over steps of (k D - ln(1 + k D))

at every length at once, except with probability exp(-nats). There the errors add in squares.

Rounding: V^ may be any vector, since its residual enters the bounds. The computed N is off by at
most its measured residual over 1 - g. `_blur` allows for that and for the products with N, and
`_grain` for a sum of rewards and values along one row. Extreme means come from the checker.
"""

from collections.abc import Callable
from functools import cached_property
from math import fsum

import numpy as np
from scipy.sparse import csr_array

from certmdp.kernels.arrays import Floats, Integers, floats, owners, segment_sums
from certmdp.kernels.divergence import DivergenceRows
from certmdp.kernels.rows import ROUNDOFF, UNDERFLOW
from certmdp.model.policy import Policy
from certmdp.model.space import Start
from certmdp.offline.cells import extreme_means
from certmdp.offline.guarantee import LOWER, UPPER, Guarantor
from certmdp.solvers.certificate import weighted_bound

_REFINEMENTS = 4
_BOLDEST = 0.8  # of the stake that one step could lose in full; later data must confirm the margin
_BLOCK = 2**18  # numbers in a temporary matrix


class Deviation:
    """Bounds on W for one policy, on the event that the guarantor's sets get the means of V right.

    `least <= W <= most` for each node. For each choice played, `-shortfall <= m <= surplus`. For
    each outcome, `|g W(s') - W(s)| <= swing`. These start from the box that the sets give.
    """

    def __init__(self, guarantor: Guarantor, policy: Policy, start: Start) -> None:
        setting, space = guarantor.setting, guarantor.evidence.space
        self.setting, self.start, self.discount = setting, start, setting.objective.discount
        self.size = size = guarantor.evidence.n_nodes
        self.active = np.flatnonzero(~guarantor.evidence.stopped)
        self.played = policy.choice[self.active].astype(np.int64)
        self.state = space.state
        self.against, self.helping = _sets(guarantor, LOWER), _sets(guarantor, UPPER)
        rows = self.against
        self.choice = owners(rows.choice_ptr)
        self.is_informed = self._mean(1.0) > 0
        self.samples = (setting.sets.samples * ~setting.sets.is_certain)[self.played]
        cells = self.choice.astype(np.int64), rows.successor.astype(np.int64)
        self.frequencies: csr_array[np.float64, tuple[int, int]] = csr_array(
            (rows.frequency, cells), (space.n_choices, size)
        )

        sides = [guarantor.policy(policy, side) for side in (LOWER, UPPER)]
        self.excess = max(side.excess for side in sides)
        low, high = (np.pad(side.states, (0, size - space.n_states)) for side in sides)
        self._unit = 8 * ROUNDOFF * (size + int(np.diff(rows.choice_ptr).max()) + 8)
        scale = np.abs([*low, *high]).max() + np.abs(setting.reward_range).max()
        self._grain = float(4 * self._unit * scale + UNDERFLOW)
        self.inverse, self._blur = self._inverted()
        # A state without data has an empty row, and pays the middle of its box.
        paid = self._by_node(self._mean(rows.outcome_reward), (low + high) / 2)
        self.estimate = np.clip(self.inverse @ paid, -2 * scale, 2 * scale)
        self.least, self.most = (
            low - self.estimate - self._grain,
            high - self.estimate + self._grain,
        )
        self.surplus, self.shortfall = np.abs(self.least), np.abs(self.most)

        origin, after = self.state[self.choice], rows.successor
        self.difference = (
            rows.outcome_reward + self.discount * self.estimate[after] - self.estimate[origin]
        )
        self.swing = self._grain + np.maximum(
            self.discount * self.most[after] - self.least[origin],
            self.most[origin] - self.discount * self.least[after],
        )
        self._advantage = np.full(space.n_choices, np.inf)

    @property
    def box(self) -> tuple[Floats, Floats]:
        """Bounds on V for each node."""
        moving = np.isin(np.arange(self.size), self.active)
        return (
            (self.estimate + self.least - self._grain) * moving,
            (self.estimate + self.most + self._grain) * moving,
        )

    def refine(self) -> None:
        """Bound m from the bounds on W, then W from those on m, a few times over.

        An extreme mean of V is within that of V^ plus that of W. For radius p the latter is within
        sqrt(2 p variance) + p span of its plain mean, by the dual in `kernels.divergence`.
        """
        g, rows, here = self.discount, self.against, self.estimate[self.state]
        below = here - extreme_means(rows, g * self.estimate)
        above = extreme_means(self.helping, g * self.estimate) - here
        for _ in range(_REFINEMENTS):
            span = _possible(self.helping.unpaid(), self.most) - _possible(
                rows.unpaid(), self.least
            )
            # A hypotenuse is scaled first, so that squares neither underflow nor overflow.
            widest = self.swing.max(initial=self._grain)
            spread = widest * np.sqrt(self._mean((self.swing / widest) ** 2) + UNDERFLOW)
            doubt = np.sqrt(2 * rows.radius) * spread + g * rows.radius * np.maximum(span, 0.0)
            doubt = doubt * (1 + self._unit) + self._grain
            self._advantage = np.where(self.is_informed, above + doubt, np.inf)
            self.surplus = self._by_node(np.maximum(below + doubt, 0.0), self.surplus)
            self.shortfall = self._by_node(np.maximum(above + doubt, 0.0), self.shortfall)
            slack = self._blur * self._error.max()
            self.least = np.maximum(self.least, -(self.inverse @ self.surplus) - slack)
            self.most = np.minimum(self.most, self.inverse @ self.shortfall + slack)
            self.swing = np.minimum(self.swing, self._swing_by_outcome())
            if self.setting.clock.expired:
                break

    def stakes(self, nats: float, growth: float) -> Floats:
        """Return a stake for each state that acts, for a log `growth` times as long as this one."""
        seen = self.samples > 0
        planned = np.where(seen, growth * self.samples, np.inf)
        weight = np.maximum(self._occupancy[self.active], 0.0) / planned
        reach = self._reach
        variance = self._mean((self.difference / reach.max()) ** 2)[self.played]
        total = max(float(weight**2 * variance @ (growth * self.samples)), 1e-200)
        return floats(
            np.minimum(weight * np.sqrt(2 * nats / total) / reach.max(), _BOLDEST / reach)
        )

    def at_start(self, stakes: Floats, nats: float, outward: float) -> float:
        """Bound the start's V from below (-1) or above (1). Call `refine` first.

        With d the start's occupancy, its W is -d.m. Any multiple t >= 0 of the stakes covers a part
        t k n of d, and the bounds on m cover what is left. The best t leaves nothing of some state.
        """
        states, weights = self.start
        boxed = weighted_bound(weights, self.box[outward > 0][states], outward)
        reach = self._reach
        if not (stakes * reach < 1).all():  # else a factor of the product might be negative
            return boxed
        covered = np.zeros(self.size)
        covered[self.active] = stakes * self.samples
        occupancy, usable = self._occupancy, covered > 1e-100 * covered.max()
        multiple = np.append(np.maximum(occupancy[usable], 0.0) / covered[usable], 0.0)
        left = occupancy - multiple[:, None] * covered
        costly, helpful = (self.surplus, self.shortfall)[:: -int(outward)]
        loss = multiple * self._capital(stakes, reach, nats, -outward)
        loss += np.maximum(left * costly, -left * helpful).sum(axis=1)
        loss += self._unit * (loss + multiple * (covered @ self._error))
        loss += self._blur * self._error.max() + self._grain
        pooled = weighted_bound(weights, self.estimate[states], outward) + outward * loss.min()
        return float(outward * min(outward * boxed, outward * pooled))

    def advantages(self) -> Floats:
        """Bound r + g P V - V(s) from above, for every choice. Call `refine` first."""
        low, high = self.box
        boxed = extreme_means(self.helping, self.discount * high) - low[self.state]
        through = self._swing_of(
            lambda part: np.asarray(self.frequencies[part] @ self.inverse), self.state
        )
        advantage: Floats = np.minimum(boxed, self._advantage + through) + self._grain
        advantage[self.played] = 0.0
        return advantage

    def _inverted(self) -> tuple[Floats, float]:
        """Return N, and the error of a few of its rows times a vector whose entries are up to 1."""
        identity, matrix = np.eye(self.size), np.eye(self.size)
        matrix[self.active] -= self.discount * self.frequencies[self.played].toarray()
        inverse = floats(np.linalg.inv(matrix))
        length = np.abs(inverse).sum(axis=1).max()
        residual = np.abs(identity - matrix @ inverse).sum(axis=1).max() + self._unit * length
        return inverse, float(4 * residual / (1 - self.discount))

    def _mean(self, by_outcome: Floats | float) -> Floats:
        return segment_sums(self.against.choice_ptr, self.against.frequency * by_outcome)

    def _by_node(self, by_choice: Floats, otherwise: Floats) -> Floats:
        """Take each node's number from the choice that it plays, where that has data."""
        informed, by_node = self.is_informed[self.played], otherwise.copy()
        by_node[self.active[informed]] = by_choice[self.played[informed]]
        return by_node

    @property
    def _error(self) -> Floats:
        return np.maximum(self.surplus, self.shortfall)

    @cached_property
    def _occupancy(self) -> Floats:
        states, weights = self.start
        return floats(weights / weights.sum() @ self.inverse[states])

    @property
    def _reach(self) -> Floats:
        """A bound on |D| in each state that acts, over all outcomes, seen or not."""
        (low, high), g = self.box, self.discount
        rise = _possible(self.helping, g * high)[self.played] - low[self.active]
        fall = high[self.active] - _possible(self.against, g * low)[self.played]
        return np.maximum(np.maximum(rise, fall), 1e-100) + self._grain

    def _swing_by_outcome(self) -> Floats:
        moves = self.state[self.choice].astype(np.int64) * self.size + self.against.successor
        distinct, which = np.unique(moves, return_inverse=True)
        origin, after = np.divmod(distinct, self.size)
        return self._swing_of(lambda part: self.inverse[after[part]], origin)[which]

    def _swing_of(self, ahead: Callable[[slice], Floats], origin: Integers) -> Floats:
        """Bound |(g ahead - N[origin]) . m|, for rows of N or their means, a block at a time."""
        error, swing, step = self._error, np.empty(len(origin)), max(_BLOCK // self.size, 1)
        for begin in range(0, len(origin), step):
            part = slice(begin, begin + step)
            swing[part] = np.abs(self.discount * ahead(part) - self.inverse[origin[part]]) @ error
        return swing + self._blur * float(error.max())

    def _capital(self, stakes: Floats, reach: Floats, nats: float, side: float) -> float:
        """Bound `side` times the sum of k n m. Being convex, x - ln(1 + x) is largest at an end."""
        slot = np.full(len(self.state), -1)
        slot[self.played] = np.arange(len(self.played))
        at = slot[self.choice]
        kept, at = at >= 0, at[at >= 0]
        ends = side * self.difference[kept] + np.outer([-1, 1], self.swing[kept] + self._grain)
        bets = stakes[at] * np.clip(ends, -reach[at], reach[at])
        logs = np.log1p(bets)
        cost = (bets - logs + 8 * ROUNDOFF * (np.abs(bets) + np.abs(logs))).max(axis=0)
        residual = np.abs(self._mean(self.difference)[self.played]) + self._grain
        counts = self.against.frequency[kept] * self.samples[at]
        return nats + fsum(counts * cost) + float(stakes * self.samples @ residual)


def _possible(rows: DivergenceRows, values: Floats) -> Floats:
    """Return each row's extreme reward plus value over all of its possible outcomes."""
    return extreme_means(rows._replace(frequency=floats(0 * rows.frequency)), values)


def _sets(guarantor: Guarantor, side: float) -> DivergenceRows:
    rows = guarantor.rows(side, guarantor.budget.for_every_policy)
    assert isinstance(rows, DivergenceRows)
    return rows.selected(np.arange(guarantor.evidence.space.n_choices))
