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
    def owner(self) -> Integers:
        """The node of each choice, in the type that NumPy indexes fastest with."""
        return owners(self.edges.state_ptr).astype(np.int64)

    @cached_property
    def everything(self) -> Flags:
        """All choices."""
        return flags(np.ones(len(self.owner), bool))

    def having(self, choices: Flags) -> Flags:
        """Return the nodes that have one of these choices."""
        return self._count(choices) > 0

    def pick(self, policy: Indices, choices: Flags) -> None:
        """Make the policy play the first of these choices, at the nodes that have one."""
        listed = np.flatnonzero(choices)
        first = listed[np.diff(self.owner[listed], prepend=-1) != 0]
        policy[self.owner[first]] = first

    def played(self, policy: Indices) -> Flags:
        """Return the choices of a policy."""
        played, state_ptr = np.zeros(len(self.owner), bool), self.edges.state_ptr
        played[policy[state_ptr[:-1] < state_ptr[1:]]] = True
        return played

    def leaving(self, group: Integers, among: Flags) -> Flags:
        """Return those of the choices that can lead out of their node's group."""
        leaving = np.empty(len(self.owner), bool)
        kernels.mark_leaving(self.edges, np.array(group, np.int64), flags(among), leaving)
        return leaving

    def can_reach(self, seeds: Flags, allowed: Flags) -> Attractor:
        """Return the nodes from which some policy may reach the seeds."""
        return self._attract(seeds, allowed, np.ones(self.size, np.int64))

    def cannot_avoid(self, seeds: Flags, allowed: Flags) -> Attractor:
        """Return the nodes from which every policy may reach the seeds.

        Outside them, a node with no allowed choice counts as avoiding the seeds.
        """
        return self._attract(seeds, allowed, np.maximum(self._count(allowed), 1))

    def surely_reach(self, seeds: Flags, allowed: Flags) -> tuple[Attractor, Flags]:
        """Return the nodes from which some policy reaches the seeds with probability 1.

        Also return the allowed choices that keep that possible.
        """
        # Without pure self-loops, a long ladder of them is settled in one round and not many.
        useful = allowed & self._moving & ~seeds[self.owner]
        while True:
            hopeful = self.can_reach(seeds, useful)
            if hopeful.nodes.all():
                return hopeful, allowed
            doomed = self.cannot_avoid(~hopeful.nodes, useful)
            if not (doomed.entering & hopeful.nodes[self.owner]).any():
                allowed = allowed & hopeful.nodes[self.owner]
                return hopeful, allowed & ~self.leaving(hopeful.nodes.astype(np.int64), allowed)
            useful &= ~doomed.entering

    def components(self, allowed: Flags) -> Integers:
        """Number the strongly connected components so that no edge leads to a higher number."""
        return self._search(allowed)[0]

    def successors_first(self, allowed: Flags) -> Indices:
        """List the nodes so that only a few edges, all on cycles, lead to a later one."""
        return self._search(allowed)[1]

    def blocks(self, longest: int) -> Indices:
        """Cut the nodes, in either direction, into runs from which no edge leads to a later run.

        Return each run's first and last node, or nothing if a run would exceed the `longest`.
        """
        blocks, count = np.empty(2 * self.size, np.uint32), 0
        for backward in (False, True):
            count = count or kernels.split(self.edges, backward, longest, blocks)
        return blocks[: 2 * count]

    def end_components(self, allowed: Flags) -> EndComponents:
        """Return the maximal sets that a policy can stay in for ever, visiting every node."""
        internal = allowed.copy()
        component: Integers = np.arange(self.size)
        while internal.any() and (moving := internal & self._moving).any():
            # A node that cannot move on shares a component with no other.
            if (stuck := ~self.having(moving)).any():
                internal &= ~self.cannot_avoid(stuck, moving).entering
                if not (internal & self._moving).any():
                    break
            component = self.components(internal)
            if not component.any():
                return EndComponents(component, internal, 1)
            if not (leaving := self.leaving(component, internal)).any():
                break
            internal &= ~leaving
        inside = self.having(internal)
        numbers = np.cumsum(np.bincount(component[inside], minlength=self.size) > 0)
        component = np.where(inside, numbers[component] - 1, NO_COMPONENT)
        return EndComponents(component, internal, int(numbers[-1]))

    def closed_components(self, allowed: Flags) -> Integers:
        """Like `components`, with `NO_COMPONENT` for those that an allowed choice can leave."""
        component, is_open = self.components(allowed), np.zeros(self.size, bool)
        is_open[component[self.having(self.leaving(component, allowed))]] = True
        return np.where(is_open[component], NO_COMPONENT, component)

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
        played = self.played(policy)
        closed = self.closed_components(played)
        recurrent = np.flatnonzero((closed != NO_COMPONENT) & self.having(played))
        if preferred is not None:
            recurrent = recurrent[np.argsort(~preferred[recurrent], kind="stable")]
        anchors = recurrent[np.unique(component[recurrent], return_index=True)[1]]
        if len(anchors) < np.count_nonzero(np.bincount(closed[recurrent])):
            self.drain(policy, np.bincount(anchors, minlength=self.size) > 0)
        return anchors

    @cached_property
    def _moving(self) -> Flags:
        return self.leaving(np.arange(self.size), self.everything)

    @cached_property
    def _inflow(self) -> Inflow:
        pointer = np.zeros(self.size + 1, np.uint32)
        inflow = Inflow(pointer, np.empty(len(self.edges.successor), np.uint32))
        kernels.reverse(self.edges, inflow)
        return inflow

    def _count(self, choices: Flags) -> Integers:
        counts = np.zeros(self.size, np.int64)
        kernels.count_choices(self.owner, flags(choices), counts)
        return counts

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
