"""Modified policy iteration for agents, which plan thousands of times from a warm start.

A round is one greedy `sweep`, and then cheap passes over the chain that the policy and nature make.
With discount 1 the values are relative, and the policy's gain is within the residuals' span of the
best (Puterman, 1994, sections 6.5 and 8.5). Damping makes periodic chains converge.

With S states, `values` has two more nodes: S for the end of an episode, worth 0, and S + 1, worth
as much as the best state that `matters`. Unlisted outcomes lead there.
"""

import numpy as np

from certmdp.kernels.arrays import Flags, Floats, Indices, unsigned
from certmdp.kernels.bellman import sweep
from certmdp.kernels.compiler import inlined, kernel
from certmdp.kernels.rows import Rows

_PASSES = 40  # together they cost about as much as two sweeps of KL rows
_DAMPING = 0.9


@kernel
def improve(
    rows: Rows,
    state_ptr: Indices,
    discount: float,
    matters: Flags,
    tolerance: float,
    most_rounds: int,
    values: Floats,
    policy: Indices,
) -> tuple[int, float, float]:
    """Improve `values` and `policy`. Return the rounds made, and the least and greatest residual.

    Stop once those, over the states that matter, are within `tolerance` of each other.
    """
    size, first, last = len(policy), state_ptr[:-1], state_ptr[1:]
    low, high, noise, payment = np.empty(size), np.empty(size), np.empty(size), np.zeros(size)
    pointer, room = np.zeros(size + 1, np.uint32), len(rows.successor) + size
    successor, probability = np.empty(room, np.uint32), np.empty(room)
    rounds = 0
    while True:
        values[size + 1] = _extremes(values, values, matters, discount)[1]
        found = (values, policy, low, high, noise)
        sweep(0, size, rows, first, last, discount, low[:0], 0.0, 0.0, *found)
        least, most = _extremes(low, high, matters, discount)
        rounds += 1
        if most - least <= tolerance or rounds == most_rounds:
            return rounds, least, most
        at = 0
        for state in range(size):
            if first[state] < last[state]:
                choice = policy[state]
                at = rows.respond(choice, state, values, discount, successor, probability, at)
            pointer[state + 1] = at
            # The residual tells what the chain pays, whichever outcomes the rewards come with.
            payment[state] = low[state] - _change(
                pointer, successor, probability, state, values, discount
            )
        for _ in range(_PASSES):
            gain = (least + most) / 2 if discount == 1.0 else 0.0
            for state in range(size):
                if first[state] < last[state]:
                    values[state] += _DAMPING * (low[state] - gain)
            values[size + 1] = _extremes(values, values, matters, discount)[1]
            for state in range(size):
                low[state] = payment[state] + _change(
                    pointer, successor, probability, state, values, discount
                )
            least, most = _extremes(low, low, matters, discount)
            if most - least <= tolerance / 2:
                break


@inlined
def _change(
    pointer: Indices, successor: Indices, weight: Floats, state: int, values: Floats, g: float
) -> float:
    """Return g * E[v(t)] - v(s), in differences."""
    here, drift = values[unsigned(state)], 0.0
    for at in range(unsigned(pointer[unsigned(state)]), unsigned(pointer[unsigned(state + 1)])):
        drift += weight[at] * (values[successor[at]] - here)
    return float(g * drift - (1.0 - g) * here)


@inlined
def _extremes(low: Floats, high: Floats, matters: Flags, discount: float) -> tuple[float, float]:
    """Under a discount the end of an episode counts too. Its value and its residual are 0."""
    least, most = (np.inf, -np.inf) if discount == 1.0 else (0.0, 0.0)
    for state in range(len(matters)):
        if matters[state]:
            least, most = min(least, low[state]), max(most, high[state])
    return least, most
