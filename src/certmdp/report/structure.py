"""The structure of a model, for people and as JSON."""

from collections.abc import Sequence
from itertools import islice
from typing import Any

from rich.console import Console

from certmdp.kernels.arrays import Integers
from certmdp.model.labels import Label
from certmdp.model.structure import Structure, members
from certmdp.report.blocks import Facts
from certmdp.report.terminal import print_facts, print_lines
from certmdp.report.text import short

_MOST_GROUPS, _MOST_STATES = 5, 6


def print_structure(structure: Structure, console: Console) -> None:
    print_lines(structure_remarks(structure), console)
    print_facts(structure_facts(structure), console)


def structure_remarks(structure: Structure) -> list[str]:
    remarks = {
        "The model is uncertain. This describes what is possible in it.": (
            structure.mdp.is_uncertain
        ),
        "Under the given policy:": structure.policy is not None,
    }
    return [remark for remark, applies in remarks.items() if applies]


def structure_facts(structure: Structure) -> Facts:
    """Return a screenful at most, however large the model."""
    least, greatest = structure.reward_range
    yes_or_no = {True: "yes", False: "no", None: "not checked without a policy"}
    sets = [
        f"{short(name)}: {_some(states)}"
        for name, states in islice(structure.named_sets.items(), _MOST_GROUPS)
    ]
    return {
        "states": [f"{structure.n_states:,}"],
        "choices": [f"{structure.n_choices:,}"],
        "transitions": [f"{structure.n_transitions:,}"],
        "rewards": [f"from {least:.6g} to {greatest:.6g}"],
        "least probability": [f"{structure.least_probability:.6g}"],
        "reachable states": [f"{len(structure.reachable):,}"],
        "terminal states": [_some(structure.terminal)],
        "named sets": _counted(len(structure.named_sets), sets),
        "communicating": [yes_or_no[structure.communicating]],
        "unichain": [yes_or_no[structure.unichain]],
        "closed classes": _groups(structure, structure.class_of, structure.periods),
        "end components": _groups(structure, structure.component_of),
    }


def structure_record(structure: Structure) -> dict[str, Any]:
    """Return everything but the support graph, for `to_json`."""
    names = (
        "n_states n_choices n_transitions reward_range least_probability states reachable terminal "
        "named_sets communicating unichain closed_classes periods end_components"
    )
    return {name: getattr(structure, name) for name in names.split()}


def _groups(structure: Structure, group: Integers, periods: Sequence[int] = ()) -> list[str]:
    lines = [_some(structure.named(each)) for each in islice(members(group), _MOST_GROUPS)]
    if periods:
        lines = [f"period {period}, {line}" for period, line in zip(periods, lines, strict=False)]
    return _counted(int(group.max()) + 1, lines)


def _counted(count: int, lines: list[str]) -> list[str]:
    more = [f"... and {count - len(lines):,} more"] if count > len(lines) else []
    return [f"{count:,}" if count else "none", *lines, *more]


def _some(states: Sequence[Label]) -> str:
    if not states:
        return "none"
    shown = ", ".join(map(short, states[:_MOST_STATES]))
    return (
        f"{{{shown}, ... {len(states):,} in all}}" if len(states) > _MOST_STATES else f"{{{shown}}}"
    )
