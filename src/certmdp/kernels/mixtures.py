"""Rows of a randomised policy in an uncertain model, where nature answers each action apart."""

from typing import NamedTuple, Self

import numpy as np

from certmdp.kernels.arrays import (
    Flags,
    Floats,
    Indices,
    Integers,
    flags,
    floats,
    gather,
    indices,
    segment_sums,
    unsigned,
)
from certmdp.kernels.rows import ROUNDOFF, Rows


class MixedRows(NamedTuple):
    """Choice c pays `reward`, and plays the `parts` from `part_ptr[c]` to the next by `weight`."""

    part_ptr: Indices
    weight: Floats
    reward: Floats
    parts: Rows

    @property
    def choice_ptr(self) -> Indices:
        return indices(self.parts.choice_ptr[self.part_ptr])

    @property
    def successor(self) -> Indices:
        return self.parts.successor

    @property
    def adversarial(self) -> bool:
        return self.parts.adversarial

    @property
    def is_free(self) -> Flags:
        paying_parts = segment_sums(self.part_ptr, floats(~self.parts.is_free))
        return flags((paying_parts == 0) & (self.reward == 0))

    @property
    def spare_entries(self) -> int:
        return self.parts.spare_entries * int(np.diff(self.part_ptr).max(initial=0))

    def facing(self, values: Floats) -> Self:
        return self._replace(parts=self.parts.facing(values))

    def paying(self, reward: Floats) -> Self:
        return self._replace(reward=floats(reward))

    def unpaid(self) -> Self:
        return self._replace(reward=floats(0 * self.reward), parts=self.parts.unpaid())

    def leading_to(self, successor: Indices) -> Self:
        return self._replace(parts=self.parts.leading_to(successor))

    def selected(self, choices: Integers) -> Self:
        pointer, parts = gather(self.part_ptr, choices)
        weight, reward = floats(self.weight[parts]), floats(self.reward[choices])
        return type(self)(pointer, weight, reward, self.parts.selected(parts))

    def prefetch(self, choice: int) -> None:
        self.parts.prefetch(self.part_ptr[choice])

    def backup(
        self, choice: int, state: int, values: Floats, discount: float
    ) -> tuple[float, float, float]:
        begin, end = unsigned(self.part_ptr[choice]), unsigned(self.part_ptr[choice + 1])
        total = self.reward[choice]
        size, error = abs(total), 0.0
        for part in range(begin, end):
            residual, part_error, _ = self.parts.backup(part, state, values, discount)
            total += self.weight[part] * residual
            size += self.weight[part] * abs(residual)
            error += self.weight[part] * part_error
        return total, 2.0 * error + (end - begin + 4.0) * (4.0 * ROUNDOFF) * size, 1.0

    def respond(
        self,
        choice: int,
        state: int,
        values: Floats,
        discount: float,
        successor: Indices,
        probability: Floats,
        at: int,
    ) -> int:
        for part in range(unsigned(self.part_ptr[choice]), unsigned(self.part_ptr[choice + 1])):
            end = self.parts.respond(part, state, values, discount, successor, probability, at)
            for entry in range(at, end):
                probability[entry] *= self.weight[part]
            at = end
        return at
