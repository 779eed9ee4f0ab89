"""The tables that `Known` names, read and laid over one space of states and actions."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from certmdp.errors import InputError, did_you_mean
from certmdp.kernels.arrays import Flags, Floats, Integers, indices, offsets
from certmdp.model.distributions import check_distributions, check_rewards
from certmdp.model.labels import MISSING, Label, LabelIndex, labels_in
from certmdp.model.sources.policy import PolicySource, named_pairs
from certmdp.model.space import Space
from certmdp.offline.known import Known
from certmdp.offline.log import Log
from certmdp.tables import TableSource
from certmdp.tables.roles import Roles

MOST_STATES = 10**6  # assumed, where no states are listed and max_states is not given
MOST_ACTIONS = 10**3

_OUTCOMES = {
    "choice": pl.Int64,
    "next_state": pl.Int64,
    "terminated": pl.Boolean,  # null if the table does not say
    "probability": pl.Float64,  # NaN unless known; so is the reward
    "reward": pl.Float64,
    "group": pl.Int64,  # null unless tied; so is the value of the shared variable
    "shared": pl.Int64,
}


@dataclass(frozen=True, eq=False)
class Declarations:
    """`space` has the `listed` states first, and then any that the log only ends episodes in.

    `listed` is None if no table lists the pairs: the space then holds those that were named.
    `terminal` marks the states known to be. `fixed_reward` is NaN where a choice's is not known.
    `outcomes` has all that can follow the choices it names, sorted by choice.
    """

    space: Space
    listed: int | None
    source: str
    terminal: Flags
    fixed_reward: Floats
    outcomes: pl.DataFrame

    def stray(self, label: Label, role: str, where: str) -> InputError:
        """Return the refusal of a state that the table of pairs lacks."""
        return InputError(
            f"{where}: the {role} {label!r} is not in {self.source}."
            f"{did_you_mean(label, self.space.states.labels[: self.listed])} Add its pairs there, "
            "or declare it terminal (terminal= or --terminal)."
        )


class _Listing:
    """A table with a state and an action in each row. Its headers may be the log's own."""

    def __init__(self, source: TableSource, what: str, log: Log, known: Known) -> None:
        required = ["state", "action", *["next_state"] * (what != "pairs")]
        required += ["outcome"] * (what == "tied")
        optional = ["reward", *["probability", "terminated", "group"] * (what != "pairs")]
        self._roles = roles = Roles(
            source, required, optional, log.headers, what=what, encoding=known.encoding
        )
        self.table = roles.table
        self.state, self.action = roles.labels("state"), roles.labels("action")
        self.next_state = self.state[:0] if what == "pairs" else roles.labels("next_state")

    def numbers(self, role: str) -> Floats:
        if not (columns := self._roles.columns(role)):
            return np.full(len(self.table), np.nan)
        return self.table.numbers(*columns, allow_empty=True)

    def rewards(self, known: Known) -> Floats:
        reward = self.numbers("reward")
        check_rewards(np.nan_to_num(reward), self.table.where)
        least, greatest = known.reward_range or (-np.inf, np.inf)
        if (outside := (reward < least) | (reward > greatest)).any():
            raise InputError(
                f"{self.table.where(outside.argmax())}: the reward {reward[outside.argmax()]} is "
                f"outside the declared range [{least}, {greatest}]. Correct one of them."
            )
        return reward

    def choices(self, declared: Declarations) -> tuple[Integers, Integers]:
        """Return the rows that are not about terminal states, and their choices."""
        space = declared.space
        state = self.find(self.state, "state", declared)
        rows = np.flatnonzero(~declared.terminal[state])
        choice = space.find_choices(state[rows], space.actions.find_all(self.action)[rows])
        if (choice == MISSING).any():
            row = int(rows[choice.argmin()])
            raise space.lacks(state[row], self.action[row], self.table.where(row))
        return rows, choice

    def find(self, labels: pl.Series, role: str, declared: Declarations) -> Integers:
        state = declared.space.states.find_all(labels)
        if (state == MISSING).any():
            row = int(state.argmin())
            (label,) = labels_in(labels[row : row + 1])
            raise declared.stray(label, role, self.table.where(row))
        return state


