"""`compare` and `tolerable_error` against brute force in fractions."""

import os
from dataclasses import replace
from fractions import Fraction
from functools import partial
from math import inf

import numpy as np
import pytest

import certmdp as cm
from certmdp.kernels.arrays import indices
from certmdp.theory import distances, robustness_bound, tolerance
from tests import oracle

MODELS = int(os.environ.get("CERTMDP_TEST_MODELS", "25"))
KINDS = ["ratio", "relative", "absolute", "l1", "kl"]


def perturbed(rng, rows, leaks=False):
    """Return the rows shuffled, with other chances and perhaps other rewards and successors."""
    size = rng.choice([1e-15, 1e-3, 0.3, 2])
    weights = [row[3] * np.exp(size * rng.choice([-1, 1])) for row in rows]
    scale = 1 + size * rng.choice([0, 0, 0.1])
    changed = []
    for row, weight in zip(rows, weights, strict=True):
        total = sum(w for w, other in zip(weights, rows, strict=True) if other[:2] == row[:2])
        changed.append(
            (*row[:3], weight / total, row[4] * scale, row[5] ^ (leaks and weight < 0.3))
        )
    return [changed[at] for at in rng.permutation(len(rows))]


def apart(x, y):
    return 0 if x == y else abs(x - y)


def holds(bounds, exact):
    return bounds.lower <= exact <= bounds.upper and bounds.lower <= bounds.value <= bounds.upper


@pytest.mark.parametrize("kind", ["discounted", "average", "total", "reach", "until"])
def test_every_bound_holds(kind):
    rng, finite = np.random.default_rng(len(kind)), 0
    for _ in range(MODELS):
        rewards = {"until": [0, 1, 2], "total": [[0, 1, 2], [0, -3]][rng.integers(2)]}
        rows, terminal = oracle.random_model(
            rng, most_states=3, rewards=rewards.get(kind, [5, 6]), ending=0.5
        )
        other, target = perturbed(rng, rows, rng.random() < 0.2), {rows[-1][2]}
        objective, value_of = oracle.objective(kind, 0.9, target)
        minimize = bool(rng.integers(2))
        a, b = (oracle.build(each, terminal) for each in (rows, other))
        result = cm.compare(a, b, objective, minimize=minimize)
        u, v = (oracle.optimum(each, partial(value_of, each), minimize) for each in (rows, other))
        gap = max(apart(u[state], v[state]) for state in a.states)
        assert gap <= result.guaranteed_gap, (rows, other)
        assert holds(result.actual_gap, gap)
        assert holds(result.start_gap, apart(u[0], v[0]))
        for loss, best, played in [
            (result.first_policy_loss, v, value_of(other, result.first.policy)),
            (result.second_policy_loss, u, value_of(rows, result.second.policy)),
        ]:
            assert holds(loss.worst, max(apart(best[state], played[state]) for state in a.states))
            assert holds(loss.start, apart(best[0], played[0]))
        finite += result.guaranteed_gap < inf
    assert finite > MODELS / 2


def test_the_plain_bound_holds_for_every_policy_if_ending_counts_as_a_state():
    rng = np.random.default_rng(0)
    for _ in range(MODELS):
        rows, terminal = oracle.random_model(rng, most_states=3, rewards=[5], ending=0.7)
        other = perturbed(rng, rows)
        far = distances(oracle.build(rows, terminal), oracle.build(other, terminal))
        ends = bool(terminal) or any(row[5] for row in rows)
        bound = partial(
            robustness_bound,
            states=len(oracle.laws(rows)) + ends,
            ratio=far.ratio,
            reward_span=5 * ends,
            reward_error=far.reward,
        )
        for policy in oracle.policies(rows)[:4]:
            u, v = (oracle.average(each, policy) for each in (rows, other))
            assert max(abs(u[s] - v[s]) for s in u) <= bound()
            u, v = (oracle.discounted(each, policy, 0.75) for each in (rows, other))
            assert max(abs(u[s] - v[s]) for s in u) / 4 <= bound(discount=0.75)


def test_horizon():
    rng = np.random.default_rng(0)
    for _ in range(MODELS):
        rows, terminal = oracle.random_model(rng, most_states=3, rewards=[5, 6])
        other, steps = perturbed(rng, rows, rng.random() < 0.5), int(rng.integers(6))
        discount = rng.choice([0, 0.5, 1])
        a, b = (oracle.build(each, terminal) for each in (rows, other))
        result = cm.compare(a, b, cm.Horizon(steps, discount))
        u, v = (
            oracle.horizon(each, steps, float(discount), lambda _, __, worth: max(worth.values()))
            for each in (rows, other)
        )
        gap = max(abs(u[state] - v[state]) for state in a.states)
        assert gap <= result.guaranteed_gap < inf
        assert holds(result.actual_gap, gap)


