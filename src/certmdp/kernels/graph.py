"""Searches on the support graph of a model, over a chosen subset of its choices."""

from typing import NamedTuple

import numpy as np

from certmdp.kernels.arrays import Flags, Indices, Integers, signed, unsigned
from certmdp.kernels.compiler import kernel

_DONE = 2**32 - 1


class Edges(NamedTuple):
    """Nodes, their choices, and the successors of those."""

    state_ptr: Indices
    choice_ptr: Indices
    successor: Indices


class Inflow(NamedTuple):
    """The choices that can enter node t are `choice[pointer[t]:pointer[t + 1]]`."""

    pointer: Indices
    choice: Indices


@kernel
def reverse(edges: Edges, inflow: Inflow) -> None:
    """Fill in the inflow by a counting sort. Its pointer must start as zeros."""
    (_, choice_ptr, successor), (pointer, source) = edges, inflow
    one = unsigned(1)
    for outcome in range(unsigned(len(successor))):
        pointer[successor[outcome]] += 1
    for node in range(one, unsigned(len(pointer))):
        pointer[node] += pointer[node - one]
    for count in range(one, unsigned(len(choice_ptr))):
        choice = unsigned(len(choice_ptr) - 1) - count
        for outcome in range(unsigned(choice_ptr[choice]), unsigned(choice_ptr[choice + one])):
            target = successor[outcome]
            pointer[target] -= 1
            source[pointer[target]] = choice


@kernel
def group_by(key: Integers, items: Integers, pointer: Indices, grouped: Integers) -> None:
    """Sort the items by key, by counting. The `pointer` to the groups must start as zeros."""
    for index in range(len(key)):
        pointer[unsigned(key[index])] += 1
    for group in range(len(pointer) - 1):
        pointer[group + 1] += pointer[group]
    for count in range(len(key)):
        index = unsigned(len(key) - 1 - count)
        pointer[unsigned(key[index])] -= 1
        grouped[pointer[unsigned(key[index])]] = items[index]


@kernel
def attract(
    inflow: Inflow, owner: Integers, needed: Integers, unhit: Flags, via: Indices, distance: Indices
) -> None:
    """Grow a set backward from the nodes with `needed` 0, breadth first.

    A choice that can enter the set is cleared from `unhit`, and lowers its owner's `needed`. The
    owner joins when that reaches 0. `via` records the choice that made it, `distance` its layer.
    """
    queue = np.empty(len(needed), np.uint32)
    head = tail = unsigned(0)
    pointer, one = inflow.pointer, unsigned(1)
    for node in range(len(needed)):
        if needed[node] == 0:
            queue[tail] = node
            tail += one
    while head < tail:
        target = unsigned(queue[head])
        head += one
        for entry in range(unsigned(pointer[target]), unsigned(pointer[target + one])):
            choice = inflow.choice[entry]
            if unhit[choice]:
                unhit[choice] = False
                source = unsigned(owner[choice])
                needed[source] -= 1
                if needed[source] == 0:
                    via[source], queue[tail] = choice, source
                    distance[source] = distance[target] + 1
                    tail += one


@kernel
def mark_leaving(edges: Edges, group: Integers, among: Flags, leaving: Flags) -> None:
    """Mark the choices `among` these that can lead out of their owner's group."""
    state_ptr, choice_ptr, successor = edges
    one = unsigned(1)
    for node in range(unsigned(len(group))):
        for choice in range(unsigned(state_ptr[node]), unsigned(state_ptr[node + one])):
            outcome, end, leaves = unsigned(choice_ptr[choice]), choice_ptr[choice + one], False
            while among[choice] and outcome < end and not leaves:
                leaves = group[successor[outcome]] != group[node]
                outcome += one
            leaving[choice] = leaves


@kernel
def count_choices(owner: Integers, choices: Flags, counts: Integers) -> None:
    """Add up how many of these choices each node has."""
    for choice in range(len(owner)):
        counts[unsigned(owner[choice])] += choices[choice]


@kernel
def number_components(edges: Edges, allowed: Flags, component: Integers, order: Indices) -> None:
    """Number the strongly connected components so that edges never lead to a higher number.

    `order` lists the nodes by component, and within one so that few edges lead to a later node.
    Tarjan (1972) as arranged by Pearce (2016), without recursion.
    """
    state_ptr, choice_ptr, successor = edges
    size, one = unsigned(len(component)), unsigned(1)
    lowest = np.zeros(size, np.uint32)  # 0 until a node is met, and `_DONE` once it is numbered
    path, rank = np.empty(size, np.uint32), np.empty(size, np.uint32)
    choice_at, outcome_at = np.empty(size, np.uint32), np.empty(size, np.uint32)
    waiting = np.empty(size, np.uint32)
    visited = depth = n_waiting = listed = count = unsigned(0)
    for root in range(size):
        node, is_new = root, lowest[root] == 0
        choice = outcome = unsigned(0)
        while is_new or depth:
            if is_new:
                visited += one
                rank[depth] = lowest[node] = visited
                choice = unsigned(state_ptr[node])
                outcome = unsigned(choice_ptr[choice])
            else:  # the edge that was followed is met again
                depth -= one
                node, choice = unsigned(path[depth]), unsigned(choice_at[depth])
                outcome = unsigned(outcome_at[depth])
            least, is_new = lowest[node], False
            while choice < state_ptr[node + one] and not is_new:
                if least == 1 and visited == size:  # no other edge can tell anything new
                    break
                if outcome == choice_ptr[choice + one] or not allowed[choice]:
                    choice += one
                    outcome = unsigned(choice_ptr[choice])
                elif lowest[successor[outcome]]:
                    least = min(least, lowest[successor[outcome]])
                    outcome += one
                else:
                    is_new = True
            lowest[node] = least
            if is_new:
                path[depth], choice_at[depth], outcome_at[depth] = node, choice, outcome
                node, depth = unsigned(successor[outcome]), depth + one
                continue
            waiting[n_waiting] = node
            n_waiting += one
            if least == rank[depth]:
                beyond = n_waiting
                while n_waiting and lowest[waiting[n_waiting - one]] >= least:
                    n_waiting -= one
                for index in range(n_waiting, beyond):
                    member = order[listed] = waiting[index]
                    component[member], lowest[member] = count, _DONE
                    listed += one
                count += one


@kernel
def split(edges: Edges, backward: bool, longest: int, blocks: Indices) -> int:
    """Cut the nodes into runs, as finely as no edge leads to a later run. Return their number.

    Run b goes from node `blocks[2b]` to `blocks[2b + 1]`. Give up at a run beyond the `longest`.
    """
    state_ptr, choice_ptr, successor = edges
    size = len(state_ptr) - 1
    origin, direction = (size - 1, -1) if backward else (0, 1)
    count = start = furthest = 0
    for step in range(size):
        node = origin + direction * step
        first, last = choice_ptr[state_ptr[node]], choice_ptr[state_ptr[node + 1]]
        for outcome in range(unsigned(first), unsigned(last)):
            furthest = max(furthest, direction * (signed(successor[outcome]) - origin))
        if furthest - start >= longest:
            return 0
        if furthest <= step:
            blocks[2 * count], blocks[2 * count + 1] = origin + direction * start, node
            count, start = count + 1, step + 1
    return count
