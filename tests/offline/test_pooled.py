"""The pooled certificate: its numbers, its pilot, its refusals, and how often it misses."""

from fractions import Fraction
from unittest.mock import patch

import numpy as np
import polars as pl
import pytest

import certmdp as cm
from certmdp.kernels.arrays import indices
from certmdp.model.policy import Policy
from certmdp.offline.learning import Study
from certmdp.offline.planning import Plan
from certmdp.offline.pooled.deviation import Deviation
from certmdp.offline.pooled.method import MOST_STATES, PilotGuarantor
from certmdp.offline.pooled.pilot import split

NINE_TENTHS = cm.Discounted(0.9)
CELLS = pl.DataFrame(
    {
        "state": [0, 0, 0, 0, 1, 1, 1, 1],
        "action": [0, 0, 1, 1, 0, 0, 1, 1],
        "next_state": [0, 1] * 4,
        "reward": [0.2, 0.2, 0, 0, 1, 1, 0.5, 0.5],
        "count": [900, 100, 400, 600, 200, 800, 500, 500],
    }
)
KNOWN = cm.Known(pairs=CELLS, start=0)
OPTIMUM = 0.54 / 0.082  # from state 0, if the frequencies of CELLS are the truth


def learn(cells=CELLS, objective=NINE_TENTHS, known=KNOWN, times=3, **options):
    rest = cells.with_columns(pl.col("count") * times)
    options = {"pilot": cm.read_log(cells), **options}
    return cm.learn(rest, objective, known=known, method="pooled", **options)


def width(learned):
    return learned.start.upper - learned.start.lower


def test_two_states_with_given_stakes():
    study = Study(CELLS, NINE_TENTHS, KNOWN, 0.95, False, 1e-9, None, None)
    guarantor = PilotGuarantor(study.setting, 0.05)
    deviation = Deviation(guarantor, study.read({0: 1, 1: 0}), study.start)
    deviation.refine()
    ends = [deviation.at_start(np.array([0.05, 0.1]), np.log(100), side) for side in (-1, 1)]
    assert ends == pytest.approx([6.09654, 7.06016], abs=1e-4)
    reckless = deviation.at_start(np.array([0.05, 10]), np.log(100), -1)
    assert reckless == pytest.approx(deviation.box[0][0])


def test_it_is_tighter_than_the_default_and_keeps_narrowing():
    learned = learn()
    default = cm.learn(CELLS.with_columns(pl.col("count") * 4), NINE_TENTHS, known=KNOWN)
    assert learned.policy == {0: 1, 1: 0}
    assert learned.start.value == pytest.approx(OPTIMUM, abs=1e-4)
    assert learned.start.lower < OPTIMUM < learned.start.upper
    assert width(learned) < 0.75 * width(default)
    assert width(learn(times=30_000)) < width(learned) / 50
    assert learned.verdict == "better"
    assert "came before" in learned.assumptions[-1]


def test_minimising_mirrors_maximising():
    costs = CELLS.with_columns(-pl.col("reward"))
    most, least = learn(), learn(costs, known=cm.Known(pairs=costs, start=0), minimize=True)
    assert least.policy == most.policy
    assert least.start == pytest.approx([-x for x in reversed(most.start)])
    assert least.lower == pytest.approx(-most.upper)
    assert least.verdict == "better"


def test_support_helps_and_p_min_is_not_used():
    pit = pl.DataFrame({"state": [2], "action": [0], "reward": [-100.0]})
    pairs = pl.concat([CELLS.select(pit.columns), pit])
    plain, p_min, support = (
        learn(known=cm.Known(pairs=pairs, start=0, **more))
        for more in ({}, {"p_min": 0.1}, {"support": CELLS.drop("reward")})
    )
    assert p_min.start == plain.start
    assert width(support) < min(width(plain) / 5, 1.1 * width(learn()))


@pytest.mark.parametrize("scale", [1e-12, 1.0, 1e12])
@pytest.mark.parametrize("discount", [0.0, 0.9, 0.9999])
def test_with_known_probabilities_only_rounding_is_left(scale, discount):
    cells = CELLS.with_columns(pl.col("reward") * scale)
    support = cells.with_columns(probability=pl.col("count") / 1000)
    known = cm.Known(pairs=cells, support=support, start=1)
    start = learn(cells, cm.Discounted(discount), known, rtol=1e-3).start
    g, up, down = Fraction(discount), *(Fraction(p) for p in (0.6, 0.2))
    up, down = up / (up + Fraction(0.4)), down / (down + Fraction(0.8))
    exact = Fraction(scale) * (1 - g + g * up) / ((1 - g) * (1 - g + g * up + g * down))
    assert start.lower <= exact <= start.upper <= start.lower * (1 + 1e-4)


