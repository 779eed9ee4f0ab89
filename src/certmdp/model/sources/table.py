"""A model from a table with one row per outcome."""

import os
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from certmdp.errors import InputError, did_you_mean
from certmdp.kernels.arrays import Flags, Floats, Integers, offsets
from certmdp.model.distributions import SUM_TOLERANCE, check_distributions
from certmdp.model.labels import MISSING, Label, LabelIndex
from certmdp.model.law import Law, law_of_outcomes
from certmdp.model.space import Space
from certmdp.model.uncertainty import Uncertainty
from certmdp.tables import Table, TableSource, read_table

_COLUMNS = ("state", "action", "next_state", "probability", "reward")
_LABELS, _NUMBERS = _COLUMNS[:3], _COLUMNS[3:]
_ENDS = {name: (f"{name}_low", f"{name}_high") for name in _NUMBERS}
START = "start_probability"
MOST_ROWS_KEPT_AS_TYPED = 100_000  # far more than exact arithmetic can solve


class _Quantity(NamedTuple):
    """A number in each row, or the ends of an interval, or both. Empty cells are NaN."""

    nominal: Floats
    low: Floats
    high: Floats


def read_model_table(
    source: TableSource, terminal: tuple[Label, ...], encoding: str
) -> tuple[Space, Law, dict[Label, float] | None]:
    """Return the space, the law, and the start distribution if the table gives one.

    States are numbered in order of their first row, and those with no rows come last.
    A row that holds only a state declares it terminal.
    """
    table = _read(source, encoding)
    state_column = table.labels("state")
    action_column, next_column = (table.labels(name, allow_empty=True) for name in _COLUMNS[1:3])
    probability, reward = (_quantity(table, name) for name in _NUMBERS)
    terminated = table.flags("terminated") if "terminated" in table else np.zeros(len(table), bool)
    defined = LabelIndex("state", ()).extended(state_column)
    states = defined.extended(next_column)
    actions = LabelIndex("action", ()).extended(action_column)
    state, successor = states.find_all(state_column), states.find_all(next_column)
    action = actions.find_all(action_column)

    empty = [
        action == MISSING,
        successor == MISSING,
        np.isnan(probability.low),
        np.isnan(reward.low),
    ]
    is_terminal = np.zeros(len(states), bool)
    is_terminal[_declared_terminal(table, state, np.array(empty))] = True
    is_terminal[[states.require(label, f"{table.name}, terminal") for label in terminal]] = True
    kept = np.flatnonzero(~is_terminal[state])
    undefined = (successor >= len(defined)) & ~is_terminal[successor] & ~terminated
    if undefined[kept].any():
        row = int(kept[undefined[kept].argmax()])
        label = states[successor[row]]
        raise InputError(
            f"{table.where(row)}: the next state {label!r} has no rows of its own."
            f"{did_you_mean(label, defined.labels)} Add its actions, or declare it terminal "
            "(terminal= or --terminal)."
        )

    space = Space.of_pairs(states, actions, state[kept], action[kept])
    sets = None
    if any(low in table for low, _ in _ENDS.values()):
        sets = (
            Uncertainty(
                low=probability.low,
                high=probability.high,
                reward_low=reward.low,
                reward_high=reward.high,
            )
            .selected(kept)
            .without_points()
        )
    choice = space.find_choices(state[kept], action[kept])
    if sets is None:
        _refuse_split_pair(table, kept, space, choice, probability.nominal[kept])
    law = law_of_outcomes(
        space,
        choice,
        successor[kept],
        probability.nominal[kept],
        reward.nominal[kept],
        terminated[kept],
        locate=lambda outcome: table.where(int(kept[outcome])),
        uncertainty=sets,
    )
    if len(table) <= MOST_ROWS_KEPT_AS_TYPED:
        names = [each for name in _NUMBERS for each in (*_ENDS[name], name) if each in table]
        typed = {key: value for name in names for key, value in table.typed_numbers(name).items()}
        law = replace(law, typed=typed)
    return space, law, _start(table, states, state) if START in table else None


