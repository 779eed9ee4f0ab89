import pickle
from fractions import Fraction

import numpy as np
import pytest

import certmdp as cm
from benchmarks.families import FAMILIES
from certmdp.kernels import threads
from certmdp.solvers import certificate
from certmdp.solvers.reduction import problem_of
from tests import oracle

DISCOUNTS = [0.0, 0.3, 0.9, 0.999, 0.999999]
MACHINE = [
    ("up", "run", "up", 0.7, 6.0),
    ("up", "run", "down", 0.3, 6.0),
    ("up", "rest", "up", 1.0, 2.0),
    ("down", "fix", "up", 0.6, -1.0),
    ("down", "fix", "down", 0.4, -1.0),
    ("down", "wait", "down", 1.0, 0.0),
]


def holds_exactly(rows, solution, discount):
    def value_of(policy):
        return oracle.discounted(rows, policy, discount)

    best = oracle.optimum(rows, value_of, solution.minimize)
    return oracle.contains(solution, best) and oracle.contains(solution, value_of(solution.policy))


@pytest.mark.parametrize("discount", DISCOUNTS)
def test_bounds_hold_the_exact_optimum_and_the_exact_value_of_the_policy(discount):
    rng = np.random.default_rng(DISCOUNTS.index(discount))
    for _ in range(120):
        rows, terminal = oracle.random_model(rng, most_states=4)
        mdp = oracle.build(rows, terminal)
        solution = cm.solve(mdp, cm.Discounted(discount), minimize=bool(rng.integers(2)))
        assert holds_exactly(rows, solution, discount)
        atol = 1e-6 * min(1, max(abs(row[4]) for row in rows))
        assert np.all(solution.upper - solution.lower <= atol + 1e-6 * np.abs(solution.value))


@pytest.mark.filterwarnings("ignore::certmdp.ConvergenceWarning")
@pytest.mark.parametrize("limits", [{"rtol": 0, "atol": 0}, {"time_limit": 0}, {"rtol": 0.5}])
def test_bounds_hold_wherever_the_iteration_stops(limits):
    rng = np.random.default_rng(5)
    for _ in range(100):
        rows, terminal = oracle.random_model(rng, most_states=3)
        discount = rng.choice(DISCOUNTS)
        solution = cm.solve(oracle.build(rows, terminal), cm.Discounted(discount), **limits)
        assert holds_exactly(rows, solution, discount)


def test_the_sweep_encloses_exact_residuals_where_plain_rounding_would_not():
    rng = np.random.default_rng(6)
    plain_misses = 0
    for _ in range(100):
        rows, _ = oracle.random_model(rng, ending=0)
        mdp, discount = oracle.build(rows), 0.999999
        problem = problem_of(mdp, discount)
        values = rng.normal(size=mdp.n_states) + 1e6
        found = certificate.measure(problem, values, np.array(problem.choices[0]))
        for state, choices in oracle.laws(rows).items():
            exact = [
                sum(p * (r + Fraction(discount) * Fraction(values[t])) for t, p, r, _ in law)
                - Fraction(values[state])
                for law in choices.values()
            ]
            chosen = exact[found.policy[state] - mdp.space.state_ptr[state]]
            assert float(found.low[state]) <= chosen <= max(exact) <= float(found.high[state])
            plain_misses += float(found.low[state] + found.high[state]) / 2 != chosen
    assert plain_misses > 100


@pytest.mark.parametrize("values", [[np.nan, 0], [1e308, 0], [5.0, 1.0], [-3.0, 0.0]])
@pytest.mark.parametrize("discount", [0.5, 1.0])
def test_the_checker_trusts_no_proposal(values, discount):
    problem = problem_of(oracle.build([(0, 0, 1, 1.0, 2.0)], [1]), discount)
    found = certificate.measure(problem, np.array(values), problem.first_policy())
    lower, upper, _ = certificate.certify(problem, found)
    assert lower[0] <= 2 <= upper[0]
    assert lower[1] == 0 == upper[1]


@pytest.mark.parametrize("discount", DISCOUNTS)
def test_evaluate_bounds_randomised_policies_from_any_start(discount):
    rng = np.random.default_rng(7)
    for _ in range(60):
        rows, terminal = oracle.random_model(rng)
        model = oracle.laws(rows)
        policy = {
            state: dict(zip(choices, rng.dirichlet(np.ones(len(choices))), strict=True))
            for state, choices in model.items()
        }
        start = dict(zip(model, rng.dirichlet(np.ones(len(model))), strict=True))
        found = cm.evaluate(oracle.build(rows, terminal, start), policy, cm.Discounted(discount))
        exact = oracle.discounted(rows, policy, discount)
        mean = sum(Fraction(w) * exact[s] for s, w in start.items()) / sum(
            map(Fraction, start.values())
        )
        assert oracle.contains(found, exact)
        assert found.start.lower <= mean <= found.start.upper


