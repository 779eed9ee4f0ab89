"""Tests of two things that the bounds assume of a log: that it is Markov, and stationary.

Both ask whether, among the n steps of one state and action, an outcome o is independent of a
context c: the previous state and action, or the half of the log. With counts n_co and their
margins n_c and n_o, the statistic is

    T = sum over c, o of (n_co - n_c n_o / n)^2 * n / ((n_c + sqrt n) (n_o + sqrt n)).

It is Pearson's chi-square where cells are full, but a lone step in a rare cell adds 1 at most.
Being a Mantel statistic, it has an exact mean and variance over all shufflings of the outcomes, so
thousands of thin tables add up without bias. The tail is that of a sum of squared normals with
weights up to 1: P(T - mean >= sd * sqrt(2 x) + 2 x) <= exp(-x).

Steps are not quite exchangeable, since an outcome sways later contexts, the more so if the logger
adapts. So each table is allowed an excess of half its standard deviation. The p-values are thus
approximate and err on the large side, as tests/offline/test_dependence.py shows by simulation.
"""

from collections.abc import Callable, Iterator
from math import exp
from typing import NamedTuple

import polars as pl

from certmdp.model.labels import MISSING, label_text
from certmdp.offline.log import Log

LEVEL = 0.01  # a test fails below this p-value
_ALLOWANCE = 0.5
_REWARD_CLASSES = 4
_LEAST_VARIANCE = 0.1  # with less, the tables hold no more than a handful of steps
_PAIR = ["state", "action"]
_COUNT = pl.col("count")


class Check(NamedTuple):
    """The result of a test. `p_value` and `passed` are None if the log cannot tell."""

    name: str
    p_value: float | None
    passed: bool | None
    message: str


class _Wording(NamedTuple):
    name: str
    question: str
    finding: str
    remedy: str
    contexts: Callable[[int], tuple[str, str]]  # names one context, and all the others


def check_log(log: Log) -> tuple[Check, ...]:
    """Test whether the log is Markov, and whether it is stationary. Passing proves neither."""
    return _check_markov(log), _check_stationary(log)


def _check_markov(log: Log) -> Check:
    def contexts(context: int) -> tuple[str, str]:
        return f"after {_pair(log, *divmod(context, len(log.actions)))}", "after other steps"

    context = pl.col("previous_state") * len(log.actions) + pl.col("previous_action")
    wording = _Wording(
        "markov",
        "outcomes depend on the step before",
        "The log is not Markov",
        "Add to the state what it leaves out, such as the previous state or the kind of unit "
        "(state= or --state takes several columns), or use finer states.",
        contexts,
    )
    return _check(log, log.links().with_columns(context=context), wording)


def _check_stationary(log: Log) -> Check:
    steps = log.periods()
    sizes = steps.group_by("period").agg(_COUNT.sum()).sort("period")
    off_centre = (_COUNT.cum_sum() - _COUNT.sum() / 2).abs()
    last_early = sizes.select(pl.col("period").sort_by(off_centre, "period").first()).item()
    halves = "early in the log", "late in the log"
    wording = _Wording(
        "stationary",
        "outcomes change in the course of the log",
        "The log is not stationary",
        "Learn from the recent part alone, or add to the state what changed (state= or --state "
        "takes several columns).",
        lambda late: (halves[late], halves[1 - late]),
    )
    is_late = (pl.col("period") > (last_early or 0)).cast(pl.Int64)
    return _check(log, steps.with_columns(context=is_late), wording)


def _check(log: Log, steps: pl.DataFrame, wording: _Wording) -> Check:
    steps = steps.filter(_COUNT > 0)
    results = []
    for aspect, outcomes in _aspects(steps):
        if outcomes["outcome"].n_unique() < 2:
            continue
        cells = _cells(outcomes)
        tables = table_statistics(cells).filter(pl.col("variance") > 1e-9)
        if tables["variance"].sum() >= _LEAST_VARIANCE:
            p_value, worst = _p_value(tables)
            results.append((p_value, aspect, cells.join(worst, _PAIR), outcomes.join(worst, _PAIR)))
    if not results:
        reason = (
            "too few states and actions recur with different outcomes"
            if len(steps)
            else "it shows no steps in sequence, as when rows are shuffled or added up"
        )
        message = f"The log cannot tell whether {wording.question}: {reason}."
        return Check(wording.name, None, None, message)
    p_value, aspect, cells, outcomes = min(results, key=lambda result: result[0])
    p_value = min(1.0, p_value * len(results))
    if p_value >= LEVEL:
        return Check(wording.name, p_value, True, f"There is no sign that {wording.question}.")
    cell = cells.sort("excess", "context", "outcome").row(-1, named=True)
    here, elsewhere = wording.contexts(cell["context"])
    others = cell["n"] - cell["n_context"]
    message = (
        f"{wording.finding}: {_pair(log, cell['state'], cell['action'])} "
        f"{_outcome(log, aspect, cell['outcome'], outcomes)} in "
        f"{cell['count'] / cell['n_context']:.1%} of {cell['n_context']:,.0f} steps {here}, but in "
        f"{(cell['n_outcome'] - cell['count']) / others:.1%} of {others:,.0f} {elsewhere}. "
        f"The bounds may not hold. {wording.remedy}"
    )
    return Check(wording.name, p_value, False, message)


