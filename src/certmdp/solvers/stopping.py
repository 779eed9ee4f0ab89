"""When to stop: the tolerance that bounds should meet, and the time allowed."""

import logging
import time
from dataclasses import dataclass
from typing import Self

import numpy as np

from certmdp.kernels.arrays import Floats
from certmdp.model.arguments import not_negative

_log = logging.getLogger(__name__)
_SECONDS_BETWEEN_REPORTS = 1.0


@dataclass(frozen=True)
class Tolerance:
    """Bounds should be equal, or within `atol + rtol * abs(value)` of each other."""

    rtol: float
    atol: float

    @classmethod
    def of(cls, rtol: float, atol: float | None, reward_range: tuple[float, float]) -> Self:
        """Check what the user asked for. `atol` defaults to 1e-6, or less if rewards are small."""
        if atol is None:
            atol = 1e-6 * min(1.0, max(map(abs, reward_range)))
        return cls(
            not_negative(rtol, "rtol", finite=False), not_negative(atol, "atol", finite=False)
        )

    def scaled(self, factor: float) -> Self:
        return type(self)(factor * self.rtol, factor * self.atol)

    def allowed(self, values: Floats) -> Floats:
        return self.atol + self.rtol * np.abs(values)

    def excess(self, lower: Floats, upper: Floats) -> float:
        """Return the largest ratio of width to allowed width. At most 1 meets the tolerance."""
        with np.errstate(all="ignore"):
            allowed = self.allowed(midpoint(lower, upper)) if self.rtol else self.atol
            ratio = (upper - lower) / allowed
        worst = float(ratio.max(initial=0.0))
        if np.isnan(worst):  # equal bounds pass, even if infinite or with nothing allowed
            worst = float(ratio.max(where=lower != upper, initial=0.0))
        return np.inf if np.isnan(worst) else worst


def midpoint(lower: Floats, upper: Floats) -> Floats:
    """Return the estimate between two bounds; if one is infinite, the value nearest to 0."""
    with np.errstate(invalid="ignore"):
        middle = 0.5 * lower + 0.5 * upper
    return (
        middle
        if np.isfinite(middle).all()
        else np.where(np.isfinite(middle), middle, np.clip(0.0, lower, upper))
    )


class Clock:
    """Watches the time limit, and reports progress to the `certmdp` logger once work is long."""

    def __init__(self, time_limit: float | None) -> None:
        now = time.monotonic()
        self._end = now + (
            np.inf if time_limit is None else not_negative(time_limit, "time_limit", finite=False)
        )
        self._next_report = now + _SECONDS_BETWEEN_REPORTS

    @property
    def expired(self) -> bool:
        return time.monotonic() >= self._end

    def at_most(self, seconds: float) -> "Clock":
        """Return a clock that also expires after so many seconds from now."""
        return Clock(max(0.0, min(seconds, self._end - time.monotonic())))

    def report(self, message: str, *arguments: object) -> None:
        if (now := time.monotonic()) >= self._next_report:
            self._next_report = now + _SECONDS_BETWEEN_REPORTS
            _log.info(message, *arguments)
