import json
import logging
import signal

import gymnasium
import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Tuple

import certmdp as cm
from certmdp.online import pacing
from certmdp.online.agents import Agent, Learner
from certmdp.solvers import stopping
from tests.conftest import ROOT
from tests.online.worlds import Echo, model, uneven

RECORDING = cm.QLearning(0.9, record=True)
ENVS = {
    "model": uneven,
    "lake": lambda: gymnasium.make(
        "FrozenLake-v1", max_episode_steps=7, reward_schedule=(1, -1, 0)
    ),
    "cards": lambda: gymnasium.make("Blackjack-v1"),  # its deck is hidden
    "wrapped": lambda: cm.examples.riverswim().to_gymnasium(),
}


class Wanderer:
    def begin(self, task, generator):
        self.task, self.generator, self.seen = task, generator, 0

    def act(self, state):
        actions = self.task.actions(state)
        return actions[self.generator.integers(len(actions))]

    def observe(self, state, action, reward, next_state, terminated):
        self.seen += 1

    def arrays(self):
        return {"seen": self.seen}

    def restore(self, arrays):
        self.seen = int(arrays["seen"])


class Witness(Agent, Learner):
    """Takes each state's last action, and asks to replan after every third step."""

    continuing, policy = True, None

    def learner(self, task, seed):
        self.task, self.player, self.seen, self.plans = task, self, [], []
        return self

    def act(self, state):
        return int(self.task.space.state_ptr[state + 1]) - 1

    def observe(self, *step):
        self.seen.append(step)
        return len(self.seen) % 3 == 0

    def replan(self):
        self.plans.append(len(self.seen))


def assert_same(one, other):
    assert one.curve.equals(other.curve)
    mine, theirs = one.learner.arrays(), other.learner.arrays()
    assert mine.keys() == theirs.keys()
    for name in mine:
        np.testing.assert_array_equal(mine[name], theirs[name])


@pytest.mark.parametrize("env", ENVS.values(), ids=ENVS)
@pytest.mark.parametrize(
    "agent", [RECORDING, cm.QLearning(0.9), cm.MonteCarlo(visits="every"), Wanderer()]
)
def test_chunks_and_checkpoints_change_nothing(env, agent, tmp_path, monkeypatch):
    whole = cm.train(env(), agent, steps=700, seed=3)
    monkeypatch.setattr(pacing, "_LONGEST_CHUNK", 3)
    path = tmp_path / "run.npz"
    cm.train(env(), agent, steps=233, seed=3).save(path)
    cm.train(env(), agent, steps=400, seed=3, resume=path, checkpoint=path)
    assert_same(cm.train(env(), agent, steps=700, seed=3, resume=path), whole)
    assert not cm.train(env(), agent, steps=700, seed=4).curve.equals(whole.curve)


def test_a_checkpoint_of_version_1_resumes():
    saved = ROOT / "tests" / "data" / "checkpoint-1.npz"
    resumed = cm.train(uneven(), RECORDING, steps=300, resume=saved)
    np.testing.assert_allclose(resumed.q, cm.train(uneven(), RECORDING, steps=300).q, rtol=1e-12)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"seed": 1}, "seed 0, and this run has 1"),
        ({"agent": cm.QLearning(0.5)}, "same agent"),
        ({"agent": cm.QLearning(0.9, record=True, initial=3)}, "another table"),
        ({"env": cm.examples.forest()}, "same environment"),
        ({"max_episode_steps": 5}, "same max_episode_steps"),
        ({"steps": 10}, "50 already"),
        ({"resume": "absent.npz"}, "Cannot read"),
    ],
)
def test_resuming_another_run_is_refused(change, message, tmp_path):
    arguments = {"env": uneven(), "agent": RECORDING, "steps": 50}
    cm.train(**arguments, checkpoint=tmp_path / "run")
    with pytest.raises(cm.InputError, match=message):
        cm.train(**arguments | {"resume": tmp_path / "run"} | change)


def test_damaged_and_newer_checkpoints_are_refused(tmp_path):
    path = tmp_path / "run.npz"
    cm.train(uneven(), RECORDING, steps=50, checkpoint=path)
    data = path.read_bytes()
    with np.load(path) as file:
        arrays = dict(file)
    for change, message in [
        ({"certmdp_checkpoint": np.array(json.dumps({"version": 2}))}, "version 2"),
        ({"progress.state": np.array(99)}, "damaged"),
        ({"learner.value": np.zeros(99)}, "damaged"),
        ({"learner.value": np.array([None])}, "damaged"),
        (None, "damaged"),
    ]:
        np.savez(path, **arrays | change) if change else path.write_bytes(data[:-40])
        with pytest.raises(cm.InputError, match=message):
            cm.train(uneven(), RECORDING, steps=60, resume=path)


def test_ctrl_c_ends_a_run_that_can_resume(tmp_path):
    class Impatient(Wanderer):
        def observe(self, *step):
            super().observe(*step)
            if self.seen == self.patience:
                signal.raise_signal(signal.SIGINT)

    agent, path = Impatient(), tmp_path / "run.npz"
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        agent.patience = 123
        run = cm.train(uneven(), agent, steps=10**9, checkpoint=path)
        assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    finally:
        signal.signal(signal.SIGINT, before)
    assert run.interrupted
    assert 123 <= run.steps == agent.seen <= 130
    resumed = cm.train(uneven(), agent, steps=300, resume=path)
    assert agent.seen == 300
    assert resumed.curve.equals(cm.train(uneven(), Wanderer(), steps=300).curve)


