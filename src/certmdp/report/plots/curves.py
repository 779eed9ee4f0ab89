"""What changes as data arrive: bounds, reward and regret."""

from collections.abc import Mapping
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from certmdp.errors import InputError, did_you_mean
from certmdp.model.distributions import real_number
from certmdp.model.solution import Solution
from certmdp.online.experiments import COLUMNS
from certmdp.report.plots.canvas import axes, bounds_name, draw_bounds, legend, literal, value_name
from certmdp.report.plots.values import plot_rows

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from certmdp.online.certifying import Certified
    from certmdp.online.training import Run

_LOGARITHMIC = 30  # the least ratio of the last position to the first


def plot_bounds(results: Mapping[Any, Solution], *, ax: "Axes | None" = None) -> "Axes":
    """Draw the bounds at the start of several results, on Matplotlib axes that are returned.

    Numbers as keys, such as the lengths of a growing log, give a band. Names give a bar each.
    """
    solutions = list(results.values()) if isinstance(results, Mapping) else []
    if not solutions or not all(isinstance(each, Solution) for each in solutions):
        raise InputError("Give a mapping to results, such as {len(log): learn(log, objective)}.")
    if len({(each.objective, each.minimize) for each in solutions}) > 1:
        raise InputError("The results have different objectives. Draw each on axes of its own.")
    bounds = np.array([each.start.in_doubles() for each in solutions])
    name = "; ".join(dict.fromkeys(map(bounds_name, solutions)))
    if not all(isinstance(key, Real) for key in results):
        return plot_rows(list(map(literal, results)), bounds, name, solutions[0], ax)
    at = np.array(list(results), float)
    return _plot_band(np.sort(at), bounds[at.argsort()], name, solutions[0], ax)


def plot_history(certified: "Certified", ax: "Axes | None") -> "Axes":
    steps, lower, upper = certified.history.to_numpy().T
    value = np.append(np.full(len(steps) - 1, np.nan), certified.start.value)
    ax = _plot_band(steps, np.c_[lower, value, upper], bounds_name(certified), certified, ax)
    ax.set_xlabel("steps of the simulator")
    return ax


def plot_reward(run: "Run", ax: "Axes | None", gain: float | None) -> "Axes":
    """Draw the mean reward so far or, given the best gain, the regret."""
    step, total = run.curve.select("step", "total_reward").to_numpy().T
    regret = None if gain is None else real_number(gain, "gain") * step - total
    ax = axes(ax)
    ax.plot(step, total / step if regret is None else regret, label=type(run.agent).__name__)
    ax.set(xlabel="step", ylabel="mean reward per step so far" if regret is None else "regret")
    ax.set_xscale("log" if regret is None else "linear")
    ax.grid(axis="y", alpha=0.25)
    return ax


def plot_experiment(curves: pl.DataFrame, ax: "Axes | None", env: str | None) -> "Axes":
    if lacking := [name for name in COLUMNS if name not in curves.columns]:
        raise InputError(f"The frame has no column {lacking[0]!r}. Keep those of experiment.")
    if env is not None:
        names = curves["env"].unique(maintain_order=True).to_list()
        if env not in names:
            remedy = did_you_mean(env, names) or f" Use one of {names}."
            raise InputError(f"There is no environment {env!r}.{remedy}")
        curves = curves.filter(env=env)
    if curves.is_empty():
        raise InputError("The frame has no rows. Keep at least one run.")
    measure = "total_reward" if curves["regret"].has_nulls() else "regret"
    shares = {"low": 0.1, "middle": 0.5, "high": 0.9}
    quantiles = {name: pl.col(measure).quantile(at, "linear") for name, at in shares.items()}
    ax, entries, is_one_env = axes(ax), [], curves["env"].n_unique() == 1
    for (place, agent), runs in curves.group_by("env", "agent", maintain_order=True):
        step, low, middle, high = runs.group_by("step").agg(**quantiles).sort("step").to_numpy().T
        name = literal(agent) if is_one_env else f"{literal(agent)} in {literal(place)}"
        (line,) = ax.plot(step, middle, label=name)
        ax.fill_between(step, low, high, color=line.get_color(), alpha=0.2, linewidth=0)
        entries.append((line, name))
    seeds = curves["seed"].n_unique()
    spread = f"median and middle 80% of {seeds:,} seeds" if seeds > 1 else "one seed"
    ax.set(xlabel="step", ylabel=measure.replace("_", " "))
    ax.set_title(f"{literal(place)}: {spread}" if is_one_env else spread)
    ax.grid(axis="y", alpha=0.25)
    legend(ax, entries)
    return ax


def _plot_band(
    at: np.ndarray, bounds: np.ndarray, name: str, solution: Solution, ax: "Axes | None"
) -> "Axes":
    ax = axes(ax)
    draw_bounds(ax, at, bounds, name)
    ax.set_xscale("log" if 0 < _LOGARITHMIC * at[0] <= at[-1] else "linear")
    ax.set_ylabel(value_name(solution))
    return ax
