"""How policy iteration is getting on, and so how exact its next linear solve should be."""

import numpy as np

from certmdp.kernels.arrays import Flags, Floats, Indices

# What a linear solve may leave of the residual.
USUAL_REDUCTION, _FINEST_REDUCTION, _FINEST_WITH_CAUTION = 0.02, 1e-7, 1e-11
_CAUTION_PER_SETBACK, _MOST_SETBACKS = 0.03, 7
_PATIENCE = 6  # rounds with neither a better residual nor a sound step to a new policy


class Progress:
    """A front is an improvement that travels through the states, and shrinks little on its way."""

    def __init__(self) -> None:
        self.has_front = False
        self.fronts = 0  # rounds that had one
        self._setbacks, self._idle, self._has_overshot = 0, 0, False
        self._least = self._last = np.inf
        self._first: tuple[Floats, Floats] | None = None
        self._changed = np.zeros(0, bool)
        self._policies: set[int] = set()

    @property
    def stalled(self) -> bool:
        return self._idle > _PATIENCE

    @property
    def is_cautious(self) -> bool:
        """Whether rough solves have led the policy astray. Once is common, and harmless."""
        return self._setbacks > 1

    def record(self, values: Floats, residual: Floats, policy: Indices, changed: Flags) -> None:
        """Take note of a round, in which the policy `changed` at some states."""
        peak = residual.argmax()
        span = float(residual[peak] - residual.min())
        has_moved = self._first is not None and changed[peak] and not self._changed[peak]
        self.has_front = bool(has_moved and span > self._last / 2)
        self.fronts += self.has_front
        self._first, self._last, self._changed = self._first or (values, residual), span, changed
        if span < 0.9 * self._least:
            self._least, self._idle = span, 0
            return
        if self._has_overshot and changed.any() and self._setbacks < _MOST_SETBACKS:
            self._setbacks, self._idle = self._setbacks + 1, 0
        # Policy iteration may improve for many rounds before its residual shows it.
        fingerprint = hash(policy.tobytes())
        self._idle += self._has_overshot or fingerprint in self._policies
        self._policies.add(fingerprint)

    def record_step(self, step: Floats) -> None:
        """Exact policy iteration only raises values, so a fall undoes a rough solve's error."""
        self._has_overshot = bool(step.min() < -0.01 * step.max())

    def reduction(self, excess: float, is_first: bool) -> float:
        """Return what the next solve may leave of a residual `excess` times too large."""
        reduction = USUAL_REDUCTION
        if not (is_first or self._changed.any()):  # the policy has settled, so go all the way
            reduction = min(max(0.2 / excess, _FINEST_REDUCTION), reduction)
        caution = _CAUTION_PER_SETBACK ** max(self._setbacks - 1, 0)
        return max(reduction * caution, _FINEST_WITH_CAUTION)

    def largest_value(self, leak: float) -> float:
        """Return more than any value can be in size, going by the first round."""
        assert self._first is not None
        values, residual = self._first
        return 2 * float(np.abs(values).max() + np.abs(residual).max() / leak)