@pytest.mark.parametrize(
    ("options", "remedy"),
    [
        ({"objective": cm.Average()}, "Use Discounted"),
        ({"known": cm.Known(start=0)}, "every state and action"),
        ({"known": cm.Known(pairs=CELLS.drop("reward"), start=0)}, "every pair's reward"),
        ({"known": cm.Known(pairs=CELLS)}, "the start"),
        ({"known": cm.Known(pairs=CELLS, start=0, terminal=range(2, MOST_STATES + 1))}, "2,000"),
        (
            {
                "known": cm.Known(
                    pairs=CELLS, start=0, tied=CELLS.with_columns(outcome="next_state")
                )
            },
            "tied pairs",
        ),
        ({"min_samples": 5}, "min_samples"),
        ({"pilot": None}, "rows with a count"),
        ({"pilot": 0.25}, "number of steps"),
        ({"pilot": 0}, "at least one"),
        ({"pilot": 12_000}, "leave some"),
    ],
)
def test_refusals_say_what_to_do(options, remedy):
    with pytest.raises(cm.InputError, match=remedy):
        learn(**options)


def test_logs_that_cannot_be_split_are_refused(tmp_path):
    def refused(log, reason, **options):
        with pytest.raises(cm.InputError, match=reason):
            cm.learn(log, NINE_TENTHS, known=KNOWN, **{"method": "pooled", **options})

    steps = CELLS.drop("count")
    refused(steps, "shuffled or sorted")
    refused(steps.with_columns(time=0), "follows the pilot")
    refused(steps, "Give 'default' or 'pooled'", method="best")
    refused(steps, "pilot needs", method="default", pilot=2)
    refused(log := cm.read_log(steps), "given twice", pilot=log)
    ends = steps.drop("next_state").with_columns(terminated=pl.int_range(8) == 3)
    refused(ends, "next state of every step")
    steps.with_row_index("time").write_csv(path := tmp_path / "log.csv")
    log = cm.read_log(path)
    steps.reverse().with_row_index("time").write_csv(path)
    refused(log, "has changed")


def numbered(episode, **columns):
    """A log in which the action of each row is its number."""
    frame = pl.DataFrame({"episode": episode, **columns})
    return frame.with_columns(state=0, next_state=0).with_row_index("action")


@pytest.mark.parametrize(
    ("frames", "size", "first"),
    [
        ([numbered([0] * 4 + [1] * 4, time=[1, 2, 3, 4] * 2)], 3, [0, 1, 4, 5]),
        ([numbered([0] * 4, time=[5, 6, 7, 8]), numbered([1] * 2, time=[9, 2])], 1, [1]),
        ([numbered([7] * 21 + [3] * 59)], None, range(21)),
        ([numbered([0] * 80)], None, range(22)),
        ([numbered([0, 1] * 40)], None, range(20)),
        ([numbered([0] * 2), numbered([1] * 4)], 3, [0, 0, 1]),
        ([numbered([0] * 9).drop("next_state")], 2, [0, 1]),
    ],
)
def test_the_pilot_is_a_prefix(frames, size, first):
    log = cm.read_log(frames)
    pilot, rest, assumptions = split(log, size)
    table = pilot.table()
    assert np.repeat(table["action"], table["count"]).tolist() == list(first)
    assert len(pilot) + len(rest) == len(log)
    assert ("length of the log" in assumptions[-1]) == (size is None)


def test_later_steps_do_not_sway_the_policy():
    rng = np.random.default_rng(0)
    state = rng.integers(2, size=401)
    steps = pl.DataFrame(
        {"state": state[:-1], "action": 0, "next_state": state[1:], "terminated": False}
    )
    ending = pl.DataFrame([(state[-1], 0, 2, True)], steps.schema, orient="row")
    later = pl.concat([steps.with_columns(action=(pl.int_range(400) > 150).cast(pl.Int32)), ending])
    learned = cm.learn(later, NINE_TENTHS, known=KNOWN, method="pooled")
    assert learned.policy == {0: 0, 1: 0}
    assert learned.states == (0, 1, 2)
    assert "length of the log" in learned.assumptions[-1]