def read_declarations(
    log: Log, known: Known, policy: PolicySource | None = None, simulated: Space | None = None
) -> Declarations:
    """Read the tables, and lay them over the pairs that exist.

    Those are the ones in the table of pairs; else a simulator's; else all that are named, by the
    `policy` to be evaluated too. A simulator's labels are kept, in its order, and not their text.
    """
    listings = {
        what: _Listing(source, what, log, known)
        for what in ("pairs", "support", "tied")
        if (source := getattr(known, what)) is not None
    }
    pairs = listings.pop("pairs", None)
    if pairs:
        space, source = _listed_space(pairs, known, simulated), pairs.table.name
    elif simulated:
        states, actions = simulated.states.extended(known.terminal), simulated.actions
        space = _space(states, actions, simulated.state, simulated.action, known)
        source = "The simulator"
    else:
        space, source = _named_space(log, known, [*listings.values()], policy), "the log"
    listed = space.n_states if pairs or simulated else None
    ending = log.counts.filter("terminated", pl.col("next_state") != MISSING)["next_state"]
    states = space.states.extended(log.states[code] for code in ending.unique().sort())
    state_ptr = np.pad(space.state_ptr, (0, len(states) - space.n_states), mode="edge")
    space = replace(space, states=states, state_ptr=indices(state_ptr))
    # Without a list, a state that merely ended an episode may have actions all the same.
    terminal = np.isin(np.arange(len(states)), [*map(states.find, known.terminal)])
    declared = Declarations(
        space,
        listed,
        source,
        space.is_terminal if listed else terminal,
        np.full(space.n_choices, np.nan),
        pl.DataFrame(schema=_OUTCOMES),
    )
    if pairs:
        declared = replace(declared, fixed_reward=_fixed_rewards(pairs, declared, known))
    for listing in listings.values():
        outcomes = pl.concat([declared.outcomes, _outcomes(listing, declared, known)])
        declared = replace(declared, outcomes=outcomes.sort("choice", maintain_order=True))
    return declared


def _listed_space(pairs: _Listing, known: Known, simulated: Space | None) -> Space:
    states, actions = LabelIndex("state", ()), LabelIndex("action", ())
    if simulated:
        states, actions = simulated.states, simulated.actions
    states = states.extended(pairs.state).extended(known.terminal)
    actions = actions.extended(pairs.action)
    return _space(
        states, actions, states.find_all(pairs.state), actions.find_all(pairs.action), known
    )


def _named_space(
    log: Log, known: Known, listings: list[_Listing], policy: PolicySource | None
) -> Space:
    """Return the pairs that are named. A state reached but never left gets the commonest action."""
    states, actions, steps = log.states.extended(known.terminal), log.actions, log.counts
    for listing in listings:
        states = states.extended(listing.state).extended(listing.next_state)
        actions = actions.extended(listing.action)
    policies = [each for each in (known.baseline, policy) if each is not None]
    played = [
        pair
        for each in policies
        for pair in named_pairs(each, known.encoding, log.headers)
        if pair[1] is not None
    ]
    states = states.extended(state for state, _ in played)
    actions = actions.extended(action for _, action in played)
    most = known.max_states or MOST_STATES
    if len(states) > most or len(actions) > MOST_ACTIONS:
        raise InputError(
            f"{log.name} has {len(states):,} states and {len(actions):,} actions, where at most "
            f"{most:,} and {MOST_ACTIONS:,} were assumed. Raise max_states, or list the pairs."
        )
    state = np.concatenate([steps["state"], *(states.find_all(each.state) for each in listings)])
    action = np.concatenate(
        [steps["action"], *(actions.find_all(each.action) for each in listings)]
    )
    numbered = np.array([(states.find(s), actions.find(a)) for s, a in played], np.int64).reshape(
        -1, 2
    )
    state, action = np.append(state, numbered[:, 0]), np.append(action, numbered[:, 1])
    entered = [steps.filter(~pl.col("terminated"))["next_state"], log.starts["state"]]
    reached = np.concatenate([*entered, *(states.find_all(each.next_state) for each in listings)])
    unexplored = np.setdiff1d(reached, np.append(state, MISSING))
    commonest = np.full(len(unexplored), np.bincount(steps["action"], steps["count"]).argmax())
    return _space(
        states, actions, np.append(state, unexplored), np.append(action, commonest), known
    )


