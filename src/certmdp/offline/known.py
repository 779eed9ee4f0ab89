"""What the user declares about a model that is otherwise known only from data."""

from collections.abc import Iterable
from dataclasses import dataclass
from numbers import Integral

from certmdp.errors import InputError
from certmdp.model.arguments import checked_range
from certmdp.model.distributions import real_number
from certmdp.model.labels import Label, several
from certmdp.model.sources.policy import PolicySource
from certmdp.tables import TableSource


@dataclass(frozen=True, eq=False, kw_only=True)
class Known:
    """Declarations, which `learn` treats as certain. Make them without looking at the log.

    - `pairs`: a table of every `state, action`, with `reward` where it is fixed and known.
    - `reward_range`: the least and greatest reward that a step could ever pay.
    - `return_range`: a range for the expected remaining return, from any state under any policy.
    - `support`: a table of `state, action, next_state` with all possible successors of the pairs
      that it names; optionally with their `probability`, `reward` and `terminated`.
    - `tied`: a table like `support`, for pairs that share one random variable. Each row says
      where a pair goes if that variable takes the value `outcome`. `group` names the variable, if
      there are several.
    - `p_min`: no successor that is possible has a smaller probability.
    - `terminal`: the states that end an episode, and are worth 0.
    - `start`: a state, or a mapping from states to probabilities.
    - `max_states`: how many states there are at most, when `pairs` does not list them.
    - `baseline`: the current practice as a policy, in any form that `evaluate` takes.
    """

    pairs: TableSource | None = None
    reward_range: tuple[float, float] | None = None
    return_range: tuple[float, float] | None = None
    support: TableSource | None = None
    tied: TableSource | None = None
    p_min: float | None = None
    terminal: Iterable[Label] = ()
    start: object = None
    max_states: int | None = None
    baseline: PolicySource | None = None
    encoding: str = "utf-8"

    def __post_init__(self) -> None:
        object.__setattr__(self, "terminal", several(self.terminal))
        for name in ("reward_range", "return_range"):
            if (given := getattr(self, name)) is not None:
                object.__setattr__(self, name, checked_range(given, name))
        if self.p_min is not None and not 0 < real_number(self.p_min, "p_min") <= 1:
            raise InputError(f"p_min is {self.p_min}. Give a probability above 0.")
        most = self.max_states
        if most is not None and not (isinstance(most, Integral) and 1 <= most <= 2**53):
            raise InputError(f"max_states is {most!r}. Give a whole number, at least 1.")


def checked(known: Known | None) -> Known:
    """Return a user's argument, with nothing declared in place of None."""
    if not isinstance(known, Known | None):
        raise InputError(f"known is a {type(known).__name__}. Give one such as Known(p_min=0.1).")
    return known or Known()
