"""Rounding rewards that never repeat, so that the tally of a long log stays small.

A reward moves at random to one of its two neighbours among a few points, keeping its mean. The
points include the grid of the declared range, over which `cells.Grid` splits each reward anyway.
So a step's expected share of each grid point stays what it was, and the martingales behind `radii`
are linear in those shares. The other points are quantiles, which spare the estimates much noise.
"""

import numpy as np
import polars as pl

from certmdp.offline.known import Known
from certmdp.offline.radii import GRID_POINTS

MOST_EXACT_STEPS = 250_000  # a tally with fewer entries keeps every reward
_QUANTILES = 9
_MOST_EXACT_REWARDS = 32  # of one pair
_LEAST_SPREAD = 1e-5  # relative; with less, the pair could still agree with a declared reward
_PAIR = (pl.col("state").cast(pl.Int64) * 2**32 + pl.col("action")).alias("pair")


class Rounding:
    """Rounds the later rewards of the pairs whose earlier ones have shown that they vary."""

    def __init__(self, known: Known | None) -> None:
        # Declared outcomes are told apart by their rewards.
        self._is_allowed = known is not None and known.support is None and known.tied is None
        self._declared = known.reward_range if known else None
        self._varied = pl.Series(dtype=pl.Int64)
        self._points = np.empty(0)

    @property
    def reward_range(self) -> tuple[float, float] | None:
        """The range that the rounding suits, once it has begun."""
        return (self._declared or (-np.inf, np.inf)) if len(self._points) else None

    def review(self, steps: pl.DataFrame) -> None:
        """Decide from the tally so far which pairs to round."""
        if not self._is_allowed or len(steps) <= MOST_EXACT_STEPS:
            return
        reward = pl.col("reward")
        paid = steps.lazy().select(_PAIR, reward).filter(reward.is_not_nan())
        varies = (reward.n_unique() > _MOST_EXACT_REWARDS) & (
            reward.max() - reward.min() > _LEAST_SPREAD * reward.abs().max()
        )
        paid = paid.filter(~pl.col("pair").is_in(self._varied.implode()))
        pairs = paid.group_by("pair").agg(varies=varies).filter("varies").collect()["pair"]
        self._varied = pl.concat([self._varied, pairs])
        if len(pairs) and not len(self._points):
            seen = paid.filter(pl.col("pair").is_in(pairs.implode())).collect()["reward"]
            grid = np.linspace(*self._declared, GRID_POINTS) if self._declared else np.empty(0)
            quantiles = np.quantile(seen.to_numpy(), np.linspace(0, 1, _QUANTILES))
            self._points = np.union1d(grid, quantiles)
            # The draws repeat for one source, and differ from source to source.
            self._random = np.random.default_rng(self._points.view(np.uint64))

    def applied(self, steps: pl.DataFrame) -> pl.DataFrame:
        """Rewards beyond the points stay, as do those of several steps: each would need a draw."""
        if not len(points := self._points):
            return steps
        due = _PAIR.is_in(self._varied.implode()) & (pl.col("count") == 1)
        due &= pl.col("reward").is_between(points[0], points[-1], closed="left")
        at = steps.select(due).to_series().arg_true().to_numpy()
        reward = steps["reward"].to_numpy(writable=True)
        below = np.searchsorted(points, reward[at], side="right") - 1
        rises = self._random.random(len(at)) * np.diff(points)[below] < reward[at] - points[below]
        reward[at] = points[below + rises]
        return steps.with_columns(reward=reward)
