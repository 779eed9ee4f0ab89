"""What the support graph alone decides: reachability, components and end components.

Sets of nodes and of choices are boolean arrays. Sources: de Alfaro (1997); Baier and Katoen
(2008), section 10.6.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from certmdp.kernels import graph as kernels
from certmdp.kernels.arrays import Flags, Indices, Integers, flags, owners
from certmdp.kernels.graph import Edges, Inflow

NO_COMPONENT = -1


class Attractor(NamedTuple):
    """Some `nodes`, and the allowed choices that can enter them: the `entering` ones.

    For each node that was `added` to the seeds, `via` is a choice that may lower its `distance`.
    """

    nodes: Flags
    added: Flags
    via: Indices
    distance: Indices
    entering: Flags

    def steer(self, policy: Indices) -> None:
        """Make the policy head for the seeds."""
        np.copyto(policy, self.via, where=self.added)


class EndComponents(NamedTuple):
    """The `component` of each node, or `NO_COMPONENT`, and the choices `internal` to them."""

    component: Integers
    internal: Flags
    size: int


@dataclass(frozen=True, eq=False)
class Graph:
    """Nodes with choices, each of which may lead to any of its successors."""

    edges: Edges

    @property
    def size(self) -> int:
        return len(self.edges.state_ptr) - 1

    @cached_property
    def owner(self) -> Indices:
        """The node of each choice."""
        return owners(self.edges.state_ptr)

    @cached_property
    def everything(self) -> Flags:
        """All choices."""
        return flags(np.ones(len(self.owner), bool))

    def having(self, choices: Flags) -> Flags:
        """Return the nodes that have one of these choices."""
        nodes = np.zeros(self.size, bool)
        nodes[self.owner[choices]] = True
        return nodes

    def pick(self, policy: Indices, choices: Flags) -> None:
        """Make the policy play the first of these choices, at the nodes that have one."""
        listed = np.flatnonzero(choices)
        first = listed[np.diff(self.owner[listed], prepend=-1) != 0]
        policy[self.owner[first]] = first

    def played(self, policy: Indices) -> Flags:
        """Return the choices of a policy."""
        return np.asarray(policy[self.owner] == np.arange(len(self.owner)))

    def leaving(self, group: Integers) -> Flags:
        """Return the choices that can lead out of their node's group."""
        leaving = np.empty(len(self.owner), bool)
        kernels.mark_leaving(self.edges, np.array(group, np.int64), leaving)
        return leaving

    def can_reach(self, seeds: Flags, allowed: Flags) -> Attractor:
        """Return the nodes from which some policy may reach the seeds."""
        return self._attract(seeds, allowed, np.ones(self.size, np.int64))

    def cannot_avoid(self, seeds: Flags, allowed: Flags) -> Attractor:
        """Return the nodes from which every policy may reach the seeds.

        Outside them, a node with no allowed choice counts as avoiding the seeds.
        """
        choices = np.bincount(self.owner[allowed], minlength=self.size)
        return self._attract(seeds, allowed, np.maximum(choices, 1))

    def surely_reach(self, seeds: Flags, allowed: Flags) -> tuple[Attractor, Flags]:
        """Return the nodes from which some policy reaches the seeds with probability 1.

        Also return the allowed choices that keep that possible.
        """
        # Without pure self-loops, a long ladder of them is settled in one round and not many.
        useful = allowed & self._moving & ~seeds[self.owner]
        while True:
            hopeful = self.can_reach(seeds, useful)
            doomed = self.cannot_avoid(~hopeful.nodes, useful)
            if not (doomed.entering & hopeful.nodes[self.owner]).any():
                return hopeful, allowed & hopeful.nodes[self.owner] & ~self.leaving(
                    hopeful.nodes.astype(np.int64)
                )
            useful &= ~doomed.entering

    def components(self, allowed: Flags) -> Integers:
        """Number the strongly connected components so that no edge leads to a higher number."""
        return self._search(allowed)[0]

    def successors_first(self, allowed: Flags) -> Indices:
        """List the nodes so that only a few edges, all on cycles, lead to a later one."""
        return self._search(allowed)[1]

    @cached_property
    def blocks(self) -> Indices:
        """The first and last nodes of the shortest runs from which no edge leads to a later run."""
        blocks = np.empty(2 * self.size, np.uint32)
        return blocks[: 2 * kernels.split(self.edges, blocks)]

    def end_components(self, allowed: Flags) -> EndComponents:
        """Return the maximal sets that a policy can stay in for ever, visiting every node."""
        internal = allowed.copy()
        while True:
            # A node that cannot move on shares a component with no other.
            moving = internal & self._moving
            internal &= ~self.cannot_avoid(~self.having(moving), moving).entering
            component = self.components(internal)
            leaving = internal & self.leaving(component)
            if not leaving.any():
                break
            internal &= ~leaving
        inside = self.having(internal)
        numbers = np.cumsum(np.bincount(component[inside], minlength=self.size) > 0)
        component = np.where(inside, numbers[component] - 1, NO_COMPONENT)
        return EndComponents(component, internal, int(numbers[-1]))

    def drain(self, policy: Indices, seeds: Flags) -> None:
        """Change the policy where it cannot reach the seeds, and another choice helps."""
        arriving = self.can_reach(seeds, self.played(policy)).nodes
        if not arriving.all():
            self.can_reach(arriving, self.everything).steer(policy)

    def make_unichain(
        self, policy: Indices, component: Integers, preferred: Flags | None = None
    ) -> Integers:
        """Keep one closed class of the policy in each component, and lead every node to it.

        The components must be end components that cover the graph. A class with a `preferred` node
        goes first. Return one node of each class that is kept.
        """
        recurrent = np.flatnonzero(self.end_components(self.played(policy)).component >= 0)
        if preferred is not None:
            recurrent = recurrent[np.argsort(~preferred[recurrent], kind="stable")]
        anchors = recurrent[np.unique(component[recurrent], return_index=True)[1]]
        self.drain(policy, np.bincount(anchors, minlength=self.size) > 0)
        return anchors

    @cached_property
    def _moving(self) -> Flags:
        return self.leaving(np.arange(self.size))

    @cached_property
    def _inflow(self) -> Inflow:
        pointer = np.zeros(self.size + 1, np.uint32)
        inflow = Inflow(pointer, np.empty(len(self.edges.successor), np.uint32))
        kernels.reverse(self.edges, inflow)
        return inflow

    def _search(self, allowed: Flags) -> tuple[Integers, Indices]:
        component, order = np.empty(self.size, np.int64), np.empty(self.size, np.uint32)
        kernels.number_components(self.edges, flags(allowed), component, order)
        return component, order

    def _attract(self, seeds: Flags, allowed: Flags, needed: Integers) -> Attractor:
        needed[seeds] = 0
        unhit, (via, distance) = allowed.copy(), np.zeros((2, self.size), np.uint32)
        if seeds.any():
            kernels.attract(self._inflow, self.owner, needed, unhit, via, distance)
        nodes = needed <= 0
        return Attractor(nodes, nodes & ~seeds, via, distance, allowed & ~unhit)
