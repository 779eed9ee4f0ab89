"""`certify` against exact solutions of the models that it may only sample."""

from functools import partial

import gymnasium
import numpy as np
import polars as pl
import pytest

import certmdp as cm
from benchmarks.certify import cases, fork, misses, uniform_steps

P_MIN = cm.Known(p_min=0.1)


class Corridor(gymnasium.Env):
    """Begins in cell 1 or 2. "Right" works 4 times in 5, and cell 3 pays and ends the episode."""

    observation_space = gymnasium.spaces.Discrete(3, start=1)
    action_space = gymnasium.spaces.Discrete(2)
    steps = 0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cell = 1 + (self.np_random.random() < 0.3)
        return self.cell, {}

    def step(self, action):
        self.steps += 1
        self.cell = self.cell + 1 if action and self.np_random.random() < 0.8 else 1
        return self.cell, float(self.cell == 3), self.cell == 3, False, {}


@pytest.mark.parametrize("case", cases())
def test_the_width_is_reached_and_the_confidence_kept(case):
    mdp, objective, known, width = cases()[case]
    runs = [
        cm.certify(mdp, objective, known=known, width=width, confidence=0.8, seed=seed)
        for seed in range(3)
    ]
    assert all(run.converged and run.start.upper - run.start.lower <= width for run in runs)
    assert not any(misses(mdp, run) for run in runs)
    assert len({run.start for run in runs}) == len(runs)


@pytest.mark.parametrize(
    ("minimize", "gain", "action"), [(False, 0.52, "gamble"), (True, 0.1, "walk")]
)
def test_multichain_gains_close_with_only_p_min(minimize, gain, action):
    found = cm.certify(fork(), cm.Average(), known=P_MIN, width=0.05, minimize=minimize)
    assert found.start.lower <= gain <= found.start.upper <= found.start.lower + 0.05
    assert found.policy["gate"] == action


def test_it_needs_under_half_the_steps_of_uniform_exploration():
    question = cm.examples.machine_replacement(5), cm.Discounted(0.8)
    steps = cm.certify(*question, width=4).steps
    assert uniform_steps(*question, None, 4, seed=0, episode=None, most=3 * steps) > 2 * steps


def test_a_spent_budget_leaves_valid_bounds_and_a_warning():
    with pytest.warns(cm.ConvergenceWarning, match="after 1,000 steps.*max_steps"):
        found = cm.certify(fork(), cm.Average(), max_steps=1000)
    assert (found.converged, found.steps) == (False, 1000)
    assert not misses(fork(), found)


class Impatient(Corridor):
    def __init__(self, patience):
        self.patience = patience

    def step(self, action):
        if self.steps == self.patience:
            raise KeyboardInterrupt
        return super().step(action)


def test_ctrl_c_keeps_the_last_whole_round():
    ask = partial(cm.certify, objective=cm.Discounted(0.5), known=cm.Known(reward_range=(0, 1)))
    with pytest.warns(cm.ConvergenceWarning, match="after 256 steps.*interrupted"):
        found = ask(Impatient(300))
    with pytest.warns(cm.ConvergenceWarning, match="max_steps"):
        spent = ask(Corridor(), max_steps=256)
    assert (found.interrupted, found.converged, spent.interrupted) == (True, False, False)
    assert found.table().equals(spent.table())
    assert found.history.equals(spent.history)
    assert "The sampling was interrupted" in found._repr_html_()
    with pytest.raises(KeyboardInterrupt):  # there are no bounds yet
        ask(Impatient(5))


def test_a_model_lends_its_order_of_states_and_its_named_sets():
    grid = cm.examples.gridworld(2).ending_at((0, 1))
    found = cm.certify(grid, cm.Reach("goal"), known=P_MIN, width=0.3)
    assert (found.states, found.objective) == (grid.states, cm.Reach("goal"))
    assert not misses(grid, found)


def test_pairs_may_declare_rewards_in_any_order():
    mdp, objective = cm.examples.forest(), cm.Discounted(0.8)
    known = cm.Known(pairs=mdp.table().reverse())
    found = cm.certify(mdp, objective, known=known, width=2)
    assert found.states == mdp.states
    assert "rewards are right" in " ".join(found.assumptions)
    assert not misses(mdp, found)


def test_practice_is_uniform_play_and_not_the_changing_sampler():
    mdp, objective = cm.examples.forest(), cm.Discounted(0.8)
    found = cm.certify(mdp, objective, width=1)
    uniform = cm.evaluate(mdp, {s: {"wait": 0.5, "cut": 0.5} for s in mdp.states}, objective)
    assert found.practice.lower <= uniform.start.value <= found.practice.upper
    assert found.verdict == "better"


def test_an_environment_with_an_unknown_start_and_a_time_limit():
    env = gymnasium.wrappers.TimeLimit(Corridor(), 3)
    found = cm.certify(env, cm.Discounted(0.5), known=cm.Known(reward_range=(0, 1)), width=0.1)
    first, second = np.linalg.solve([[0.9, -0.4], [-0.1, 1]], [0, 0.8])
    assert found.start.lower <= 0.7 * first + 0.3 * second <= found.start.upper
    assert found.start.upper - found.start.lower <= 0.1
    assert (found.policy[1], found.policy[2], found.steps) == (1, 1, env.unwrapped.steps)


def test_an_environment_stops_at_states_declared_terminal():
    known = cm.Known(reward_range=(0, 1), terminal=[2], start=1)
    found = cm.certify(Corridor(), cm.Discounted(0.5), known=known, width=0.2)
    assert found.start.lower <= 0 <= found.start.upper <= 0.2


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"width": 0}, "width is 0"),
        ({"max_steps": 0.5}, "max_steps is 0.5"),
        ({"seed": -1}, "seed is -1"),
        ({"confidence": 95}, "confidence is 95"),
        ({"executor": 4}, "concurrent.futures"),
        ({"known": {}}, "known is a dict"),
        ({"objective": cm.Horizon(3)}, "cannot bound Horizon"),
        ({"objective": cm.Reach("gaol")}, "gaol"),
        ({"env": "forest"}, "Expected an MDP or a Gymnasium"),
        ({"env": cm.examples.forest().within(relative=0.1)}, "known model"),
        ({"env": Corridor()}, "reward_range"),
        ({"env": Corridor(), "known": cm.Known(reward_range=(0, 0.5))}, "outside"),
        (
            {
                "env": fork(),
                "known": cm.Known(pairs=fork().table().filter(pl.col("state") != "pit")),
            },
            "'pit'",
        ),
        ({"known": cm.Known(p_min=0.9)}, "too many for p_min"),
        ({"known": cm.Known(pairs=pl.DataFrame({"state": [0], "action": "cut"}))}, "no action"),
    ],
)
def test_refusals(change, message):
    with pytest.raises(cm.InputError, match=message):
        cm.certify(**{"env": cm.examples.forest(), "objective": cm.Discounted(0.5)} | change)
