"""A smaller problem in which each end component is one node, and the way back from it.

Inside an end component a policy can get from any node to any other with probability 1. Where that
costs nothing, all its nodes are worth the same, and only the choices that leave it matter
(de Alfaro, 1997). Outcomes are redirected and never merged, so this adds no rounding.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from certmdp.kernels.arrays import Flags, Indices, Integers, indices
from certmdp.kernels.graph import group_by
from certmdp.model.graph import NO_COMPONENT, EndComponents
from certmdp.solvers.certificate import Certificate
from certmdp.solvers.problem import Problem


@dataclass(frozen=True, eq=False)
class Quotient:
    """Node s of `original` became `node[s]` of `problem`, whose choice c was `origin[c]`.

    Where staying for good is an option, it is a choice that leads to a terminal node of its own,
    worth 0. These are the last nodes, in the order of the components.
    """

    original: Problem
    components: EndComponents
    problem: Problem
    node: Integers
    origin: Integers

    @classmethod
    def of(
        cls, original: Problem, components: EndComponents, allowed: Flags, *, may_stay: bool
    ) -> Self:
        """Collapse the components. A node that keeps no allowed choice becomes terminal."""
        graph, (component, internal, count) = original.graph, components
        members = np.flatnonzero(component != NO_COMPONENT)
        head = np.arange(original.size)
        first_member = members[np.unique(component[members], return_index=True)[1]]
        head[members] = first_member[component[members]]
        # With successors first, one pass or one incomplete factor solves whatever is acyclic.
        order = graph.successors_first(allowed).astype(np.int64)
        heads = order[head[order] == order]
        number = np.empty(original.size, np.int64)
        number[heads] = np.arange(len(heads))
        node = number[head]

        kept = allowed & ~internal
        if may_stay:  # any internal choice can stand for staying
            some_internal = np.zeros(original.size, np.uint32)
            graph.pick(some_internal, internal)
            kept[some_internal[first_member]] = True
        initial = np.append(original.initial[heads], np.zeros(count * may_stay, np.int64))
        problem, origin = renumbered(original, node, np.flatnonzero(kept), initial)
        if may_stay:
            lengths = np.diff(problem.rows.choice_ptr)
            rest = np.repeat(len(heads) + component[graph.owner[origin]], lengths)
            successor = np.where(np.repeat(internal[origin], lengths), rest, problem.rows.successor)
            problem = problem.leading_to(indices(successor))
        return cls(original, components, problem, node, origin)

    def lift(self, certificate: Certificate, policy: Indices) -> Certificate:
        """Return the certificate for the original nodes. Terminal ones keep the given policy."""
        graph, policy = self.original.graph, policy.copy()
        chosen = self.origin[certificate.policy[~self.problem.is_terminal]]
        policy[graph.owner[chosen]] = chosen
        if self.components.size:
            deciding = np.zeros(graph.size, bool)
            deciding[graph.owner[chosen]] = True
            graph.can_reach(deciding, self.components.internal).steer(policy)
        return Certificate(certificate.lower[self.node], certificate.upper[self.node], policy)


def renumbered(
    problem: Problem, node: Integers, choices: Integers, initial: np.ndarray
) -> tuple[Problem, Integers]:
    """Return the problem with these choices only and new node numbers, and each choice's origin."""
    state_ptr, origin = np.zeros(len(initial) + 1, np.uint32), np.empty_like(choices)
    group_by(node[problem.graph.owner[choices]], choices, state_ptr, origin)
    rows = problem.rows.selected(origin)
    smaller = Problem(indices(state_ptr), rows, problem.discount, initial)
    return smaller.leading_to(indices(node).take(rows.successor)), origin
