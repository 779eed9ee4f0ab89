"""Every undiscounted objective against brute force in exact fractions."""

import os
from fractions import Fraction
from functools import partial
from math import isnan

import numpy as np
import pytest

import certmdp as cm
from certmdp.solvers import known
from tests import oracle

MODELS = int(os.environ.get("CERTMDP_TEST_MODELS", "150"))


def draw(rng, kind):
    """Return rows, terminal states, the objective, and the exact value of any policy."""
    signed = [[-2, -1, 0, 0, 0, 1], [0, 0, -1], [0, 0, 0, 3], [-1, 1], None]
    options = [[0, 0, 0, 1, 2.5], [1e-3, 1e3]] if kind == "until" else signed
    rewards = options[rng.integers(len(options))]
    rows, terminal = oracle.random_model(
        rng, rewards=rewards, ending=0.5, widest=rng.integers(1, 4)
    )
    if kind in ("average", "total"):
        objective = cm.Average() if kind == "average" else cm.Total()
        return rows, terminal, objective, partial(getattr(oracle, kind), rows)
    target = {int(state) for state in rng.choice([row[2] for row in rows], rng.integers(1, 3))}
    objective = (cm.Reach if kind == "reach" else cm.Until)(target)
    return rows, terminal, objective, partial(getattr(oracle, kind), rows, target=target)


def best_defined(rows, value_of, minimize):
    """Return each state's best value, and the states where some policy's is undefined."""
    values = [value_of(policy) for policy in oracle.policies(rows)]
    choose, states = min if minimize else max, values[0]
    best = {s: choose((v[s] for v in values if v[s] == v[s]), default=np.nan) for s in states}
    return best, {s for s in states if any(isnan(v[s]) for v in values)}


@pytest.mark.filterwarnings("ignore::certmdp.ConvergenceWarning")
@pytest.mark.parametrize("how", ["by default", "in doubles alone", "in fractions", "out of time"])
@pytest.mark.parametrize("kind", ["average", "total", "reach", "until"])
def test_bounds_hold_the_optimum_and_the_value_of_the_policy(kind, how, monkeypatch):
    rng = np.random.default_rng([len(kind), ord(kind[0]), len(how)])
    if how == "in doubles alone":
        monkeypatch.setattr(known, "MOST_EXACT_TRANSITIONS", 0)
    if how == "in fractions":  # the oracle reads the doubles, so the solver must too
        monkeypatch.setattr("certmdp.model.fractions.repr", lambda x: x, raising=False)
    options = {"in fractions": {"exact": True}, "out of time": {"time_limit": 0}}.get(how, {})
    converged = []
    for _ in range(MODELS):
        rows, terminal, objective, value_of = draw(rng, kind)
        minimize = bool(rng.integers(2))
        best, undefined = best_defined(rows, value_of, minimize)
        undefined = {s for s in undefined if best[s] != (-np.inf if minimize else np.inf)}
        solve = partial(
            cm.solve, oracle.build(rows, terminal), objective, minimize=minimize, **options
        )
        try:
            solution = solve()
        except cm.InputError as refusal:
            is_close_call = how == "in doubles alone" and "double precision" in str(refusal)
            assert undefined or is_close_call, rows
            continue
        if undefined:
            assert how == "out of time", rows
            assert np.isinf([solution.at(state).upper for state in undefined]).all()
            continue
        assert oracle.contains(solution, best), rows
        assert oracle.contains(solution, value_of(solution.policy)), rows
        converged.append(solution.converged)
    assert len(converged) > MODELS / 2
    assert np.mean(converged) >= {"in doubles alone": 0.93, "out of time": 0}.get(how, 1)


@pytest.mark.parametrize("kind", ["average", "total", "reach", "until"])
def test_evaluate_bounds_a_randomised_policy(kind):
    rng = np.random.default_rng(len(kind))
    for _ in range(MODELS):
        rows, terminal, objective, value_of = draw(rng, kind)
        policy = {}
        for state, choices in oracle.laws(rows).items():
            played = rng.choice(list(choices), 4).tolist()
            policy[state] = {action: played.count(action) / 4 for action in played}
        exact = value_of(policy)
        evaluate = partial(cm.evaluate, oracle.build(rows, terminal), policy, objective)
        if any(map(isnan, exact.values())):
            with pytest.raises(cm.InputError, match="undefined"):
                evaluate()
        else:
            assert oracle.contains(evaluate(minimize=bool(rng.integers(2))), exact), rows


@pytest.mark.filterwarnings("ignore::certmdp.ConvergenceWarning")
@pytest.mark.parametrize("time_limit", [None, 0])
def test_horizon(time_limit):
    rng = np.random.default_rng(0)
    for _ in range(MODELS):
        rows, terminal = oracle.random_model(rng)
        mdp, minimize = oracle.build(rows, terminal), bool(rng.integers(2))
        objective = cm.Horizon(int(rng.integers(8)), rng.choice([1, 0.9, 0]))
        value_by = partial(oracle.horizon, rows, objective.steps, objective.discount)
        solution = cm.solve(mdp, objective, minimize=minimize, time_limit=time_limit)
        choose, policy = min if minimize else max, solution.policy
        played = value_by(lambda step, state, worth, policy=policy: worth[policy.at(step)[state]])
        assert oracle.contains(solution, value_by(lambda _, __, worth, f=choose: f(worth.values())))
        assert oracle.contains(solution, played)
        assert solution.converged or time_limit == 0
        for spelling in (policy, policy.table()):
            assert oracle.contains(cm.evaluate(mdp, spelling, objective), played)


