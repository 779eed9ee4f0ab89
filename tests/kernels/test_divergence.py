import mpmath
import numpy as np
import pytest

from certmdp.kernels.arrays import floats, indices, offsets
from certmdp.kernels.divergence import DivergenceRows
from certmdp.solvers.certificate import measure
from certmdp.solvers.problem import Problem


def extreme_mean(counts, worths, unseen, radius, side=1.0):
    """Return the kernel's enclosure of the least (side 1) or greatest (side -1) mean."""
    rows = DivergenceRows(
        offsets([len(counts)]),
        indices(np.zeros(len(counts))),
        floats(np.array(counts) / max(sum(counts), 1e-300)),
        *map(floats, (worths, [0], [radius], [unseen])),
        side,
    )
    problem = Problem(offsets([1]), rows, 0.0, np.zeros(1))
    found = measure(problem, np.zeros(1), np.zeros(1, np.uint32))
    return float(found.low[0]), float(found.high[0])


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (([3, 7], [0, 1], 0, 0.1), 0.478972),
        (([5], [1], 0, 0.1), 0.904837),
        (([5, 3, 2], [1, 2, 4], -5, 0.05), 1.482445),
        (([5, 3, 2], [1, 2, 4], 4, 0.05, -1.0), 2.292553),
        (([], [], -3, 0.1), -3),
    ],
)
def test_reference_values(arguments, expected):
    assert extreme_mean(*arguments) == pytest.approx((expected, expected), abs=1e-6)


def test_nature_s_answer_is_worth_what_the_rows_are():
    rng, size = np.random.default_rng(0), 50
    lengths = rng.integers(1, 5, size)
    pointer, outcomes = offsets(lengths), lengths.sum()
    rows = DivergenceRows(
        pointer,
        indices(rng.integers(size, size=outcomes)),
        floats(np.repeat(1 / lengths, lengths)),
        floats(rng.random(outcomes)),
        floats(rng.random(size)),
        floats(10 ** rng.uniform(-3, 1, size)),
        floats(rng.choice([np.nan, -1.0], size)),
        1.0,
    )
    values, state = rng.normal(size=size), indices(np.arange(size))
    uncertain, known = (
        measure(Problem(offsets([1] * size), each, 0.9, values), values, state).low
        for each in (rows, rows.answering(values, 0.9, state))
    )
    assert known == pytest.approx(uncertain, abs=1e-6)


def dual_maximum(counts, worths, unseen, radius):
    """Bisect on the slope of the dual, in 50 digits."""
    p = [mpmath.mpf(int(count)) / int(sum(counts)) for count in counts]
    heights = [mpmath.mpf(worth) - unseen for worth in worths]

    def scale(shift):
        return mpmath.exp(mpmath.fdot(p, [mpmath.log(y + shift) for y in heights]) - radius)

    below, above = mpmath.mpf("1e-40"), mpmath.mpf("1e20")
    for _ in range(80):
        shift = mpmath.sqrt(below * above)
        rising = scale(shift) * mpmath.fdot(p, [1 / (y + shift) for y in heights]) > 1
        below, above = (shift, above) if rising else (below, shift)
    return unseen - shift + scale(shift)


def test_the_enclosure_holds_the_true_minimum_and_is_narrow():
    rng = np.random.default_rng(0)
    for _ in range(150):
        size = rng.integers(1, 6)
        counts = np.ceil(10 ** rng.uniform(0, 6, size))
        worths = rng.normal(size=size) * 10 ** rng.uniform(-3, 3, size)
        unseen = worths.min() - rng.choice([0, 1e-9, 1, 1e3]) * rng.random()
        radius = 10 ** rng.uniform(-10, 2)
        lower, upper = extreme_mean(counts, worths, unseen, radius)
        with mpmath.workdps(50):
            assert lower <= dual_maximum(counts, worths, unseen, radius) <= upper
        assert upper - lower <= 1e-10 * max(abs(unseen), *abs(worths))
