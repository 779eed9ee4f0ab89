"""PRISM's explicit files, `.tra` and its siblings, and Storm's dialect, which has no counts."""

import re
from typing import NamedTuple

import numpy as np
import polars as pl

from certmdp.errors import InputError
from certmdp.formats.explicit import (
    Explicit,
    RewardName,
    check_state_count,
    choose_reward,
    unsupported,
)
from certmdp.formats.export import Limits, exported
from certmdp.formats.numbers import Numbers
from certmdp.formats.siblings import (
    LABELS,
    STATE_REWARDS,
    TRANSITION_REWARDS,
    Sibling,
    check_finished,
    find_siblings,
    write_with_siblings,
)
from certmdp.formats.text import Pieces, formatted, labels_by_state, states_by_name
from certmdp.kernels.arrays import Integers, indices, offsets, owners
from certmdp.model.mdp import MDP

_IDENTIFIER = "[A-Za-z_][A-Za-z0-9_]*"
_LIMITS = Limits(action_name=_IDENTIFIER, set_name=_IDENTIFIER, is_text=True)
_VALUE = r"\[[^\]]*\]|[^\s:]+"  # it may be an interval


class _Dialect(NamedTuple):
    has_counts: bool
    is_chain: bool


class _Entries(NamedTuple):
    """The lines of a file of transitions, or of their rewards."""

    state: Integers
    position: Integers
    successor: Integers
    value: Pieces
    action: pl.Series

    def keys(self) -> pl.DataFrame:
        return pl.DataFrame({"s": self.state, "p": self.position, "t": self.successor})


def read_prism(name: str, reward: RewardName, encoding: str) -> MDP:
    lines = Pieces.of_file(name, encoding)
    check_finished(name)
    kind = _in_comment(lines, r"Transitions \((\w+)\)")
    if kind not in ("", "MDP", "DTMC", "IMDP", "IDTMC"):
        raise unsupported(lines.where(0), kind)
    lines = _without_comments(lines)
    dialect, body = _dialect(lines), lines[1:]
    is_rows = len(body) and re.match(r"\S+\s+(\[[^\]]*\]|\S*):", body.text[0])
    entries = (_entries_by_row if is_rows else _entries)(body, dialect.is_chain)
    n_states = 1 + int(np.append(entries.state, entries.successor).max(initial=-1))
    counts = _counts(lines, 2 if dialect.is_chain else 3) if dialect.has_counts else []
    if counts:
        counts[-1].expect(len(entries.state), "transitions")
        n_states = int(counts[0].whole("possible count")[0])
        body.take(np.searchsorted(body.line, entries.value.line)).refuse(
            np.maximum(entries.state, entries.successor) >= n_states,
            f"names a state beyond the {n_states} declared. Number the states from 0.",
        )
    check_state_count(n_states, len(entries.state), lines.where(0))

    order = np.lexsort((entries.position, entries.state))
    state, position, value = (
        entries.state[order],
        entries.position[order],
        entries.value.take(order),
    )
    first = np.flatnonzero(np.diff(state, prepend=-1) | np.diff(position, prepend=-1))
    if len(counts) == 3:
        counts[1].expect(len(first), "choices")
    state_ptr = offsets(np.bincount(state[first], minlength=n_states))
    choice_ptr = indices(np.append(first, len(order)))
    value.take(first).holding(pl.Series(position[first]).cast(pl.String)).refuse(
        position[first] != np.arange(len(first)) - state_ptr[state[first]],
        "skips a choice. Number the choices of each state from 0, without gaps.",
    )
    actions = entries.action.gather(order)
    value.holding(actions).refuse(
        actions.ne_missing(actions.gather(first[owners(choice_ptr)])),
        "is not the action on the choice's first line. Give each choice one name.",
    )

    siblings = find_siblings(name)
    labels: dict[str, Integers] = {}
    for sibling in siblings:
        if sibling.kind == LABELS:
            labels |= _labels(Pieces.of_file(str(sibling.path), encoding), n_states)
    files = {} if reward is False else _reward_files(siblings, reward, name, encoding)
    by_state, by_branch = files.get(STATE_REWARDS), files.get(TRANSITION_REWARDS)
    model = Explicit(
        state_ptr,
        choice_ptr,
        indices(entries.successor[order]),
        value.numbers(),
        labels,
        actions.gather(first),
        state_reward=None if by_state is None else _state_rewards(by_state, dialect, n_states),
        branch_reward=None
        if by_branch is None
        else _branch_rewards(by_branch, dialect, n_states, entries).take(order),
    )
    return model.to_mdp(value.where)


