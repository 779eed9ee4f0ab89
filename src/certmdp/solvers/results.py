"""The last steps that every solver shares, from certified vectors to what users see."""

import warnings

import numpy as np

from certmdp.errors import ConvergenceWarning
from certmdp.kernels.arrays import Floats
from certmdp.model.solution import Bounds
from certmdp.model.space import Start
from certmdp.solvers.certificate import weighted_bound
from certmdp.solvers.stopping import Clock


def oriented(lower: Floats, upper: Floats, sign: float) -> tuple[Floats, Floats]:
    """Undo the negation by which minimising became maximising."""
    return (lower, upper) if sign > 0 else (0 - upper, 0 - lower)


def start_bounds(start: Start, lower: Floats, value: Floats, upper: Floats) -> Bounds:
    """Average the states' bounds over a start distribution."""
    if len(start.states) == 1:
        return Bounds(*(side.item(start.states[0]) for side in (lower, value, upper)))
    least = weighted_bound(start.weights, lower[start.states], -1.0)
    most = weighted_bound(start.weights, upper[start.states], 1.0)
    with np.errstate(invalid="ignore"):  # a start between inf and -inf has no estimate
        estimate = np.average(value[start.states], weights=start.weights)
    return Bounds(least, float(np.clip(estimate, least, most)), most)


def warn_unless_converged(excess: float, clock: Clock, cause: str | None = None) -> bool:
    """Return whether the tolerance was met, and warn the library's caller if not."""
    if excess > 1:
        cause = (
            "The time limit was reached. Allow more time"
            if clock.expired
            else cause or "Double precision can narrow them no further. Loosen rtol or atol"
        )
        message = f"The bounds are valid, but up to {excess:.3g} times wider than asked. {cause}."
        warnings.warn(message, ConvergenceWarning, stacklevel=4)
    return excess <= 1
