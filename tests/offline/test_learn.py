import numpy as np
import polars as pl
import pytest

import certmdp as cm
from certmdp.kernels.arrays import offsets
from certmdp.offline.cells import Grid
from certmdp.offline.gathering import gather_evidence
from certmdp.offline.radii import Budget, coding_regret
from tests.kernels.test_divergence import extreme_mean

NINE_TENTHS = cm.Discounted(0.9)
TWO_STATES = pl.DataFrame(
    {
        "state": [0, 0, 0, 0, 1, 1, 1, 1],
        "action": [0, 0, 1, 1] * 2,
        "next_state": [0, 1] * 4,
        "count": [90, 10, 40, 60, 20, 80, 50, 50],
        "reward": [0.2, 0.2, 0, 0, 1, 1, 0.5, 0.5],
    }
)


def regret(counts, outcomes, prior):
    return coding_regret(
        offsets([len(counts)]), np.array(counts, float), outcomes, prior, np.zeros(1)
    )


def bounds_of_one_pair(counts, worths, prior):
    n = np.array([sum(counts)], float)
    budget, coding = Budget(0.05, 1, 1, 0.0), regret(counts, len(counts), prior)
    lower, upper = budget.for_every_policy(n, coding), budget.for_the_optimum(n, coding)
    return extreme_mean(counts, worths, 0, lower[0])[0], extreme_mean(
        counts, worths, 1, upper[0], -1.0
    )[1]


def test_coding_regret():
    assert regret([3, 7], 2, 1 / 2) == pytest.approx(1.405162, abs=1e-6)
    assert regret([5, 3, 2], 50, 1 / 50) == pytest.approx(12.581810, abs=1e-6)


def test_a_coin():
    log = pl.DataFrame(
        {"state": "coin", "action": 0, "next_state": ["won", "lost"], "count": [70, 30]}
    )
    known = cm.Known(pairs=log, support=log, terminal=["won", "lost"], start="coin")
    lower, estimate, upper = cm.learn(log, cm.Reach("won"), known=known).start
    assert (lower, estimate, upper) == pytest.approx((0.521140, 0.7, 0.844935), abs=1e-6)


def test_random_rewards_are_split_over_the_grid():
    frame = pl.DataFrame({"reward": [0.1, 0.4, 0.4, 0.9] * 25})
    log = cm.read_log(frame.with_columns(state=0, action=0, terminated=True))
    evidence = gather_evidence(log, cm.Known(reward_range=(0, 1)), NINE_TENTHS)
    cells = Grid(evidence, points=3).cells(evidence.count)
    assert cells.count == pytest.approx([30, 50, 20])
    bounds = bounds_of_one_pair(cells.count, cells.reward, 1 / 3)
    assert bounds == pytest.approx((0.321990, 0.582852), abs=1e-6)


def test_two_states_with_known_rewards():
    learned = cm.learn(TWO_STATES, NINE_TENTHS, known=cm.Known(pairs=TWO_STATES, start=0))
    assert learned.policy == {0: 1, 1: 0}
    assert learned.lower == pytest.approx([4.46643, 5.70346], abs=1e-4)
    assert learned.upper == pytest.approx([8.04768, 9.20139], abs=1e-4)
    assert learned.start == learned.at(0)
    assert learned.model.transition(0, 1) == {0: 0.4, 1: 0.6}
    assert learned.table()["samples"].to_list() == [100, 100]
    assert "support" in learned.advice


def test_two_states_by_their_average_reward():
    learned = cm.learn(TWO_STATES, cm.Average(), known=cm.Known(pairs=TWO_STATES, start=0))
    assert (learned.start.lower, learned.start.upper) == pytest.approx(
        (0.509693, 0.909724), abs=1e-4
    )
    assert learned.start.value == pytest.approx(0.75, abs=1e-4)


def test_minimising_costs_mirrors_maximising_rewards():
    costs = TWO_STATES.with_columns(-pl.col("reward"))
    most = cm.learn(TWO_STATES, NINE_TENTHS, known=cm.Known(reward_range=(0, 1)))
    least = cm.learn(costs, NINE_TENTHS, known=cm.Known(reward_range=(-1, 0)), minimize=True)
    assert least.policy == most.policy
    assert least.start == pytest.approx([-x for x in reversed(most.start)])
    assert least.lower == pytest.approx(-most.upper)
    assert least.q == pytest.approx(-most.q)
    assert least.model.reward(1, 0) == -1