def test_the_default_agent_is_optimistic(tmp_path):
    river, path = cm.examples.riverswim(), tmp_path / "run.npz"
    cm.train(river, steps=150, checkpoint=path)
    assert_same(
        cm.train(river, steps=400, resume=path), cm.train(river, cm.Optimistic(), steps=400)
    )


def test_curve_and_progress(caplog, monkeypatch):
    monkeypatch.setattr(stopping, "_SECONDS_BETWEEN_REPORTS", 0)
    with caplog.at_level(logging.INFO, "certmdp"):
        run = cm.train(uneven(), RECORDING, steps=1234)
    assert "Step 1234 of 1234" in caplog.text
    steps = [*range(1, 100), *range(100, 1000, 10), 1000, 1100, 1200, 1234]
    assert run.curve["step"].to_list() == steps
    totals = np.cumsum(run.record.reward)
    assert run.curve["total_reward"].to_list() == totals[np.array(steps) - 1].tolist()
    assert run.total_reward == totals[-1]


def test_a_continuing_agent_sees_restarts_but_not_truncations():
    line = model((0, "go", 1, 1.0, 0.0), (1, "go", 2, 1.0, 1.0), terminal=[2])
    run = cm.train(line, Witness(), steps=7)
    assert run.seen[:2] == [(0, 0, 0.0, 1, False), (1, 1, 1.0, 0, False)]
    assert run.plans == [3, 6]
    assert cm.train(line, Witness(), steps=2, max_episode_steps=1).seen == [run.seen[0]] * 2

    stepper = Witness().start(line)
    for state in [0, 1, 0, 1, 0, 1, 0]:
        stepper.observe(state, stepper.act(state), float(state), state + 1)
    assert (stepper.seen, stepper.plans) == (run.seen, run.plans)


def test_a_step_at_a_time_is_the_same_as_train():
    mdp = uneven()
    run, stepper = cm.train(mdp, RECORDING, steps=200, seed=5), RECORDING.start(mdp, seed=5)
    record = run.record
    for state, reward, onward in zip(record.state, record.reward, record.next_state, strict=True):
        here = mdp.states[state]
        stepper.observe(here, stepper.act(here), reward, mdp.states[onward])
    assert stepper.q.tolist() == run.q.tolist()
    with pytest.raises(cm.InputError, match="terminal"):
        stepper.act("end")
    with pytest.raises(cm.InputError, match="state 'a' has no action 'out'"):
        stepper.observe("a", "out", 0.0, "a")


@pytest.mark.parametrize(
    ("space", "labels"),
    [
        (Discrete(3, start=-1), [-1, 0, 1]),
        (MultiDiscrete([2, 2], start=[0, 5]), [(0, 5), (0, 6), (1, 5), (1, 6)]),
        (Tuple([Discrete(2, start=3), MultiDiscrete([[1, 1]])]), [(3, ((0, 0),)), (4, ((0, 0),))]),
        (Box(254, 255, (1,), "uint8"), [(254,), (255,)]),
        (Dict([("z", MultiBinary(1)), ("a", Discrete(1, start=7))]), [(7, (0,)), (7, (1,))]),
    ],
)
def test_finite_spaces(space, labels):
    run = cm.train(Echo(space), cm.QLearning(0.5), steps=600)
    assert dict(run.policy) == {label: label for label in labels}
    assert run.table()["state"].n_unique() == len(labels)


class Stray(Echo):
    def step(self, action):
        return 7, 0.0, False, False, {}


class Stubborn:
    def act(self, state):
        return "left"

    def observe(self, *step):
        pass


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"steps": 0}, "steps is 0"),
        ({"seed": -1}, "seed is -1"),
        ({"env": "FrozenLake-v1"}, "not a str"),
        ({"env": uneven().within(l1=0.1)}, "mdp.nominal"),
        ({"env": uneven().ending_at("a")}, "start state 'a' is terminal"),
        ({"env": Echo(Box(0, 1))}, "holds a Box"),
        ({"env": Echo(Box(0, 255, (50, 50), "uint8"))}, r"e\+6020 states"),
        ({"env": Echo(MultiDiscrete([100] * 12))}, "at most"),
        ({"env": Stray(Discrete(2))}, "observation 7"),
        ({"env": Echo(Discrete(1)), "reward_range": (2, 3)}, r"reward is 1.0, outside \[2, 3\]"),
        ({"env": Echo(Discrete(1)), "max_episode_steps": 3}, "gymnasium.make"),
        ({"reward_range": (0, 1)}, "pays from -2 to 5"),
        ({"reward_range": (9, -9)}, "low <= high"),
        ({"agent": cm.QLearning}, "the class QLearning"),
        ({"agent": "q"}, r"act\(state\)"),
        ({"agent": Stubborn(), "env": cm.examples.forest()}, "has no action 'left'"),
        ({"agent": Stubborn(), "checkpoint": "unwritten.npz"}, r"arrays\(\)"),
    ],
)
def test_refusals(change, message):
    with pytest.raises(cm.InputError, match=message):
        cm.train(**{"env": uneven(), "agent": RECORDING, "steps": 10} | change)
