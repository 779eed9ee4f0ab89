"""Reading a model from a file of any format."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import replace

from certmdp.errors import InputError
from certmdp.formats.explicit import RewardName, choose_reward
from certmdp.formats.files import TABLE_SUFFIXES, suffix_among
from certmdp.model.labels import Label, several
from certmdp.model.mdp import MDP

_TABLES = (*TABLE_SUFFIXES, ".txt", ".xlsx", ".xlsm", ".xls", ".ods")
_LANGUAGES = (".prism", ".nm", ".pm", ".jani")
_SUFFIXES = (".drn", ".drn.gz", ".tra", ".umb", ".umb.gz", ".npz", *_LANGUAGES, *_TABLES)


def read_model(
    path: str | os.PathLike[str],
    *,
    reward: RewardName = None,
    terminal: Iterable[Label] = (),
    start: object = None,
    constants: str | Mapping[str, object] | None = None,
    encoding: str = "utf-8",
) -> MDP:
    """Read a model in the format that the file's suffix names.

    `reward` names one of several reward structures, or numbers an unnamed one from 1; `False` makes
    every reward 0. `terminal` lists states, or names of state sets, at which a run ends. `start`
    replaces the file's own. `constants` sets those that a PRISM or JANI program leaves open.
    """
    name = os.fspath(path)
    suffix = suffix_among(name, _SUFFIXES, "read")
    if constants and suffix not in _LANGUAGES:
        raise InputError(
            f"{name} has no constants to set. Leave them out, or give a PRISM or JANI program."
        )
    if suffix in _TABLES:
        mdp = MDP.from_table(name, terminal=terminal, start=start, encoding=encoding)
        return _with_sole_reward(mdp, reward, name)
    if suffix in _LANGUAGES:  # each format is imported only when it is met
        from certmdp.formats.programs import read_program

        mdp = read_program(name, reward, constants)
    elif suffix == ".npz":
        from certmdp.formats.npz import read_npz

        mdp = _with_sole_reward(read_npz(name), reward, name)
    elif suffix in (".umb", ".umb.gz"):
        from certmdp.formats.umb import read_umb

        mdp = read_umb(name, reward)
    elif suffix == ".tra":
        from certmdp.formats.prism import read_prism

        mdp = read_prism(name, reward, encoding)
    else:
        from certmdp.formats.drn import read_drn

        mdp = read_drn(name, reward, encoding)
    if ends := several(terminal):
        mdp = mdp.ending_at(ends)
    return mdp if start is None else replace(mdp, initial=mdp.space.read_start(start))


def _with_sole_reward(mdp: MDP, reward: RewardName, name: str) -> MDP:
    if choose_reward(["reward"], reward, name) is not None:
        return mdp
    return replace(mdp, law=mdp.law.unpaid())