def test_each_declaration_narrows_the_bounds_and_the_advice_names_the_next():
    declarations = [
        ({}, "reward_range"),
        ({"reward_range": (0, 1)}, "pairs"),
        ({"reward_range": (0, 1), "max_states": 2}, "pairs"),
        ({"reward_range": (0, 1), "pairs": TWO_STATES.drop("reward"), "start": 0}, "reward"),
        ({"pairs": TWO_STATES}, "start"),
    ]
    widths = []
    for declared, advised in declarations:
        learned = cm.learn(TWO_STATES, NINE_TENTHS, known=cm.Known(**declared))
        assert learned.policy == {0: 1, 1: 0}
        assert learned.value == pytest.approx([6.585, 7.805], abs=0.05)
        assert advised in learned.advice
        assert learned.converged
        widths.append(learned.upper[0] - learned.lower[0])
    assert widths[0] == np.inf
    assert widths == sorted(set(widths), reverse=True)


def test_an_action_that_was_never_logged_is_not_chosen_over_one_that_was():
    log = pl.DataFrame({"state": ["a"], "action": ["pay"], "next_state": ["a"]})
    pairs = pl.DataFrame({"state": "a", "action": ["free", "pay"], "reward": [0, -5]})
    learned = cm.learn(log, NINE_TENTHS, known=cm.Known(pairs=pairs))
    assert learned.policy == {"a": "pay"}
    assert learned.start.lower <= -50
    assert learned.start.upper >= 0


def test_the_estimate_is_not_flattered_by_the_choice_among_equal_actions():
    rng = np.random.default_rng(0)
    estimates, plug_ins = [], []
    for _ in range(20):
        log = pl.DataFrame({"action": np.repeat(range(30), 20), "reward": rng.random(600)})
        learned = cm.learn(log.with_columns(state=0, next_state=0), cm.Discounted(0))
        estimates.append(learned.start.value)
        plug_ins.append(learned.model.reward(0, learned.policy[0]))
    assert np.mean(estimates) == pytest.approx(0.5, abs=0.04)
    assert np.mean(plug_ins) > 0.6


def test_the_order_of_rows_does_not_matter():
    first, second = (cm.learn(log, NINE_TENTHS) for log in (TWO_STATES, TWO_STATES.reverse()))
    assert first.table().equals(second.table())


def test_the_real_bus_log(shared):
    log = cm.read_log(shared / "rust_bus" / "bus_panel.csv", state="mileage_bin", episode="bus")
    known = cm.Known(pairs=shared / "rust_bus" / "costs.csv", start=0)
    with pytest.warns(cm.AssumptionWarning, match="not (Markov|stationary)"):
        start = cm.learn(log, cm.Discounted(0.99), known=known).start
    assert (start.lower, start.upper) == pytest.approx((-18, -2.2), abs=0.05)


@pytest.mark.parametrize(
    ("declared", "message"),
    [
        ({"pairs": TWO_STATES.head(4)}, "row 4: the state 1 is not in the pairs frame"),
        ({"pairs": TWO_STATES.head(6)}, "row 6: state 1 has no action 1"),
        ({"pairs": TWO_STATES.with_columns(reward=0.2)}, "row 2: state 0, action 1 paid 0.0"),
        ({"pairs": TWO_STATES.with_columns(reward="count")}, "row 1.*another reward"),
        ({"pairs": TWO_STATES, "reward_range": (0, 0.5)}, "pairs frame, row 4.*outside"),
        ({"reward_range": (0, 0.5)}, "log frame, row 4.*outside the declared range"),
        ({"reward_range": (1, 0)}, "reward_range"),
        ({"terminal": [1]}, "row 4.*terminal"),
        ({"start": 5}, "no state 5"),
        ({"max_states": 1}, "Raise max_states"),
    ],
)
def test_a_log_that_contradicts_a_declaration_is_refused(declared, message):
    with pytest.raises(cm.InputError, match=message):
        cm.learn(TWO_STATES, NINE_TENTHS, known=cm.Known(**declared))


def test_rewards_must_come_from_somewhere():
    with pytest.raises(cm.InputError, match=r"row 0.*has no reward"):
        cm.learn(TWO_STATES.drop("reward"), NINE_TENTHS)


def test_a_confidence_in_per_cent_is_refused():
    with pytest.raises(cm.InputError, match=r"0\.95"):
        cm.learn(TWO_STATES, NINE_TENTHS, confidence=95)
