"""One question put to a log, and the problems that it leads to."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from certmdp.kernels.arrays import Flags, Floats, Integers, offsets
from certmdp.kernels.rows import ROUNDOFF, Rows
from certmdp.model.objectives import Average, Discounted, Horizon, Objective, Reach
from certmdp.offline.cells import Grid
from certmdp.offline.evidence import Evidence
from certmdp.offline.sets import Sets
from certmdp.solvers.problem import Problem
from certmdp.solvers.reduction import mixed
from certmdp.solvers.stopping import Clock, Tolerance


@dataclass(frozen=True, eq=False)
class Setting:
    """Maximise `sign` times the objective. Values in this layer are those of that problem."""

    evidence: Evidence
    objective: Objective
    sign: float
    tolerance: Tolerance
    clock: Clock

    @cached_property
    def sets(self) -> Sets:
        return Sets(Grid(self.evidence), self.evidence.count)

    @cached_property
    def settled(self) -> Floats:
        """The value of each node where that is known, and 0 elsewhere."""
        return np.append(np.where(self.evidence.target, self.sign, 0.0), [0.0, 0.0])

    @cached_property
    def reward_range(self) -> tuple[float, float]:
        """A range for what any step pays, seen or not, and for what an ended episode does."""
        if not self.evidence.is_bounded:
            return -np.inf, np.inf
        return self.sets.overall_rewards(self.sign)

    @cached_property
    def value_range(self) -> tuple[float, float]:
        """A range for the value of every node, seen or not, under every policy."""
        objective, (least, greatest) = self.objective, self.reward_range
        if isinstance(objective, Reach):
            return min(self.sign, 0.0), max(self.sign, 0.0)
        steps = np.inf
        if isinstance(objective, Average):
            steps = 1.0
        elif isinstance(objective, Discounted):
            steps = 1 / (1 - objective.discount)
        else:
            least, greatest = min(least, 0.0), max(greatest, 0.0)
            steps = objective.steps if isinstance(objective, Horizon) else steps
        least, greatest = (end * steps if end and steps else 0.0 for end in (least, greatest))
        least, greatest = least - 4 * ROUNDOFF * abs(least), greatest + 4 * ROUNDOFF * abs(greatest)
        declared = self.evidence.known.return_range
        if declared is None or isinstance(objective, Average):
            return least, greatest
        ends = [self.sign * end for end in declared] + [0.0] * self.evidence.may_end
        return max(least, min(ends)), min(greatest, max(ends))

    def problem(
        self,
        rows: Rows,
        usable: Flags,
        discount: float,
        opaque: Flags | None = None,
        size: int | None = None,
    ) -> tuple[Problem, Integers]:
        """Return the problem with the usable choices, and the row that each of its choices is.

        The `opaque` states, like the node `elsewhere`, get only the last of the rows: the one of
        which nothing is known.
        """
        evidence, space = self.evidence, self.evidence.space
        size = evidence.n_nodes if size is None else size
        blank = np.zeros(space.n_states, bool) if opaque is None else opaque & ~evidence.stopped
        choices = np.flatnonzero(usable & ~(evidence.stopped | blank)[space.state])
        blanks = np.flatnonzero(np.append(blank, [False, True])[:size])
        owner = np.append(space.state[choices], blanks)
        origin = np.append(choices, np.full(len(blanks), len(rows.reward) - 1))[
            np.argsort(owner, kind="stable")
        ]
        state_ptr = offsets(np.bincount(owner, minlength=size))
        return Problem(state_ptr, rows.selected(origin), discount, self.settled[:size]), origin

    def following(
        self,
        rows: Rows,
        weight: Floats,
        discount: float,
        opaque: Flags | None = None,
        size: int | None = None,
    ) -> Problem:
        """Return the problem of evaluating the policy that plays each choice with this weight."""
        problem, origin = self.problem(rows, weight > 0, discount, opaque, size)
        return mixed(problem, np.append(weight, 1.0)[origin])
