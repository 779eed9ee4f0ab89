"""The files beside a `.tra` file that belong to its model."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import polars as pl

from certmdp.errors import InputError
from certmdp.files.writing import replacing
from certmdp.formats.text import write_lines

LABELS, STATE_REWARDS, TRANSITION_REWARDS = ".lab", ".srew", ".trew"
_KINDS = {  # by what follows the stem; the group tells reward structures apart
    LABELS: r"()\.lab",
    ".sta": r"()\.sta",
    STATE_REWARDS: r"([0-9]*)\.(?:srew|rews)|(\.[^.]+|)\.state\.rew",
    TRANSITION_REWARDS: r"([0-9]*)\.(?:trew|rewt)|(\.[^.]+|)\.trans\.rew",
}


class Sibling(NamedTuple):
    path: Path
    kind: str
    tag: str  # "2" in robot2.srew, ".flip" in dice.flip.state.rew


def find_siblings(name: str) -> list[Sibling]:
    """A file belongs to the `.tra` file whose stem it shares the most of."""
    path = Path(name)
    stem = path.name[: -len(".tra")]
    try:
        files = sorted(each for each in path.parent.iterdir() if each.name.startswith(stem))
    except (OSError, ValueError) as error:
        raise InputError(
            f"Cannot list the files beside {name!r}: {getattr(error, 'strerror', error)}. Name a "
            "file in a folder that exists and that you may read."
        ) from None
    rivals = {file.stem for file in files if file.suffix.lower() == ".tra"}
    found = []
    for file in files:
        for kind, pattern in _KINDS.items():
            if match := re.fullmatch(pattern, file.name[len(stem) :], re.IGNORECASE):
                tag = "".join(match.groups(""))
                longer = [tag] if "." in tag else [tag[: end + 1] for end in range(len(tag))]
                if rivals.isdisjoint(stem + each for each in longer):
                    found.append(Sibling(file, kind, tag))
    return sorted(found, key=lambda sibling: (len(sibling.tag), sibling.tag))


def write_with_siblings(name: str, parts: Mapping[str, tuple[list[str], pl.Series]]) -> None:
    """Replace the model at `name` by the head and body given for each suffix."""
    path, old = Path(name), find_siblings(name)
    tags = {sibling.tag for sibling in old}
    for file, _, tag in old:
        # Structures count up from 1, so model2024.srew is likely somebody else's.
        is_stray = tag.isdigit() and tag != "1" and str(int(tag) - 1) not in tags
        if is_stray or not (path.exists() or _marker(name).exists()):
            raise InputError(
                f"Cannot write {name!r}: {file.name} would be taken for part of it, but may belong "
                "to another model. Move that file, or choose another name."
            )
    targets = {kind: path.with_name(path.name[: -len(".tra")] + kind) for kind in parts}
    targets[".tra"] = path
    # Keeping a sibling's letter case stops the new file from being deleted as the old one.
    targets |= {kind: file for file, kind, tag in old if not tag and file.suffix.lower() == kind}
    stale = {sibling.path for sibling in old} - {targets[kind] for kind in parts}
    with replacing(tuple(sorted(stale)), _marker(name)) as files:
        for kind, (head, body) in parts.items():
            with files.open(targets[kind]) as stream:
                write_lines(stream, head, body)


def check_finished(name: str) -> None:
    """Refuse files of which some may be from before a write, and some from after."""
    if (marker := _marker(name)).exists():
        raise InputError(
            f"{name} and its siblings may be of two models, as writing them was cut off. Write "
            f"the model again, or remove {marker.name} if you know that they belong together."
        )


def _marker(name: str) -> Path:
    return Path(f"{name}.unfinished")
