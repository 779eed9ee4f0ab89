"""The Bellman operator, (Tv)(s) = max over choices of r + g * E[v(t)], for any kind of row.

State s may use the choices from `first[s]` up to `last[s]`. A state with none keeps its value.
"""

import numpy as np

from certmdp.kernels.arrays import Floats, Indices, signed, unsigned
from certmdp.kernels.compiler import inlined, row_kernel
from certmdp.kernels.rows import LOOKAHEAD, ROUNDOFF, Rows

_CHOICES_AHEAD = 48
_SLOWEST_PASS = 0.5  # how much of the last pass's movement the next may make, on average


@row_kernel
def sweep(
    begin: int,
    end: int,
    rows: Rows,
    first: Indices,
    last: Indices,
    discount: float,
    ceiling: Floats,
    rise: float,
    indifference: float,
    values: Floats,
    policy: Indices,
    low: Floats,
    high: Floats,
    noise: Floats,
) -> None:
    """Make `policy` greedy, and enclose the residuals: low <= T_policy v - v <= T v - v <= high.

    `noise` is the width that rounding alone, that of v included, leaves between the two. The policy
    changes only for a gain above that and the `indifference`.

    Unless `ceiling` is empty, no choice may be worth more than its entry plus `rise`. Choices that
    cannot be the best by that are skipped, and the entries of the others are renewed.
    """
    remembers = len(ceiling) > 0
    for state in range(unsigned(begin), unsigned(end)):
        least, beyond = unsigned(first[state]), unsigned(last[state])
        if least == beyond:
            low[state] = high[state] = noise[state] = 0.0
            continue
        if remembers and state + unsigned(LOOKAHEAD) < unsigned(end):
            rows.prefetch(policy[state + unsigned(LOOKAHEAD)])
        current = greedy = unsigned(policy[state])
        level = values[state] - rise
        # The current choice goes first, since it is likely best and so sets a high bar.
        residual, error, _ = rows.backup(current, state, values, discount)
        best = kept = residual - error
        best_error = kept_error = error
        most, bar = residual + error, best - error + level
        if remembers:
            ceiling[current] = _ceiling(residual, error, level)
        for choice in range(least, beyond):
            if choice == current or (remembers and ceiling[choice] < bar):
                continue
            _read_ahead(rows, choice)
            residual, error, _ = rows.backup(choice, state, values, discount)
            most = residual + error if residual + error > most else most
            if remembers:
                ceiling[choice] = _ceiling(residual, error, level)
            if residual - error > best:
                best, best_error, greedy = residual - error, error, choice
                bar = best - error + level
        grain = 2.0 * ROUNDOFF * abs(values[state])
        # Switching for a gain that rounding could explain would never end.
        if best > kept + 2.0 * kept_error + grain + indifference:
            policy[state], kept, kept_error = greedy, best, best_error
        low[state], high[state], noise[state] = kept, most, 2.0 * kept_error + grain


@inlined
def _ceiling(residual: float, error: float, level: float) -> float:
    return residual + 2.0 * error + level  # the second error covers the rounding of these sums


@inlined
def _read_ahead(rows: Rows, choice: int) -> None:
    """The processor loses track of the stream of rows among the scattered reads of values."""
    rows.prefetch(min(choice + unsigned(_CHOICES_AHEAD), unsigned(len(rows.reward) - 1)))


@row_kernel
def best_choices(first: Indices, last: Indices, worth: Floats, policy: Indices) -> None:
    """Make the policy play the first choice of the greatest worth."""
    for state in range(len(policy)):
        best, most = unsigned(first[state]), -np.inf
        for choice in range(unsigned(first[state]), unsigned(last[state])):
            best = choice if worth[choice] > most else best
            most = worth[choice] if worth[choice] > most else most
        policy[state] = best


@row_kernel
def relax(
    rows: Rows,
    first: Indices,
    last: Indices,
    discount: float,
    bonus: Floats,
    blocks: Indices,
    rtol: float,
    atol: float,
    values: Floats,
) -> None:
    """Make greedy Gauss-Seidel passes over `values`, with self-loops solved out.

    Block b runs from state `blocks[2b]` to `blocks[2b + 1]`, both included, in either direction. It
    gets passes until no value moves by more than `atol + rtol * abs(value)`, while that is quick.
    """
    for block in range(len(blocks) // 2):
        start, stop = signed(blocks[2 * block]), signed(blocks[2 * block + 1])
        direction, pace = 1 if start <= stop else -1, np.inf
        while True:
            moved, is_settled = 0.0, True
            for count in range(abs(stop - start) + 1):
                state, best = unsigned(start + direction * count), -np.inf
                for choice in range(unsigned(first[state]), unsigned(last[state])):
                    residual, _, leaving = rows.backup(choice, state, values, discount)
                    step = residual + bonus[state]
                    if leaving < 1.0 - 1e-14:
                        escape = 1.0 - discount + discount * leaving
                        step = step / escape if escape > 0.0 else -np.inf
                    best = step if step > best else best
                if best > -np.inf:
                    values[state] += best
                    moved += abs(best)
                    is_settled &= abs(best) <= atol + rtol * abs(values[state])
            if start == stop or is_settled or not moved < pace:
                break
            pace = _SLOWEST_PASS * (2.0 * moved if pace == np.inf else pace)


@row_kernel
def responses(
    rows: Rows, discount: float, values: Floats, successor: Indices, probability: Floats
) -> None:
    """Write nature's distribution for every choice. No row may have unlisted outcomes."""
    at = 0
    for choice in range(len(rows.reward)):
        at = rows.respond(
            unsigned(choice), unsigned(0), values, discount, successor, probability, at
        )


@row_kernel
def advantages(
    begin: int,
    end: int,
    rows: Rows,
    first: Indices,
    last: Indices,
    discount: float,
    values: Floats,
    advantage: Floats,
) -> None:
    """Write the residual of every choice."""
    for state in range(unsigned(begin), unsigned(end)):
        for choice in range(unsigned(first[state]), unsigned(last[state])):
            advantage[choice] = rows.backup(choice, state, values, discount)[0]
