"""The example models: their parameters and labels. Rewards are to be maximised."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import product

import numpy as np

from certmdp.errors import InputError
from certmdp.examples import dynamics
from certmdp.examples.checks import chance, fits, number
from certmdp.kernels.arrays import floats, indices, offsets
from certmdp.model.arguments import whole_number
from certmdp.model.labels import Label, LabelIndex
from certmdp.model.law import Law
from certmdp.model.mdp import MDP
from certmdp.model.space import Space, Start


def riverswim(
    size: int = 6,
    *,
    forward: float = 0.4,
    back: float = 0.05,
    near_reward: float = 0.005,
    far_reward: float = 1.0,
) -> MDP:
    """A river of `size` positions, where the large reward takes exploration to find.

    "left" always succeeds, and pays `near_reward` at position 0. "right" moves `forward` or `back`
    with those probabilities, and pays `far_reward` at the last position. A move into a bank stays
    put. The defaults are those of statisticalrl's six-state river.
    """
    fits(size := whole_number(size, "size", least=2), 6)
    forward, back = chance("forward", forward), chance("back", back)
    if forward + back > 1:
        raise InputError(f"forward + back is {forward + back:g}. Make them sum to at most 1.")
    rewards = number("near_reward", near_reward), number("far_reward", far_reward)
    return _model(dynamics.river(size, forward, back, *rewards), range(size), ["left", "right"])


def forest(
    size: int = 3, *, fire: float = 0.1, wait_reward: float = 4.0, cut_reward: float = 2.0
) -> MDP:
    """A stand of trees with `size` ages, which a fire or a cut returns to age 0.

    "cut" pays 1 from age 1 on. At the greatest age it pays `cut_reward`, and "wait" pays
    `wait_reward`. The defaults are those of pymdptoolbox.
    """
    fits(size := whole_number(size, "size", least=2), 4)
    rewards = number("wait_reward", wait_reward), number("cut_reward", cut_reward)
    padded = dynamics.stand(size, chance("fire", fire), *rewards)
    return _model(padded, range(size), ["wait", "cut"])


def gridworld(size: int = 4, *, slip: float = 0.2, step_cost: float = 1.0) -> MDP:
    """A walled square of `size` by `size` cells `(row, column)`, to be crossed from `(0, 0)`.

    Each move costs `step_cost`, and goes to one side or the other with probability `slip`. The
    opposite corner is terminal, and is the named set "goal".
    """
    size = whole_number(size, "size", least=2)
    fits(cells := size * size, 12)
    reward = np.array(0.0 - number("step_cost", step_cost))
    padded = dynamics.grid(size, chance("slip", slip), reward)
    padded = padded._replace(allowed=np.arange(cells)[:, None] < cells - 1)
    mdp = _model(padded, product(range(size), repeat=2), ["north", "east", "south", "west"])
    return replace(mdp, state_sets={"goal": indices([cells - 1])})


def inventory(
    size: int = 10,
    *,
    max_order: int = 4,
    max_demand: int = 2,
    price: float = 4.0,
    unit_cost: float = 1.0,
    order_cost: float = 2.0,
    holding_cost: float = 0.2,
) -> MDP:
    """A store that holds from 0 to `size - 1` items. The action is the number ordered.

    An order arrives at once, for `unit_cost` an item plus `order_cost`, and each item then in store
    costs `holding_cost`. Demand is uniform from 0 to `max_demand`; what cannot be met is lost.
    """
    size = whole_number(size, "size", least=2)
    max_order = min(whole_number(max_order, "max_order"), size - 1)
    demands = whole_number(max_demand, "max_demand") + 1
    fits(size, (max_order + 1) * demands)
    padded = dynamics.stock(
        size,
        max_order,
        np.full(demands, 1 / demands),
        price=number("price", price),
        unit_cost=number("unit_cost", unit_cost),
        order_cost=number("order_cost", order_cost),
        holding_cost=number("holding_cost", holding_cost),
    )
    return _model(padded, range(size), range(max_order + 1))


def queue(
    size: int = 5,
    *,
    arrival: float = 1.0,
    service: float = 1.05,
    slow: float = 0.9,
    fast: float = 1.2,
    fast_cost: float = 0.1,
    holding_cost: float = 0.25,
) -> MDP:
    """Two queues in a row, with lengths `(first, second)` from 0 to `size - 1`.

    Jobs come at the rate `arrival`, pass on at the rate `service`, and leave at the rate `slow` or
    `fast`. A step pays the rate of admitted arrivals, less `fast_cost` for the fast server, less
    `holding_cost * (first + second) / size`.
    """
    size = whole_number(size, "size", least=2)
    fits(size * size, 16)
    given = {"arrival": arrival, "service": service, "slow": slow, "fast": fast}
    rates = np.array([number(name, rate, 1e-100) for name, rate in given.items()])
    costs = number("fast_cost", fast_cost), number("holding_cost", holding_cost)
    actions = ["reject-slow", "admit-slow", "reject-fast", "admit-fast"]
    return _model(dynamics.tandem(size, rates, *costs), product(range(size), repeat=2), actions)


def machine_replacement(
    size: int = 10, *, wear: float = 0.3, running_cost: float = 5.0, replacement_cost: float = 10.0
) -> MDP:
    """A machine with `size` levels of wear, which gains one with probability `wear` in each step.

    The cost of "keep" rises evenly from 0 when new to `running_cost` at the last level. "replace"
    costs `replacement_cost`, and the new machine runs in that same step.
    """
    fits(size := whole_number(size, "size", least=2), 4)
    costs = number("running_cost", running_cost), number("replacement_cost", replacement_cost)
    padded = dynamics.wearing(size, chance("wear", wear), *costs)
    return _model(padded, range(size), ["keep", "replace"])


def garnet(size: int = 20, *, actions: int = 4, branching: int = 3, seed: int = 0) -> MDP:
    """A random model in which each choice has `branching` successors, and a reward in [0, 1)."""
    size, actions = whole_number(size, "size"), whole_number(actions, "actions")
    branching = min(whole_number(branching, "branching"), size)
    fits(size, actions * branching)
    padded = dynamics.scattered(size, actions, branching, whole_number(seed, "seed", least=0))
    return _model(padded, range(size), range(actions))


def _model(padded: dynamics.Padded, states: Iterable[Label], actions: Iterable[Label]) -> MDP:
    """Drop the padding and attach the labels. The first state is the start."""
    successor, probability = np.broadcast_arrays(padded.successor, padded.probability)
    allowed = np.broadcast_to(np.asarray(padded.allowed), successor.shape[:2])
    action = np.broadcast_to(np.arange(allowed.shape[1], dtype=np.uint32), allowed.shape)
    possible = (probability > 0) & allowed[:, :, None]
    space = Space(
        LabelIndex("state", states),
        LabelIndex("action", actions),
        offsets(allowed.sum(axis=1)),
        indices(action[allowed]),
    )
    law = Law(
        offsets(np.einsum("sak->sa", possible, dtype=np.uint32)[allowed]),
        indices(successor[possible]),
        floats(probability[possible]),
        floats(np.broadcast_to(padded.reward, allowed.shape)[allowed]),
    )
    return MDP(space, law.checked(space), Start(indices([0]), floats([1.0])))
