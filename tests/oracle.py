"""Exact answers by brute force in fractions, sharing no code with the package.

A model is a list of rows (state, action, next_state, probability, reward, terminated).
"""

from collections import defaultdict
from fractions import Fraction
from functools import partial
from itertools import product
from math import inf

import polars as pl

import certmdp as cm

COLUMNS = ["state", "action", "next_state", "probability", "reward", "terminated"]
END = "end of the episode"


def build(rows, terminal=(), start=None):
    frame = pl.DataFrame(rows, schema=COLUMNS[: len(rows[0])], orient="row")
    return cm.MDP.from_table(frame, terminal=terminal, start=start)


def random_model(rng, *, most_states=5, rewards=None, ending=0.3, widest=3):
    """Return rows and terminal states: ragged, with repeated successors and uneven chances."""
    size = int(rng.integers(1, most_states + 1))
    terminal = [size] if rng.random() < ending else []
    may_end = rng.random() < ending
    scale = 10.0 ** rng.integers(-3, 4)
    rows = []
    for state in range(size):
        for action in range(rng.integers(1, 4)):
            weights = rng.random(rng.integers(1, widest + 1)) ** rng.choice([1, 1, 8]) + 1e-9
            weights *= (1 + rng.choice([0, 9e-7]) * rng.uniform(-1, 1)) / weights.sum()
            for weight in weights:
                reward = scale * rng.normal() if rewards is None else rng.choice(rewards)
                successor = int(rng.integers(size + len(terminal)))
                ends = bool(may_end and rng.random() < 0.2)
                rows.append((state, action, successor, float(weight), float(reward), ends))
    return rows, [state for state in terminal if any(row[2] == state for row in rows)]


def laws(rows):
    """Return {state: {action: [(successor, probability, reward, terminated)]}}, normalised."""
    listed = defaultdict(lambda: defaultdict(list))
    for state, action, successor, probability, reward, *ends in rows:
        listed[state][action].append(
            (successor, Fraction(probability), Fraction(reward), any(ends))
        )
    return {
        state: {
            action: [(t, p / sum(each[1] for each in law), r, ends) for t, p, r, ends in law]
            for action, law in choices.items()
        }
        for state, choices in listed.items()
    }


def policies(rows):
    model = laws(rows)
    return [dict(zip(model, actions, strict=True)) for actions in product(*model.values())]


def chain(rows, policy):
    """Return the transition rows and mean rewards under a policy. Ended runs loop, unpaid."""
    model = laws(rows)
    states = [*dict.fromkeys([*model, *(row[2] for row in rows)]), END]
    moves = {state: defaultdict(Fraction) for state in states}
    reward = dict.fromkeys(states, Fraction(0))
    for state in states:
        if state not in model:
            moves[state][state] = Fraction(1)
            continue
        weights = policy[state] if isinstance(policy[state], dict) else {policy[state]: 1}
        total = sum(map(Fraction, weights.values()))
        for action, weight in weights.items():
            for successor, probability, paid, ends in model[state][action]:
                mass = Fraction(weight) / total * probability
                moves[state][END if ends else successor] += mass
                reward[state] += mass * paid
    return moves, reward


def solve_linear(moves, reward, unknown, discount=1, fixed=None):
    """Solve x = reward + discount * moves x on `unknown`, with x = `fixed` (or 0) elsewhere."""
    fixed, unknown = fixed or {}, list(unknown)
    matrix = [
        [Fraction(s == t) - discount * moves[s].get(t, 0) for t in unknown]
        + [reward.get(s, 0) + sum(discount * moves[s].get(t, 0) * x for t, x in fixed.items())]
        for s in unknown
    ]
    for column in range(len(unknown)):
        pivot = next(row for row in range(column, len(unknown)) if matrix[row][column])
        matrix[column], matrix[pivot] = matrix[pivot], matrix[column]
        matrix[column] = [entry / matrix[column][column] for entry in matrix[column]]
        for row, entries in enumerate(matrix):
            if row != column and entries[column]:
                factor = entries[column]
                matrix[row] = [a - factor * b for a, b in zip(entries, matrix[column], strict=True)]
    return {state: row[-1] for state, row in zip(unknown, matrix, strict=True)}


