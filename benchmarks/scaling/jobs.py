"""The jobs, in groups that share a size and the growth that their work calls for."""

from collections.abc import Callable
from contextlib import chdir, redirect_stderr, redirect_stdout
from io import StringIO
from itertools import islice
from typing import NamedTuple

import numpy as np

import certmdp as cm
from benchmarks.scaling.inputs import DISCOUNTED, STEPS_PER_STATE
from certmdp import theory
from certmdp.cli import main
from certmdp.cli.messages import TOO_WIDE


class Group(NamedTuple):
    size: int  # the smaller of the two
    unit: str
    power: int  # the work grows as this power of the size
    jobs: dict[str, Callable]


def _command(line: str) -> Callable:
    def run(files, size):
        arguments = line.format(steps=STEPS_PER_STATE * size).split()
        with chdir(files), redirect_stdout(StringIO()), redirect_stderr(StringIO()) as errors:
            if main(arguments) not in (0, TOO_WIDE):
                raise RuntimeError(errors.getvalue())

    return run


def _everything(result: object, names: str) -> list:
    return [getattr(result, name) for name in names.split()]


def _ring(size: int) -> cm.MDP:
    def outcomes(state, step):
        return [((state + step) % size, 0.5, 1.0), (state, 0.5, 0.0)]

    return cm.MDP.from_function(outcomes, (1, 2, 3, 4), 0)


def _trained(agent: object) -> Callable:
    return lambda small, size: cm.train(small, agent, steps=size)


def _stepped(small: cm.MDP, size: int) -> None:
    cm.train(small.to_gymnasium(), cm.QLearning(0.9), steps=size, reward_range=(0, 1))


