"""Storm's direct encoding, DRN: a header, then lines for states, actions and transitions."""

import numpy as np
import polars as pl

from certmdp.errors import InputError
from certmdp.files.writing import atomic_write
from certmdp.formats.explicit import (
    Explicit,
    RewardName,
    check_state_count,
    choose_reward,
    unsupported,
)
from certmdp.formats.export import Limits, exported
from certmdp.formats.numbers import Numbers
from certmdp.formats.text import Pieces, formatted, labels_by_state, states_by_name, write_lines
from certmdp.kernels.arrays import Flags, Indices, Integers, indices
from certmdp.model.mdp import MDP

_KEYS = ("type", "value_type", "parameters", "placeholders", "reward_models")
_COUNTS = ("nr_states", "nr_choices")
_UNNAMED = "__NOLABEL__"
_UNUSED_LABELS = "// Labels of no state: "  # the format itself has no place for them
_LABEL = r'"[^"]+"|[^\s"]+'
_LABELS = r'(?:"[^"]+"|[^"\[\]])*'
_REWARDS = r"\[(?:[^\[\]]|\[[^\[\]]*\])*\]"  # an entry may be an interval
_LIMITS = Limits(rf"(?!{_UNNAMED}$)[^\s\[\],]+", set_name=r'[^"\r\n]+', is_text=True)


def read_drn(name: str, reward: RewardName, encoding: str) -> MDP:
    lines = Pieces.of_file(name, encoding)
    is_comment = lines.text.str.starts_with("//")
    comments = lines.filter(is_comment)
    header, body = _header_and_body(lines.filter(~is_comment))

    is_state, is_action = (body.text.str.starts_with(word).to_numpy() for word in ("st", "ac"))
    is_branch = ~is_state & ~is_action
    states, actions, branches = map(body.filter, (is_state, is_action, is_branch))
    number, marks = states.fields(r"state\s+([0-9]+)([\s\[].*)?", "state NUMBER [REWARDS] LABELS")
    action_names, action_rewards = actions.fields(
        rf"action\s+([^\s\[]+)\s*({_REWARDS})?", "action NAME [REWARDS]"
    )
    successor, probability = _halves(branches)
    _check_nesting(body, is_state, is_action)
    states.refuse(
        number.whole("state") != np.arange(len(states)),
        "is out of order. List each state once, counting from 0.",
    )
    header["nr_states"].expect(len(states), "states")
    check_state_count(len(states), len(branches), header["nr_states"].where(0))
    if "nr_choices" in header:
        header["nr_choices"].expect(len(actions), "choices")

    before, state_rewards, after = marks.holding(marks.text.fill_null("")).fields(
        f"({_LABELS})({_REWARDS})?({_LABELS})", "one list of rewards in brackets, and labels"
    )
    labels, owner = marks.holding(before.text + " " + after.text).split(_LABEL)
    unused, _ = comments.filter(comments.text.str.starts_with(_UNUSED_LABELS)).split(r'"[^"]+"')
    sets = {label.strip('"'): owner[:0] for label in unused.text}

    names = " ".join(header.get("reward_models", body[:0]).text).split()
    if not names:  # a sole structure may have no name
        names = [""] * (state_rewards.text.count() + action_rewards.text.count() > 0)
    chosen = choose_reward(names, reward, name)
    placeholders = header.get("placeholders", body[:0])
    model = Explicit(
        _offsets(is_state, is_action),
        _offsets(is_action, is_branch),
        indices(successor.whole("state", below=len(states))),
        _filled_in(probability, placeholders).numbers(),
        sets | states_by_name(labels.text.str.strip_chars('"'), owner),
        action_names.text.replace(_UNNAMED, None),
        _rewards(state_rewards, chosen, len(names), placeholders),
        _rewards(action_rewards, chosen, len(names), placeholders),
    )
    return model.to_mdp(branches.where)


def write_drn(mdp: MDP, name: str) -> list[str]:
    """Write the model, and return what the file lacks."""
    model, lost = exported(mdp, _LIMITS)
    assert model.choice_reward is not None
    assert model.action_names is not None
    quoted = {
        label if label.isidentifier() else f'"{label}"': states
        for label, states in model.labels.items()
    }
    labelled = labels_by_state(quoted)
    labels = pl.repeat("", model.n_states, eager=True)
    labels.scatter(labelled["state"], " " + labelled["labels"])
    actions = model.action_names.fill_null(pl.Series(model.position).cast(pl.String))
    lines = [
        formatted("state {} [0]{}", np.arange(model.n_states), labels),
        formatted("\taction {} [{}]", actions, model.choice_reward.written()),
        formatted("\t\t{} : {}", model.successor, model.probability.written()),
    ]
    next_branch: list[Integers] = [
        model.choice_ptr[model.state_ptr[:-1]],
        model.choice_ptr[:-1],
        np.arange(len(model.successor)),
    ]
    order = np.argsort(np.concatenate(next_branch), kind="stable")
    unused = [f'"{label}"' for label, states in model.labels.items() if not len(states)]
    head = [_UNUSED_LABELS + " ".join(unused)] if unused else []
    kind = "double-interval" if model.probability.high else "double"
    head += ["@type: MDP", f"@value_type: {kind}", "@parameters", "", "@reward_models", "reward"]
    head += ["@nr_states", str(model.n_states), "@nr_choices", str(model.n_choices), "@model"]
    with atomic_write(name) as file:
        write_lines(file, head, pl.concat(lines).gather(order), packed=name.lower().endswith(".gz"))
    return lost


