"""An order of a chain's states in which most of the probability flows forward.

States are placed from the back. One is ready when all its successors are placed, which sorts
whatever is acyclic (Kahn, 1962). If none is, the one with the least probability still unplaced goes
next, first come first served: a greedy feedback arc set, after Eades, Lin and Smyth (1993).
"""

import numpy as np

from certmdp.kernels.arrays import Flags, Indices, Integers, unsigned
from certmdp.kernels.chain import SparseChain
from certmdp.kernels.compiler import inlined, proposing_kernel

_GRADES = 8  # how finely the unplaced probability is told apart
_PLACED = -1


@proposing_kernel
def flows(chain: SparseChain) -> tuple[float, float]:
    """Return the probability that flows backward and forward, in all rows together."""
    backward = forward = 0.0
    for state in range(unsigned(len(chain.begin))):
        for entry in range(unsigned(chain.begin[state]), unsigned(chain.end[state])):
            target, mass = chain.successor[entry], chain.probability[entry]
            backward += mass * (target < state)
            forward += mass * (target > state)
    return backward, forward


@proposing_kernel
def order_by_flow(chain: SparseChain, order: Indices) -> None:
    """Fill in the order, in time linear in the entries."""
    begin, end, successor, probability = chain
    size = len(order)
    pointer = np.zeros(size + 1, np.uint32)
    for state in range(unsigned(size)):
        for entry in range(unsigned(begin[state]), unsigned(end[state])):
            if successor[entry] != state:
                pointer[successor[entry]] += 1
    for index in range(size):
        pointer[index + 1] += pointer[index]

    source, share = np.zeros(pointer[size], np.uint32), np.empty(pointer[size])
    waiting, unplaced = np.zeros(size, np.uint32), np.empty(size)
    grade, passed = np.zeros(size, np.int8), np.zeros(size, np.bool_)
    queues = np.empty((_GRADES, size), np.uint32)
    head, tail = np.zeros(_GRADES, np.uint32), np.zeros(_GRADES, np.uint32)
    for state in range(unsigned(size)):
        leaving = heaviest = 0.0
        for entry in range(unsigned(begin[state]), unsigned(end[state])):
            mass = probability[entry] * (successor[entry] != state)
            leaving += mass
            heaviest = max(heaviest, mass)
        scale = 1.0 / (leaving + 1e-300)
        for entry in range(unsigned(begin[state]), unsigned(end[state])):
            target = successor[entry]
            if target != state:
                pointer[target] -= 1
                source[pointer[target]], share[pointer[target]] = state, probability[entry] * scale
                waiting[state] += 1
        unplaced[state] = 1.0
        if waiting[state]:  # it joins a queue once about its heaviest entry's worth is placed
            grade[state] = _grade(1.0 - 0.9 * heaviest * scale) + 1
        else:
            queues[0, tail[0]] = state
            tail[0] += 1

    position, scanned = size, 0
    while position:
        best = 0
        while best < _GRADES and head[best] == tail[best]:
            best += 1
        if best < _GRADES:
            state = unsigned(queues[best, head[best]])
            head[best] += 1
            if grade[state] == _PLACED:
                continue
        else:
            while grade[scanned] == _PLACED:
                scanned += 1
            state = _downstream(chain, unsigned(scanned), grade, passed)
        position -= 1
        grade[state], order[position] = _PLACED, state
        for entry in range(unsigned(pointer[state]), unsigned(pointer[state + unsigned(1)])):
            earlier = source[entry]
            waiting[earlier] -= 1
            unplaced[earlier] -= share[entry]
            better = _grade(unplaced[earlier]) if waiting[earlier] else 0
            if better < grade[earlier]:
                grade[earlier], queues[better, tail[better]] = better, earlier
                tail[better] += 1


@inlined
def _grade(unplaced: float) -> int:
    return 1 + int((_GRADES - 1.1) * unplaced) if 0.0 <= unplaced <= 1.0 else 1


@inlined
def _downstream(chain: SparseChain, state: int, grade: Integers, passed: Flags) -> int:
    """Follow the heaviest unplaced entries to a cycle, where a new basin begins."""
    while not passed[state]:
        passed[state], heaviest, onward = True, -1.0, state
        for entry in range(unsigned(chain.begin[state]), unsigned(chain.end[state])):
            target, mass = unsigned(chain.successor[entry]), chain.probability[entry]
            if target != state and grade[target] != _PLACED and mass > heaviest:
                heaviest, onward = mass, target
        state = onward
    return state
