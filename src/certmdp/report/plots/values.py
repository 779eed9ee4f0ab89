"""Values with their bounds."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from certmdp.model.labels import label_text
from certmdp.model.policy import Policy
from certmdp.model.solution import Bounds, Solution
from certmdp.report.plots.canvas import axes, bounds_name, draw_bounds, literal, value_name
from certmdp.report.sentences import rivals

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from certmdp.offline.learned import Learned

_MOST_NAMED, _MOST_POINTS = 40, 1000


def plot_values(solution: Solution, ax: "Axes | None") -> "Axes":
    """Draw a bar for each state or, for many, a band that holds the bounds of them all."""
    columns, policy = solution.columns(), solution.policy
    lower, value, upper = (columns[name] for name in Bounds._fields)
    states, size = policy.space.states, len(value)
    if size <= _MOST_NAMED:
        names = [literal(label_text(label)) for label in states.labels]
        if isinstance(policy, Policy):
            for state in np.flatnonzero(~policy.space.is_terminal):
                names[state] += f" → {literal(label_text(policy[states[state]]), 20)}"
        return plot_rows(names, np.c_[lower, value, upper], bounds_name(solution), solution, ax)
    ax = axes(ax)
    first = np.arange(0, size, stride := -(-size // _MOST_POINTS))
    bounds = np.minimum.reduceat(lower, first), value[first], np.maximum.reduceat(upper, first)
    draw_bounds(ax, first, np.column_stack(bounds), bounds_name(solution))
    grouping = f" (the band spans each group of {stride:,})" * (stride > 1)
    ax.set(xlabel=f"number of the state{grouping}", ylabel=value_name(solution))
    return ax


def plot_practice(learned: "Learned", ax: "Axes | None") -> "Axes":
    named = rivals(learned)
    return plot_rows(list(named), list(named.values()), bounds_name(learned), learned, ax)


def plot_rows(
    names: Sequence[str], bounds: ArrayLike, name: str, solution: Solution, ax: "Axes | None"
) -> "Axes":
    ax, rows = axes(ax, 1.7 + 0.27 * len(names)), np.arange(len(names))
    draw_bounds(ax, rows, bounds, name, as_rows=True)
    ax.set_yticks(rows, names)
    ax.set(ylim=(len(names) - 0.4, -0.6), xlabel=value_name(solution).replace("\n", " "))
    return ax
