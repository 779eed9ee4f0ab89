"""The forest formula and what follows from it, against linear algebra and the solvers."""

from fractions import Fraction
from itertools import product
from math import prod

import numpy as np
import pytest

import certmdp as cm
from certmdp import theory
from tests.theory.chains import A, as_mdp, random_chain

METHODS = pytest.mark.parametrize("method", ["elimination", "enumeration"])


@METHODS
def test_vector_6_and_cycles_must_be_left_out_of_the_numerator_too(method):
    matrix = [[0, 0, 1], [0, Fraction(1, 2), Fraction(1, 2)], [0, 0, 1]]
    sums = theory.forest_formula(matrix, [0, 1], method=method)
    assert sums.total == sums.weights[0, 2] == Fraction(1, 2)
    with_cycles = sum(matrix[0][2] * matrix[1][j] for j in range(3))
    assert with_cycles / sums.total == 2


@METHODS
def test_vector_7(method):
    matrix = [[0, Fraction(1, 3), Fraction(2, 3), 0], [Fraction(1, 2), 0, 0, Fraction(1, 2)]]
    sums = theory.forest_formula(matrix, [0, 1], method=method)
    assert (sums.total, sums.weights[0, 3]) == (Fraction(5, 6), Fraction(1, 6))
    assert [forest.root[0] for forest in theory.list_forests(matrix, [0, 1])] == [3, 2, 2]


def test_both_methods_match_the_determinant_and_the_linear_system():
    rng = np.random.default_rng(0)
    for _ in range(40):
        size = int(rng.integers(2, 7))
        matrix = random_chain(rng, size)
        inside = rng.permutation(size)[: rng.integers(1, size)]
        exact = theory.forest_formula(matrix, inside)
        listed = theory.forest_formula(matrix, inside, method="enumeration")
        assert exact.total == listed.total
        assert (exact.probabilities == listed.probabilities).all()
        assert all(isinstance(each, Fraction) for each in exact.probabilities.flat)
        doubles = matrix.astype(float)
        system, leaving = np.eye(len(inside)) - doubles[np.ix_(inside, inside)], doubles[inside]
        leaving[:, inside] = 0
        for sums in (exact, theory.forest_formula(doubles, inside)):
            assert sums.total == pytest.approx(np.linalg.det(system))
            assert sums.probabilities.astype(float) == pytest.approx(
                np.linalg.solve(system, leaving)
            )


def test_elimination_survives_pivots_far_below_the_doubles():
    # From the hub 0, each exit takes 200 unlikely steps in a row, and one is twice as unlikely.
    depth = 200
    matrix = np.zeros((2 * depth + 1, 2 * depth + 1))
    matrix[0, :3] = 0.97, 0.01, 0.02
    for state in range(1, 2 * depth - 1):
        matrix[state, [0, state + 2]] = 0.99, 0.01
    sums = theory.forest_formula(matrix[:-2], range(2 * depth - 2, -1, -1))
    assert sums.probabilities[-1, -2:] == pytest.approx([1 / 3, 2 / 3], rel=1e-12)


def test_vectors_2_and_8():
    shares = theory.occupancy(A, Fraction(1, 2))
    assert shares[0].tolist() == [Fraction(6, 7), Fraction(1, 7)]
    assert (2 * shares @ [0, 1]).tolist() == [Fraction(2, 7), Fraction(10, 7)]
    assert (theory.vanishing_discount_limit(A) @ [0, 1]).tolist() == [Fraction(1, 3)] * 2
    mdp = as_mdp(A, [0, 1])
    assert cm.solve(mdp, cm.Discounted(0.5), exact=True).value.tolist() == [
        Fraction(2, 7),
        Fraction(10, 7),
    ]
    assert cm.solve(mdp, cm.Average(), exact=True).bias == pytest.approx([-4 / 9, 8 / 9])
    assert theory.occupancy(cm.chain(mdp), 0.5) == pytest.approx(shares.astype(float))


def test_quotients_hold_across_a_support_and_tend_to_the_gain():
    rng = np.random.default_rng(1)
    for _ in range(12):
        size, g = int(rng.integers(1, 5)), Fraction(int(rng.integers(10)), 10)
        matrix, rewards = random_chain(rng, size, connected=False), rng.integers(5, size=size)
        other = matrix * rng.integers(1, 4, matrix.shape).astype(object)
        other /= other.sum(axis=1, keepdims=True)
        value, gain = (theory.value_quotient(matrix, rewards, each) for each in (g, None))
        v = value(other)
        assert (v == rewards + g * (other @ v)).all()
        assert ((1 - g) * v == theory.occupancy(other, g) @ rewards).all()
        for polynomial in (*value.numerators, value.denominator):
            assert polynomial.degree < size
            assert all(coefficient > 0 for coefficient in polynomial.terms.values())
        limit = theory.vanishing_discount_limit(other)
        assert (gain(other) == limit @ rewards).all()
        assert abs(theory.occupancy(other, 1 - Fraction(1, 10**12)) - limit).max() < 1e-8
        doubles = theory.vanishing_discount_limit(other.astype(float))
        assert doubles == pytest.approx(limit.astype(float))


def test_the_limit_in_doubles_splits_among_classes_as_that_in_fractions():
    weights = np.random.default_rng(0).integers(1, 5, (7, 7))
    weights[[1, 4]] *= np.isin(range(7), [1, 4])  # two closed classes among the transient states
    weights[5] = np.eye(7, dtype=int)[5]
    matrix = np.array([[Fraction(int(each), int(row.sum())) for each in row] for row in weights])
    exact = theory.vanishing_discount_limit(matrix).astype(float)
    assert 0 < exact[0, 5] < 1
    assert theory.vanishing_discount_limit(matrix.astype(float)) == pytest.approx(exact, rel=1e-12)


def test_a_negative_reward_gives_negative_coefficients():
    value = theory.value_quotient(A, [1, -1], Fraction(1, 2))
    assert str(value.numerators[0]) == "1/2 - 1/2 P[0,1] + 1/2 P[1,0]"
    assert str(theory.value_quotient(A, [0, 1]).denominator) == "P[0,1] + P[1,0]"


def test_polynomial_ratio_bound_is_attained_by_a_monomial():
    bound = theory.polynomial_ratio_bound(degree=3, ratio=0.5)
    assert bound == max(map(prod, product([2 / 3, 1, 1.5], repeat=3)))
    assert 2**5000 <= theory.polynomial_ratio_bound(degree=5000, ratio=1) < 2**5000 + 2**4900
    assert theory.polynomial_ratio_bound(degree=2, ratio=1e-200) > 1
