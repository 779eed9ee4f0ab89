"""How often the bounds miss, at delta = 1/2. Each design also runs with the mistake it catches."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from scipy.stats import binom

import certmdp as cm
from benchmarks.miss_rates import KNOWLEDGE, OBJECTIVES, trial
from certmdp.kernels.divergence import DivergenceRows
from certmdp.offline import radii
from certmdp.offline.cells import Cells, extreme_means
from certmdp.offline.guarantee import Guarantor
from certmdp.offline.radii import Budget

DELTA = 0.5


def watching_a_fair_coin():
    """Return the exact chance that the bounds ever miss, looking after each of 10,000 tosses."""
    # By symmetry, find for each n the fewest wins that lift the lower bound above 1/2.
    n = np.arange(1, 10_001)
    safe, fatal = n // 2, n + 1
    while (fatal - safe > 1).any():
        wins = np.where(fatal - safe > 1, (safe + fatal) // 2, safe)
        misses = coin_lower_bounds(wins, n) > 0.5
        safe, fatal = np.where(misses, safe, wins), np.where(misses, wins, fatal)
    alive = np.ones(1)
    for tosses, limit in zip(n, fatal, strict=True):
        alive = np.convolve(alive, [0.5, 0.5])
        alive[limit:] = alive[: tosses + 1 - limit] = 0
    return 1 - alive.sum()


def coin_lower_bounds(wins, n):
    row, reward = np.tile(n - 1, 2), np.repeat([0.0, 1.0], len(n))
    cells = Cells.tally(len(n), row, 0 * row, reward, np.append(n - wins, wins).astype(float))
    radius = Budget(DELTA, 1, 1, 0.0).for_every_policy(cells.samples, cells.regret(2, 0.5))
    return extreme_means(cells.rows(radius, np.zeros(len(n)), 1.0, 1.0), np.zeros(1))


def radius_for_a_fixed_length(monkeypatch):
    monkeypatch.setattr(Budget, "for_every_policy", lambda self, n, _: np.log(1 / self.share) / n)


def a_coin_that_rarely_loses():
    """Return the exact chance of a miss after 20 tosses that win with probability 0.99."""
    pairs = pl.DataFrame({"state": ["coin", "won", "lost"], "action": 0, "reward": [0, 1, 0]})
    known, rate = cm.Known(pairs=pairs, start="coin"), 0.0
    for wins in range(21):
        log = pl.DataFrame(
            {
                "state": ["coin", "coin", "won", "lost"],
                "action": 0,
                "next_state": ["won", "lost"] * 2,
                "count": [wins, 20 - wins, 10**12, 10**12],
            }
        )
        start = cm.learn(log, cm.Discounted(0.5), known=known, confidence=1 - DELTA).start
        rate += binom.pmf(wins, 20, 0.99) * (not start.lower <= 0.99 <= start.upper)
    return rate


def unseen_successors_ignored(monkeypatch):
    def facing(self, values):
        seen = self.successor[: self.choice_ptr[1]]
        return self._replace(favourite=int(seen[np.argmin(self.side * values[seen])]))

    monkeypatch.setattr(DivergenceRows, "facing", facing)


def a_thousand_coins():
    rng = np.random.default_rng(0)
    coins = pl.DataFrame({"state": np.arange(1000), "action": 0})
    known, misses = cm.Known(pairs=coins, reward_range=(0, 1), start=0), []
    for _ in range(20):
        wins = rng.binomial(20, 0.5, 1000)
        log = pl.concat(
            coins.with_columns(reward=reward, count=count, terminated=True, next_state=0)
            for reward, count in ((1, wins), (0, 20 - wins))
        )
        learned = cm.learn(log, cm.Discounted(0), known=known, confidence=1 - DELTA)
        misses.append(learned.lower.max() > 0.5 or learned.upper.min() < 0.5)
    return np.mean(misses)


def with_a_wrong_budget(monkeypatch, change):
    budget = Guarantor.budget.func
    monkeypatch.setattr(Guarantor, "budget", property(lambda self: change(budget(self))))


def no_union_over_states(monkeypatch):
    with_a_wrong_budget(monkeypatch, lambda budget: replace(budget, states=1, pairs=1))


def a_policy_fitted_to_a_fan():
    """A root leads to one of 1,000 leaves. Play the paying action at the leaves seen, only."""
    rng = np.random.default_rng(0)
    root, done = 1000, 1001
    leaves = [(leaf, action, action) for leaf in range(1000) for action in (0, 1)]
    pairs = pl.DataFrame([*leaves, (root, 0, 0)], ["state", "action", "reward"], orient="row")
    known, misses = cm.Known(pairs=pairs, terminal=done, start=root), []
    for _ in range(10):
        seen = rng.integers(1000, size=100).tolist()
        steps = [(root, 0, leaf) for leaf in seen] + [(leaf, 1, done) for leaf in seen]
        log = cm.read_log(pl.DataFrame(steps, ["state", "action", "next_state"], orient="row"))
        policy = {leaf: int(leaf in seen) for leaf in range(1001)}
        found = cm.evaluate(log, policy, cm.Discounted(0.5), known=known, confidence=1 - DELTA)
        misses.append(found.start.lower > 0.5 * len(set(seen)) / 1000)
    return np.mean(misses)


def no_union_over_policies(monkeypatch):
    with_a_wrong_budget(
        monkeypatch, lambda budget: replace(budget, states=budget.pairs, log_policies=0.0)
    )


@pytest.mark.parametrize(
    ("miss_rate", "right", "mistake"),
    [
        (watching_a_fair_coin, 0.13, radius_for_a_fixed_length),
        (a_coin_that_rarely_loses, 0, unseen_successors_ignored),
        (a_thousand_coins, 0, no_union_over_states),
        (a_policy_fitted_to_a_fan, 0, no_union_over_policies),
    ],
)
def test_coverage_holds_and_fails_with_the_mistake(monkeypatch, miss_rate, right, mistake):
    assert miss_rate() == pytest.approx(right, abs=0.01)
    mistake(monkeypatch)
    assert miss_rate() >= 0.74 > DELTA


@pytest.mark.parametrize("objective", OBJECTIVES)
def test_random_models_with_adaptive_loggers_catastrophes_and_repeated_looks(objective):
    results = [trial(objective, knowledge, seed) for seed, knowledge in enumerate(KNOWLEDGE)]
    assert sum(result.missed or result.practice_missed for result in results) <= 1
    assert not any(result.false_verdict for result in results)
    assert np.median([result.width for result in results]) < 0.5


@pytest.mark.parametrize("objective", OBJECTIVES)
def test_those_trials_notice_radii_that_are_too_small(objective, monkeypatch):
    monkeypatch.setattr(radii, "_per_sample", lambda nats, n: nats / 1000 / np.maximum(n, 1))
    assert any(trial(objective, "support", seed).missed for seed in range(3))
