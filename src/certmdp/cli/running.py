"""The `train` and `simulate` commands."""

from dataclasses import asdict, dataclass
from typing import Any, Literal

from cyclopts import Parameter

import certmdp as cm
from certmdp.cli.destinations import check_destinations
from certmdp.cli.interrupts import stopping_early
from certmdp.cli.messages import INTERRUPTED, reporting
from certmdp.cli.models import load_simulator
from certmdp.cli.options import Files, Reading, States
from certmdp.cli.output import show, write_report
from certmdp.errors import InputError

AgentName = Literal["optimistic", "posterior-sampling", "explore-exploit", "q-learning"]


@Parameter(name="*", group="Run")
@dataclass(frozen=True, kw_only=True)
class Steps:
    steps: float = 100_000
    """How many steps to take, such as 1e6."""
    seed: int = 0
    """The same seed gives the same result."""
    max_episode_steps: int | None = None
    """Truncate a model's episodes after this many steps."""


@Parameter(name="*", group="Agent")
@dataclass(frozen=True, kw_only=True)
class Learning:
    agent: AgentName | None = None
    """By default optimistic, or q-learning if there is a --discount."""
    average: bool = False
    """Seek long-run reward per step, as all agents but q-learning do."""
    discount: float | None = None
    """For q-learning: the discount per step, at least 0 and below 1."""
    epsilon: float | None = None
    """For q-learning: the share of random actions. By default 0.5."""
    rate: float | None = None
    """For q-learning: a constant learning rate, in place of the falling one."""
    p_min: float | None = None
    """For explore-exploit: a lower bound on positive probabilities, for the certified schedule."""
    random_rewards: bool = False
    """With --p-min: the state and the action do not determine the reward."""

    def chosen(self) -> object:
        settings: dict[str, Any] = {
            name: value for name, value in asdict(self).items() if isinstance(value, float)
        }
        if (p_min := settings.pop("p_min", None)) is not None or self.random_rewards:
            if self.agent != "explore-exploit" or settings:
                raise InputError("Use --p-min and --random-rewards with explore-exploit alone.")
            return cm.ExploreExploit("certified", p_min, random_rewards=self.random_rewards)
        name = self.agent or ("q-learning" if settings else "optimistic")
        if name == "q-learning":
            if self.discount is None or self.average:
                raise InputError("q-learning needs --discount G, and takes no --average.")
            return cm.QLearning(**settings)
        if settings:
            raise InputError(f"{name} seeks average reward. Leave out --{next(iter(settings))}.")
        return getattr(cm, name.title().replace("-", ""))()


def train(
    simulator: str,
    *,
    learning: Learning = Learning(),
    steps: Steps = Steps(),
    reward_range: tuple[float, float] | None = None,
    checkpoint: str | None = None,
    resume: str | None = None,
    reading: Reading = Reading(),
    states: States = States(),
    files: Files = Files(),
) -> int:
    """Let an agent learn a policy by trial and error. It comes without bounds.

    Parameters
    ----------
    simulator
        A model file, as for solve, or gym:NAME to step a Gymnasium environment.
    reward_range
        The least and the greatest reward of a step, for a Gymnasium environment.
    checkpoint
        Save the run here every minute, at the end, and on Ctrl-C.
    resume
        Go on from this checkpoint, up to --steps in all.
    """
    check_destinations([simulator], **files.outputs(), checkpoint=checkpoint)
    check_destinations([resume], **files.outputs())  # a checkpoint may replace the one resumed
    agent = learning.chosen()
    from certmdp.online.simulators import start_of
    from certmdp.report import runs as report
    from certmdp.tables import write_table

    with reporting():
        env = _load(simulator, reading, states, files.encoding)
        with stopping_early():
            run = cm.train(
                env,
                agent,
                reward_range=reward_range,
                checkpoint=checkpoint,
                resume=resume,
                **asdict(steps),
            )
        if files.out is not None and run.policy is not None:
            write_table(run.policy.table(), files.out)
        write_report(run, files.report, simulator)
        show(run, report.print_run, lambda run: report.run_record(run, start_of(env)), files.json)
    return INTERRUPTED if run.interrupted else 0


def simulate(
    simulator: str,
    policy: str | None = None,
    *,
    steps: Steps = Steps(),
    discount: float = 1.0,
    reading: Reading = Reading(),
    states: States = States(),
    json: bool = False,
    out: str | None = None,
    encoding: str = "utf-8",
) -> None:
    """Follow a policy, and log its steps.

    Parameters
    ----------
    simulator
        As for train.
    policy
        A policy table, as for evaluate. By default, every action is equally likely.
    discount
        The discount per step in the returns.
    json
        Print one JSON object instead of a summary.
    out
        Write the steps here, as a log that learn reads (.csv, .tsv, .csv.gz or .parquet).
    encoding
        The encoding of the text files that are read.
    """
    check_destinations([simulator, policy], out=out)
    from certmdp.report import runs as report
    from certmdp.tables import write_table

    with reporting():
        env = _load(simulator, reading, states, encoding)
        log = cm.simulate(env, policy, discount=discount, encoding=encoding, **asdict(steps))
    if out is not None:
        write_table(log.trajectory, out)
    show(log, report.print_simulation, report.simulation_record, json)


def _load(name: str, reading: Reading, states: States, encoding: str) -> Any:
    env = load_simulator(name, reading, states, encoding)
    if not isinstance(env, cm.MDP) and states != States():
        raise InputError(f"{name} begins and ends by itself. Leave out --start and --terminal.")
    return env
