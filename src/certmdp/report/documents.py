"""What a page says about a solution, and what a notebook says about any result."""

from typing import TYPE_CHECKING

import polars as pl

from certmdp.model.policy import Policy, RandomisedPolicy, StagedPolicy
from certmdp.model.solution import Solution
from certmdp.model.structure import Structure
from certmdp.offline.dependence import Check
from certmdp.offline.estimate import THIN
from certmdp.online.simulation import Simulation
from certmdp.online.training import Run
from certmdp.report import comparison, findings, runs, sentences, structure
from certmdp.report.blocks import Block, Chart, Document, Listing, Section
from certmdp.report.kinds import is_certified, is_learned
from certmdp.report.listings import (
    policy_listing,
    solution_listing,
    states_by_action,
    switch_listing,
    thin_listing,
)
from certmdp.report.numbers import MOST_DIGITS
from certmdp.report.text import counted
from certmdp.theory.comparison import Comparison

if TYPE_CHECKING:
    from certmdp.offline.learned import Learned
_ROWS_ON_A_PAGE, _ROWS_IN_A_NOTEBOOK, _ROWS_ASIDE = 200, 16, 10


def document(result: object) -> Document:
    """Return the whole page. Sections without blocks are left out of it."""
    if isinstance(result, Run):
        return runs.run_document(result, _ROWS_ON_A_PAGE)
    if isinstance(result, Comparison):
        return comparison.comparison_document(result)
    assert isinstance(result, Solution)
    finding, warnings = findings.finding(result), findings.warnings(result)
    policy = _policy(result)
    if isinstance(result.policy, Policy):
        actions = states_by_action(result.policy)
        if finding.tone == "good" and not _later_changes(result.policy):
            finding = finding._replace(actions=actions)
        else:
            policy.insert(0, actions)
    sections = [
        Section("Warnings", [warnings] if warnings else [], "caution"),
        Section("What it is worth", [findings.meaning(result), *_worth(result)]),
        Section("The policy", [*_step_zero(result.policy), *policy]),
        *(_about_the_data(result) if is_learned(result) else []),
        Section("What this assumes", [findings.assumptions(result), *_checks(result)]),
    ]
    return Document(_kind(result), finding, sections)


def summary(result: object) -> list[Block]:
    """Return a notebook's screenful."""
    rows = _ROWS_IN_A_NOTEBOOK
    match result:
        case Solution():
            return [
                *(f"Warning: {warning}" for warning in findings.warnings(result)),
                _listing(result, rows),
                *_step_zero(result.policy),
                *_worth(result),
                *([result.advice] if is_learned(result) and result.advice else []),
            ]
        case Policy() | RandomisedPolicy():
            return [*_step_zero(result), policy_listing(result, rows), *_later_changes(result)]
        case Run():
            return runs.run_summary(result, rows)
        case Simulation():
            return [Listing.of(result.trajectory, _ROWS_ASIDE), *runs.simulation_sentences(result)]
        case Comparison():
            return [comparison.comparison_facts(result), comparison.comparison_sentence(result)]
    assert isinstance(result, Structure)
    return [*structure.structure_remarks(result), structure.structure_facts(result)]


def experiment_summary(curves: pl.DataFrame) -> list[Block]:
    run = ["env", "agent", "seed"]
    last = curves.filter(pl.col("step") == pl.col("step").max().over(run))
    means = last.group_by("env", "agent", maintain_order=True).agg(
        pl.len().alias("seeds"),
        pl.max("step").alias("steps"),
        pl.mean("total_reward").alias("mean total reward"),
        pl.mean("regret").alias("mean regret"),
        (pl.std("regret") / pl.len().sqrt()).alias("its standard error"),
    )
    frame = f"Estimates, from a frame of {len(curves):,} rows: {', '.join(curves.columns)}."
    return [Listing.of(means, _ROWS_IN_A_NOTEBOOK), frame]


def _kind(solution: Solution) -> str:
    source = "an uncertain model" if solution.nature else "a model"
    if is_learned(solution):
        source = "a simulator" if is_certified(solution) else "a log"
    return f"{'A policy from' if solution.optimised else 'A given policy, judged by'} {source}"


def _worth(solution: Solution) -> list[Block]:
    if not is_learned(solution):
        return [sentences.guarantee(solution)]
    effort = [sentences.effort(solution)] if is_certified(solution) else []
    return [
        Chart(sentences.rivals(solution), f"at {sentences.per_cent(solution)} confidence"),
        " ".join([sentences.guarantee(solution), *effort]),
        sentences.verdict(solution),
        sentences.estimate(solution),
    ]


def _policy(solution: Solution) -> list[Block]:
    policy, listing = solution.policy, _listing(solution, _ROWS_ON_A_PAGE)
    key = "Each row bounds the value from that state on, with an estimate in between."
    if isinstance(policy, RandomisedPolicy):
        key += " Where a state has several rows, draw the action with their probabilities."
    if is_learned(solution):
        key += " Samples are how often its action was seen there."
    if listing.omission:
        key += " The whole table comes from --out FILE or policy_table()."
    return [key, listing, *_later_changes(policy)]


def _listing(solution: Solution, most: int) -> Listing:
    # Bounds from data are wide enough to keep themselves short.
    digits = MOST_DIGITS if is_learned(solution) else findings.READABLE_DIGITS
    return solution_listing(solution, most, digits)


def _later_changes(policy: object) -> list[Block]:
    if not (isinstance(policy, StagedPolicy) and len(policy.switches.step)):
        return []
    return ["The policy changes like this:", switch_listing(policy, _ROWS_ASIDE)]


def _step_zero(policy: object) -> list[Block]:
    said = "These actions are for the first step, step 0. Some change later."
    return [said] if _later_changes(policy) else []


def _about_the_data(learned: "Learned") -> list[Section]:
    diagnostics = learned.diagnostics
    wanted = diagnostics.to_sample.head(_ROWS_ASIDE).select(
        "state",
        "action",
        pl.col("samples").alias("seen"),
        pl.col("more").alias("collect about"),
        pl.format("{}%", (100 * pl.col("share")).round().cast(pl.Int64)).alias("share of doubt"),
    )
    advice: list[Block] = [learned.advice] if learned.advice else []
    is_unbounded = bool(findings.open_ends(learned))
    gain = "sharpen the estimates" if is_unbounded else "narrow the bounds"
    records: list[Block] = [
        f"More records of these actions would {gain} most. The numbers are estimates of what "
        "would halve each one's share of the doubt.",
        Listing.of(wanted, _ROWS_ASIDE),
    ]
    records *= bool(len(wanted))
    steps = advice + records if is_unbounded else records + advice
    seldom = thin_listing(learned, THIN, _ROWS_ASIDE)
    said = f"In no state does the policy rest on fewer than {THIN} samples."
    if seldom.total:
        states = f"{seldom.total:,} of {counted(len(learned.policy), 'state')}"
        said = f"In {states}, the policy's action was seen fewer than {THIN} times."
    if diagnostics.thin_share:
        said += f" {diagnostics.sentences()[0]}"
    return [
        Section("Where the data are thin", [said, seldom] if seldom.total else [said]),
        Section("What to collect next", steps or ["No further record stands out as useful."]),
    ]


def _checks(solution: Solution) -> list[Block]:
    if not is_learned(solution) or is_certified(solution):
        return []
    return [
        "Two tests look for signs that the first assumption fails. Passing is no proof.",
        {check.name.capitalize(): [_outcome(check)] for check in solution.checks},
    ]


def _outcome(check: Check) -> str:
    return "Failed: see the warnings." if check.passed is False else check.message
