"""Writing a model to a file of any format."""

import os
import warnings

from certmdp.errors import InputError
from certmdp.formats.files import TABLE_SUFFIXES, suffix_among
from certmdp.imports import load
from certmdp.model.mdp import MDP

# Each module has a function `write_` and its name, and is imported only when it is needed.
_MODULES = {
    ".drn": "drn",
    ".drn.gz": "drn",
    ".tra": "prism",
    ".umb": "umb",
    ".umb.gz": "umb",
    ".npz": "npz",
    **dict.fromkeys(TABLE_SUFFIXES, "tabular"),
}


def model_suffix(name: str) -> str:
    """Return the suffix that chooses the format, or refuse one that is not written."""
    return suffix_among(name, list(_MODULES), "write")


def write_model(mdp: MDP, path: str | os.PathLike[str]) -> None:
    """Write a model in the format that the file's suffix names, whole or not at all.

    Only `.npz` keeps everything. One warning lists whatever another format cannot hold.
    """
    if not isinstance(mdp, MDP):
        raise InputError(f"Cannot write a {type(mdp).__name__}. Give an MDP, and then the path.")
    name = os.fspath(path)
    suffix, sets = model_suffix(name), mdp.law.uncertainty
    if sets and sets.ball and suffix != ".npz":
        raise InputError(f"Cannot write {name!r}: it cannot hold {sets}. Write a .npz file.")
    module = _MODULES[suffix]
    if lost := getattr(load(f"certmdp.formats.{module}"), f"write_{module}")(mdp, name):
        warnings.warn(
            f"{name} does not keep {'; '.join(lost)}. Write a .npz file to keep everything.",
            UserWarning,
            stacklevel=2,
        )