_FORMATS = ("csv", "parquet", "npz", "drn", "tra", "umb")
_STRUCTURE = "reachable closed_classes periods end_components least_probability"
_MODELS = {
    "MDP.from_csr": lambda arrays: cm.MDP.from_csr(*arrays),
    "MDP.from_arrays": lambda arrays: cm.MDP.from_arrays(
        arrays.matrix, arrays.reward.reshape(arrays.n_states, -1)
    ),
    "MDP.from_table": lambda frame: cm.MDP.from_table(frame),
    "MDP.from_function": _ring,
    "MDP.from_gymnasium": lambda env: cm.MDP.from_gymnasium(env),
    "MDP.within": lambda mdp: mdp.within(relative=0.1),
    "MDP.ending_at": lambda mdp, size: mdp.ending_at(range(size // 2)),
    "MDP.table": lambda mdp: mdp.table(),
    "MDP.to_gymnasium": lambda mdp: mdp.to_gymnasium().reset(seed=0),
    **{
        f"write_model {suffix}": lambda mdp, folder, *, suffix=suffix: cm.write_model(
            mdp, folder / f"written.{suffix}"
        )
        for suffix in _FORMATS
    },
    **{
        f"read_model {suffix}": lambda files, *, suffix=suffix: cm.read_model(
            files / f"model.{suffix}"
        )
        for suffix in _FORMATS
    },
    "write_table": lambda frame, folder: cm.write_table(frame, folder / "table.csv"),
    **{
        f"examples.{name}": lambda size, *, name=name, power=power: getattr(cm.examples, name)(
            round(size**power)
        )
        for name in cm.examples.__all__
        for power in [0.5 if name in ("gridworld", "queue") else 1]
    },
    "inspect": lambda mdp: _everything(cm.inspect(mdp), _STRUCTURE),
    "inspect, a long chain": lambda river: _everything(cm.inspect(river), _STRUCTURE),
    "solve Horizon(20)": lambda mdp: cm.solve(mdp, cm.Horizon(20)),
    "solve Total": lambda mdp, size: cm.solve(mdp.ending_at(range(size // 10)), cm.Total()),
    "evaluate": lambda mdp, policy: cm.evaluate(mdp, policy, DISCOUNTED),
    "Solution.table, q_table": lambda solution: (solution.table(), solution.q_table()),
    "Solution.policy as a dict": lambda solution: dict(solution.policy),
    "Solution.bias": lambda gains: gains.bias,
    "Solution.model": lambda robust: robust.model,
    "MarkovChain.stationary": lambda chain: chain.stationary(),
    "MarkovChain.limiting": lambda chain: chain.limiting(),
    "MarkovChain.occupancy": lambda chain: chain.occupancy(0.9),
    "MarkovChain.hitting_times": lambda chain, size: chain.hitting_times(range(size // 10)),
    "MarkovChain.hitting_probabilities": lambda chain: chain.hitting_probabilities(0),
    "compare": lambda mdp, other: cm.compare(mdp, other, DISCOUNTED),
    "theory.distances": lambda mdp, other: theory.distances(mdp, other),
    "theory.unichain_policy": lambda river, size: theory.unichain_policy(
        river, ["left"] * size, keep=0
    ),
}
_LOGS = {
    "MDP.outcomes, of every state": lambda mdp: [mdp.outcomes(state, 0) for state in mdp.states],
    "Solution.at, of every state": lambda solution: list(map(solution.at, solution.states)),
    "Solution.plot": lambda solution, folder: solution.plot().figure.savefig(folder / "plot.png"),
    "Solution.report": lambda solution, folder: solution.report(folder / "page.html"),
    "tolerable_error": lambda mdp, policy: cm.tolerable_error(mdp, policy, DISCOUNTED, loss=0.5),
    "simulate": lambda mdp, size: cm.simulate(mdp, steps=STEPS_PER_STATE * size).trajectory,
    "read_log": lambda steps: cm.read_log(steps),
    "check_log": lambda log: cm.check_log(log),
    "Log.table": lambda log: log.table(),
    "Log.merge": lambda halves: cm.Log.merge(halves).table(),
    "learn": lambda log, known: cm.learn(log, DISCOUNTED, known=known),
    "evaluate, by a log": lambda log, policy, known: cm.evaluate(
        log, policy, DISCOUNTED, known=known
    ),
    "Learned.verdict and the like": lambda learned: _everything(
        learned, "practice verdict model approximate_interval diagnostics checks"
    ),
    "Learned.report": lambda learned, folder: learned.report(folder / "page.html"),
    "QLearning.replay": lambda log, mdp: cm.QLearning(0.9).replay(log, mdp),
    "Run.table, save": lambda run, folder: (run.table(), run.save(folder / "run.npz")),
    "Run.report": lambda run, folder: run.report(folder / "page.html"),
    "certify": lambda mdp, size: cm.certify(mdp, DISCOUNTED, max_steps=STEPS_PER_STATE * size),
    **{
        f"certmdp {line.split()[0]}": _command(line)
        for line in (
            "solve model.csv --discount 0.9 --out out.csv",
            "evaluate model.csv policy.csv --discount 0.9 --json",
            "learn log.csv --discount 0.9 --reward-range 0 1",
            "compare model.csv other.csv --discount 0.9",
            "inspect model.csv",
            "convert model.csv out.npz",
            "plan model.csv --discount 0.9 --accuracy 1 --max-steps {steps}",
            "simulate model.csv policy.csv --steps {steps} --out out.csv",
            "train model.csv --discount 0.9 --steps {steps}",
            "certify model.csv --discount 0.9 --max-steps {steps}",
        )
    },
}
_AGENTS = {
    "train QLearning": _trained(cm.QLearning(0.9)),
    "train Optimistic": _trained(cm.Optimistic()),
    "train PosteriorSampling": _trained(cm.PosteriorSampling()),
    "train ExploreExploit": _trained(cm.ExploreExploit()),
    "train MonteCarlo": lambda small, size: cm.train(
        small, cm.MonteCarlo(discount=0.9), steps=size, max_episode_steps=100
    ),
    "experiment": lambda small, size: cm.experiment(
        {"river": small}, {"Q": cm.QLearning(0.9)}, steps=size, seeds=4
    ),
}
_RECORDS = {
    "train, through Gymnasium": _stepped,
    "theory.replay_model": lambda record: theory.replay_model(record),
    "theory.level_drop": lambda record: theory.level_drop(record, state=0, action=0, floor=0),
    "theory.safe_level": lambda record: theory.safe_level(record, floor=0, moves=3, epsilon=0.1),
}
_ACCURACY = {"p_min": 0.1, "epsilon": 0.1, "delta": 0.1}
_FORMULAS = {
    "theory, bounds on robustness": lambda size: (
        theory.robustness_bound(states=size, ratio=0.01),
        theory.tolerable_ratio(states=size, gap=0.1),
        theory.classical_bound(states=size, ratio=0.01),
        theory.classical_condition(states=size, epsilon=0.1),
        theory.polynomial_ratio_bound(degree=size, ratio=0.01),
    ),
    "theory, sample sizes": lambda size: (
        theory.samples_per_pair(states=size, actions=2, **_ACCURACY),
        theory.exploration_length(states=size, actions=2, **_ACCURACY),
        theory.settling_time(states=size, **_ACCURACY),
        theory.bias_span_bound(states=size, p_min=0.1),
        theory.tracol_constants(states=size, p_min=0.1),
        theory.tail_bound(steps=size, epsilon=0.1, states=size, p_min=0.1),
    ),
    "theory, schedules": lambda size: (
        list(islice(theory.certified_schedule(states=size, actions=2, p_min=0.1), 3)),
        list(islice(theory.practical_schedule(states=size), 3)),
    ),
}
_CUBIC = {
    "theory.forest_formula": lambda matrix, size: theory.forest_formula(matrix, range(size - 2)),
    "theory.occupancy": lambda matrix: theory.occupancy(matrix, 0.9),
    "theory.vanishing_discount_limit": lambda matrix: theory.vanishing_discount_limit(matrix),
    "theory.vanishing_discount_limit, absorbing": lambda matrix, size: (
        theory.vanishing_discount_limit(np.vstack([np.eye(2, size), matrix[2:]]))
    ),
    "theory.doeblin_constants_of": lambda matrix: theory.doeblin_constants_of(matrix),
}
_QUADRATIC = {"theory.action_replay": lambda record: theory.action_replay(record)}
GROUPS = (
    Group(5_000, "states", 1, _MODELS),
    Group(1_000, "states", 1, _LOGS),
    Group(100_000, "steps", 1, _AGENTS),
    Group(10_000, "steps", 1, _RECORDS),
    Group(100, "steps", 2, _QUADRATIC),
    Group(100, "states", 1, _FORMULAS),
    Group(40, "states", 3, _CUBIC),
)