def misses_on_a_random_model(rng):
    """Look three times at a log whose model may hide a pit, and say which bounds ever missed."""
    size, discount = int(rng.integers(2, 5)), rng.choice([0.5, 0.8, 0.95])
    P = rng.dirichlet(np.full(size + 1, rng.choice([0.3, 2])), (size + 1, 2))
    R = rng.random((size + 1, 2))
    if rng.random() < 0.5:
        P[..., -1] = rng.choice([0, 1e-3, 1e-2], (size + 1, 2))
        P[-1], R[-1] = np.eye(size + 1)[-1], -10
    P[P < 1e-4] = 0
    P[..., 0] += P.sum(axis=2) == 0
    P /= P.sum(axis=2, keepdims=True)
    state, action, after = np.nonzero(P)
    cells = pl.DataFrame({"state": state, "action": action, "next_state": after})
    cells = cells.with_columns(reward=R[state, action])
    if rng.random() < 0.3:  # rewards that depend on the outcome
        cells = cells.with_columns(pl.col("reward") + rng.random(len(cells)))
        declared = {"pairs": cells.drop("reward"), "support": cells}
    else:
        declared = {"pairs": cells, "support": cells if rng.random() < 0.3 else None}
    start = dict(enumerate(rng.dirichlet(np.ones(size))))
    known, objective = cm.Known(start=start, **declared), cm.Discounted(discount)
    mdp = cm.MDP.from_table(cells.with_columns(probability=P[P > 0]), start=start)
    chances = (rng.dirichlet(np.ones(R.size)).reshape(R.shape)[..., None] * P)[P > 0]
    steps, minimize = int(10 ** rng.uniform(1.3, 4.5)), bool(rng.random() < 0.3)
    options = {"known": known, "confidence": 0.5, "minimize": minimize, "method": "pooled"}
    pilot = cm.read_log(cells.with_columns(count=rng.multinomial(steps, chances)))
    best, count, missed = cm.solve(mdp, objective, minimize=minimize, rtol=1e-9, atol=1e-9), 0, []
    for more in (1, 2, 20):
        count = count + rng.multinomial(more * steps, chances)
        learned = cm.learn(cells.with_columns(count=count), objective, pilot=pilot, **options)
        for truth in (best, cm.evaluate(mdp, learned.policy, objective, rtol=1e-9, atol=1e-9)):
            by_state = (learned.lower > truth.upper).any() or (learned.upper < truth.lower).any()
            ours, true = learned.start, truth.start
            missed.append((by_state, ours.lower > true.upper, ours.upper < true.lower))
    return np.any(missed, axis=0)


def test_coverage_on_random_models():
    rng = np.random.default_rng(0)
    assert np.mean([misses_on_a_random_model(rng).any() for _ in range(25)]) <= 0.2


def paying_action_where_seen(setting):
    space = setting.evidence.space
    seen = (setting.evidence.state_samples > 0) & (np.diff(space.state_ptr) == 2)
    return Plan(Policy(space, indices(space.state_ptr[:-1] + seen)), refit=None)


@patch("certmdp.offline.pooled.method.choose_policy", paying_action_where_seen)
def misses_on_a_fan(rng, *, is_prefix, leaves=1000, episodes=100):
    """A root leads to one of many leaves, where only the logged action pays."""
    root, done = leaves, leaves + 1
    listed = [(leaf, action, action) for leaf in range(leaves) for action in (0, 1)]
    pairs = pl.DataFrame([*listed, (root, 0, 0)], ["state", "action", "reward"], orient="row")
    known = cm.Known(pairs=pairs, terminal=done, start=root, return_range=(0, 1))
    seen = rng.integers(leaves, size=episodes).tolist()
    steps = [step for leaf in seen for step in ((root, 0, leaf), (leaf, 1, done))]
    log = pl.DataFrame(steps, ["state", "action", "next_state"], orient="row")
    log, pilot = log.with_columns(episode=pl.int_range(pl.len()) // 2), None
    if not is_prefix:
        drawn = pl.Series(rng.random(len(log)) < 0.25)
        log, pilot = log.filter(~drawn), cm.read_log(log.filter(drawn))
    options = {"known": known, "confidence": 0.5, "method": "pooled", "pilot": pilot}
    learned = cm.learn(log, NINE_TENTHS, **options)
    return learned.start.lower > 0.9 * np.mean([learned.policy[leaf] for leaf in range(leaves)])


def test_a_pilot_of_random_rows_fails_where_a_prefix_holds():
    rng = np.random.default_rng(0)
    assert not any(misses_on_a_fan(rng, is_prefix=True) for _ in range(3))
    assert sum(misses_on_a_fan(rng, is_prefix=False) for _ in range(3)) == 3