def write_prism(mdp: MDP, name: str) -> list[str]:
    """Write the model, and return what the files lack."""
    model, lost = exported(mdp, _LIMITS)
    assert model.choice_reward is not None
    assert model.action_names is not None
    choice = owners(model.choice_ptr)
    state = owners(model.state_ptr)[choice]
    keys = formatted("{} {} {} ", state, model.position[choice], model.successor)
    actions = (" " + model.action_names).fill_null("").gather(choice)
    reward = model.choice_reward.take(choice)
    low, high = (end.doubles for end in reward.ends)
    paying = (keys + reward.written()).filter(pl.Series((low != 0) | (high != 0)))
    counts = f"{model.n_states} {model.n_choices}"
    declared = " ".join(f'{number}="{label}"' for number, label in enumerate(model.labels))
    numbered = {str(number): states for number, states in enumerate(model.labels.values())}
    parts = {
        ".tra": (
            [
                f"# Transitions ({'IMDP' if model.probability.high else 'MDP'})",
                f"{counts} {len(keys)}",
            ],
            keys + model.probability.written() + actions,
        ),
        LABELS: (["# Labels", declared], formatted("{}: {}", *labels_by_state(numbered))),
        TRANSITION_REWARDS: (
            ['# Reward structure "reward"', "# Transition rewards", f"{counts} {len(paying)}"],
            paying,
        ),
    }
    write_with_siblings(name, parts)
    return lost


def _in_comment(lines: Pieces, pattern: str) -> str:
    found = lines.text.head(5).str.extract(rf"^#\s*{pattern}").drop_nulls()
    return str(found[0]) if len(found) else ""


def _without_comments(lines: Pieces) -> Pieces:
    return lines.filter(~lines.text.str.starts_with("#"))


def _first_line(lines: Pieces) -> Pieces:
    if not len(lines):
        raise InputError(f"{lines.name} is empty. Give it a first line, or get a whole copy.")
    return lines[:1]


def _dialect(lines: Pieces) -> _Dialect:
    words = _first_line(lines).text[0].upper().split()
    if words in (["MDP"], ["DTMC"]):
        return _Dialect(has_counts=False, is_chain=words == ["DTMC"])
    if words in (["CTMC"], ["MA"], ["POMDP"]):
        raise unsupported(lines.where(0), words[0])
    return _Dialect(has_counts=True, is_chain=len(words) == 2)


def _counts(lines: Pieces, how_many: int) -> list[Pieces]:
    form = "the numbers of states, " + "of choices, " * (how_many - 2) + "and of entries first"
    return _first_line(lines).fields(r"\s+".join(["([0-9]+)"] * how_many), form)


def _entries(lines: Pieces, is_chain: bool) -> _Entries:
    choice, form = ("()", "") if is_chain else (r"([0-9]+)\s+", "CHOICE ")
    state, position, successor, value, action = lines.fields(
        rf"([0-9]+)\s+{choice}([0-9]+)\s+({_VALUE})(?:\s+(\S+))?",
        f"STATE {form}SUCCESSOR NUMBER, and perhaps an action",
    )
    return _Entries(
        state.whole("state"),
        np.zeros(len(lines), np.int64) if is_chain else position.whole("choice"),
        successor.whole("state"),
        value,
        action.text.clear(len(lines)) if is_chain else action.text,  # a chain names its branches
    )


def _entries_by_row(lines: Pieces, is_chain: bool) -> _Entries:
    """Read the layout with one line for each choice."""
    entry = rf"(?:{_VALUE}):[0-9]+(?::\S+)?"
    source, rest, action = lines.fields(
        rf"([0-9]+)((?:\s+{entry})+)(?:\s+([^\s:]+))?",
        "STATE PROBABILITY:SUCCESSOR ..., and perhaps an action",
    )
    pairs, row = rest.split(entry)
    value, successor = pairs.fields(rf"({_VALUE}):([0-9]+).*", "PROBABILITY:SUCCESSOR")
    state = source.whole("state")
    rank = pl.DataFrame({"state": state}).select(pl.int_range(pl.len()).over("state")).to_series()
    position = rank.to_numpy() * (not is_chain)
    return _Entries(
        state[row], position[row], successor.whole("state"), value, action.text.gather(row)
    )


