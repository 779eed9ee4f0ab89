from itertools import permutations

import numpy as np
import polars as pl
import pytest

import certmdp as cm
from certmdp.offline import dependence
from certmdp.offline.dependence import check_log
from tests.conftest import ROOT


def verdicts(log):
    return {check.name: check.passed for check in check_log(log)}


def simulate(seed, states, actions, steps, logger, reach=3):
    """Walk a ring of states. Nearby successors make an outcome sway the next contexts the most."""
    rng = np.random.default_rng(seed)
    thresholds = rng.dirichlet(np.ones(reach), (states, actions)).cumsum(-1)[..., :-1].tolist()
    chance = rng.uniform(0.3, 0.9, (states, actions)).tolist()
    wins, plays = ([[1] * actions for _ in range(states)] for _ in range(2))
    habit, state, rows = [0] * states, 0, []
    for move, luck, whim in rng.random((steps, 3)).tolist():
        if logger == "random":
            habit[state] = int(whim**2 * actions)
        elif logger == "greedy":
            habit[state] = max(range(actions), key=lambda a: wins[state][a] / plays[state][a])
        action = habit[state]
        shift = sum(move > threshold for threshold in thresholds[state][action])
        reached, won = (state + shift - 1) % states, int(luck < chance[state][action])
        rows.append((state, action, reached, won))
        wins[state][action] += won
        plays[state][action] += 1
        if logger == "lose-shift":
            habit[state] = (action + 1 - won) % actions
        elif logger == "move-shift":
            habit[state] = (action + (reached != state)) % actions
        state = reached
    return pl.DataFrame(rows, ["state", "action", "next_state", "reward"], orient="row")


LOGGERS = ["random", "greedy", "lose-shift", "move-shift"]


def test_moments_are_those_over_all_shufflings():
    context, outcome = [0, 0, 0, 1, 1, 2, 2], [0, 0, 0, 0, 1, 1, 2]
    shuffles = sorted(set(permutations(outcome)))
    rows = [
        (at, 0, *cell, 1.0)
        for at, order in enumerate(shuffles)
        for cell in zip(context, order, strict=True)
    ]
    steps = pl.DataFrame(rows, ["state", "action", "context", "outcome", "count"], orient="row")
    tables = dependence.table_statistics(dependence._cells(steps))
    assert tables["mean"].to_numpy() == pytest.approx(tables["statistic"].mean())
    assert tables["variance"].to_numpy() == pytest.approx(tables["statistic"].var(ddof=0))


@pytest.mark.parametrize("logger", LOGGERS)
def test_sparse_tables_raise_no_alarm(logger):
    log = cm.read_log(simulate(0, 700, 25, 150_000, logger, reach=5))
    assert all(check.p_value > 0.1 for check in check_log(log))


@pytest.mark.parametrize("logger", LOGGERS)
def test_false_alarms_are_rare(logger):
    # At ten times the level of the tests, so that few runs say much about their tail.
    shapes = [(3, 2, 300), (30, 5, 3000)] * 5
    logs = [cm.read_log(simulate(seed, *shape, logger)) for seed, shape in enumerate(shapes)]
    assert min(check.p_value or 1 for log in logs for check in check_log(log)) > 0.1


def test_a_hidden_part_of_the_state_is_named():
    moves = np.cumsum(np.random.default_rng(0).random(4000) < 0.2) % 2  # moves come in runs
    state = np.cumsum(moves) % 2
    markov, stationary = check_log(cm.read_log(pl.DataFrame({"state": state, "action": "go"})))
    assert (markov.passed, stationary.passed) == (False, True)
    assert "'go' in state" in markov.message
    assert "bounds may not hold" in markov.message


def test_a_change_between_files_is_named():
    early, late = (
        pl.DataFrame({"state": "a", "action": "x", "next_state": "a", "reward": rewards * 100})
        for rewards in ([0, 0, 0, 1], [0, 1, 1, 1])
    )
    message = check_log(cm.read_log([early, late]))[1].message
    assert (
        "'x' in state 'a' paid 1 in 75.0% of 400 steps late in the log, but in 25.0% of 400"
        in message
    )


def test_a_drifting_mean_reward_is_caught_by_time_in_shuffled_rows():
    steps = simulate(0, 5, 2, 5000, "random").with_row_index("time")
    noise = pl.Series(np.random.default_rng(0).normal(size=len(steps)))
    for drift, passed in [(0, True), (1, False)]:
        drifting = steps.with_columns(reward=noise + drift * pl.col("time") / len(steps))
        log = cm.read_log(drifting.sample(fraction=1, shuffle=True, seed=0))
        assert verdicts(log) == {"markov": True, "stationary": passed}


def test_rows_out_of_sequence_cannot_tell():
    steps = simulate(0, 5, 2, 2000, "random")
    shuffled = steps.sample(fraction=1, shuffle=True, seed=0)
    for rows in [shuffled, steps.sort(pl.all()), cm.read_log(steps).table(), steps.head(3)]:
        assert [check[1:3] for check in check_log(cm.read_log(rows))] == [(None, None)] * 2


def test_the_example_passes():
    log = cm.read_log(ROOT / "examples" / "maintenance_log.csv", episode="pump", time="week")
    assert verdicts(log) == {"markov": True, "stationary": True}


def test_the_bus_log_is_not_markov(shared):
    log = cm.read_log(shared / "rust_bus" / "bus_panel.csv", state="mileage_bin", episode="bus")
    assert verdicts(log)["markov"] is False


def test_a_failed_check_warns_a_caller_who_prints_nothing():
    walk = np.tile([0, 1, 0, 2], 100)
    log = cm.read_log(pl.DataFrame({"state": walk, "action": 0, "reward": 0.0}))
    with pytest.warns(cm.AssumptionWarning, match="not Markov") as caught:
        cm.learn(log, cm.Discounted(0.5))
    assert caught[0].filename == __file__
    with pytest.warns(cm.AssumptionWarning, match="not Markov"):
        cm.evaluate(log, {0: 0, 1: 0, 2: 0}, cm.Discounted(0.5))
