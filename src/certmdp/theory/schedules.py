"""Episodes that explore and then exploit, so that the running mean tends to the optimal gain G*.

An episode plays uniformly for L steps, and then follows the estimate's optimal policy for O steps.
In the certified schedule (after Kretinsky, Perez and Raskin, 2018), episode i = 0, 1, ... starts
after S_i steps, and has an accuracy w_i, as a share of the rewards' span R, and a risk d_i:

    L_i = exploration_length(w_i, d_i)      M_i = settling_time(w_i, d_i)       d_i = 2^-(i + 3)
    O_i = (S_i + L_i + L_(i+1) + M_(i+1)) / w_i

Once settled, a unichain policy that is optimal in the estimate loses at most 3 R w_i a step, and
O_i dilutes all else, the next episode's opening included, to R w_i. So with probability at least
1 - 2^-i, the running mean stays at least G* - 4 R w_(i-1) throughout episode i >= 1.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from fractions import Fraction
from itertools import chain, count
from typing import NamedTuple

from certmdp.errors import InputError
from certmdp.model.arguments import whole_number
from certmdp.theory.arguments import Number, share
from certmdp.theory.concentration import settling_time
from certmdp.theory.exploration import exploration_length


class Episode(NamedTuple):
    """After `start` steps, `explore` for so many, and then `exploit` for so many.

    With probability 1 - `risk`, the running mean is within `shortfall` times the rewards' span of
    the optimal gain throughout the episode. A shortfall of 1 promises nothing.
    """

    start: int
    explore: int
    exploit: int
    shortfall: Fraction = Fraction(1)
    risk: Fraction = Fraction(0)

    @property
    def end(self) -> int:
        return self.start + self.explore + self.exploit


def practical_schedule(*, states: int) -> Iterator[Episode]:
    """Yield, for i = 1, 2, ..., episodes that explore for n i steps and exploit for n i^2.

    In a communicating model the running mean tends to the optimal gain almost surely, if all
    observations are pooled. Nothing is promised at any finite time.
    """
    n = whole_number(states, "states")
    return (Episode(n * (i - 1) * i * (i + 1) // 3, n * i, n * i**2) for i in count(1))


def certified_schedule(
    *,
    states: int,
    actions: int,
    p_min: Number,
    accuracies: Iterable[Number] | Callable[[int], Number] | None = None,
    random_rewards: bool = False,
) -> Iterator[Episode]:
    """Yield an episode for each of the `accuracies`, which are 1/8, 1/16, ... by default.

    They are a sequence, or a function of i = 0, 1, ..., that never increases. If they tend to 0,
    the running mean tends to the optimal gain almost surely. The model must communicate.
    Set `random_rewards` unless the state determines the reward.
    """
    if accuracies is None or callable(accuracies):
        accuracies = map(accuracies or _halving, count())
    if not isinstance(accuracies, Iterable):
        raise InputError(f"accuracies is {accuracies!r}. Give a sequence, or a function of i.")

    def opening(index: int, accuracy: Number) -> _Opening:
        w, risk = share(accuracy, f"accuracies[{index}]"), _halving(index)
        explore = exploration_length(
            states=states,
            actions=actions,
            p_min=p_min,
            epsilon=w,
            delta=risk,
            random_rewards=random_rewards,
        )
        settle = settling_time(
            states=states, p_min=p_min, epsilon=w, delta=risk, random_rewards=random_rewards
        )
        return _Opening(w, explore, settle)

    openings = map(opening, count(), accuracies)
    # Reading the first one here refuses bad arguments at once, not at the first episode.
    if (first := next(openings, None)) is None:
        raise InputError("accuracies is empty. Give at least one.")
    return _episodes(first, openings)


class _Opening(NamedTuple):
    accuracy: Fraction
    explore: int
    settle: int


def _episodes(now: _Opening, later: Iterator[_Opening]) -> Iterator[Episode]:
    start, shortfall, risk = 0, Fraction(1), Fraction(0)
    for index, following in enumerate(chain(later, [None]), 1):
        then = following or now  # the last episode must outlast its own settling too
        if then.accuracy > now.accuracy:
            raise InputError(
                f"accuracies[{index}] is above the one before it. Give a decreasing sequence."
            )
        exploit = math.ceil((start + now.explore + then.explore + then.settle) / now.accuracy)
        yield (episode := Episode(start, now.explore, exploit, shortfall, risk))
        shortfall, risk = min(4 * now.accuracy, Fraction(1)), Fraction(1, 2**index)
        start, now = episode.end, then


def _halving(index: int) -> Fraction:
    return Fraction(1, 8 << index)
