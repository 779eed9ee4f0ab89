"""What each declaration buys, and what `learn` says beside its bounds."""

import pickle

import gymnasium
import numpy as np
import polars as pl
import pytest

import certmdp as cm
from benchmarks.sampling import episodes
from tests.offline.test_learn import NINE_TENTHS, TWO_STATES

KEYS = ["state", "action", "next_state"]
CERTAIN = TWO_STATES.select(*KEYS, probability=pl.col("count") / 100)


def width(learned):
    return learned.start.upper - learned.start.lower


def expected_counts(mdp, per_pair):
    return (
        mdp.table()
        .with_columns(count=(pl.col("probability") * per_pair).round())
        .drop("probability")
    )


@pytest.fixture(scope="module")
def lake():
    return cm.MDP.from_gymnasium(gymnasium.make("FrozenLake-v1"))


@pytest.mark.parametrize("objective", [cm.Reach(15), cm.Total()])
def test_a_cycle_holds_the_upper_bound_at_one_until_its_exits_are_ruled_out(lake, objective):
    log, table = expected_counts(lake, 300_000), lake.table()
    declared = {
        "pairs": table.select(KEYS[:2]),
        "start": 0,
        "reward_range": (0, 1),
        "return_range": (0, 1),
    }
    assert cm.learn(log, objective, known=cm.Known(**declared)).start.upper == pytest.approx(1)
    closing = [{"support": table.drop("probability")}, {"p_min": 0.3}][
        : 1 + (objective != cm.Total())
    ]
    for more in closing:
        learned = cm.learn(log, objective, known=cm.Known(**declared, **more))
        assert 0.79 < learned.start.lower <= 14 / 17 <= learned.start.upper < 0.86
        assert cm.evaluate(lake, learned.policy, objective).start.value == pytest.approx(14 / 17)


def test_total_costs_get_finite_bounds_without_a_return_range():
    log = pl.DataFrame(
        {"state": "ill", "action": "rest", "next_state": ["ill", "well"], "count": 5000}
    )
    known = cm.Known(pairs=log.with_columns(reward=-1), terminal="well", start="ill")
    assert -2.2 < cm.learn(log, cm.Total(), known=known).start.lower <= -2


def test_a_plug_in_policy_never_takes_an_action_that_was_not_logged():
    rows = [
        (1, "sick", "pill", -2, "mild"),
        (1, "mild", "rest", -1, "mild"),
        (1, "mild", "rest", -1, "cured"),
    ]
    log = pl.DataFrame(rows, ["episode", "state", "action", "reward", "next_state"], orient="row")
    learned = cm.learn(log, cm.Total(), known=cm.Known(terminal="cured"))
    assert learned.policy == {"sick": "pill", "mild": "rest"}
    assert cm.solve(learned.model, cm.Total()).at("sick").value == pytest.approx(-4)


def test_known_probabilities_and_rewards_leave_no_doubt():
    known = cm.Known(pairs=TWO_STATES, support=CERTAIN, start=0)
    for objective in (NINE_TENTHS, cm.Average(), cm.Horizon(6)):
        learned = cm.learn(TWO_STATES.head(2), objective, known=known)
        truth = cm.solve(cm.MDP.from_table(CERTAIN.with_columns(TWO_STATES["reward"])), objective)
        assert learned.start == pytest.approx([truth.start.value] * 3, abs=1e-4)
        assert learned.q == pytest.approx(truth.q, abs=1e-3) or objective == cm.Average()


def test_with_known_probabilities_only_the_rewards_are_learned():
    declared = {"pairs": TWO_STATES.drop("reward"), "reward_range": (0, 1), "start": 0}
    vague, sharp = (
        cm.learn(TWO_STATES, NINE_TENTHS, known=cm.Known(**declared, **more))
        for more in ({}, {"support": CERTAIN})
    )
    assert vague.start.lower < sharp.start.lower < 6.585 < sharp.start.upper < vague.start.upper


def test_a_pair_that_hides_the_shared_variable_stays_out_of_the_pool():
    tied = pl.DataFrame(
        {
            "state": [0, 0, 1, 1],
            "action": 0,
            "outcome": ["stay", "up"] * 2,
            "next_state": [0, 1, 1, 1],
        }
    )
    log = pl.DataFrame(
        {"state": [0, 0, 1], "action": 0, "next_state": [0, 1, 1], "count": [30, 70, 10**6]}
    )
    known = cm.Known(pairs=tied.with_columns(reward="state"), tied=tied, start=0)
    learned = cm.learn(log, cm.Horizon(2), known=known)
    assert learned.samples.tolist() == [100, 100]
    assert learned.start.value == pytest.approx(0.7)


