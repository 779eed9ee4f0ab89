"""Steps that `certify` needs beside uniform exploration, and how often its bounds miss.

    python -m benchmarks.certify steps [--seeds 3]
    python -m benchmarks.certify coverage [--seeds 100]

Uniform exploration gets the same bounds, policy and rounds, and the better of two ways to restart.
"""

import argparse
import time

import numpy as np

import certmdp as cm
from certmdp.kernels.sampling import random_state
from certmdp.online.batches import Samples
from certmdp.online.certifying import next_round
from certmdp.online.inquiry import Inquiry
from certmdp.online.simulators import policy_player, simulator
from certmdp.online.task import stream

MOST_STEPS = 10**8
DISCOUNT = 0.9
SHARE = 0.02  # the width, as a share of the range that rewards give to values


def least_probability(mdp):
    return min(min(mdp.transition(s, a).values()) for s in mdp.states for a in mdp.actions(s))


def questions():
    """Every example at its default size, discounted and undiscounted."""
    for name in cm.examples.__all__:
        mdp = getattr(cm.examples, name)()
        span = np.ptp([*mdp.reward_range, *[0] * len(mdp.terminal)])
        yield name, mdp, cm.Discounted(DISCOUNT), None, SHARE * span / (1 - DISCOUNT)
        if mdp.terminal:
            yield name, mdp, cm.Total(), cm.Known(p_min=least_probability(mdp)), 10 * SHARE * span
        else:
            yield name, mdp, cm.Average(), None, SHARE * span


def uniform_steps(mdp, objective, known, width, seed, episode, most):
    inquiry = Inquiry(mdp, objective, known, width, 0.95, False)
    world = simulator(mdp, seed, max_episode_steps=episode)
    player = policy_player(mdp.space, np.ones(mdp.n_choices), random_state(stream(seed, 1)))

    def played(steps):
        return Samples.of(world.run(player, steps)[0], mdp.n_states)

    samples = played(128)
    while (excess := inquiry.look(samples).width / width) > 1 and samples.steps < most:
        steps = min(next_round(samples.steps, excess), most - samples.steps)
        for done in range(0, steps, 2**21):
            samples += played(min(2**21, steps - done))
    return samples.steps


def compare_steps(seeds):
    print(f"{'example':20}{'objective':12}{'width':>7}{'certify':>12}{'uniform':>12}  ratio  s")
    ratios = []
    for name, mdp, objective, known, width in questions():
        ours, theirs, seconds = [], [], 0.0
        for seed in range(seeds):
            began = time.process_time()
            ours.append(cm.certify(mdp, objective, known=known, width=width, seed=seed).steps)
            seconds += (time.process_time() - began) / seeds
            endless = uniform_steps(mdp, objective, known, width, seed, None, MOST_STEPS)
            theirs.append(uniform_steps(mdp, objective, known, width, seed, 20, endless))
        ratios.append(np.mean(ours) / np.mean(theirs))
        print(
            f"{name:20}{type(objective).__name__:12}{width:7.3g}{np.mean(ours):12,.0f}"
            f"{np.mean(theirs):12,.0f}{ratios[-1]:7.3f}{seconds:5.1f}",
            flush=True,
        )
    print(f"Geometric mean of the ratios: {np.exp(np.mean(np.log(ratios))):.3f}")


def fork():
    """Three end components, one of them periodic, behind a gamble and a cycle that leaks."""
    rows = [
        ("gate", "gamble", {"mine": 0.6, "pit": 0.4}, 0.0),
        ("gate", "walk", {"mirage": 1.0}, 0.0),
        ("gate", "wait", {"gate": 1.0}, 0.3),
        ("mirage", "stay", {"mirage": 0.9, "pit": 0.1}, 1.0),
        ("mirage", "back", {"gate": 0.5, "pit": 0.5}, 0.0),
        ("mine", "dig", {"shaft": 1.0}, 1.0),
        ("shaft", "climb", {"mine": 1.0}, 0.6),
        ("pit", "rest", {"pit": 1.0}, 0.1),
    ]
    laws = {(s, a): [(t, p, r) for t, p in law.items()] for s, a, law, r in rows}
    return cm.MDP.from_function(
        lambda *pair: laws[pair], lambda state: [a for s, a in laws if s == state], "gate"
    )


def cases():
    p_min = cm.Known(p_min=0.1)
    return {
        "discounted": (cm.examples.forest(), cm.Discounted(0.8), None, 2.0),
        "multichain average": (fork(), cm.Average(), p_min, 0.15),
        "reach": (fork(), cm.Reach("mine"), p_min, 0.2),
        "total": (cm.examples.gridworld(2), cm.Total(), p_min, 1.0),
    }


def misses(mdp, found, minimize=False):
    """Whether any state's bounds leave out the optimal value, or that of the policy."""
    best = cm.solve(mdp, found.objective, minimize=minimize)
    own = cm.evaluate(mdp, dict(found.policy), found.objective)
    return any((found.lower > v.upper).any() or (found.upper < v.lower).any() for v in (best, own))


def measure_coverage(seeds):
    for name, (mdp, objective, known, width) in cases().items():
        runs = [
            cm.certify(mdp, objective, known=known, width=width, confidence=0.8, seed=seed)
            for seed in range(seeds)
        ]
        missed, steps = sum(misses(mdp, run) for run in runs), np.mean([r.steps for r in runs])
        print(
            f"{name:20}{missed} of {seeds} miss at 80% confidence; {steps:,.0f} steps", flush=True
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["steps", "coverage"])
    parser.add_argument("--seeds", type=int)
    arguments = parser.parse_args()
    if arguments.what == "steps":
        compare_steps(arguments.seeds or 3)
    else:
        measure_coverage(arguments.seeds or 100)
