import json

import polars as pl
import pytest

import certmdp as cm


@pytest.fixture
def river(run):
    cm.write_model(cm.examples.riverswim(), "river.csv")
    return run


@pytest.mark.parametrize("flags", ["--discount 0.99", "", "--agent posterior-sampling"])
def test_train_writes_a_policy_that_evaluate_reads(river, flags):
    result = river(f"train river.csv {flags} --steps 2e4 --out policy.csv")
    assert "20,000 steps earned" in result.out
    estimate = json.loads(river(f"train river.csv {flags} --steps 1e5 --json").out)["start"]
    objective = cm.Discounted(0.99) if "discount" in flags else cm.Average()
    truth = pytest.approx(cm.solve(cm.examples.riverswim(), objective).start.value, rel=0.05)
    assert estimate == {"lower": "-inf", "value": truth, "upper": "inf"}
    value = json.loads(river("evaluate river.csv policy.csv --average --json").out)["start"]
    best = cm.solve(cm.examples.riverswim(), cm.Average()).start
    assert value["value"] == pytest.approx(best.value, rel=1e-4)


def test_train_steps_a_real_environment_and_resumes(run):
    line = "train gym:Blackjack-v1 --discount 0.9 --json"  # it has no table
    whole = json.loads(run(f"{line} --steps 300").out)
    assert run(f"{line} --steps 120 --checkpoint run.npz").code == 0
    assert json.loads(run(f"{line} --steps 300 --resume run.npz").out) == whole
    assert len(whole["policy"]) == 32 * 11 * 2
    assert sum(pair["visits"] for pair in whole["seldom_tried"]) == 300


def test_simulate_writes_a_log(river):
    pl.DataFrame({"state": range(6), "action": "left"}).write_csv("left.csv")
    line = "simulate river.csv left.csv --steps 100 --max-episode-steps 10"
    record = json.loads(river(f"{line} --json --out log.csv").out)
    assert record["returns"] == pytest.approx([10 * cm.examples.riverswim().reward(0, "left")] * 10)
    assert len(cm.read_log("log.csv")) == 100
    assert "Of 10 episodes, 0 terminated" in river(line).out


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("train river.csv --agent q-learning", "needs --discount"),
        ("train river.csv --agent optimistic --discount 0.9", "Leave out --discount"),
        ("train river.csv --checkpoint river.csv", "overwrite an input"),
        ("train gym:CartPole-v1", "holds a Box"),
        ("simulate gym:FrozenLake-v1 --start 3", "Leave out --start"),
        ("simulate river.csv --steps 1.5", "whole number"),
    ],
)
def test_refusals(river, line, message):
    result = river(line)
    assert result.code == 2
    assert message in result.err
