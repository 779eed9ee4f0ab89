import numpy as np
import polars as pl
import pytest

import certmdp as cm
from certmdp.offline import rounding
from certmdp.offline.cells import Grid
from certmdp.offline.gathering import gather_evidence
from certmdp.tables import reading

ROWS, HALF = 40_000, cm.Discounted(0.5)
PAIRS = pl.DataFrame({"state": 0, "action": ["noisy", "fixed"], "reward": [None, 0.3]})
KNOWN = cm.Known(pairs=PAIRS, reward_range=(-1, 2), start=0)


@pytest.fixture
def steps(monkeypatch):
    monkeypatch.setattr(reading, "BATCH_ROWS", 2000)
    monkeypatch.setattr(rounding, "MOST_EXACT_STEPS", 500)
    random = np.random.default_rng(0)
    is_noisy, jitter = random.random(ROWS) < 0.99, 1e-8 * random.random(ROWS)
    reward = np.where(is_noisy, random.beta(2, 3, ROWS), 0.3 + jitter)
    action = np.where(is_noisy, "noisy", "fixed")
    return pl.DataFrame({"state": 0, "action": action, "next_state": 0, "reward": reward})


def test_rounding_keeps_the_tally_small_and_the_shares_of_the_grid(steps):
    exact, rounded = cm.read_log(steps), cm.read_log(steps, known=KNOWN)
    assert len(exact.counts) == len(rounded) == ROWS
    assert len(rounded.counts) < 2500
    evidences = [gather_evidence(log, KNOWN, HALF) for log in (exact, rounded)]
    before, after = (Grid(each).cells(each.count) for each in evidences)
    assert after.reward.tolist() == before.reward.tolist()
    assert np.all(np.abs(after.count - before.count) <= 4 * np.sqrt(before.count))
    learned = cm.learn(steps, HALF, known=KNOWN)
    assert learned.start.lower <= 0.4 / 0.5 <= learned.start.upper
    assert learned.start == pytest.approx(cm.learn(exact, HALF, known=KNOWN).start, abs=0.003)


def test_a_late_reward_outside_the_range_is_still_refused(steps):
    steps[ROWS - 1, "reward"], steps[ROWS - 1, "action"] = 2.001, "noisy"
    with pytest.raises(cm.InputError, match=r"paid 2\.001, outside"):
        cm.learn(steps, HALF, known=KNOWN)


@pytest.mark.parametrize("read_for", [KNOWN, cm.Known()])
def test_rounded_rewards_do_not_serve_another_range(steps, read_for):
    log = cm.read_log(steps, known=read_for)
    with pytest.raises(cm.InputError, match="rounded for another reward_range"):
        cm.learn(log, HALF, known=cm.Known(reward_range=(0, 1)))
