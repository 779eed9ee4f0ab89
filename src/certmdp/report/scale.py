"""An axis for numbers, some of which may be infinite."""

import math
from decimal import Decimal
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

_MARGIN = 0.06
_LARGEST = 1e300  # so that no difference overflows
_CHARACTERS_ON_A_PHONE = 36


class Scale(NamedTuple):
    low: float
    high: float

    @classmethod
    def around(cls, numbers: ArrayLike) -> Self:
        """Span the finite numbers with a margin, which is wider on a side that has no end."""
        every = np.asarray(numbers, float)
        finite = every[np.isfinite(every)].clip(-_LARGEST, _LARGEST)
        low, high = (float(finite.min()), float(finite.max())) if len(finite) else (0.0, 0.0)
        size = max(abs(low), abs(high))
        span = high - low if high - low > max(1e-12 * size, 1e-200) else max(size, 1.0)
        below, above = (_MARGIN * (4 if end in every else 1) * span for end in (-np.inf, np.inf))
        return cls(low - below, high + above)

    def per_cent(self, number: float) -> str:
        """Return how far along the axis a number lies. An infinite one lies at the end."""
        return f"{min(max((number - self.low) / (self.high - self.low), 0.0), 1.0):.2%}"

    def ticks(self) -> dict[str, float]:
        """Return round numbers by their text, as many as a narrow screen has room for."""
        power = math.floor(math.log10(self.high - self.low)) - 1
        for multiple in (1, 2, 5, 10, 20, 50, 100):
            step = Decimal(multiple).scaleb(power).normalize()
            first, last = math.ceil(Decimal(self.low) / step), math.floor(Decimal(self.high) / step)
            style = "f" if -7 < power < 8 else "g"
            ticks = {f"{n * step:{style}}": float(n * step) for n in range(first, last + 1)}
            if len(ticks) <= 7 and sum(len(text) + 2 for text in ticks) <= _CHARACTERS_ON_A_PHONE:
                break
        return ticks
