"""Checks on the arguments of the example models. Each refusal names its keyword."""

from certmdp.errors import InputError
from certmdp.model.distributions import LARGEST_REWARD, real_number

MOST_OUTCOMES = 200_000_000  # several gigabytes while the model is built


def number(
    name: str, value: object, least: float = -LARGEST_REWARD, most: float = LARGEST_REWARD
) -> float:
    checked = real_number(value, name)
    if not least <= checked <= most:
        raise InputError(f"{name} is {value!r}. Give a number from {least:g} to {most:g}.")
    return checked


def chance(name: str, value: object) -> float:
    return number(name, value, 0, 1)


def fits(states: int, outcomes_each: int) -> None:
    """Refuse a model that would exhaust memory, before anything is allocated."""
    if states * outcomes_each > MOST_OUTCOMES:
        raise InputError(
            f"This size gives {states:,} states with {outcomes_each:,} outcomes each, and an "
            f"example may have {MOST_OUTCOMES:,} in all. Ask for a smaller model."
        )