def test_the_policy_is_unichain_in_a_communicating_model():
    rows = [
        (s, a, s if a == "stay" else (s + 1) % 4, 1.0, float(a == "stay"))
        for s in range(4)
        for a in ("stay", "on")
    ]
    for exact in (False, True):
        policy = cm.solve(oracle.build(rows), cm.Average(), exact=exact).policy
        assert list(policy.values()).count("stay") == 1


def test_gain_bias_and_action_values():
    P = np.array([[[0.75, 0.25]], [[0.5, 0.5]]])
    solution = cm.solve(cm.MDP.from_arrays(P, [0, 1]), cm.Average(), exact=True)
    assert solution.start.value == Fraction(1, 3)
    assert solution.bias == pytest.approx([-4 / 9, 8 / 9])
    assert solution.q == pytest.approx(solution.bias)


def test_the_bias_is_that_of_the_deviation_matrix():
    rng = np.random.default_rng(1)
    for _ in range(40):
        rows, terminal = oracle.random_model(rng, rewards=[-1, 0, 2], widest=2)
        rows = [(*row[:3], 1 / sum(o[:2] == row[:2] for o in rows), *row[4:]) for row in rows]
        solution = cm.solve(
            oracle.build(rows, terminal), cm.Average(), minimize=bool(rng.integers(2))
        )
        # The discounted value is gain / (1 - g) + bias, up to a term that vanishes with 1 - g.
        leak, gain = Fraction(1, 10**20), oracle.average(rows, solution.policy)
        value = oracle.discounted(rows, solution.policy, 1 - leak)
        expected = [float(value[state] - gain[state] / leak) for state in solution.states]
        assert solution.bias == pytest.approx(expected, abs=1e-7)


def test_exact_arithmetic_reads_numbers_as_typed(tmp_path):
    (path := tmp_path / "model.csv").write_text(
        "state,action,next_state,probability,reward\na,x,a,1/3,0.1\na,x,b,2/3,0.1\n"
    )
    mdp = cm.MDP.from_table(path, terminal="b")
    assert cm.solve(mdp, cm.Total(), exact=True).start == (Fraction(3, 20),) * 3
    assert cm.solve(mdp, cm.Discounted(0.9), exact=True).at("a").value == Fraction(1, 7)
    assert cm.solve(mdp, cm.Horizon(2), exact=True).table()["exact"].to_list() == ["2/15", "0"]


def test_exact_arithmetic_refuses_numbers_that_doubles_confuse():
    tiny = Fraction(1, 10**30)
    mdp = cm.MDP.from_function(lambda *_: [(0, tiny, 1), (1, 1 - tiny, 1)], [0], 0, terminal=[1])
    with pytest.raises(cm.InputError, match=r"too near 1\.0"):
        cm.solve(mdp, cm.Total(), exact=True)


def test_exact_arithmetic_refuses_a_cell_that_underflows(tmp_path):
    (path := tmp_path / "model.csv").write_text(
        "state,action,next_state,probability,reward\na,x,a,1,1e-400\n"
    )
    with pytest.raises(cm.InputError, match=r"too near 0\.0"):
        cm.solve(cm.read_model(path), cm.Discounted(0.9), exact=True)


def test_a_gain_too_small_for_doubles_is_classified_exactly():
    rows = [(0, 0, 1, 1.0, 0.1), (1, 0, 2, 1.0, 0.2), (2, 0, 0, 1.0, -0.3)]
    assert cm.solve(oracle.build(rows), cm.Total()).start.lower == np.inf  # as doubles, they gain
    with pytest.raises(cm.InputError, match="0, 1, 2: a run can cycle"):
        cm.solve(oracle.build(rows), cm.Total(), exact=True)


def test_action_values_with_targets_and_infinities():
    rows = [
        ("a", "go", "goal", 1.0, 2.0),
        ("a", "trap", "b", 1.0, 0.0),
        ("b", "stay", "b", 1.0, 0.0),
    ]
    mdp = oracle.build([*rows, ("goal", "back", "a", 1.0, 5.0)])
    assert cm.solve(mdp, cm.Until("goal"), minimize=True).q == pytest.approx([2, np.inf, np.inf, 0])
    assert cm.solve(mdp, cm.Reach("goal")).q == pytest.approx([1, 0, 0, 1])
    assert cm.solve(mdp, cm.Horizon(2)).q == pytest.approx([7, 0, 0, 7])


@pytest.mark.parametrize(
    ("objective", "message"),
    [
        (lambda: cm.Until("up"), "state 'down', action 0 pays -1.0"),
        (lambda: cm.Reach("upp"), "Did you mean 'up'"),
        (lambda: cm.Reach([]), "empty"),
        (lambda: cm.Horizon(2.5), "whole number"),
        (lambda: cm.Total(), "'fork'.*infinite gain"),
    ],
)
def test_refusals(objective, message):
    loops = [("up", 0, "up", 1.0, 1.0), ("down", 0, "down", 1.0, -1.0)]
    mdp = oracle.build([*loops, ("fork", 0, "up", 0.5, 0.0), ("fork", 0, "down", 0.5, 0.0)])
    with pytest.raises(cm.InputError, match=message):
        cm.solve(mdp, objective())
