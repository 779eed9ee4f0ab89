"""The parts that only make solving fast, on models large enough to need them."""

from fractions import Fraction

import numpy as np
import pytest
from scipy.sparse import csr_array, eye_array
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import spsolve

import certmdp as cm
from benchmarks import families
from certmdp.kernels import threads
from certmdp.kernels.factors import Factor, factorise, substitute
from certmdp.kernels.ordering import flows
from certmdp.solvers import known, preconditioners
from certmdp.solvers.certificate import Ceilings, measure
from certmdp.solvers.chains import PolicyChain
from certmdp.solvers.reduction import problem_of


def matrix_of(model):
    shape = (model.n_choices, model.n_states)
    return csr_array((model.probability, model.successor, model.choice_ptr), shape)


def scattered(rng, size, actions, successors):
    weight = rng.random(successors.shape) + 0.1
    probability = weight / weight.sum(axis=2, keepdims=True)
    return families.from_padded(successors, probability, rng.normal(size=(size, actions)))


def chain_of(model):
    problem = problem_of(cm.MDP.from_csr(*model), 0.9)
    chain = PolicyChain(problem)
    chain.follow(problem.first_policy(), problem, problem.initial)
    return chain


@pytest.mark.parametrize("effort", ["as needed", "complete factors"])
@pytest.mark.parametrize("family", families.FAMILIES)
def test_bounds_hold_the_value_that_a_direct_solve_gives(family, effort, monkeypatch):
    if effort == "complete factors":
        monkeypatch.setattr(preconditioners, "_INCOMPLETE_FACTORS", [])
        monkeypatch.setattr(preconditioners, "_MOST_STATES_UNDROPPED", 0)
        monkeypatch.setattr(preconditioners, "_MOST_WORK_PER_ENTRY", np.inf)
    model, g = families.FAMILIES[family](900, 3), 0.9995
    solution = cm.solve(cm.MDP.from_csr(*model), cm.Discounted(g), rtol=1e-7)
    matrix = matrix_of(model)
    played = model.state_ptr[:-1] + [solution.policy[state] for state in solution.states]
    value = spsolve((eye_array(model.n_states) - g * matrix[played]).tocsc(), model.reward[played])
    advantage = np.maximum.reduceat(model.reward + g * matrix @ value, model.state_ptr[:-1]) - value
    assert solution.converged
    assert np.all((solution.lower <= value + 1e-8) & (value - 1e-8 <= solution.upper))
    assert np.all(value + advantage - 1e-8 <= solution.upper)


@pytest.mark.parametrize("objective", [cm.Discounted(0.999), cm.Average(), cm.Reach([7])], ids=str)
@pytest.mark.parametrize("radius", [0.0, 0.2])
def test_results_do_not_depend_on_the_number_of_threads(objective, radius, monkeypatch):
    mdp = cm.MDP.from_csr(*families.gridworld(900)).ending_at([6, 8, 37])
    monkeypatch.setattr(threads, "_LEAST_WORK_PER_THREAD", 100)
    results = []
    for cores in (2, 1, 5):
        monkeypatch.setattr(threads, "_CORES", cores)
        solution = cm.solve(mdp.within(relative=radius), objective)
        results.append((solution.lower.tolist(), solution.upper.tolist(), dict(solution.policy)))
    assert results[0] == results[1] == results[2]


@pytest.mark.parametrize("sets", [{"relative": 0}, {"relative": 0.3}, {"l1": 0.4}, {"kl": 0.1}])
def test_skipping_choices_loses_no_residual(sets):
    rng = np.random.default_rng(0)
    model = scattered(rng, 60, 6, rng.integers(60, size=(60, 6, 4)))
    problem = problem_of(cm.MDP.from_csr(*model).within(**sets), 0.9)
    ceilings, values, policy = Ceilings(problem), np.zeros(60), problem.first_policy()
    skipped = 0
    for step in range(60):
        values = values + rng.normal() + rng.normal(size=60) * 10.0 ** -(step % 6)
        problem, before = problem.with_discount(rng.choice([0.9, 0.9, 1.0])), ceilings.worth.copy()
        quick, full = measure(problem, values, policy, ceilings), measure(problem, values, policy)
        assert np.array_equal(quick.policy, full.policy)
        assert np.all((quick.high >= full.low) & (quick.low <= full.high))
        policy, skipped = quick.policy, skipped + np.count_nonzero(ceilings.worth == before)
    assert skipped > 60 * 60


def test_no_choice_is_worth_more_than_its_ceiling():
    rng = np.random.default_rng(1)
    successor, reward = rng.integers(60, size=(60, 6, 4)), rng.normal(size=(60, 6))
    model = families.from_padded(successor, np.full(successor.shape, 0.25), reward)
    problem = problem_of(cm.MDP.from_csr(*model), 0.5)
    ceilings, values, policy = Ceilings(problem), np.zeros(60), problem.first_policy()
    exact = np.vectorize(Fraction, otypes=[object])
    for step in range(24):
        values = values + rng.normal(size=60) * 100.0 ** -(step % 8)
        policy = measure(problem, values, policy, ceilings).policy
        worth = exact(reward) + exact(values)[successor].sum(axis=2) / 8
        assert np.all(worth.ravel() <= exact(ceilings.worth) + Fraction(ceilings.rise))


