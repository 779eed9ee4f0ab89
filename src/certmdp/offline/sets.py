"""The confidence sets of all choices: what was counted, and what else is possible.

A choice is *counted* if its own steps estimate its law, *tied* if a pool of steps does, and
*certain* if its probabilities are declared. Nature may also use the outcomes that are possible but
unseen: the declared ones, those seen once `p_min` rules out others, or else any at all.
"""

from functools import cached_property

import numpy as np
import polars as pl

from certmdp.kernels.arrays import (
    Flags,
    Floats,
    Indices,
    flags,
    floats,
    indices,
    offsets,
    owners,
    totals,
)
from certmdp.kernels.divergence import DivergenceRows
from certmdp.model.labels import MISSING
from certmdp.offline.cells import Cells, Grid, extreme_means
from certmdp.offline.declarations import MOST_STATES
from certmdp.offline.evidence import Evidence
from certmdp.offline.radii import Radius, mild


def _shared_counts(evidence: Evidence, count: Floats) -> Floats:
    """Return, for each declared outcome of a tied pair, how often its group showed that value.

    A pair where two values look alike is left out of the pool, whatever its steps showed.
    """
    outcomes, shown = evidence.outcomes, evidence.entry != MISSING
    if not evidence.kinds.is_tied.any():
        return np.zeros(len(outcomes))
    own = pl.Series(totals(evidence.entry[shown], count[shown], len(outcomes)))
    reveals = (pl.col("node").n_unique() == pl.len()).over("choice") & pl.col("group").is_not_null()
    # Two steps, since a window inside another would see only the outer one's rows.
    counted = outcomes.with_columns(own=pl.lit(own) * reveals)
    return counted.select(pl.col("own").sum().over("group", "shared")).to_series().to_numpy()