def _space(
    states: LabelIndex, actions: LabelIndex, state: Integers, action: Integers, known: Known
) -> Space:
    kept = ~np.isin(state, [*map(states.find, known.terminal)])
    if not kept.any():
        raise InputError("Every state with an action is declared terminal. Declare fewer.")
    return Space.of_pairs(states, actions, state[kept], action[kept])


def _fixed_rewards(pairs: _Listing, declared: Declarations, known: Known) -> Floats:
    rows, choice = pairs.choices(declared)
    listed = pairs.rewards(known)[rows]
    reward = listed[np.unique(choice, return_index=True)[1]]
    agrees = np.isclose(listed, reward[choice], rtol=0, atol=0, equal_nan=True)
    if not agrees.all():
        at = int(agrees.argmin())
        raise InputError(
            f"{pairs.table.where(rows[at])}: {declared.space.describe(choice[at])} is listed "
            "before with another reward. Keep one row, with no reward if it varies."
        )
    return reward


def _outcomes(listing: _Listing, declared: Declarations, known: Known) -> pl.DataFrame:
    table, (rows, choice) = listing.table, listing.choices(declared)
    is_tied = "outcome" in table
    nothing = pl.repeat(None, len(table), dtype=pl.Int64, eager=True)
    group = table.labels("group").rank("dense") if "group" in table else nothing.fill_null(1)
    frame = (
        pl.DataFrame(
            {
                "next_state": listing.find(listing.next_state, "next state", declared),
                "terminated": table.flags("terminated") if "terminated" in table else nothing,
                "probability": listing.numbers("probability"),
                "reward": listing.rewards(known),
                "group": group if is_tied else nothing,
                "shared": table.labels("outcome").rank("dense") if is_tied else nothing,
            }
        )[rows]
        .with_columns(choice=choice, row=rows)
        .sort("choice", maintain_order=True)
    )

    def refuse(wrong: pl.Expr, problem: str) -> None:
        if len(found := frame.filter(wrong)):
            row, choice = found.sort("row").select("row", "choice").row(0)
            raise InputError(f"{table.where(row)}: {declared.space.describe(choice)} {problem}")

    refuse(
        pl.col("choice").is_in(declared.outcomes["choice"].implode()),
        "is in the support too. Keep it in one table.",
    )
    for column in ("probability", "reward"):
        unknown = pl.col(column).is_nan()
        refuse(
            unknown & ~unknown.all().over("choice"),
            f"has a {column} in only some rows. Give it in all or none.",
        )
    fixed = pl.lit(pl.Series(declared.fixed_reward[frame["choice"]]))
    refuse(
        fixed.is_not_nan() & pl.col("reward").is_not_nan() & (fixed != pl.col("reward")),
        f"has another reward in {declared.source}. Correct one of them.",
    )
    if is_tied:
        refuse(
            pl.col("probability").is_not_nan(), "has known probabilities. Put it in the support."
        )
        refuse(pl.col("group").n_unique().over("choice") > 1, "is in two groups. Keep it in one.")
        values = pl.col("shared").n_unique()
        refuse(
            (values.over("choice") != values.over("group")) | (values != pl.len()).over("choice"),
            "needs exactly one row for each outcome of its group. Add or remove rows.",
        )
    certain = frame.filter(pl.col("probability").is_not_nan())
    pointer = offsets(certain["choice"].unique_counts().to_numpy())

    def name(entry: int) -> str:
        row, choice = certain["row"][entry], certain["choice"][entry]
        return f"{table.where(row)}: {declared.space.describe(choice)}"

    check_distributions(
        pointer, certain["probability"].to_numpy(), name, lambda row: name(int(pointer[row]))
    )
    return frame.filter(pl.col("probability") != 0).select(*_OUTCOMES).cast(pl.Schema(_OUTCOMES))
