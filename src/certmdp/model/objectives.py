"""What a policy is judged by."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from fractions import Fraction
from numbers import Integral, Rational
from typing import ClassVar

from certmdp.errors import InputError
from certmdp.model.distributions import real_number
from certmdp.model.labels import Label, several

MOST_STEPS = 10**8
_LONGEST_TUPLE = 20  # that is spelled out


@dataclass(frozen=True)
class Discounted:
    """The expected sum of rewards, the one of step t weighted by `discount ** t`."""

    discount: float
    typed_discount: Fraction = field(init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        _read_discount(self)
        if not 0 <= self.discount < 1:
            raise InputError(
                f"The discount is {self.discount}. Give at least 0 and less than 1, or use the "
                "total or the average reward."
            )

    def __str__(self) -> str:
        return f"expected discounted reward (discount {self.discount})"


@dataclass(frozen=True)
class Horizon:
    """The expected sum of the first `steps` rewards, discounted if asked."""

    steps: int
    discount: float = 1.0
    typed_discount: Fraction = field(init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        _read_discount(self)
        if not 0 <= self.discount <= 1:
            raise InputError(f"The discount is {self.discount}. Give a number from 0 to 1.")
        whole = isinstance(self.steps, Integral) and not isinstance(self.steps, bool)
        if not (whole and 0 <= self.steps <= MOST_STEPS):
            raise InputError(
                f"The horizon is {self.steps!r}. Give a whole number from 0 to {MOST_STEPS:,}."
            )

    def __str__(self) -> str:
        discounting = f" (discount {self.discount})" if self.discount < 1 else ""
        return f"expected reward over {self.steps:,} steps{discounting}"


class _Undiscounted:
    discount: ClassVar[float] = 1.0
    typed_discount: ClassVar[Fraction] = Fraction(1)


@dataclass(frozen=True)
class Average(_Undiscounted):
    """The long-run reward per step. An episode that has ended goes on earning 0."""

    def __str__(self) -> str:
        return "long-run reward per step"


@dataclass(frozen=True)
class Total(_Undiscounted):
    """The expected sum of all rewards. A run that never ends counts what it earns."""

    def __str__(self) -> str:
        return "expected total reward"


@dataclass(frozen=True)
class _Targeted(_Undiscounted):
    target: Label | Iterable[Label]

    def __post_init__(self) -> None:
        # A tuple may be one state's label, so only the model can tell what it means.
        if isinstance(self.target, Iterable) and not isinstance(self.target, str | tuple):
            object.__setattr__(self, "target", frozenset(several(self.target)))

    def _target_text(self) -> str:
        if isinstance(self.target, tuple) and len(self.target) > _LONGEST_TUPLE:
            return f"{repr(self.target[:_LONGEST_TUPLE])[:-1]}, ...)"
        if not isinstance(self.target, frozenset):
            return repr(self.target)
        if len(self.target) > 3:
            return f"one of {len(self.target):,} states"
        return " or ".join(sorted(map(repr, self.target)))


@dataclass(frozen=True)
class Reach(_Targeted):
    """The probability of ever reaching the target: a named set, a state, or several states."""

    def __str__(self) -> str:
        return f"probability of reaching {self._target_text()}"


@dataclass(frozen=True)
class Until(_Targeted):
    """The expected reward until the target is reached; +inf for a policy that may miss it."""

    def __str__(self) -> str:
        return f"expected reward until {self._target_text()}"


Objective = Discounted | Horizon | Average | Total | Reach | Until


def check_objective(objective: object) -> None:
    if not isinstance(objective, Objective):
        raise InputError(f"{objective!r} is not an objective. Give one such as Discounted(0.99).")


def _read_discount(objective: Discounted | Horizon) -> None:
    given: object = objective.discount
    discount = real_number(given, "The discount")
    object.__setattr__(objective, "discount", discount)
    if 0 <= discount <= 1:
        typed = Fraction(given) if isinstance(given, Rational) else Fraction(repr(discount))
        object.__setattr__(objective, "typed_discount", typed)
