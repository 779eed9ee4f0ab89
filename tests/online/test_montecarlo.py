import numpy as np
import pytest

import certmdp as cm
from tests.online.worlds import coin, model, uneven

POLICY = {"a": {"left": 0.5, "right": 0.5}, "b": "out"}


@pytest.mark.parametrize("visits", ["first", "every"])
@pytest.mark.parametrize("limit", [None, 4])
def test_intervals_cover_the_values(visits, limit):
    truth = cm.evaluate(uneven(), POLICY, cm.Discounted(0.8))
    agent, covered = cm.MonteCarlo(POLICY, discount=0.8, visits=visits), []
    for seed in range(12):
        run = cm.train(uneven(), agent, steps=100, seed=seed, max_episode_steps=limit)
        for table, values in ((run.v_table(), truth.value), (run.q_table(), truth.q)):
            low, high = table.select("low", "high").to_numpy().T
            covered += list((low <= values + 1e-6) & (high >= values - 1e-6))
    assert np.mean(covered) >= 0.93


@pytest.mark.parametrize("visits", ["first", "every"])
def test_estimates_converge(visits):
    truth = cm.evaluate(uneven(), POLICY, cm.Total())
    run = cm.train(uneven(), cm.MonteCarlo(POLICY, visits=visits), steps=10**5)
    assert run.v == pytest.approx(truth.value, abs=0.05)
    assert run.q == pytest.approx(truth.q, abs=0.05)


def test_first_and_every_visit_on_known_episodes():
    for visits, mean, squares in (("first", 2, 2), ("every", 7 / 4, 2 * 0.75**2)):
        stepper = cm.MonteCarlo(visits=visits).start(coin())
        for terminated in [False, False, True, True] * 500:  # returns 3, 2, 1, and then 1
            stepper.observe("s", "go", 1, "s", terminated)
        _, low, value, high, episodes = stepper.v_table().row(0)
        assert (value, episodes) == (mean, 1000)
        margin = 1.96 * np.sqrt(500 * squares) / (1000 if visits == "first" else 2000)
        assert (low, high) == pytest.approx((mean - margin, mean + margin), abs=0.001)


def test_a_truncated_episode_may_go_on():
    loop = model(("s", "go", "s", 1.0, 1.0))
    halving = cm.train(loop, cm.MonteCarlo(discount=0.5), steps=100, max_episode_steps=2)
    assert halving.v_table().row(0) == pytest.approx(("s", 1.5, 2.0, 2.0, 50), abs=0.03)
    endless = cm.train(loop, cm.MonteCarlo(), steps=100, max_episode_steps=2)
    assert endless.v_table()["high"][0] == np.inf
    assert np.isnan(endless.v[0])


@pytest.mark.parametrize(
    "settings", [{"visits": "last"}, {"confidence": 1}, {"discount": 2}, {"return_range": (1, 0)}]
)
def test_refusals(settings):
    with pytest.raises(cm.InputError, match=next(iter(settings))):
        cm.MonteCarlo(**settings)
