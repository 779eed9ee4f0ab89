"""How policy iteration is getting on, judged by the residuals of its rounds."""

import numpy as np

from certmdp.kernels.arrays import Flags, Floats, Indices

_CAUTION_PER_SETBACK, _GREATEST_CAUTION = 0.03, 1e-9
_PATIENCE = 6  # rounds with neither a better residual nor a sound step to a new policy


class Progress:
    """A front is an improvement that travels through the states, and shrinks little on its way."""

    def __init__(self) -> None:
        self.has_front = False
        self.fronts = 0  # rounds that had one
        self.caution = 1.0  # a factor for how rough a linear solve may be
        self._idle, self._has_overshot = 0, False
        self._least = self._last = np.inf
        self._changed: Flags | None = None
        self._policies: set[int] = set()

    @property
    def is_new(self) -> bool:
        return self._changed is None

    @property
    def stalled(self) -> bool:
        return self._idle > _PATIENCE

    def record_step(self, step: Floats) -> None:
        """Exact policy iteration only raises values, so a fall undoes a rough solve's error."""
        self._has_overshot = bool(step.min() < -0.01 * step.max())

    def record(self, residual: Floats, policy: Indices, changed: Flags) -> None:
        """Take note of a round, in which the policy `changed` at some states."""
        peak = residual.argmax()
        span = float(residual[peak] - residual.min())
        has_moved = self._changed is not None and changed[peak] and not self._changed[peak]
        self.has_front = bool(has_moved and span > self._last / 2)
        self.fronts += self.has_front
        self._last, self._changed = span, changed
        if span < 0.9 * self._least:
            self._least, self._idle = span, 0
            return
        if self._has_overshot and changed.any() and self.caution > _GREATEST_CAUTION:
            self.caution, self._idle = self.caution * _CAUTION_PER_SETBACK, 0
        # Policy iteration may improve for many rounds before its residual shows it.
        fingerprint = hash(policy.tobytes())
        self._idle += self._has_overshot or fingerprint in self._policies
        self._policies.add(fingerprint)