def discounted(rows, policy, discount):
    moves, reward = chain(rows, policy)
    return solve_linear(moves, reward, moves, Fraction(discount))


def reachable(moves, state):
    found, frontier = {state}, [state]
    while frontier:
        fresh = set(moves[frontier.pop()]) - found
        found |= fresh
        frontier += fresh
    return found


def hitting(moves, worth):
    """Return the mean worth of the first state reached that has one; 0 if none is."""
    stopped = {s: {s: 1} if s in worth else moves[s] for s in moves}
    unknown = [s for s in moves if s not in worth and reachable(stopped, s) & set(worth)]
    return dict.fromkeys(moves, 0) | worth | solve_linear(moves, {}, unknown, fixed=worth)


def recurrent_gains(moves, reward):
    gains, future = {}, {state: reachable(moves, state) for state in moves}
    for state in moves:
        if all(state in future[other] for other in future[state]):
            cycle = []
            for pay in (reward, dict.fromkeys(moves, 1)):
                before = solve_linear(moves, pay, future[state] - {state})
                cycle.append(
                    pay[state] + sum(p * before.get(t, 0) for t, p in moves[state].items())
                )
            gains[state] = Fraction(cycle[0]) / cycle[1]
    return gains


def average(rows, policy):
    moves, reward = chain(rows, policy)
    return hitting(moves, recurrent_gains(moves, reward))


def total(rows, policy):
    """Undefined values are NaN."""
    moves, reward = chain(rows, policy)
    gains = recurrent_gains(moves, reward)
    forever = {s: gain * inf if gain or reward[s] else 0 for s, gain in gains.items()}
    limit = {s: sum(forever.get(t, 0) for t in reachable(moves, s)) for s in moves}
    return limit | solve_linear(
        moves, reward, [s for s in moves if limit[s] == 0 and s not in gains]
    )


def arriving(rows, target):
    """Let a terminating outcome arrive if its next state is in the target."""
    return [(*row[:5], any(row[5:]) and row[2] not in target) for row in rows]


def reach(rows, policy, target):
    return hitting(chain(arriving(rows, target), policy)[0], dict.fromkeys(target, 1))


def until(rows, policy, target):
    moves, reward = chain(arriving(rows, target), policy)
    sure = {state: 0 for state, chance in reach(rows, policy, target).items() if chance == 1}
    return dict.fromkeys(moves, inf) | sure | solve_linear(moves, reward, set(sure) - set(target))


def horizon(rows, steps, discount, choose):
    """`choose(step, state, {action: value})` returns the state's value at that step."""
    values = defaultdict(int)
    for step in reversed(range(steps)):
        later, values = values, defaultdict(int)
        for state, choices in laws(rows).items():
            worth = {
                action: sum(
                    p * (r + (not ends) * Fraction(discount) * later[t]) for t, p, r, ends in law
                )
                for action, law in choices.items()
            }
            values[state] = choose(step, state, worth)
    return values


def objective(kind, discount, target):
    """Return the library's objective of this kind, and the function that values a policy here."""
    return {
        "discounted": (cm.Discounted(discount), partial(discounted, discount=discount)),
        "average": (cm.Average(), average),
        "total": (cm.Total(), total),
        "reach": (cm.Reach(target), partial(reach, target=target)),
        "until": (cm.Until(target), partial(until, target=target)),
    }[kind]


def optimum(rows, value_of, minimize=False):
    """Return the best value of each state over all deterministic stationary policies."""
    values = [value_of(policy) for policy in policies(rows)]
    return {
        state: (min if minimize else max)(each[state] for each in values) for state in values[0]
    }


def contains(solution, values):
    """Whether the bounds hold the exact values. Python compares floats and fractions exactly."""
    bounds = zip(solution.states, solution.lower.tolist(), solution.upper.tolist(), strict=True)
    return all(lower <= values[state] <= upper for state, lower, upper in bounds)
