"""`experiment`: every agent in every environment with every seed, as curves of regret."""

import logging
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Executor
from copy import deepcopy
from itertools import product
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from certmdp.errors import InputError
from certmdp.kernels.arrays import owners, totals
from certmdp.model.arguments import whole_number
from certmdp.model.distributions import real_number
from certmdp.model.mdp import MDP
from certmdp.model.objectives import Average
from certmdp.online.agents import Agent
from certmdp.online.jobs import check_executor, run_jobs
from certmdp.online.simulators import Environment, task_of
from certmdp.online.task import RewardRange
from certmdp.online.training import train
from certmdp.solvers.known import solve

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_logger = logging.getLogger(__name__)

COLUMNS = ["env", "agent", "seed", "step", "total_reward", "regret"]


class Experiment(pl.DataFrame):
    """The Polars frame that `experiment` returns. `Experiment(frame)` draws a filtered one too."""

    def plot(self, *, ax: "Axes | None" = None, env: str | None = None) -> "Axes":  # type: ignore[override]
        """Draw each agent's median regret, in a band that holds the middle 80% of the seeds.

        `env` picks one environment. Where regret is not known, the total reward is drawn instead.
        """
        from certmdp.report.plots import plot_experiment

        return plot_experiment(self, ax, env)

    def _repr_html_(self, *, _from_series: bool = False) -> str:
        from certmdp.report.html import experiment_html

        # Polars keeps the class through some changes of the columns.
        return experiment_html(self) if self.columns == COLUMNS else super()._repr_html_()


def experiment(
    envs: Mapping[str, Environment] | Iterable[Environment] | Environment,
    agents: Mapping[str, Agent] | Iterable[Agent] | Agent,
    *,
    steps: int,
    seeds: int | Iterable[int] = 10,
    reward_range: RewardRange | None = None,
    gains: Mapping[str, float] | None = None,
    executor: Executor | None = None,
) -> Experiment:
    """Return `env, agent, seed, step, total_reward, regret`, with a curve for each run of `train`.

    `envs` and `agents` are mappings from names, lists, or single ones. `seeds` is how many, or
    which. Regret is `step` times the optimal gain, less the total reward, where an episode's end
    leads to a new start. A Gymnasium environment is told `reward_range`, and its regret is null
    unless `gains` has its name. An `executor` shares out the runs, and does not change the result.
    """
    steps = whole_number(steps, "steps")
    check_executor(executor)
    envs = _named(envs, "envs", lambda env: getattr(getattr(env, "spec", None), "id", "env"))
    agents = _named(agents, "agents", lambda agent: type(agent).__name__)
    listed = seeds if isinstance(seeds, Iterable) else range(whole_number(seeds, "seeds"))
    seeds = [whole_number(seed, "a seed", least=0) for seed in listed]
    if not seeds or len(set(seeds)) < len(seeds):
        raise InputError(f"seeds is {seeds}. Give at least one, and each only once.")
    ranges = {name: None if isinstance(env, MDP) else reward_range for name, env in envs.items()}
    for name, env in envs.items():
        task_of(env, ranges[name])
    best = _gains(envs, gains or {})

    runs = list(product(envs, agents, seeds))
    calls = [(envs[env], agents[agent], steps, seed, ranges[env]) for env, agent, seed in runs]
    curves = []
    for (env, agent, seed), curve in zip(runs, run_jobs(_curve, calls, executor), strict=True):
        regret = pl.col("step") * pl.lit(best.get(env), pl.Float64) - pl.col("total_reward")
        run = pl.DataFrame({"env": [env], "agent": [agent], "seed": [seed]})
        curves.append(
            run.join(curve, how="cross", maintain_order="right").with_columns(regret=regret)
        )
        _logger.info("%d of %d runs are done", len(curves), len(runs))
    return Experiment(pl.concat(curves))


def _curve(
    env: Environment, agent: Agent, steps: int, seed: int, reward_range: RewardRange | None
) -> pl.DataFrame:
    # An agent in plain Python may keep what it learns in itself.
    run = train(env, deepcopy(agent), steps=steps, seed=seed, reward_range=reward_range)
    if run.interrupted:
        raise KeyboardInterrupt
    return run.curve.select("step", "total_reward")


def _named(given: Any, role: str, name_of: Callable[[Any], str]) -> dict[str, Any]:
    """Name what has no name. Those that would share one are numbered by their position."""
    if isinstance(given, Mapping):
        names, items = list(map(str, given)), list(given.values())
    else:
        items = (
            list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
        )
        names = list(map(name_of, items))
    if not items:
        raise InputError(f"{role} is empty. Give at least one.")
    return {
        name if names.count(name) == 1 else f"{name} {position}": item
        for position, (name, item) in enumerate(zip(names, items, strict=True))
    }


def _gains(envs: Mapping[str, Environment], given: Mapping[str, float]) -> dict[str, float]:
    if strangers := [name for name in given if name not in envs]:
        raise InputError(f"gains names {strangers[0]!r}. Use names from {list(envs)}.")
    solved = {
        name: solve(_restarting(env), Average(), rtol=1e-9, atol=1e-9).start.value
        for name, env in envs.items()
        if isinstance(env, MDP) and name not in given
    }
    return solved | {name: real_number(gain, "a gain") for name, gain in given.items()}


def _restarting(mdp: MDP) -> MDP:
    """Return the model in which whatever ends an episode leads to the start of the next."""
    law, rows, size = mdp.law, mdp.rows, mdp.n_states
    ends = np.append(mdp.space.is_terminal, True)[rows.successor]
    if not ends.any():
        return mdp
    choice, start = owners(law.choice_ptr), totals(*mdp.initial, size)
    onward = csr_array(
        (law.probability[~ends], (choice[~ends], law.successor[~ends])), (mdp.n_choices, size)
    )
    ending = totals(choice, law.probability * ends, mdp.n_choices)
    moves = onward + csr_array(ending[:, None]) @ csr_array(start[None, :] / start.sum())
    return MDP.from_csr(
        mdp.space.state_ptr, moves.indptr, moves.indices, moves.data, rows.reward, start=start
    )
