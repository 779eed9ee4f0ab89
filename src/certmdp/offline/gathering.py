"""Matching a log to the declarations, and refusing one that contradicts them."""

from dataclasses import replace

import numpy as np
import polars as pl

from certmdp.errors import InputError
from certmdp.kernels.arrays import Flags, Floats, Integers, totals
from certmdp.model.distributions import Namer, check_rewards
from certmdp.model.labels import MISSING
from certmdp.model.objectives import Objective, Reach
from certmdp.model.sources.policy import PolicySource
from certmdp.model.space import Space
from certmdp.offline.declarations import Declarations, read_declarations
from certmdp.offline.evidence import Evidence
from certmdp.offline.known import Known
from certmdp.offline.log import Log, renumbering

_REWARD_AGREEMENT = 1e-6  # relative; a log in single precision still agrees with its declaration


def gather_evidence(
    log: Log,
    known: Known,
    objective: Objective,
    policy: PolicySource | None = None,
    simulated: Space | None = None,
) -> Evidence:
    """Refuse a log that contradicts a declaration, naming the first row that does."""
    _check_rounding(log, known)
    declared = read_declarations(log, known, policy, simulated)
    space, steps = declared.space, log.counts.sort("row")
    state_of = renumbering(log.states, space.states, log.name)
    terminated, count = steps["terminated"].to_numpy(), steps["count"].to_numpy()
    for frame, column, matters in [
        (steps, "state", np.True_),
        (steps, "next_state", ~terminated),
        (log.starts, "state", np.True_),
    ]:
        code = frame[column].to_numpy()
        unlisted = (state_of[code] == MISSING) | (state_of[code] >= (declared.listed or np.inf))
        if (stray := (code != MISSING) & unlisted & matters).any():
            at = int(stray.argmax())
            raise declared.stray(
                log.states[code[at]], column.replace("_", " "), log.where(frame["row"][at])
            )
    state, next_state = state_of[steps["state"]], state_of[steps["next_state"]]
    action = renumbering(log.actions, space.actions, log.name)[steps["action"]]
    choice = space.find_choices(state, action)
    if (choice == MISSING).any():
        step = int(choice.argmin())
        refusal = space.lacks(
            state[step], log.actions[steps["action"][step]], log.where(steps["row"][step])
        )
        raise InputError(f"{refusal} Correct the log or the declaration.")

    def name(step: int) -> str:
        return f"{log.where(steps['row'][step])}: {space.describe(choice[step])}"

    target, reward_range, logged = (
        np.zeros(space.n_states, bool),
        known.reward_range,
        steps["reward"].to_numpy(),
    )
    if isinstance(objective, Reach):  # rewards play no part
        target, reward_range, logged = (
            space.find_states(objective.target, {}, "target"),
            (0.0, 0.0),
            0 * count,
        )
        unpaid = declared.outcomes.with_columns(reward=np.nan)
        declared = replace(declared, fixed_reward=np.zeros(space.n_choices), outcomes=unpaid)
    node = _nodes(declared, target, next_state, terminated)
    outcomes = _with_nodes(declared, target, log.may_terminate)
    entry = _matching_entries(outcomes, space, choice, node, logged, count > 0, name)
    by_outcome = np.append(outcomes["reward"], np.nan)[entry]
    stated = np.where(np.isnan(by_outcome), declared.fixed_reward[choice], by_outcome)
    reward = _rewards(logged, stated, count > 0, reward_range, name)

    keys = pl.DataFrame([choice, node, next_state, terminated, reward]).with_row_index()
    used = keys.filter(count > 0).sort(keys.columns[1:], maintain_order=True)["index"].to_numpy()
    starts = totals(state_of[log.starts["state"]], log.starts["count"], space.n_states)
    evidence = Evidence(
        known=known,
        declared=declared,
        target=target,
        may_terminate=log.may_terminate or bool(outcomes["terminated"].any()),
        reward_range=reward_range,
        fixed_reward=declared.fixed_reward,
        outcomes=outcomes,
        start_count=starts * (known.start is None),
        choice=choice[used],
        next_state=next_state[used],
        terminated=terminated[used],
        node=node[used],
        entry=entry[used],
        reward=reward[used],
        count=count[used],
    )
    _check_least_probability(evidence, log)
    _check_known_probabilities(evidence, log)
    return evidence


def _check_rounding(log: Log, known: Known) -> None:
    for source in log.sources:
        if source.rounded_for and known.reward_range not in (None, source.rounded_for):
            raise InputError(
                f"The rewards of {source.name} were rounded for another reward_range. Read it "
                "again, with this known= or with none."
            )


def _nodes(
    declared: Declarations, target: Flags, next_state: Integers, terminated: Flags
) -> Integers:
    end, is_logged = declared.space.n_states, next_state != MISSING
    node = np.where(terminated | declared.terminal[next_state], end, next_state)
    # An ending with no next state may have been at the target, if there is one.
    unknown = np.where(terminated & ~target.any(), end, end + 1)
    return np.where(is_logged, np.where(target[next_state], next_state, node), unknown)


