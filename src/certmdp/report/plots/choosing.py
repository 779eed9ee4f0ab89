"""Which picture a call of `plot` asks for."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from certmdp.errors import InputError
from certmdp.kernels.arrays import totals
from certmdp.model.policy import StagedPolicy
from certmdp.model.solution import Solution
from certmdp.report.kinds import is_certified, is_learned
from certmdp.report.plots.canvas import value_name
from certmdp.report.plots.curves import plot_history, plot_reward
from certmdp.report.plots.grids import plot_grid
from certmdp.report.plots.values import plot_practice, plot_values

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from certmdp.online.training import Run


def plot_solution(
    solution: Solution,
    kind: str | None,
    ax: "Axes | None",
    shape: tuple[int, int] | None,
    actions: Sequence[str] | None,
    step: int,
) -> "Axes":
    kinds = ["history"] * is_certified(solution) + ["values", "policy"]
    kinds += ["practice"] * is_learned(solution)
    wants_grid = shape is not None or actions is not None or step != 0
    kind = _chosen(kind, ["policy"] if wants_grid else kinds)
    if kind == "history" and is_certified(solution):
        return plot_history(solution, ax)
    if kind == "practice" and is_learned(solution):
        return plot_practice(solution, ax)
    if kind == "values":
        return plot_values(solution, ax)
    policy = solution.policy
    values = solution.columns()["value"], f"estimate of the\n{value_name(solution)}"
    inert = None if is_learned(solution) or solution.nature else solution.model.inert
    ax = plot_grid(policy.at(step), None if step else values, inert, ax, shape, actions)
    if isinstance(policy, StagedPolicy):
        ax.set_title(f"policy at step {step:,}")
    return ax


def plot_run(
    run: "Run",
    kind: str | None,
    ax: "Axes | None",
    gain: float | None,
    shape: tuple[int, int] | None,
    actions: Sequence[str] | None,
) -> "Axes":
    if (kind == "regret") != (gain is not None) and kind is not None:
        raise InputError('"regret" and gain=, the best reward per step, go together. Give both.')
    kinds = ["reward", "regret", "policy"]
    if _chosen(kind, kinds if shape is None and actions is None else ["policy"]) != "policy":
        return plot_reward(run, ax, gain)
    if (policy := run.policy) is None:
        raise InputError("This agent states no policy. Plot its reward.")
    space, weight, values = policy.space, policy.weight, None
    if (q := run.q) is not None:
        played = totals(space.state, np.where(weight > 0, q, 0) * weight, space.n_states)
        values = played, "the agent's estimate of the value"
    return plot_grid(policy, values, run.learner.task.inert, ax, shape, actions)


def _chosen(kind: str | None, kinds: list[str]) -> str:
    """Return the kind that was asked for, or else the first."""
    if kind is not None and kind not in kinds:
        raise InputError(
            f"kind is {kind!r}. For this result and these keywords, give "
            f"{' or '.join(map(repr, kinds))}."
        )
    return kind or kinds[0]
