"""The one problem that every objective and kind of model is reduced to."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from certmdp.kernels.arrays import Flags, Floats, Indices, flags, floats, indices, offsets
from certmdp.kernels.graph import Edges
from certmdp.kernels.rows import PointRows, Rows
from certmdp.model.graph import Graph


@dataclass(frozen=True, eq=False)
class Problem:
    """Maximise the expected discounted reward, plus the fixed value of the terminal node reached.

    Node s has the choices from `state_ptr[s]` up to `state_ptr[s + 1]`, and is terminal if there
    are none. `initial` holds the fixed values, and a first guess at the others. If `policy` is
    given, each node may use that choice only.

    With discount 1, every node must be able to reach a terminal one, and a policy that never does
    must lose reward without bound, before it is handed to `bound`.
    """

    state_ptr: Indices
    rows: Rows
    discount: float
    initial: Floats
    policy: Indices | None = None

    @classmethod
    def of_rows(cls, rows: Rows, discount: float, values: Floats) -> Self:
        """Return terminal nodes with these values, and after them a node for each row."""
        # A value of their own would tempt nature to lead there.
        nodes = np.append(values, np.full(len(rows.reward), values[0]))
        return cls(offsets(np.arange(len(nodes)) >= len(values)), rows, discount, nodes)

    @property
    def size(self) -> int:
        return len(self.initial)

    @cached_property
    def is_terminal(self) -> Flags:
        return flags(self.state_ptr[:-1] == self.state_ptr[1:])

    @cached_property
    def choices(self) -> tuple[Indices, Indices]:
        """The first choice that each node may use, and the one after its last."""
        if self.policy is None:
            return self.state_ptr[:-1], self.state_ptr[1:]
        return self.policy, indices(self.policy + ~self.is_terminal)

    @cached_property
    def work(self) -> int:
        """About how many nanoseconds a sweep takes."""
        outcomes, n_choices = int(self.rows.choice_ptr[-1]), int(self.state_ptr[-1])
        work = (outcomes + 4 * n_choices) * (1 if isinstance(self.rows, PointRows) else 4)
        return work if self.policy is None else work * self.size // max(n_choices, self.size)

    @property
    def is_exact(self) -> bool:
        """Whether the numbers are fractions."""
        return self.initial.dtype == object

    @property
    def is_undiscounted(self) -> bool:
        """Whether it is the terminal nodes, and not the discount, that keep the values in check."""
        return self.discount == 1 or (self.discount > 1 - 1e-8 and bool(self.is_terminal.any()))

    @cached_property
    def graph(self) -> Graph:
        return Graph(Edges(self.state_ptr, self.rows.choice_ptr, self.rows.successor))

    def first_policy(self) -> Indices:
        """Return a new array with each node's first choice."""
        return np.array(self.choices[0])

    def whole_numbers(self, values: Floats) -> Floats:
        """Return whole or infinite values in this problem's kind of number."""
        if not self.is_exact:
            return values
        return np.array([int(x) if abs(x) < np.inf else x for x in values.tolist()], object)

    def in_doubles(self) -> Self:
        """Return the problem with any fractions rounded."""
        if not self.is_exact:
            return self
        assert isinstance(self.rows, PointRows)
        probability, reward, size = map(floats, self.rows[2:5])
        rows = self.rows._replace(probability=probability, reward=reward, reward_size=size)
        return type(self)(self.state_ptr, rows, float(self.discount), self.initial.astype(float))

    def leading_to(self, successor: Indices) -> Self:
        """Return the problem with each outcome's successor replaced."""
        return replace(self, rows=self.rows.leading_to(successor))

    def keeping(self, choices: Flags) -> Self:
        """Return the problem with these choices only."""
        kept = np.flatnonzero(choices)
        state_ptr = indices(np.searchsorted(kept, self.state_ptr))
        return replace(self, state_ptr=state_ptr, rows=self.rows.selected(kept))

    def following(self, policy: Indices) -> Self:
        """Return the problem of evaluating a policy."""
        return replace(self, policy=indices(np.array(policy)))

    def with_discount(self, discount: float) -> Self:
        """Return the problem with another discount, and the same `graph`."""
        problem = replace(self, discount=discount)
        vars(problem)["graph"] = self.graph
        return problem

    def with_bonus(self, bonus: Floats) -> Self:
        """Return the problem in which each step from node s pays `bonus[s]` more."""
        return replace(self, rows=self.rows.paying(self.rows.reward + bonus[self.graph.owner]))
