"""Telling results apart without importing their classes, which would slow `solve`'s start."""

from typing import TYPE_CHECKING, TypeGuard

if TYPE_CHECKING:
    from certmdp.model.solution import Solution
    from certmdp.offline.learned import Learned
    from certmdp.online.certifying import Certified


def is_learned(solution: "Solution") -> "TypeGuard[Learned]":
    return hasattr(solution, "confidence")


def is_certified(solution: "Solution") -> "TypeGuard[Certified]":
    return hasattr(solution, "history")
