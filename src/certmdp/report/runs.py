"""Runs and simulations, for people and as JSON. Nothing here is a bound."""

from typing import Any

import numpy as np
from rich.console import Console

from certmdp.model.space import Start
from certmdp.online.montecarlo import MonteCarloLearner
from certmdp.online.qlearning import QLearner
from certmdp.online.simulation import Simulation
from certmdp.online.training import Run
from certmdp.report.blocks import Block, Document, Finding, Listing, Section
from certmdp.report.listings import policy_listing
from certmdp.report.terminal import print_lines, print_listing
from certmdp.report.text import counted

_MOST_ROWS, _MOST_SELDOM = 30, 10
_SELDOM = 100
_NO_BOUNDS = "The policy is an estimate. For bounds, use certify, or evaluate it on a model."


def run_record(run: Run, start: Start) -> dict[str, Any]:
    mean = run.total_reward / max(run.steps, 1)
    record = {
        "agent": repr(run.agent),
        "steps": run.steps,
        "interrupted": run.interrupted,
        "total_reward": run.total_reward,
        "mean_reward": mean,
        "start": _unbounded(mean),
        "policy": run.policy,
        "curve": run.curve.to_dict(as_series=False),
    }
    if isinstance(learner := run.learner, QLearner):
        values = learner.q[learner.policy.choice[start.states]]
        record |= {
            "start": _unbounded(float(np.average(values, weights=start.weights))),
            "q": learner.table().to_dicts(),
            "seldom_tried": learner.seldom_tried(_SELDOM).to_dicts(),
        }
    return record


def print_run(run: Run, console: Console) -> None:
    assert run.policy is not None
    print_listing(policy_listing(run.policy, _MOST_ROWS), console)
    seldom = [f"{sentence} --json lists them." for sentence, _ in _seldom_tried(run)]
    print_lines(["", _run_earnings(run), *seldom, _NO_BOUNDS], console)


def run_document(run: Run, most_rows: int) -> Document:
    finding = Finding("caution", "Nothing is guaranteed of this policy.", _NO_BOUNDS)
    early = ["The run was interrupted before it had taken all its steps."]
    seldom = [block for blocks in _seldom_tried(run) for block in blocks]
    sections = [
        Section("Warnings", [early] if run.interrupted else [], "caution"),
        Section("What it earned", [_run_earnings(run), {"agent": [repr(run.agent)]}]),
        Section("What it found", _found(run, most_rows)),
        Section("Where the data are thin", seldom),
    ]
    return Document("An agent's run", finding, sections)


def run_summary(run: Run, most_rows: int) -> list[Block]:
    return [repr(run), *_found(run, most_rows), _run_earnings(run), _NO_BOUNDS]


def simulation_record(log: Simulation) -> dict[str, Any]:
    returns, total = log.returns, float(log.trajectory["reward"].sum())
    return {
        "steps": len(log),
        "total_reward": total,
        "mean_reward": total / len(log),
        "episodes": len(returns),
        "terminated": returns["terminated"].sum(),
        "start": _unbounded(returns["return"].mean()),
        "policy": log.policy,
        "returns": returns["return"].to_list(),
    }


def print_simulation(log: Simulation, console: Console) -> None:
    print_lines(simulation_sentences(log), console)


def simulation_sentences(log: Simulation) -> list[str]:
    returns = log.returns
    return [
        _earnings(len(log), float(log.trajectory["reward"].sum())),
        f"Of {counted(len(returns), 'episode')}, {returns['terminated'].sum():,} terminated and "
        f"the rest were cut off. The mean return was {returns['return'].to_numpy().mean():.6g}.",
    ]


def _found(run: Run, most_rows: int) -> list[Block]:
    if isinstance(run.learner, MonteCarloLearner):
        said = "These are estimates of each state's value, with approximate intervals."
        return [said, Listing.of(run.learner.v_table(), most_rows)]
    return [] if run.policy is None else [policy_listing(run.policy, most_rows)]


def _seldom_tried(run: Run) -> list[tuple[str, Listing]]:
    if not (isinstance(run.learner, QLearner) and len(seldom := run.learner.seldom_tried(_SELDOM))):
        return []
    sentence = (
        f"The agent tried {counted(len(seldom), 'pair')} fewer than {_SELDOM} times, and "
        f"{(seldom['visits'] == 0).sum():,} of them never."
    )
    return [(sentence, Listing.of(seldom.drop("q"), _MOST_SELDOM))]


def _run_earnings(run: Run) -> str:
    return f"{_earnings(run.steps, run.total_reward)} That includes exploring."


def _earnings(steps: int, total: float) -> str:
    return f"{steps:,} steps earned {total:,.6g}, or {total / max(steps, 1):.4g} per step."


def _unbounded(estimate: object) -> dict[str, object]:
    return {"lower": -np.inf, "value": estimate, "upper": np.inf}
