"""Two models compared, and the error that a policy tolerates: for people and as JSON."""

import math
from typing import Any, NamedTuple

from rich.console import Console

from certmdp.model.solution import Bounds, Solution
from certmdp.report.blocks import Chart, Document, Facts, Finding, Section
from certmdp.report.findings import UNCONVERGED, meaning
from certmdp.report.numbers import at_least, at_most, interval
from certmdp.report.sentences import measure
from certmdp.report.terminal import print_facts, print_lines
from certmdp.theory.comparison import Comparison
from certmdp.theory.gaps import Gap


class Leeway(NamedTuple):
    """The answer of `tolerable_error`, with the question and the policy's nominal value."""

    radius: float
    kind: str
    loss: float
    nominal: Solution


def print_comparison(comparison: Comparison, console: Console) -> None:
    print_facts(comparison_facts(comparison), console)
    print_lines(["", comparison_sentence(comparison)], console)


def comparison_document(comparison: Comparison) -> Document:
    first, second = comparison.first, comparison.second
    loss = comparison.first_policy_loss.start.upper
    finding = Finding(
        "neutral" if comparison.converged else "caution",
        f"The first model's policy loses at most {at_most(loss)} if the second model is right.",
        comparison_sentence(comparison),
    )
    if not math.isfinite(loss):
        headline = "Nothing limits what the first model's policy loses if the second is right."
        finding = finding._replace(tone="caution", headline=headline)
    optima = {"Best in the first model": first.start, "Best in the second model": second.start}
    assumed = "The figures hold for these two models. Nothing here shows that either is right."
    sections = [
        Section("Warnings", [] if comparison.converged else [[UNCONVERGED]], "caution"),
        Section("What each model is worth", [meaning(first), Chart(optima, "from the start")]),
        Section("How they differ", [comparison_facts(comparison)]),
        Section("What this assumes", [[assumed]]),
    ]
    return Document("Two models compared", finding, sections)


def comparison_facts(comparison: Comparison) -> Facts:
    supports = "agree"
    if comparison.differing:
        supports = "differ at state {!r}, action {!r}, next state {!r}".format(
            *comparison.differing
        )
    return {
        "supports": [supports],
        "sup distance": [f"{comparison.sup_distance:.6g}"],
        "ratio distance": [f"{comparison.ratio_distance:.6g}"],
        "reward distance": [f"{comparison.reward_distance:.6g}"],
        "first optimum": [f"{interval(comparison.first.start)} at the start"],
        "second optimum": [f"{interval(comparison.second.start)} at the start"],
        "guaranteed gap": [at_most(comparison.guaranteed_gap)],
        "actual gap": _places(comparison.start_gap, comparison.actual_gap),
        "first policy loses": _loss(comparison.first_policy_loss),
        "second policy loses": _loss(comparison.second_policy_loss),
    }


def comparison_record(comparison: Comparison) -> dict[str, Any]:
    names = "converged supports_agree differing sup_distance ratio_distance reward_distance"
    record = {name: getattr(comparison, name) for name in [*names.split(), "guaranteed_gap"]}
    for name in ("actual_gap", "start_gap"):
        record[name] = getattr(comparison, name)._asdict()
    for name in ("first_policy_loss", "second_policy_loss"):
        worst, start, state = getattr(comparison, name)
        record[name] = {"worst": worst._asdict(), "start": start._asdict(), "state": state}
    return {
        "guarantee": comparison_sentence(comparison),
        **record,
        **_start_and_policy(comparison.first),
        "second": _start_and_policy(comparison.second),
    }


def print_leeway(leeway: Leeway, console: Console) -> None:
    print_lines([_leeway_sentence(leeway)], console)


def leeway_record(leeway: Leeway) -> dict[str, Any]:
    return {
        "guarantee": _leeway_sentence(leeway),
        "tolerable_error": leeway.radius,
        "kind": leeway.kind,
        "loss": leeway.loss,
        **_start_and_policy(leeway.nominal),
    }


def comparison_sentence(comparison: Comparison) -> str:
    actual, guaranteed = comparison.actual_gap.upper, comparison.guaranteed_gap
    promise = "nothing" if guaranteed == math.inf else f"at most {at_most(guaranteed)}"
    return (
        f"In every state, the models' optimal {measure(comparison.first)} differs by at most "
        f"{at_most(actual)}; their distances guarantee {promise}. From the start, the first "
        f"model's policy loses at most {at_most(comparison.first_policy_loss.start.upper)} "
        "in the second. That is certain, rounding included."
    )


def _leeway_sentence(leeway: Leeway) -> str:
    models = f"In every model within --{leeway.kind} {at_least(leeway.radius)} of this one"
    if leeway.radius == math.inf:
        models = f"However large the {leeway.kind} error in this model's probabilities"
    return (
        f"{models}, the policy's {leeway.nominal.objective} is within {leeway.loss} of optimal "
        "from the start. That is certain, rounding included."
    )


def _places(start: Bounds, worst: Bounds, name: str = "") -> list[str]:
    return [f"{interval(start)} at the start", f"{interval(worst)} in the worst state{name}"]


def _loss(gap: Gap) -> list[str]:
    return _places(gap.start, gap.worst, f", {gap.state!r}" if gap.worst.lower else "")


def _start_and_policy(solution: Solution) -> dict[str, Any]:
    return {"start": solution.start._asdict(), "policy": solution.policy}
