"""How policy iteration is getting on, judged by the residuals of its rounds."""

import numpy as np

from certmdp.kernels.arrays import Flags, Floats, Indices

_PATIENCE = 6  # rounds with neither a better residual nor a new policy


class Progress:
    """A front is an improvement that travels through the states, and shrinks little on its way."""

    def __init__(self) -> None:
        self.setbacks = 0  # rounds since the last best one
        self.has_front = False
        self.fronts = 0  # rounds that had one
        self._idle = 0
        self._least = self._last = np.inf
        self._changed: Flags | None = None
        self._policies: set[int] = set()

    @property
    def stalled(self) -> bool:
        return self._idle > _PATIENCE

    def record(self, residual: Floats, policy: Indices, changed: Flags) -> None:
        """Take note of a round, in which the policy `changed` at some states."""
        peak = residual.argmax()
        span = float(residual[peak] - residual.min())
        has_moved = self._changed is not None and changed[peak] and not self._changed[peak]
        self.has_front = bool(has_moved and span > self._last / 2)
        self.fronts += self.has_front
        self._last, self._changed = span, changed
        if span < 0.9 * self._least:
            self._least, self.setbacks, self._idle = span, 0, 0
            return
        self.setbacks += 1
        # Policy iteration may improve for many rounds before its residual shows it.
        fingerprint = hash(policy.tobytes())
        self._idle += fingerprint in self._policies
        self._policies.add(fingerprint)