def metastable(seed, rare):
    """Some chances are so rare that rough linear solves are far off."""
    rng, size = np.random.default_rng(seed), 150
    successor = (np.arange(size)[:, None, None] + rng.integers(-3, 4, (size, 3, 2))) % size
    weight = rng.choice([1, 0.5, 0.25, 0.125, rare], successor.shape)
    reward = rng.integers(1, 9, (size, 3)) * (rng.random((size, 3)) < 0.3)
    probability = weight / weight.sum(axis=2, keepdims=True)
    return cm.MDP.from_csr(*families.from_padded(successor, probability, reward))


# Rare steps in a row multiply, and doubles end at runs of about 10^9 steps.
@pytest.mark.parametrize(
    ("objective", "rare"), [(cm.Discounted(0.999999), 1e-6), (cm.Average(), 1e-3)]
)
def test_metastable_models_converge_in_doubles(objective, rare, monkeypatch):
    monkeypatch.setattr(known, "_SECONDS_FOR_A_RESCUE", 0)
    for seed in range(20):
        mdp = metastable(seed, rare)
        solution = cm.solve(mdp, objective, minimize=seed % 2)
        assert solution.converged
        if seed < 3:
            achieved = cm.evaluate(mdp, solution.policy, objective).value
            assert np.allclose(achieved, solution.value, rtol=2e-6, atol=2e-6)


@pytest.mark.parametrize("sets", [{"relative": 0.5}, {"kl": 0.05}, {"ratio": 3}])
def test_a_policy_and_nature_do_not_chase_each_other(sets):
    for seed in range(25):
        mdp = metastable(seed, 1e-3).within(**sets)
        assert cm.solve(mdp, cm.Discounted(0.9999), minimize=seed % 2).converged


def test_a_complete_factor_is_not_tried_where_it_would_be_dense():
    chains = [chain_of(family(4000)) for family in (families.garnet, families.queue)]
    dense, sparse = (preconditioners._complete_lu(each.matrix, 0.9) for each in chains)
    assert dense is None
    assert sparse is not None


def test_the_order_of_an_acyclic_chain_has_no_flow_backward():
    rng, size = np.random.default_rng(1), 300
    name = rng.permutation(size)
    rank = np.argsort(name)
    onward = np.minimum(rank[:, None, None] + rng.integers(9, size=(size, 1, 3)), size - 1)
    chain = chain_of(scattered(rng, size, 1, name[onward]))
    assert min(flows(chain.matrix)) > 50
    chain.align(thoroughly=True)
    assert flows(chain.matrix)[0] == 0


@pytest.mark.parametrize(("threshold", "fill"), [(0.0, 80), (0.05, 80), (0.0, 1), (0.5, 0)])
def test_a_factor_stays_in_its_room_and_is_exact_if_nothing_is_dropped(threshold, fill):
    rng, size = np.random.default_rng(2), 80
    model = scattered(rng, size, 1, rng.integers(size, size=(size, 1, 5)))
    room, b, x = model.n_transitions + fill * size, rng.normal(size=size), np.empty(size)
    indices = (np.empty(2 * size + 1, np.uint32), np.empty(room, np.uint32))
    factor = Factor(*indices, np.empty(room), np.empty(size))
    factorise(chain_of(model).matrix, 0.9, threshold, fill, factor)
    substitute(factor, b, x)
    assert factor.edge[-1] <= room
    assert np.allclose(x - 0.9 * matrix_of(model) @ x, b) == ((threshold, fill) == (0.0, 80))


@pytest.mark.parametrize("seed", range(20))
def test_components_agree_with_scipy_and_come_successors_first(seed):
    rng, size = np.random.default_rng(seed), 50
    model = scattered(rng, size, 2, rng.integers(size, size=(size, 2, 1 + seed % 3)))
    graph, allowed = cm.MDP.from_csr(*model).graph, rng.random(2 * size) < 0.5 + seed % 2
    choice, target = matrix_of(model).nonzero()
    source, target = choice[allowed[choice]] // 2, target[allowed[choice]]
    edges = csr_array((np.ones(len(source)), (source, target)), (size, size))
    expected, found = connected_components(edges, connection="strong")[1], graph.components(allowed)
    assert np.array_equal(found[:, None] == found, expected[:, None] == expected)
    assert np.all(found[target] <= found[source])
    order = graph.successors_first(allowed)
    assert sorted(order) == list(range(size))
    assert np.all(np.diff(found[order]) >= 0)
