"""The axes that every plot draws on, and how labels and bounds get onto them."""

from collections.abc import Sequence
from textwrap import fill
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from certmdp.imports import extra
from certmdp.model.solution import Solution
from certmdp.report.kinds import is_learned
from certmdp.report.scale import Scale
from certmdp.report.sentences import measure, per_cent
from certmdp.report.text import short

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def axes(given: "Axes | None", height: float = 4.0) -> "Axes":
    if given is not None:
        return given
    pyplot = extra("matplotlib.pyplot", "plot", "Plotting")
    ax: Axes = pyplot.subplots(figsize=(7.0, height), layout="constrained")[1]
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def literal(label: object, longest: int = 30) -> str:
    """Return a label's text, which Matplotlib will not take for a formula."""
    return short(label, longest).replace("$", r"\$")


def legend(ax: "Axes", entries: Sequence[tuple[Any, str]]) -> None:
    """Set the legend below the axes, where it hides nothing."""
    from matplotlib.transforms import offset_copy

    below = offset_copy(ax.transAxes, ax.get_figure(root=True), y=-32, units="points")
    ax.legend(
        *zip(*entries, strict=True),
        loc="upper center",
        bbox_to_anchor=(0.5, 0),
        bbox_transform=below,
        ncols=4 if sum(len(text) for _, text in entries) < 70 else 2,
        frameon=False,
        fontsize="small",
    )


def value_name(solution: Solution) -> str:
    name = measure(solution) + "; lower is better" * solution.minimize
    return fill(literal(name, 120), 48)


def bounds_name(solution: Solution) -> str:
    if is_learned(solution):
        doubt = " (the log fails a test)" if solution.warnings else ""
        return f"bounds at {per_cent(solution)} confidence{doubt}"
    case = {None: "", "against": " on the worst case", "for": " on the best case"}[solution.nature]
    return f"certain bounds{case}{'' if solution.converged else ' (not converged)'}"


def draw_bounds(
    ax: "Axes", at: ArrayLike, bounds: ArrayLike, name: str, *, as_rows: bool = False
) -> None:
    """Draw rows of lower, value and upper: as a band over `at`, or as a bar at each height `at`.

    An infinite end runs to the edge, where an arrowhead marks it.
    """
    at, bounds = np.asarray(at), np.asarray(bounds, float)
    scale = Scale.around(bounds)
    lower, value, upper = bounds.clip(*scale).T
    value = np.where(np.isfinite(bounds[:, 1]), value, np.nan)
    span: Any
    if as_rows:
        span = ax.hlines(at, lower, upper, color="C0", alpha=0.35, linewidth=8)
        (estimate,) = ax.plot(value, at, "o", color="C0", markersize=5)
    else:
        span = ax.fill_between(at, lower, upper, color="C0", alpha=0.3, linewidth=1)
        (estimate,) = ax.plot(at, value, color="C0", marker="." if len(at) <= 40 else "")
    entries = [(span, name), (estimate, "estimate")][: 1 + bool(np.isfinite(value).any())]
    ends = zip((-np.inf, np.inf), scale, "<>" if as_rows else "v^", strict=True)
    for infinity, edge, marker in ends:
        if len(where := at[(bounds == infinity).any(axis=1)]):
            points = (np.full(len(where), edge), where)[:: 1 if as_rows else -1]
            (heads,) = ax.plot(*points, marker, color="C3", markersize=6, clip_on=False)
            entries.append((heads, "to infinity" if infinity > 0 else "to minus infinity"))
    (ax.set_xlim if as_rows else ax.set_ylim)(*scale)
    ax.grid(axis="x" if as_rows else "y", alpha=0.25)
    legend(ax, entries)