@pytest.mark.filterwarnings("ignore::certmdp.errors.AssumptionWarning")
def test_the_bus_log_with_tied_mileage(shared):
    log = cm.read_log(shared / "rust_bus" / "bus_panel.csv", state="mileage_bin", episode="bus")
    declared = {"pairs": shared / "rust_bus" / "costs.csv", "start": 0}
    tied = [
        (state, "keep", step, min(state + step, 89)) for state in range(90) for step in range(3)
    ]
    known = cm.Known(
        tied=pl.DataFrame(tied, ["state", "action", "outcome", "next_state"], orient="row"),
        support=pl.DataFrame({"state": range(90), "action": "replace", "next_state": 0}),
        **declared,
    )
    patient = cm.learn(log, cm.Discounted(0.9999), known=known)
    assert abs(list(patient.policy.values()).index("replace") - 68) <= 2
    assert patient.start.lower <= -1531.35249 <= patient.start.upper
    assert "Markov" in patient.warnings[0]
    untied, tied = (
        cm.learn(log, cm.Discounted(0.99), known=each) for each in (cm.Known(**declared), known)
    )
    assert width(untied) >= 5 * width(tied)


def test_the_verdict_waits_for_enough_data():
    known = cm.Known(pairs=TWO_STATES, start=0)
    few, many = (
        cm.learn(TWO_STATES.with_columns(pl.col("count") * k), NINE_TENTHS, known=known)
        for k in (1, 100)
    )
    uniform = {state: {0: 0.5, 1: 0.5} for state in (0, 1)}
    practice = cm.evaluate(many.model, uniform, NINE_TENTHS).start.value
    assert (few.verdict, many.verdict) == ("undecided", "better")
    assert many.practice.lower < practice < many.practice.upper
    assert many.practice.value == pytest.approx(practice)


@pytest.mark.parametrize(
    ("baseline", "verdict"), [({0: 1, 1: 0}, "undecided"), ({0: {0: 0.9, 1: 0.1}, 1: 1}, "better")]
)
def test_the_verdict_against_a_declared_baseline(baseline, verdict):
    known = cm.Known(pairs=TWO_STATES, start=0, baseline=baseline)
    learned = cm.learn(TWO_STATES.with_columns(pl.col("count") * 100), NINE_TENTHS, known=known)
    assert learned.verdict == verdict
    assert learned.practice.value == pytest.approx(
        cm.evaluate(learned.model, baseline, NINE_TENTHS).start.value
    )


def test_thin_pairs_keep_their_share_of_the_baseline():
    log = pl.DataFrame(
        {
            "state": 0,
            "action": list("abc"),
            "next_state": 0,
            "reward": [0.0, 0.5, 1],
            "count": [60, 35, 5],
        }
    )
    policy = cm.learn(log, NINE_TENTHS, min_samples=20).policy
    assert policy[0] == pytest.approx({"b": 0.95, "c": 0.05})


def test_diagnostics_point_at_the_thin_pair():
    log = TWO_STATES.with_columns(count=pl.Series([9000, 1000, 4000, 6000, 2, 8, 5000, 5000]))
    learned = pickle.loads(
        pickle.dumps(cm.learn(log, NINE_TENTHS, known=cm.Known(pairs=log, start=0)))
    )
    assert learned.diagnostics.to_sample.row(0)[:4] == (1, 0, 10, 30)
    assert learned.diagnostics.thin_share == pytest.approx(0.6585, abs=1e-3)
    assert "0 in state 1 (seen 10 times; about 30 more)" in str(learned.diagnostics)


@pytest.mark.parametrize("objective", [cm.Discounted(0.9), cm.Average(), cm.Horizon(8)])
def test_approximate_intervals_usually_cover_and_are_narrower_than_the_bounds(objective):
    mdp, rng, covers = cm.examples.garnet(8, seed=1), np.random.default_rng(0), []
    known = cm.Known(pairs=mdp.table(), start=mdp.start)
    for _ in range(20):
        log = episodes(rng, mdp, np.ones(mdp.n_choices), 60, longest=30)
        learned = cm.learn(log, objective, known=known)
        lower, upper = learned.approximate_interval
        covers.append(lower <= cm.evaluate(mdp, learned.policy, objective).start.value <= upper)
        assert upper - lower < width(learned) / 2
    assert np.mean(covers) >= 0.85


