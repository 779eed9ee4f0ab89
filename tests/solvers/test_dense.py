"""Long rows of consecutive successors, which are swept without reading those."""

from fractions import Fraction

import numpy as np
import pytest

import certmdp as cm
from certmdp.solvers.certificate import measure
from certmdp.solvers.reduction import problem_of

SIZE, ACTIONS, WIDTH = 60, 3, 45


def swap_two(successor):
    successor[-1, [7, 20]] = successor[-1, [20, 7]]


def repeat_one(successor):
    successor[-1, 7] = successor[-1, 8]


def skip_one(successor):
    successor[::2, 7:] += 1


def banded(seed, change=None, ending=0.0):
    """Return a model, and its probabilities and rewards as dense arrays."""
    rng, choices = np.random.default_rng(seed), SIZE * ACTIONS
    successor = rng.integers(SIZE - WIDTH, size=(choices, 1)) + np.arange(WIDTH)
    if change:
        change(successor)
    probability = rng.dirichlet(np.full(WIDTH, 0.5), choices)
    reward, ends = rng.normal(size=choices), rng.random(successor.shape) < ending
    dense = np.zeros((choices, SIZE))
    np.add.at(dense, (np.arange(choices)[:, None], successor), probability * ~ends)
    pointers = ACTIONS * np.arange(SIZE + 1), WIDTH * np.arange(choices + 1)
    mdp = cm.MDP.from_csr(
        *pointers, successor.ravel(), probability.ravel(), reward, terminated=ends.ravel()
    )
    return mdp, dense.reshape(SIZE, ACTIONS, SIZE), reward.reshape(SIZE, ACTIONS)


@pytest.mark.parametrize(
    ("change", "ending", "ascending"),
    [
        (None, 0.0, True),
        (skip_one, 0.0, True),
        (swap_two, 0.0, False),
        (repeat_one, 0.0, False),
        (None, 0.05, False),
    ],
)
def test_rows_that_only_look_consecutive_are_read_in_full(change, ending, ascending):
    mdp, probability, reward = banded(0, change, ending)
    assert mdp.rows.ascending == ascending
    values = np.random.default_rng(1).normal(size=SIZE)
    problem = problem_of(mdp, 0.9)
    for action in range(ACTIONS):
        policy = problem.first_policy() + np.uint32(action) * ~problem.is_terminal
        padded = np.append(values, np.zeros(problem.size - SIZE))
        found = measure(problem.following(policy), padded, policy)
        expected = reward[:, action] + 0.9 * probability[:, action] @ values - values
        assert np.allclose(found.high[:SIZE], expected, rtol=0, atol=1e-11)


def test_redirected_rows_are_read_in_full():
    mdp, probability, reward = banded(0)
    renamed = np.arange(SIZE)
    renamed[[25, 30]] = 30, 25  # inside every row, whose ends stay as they are
    problem = problem_of(mdp, 0.9).leading_to(renamed[mdp.rows.successor])
    values, policy = np.random.default_rng(1).normal(size=SIZE), problem.first_policy()
    found = measure(problem.following(policy), values, policy)
    expected = reward[:, 0] + 0.9 * probability[:, 0] @ values[renamed] - values
    assert np.allclose(found.high, expected, rtol=0, atol=1e-11)


@pytest.mark.parametrize("change", [None, skip_one, swap_two])
@pytest.mark.parametrize("target", [[], [20]])
def test_bounds_hold_what_value_iteration_gives(change, target):
    mdp, probability, reward = banded(2, change)
    if target:  # this renumbers the states
        discount, solution = 1.0, cm.solve(mdp.ending_at(target), cm.Total())
    else:
        discount, solution = 0.99, cm.solve(mdp, cm.Discounted(0.99))
    value = np.zeros(SIZE)
    for _ in range(20_000):
        value = (reward + discount * probability @ value).max(axis=1)
        value[target] = 0
    assert solution.converged
    assert np.all((solution.lower <= value + 1e-9) & (value - 1e-9 <= solution.upper))


def test_a_regrouped_sum_encloses_the_exact_residual():
    mdp, _, _ = banded(3)
    problem, law = problem_of(mdp, 0.999), mdp.law
    values = 1e6 * np.random.default_rng(4).normal(size=SIZE) ** 5
    policy = problem.first_policy()
    found = measure(problem.following(policy), values, policy)
    for state, choice in enumerate(policy):
        row = slice(*law.choice_ptr[choice : choice + 2])
        weights = list(map(Fraction, law.probability[row]))
        onward = map(Fraction, values[law.successor[row]])
        mean = sum(p * v for p, v in zip(weights, onward, strict=True)) / sum(weights)
        exact = Fraction(law.reward[choice]) + Fraction(0.999) * mean - Fraction(values[state])
        assert float(found.low[state]) <= exact <= float(found.high[state])