def _with_nodes(declared: Declarations, target: Flags, may_terminate: bool) -> pl.DataFrame:
    """Where a plain support does not say whether an outcome terminates, allow both."""
    outcomes, is_plain = (
        declared.outcomes,
        pl.col("probability").is_nan() & pl.col("group").is_null(),
    )
    unsaid = outcomes.filter(pl.col("terminated").is_null() & is_plain & may_terminate)
    outcomes = pl.concat(
        [
            outcomes.with_columns(pl.col("terminated").fill_null(False)),
            unsaid.with_columns(terminated=True),
        ]
    )
    node = _nodes(
        declared, target, outcomes["next_state"].to_numpy(), outcomes["terminated"].to_numpy()
    )
    alike = ~pl.struct("choice", "node", "reward").is_first_distinct()
    return (
        outcomes.with_columns(node=node)
        .filter(~(is_plain & alike))
        .sort("choice", maintain_order=True)
    )


def _matching_entries(
    outcomes: pl.DataFrame,
    space: Space,
    choice: Integers,
    node: Integers,
    logged: Floats,
    used: Flags,
    name: Namer,
) -> Integers:
    """Return the declared outcome that each step shows; of several, the nearest in reward."""
    steps = pl.DataFrame({"choice": choice, "node": node, "logged": logged}).with_row_index("step")
    matches = steps.join(outcomes.with_row_index("entry"), ["choice", "node"])
    rivals = matches.filter(
        pl.col("logged").is_nan() & (pl.col("reward").n_unique().over("step") > 1)
    )
    if len(rivals := rivals.filter(pl.Series(used).gather(rivals["step"]))):
        raise InputError(
            f"{name(rivals['step'][0])} has several declared rewards there. Log the reward."
        )
    nearest = matches.sort((pl.col("logged") - pl.col("reward")).abs(), "entry").unique(
        "step", keep="first"
    )
    entry = np.full(len(choice), MISSING)
    entry[nearest["step"]] = nearest["entry"]
    is_seen = node <= space.n_states
    if (
        excluded := used & is_seen & (entry == MISSING) & np.isin(choice, outcomes["choice"])
    ).any():
        step = int(excluded.argmax())
        went = (
            "ended the episode"
            if node[step] == space.n_states
            else f"led to {space.states[node[step]]!r}"
        )
        raise InputError(
            f"{name(step)} {went}, which its declared outcomes rule out. Add that outcome, or "
            "correct the log."
        )
    tied = outcomes.filter(pl.col("group").is_not_null())["choice"]
    if (hidden := used & ~is_seen & np.isin(choice, tied)).any():
        raise InputError(
            f"{name(int(hidden.argmax()))} is tied, so it needs its next state. Log that."
        )
    return entry


def _rewards(
    logged: Floats,
    stated: Floats,
    used: Flags,
    reward_range: tuple[float, float] | None,
    name: Namer,
) -> Floats:
    """Return each step's reward: the declared one where there is one."""
    reward = np.where(np.isnan(stated), logged, stated)
    least, greatest = reward_range or (-np.inf, np.inf)
    if (wrong := used & np.isnan(reward)).any():
        raise InputError(
            f"{name(int(wrong.argmax()))} has no reward. Log it in a reward column, or declare it "
            "in the table of pairs (pairs= or --pairs)."
        )
    if (wrong := np.abs(logged - stated) > _REWARD_AGREEMENT * np.abs(stated)).any():
        step = int(wrong.argmax())
        raise InputError(
            f"{name(step)} paid {logged[step]}, but is declared to pay {stated[step]}. Correct one "
            "of them, or leave the declared reward empty if it varies."
        )
    if (wrong := (reward < least) | (reward > greatest)).any():
        step = int(wrong.argmax())
        raise InputError(
            f"{name(step)} paid {reward[step]}, outside the declared range [{least}, {greatest}]. "
            "Correct the log, or widen reward_range."
        )
    check_rewards(np.nan_to_num(reward), name)
    return reward


def _check_least_probability(evidence: Evidence, log: Log) -> None:
    if (p_min := evidence.known.p_min) is None:
        return
    seen = pl.DataFrame({"choice": evidence.choice, "node": evidence.node}).unique()
    successors = np.bincount(
        seen.filter(pl.col("node") != evidence.elsewhere)["choice"], minlength=1
    )
    if successors.max() * p_min > 1 + 1e-9:
        raise InputError(
            f"{log.name}: {evidence.space.describe(int(successors.argmax()))} has "
            f"{successors.max()} successors, too many for p_min = {p_min}. Lower p_min."
        )


def _check_known_probabilities(evidence: Evidence, log: Log) -> None:
    """Refuse frequencies that the declared probabilities would give once in a billion logs."""
    stated, shown = evidence.outcomes["probability"].to_numpy(), evidence.entry != MISSING
    count = totals(evidence.entry[shown], evidence.count[shown], len(stated))
    seen = np.flatnonzero((count > 0) & ~np.isnan(stated))
    choice, size = evidence.outcomes["choice"].to_numpy(), evidence.space.n_choices
    n = totals(choice[seen], count[seen], size)
    alike = evidence.outcomes.select(pl.col("probability").sum().over("choice", "node", "reward"))
    chance = alike.to_series().to_numpy() / totals(choice, stated, size)[choice]
    surprise = totals(
        choice[seen], count[seen] * np.log(count[seen] / (n[choice] * chance)[seen]), size
    )
    allowed = np.bincount(choice, minlength=size) * np.log1p(n) + np.log(1e9 * size)
    if (surprise > allowed).any():
        pair = evidence.space.describe(int((surprise - allowed).argmax()))
        raise InputError(
            f"{log.name}: the frequencies of {pair} are far from its declared probabilities. "
            "Correct those, or leave them empty."
        )