@pytest.mark.parametrize(
    ("declared", "message"),
    [
        ({"support": TWO_STATES.select(KEYS).head(1)}, "log frame, row 1.*led to 1.*rule out"),
        ({"support": CERTAIN.head(1)}, "support frame, row 0.*sum to 0.9"),
        (
            {"support": CERTAIN.with_columns(probability=1 - pl.col("probability"))},
            "far from its declared",
        ),
        ({"support": CERTAIN.with_columns(next_state=7)}, "row 0: the next state 7"),
        ({"tied": CERTAIN.select(KEYS).with_columns(outcome=1)}, "one row for each outcome"),
        (
            {"support": CERTAIN, "tied": CERTAIN.select(KEYS).with_columns(outcome="next_state")},
            "support too",
        ),
        ({"p_min": 0.6}, "too many for p_min"),
        ({"p_min": 0}, "p_min"),
        ({"return_range": (0, 1)}, "Widen return_range"),
        ({"baseline": {0: 0}}, "no action for state 1"),
    ],
)
def test_contradictions_are_refused(declared, message):
    with pytest.raises(cm.InputError, match=message):
        cm.learn(TWO_STATES, NINE_TENTHS, known=cm.Known(pairs=TWO_STATES, **declared))


def test_a_policy_may_name_states_and_actions_that_the_log_never_shows():
    known = cm.Known(reward_range=(0, 1), start=0)
    found = cm.evaluate(cm.read_log(TWO_STATES), {0: "new", 1: 0, 2: 0}, NINE_TENTHS, known=known)
    assert (found.start.lower, found.start.upper) == pytest.approx((0, 10), abs=1e-4)
    assert found.at(1).lower > 0.5


def test_rewards_that_are_all_zero_give_exact_bounds():
    log = TWO_STATES.with_columns(reward=0)
    assert cm.learn(log, NINE_TENTHS, known=cm.Known(reward_range=(0, 0))).start == (0, 0, 0)


def test_until_cannot_be_learned():
    with pytest.raises(cm.InputError, match="use Total"):
        cm.learn(TWO_STATES, cm.Until(1))


def test_tables_may_have_the_headers_of_the_log():
    pair = {"Condition": ["worn"], "Work done": "oil", "Cost": 3.0}
    log = cm.read_log(
        pl.DataFrame(pair).with_columns(After=pl.lit("worn")),
        state="Condition",
        action="Work done",
        reward="Cost",
        next_state="After",
    )
    known = cm.Known(pairs=pl.DataFrame(pair), support=pl.DataFrame(pair | {"After": "worn"}))
    assert cm.learn(log, NINE_TENTHS, known=known).start == pytest.approx((30, 30, 30))
    with pytest.raises(cm.InputError, match=r"needs the columns \['Work done'\], or else 'action'"):
        cm.learn(log, NINE_TENTHS, known=cm.Known(pairs=pl.DataFrame(pair).drop("Work done")))


@pytest.mark.parametrize("state", [["Wear"], ["Wear", "Site"]])
def test_a_policy_may_have_the_headers_of_the_log(state):
    steps = pl.DataFrame(
        {"Wear": ["low", "high"] * 6, "Site": "north", "Work": ["run", "oil", "oil"] * 4}
    ).with_columns(reward=(pl.col("Work") == "run").cast(pl.Float64))
    log = cm.read_log(steps, state=state, action="Work")
    table = pl.DataFrame({"Wear": ["low", "high"], "Site": "north", "Work": ["run", "oil"]})
    labels = table["Wear"] if len(state) == 1 else table.select(state).rows()
    mapping = dict(zip(labels, table["Work"], strict=True))

    def judged(policy):
        known = cm.Known(reward_range=(0, 1), baseline=policy)
        learned = cm.evaluate(log, policy, NINE_TENTHS, known=known)
        return learned.policy, learned.start, learned.practice

    assert judged(table) == judged(mapping)
    with pytest.raises(cm.InputError, match=r"needs the columns \['Work'\], or else 'action'"):
        judged(table.drop("Work"))


@pytest.mark.parametrize("state", [["Sample"], ["Sample", "Site"]])
def test_a_saved_policy_is_read_though_its_columns_resemble_the_logs(state, tmp_path):
    steps = pl.DataFrame({"Sample": ["a", "b"] * 6, "Site": "north", "action": "x", "reward": 1.0})
    log, known = cm.read_log(steps, state=state), cm.Known(reward_range=(0, 1))
    learned = cm.learn(log, NINE_TENTHS, known=known)
    cm.write_table(learned.policy_table(), path := tmp_path / "policy.csv")
    assert cm.evaluate(log, path, NINE_TENTHS, known=known).policy == learned.policy