def _labels(lines: Pieces, n_states: int) -> dict[str, Integers]:
    end = lines.text.index_of("#END")
    if end is None:
        lines = _without_comments(lines)
        head, body = _first_line(lines), lines[1:]
        keys, names = head.split(r'(?:"[^"]*"|\S)+')[0].fields(
            '([0-9]+)="([^"]+)"', 'NUMBER="NAME" for each label'
        )
    else:
        body = lines[end + 1 :]
        keys = names = _without_comments(lines[:end]).split(r"\S+")[0]
    keys.refuse(~keys.text.is_first_distinct(), "is declared twice. Remove one.")
    state, rest = body.fields(r"([0-9]+)(?:[\s:]+(.*))?", "a state, and then its labels")
    used, row = rest.split(r"\S+")
    used.refuse(
        ~used.text.is_in(keys.text.implode()), "is not a label. Declare it at the top of the file."
    )
    states = state.whole("state", below=n_states)[row]
    unused = dict.fromkeys(names.text, states[:0])
    return unused | states_by_name(used.text.replace(keys.text, names.text), states)


def _reward_files(
    siblings: list[Sibling], wanted: RewardName, name: str, encoding: str
) -> dict[str, Pieces]:
    """Return the lines of the wanted structure's files, by their kind."""
    structures: dict[str, dict[str, Pieces]] = {}
    for path, kind, tag in siblings:
        if kind in (STATE_REWARDS, TRANSITION_REWARDS):
            lines = Pieces.of_file(str(path), encoding)
            files = structures.setdefault(tag, {})
            if kind in files:
                raise InputError(f"{path} and {files[kind].name} give the same rewards. Move one.")
            files[kind] = lines
    titles = [_title(files) or tag.removeprefix(".") for tag, files in structures.items()]
    chosen = choose_reward(titles, wanted, name)
    files = {} if chosen is None else list(structures.values())[chosen]
    return {kind: _without_comments(lines) for kind, lines in files.items()}


def _title(files: dict[str, Pieces]) -> str:
    pattern = r'Reward structure:?\s*"([^"]*)"'
    titles = {_in_comment(lines, pattern) for lines in files.values()} - {""}
    if len(titles) > 1:
        raise InputError(
            f"{' and '.join(lines.name for lines in files.values())} name different reward "
            "structures. Put a different number before each suffix."
        )
    return "".join(titles)


def _reward_lines(lines: Pieces, dialect: _Dialect, n_counts: int, n_states: int) -> Pieces:
    if not dialect.has_counts:
        return lines
    counts = _counts(lines, n_counts)
    counts[0].expect(n_states, "states")
    counts[-1].expect(len(lines) - 1, "rewards")
    return lines[1:]


def _state_rewards(lines: Pieces, dialect: _Dialect, n_states: int) -> Numbers:
    body = _reward_lines(lines, dialect, 2, n_states)
    state, value = body.fields(rf"([0-9]+)\s+({_VALUE})", "STATE REWARD")
    states = state.whole("state", below=n_states)
    body.refuse(~pl.Series(states).is_first_distinct(), "repeats a state. Give each one reward.")
    return value.rewards(states, n_states)


def _branch_rewards(lines: Pieces, dialect: _Dialect, n_states: int, of: _Entries) -> Numbers:
    """Return the reward of each line of the `.tra` file, which may repeat a successor."""
    body = _reward_lines(lines, dialect, 2 if dialect.is_chain else 3, n_states)
    entries = _entries(body, dialect.is_chain)
    given = entries.value.rewards(np.arange(len(body)), len(body) + 1)  # the last is for the rest
    every = pl.concat([entries.keys(), of.keys()]).with_row_index()
    leader = every.select(pl.col("index").first().over("s", "p", "t")).to_series().to_numpy()
    own, source = leader[: len(body)], np.minimum(leader[len(body) :], len(body))
    for end in given.ends:
        body.refuse(
            end.doubles[:-1] != end.doubles[own],
            "gives a transition a second reward. Give each one.",
        )
    body.refuse(
        ~np.isin(own, source),
        f"is not a transition of {of.value.name}. Use rewards that were exported with that file.",
    )
    return given.take(source)
