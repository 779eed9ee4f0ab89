"""The models and objectives that certmdp is timed on.

For one: `cell = cells()["large"]["queue/0.999"]`, and then `cell.solve(cell.build())`.
"""

import json
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

import certmdp as cm
from benchmarks import shapes
from benchmarks.families import FAMILIES, CsrMdp

ACCURACY = 1e-6  # the largest true error allowed
RADIUS = 0.2  # an interval model allows each probability p(1 +- RADIUS)
SURVIVAL, GOAL_SHARE = 0.99, 0.001  # of the reachability models
CORPUS = Path(__file__).parents[2] / "shared" / "data" / "models"

LARGE = dict.fromkeys(FAMILIES, 100_000) | {"garnet": 62_500, "inventory": 10_000}
SMALL = dict.fromkeys(FAMILIES, 1_000)
TASKS = {"0.99": cm.Discounted(0.99), "0.999": cm.Discounted(0.999), "average": cm.Average()}
SHAPES = {
    "shuffled-grid": (shapes.shuffled_grid, 40_000),
    "shuffled-inventory": (shapes.shuffled_inventory, 10_000),
    "dense-rows": (shapes.fishery, 1_000),
    "many-actions": (shapes.savings, 2_800),
    "product": (shapes.workshop, 16_807),
    "acyclic": (shapes.pricing, 100_000),
    "from-function": (shapes.racetrack, 40_000),
}


class Cell(NamedTuple):
    """One question. Each call of `build` makes a new model, which has no cached work."""

    build: Callable[[], cm.MDP]
    objective: object
    minimize: bool = False
    file: Path | None = None  # a model from a file is solved at the default tolerance

    def solve(self, mdp: cm.MDP, **options: object) -> cm.Solution:
        tolerance = {} if self.file else {"rtol": 0, "atol": 2 * ACCURACY}
        return cm.solve(mdp, self.objective, minimize=self.minimize, **tolerance, **options)


def arrays_of(mdp: cm.MDP) -> CsrMdp:
    """Return the arrays of a model's nominal law. It must have no terminal state."""
    rows = mdp.nominal.rows
    state_ptr = mdp.space.state_ptr
    raw = CsrMdp(state_ptr, rows.choice_ptr, rows.successor, rows.probability, rows.reward)
    return CsrMdp.of(state_ptr, raw.matrix, raw.reward)


@lru_cache(maxsize=1)
def _generated(generator: Callable, size: int) -> CsrMdp:
    return generator(size)


def _known(generator: Callable, size: int) -> cm.MDP:
    if generator is shapes.racetrack:
        return generator(size)
    return cm.MDP.from_csr(*_generated(generator, size))


def _widened(generator: Callable, size: int) -> cm.MDP:
    return _known(generator, size).within(relative=RADIUS)


def _perilous(generator: Callable, size: int) -> cm.MDP:
    model = _generated(generator, size)
    goals = max(1, round(GOAL_SHARE * model.n_states))
    goal = np.sort(np.random.default_rng(0).choice(model.n_states, goals, replace=False))
    model = model.leaking(SURVIVAL)
    choice, (low, high) = model.choice, model.intervals(RADIUS)
    outcomes = {
        "state": model.state[choice],
        "action": model.action[choice],
        "next_state": model.successor,
        "probability": model.probability,
        "probability_low": low,
        "probability_high": high,
        "reward": np.zeros(model.n_transitions),
    }
    mdp = cm.MDP.from_table(pl.DataFrame(outcomes))
    return replace(mdp, state_sets={"target": goal.astype(np.uint32)})


def family_cells(sizes: dict[str, int]) -> dict[str, Cell]:
    return {
        f"{name}/{task}": Cell(partial(_known, FAMILIES[name], size), objective)
        for name, size in sizes.items()
        for task, objective in TASKS.items()
    }


def shape_cells(shrink: int) -> dict[str, Cell]:
    return {
        f"{name}/0.99": Cell(partial(_known, generator, size // shrink), TASKS["0.99"])
        for name, (generator, size) in SHAPES.items()
    }


def interval_cells(sizes: dict[str, int]) -> dict[str, Cell]:
    tasks = {"reach": (_perilous, cm.Reach("target")), "0.99": (_widened, TASKS["0.99"])}
    return {
        f"{name}/{task}": Cell(partial(build, FAMILIES[name], size), objective)
        for name, size in sizes.items()
        for task, (build, objective) in tasks.items()
    }


def corpus_cells(folder: Path) -> dict[str, Cell]:
    """Return the listed models for which Storm has a sound method, if the folder exists."""
    manifest = folder / "manifest.json"
    objectives = {"reach": cm.Reach("target"), "total": cm.Until("target"), "average": cm.Average()}
    return {
        each["name"]: Cell(
            partial(cm.read_model, folder / each["file"]),
            objectives[each["objective"]],
            each["direction"] == "min",
            folder / each["file"],
        )
        for each in (json.loads(manifest.read_bytes())["instances"] if manifest.exists() else [])
        if not each["interval"]
    }


def cells(shrink: int = 1, corpus: Path = CORPUS) -> dict[str, dict[str, Cell]]:
    """Return the cells of each section. `shrink` divides the large sizes, for a quick trial."""
    large = {name: size // shrink for name, size in LARGE.items()}
    return {
        "large": family_cells(large),
        "small": family_cells(SMALL),
        "shapes": shape_cells(shrink),
        "corpus": corpus_cells(corpus),
        "intervals": interval_cells(large),
    }
