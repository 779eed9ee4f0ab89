"""A policy with its bounds."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np

from certmdp.imports import pl
from certmdp.kernels.arrays import Floats, floats
from certmdp.model.display import Reported
from certmdp.model.fractions import as_double, as_doubles, as_text
from certmdp.model.labels import Label
from certmdp.model.mdp import MDP
from certmdp.model.objectives import Objective
from certmdp.model.policy import AnyPolicy, StagedPolicy

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Bounds(NamedTuple):
    """Guaranteed bounds on one value, and an estimate between them."""

    lower: float
    value: float
    upper: float

    def in_doubles(self) -> Bounds:
        """Return the bounds with any fractions rounded outward."""
        return Bounds(*map(as_double, self, (-1.0, 0.0, 1.0)))


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Solution(Reported):
    """The value of `policy` lies in `[lower, upper]`, and if `optimised` so does the optimal one.

    `lower`, `value` and `upper` follow the order of `states`; `start` gives them for the start
    distribution. `converged` says whether the iteration met its tolerance. The bounds hold even
    if it did not. `nature` is "against" or "for" if the model was uncertain.
    """

    objective: Objective
    minimize: bool
    optimised: bool
    policy: AnyPolicy
    lower: Floats
    value: Floats
    upper: Floats
    start: Bounds
    converged: bool
    _action_values: Callable[[], Floats]
    _model: Callable[[], MDP]
    nature: str | None = None
    _bias: Callable[[], Floats] | None = None

    @cached_property
    def states(self) -> tuple[Label, ...]:
        """The labels of all states, terminal ones included."""
        return tuple(self.policy.space.states.labels)

    @cached_property
    def q(self) -> Floats:
        """Estimates of the action values, by state and then action."""
        return floats(self._action_values())

    @cached_property
    def bias(self) -> Floats:
        """For `Average`, an estimate of how much more than its gain the policy earns in all."""
        if self._bias is None:
            raise AttributeError("Only the Average objective has a bias.")
        return floats(self._bias()[: len(self.value)])

    @cached_property
    def model(self) -> MDP:
        """The known model behind the result: for an uncertain one, nature's choice."""
        return self._model()

    @property
    def is_exact(self) -> bool:
        """Whether the bounds and values are equal `Fraction`s, or infinite."""
        return self.value.dtype == object

    def at(self, state: Label) -> Bounds:
        """Return the bounds of one state."""
        position = self.policy.space.states.require(state, "at")
        return Bounds(*(side.item(position) for side in (self.lower, self.value, self.upper)))

    def table(self) -> pl.DataFrame:
        """Return `state, action, lower, value, upper`. A terminal state has no action.

        A randomised policy gets a row for each action that it plays, and a `probability`.
        """
        states = self.policy.space.states
        numbered = pl.DataFrame({"position": np.arange(len(states))})
        rows = numbered.join(
            self.policy.decisions(), "position", how="left", maintain_order="left_right"
        )
        position = rows["position"].to_numpy()
        return rows.select(
            states.column("state", position),
            pl.exclude("position"),
            **{name: pl.Series(column[position]) for name, column in self.columns().items()},
        )

    def policy_table(self) -> pl.DataFrame:
        """Return a table that `evaluate` reads back: `table`, with any later steps' changes."""
        if not isinstance(self.policy, StagedPolicy):
            return self.table()
        first = self.table().select(pl.lit(0, pl.Int64).alias("step"), pl.all())
        return pl.concat([first, self.policy.table().filter(pl.col("step") > 0)], how="diagonal")

    def q_table(self) -> pl.DataFrame:
        """Return `state, action, q`."""
        space = self.policy.space
        labels = (
            space.states.column("state", space.state),
            space.actions.column("action", space.action),
        )
        return pl.DataFrame([*labels, pl.Series("q", self.q)])

    def columns(self) -> dict[str, np.ndarray]:
        """Return what is reported for each state, as plain numbers or text."""
        columns = {
            "lower": as_doubles(self.lower, -1.0),
            "value": as_doubles(self.value),
            "upper": as_doubles(self.upper, 1.0),
        }
        if self.is_exact:
            columns["exact"] = np.array([as_text(each) for each in self.value.tolist()])
        return columns

    def plot(
        self,
        kind: Literal["values", "policy", "practice", "history"] | None = None,
        *,
        ax: Axes | None = None,
        shape: tuple[int, int] | None = None,
        actions: Sequence[str] | None = None,
        step: int = 0,
    ) -> Axes:
        """Draw on Matplotlib axes, by default new ones, and return them.

        "values" draws each state's bounds. "policy" draws the actions of `step` on a grid: states
        are `(row, column)`, or fill `shape` row by row, and `actions` renames the actions in their
        order, say to arrows. "practice" sets what was learned beside current practice, and
        "history" shows how `certify` narrowed its bounds. The default is "policy" if any of its
        keywords is given, "history" for `certify`, and else "values".
        """
        from certmdp.report.plots import plot_solution

        return plot_solution(self, kind, ax, shape, actions, step)

    def __repr__(self) -> str:
        lower, _, upper = self.start.in_doubles()
        return (
            f"{type(self).__name__}({len(self.lower):,} states, "
            f"start in [{lower}, {upper}], "
            f"converged={self.converged})"
        )
