"""Uncertain models against enumeration of nature's corner choices, in exact fractions."""

import os
from fractions import Fraction
from functools import partial
from itertools import permutations, product

import numpy as np
import pytest

import certmdp as cm
from benchmarks.families import FAMILIES
from tests import oracle

MODELS = int(os.environ.get("CERTMDP_TEST_MODELS", "40"))
KINDS = ["discounted", "average", "total", "reach", "until"]


def corners(chances, kind, radius):
    """Return the vertices of the set around one row."""
    radius, found = Fraction(radius), set()
    for order in permutations(range(len(chances))):
        low, high = {
            "relative": ([p * (1 - radius) for p in chances], [p * (1 + radius) for p in chances]),
            "absolute": ([p - radius for p in chances], [p + radius for p in chances]),
            "ratio": ([p / (1 + radius) for p in chances], [p * (1 + radius) for p in chances]),
            "l1": (
                [0] * len(chances),
                [p + radius / 2 * (i == order[0]) for i, p in enumerate(chances)],
            ),
        }[kind]
        q = [max(end, 0) for end in low]
        for outcome in order:
            q[outcome] += min(high[outcome] - q[outcome], 1 - sum(q))
        found.add(tuple(q))
    return sorted(found)


def distinct_outcomes(rng, rewards):
    rows, terminal = oracle.random_model(rng, most_states=3, rewards=rewards, ending=0.5)
    rows = list({(*row[:3], *row[4:]): row for row in rows if row[1] < 2}.values())
    weights = rng.integers(1, 5, len(rows)).tolist()
    sums = {
        row[:2]: sum(w for w, other in zip(weights, rows, strict=True) if other[:2] == row[:2])
        for row in rows
    }
    rows = [(*row[:3], w / sums[row[:2]], *row[4:]) for w, row in zip(weights, rows, strict=True)]
    return rows, [state for state in terminal if any(row[2] == state for row in rows)]


def against_every_nature(rows, sets, policy, value_of, choose):
    model = oracle.laws(rows)
    pairs = [
        (s, a) for s in model for a in (policy[s] if isinstance(policy[s], dict) else [policy[s]])
    ]
    values = []
    for choice in product(*(corners([o[1] for o in model[s][a]], *sets) for s, a in pairs)):
        chosen = [
            (s, a, t, q, r, ends)
            for (s, a), row in zip(pairs, choice, strict=True)
            for (t, _, r, ends), q in zip(model[s][a], row, strict=True)
            if q
        ]
        # An unplayed row keeps every successor known to the oracle.
        values.append(
            value_of([*chosen, *((s, "unplayed", t, 1, 0, False) for s, _, t, *_ in rows)], policy)
        )
    return {state: choose(each[state] for each in values) for state in values[0]}


def question(rng, kind):
    rewards = [[0, 1, 2], [0, -1, -3]][rng.integers(2) * (kind != "until")]
    rows, terminal = distinct_outcomes(rng, [-2, 0, 1] if kind in KINDS[:2] else rewards)
    target = {rows[rng.integers(len(rows))][2]}
    objective, value_of = oracle.objective(kind, 0.99, target)
    return rows, terminal, objective, value_of


@pytest.mark.filterwarnings("ignore::certmdp.ConvergenceWarning")
@pytest.mark.parametrize("may_vanish", [False, True])
@pytest.mark.parametrize("kind", KINDS)
def test_bounds_hold_the_robust_optimum_and_the_robust_value_of_the_policy(kind, may_vanish):
    rng = np.random.default_rng([KINDS.index(kind), may_vanish])
    options = (
        [("absolute", 0.45), ("l1", 0.9), ("relative", 1.0)]
        if may_vanish
        else [("relative", 0.3), ("ratio", 2.0), ("absolute", 0.05), ("l1", 0.1)]
    )
    converged = []
    for _ in range(MODELS):
        rows, terminal, objective, value_of = question(rng, kind)
        sets, (minimize, helps) = options[rng.integers(len(options))], rng.integers(2, size=2) == 1
        nature = {"minimize": minimize, "nature": "for" if helps else "against"}
        robust = partial(
            against_every_nature,
            rows,
            sets,
            value_of=value_of,
            choose=min if minimize == helps else max,
        )
        mdp = oracle.build(rows, terminal).within(**dict([sets]))
        solution = cm.solve(mdp, objective, **nature)
        assert oracle.contains(solution, oracle.optimum(rows, robust, minimize)), (
            rows,
            sets,
            nature,
        )
        assert oracle.contains(solution, robust(solution.policy)), (rows, sets, nature)
        converged.append(solution.converged)
        if kind == "discounted" or not may_vanish:
            attained = cm.evaluate(solution.model, solution.policy, objective)
            assert attained.value == pytest.approx(solution.value, rel=1e-5, abs=1e-5), (
                rows,
                sets,
                nature,
            )
        if len(rows) <= 7:
            policy = {
                s: dict.fromkeys(choices, 1 / len(choices))
                for s, choices in oracle.laws(rows).items()
            }
            assert oracle.contains(cm.evaluate(mdp, policy, objective, **nature), robust(policy))
    # Undiscounted bounds need not close where outcomes may vanish, but they must not be vacuous.
    assert np.mean(converged) >= (1 / 3 if may_vanish and kind != "discounted" else 1)


