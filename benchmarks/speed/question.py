"""A cell as the peers are asked it, in plain arrays or a file."""

from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

import certmdp as cm
from benchmarks.cells import ACCURACY, RADIUS, SURVIVAL, Cell, arrays_of
from benchmarks.families import CsrMdp

_KINDS = {cm.Discounted: "discounted", cm.Average: "average", cm.Reach: "reach", cm.Until: "until"}


class Question(NamedTuple):
    model: CsrMdp | Path
    kind: Literal["discounted", "average", "reach", "until"]
    discount: float = 1.0  # or the chance of surviving a step, if the model leaks
    radius: float = 0.0
    target: tuple[int, ...] = ()
    minimize: bool = False

    @property
    def step(self) -> float:
        """The change in a sweep at which discounted value iteration is accurate enough."""
        return ACCURACY * (1 - self.discount) / self.discount


def question_of(cell: Cell, mdp: cm.MDP) -> Question:
    kind = _KINDS[type(cell.objective)]
    leaks = kind == "reach" and mdp.is_uncertain
    return Question(
        cell.file or arrays_of(mdp),
        kind,
        SURVIVAL if leaks else getattr(cell.objective, "discount", 1.0),
        RADIUS * mdp.is_uncertain,
        tuple(np.asarray(mdp.state_sets.get("target", [])).tolist()),
        cell.minimize,
    )