def test_a_small_value_beside_huge_ones_meets_the_tolerance():
    rows = [
        ("rich", 0, "rich", 1.0, 1e3),
        ("poor", 0, "poor", 1.0, 0.0),
        ("mid", 0, "poor", 1.0, 1.0),
    ]
    solution = cm.solve(oracle.build(rows), cm.Discounted(0.999999))
    assert holds_exactly(rows, solution, 0.999999)
    assert solution.at("poor").upper <= 1e-6


def test_a_three_cycle_near_discount_one():
    rows = [(state, 0, (state + 1) % 3, 1.0, float(state == 0)) for state in range(3)]
    solution = cm.solve(oracle.build(rows), cm.Discounted(0.999999))
    assert solution.start.lower <= 1 / (1 - Fraction(0.999999) ** 3) <= solution.start.upper


@pytest.mark.parametrize("scale", [0.0, 1e-200, 1e100])
def test_rewards_of_any_size(scale):
    rows = [(*row[:4], row[4] / 6 * scale) for row in MACHINE]
    assert holds_exactly(rows, cm.solve(oracle.build(rows), cm.Discounted(0.99)), 0.99)


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("discount", [0.99, 0.99999])
def test_families_agree_with_a_direct_solve_of_the_policy(family, discount):
    from scipy.sparse import csr_array, identity
    from scipy.sparse.linalg import spsolve

    arrays = FAMILIES[family](900, 3)
    solution = cm.solve(cm.MDP.from_csr(*arrays), cm.Discounted(discount))
    matrix = csr_array((arrays.probability, arrays.successor, arrays.choice_ptr))
    played = arrays.state_ptr[:-1] + list(solution.policy.values())
    values = spsolve(identity(900, format="csr") - discount * matrix[played], arrays.reward[played])
    slack = 1e-10 * np.abs(values).max()  # for the direct solve's own rounding
    assert np.all((solution.lower - slack <= values) & (values <= solution.upper + slack))
    backed_up = arrays.reward + discount * (matrix @ solution.value)
    np.testing.assert_allclose(solution.q, backed_up, atol=slack)


def test_results_do_not_depend_on_the_number_of_threads(monkeypatch):
    mdp = cm.MDP.from_csr(*FAMILIES["garnet"](8000, 0))
    results = []
    for cores in (1, 2):
        monkeypatch.setattr(threads, "_CORES", cores)
        results.append(cm.solve(mdp, cm.Discounted(0.99)).upper)
    np.testing.assert_array_equal(*results)


def test_running_out_of_time_warns_and_says_so():
    with pytest.warns(cm.ConvergenceWarning, match="time limit") as caught:
        solution = cm.solve(oracle.build(MACHINE), cm.Discounted(0.99), time_limit=0)
    assert not solution.converged
    assert caught[0].filename == __file__


def test_a_solution_reads_as_documented_and_crosses_processes():
    solution = cm.solve(oracle.build(MACHINE, start="down"), cm.Discounted(0.99))
    solution = pickle.loads(pickle.dumps(solution))
    up, down = 332700 / 901, 325700 / 901
    assert solution.policy == {"up": "run", "down": "fix"}
    assert solution.start.value == pytest.approx(down)
    assert solution.q == pytest.approx([up, 2 + 0.99 * up, down, 0.99 * down])
    assert solution.table().columns == ["state", "action", "lower", "value", "upper"]
    assert solution.q_table()["action"].to_list() == ["run", "rest", "fix", "wait"]


def test_action_values_of_a_minimum_are_costs():
    solution = cm.solve(oracle.build(MACHINE), cm.Discounted(0.5), minimize=True)
    assert solution.policy == {"up": "rest", "down": "wait"}
    assert solution.q == pytest.approx([7.4, 4, 0.2, 0], abs=1e-5)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda mdp: cm.Discounted(1), "less than 1"),
        (lambda mdp: cm.Discounted(float("nan")), "must be a number"),
        (lambda mdp: cm.solve(mdp, 0.99), "not an objective"),
        (lambda mdp: cm.solve("model.csv", cm.Discounted(0.9)), "Expected an MDP"),
        (lambda mdp: cm.solve(mdp, cm.Discounted(0.9), rtol=-1), "rtol"),
        (lambda mdp: cm.solve(mdp, cm.Discounted(0.9), time_limit="soon"), "time_limit"),
    ],
)
def test_bad_arguments_are_refused(call, message):
    with pytest.raises(cm.InputError, match=message):
        call(oracle.build(MACHINE))


@pytest.mark.parametrize("discount", [0.0, 0.9])
def test_bounds_hold_where_the_rewards_of_outcomes_cancel(discount):
    rng = np.random.default_rng(0)
    for large in rng.uniform(1e9, 1e10, 10).tolist():
        rows = [(0, 0, 1, 0.3, large / 0.3), (0, 0, 2, 0.7, -large / 0.7)]
        solution = cm.solve(oracle.build(rows, [1, 2]), cm.Discounted(discount), atol=1e-2)
        mean = sum(Fraction(p) * Fraction(reward) for *_, p, reward in rows)
        mean /= Fraction(0.3) + Fraction(0.7)
        assert solution.at(0).lower <= mean <= solution.at(0).upper