@pytest.mark.parametrize("sets", [("absolute", 0.45), ("l1", 0.3)])
def test_horizon(sets):
    rng = np.random.default_rng(0)
    for _ in range(MODELS):
        rows, terminal = distinct_outcomes(rng, [-2, 0, 1])
        model, values = oracle.laws(rows), dict.fromkeys(range(4), 0)
        for _ in range(5):
            values = values | {
                state: max(
                    min(
                        sum(
                            q * (r + (not ends) * values[t])
                            for q, (t, _, r, ends) in zip(row, law, strict=True)
                        )
                        for row in corners([o[1] for o in law], *sets)
                    )
                    for law in choices.values()
                )
                for state, choices in model.items()
            }
        mdp = oracle.build(rows, terminal).within(**dict([sets]))
        assert oracle.contains(cm.solve(mdp, cm.Horizon(5)), values)


def test_a_kl_ball_keeps_the_support_and_is_centred_on_the_nominal_row():
    rows = [
        ("coin", 0, "won", 0.7, 1.0),
        ("coin", 0, "lost", 0.3, 0.0),
        ("trap", 0, "trap", 1.0, -9.0),
    ]
    solution = cm.solve(oracle.build(rows, ["won", "lost"]).within(kl=0.1), cm.Discounted(0.9))
    assert solution.start.value == pytest.approx(0.478972, abs=1e-6)
    assert solution.model.transition("coin", 0)["won"] == pytest.approx(0.478972, abs=1e-6)


def test_repeated_outcomes_share_one_allowance():
    rows = [*[(0, 0, 1, 0.125, 1.0)] * 4, *[(0, 0, 2, 0.25, 0.0)] * 2]
    assert cm.solve(
        oracle.build(rows, [1, 2]).within(absolute=0.1), cm.Total()
    ).start.value == pytest.approx(0.4)


def test_average_closes_with_vanishing_outcomes_if_the_model_always_communicates():
    P = np.array([[[0.1, 0.9], [1, 0]], [[0.9, 0.1], [1, 0]]])
    solution = cm.solve(cm.MDP.from_arrays(P, [0, 1]).within(absolute=0.2), cm.Average())
    assert solution.start.value == pytest.approx(0.7 / 1.7, abs=2e-6)


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("sets", [{"relative": 0.2}, {"kl": 0.02}, {"l1": 0.3}])
def test_the_families_converge_and_natures_model_attains_the_value(family, sets):
    uncertain, objective = (
        cm.MDP.from_csr(*FAMILIES[family](144, 0)).within(**sets),
        cm.Discounted(0.999),
    )
    for nature in ("against", "for"):
        solution = cm.solve(uncertain, objective, nature=nature)
        assert cm.solve(solution.model, objective).value == pytest.approx(
            solution.value, rel=1e-5, abs=1e-5
        )


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda mdp: mdp.within(), "exactly one"),
        (lambda mdp: mdp.within(l1=0.1, kl=0.1), "exactly one"),
        (lambda mdp: mdp.within(relative=-0.1), "relative"),
        (lambda mdp: mdp.within(l1=0.1).within(l1=0.1), "already"),
        (lambda mdp: cm.solve(mdp, cm.Average(), nature="worst"), "'against' or 'for'"),
        (lambda mdp: cm.solve(mdp.within(l1=0.1), cm.Average(), exact=True), "known model"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(cm.InputError, match=message):
        call(cm.examples.forest())
