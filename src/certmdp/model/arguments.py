"""Checks on single arguments: counts, sizes and ranges. Each refusal names its keyword."""

import math
from numbers import Integral
from typing import Any

from certmdp.errors import InputError
from certmdp.model.distributions import check_rewards, real_number, real_numbers


def whole_number(value: object, name: str, least: int = 1) -> int:
    """Return an argument as an int, or refuse it. A float such as 1e6 will do."""
    whole = int(value) if isinstance(value, float) and value.is_integer() else value
    if isinstance(whole, bool) or not isinstance(whole, Integral) or int(whole) < least:
        raise InputError(f"{name} is {whole!r}. Give a whole number, at least {least}.")
    return int(whole)


def not_negative(value: object, name: str, finite: bool = True) -> float:
    number = real_number(value, name)
    if number < 0 or (finite and number == math.inf):
        raise InputError(f"{name} is {number}. Give a {'finite ' * finite}number, at least 0.")
    return number


def checked_range(given: Any, name: str = "reward_range") -> tuple[float, float]:
    ends = real_numbers(given, name, dimensions=1)
    check_rewards(ends, lambda _: name)
    if len(ends) != 2 or ends[0] > ends[1]:
        raise InputError(f"{name} is {given!r}. Give (low, high), with low <= high.")
    return float(ends[0]), float(ends[1])