def _refuse_split_pair(
    table: Table, rows: Integers, space: Space, choice: Integers, probability: Floats
) -> None:
    """A mistyped state or action splits one distribution in two. Name both parts."""
    sums = np.bincount(choice, probability)
    short = np.flatnonzero(sums < 1 - 2 * SUM_TOLERANCE)
    if not len(short):
        return
    one = short[np.argmin(np.bincount(choice)[short])]  # the typo is in the fewest rows
    state, action = space.state, space.action
    is_related = (state[short] == state[one]) != (action[short] == action[one])
    for other in short[is_related & (abs(sums[short] + sums[one] - 1) <= SUM_TOLERANCE)][:100]:
        index, code = (
            (space.actions, action) if state[other] == state[one] else (space.states, state)
        )
        if hint := did_you_mean(index[code[one]], [index[code[other]]]):
            here, there = (table.where(rows[np.argmax(choice == each)]) for each in (one, other))
            raise InputError(
                f"{here}: {space.describe(one)}: the probabilities sum to {sums[one]:.9g}, and "
                f"those of {space.describe(other)} make up the rest ({there}).{hint} Spell the "
                "two alike, or make each sum to 1."
            )


def _read(source: TableSource, encoding: str) -> Table:
    optional = ["terminated", START, *_ENDS["probability"], *_ENDS["reward"]]
    table = read_table(source, _LABELS, [*_NUMBERS, *optional], what="model", encoding=encoding)
    for name, (low, high) in _ENDS.items():
        if (low in table) != (high in table):
            raise InputError(f"{table.name} has only one of {low!r} and {high!r}. Add the other.")
        if name in table or low in table:
            continue
        if isinstance(source, str | os.PathLike) and not Path(source).is_file():  # a pipe is spent
            raise InputError(f"{table.name}: there is no column {name!r}. Add it, or rename one.")
        # Insisting on the columns finds the right sheet of a workbook, or says what is there.
        required = [each for each in _COLUMNS if f"{each}_low" not in table]
        optional += [each for each in _NUMBERS if each not in required]
        return read_table(source, required, optional, what="model", encoding=encoding)
    return table


def _quantity(table: Table, name: str) -> _Quantity:
    """A lone number is an interval of no width, and an interval of no width is a number."""
    number, low, high = (
        table.numbers(each, allow_empty=True) if each in table else np.full(len(table), np.nan)
        for each in (name, *_ENDS[name])
    )
    slack = SUM_TOLERANCE * (name == "probability")  # a row may be given before it is scaled
    for is_wrong, problem in [
        (np.isnan(low) != np.isnan(high), "has only one end. Give both, or neither"),
        (low > high, "is backward. Give the lower end first"),
        (
            (number < low - 2 * slack) | (number > high + 2 * slack),
            f"does not hold the {name} beside it. Widen it, or leave that cell empty",
        ),
    ]:
        if is_wrong.any():
            raise InputError(f"{table.where(is_wrong.argmax())}: the {name} interval {problem}.")
    low, high = (np.where(np.isnan(end), number, end) for end in (low, high))
    return _Quantity(np.where(low == high, low, number), low, high)


def _declared_terminal(table: Table, state: Integers, empty: Flags) -> Integers:
    """Return the states of the rows that hold nothing else. `empty` is by column, then by row."""
    is_bare = empty.all(axis=0)
    unfinished = empty.any(axis=0) & ~is_bare
    if unfinished.any():
        row = int(unfinished.argmax())
        raise InputError(
            f"{table.where(row)}, column {_COLUMNS[1 + int(empty[:, row].argmax())]!r}: the cell "
            "is empty. Fill it in, or remove the row."
        )
    declarations = np.flatnonzero(is_bare)
    has_actions = np.isin(state[declarations], state[~is_bare])
    if has_actions.any():
        raise InputError(
            f"{table.where(declarations[has_actions.argmax()])}: a row with only a state makes it "
            "terminal, but other rows give this state actions. Fill in the row, or remove it."
        )
    return state[declarations]


def _start(table: Table, states: LabelIndex, state: Integers) -> dict[Label, float] | None:
    """A state's start probability may stand in any of its rows, or in all."""
    cells = table.numbers(START, allow_empty=True)
    rows = np.flatnonzero(~np.isnan(cells))
    if not len(rows):
        return None
    given, first, which = np.unique(state[rows], return_index=True, return_inverse=True)
    weights = cells[rows[first]]
    differs = cells[rows] != weights[which]
    if differs.any():
        raise InputError(
            f"{table.where(rows[differs.argmax()])}: an earlier row gives this state another "
            f"{START}. Give each state one."
        )
    check_distributions(
        offsets([len(weights)]),
        weights,
        name_entry=lambda entry: f"{table.where(rows[first[entry]])}, column {START!r}",
        name_row=lambda _: f"{table.name}, column {START!r}",
    )
    return {states[each]: weight for each, weight in zip(given, weights.tolist(), strict=True)}