def _aspects(steps: pl.DataFrame) -> Iterator[tuple[str, pl.DataFrame]]:
    """Yield the steps with each part of their result as the `outcome`."""
    goes_on = steps.filter(~pl.col("terminated"), pl.col("next_state") != MISSING)
    yield "next_state", goes_on.with_columns(outcome="next_state")
    yield "terminated", steps.with_columns(outcome="terminated")
    # Rewards may never repeat, so each counts as the quarter of its pair's rewards that it is in.
    paid = steps.filter(pl.col("reward").is_not_nan())
    rank = (_COUNT.cum_sum() - _COUNT / 2) / _COUNT.sum()
    classes = (
        paid.group_by(*_PAIR, "reward")
        .agg(_COUNT.sum())
        .sort("reward")
        .select(*_PAIR, "reward", outcome=(rank.over(_PAIR) * _REWARD_CLASSES).floor())
    )
    yield "reward", paid.join(classes, [*_PAIR, "reward"])


def _cells(steps: pl.DataFrame) -> pl.DataFrame:
    """Return each pair's table of context by outcome, with margins and weights, cell by cell."""
    keys = [*_PAIR, "context", "outcome"]
    n, n_context, n_outcome = map(pl.col, ("n", "n_context", "n_outcome"))
    weight = n / ((n_context + n.sqrt()) * (n_outcome + n.sqrt()))
    # One number sorts several times as fast as four, and sorted sums round alike in every run.
    state, action, context, outcome = (pl.col(key).cast(pl.Int128) for key in keys)
    pair = state * (action.max() + 1) + action
    return (
        steps.select(*keys, _COUNT, cell=(pair * 2**47 + context) * 2**32 + outcome)
        .sort("cell")
        .group_by("cell", maintain_order=True)
        .agg(pl.col(keys).first(), _COUNT.sum())
        .with_columns(
            n=_COUNT.sum().over(_PAIR),
            n_context=_COUNT.sum().over(*_PAIR, "context"),
            n_outcome=_COUNT.sum().over(*_PAIR, "outcome"),
        )
        .filter(n >= 4, n_context < n, n_outcome < n)
        .with_columns(weight=weight, expected=n_context * n_outcome / n)
        .with_columns(excess=(_COUNT - pl.col("expected")) * weight.sqrt())
    )


def table_statistics(cells: pl.DataFrame) -> pl.DataFrame:
    """Return each pair's `statistic` T, with its `mean` and `variance` over all shufflings.

    T = trace(A B), where A is the doubly centred matrix of the n steps whose entry is
    sqrt(n) / (n_c + sqrt n) for two steps in the same context c, and B is the like for outcomes.
    The moments rest on the traces of A and A^2 and the squares of its diagonal, and those of B.
    """
    n = pl.col("n")
    sums, spreads, peaks, traces, centres = [], [], [], [], []
    for margin in ("n_context", "n_outcome"):
        size = pl.col(margin)
        entry = n.sqrt() / (size + n.sqrt())
        own = entry * (1 - 2 * size / n)  # the diagonal, less the mean of all entries
        parts = {"all": entry * size, "own": own, "own2": own**2, "pairs": own * entry * size}
        sums += [(_COUNT * part).sum().alias(margin + name) for name, part in parts.items()]
        total, owns, squares, pairs = (pl.col(margin + name) for name in parts)
        centre = total / n**2
        trace, square_trace = owns + n * centre, pairs + (n * centre) ** 2
        diagonal = squares + 2 * centre * owns + n * centre**2
        spreads.append((n - 1) * square_trace - trace**2)
        peaks.append(n * (n + 1) * diagonal - (n - 1) * (trace**2 + 2 * square_trace))
        traces.append(trace)
        centres.append(n * centre)
    # Empty cells have no row. Their terms, weight * expected^2, come in through the margins.
    filled = (pl.col("weight") * _COUNT * (_COUNT - 2 * pl.col("expected"))).sum()
    tables = cells.group_by(_PAIR, maintain_order=True).agg(n.first(), *sums, filled=filled)
    return tables.select(
        *_PAIR,
        statistic=pl.col("filled") + centres[0] * centres[1],
        mean=traces[0] * traces[1] / (n - 1),
        variance=2 * spreads[0] * spreads[1] / ((n - 1) ** 2 * (n + 1) * (n - 2))
        + peaks[0] * peaks[1] / ((n + 1) * n * (n - 1) * (n - 2) * (n - 3)),
    )


def _p_value(tables: pl.DataFrame) -> tuple[float, pl.DataFrame]:
    """Test all tables together and each alone. Return the p-value, and the worst pair."""
    variance = pl.col("variance")
    excess = pl.col("statistic") - pl.col("mean") - _ALLOWANCE * variance.sqrt()
    alone = _surprise(excess, variance)
    together, most = tables.select(
        together=_surprise(excess.sum(), variance.sum()), most=alone.max()
    ).row(0)
    worst = tables.sort(alone, excess).tail(1).select(_PAIR)
    return 2 * min(exp(-together), len(tables) * exp(-most)), worst


def _surprise(excess: pl.Expr, variance: pl.Expr) -> pl.Expr:
    """Solve excess = sqrt(2 variance x) + 2 x for x."""
    return ((variance + 4 * excess.clip(0)).sqrt() - variance.sqrt()) ** 2 / 8


def _pair(log: Log, state: int, action: int) -> str:
    return f"{label_text(log.actions[action])!r} in state {label_text(log.states[state])!r}"


def _outcome(log: Log, aspect: str, outcome: int, steps: pl.DataFrame) -> str:
    if aspect == "next_state":
        return f"led to {label_text(log.states[outcome])!r}"
    if aspect == "terminated":
        return "ended the episode" if outcome else "did not end the episode"
    least, most = steps.filter(outcome=outcome)["reward"].sort()[[0, -1]]
    return f"paid {least:g}" if least == most else f"paid from {least:g} to {most:g}"