def _header_and_body(lines: Pieces) -> tuple[dict[str, Pieces], Pieces]:
    """Return the values under each `@key`, and the lines after `@model`."""
    end = lines.text.index_of("@model")
    if end is None:
        raise InputError(f"{lines.name} has no line '@model'. Give a whole file in DRN format.")
    top = lines[:end]
    key, value = top.fields(r"(@\w+|):?\s*(.*)", "@KEY, or a value")
    key = key.holding(key.text.replace("", None))
    top.refuse(key.text.is_not_null() & ~key.text.is_first_distinct(), "is repeated. Remove one.")
    section = key.text.forward_fill().fill_null("").str.strip_prefix("@")
    top.refuse(
        ~section.is_in(_KEYS + _COUNTS),
        f"is not part of a DRN header. Use @{', @'.join(_KEYS + _COUNTS)}.",
    )
    header = {
        each: values
        for each in _KEYS + _COUNTS
        if len(values := value.filter((section == each) & (value.text != "")))
    }
    for each in ("type", "value_type", *_COUNTS):
        if each in header and len(header[each]) > 1:
            raise InputError(f"{header[each].where(1)}: @{each} has two values. Give one.")
    for each in ("type", "nr_states"):
        if each not in header:
            raise InputError(f"{lines.where(end)}: @{each} is missing. Give it before @model.")
    if header["type"].text[0].upper() not in ("MDP", "DTMC"):
        raise unsupported(header["type"].where(0), header["type"].text[0])
    if "parameters" in header:
        raise unsupported(header["parameters"].where(0), "parametric")
    kind = header["value_type"].text[0].lower() if "value_type" in header else "double"
    if kind.removesuffix("-interval") not in ("double", "rational", "interval"):
        raise unsupported(header["value_type"].where(0), kind.rpartition("-")[2])
    return header, lines[end + 1 :]


def _halves(branches: Pieces) -> list[Pieces]:
    """Split `successor : probability`, faster than a pattern would."""
    halves = branches.text.str.splitn(":", 2).struct.unnest()
    branches.refuse(
        halves.to_series(1).is_null(),
        "cannot be read. Write a state, an action, or SUCCESSOR : PROBABILITY.",
    )
    return [branches.holding(half) for half in halves.select(pl.all().str.strip_chars())]


def _check_nesting(body: Pieces, is_state: Flags, is_action: Flags) -> None:
    body[:1].refuse(~is_state[:1], "belongs to no state. Begin with 'state 0'.")
    body.refuse(
        is_state & ~np.append(is_action[1:], False),
        "is not followed by an action. Give each state one, if only a self-loop.",
    )
    body.refuse(
        is_action & np.append((is_state | is_action)[1:], True),
        "has no transitions. Add them, or remove the action.",
    )


def _offsets(is_parent: Flags, is_child: Flags) -> Indices:
    """Count the child lines before each parent line, and before the end."""
    counts = np.cumsum(is_child, dtype=np.uint32)
    return indices(np.append(counts[is_parent], counts[-1]))


def _filled_in(values: Pieces, placeholders: Pieces) -> Pieces:
    if not len(placeholders):
        return values
    key, value = placeholders.fields(r"(\$[^\s:]+)\s*:\s*(.+)", "$NAME : NUMBER")
    key.refuse(~key.text.is_first_distinct(), "is defined twice. Remove one.")
    return values.holding(values.text.replace(key.text, value.text))


def _rewards(lists: Pieces, chosen: int | None, width: int, placeholders: Pieces) -> Numbers | None:
    """Read one entry of each bracketed list. A missing list means 0."""
    present = np.flatnonzero(lists.text.is_not_null().to_numpy())
    if chosen is None or not len(present):
        return None
    given = lists.take(present)
    entries = given.holding(
        given.text.str.strip_prefix("[").str.strip_suffix("]").str.strip_chars()
    )
    if width > 1:
        each = entries.text.str.extract_all(r"\[[^\]]*\]|[^,\s]+")
        given.refuse(each.list.len() != width, f"does not list {width} rewards. Give one for each.")
        entries = given.holding(each.list.get(chosen))
    return _filled_in(entries, placeholders).rewards(present, len(lists))
