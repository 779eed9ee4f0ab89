"""What `learn` makes of logs simulated from ICU-Sepsis: `python -m benchmarks.thin_data`."""

import argparse
import time

import numpy as np

import certmdp as cm
from benchmarks import sepsis


def trial(seed, count, objective, min_samples):
    """Return the policy's true survival, its estimate, both intervals, and the seconds taken."""
    mdp, log, known = sepsis.load()[0], sepsis.simulated_log(seed, count), sepsis.known()
    began = time.perf_counter()
    learned = cm.learn(log, objective, known=known, min_samples=min_samples)
    seconds = time.perf_counter() - began
    truth = cm.evaluate(mdp, learned.policy, objective).start.value
    lower, estimate, upper = learned.start
    return truth, estimate, *learned.approximate_interval, lower, upper, seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--logs", type=int, default=40)
    parser.add_argument("--episodes", type=int, default=17_000)
    parser.add_argument("--seed", type=int, default=1000, help="of the first log")
    parser.add_argument("--min-samples", type=int)
    options = parser.parse_args()
    seeds = range(options.seed, options.seed + options.logs)
    trials = [trial(seed, options.episodes, cm.Total(), options.min_samples) for seed in seeds]
    truth, estimate, low, high, lower, upper, seconds = np.array(trials).T
    print(f"True survival: mean {truth.mean():.4f}, worst {truth.min():.4f}")
    error, covers = estimate - truth, (low <= truth) & (truth <= high)
    print(f"Estimate - truth: mean {error.mean():+.4f}, mean size {np.abs(error).mean():.4f}")
    print(f"Approximate intervals: {covers.sum()} of {len(covers)} cover")
    print(f"Their mean half-width: {(high - low).mean() / 2:.4f}")
    print(f"Guaranteed bounds: mean [{lower.mean():.3f}, {upper.mean():.3f}]")
    print(f"Seconds to learn: median {np.median(seconds):.1f}")


if __name__ == "__main__":
    main()
