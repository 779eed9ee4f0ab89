"""Races against their targets: the tables, and the plot that is drawn from them."""

import re
from pathlib import Path
from statistics import geometric_mean
from typing import NamedTuple

import numpy as np

from benchmarks.speed import page
from benchmarks.speed.race import Race


class Target(NamedTuple):
    """The least ratio of the fastest peer's time to certmdp's."""

    title: str
    each: float | None
    mean: float
    counts_above: float = 0.0  # the peer's seconds


TARGETS = {
    "large": Target("Large families", 2, 10),
    "small": Target("1,000 states", 1, 3),
    "shapes": Target("Other shapes", 1.5, 4),
    "corpus": Target("Verification models", None, 2, counts_above=0.01),
    "intervals": Target("Interval models", 2, 10),
}


def standings(races: list[Race], target: Target) -> str:
    rows, ratios = [], []
    for each in races:
        own = page.duration(each.own) + ("" if each.converged else ", not converged")
        if not each.other > target.counts_above:
            ratio, result = "", "not counted"
        else:
            ratios.append(each.ratio)
            ratio = f"{each.ratio:.2f}"
            result = page.verdict(target.each and each.converged and each.ratio >= target.each)
        other = "" if np.isnan(each.other) else page.duration(each.other)
        aim = f"{target.each:g}" if target.each else ""
        rows.append((each.name, own, each.peer, other, ratio, aim, result))
    if ratios:
        mean = geometric_mean(ratios)
        met = page.verdict(mean >= target.mean and all(each.converged for each in races))
        rows.append(("**Geometric mean**", "", "", "", f"**{mean:.2f}**", f"{target.mean:g}", met))
    header = ("Cell", "certmdp", "Fastest peer", "Its time", "Ratio", "Target", "Result")
    notes = "\n".join(f"- {each.name}: {'; '.join(each.notes)}." for each in races if each.notes)
    return f"{page.table(header, rows)}\n\n{notes}".strip()


def ratios_in(table: str) -> list[float]:
    """Return the ratio of each cell that counts. The mean is bold, and so does not match."""
    return [float(each) for each in re.findall(r"^(?:\|[^|\n]*){4}\| ([\d.]+) \|", table, re.M)]


def plot(tables: dict[str, str], path: Path) -> None:
    from matplotlib.figure import Figure

    ratios = {name: found for name, table in tables.items() if (found := ratios_in(table))}
    figure = Figure(figsize=(7.5, 1.2 + 0.5 * len(ratios)), layout="constrained")
    axes = figure.subplots()
    axes.axvline(1, color="0.5", linewidth=1)
    for row, (name, found) in enumerate(ratios.items()):
        heights = row + np.linspace(-0.2, 0.2, len(found) + 2)[1:-1]
        marks = (
            *axes.plot(found, heights, "o", color="C0", markersize=4, alpha=0.7),
            *axes.plot(geometric_mean(found), row, "D", color="black"),
            *axes.plot(TARGETS[name].mean, row, "|", color="C3", markersize=22, markeredgewidth=2),
        )
    axes.set_yticks(range(len(ratios)), [TARGETS[name].title for name in ratios])
    axes.set(xscale="log", ylim=(len(ratios) - 0.5, -0.5))
    axes.set_xlabel("Time of the fastest peer / time of certmdp")
    axes.xaxis.set_major_formatter("{x:g}")
    axes.spines[["top", "right"]].set_visible(False)
    labels = ("One cell", "Geometric mean", "Target for the mean")
    figure.legend(marks, labels, loc="outside upper center", ncols=3, frameon=False)
    figure.savefig(path, dpi=110)
