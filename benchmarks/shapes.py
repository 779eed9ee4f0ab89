"""Textbook models in shapes that the six families lack. `size` is about the number of states."""

from itertools import product

import numpy as np

import certmdp as cm
from benchmarks.families import CsrMdp, from_padded, gridworld, inventory


def shuffled(model: CsrMdp) -> CsrMdp:
    """Number the states at random, as an export from a hash table would."""
    old = np.random.default_rng(0).permutation(model.n_states)
    new = np.argsort(old)
    choices = np.argsort(new[model.state], kind="stable")
    state_ptr = np.append(0, np.cumsum(np.diff(model.state_ptr)[old]))
    return CsrMdp.of(state_ptr, model.matrix[choices][:, old], model.reward[choices])


def shuffled_grid(size: int) -> CsrMdp:
    return shuffled(gridworld(size))


def shuffled_inventory(size: int) -> CsrMdp:
    return shuffled(inventory(size))


def fishery(size: int, *, quotas: int = 10) -> CsrMdp:
    """Dense rows: catch a share of the stock, and the rest grows with a lognormal shock."""
    stock = np.linspace(0.02, 2.0, size)
    catch = stock[:, None] * np.linspace(0.0, 0.9, quotas)
    left = stock[:, None] - catch
    shock = np.log(stock / (1.6 * left / (1 + 0.6 * left))[:, :, None]) / 0.3
    density = 1e-6 + np.exp(-(shock**2) / 2) / stock  # the floor stands for freak years
    return from_padded(np.arange(size), density / density.sum(2, keepdims=True), np.sqrt(catch))


def savings(size: int, *, incomes: int = 7) -> CsrMdp:
    """Hundreds of actions: choose next year's wealth on a grid, with a persistent income."""
    wealth, shock = np.linspace(0.0, 20.0, size // incomes), np.linspace(-0.6, 0.6, incomes)
    drift = np.exp(-(((shock - 0.9 * shock[:, None]) / 0.15) ** 2) / 2)
    drift /= drift.sum(axis=1, keepdims=True)
    spent = (1.008 * wealth[:, None] + np.exp(shock)).reshape(-1, 1) - wealth
    successor = np.arange(len(spent)).reshape(1, -1, incomes)
    probability = np.tile(drift, (len(wealth), 1))[:, None]
    return from_padded(successor, probability, np.log(spent.clip(1e-9)), allowed=spent > 1e-9)


def workshop(size: int, *, machines: int = 5) -> CsrMdp:
    """A product of components: machines wear independently, and one crew renews one at most."""
    levels = max(2, round(size ** (1 / machines)))
    wear = np.array(list(product(range(levels), repeat=machines)))
    renewed = np.eye(machines + 1, machines, -1, dtype=bool)
    running = np.where(renewed, 0, wear[:, None])
    worsens = np.array(list(product((False, True), repeat=machines)))
    risk = np.linspace(0.02, 0.1, machines)
    after = np.minimum(running[:, :, None] + worsens, levels - 1)
    cost = ((running / (levels - 1)) ** 2).sum(axis=2) + 3.0 * renewed.any(axis=1)
    successor = after @ levels ** np.arange(machines)[::-1]
    return from_padded(successor, np.where(worsens, risk, 1 - risk).prod(axis=1), -cost)


def pricing(size: int, *, seats: int = 50) -> CsrMdp:
    """Long and acyclic: set a fare in each period until departure. The last state absorbs."""
    end = size // seats * seats
    state = np.arange(end + 1)
    fare = np.linspace(0.2, 1.0, 5)
    on_sale = (state % seats > 0)[:, None]
    sale = on_sale * (0.1 + 0.3 * state[:, None] / end) * np.exp(-2 * fare)
    successor = np.minimum(state[:, None, None] + seats - np.arange(2), end)
    return from_padded(successor, np.stack([1 - sale, sale], axis=2), sale * fare)


def racetrack(size: int) -> cm.MDP:
    """From a function: steer round a corner. A push may fail, and a crash or a finish restarts."""
    side = max(6, round((size / 25) ** 0.5))
    width, start = side // 2, (0, 0, 0, 0)

    def move(x, y, dx, dy, chance):
        x, y = x + dx, y + dy
        if x >= side and side - width <= y < side:
            return start, chance, 10.0
        on_track = min(x, y) >= 0 and max(x, y) < side and (x < width or y >= side - width)
        return ((x, y, dx, dy), chance, -0.1) if on_track else (start, chance, -1.0)

    def outcomes(state, push):
        x, y, dx, dy = state
        pushed = max(-3, min(3, dx + push[0])), max(-3, min(3, dy + push[1]))
        return [move(x, y, *pushed, 0.9), move(x, y, dx, dy, 0.1)]

    return cm.MDP.from_function(outcomes, list(product((-1, 0, 1), repeat=2)), start)