class Sets:
    """The sets for an evidence's steps, taken with the given counts."""

    def __init__(self, grid: Grid, count: Floats) -> None:
        self.grid, self.evidence = grid, (evidence := grid.evidence)
        self.is_declared, self.is_tied, self.is_certain = evidence.kinds
        self.is_counted = ~self.is_tied & ~self.is_certain
        self.own = grid.cells(count)
        self.declared_choice = evidence.outcomes["choice"].to_numpy()
        self.pooled = _shared_counts(evidence, count)
        pool = totals(self.declared_choice, self.pooled, evidence.space.n_choices)
        self.samples: Floats = np.where(self.is_tied, pool, self.own.samples)

    @property
    def is_informed(self) -> Flags:
        """Marks the choices about which there is data or a declaration."""
        return (self.own.samples > 0) | self.is_declared

    @cached_property
    def is_tabulated(self) -> Flags:
        """Marks the choices whose best estimate is `declared_weight`, and not their own steps."""
        has_pool = self.is_tied & (self.samples > 0)
        return flags(self.is_certain | has_pool | (self.is_declared & (self.own.samples == 0)))

    @cached_property
    def declared_weight(self) -> Floats:
        """Each declared outcome's probability, or else its count in the pool, or else 1."""
        probability = self.evidence.outcomes["probability"].to_numpy()
        has_pool = (self.is_tied & (self.samples > 0))[self.declared_choice]
        return np.where(has_pool, self.pooled, np.nan_to_num(probability, nan=1.0))

    @cached_property
    def laws(self) -> int:
        """The number of laws that are estimated."""
        evidence = self.evidence
        groups = evidence.outcomes["group"].drop_nulls().n_unique()
        apart = np.where(self.is_counted, self._alphabet > 1, evidence.is_random)
        return max(
            1, groups + int(np.count_nonzero(apart & ~evidence.target[evidence.space.state]))
        )

    @cached_property
    def successors(self) -> int:
        """The number of nodes that a step could lead to, fixed before the log was seen."""
        evidence = self.evidence
        if not evidence.is_listed:
            return (evidence.known.max_states or MOST_STATES) + 1
        return (
            int(np.count_nonzero(~evidence.declared.terminal | evidence.target)) + evidence.may_end
        )

    def reward_ends(self, sign: float) -> tuple[Floats, Floats]:
        """Return the least and the greatest reward of each choice, times `sign`."""
        evidence, listed = self.evidence, sign * self.evidence.outcomes["reward"].to_numpy()
        least, greatest = (
            np.where(evidence.is_random, end, sign * evidence.fixed_reward)
            for end in sorted(sign * end for end in evidence.working_range)
        )
        np.fmin.at(least, self.declared_choice, listed)
        np.fmax.at(greatest, self.declared_choice, listed)
        return least, greatest

    def overall_rewards(self, sign: float) -> tuple[float, float]:
        """Return a range for all rewards times `sign`, with 0 in it if an episode may end."""
        evidence = self.evidence
        unseen = [] if evidence.is_listed else [sign * end for end in evidence.working_range]
        ends = np.concatenate([*self.reward_ends(sign), unseen, [0.0] * evidence.may_end])
        return float(ends.min()), float(ends.max())

    def rows(
        self,
        sign: float,
        side: float,
        radius: Radius,
        reward_radius: Radius,
        enough: float = np.inf,
    ) -> DivergenceRows:
        """Return each choice's set, for rewards times `sign`; then one of which nothing is known.

        A choice with `enough` samples has shown all of its successors. `reward_radius` is for the
        random rewards of choices that are not counted, whose mean is bounded on its own.
        """
        own, extreme = self.own, self.reward_ends(sign)[side < 0]
        complete = ~self.is_declared & (own.samples >= enough)
        if complete.any():  # a step whose successor was not logged could have gone anywhere
            complete[owners(own.pointer)[own.node == self.evidence.elsewhere]] = False
        apart = ~self.is_counted & self.evidence.is_random
        radii = mild(self.samples) if radius is mild else radius(self.samples, self._regret)
        unlisted = np.where(self.is_declared | complete, np.nan, extreme)
        means = (
            self._mean_rewards(sign, side, reward_radius, extreme) * apart
            if apart.any()
            else 0 * extreme
        )
        return DivergenceRows(
            *self._outcomes(sign, extreme, complete, apart),
            floats(np.append(means, 0.0)),
            floats(np.append(radii * ~self.is_certain, 1.0)),
            floats(np.append(unlisted, self.overall_rewards(sign)[side < 0])),
            side,
        )

    def _outcomes(
        self, sign: float, extreme: Floats, complete: Flags, apart: Flags
    ) -> tuple[Indices, Indices, Floats, Floats]:
        """Return the pointer, node, frequency and reward of the outcomes that the rows list."""
        evidence, own, choice = self.evidence, self.own, self.declared_choice
        pointer = np.append(own.pointer, own.pointer[-1])
        node, frequency, reward = own.node, own.frequency, sign * own.reward
        if len(choice) or complete.any():
            own_choice, listed = owners(own.pointer), sign * evidence.outcomes["reward"].to_numpy()
            seen, worse = self.is_counted[own_choice], (complete & evidence.is_random)[own_choice]
            weight = np.where(self.is_certain[choice], self.declared_weight, self.pooled)
            parts = [
                (own_choice[seen], node[seen], frequency[seen], reward[seen]),
                (own_choice[worse], node[worse], np.zeros(worse.sum()), extreme[own_choice[worse]]),
                (
                    choice,
                    evidence.outcomes["node"].to_numpy(),
                    weight / np.maximum(totals(choice, weight, len(extreme)), 1e-300)[choice],
                    np.where(np.isnan(listed), (extreme * ~apart)[choice], listed),
                ),
            ]
            row, *columns = map(np.concatenate, zip(*parts, strict=True))
            order = np.argsort(row, kind="stable")
            pointer = offsets(np.bincount(row, minlength=len(extreme) + 1))
            node, frequency, reward = (column[order] for column in columns)
        return indices(pointer), indices(node), floats(frequency), floats(reward)

    @cached_property
    def _alphabet(self) -> Floats:
        listed = np.bincount(self.declared_choice, minlength=len(self.samples))
        rewards = np.where(self.evidence.is_random & self.is_counted, self.grid.points, 1.0)
        return np.where(self.is_declared, listed, self.successors) * rewards

    @cached_property
    def _regret(self) -> Floats:
        prior = np.where(self.is_declared, 0.5, 1 / self._alphabet)
        entries = np.arange(len(self.pooled))
        pools = Cells.tally(
            len(self.samples), self.declared_choice, entries, np.zeros(len(entries)), self.pooled
        )
        own = self.own.regret(self._alphabet, prior, self.evidence.elsewhere)
        return np.where(self.is_tied, pools.regret(self._alphabet, prior), own)

    def _mean_rewards(self, sign: float, side: float, radius: Radius, extreme: Floats) -> Floats:
        own = self.own
        cells = Cells.tally(len(extreme), owners(own.pointer), 0 * own.node, own.reward, own.count)
        regret = cells.regret(self.grid.points, 1 / self.grid.points)
        rows = cells.rows(radius(cells.samples, regret), sign * extreme, sign, side)
        return extreme_means(rows, np.zeros(1))