def test_the_bounds_are_attained():
    a, b = (
        cm.MDP.from_arrays(np.array([[[1 - p, p]], [[q, 1 - q]]]), [0, 1])
        for p, q in [(0.25, 0.5), (0.5, 0.25)]
    )
    result = cm.compare(a, b, cm.Average())
    assert (result.guaranteed_gap, result.actual_gap.value) == pytest.approx((1 / 3, 1 / 3))
    a, b = (oracle.build([(0, 0, 1, p, 0), (0, 0, 2, 1 - p, 0)], [1, 2]) for p in (1 / 3, 2 / 3))
    result = cm.compare(a, b, cm.Reach(1))
    assert (result.guaranteed_gap, result.actual_gap.value) == pytest.approx((1 / 3, 1 / 3))
    a, b = (oracle.build([(0, 0, 1, p, 1), (0, 0, 0, 1 - p, 1)], [1]) for p in (0.5, 0.25))
    result = cm.compare(a, b, cm.Until(1))
    assert (result.guaranteed_gap, result.actual_gap.value) == pytest.approx((2, 2), rel=1e-5)


def test_where_an_episode_ends_matters_to_reach():
    a = oracle.build([(0, 0, 2, 1.0, 0, True), (1, *[None] * 5)], [2])
    b = oracle.build([(0, 0, 1, 1.0, 0, True), (2, *[None] * 5)], [1])
    assert cm.compare(a, b, cm.Total()).guaranteed_gap == 0
    result = cm.compare(a, b, cm.Reach(1))
    assert (result.differing, result.guaranteed_gap, result.actual_gap.value) == ((0, 0, 1), inf, 1)


def test_a_named_target_may_differ():
    a, b = (replace(bet(), state_sets={"goal": indices([state])}) for state in (1, 2))
    assert cm.compare(a, b, cm.Reach("goal")).guaranteed_gap == inf


def bet(safe=0.4):
    rows = [("s", "bet", "won", 0.5, 1.0), ("s", "bet", "lost", 0.5, 0.0)]
    return oracle.build([*rows, ("s", "pass", "lost", 1.0, safe)], ["won", "lost"])


@pytest.mark.parametrize(
    ("other", "message"),
    [
        (lambda: cm.examples.forest(), "first model has the state 's', and the second does not"),
        (lambda: bet().ending_at("s"), "first model has state 's', action 'bet'"),
        (lambda: bet().within(l1=0.1), r"mdp\.nominal"),
    ],
)
def test_models_that_do_not_match(other, message):
    with pytest.raises(cm.InputError, match=message):
        cm.compare(bet(), other(), cm.Total())


@pytest.mark.parametrize(
    ("kind", "exact"),
    [("ratio", 0.25), ("relative", 0.2), ("absolute", 0.1), ("l1", 0.2), ("kl", -np.log(0.96) / 2)],
)
def test_tolerable_error_is_safe_and_sharp(kind, exact):
    """Passing pays 0.4, so it loses 0.2 once the bet wins with probability 0.6."""
    radius = cm.tolerable_error(bet(), {"s": "pass"}, cm.Discounted(0.5), loss=0.2, kind=kind)
    assert 0.998 * exact <= radius <= exact


def test_tolerable_error_when_minimising():
    radius = cm.tolerable_error(
        bet(0.6), {"s": "pass"}, cm.Total(), loss=0.2, kind="absolute", minimize=True
    )
    assert 0.0998 <= radius <= 0.1


@pytest.mark.parametrize("kind", KINDS)
def test_no_error_hurts_a_dominant_policy(kind):
    assert cm.tolerable_error(bet(2), {"s": "pass"}, cm.Total(), loss=0.01, kind=kind) == inf


def test_a_policy_that_is_too_poor_already():
    with pytest.raises(cm.InputError, match=r"already loses 0\.1 in the model as given"):
        cm.tolerable_error(bet(), {"s": "pass"}, cm.Total(), loss=0.05)
    with pytest.raises(cm.InputError, match="kind is 'l2'"):
        cm.tolerable_error(bet(), {"s": "pass"}, cm.Total(), loss=1, kind="l2")


@pytest.mark.parametrize("kind", KINDS)
def test_robust_solves_confirm_the_radius_from_the_robustness_bound(kind):
    rng = np.random.default_rng(0)
    for _ in range(MODELS // 2):
        rows, terminal = oracle.random_model(rng, most_states=2, rewards=[5, 6])
        mdp, objective = oracle.build(rows, terminal), cm.Discounted(rng.choice([0, 0.5, 0.9]))
        radius = min(tolerance._by_robustness(mdp, objective, 0.1, kind), 10)
        exact = oracle.optimum(rows, partial(oracle.discounted, rows, discount=objective.discount))
        for nature in ("for", "against"):
            lower, _, upper = cm.solve(mdp.within(**{kind: radius}), objective, nature=nature).start
            assert max(lower - exact[0], exact[0] - upper) <= Fraction(1, 10)
