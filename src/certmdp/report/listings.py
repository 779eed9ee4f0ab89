"""Policies as short tables. Only the rows that are shown become text, so size costs little."""

from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from certmdp.model.labels import label_text
from certmdp.model.policy import AnyPolicy, Policy, StagedPolicy
from certmdp.model.solution import Bounds, Solution
from certmdp.report.blocks import Facts, Listing
from certmdp.report.kinds import is_learned
from certmdp.report.numbers import MOST_DIGITS, format_bounds
from certmdp.report.text import counted, short

if TYPE_CHECKING:
    from certmdp.offline.learned import Learned

_ROWS_OF_A_LONG_TABLE = 20
_MOST_ACTIONS, _MOST_STATES = 6, 6


def policy_listing(policy: AnyPolicy, most: int) -> Listing:
    """Return the whole policy if it has at most so many rows, and else its first few."""
    return _listing(policy, *_first_decisions(policy, most))


def solution_listing(solution: Solution, most: int, most_digits: int = MOST_DIGITS) -> Listing:
    """Return `policy_listing`, with each state's bounds and whatever else is reported for it."""
    shown, total = _first_decisions(solution.policy, most)
    position = shown["position"].to_numpy()
    columns = {name: column[position].tolist() for name, column in solution.columns().items()}
    bounds = list(map(Bounds, *(columns[name] for name in Bounds._fields)))
    texts = np.array([format_bounds(each, most_digits) for each in bounds], str).reshape(-1, 3).T
    shown = shown.with_columns(**{name: pl.Series(column) for name, column in columns.items()})
    shown = shown.with_columns(map(pl.Series, Bounds._fields, texts))
    if is_learned(solution):
        shown = shown.rename({"value": "estimate"})
    return _listing(solution.policy, shown, total)._replace(bounds=bounds)


def thin_listing(learned: "Learned", fewer_than: int, most: int) -> Listing:
    """Return the states where the policy's action was seldom seen, the fewest samples first."""
    # Where the bounds meet, as in a target, no sample is needed.
    is_open = ~learned.policy.space.is_terminal & (learned.lower != learned.upper)
    thin = np.flatnonzero(is_open & (learned.samples < fewer_than))
    first = thin[np.argsort(learned.samples[thin], kind="stable")[:most]]
    shown = pl.DataFrame({"position": first, "samples": learned.columns()["samples"][first]})
    return _listing(learned.policy, shown, len(thin))


def switch_listing(policy: StagedPolicy, most: int) -> Listing:
    """Return the first changes of a policy over a horizon."""
    step, state, choice = (column[:most] for column in policy.switches)
    action = policy.space.actions.column("action", policy.space.action[choice])
    shown = pl.DataFrame({"position": state, "from step": step, "action": action})
    return _listing(policy, shown, len(policy.switches.step))


def states_by_action(policy: Policy) -> Facts:
    """Return the commonest actions, each with the first few states that take it."""
    space = policy.space
    active = np.flatnonzero(~space.is_terminal)
    action = space.action[policy.choice[active]]
    played, first, counts = np.unique(action, return_index=True, return_counts=True)
    order = np.lexsort((first, -counts))
    facts: Facts = {}
    for each in sorted(order[:_MOST_ACTIONS], key=first.__getitem__):
        states = active[action == played[each]]
        named = ", ".join(short(label_text(space.states[state])) for state in states[:_MOST_STATES])
        more = f" and {len(states) - _MOST_STATES:,} more" * (len(states) > _MOST_STATES)
        name = short(space.actions[played[each]])
        facts.setdefault(name, []).append(f"in state{'s' * (len(states) > 1)} {named}{more}")
    if len(rest := order[_MOST_ACTIONS:]):
        facts[counted(len(rest), "other action")] = [f"in {counted(counts[rest].sum(), 'state')}"]
    return facts


def _first_decisions(policy: AnyPolicy, most: int) -> tuple[pl.DataFrame, int]:
    rows = policy.decisions()
    return rows if len(rows) <= most else rows.head(min(most, _ROWS_OF_A_LONG_TABLE)), len(rows)


def _listing(policy: AnyPolicy, shown: pl.DataFrame, total: int) -> Listing:
    labels = [label_text(policy.space.states[position]) for position in shown["position"]]
    frame = shown.drop("position").insert_column(0, pl.Series("state", labels, pl.String))
    return Listing.of(frame, len(frame))._replace(total=total)
