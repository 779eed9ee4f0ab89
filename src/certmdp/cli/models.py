"""What the arguments name: a model in a file or a Gymnasium environment, or a log."""

import ast
from dataclasses import asdict
from typing import Any

import certmdp as cm
from certmdp.cli.options import Columns, Declarations, Reading, States
from certmdp.errors import InputError
from certmdp.imports import extra

_GYMNASIUM = "gym:"


def load_model(
    name: str, reading: Reading, states: States, encoding: str, needs_rewards: bool = True
) -> "cm.MDP":
    if not name.startswith(_GYMNASIUM):
        reward = reading.reward if needs_rewards or reading.reward else False
        return cm.read_model(
            name, reward=reward, constants=reading.constants, encoding=encoding, **asdict(states)
        )
    env = _environment(name.removeprefix(_GYMNASIUM), reading)
    mdp = cm.MDP.from_gymnasium(env, start=states.start)
    return mdp.ending_at(states.terminal) if states.terminal else mdp


def load_simulator(
    name: str, reading: Reading, states: States, encoding: str, needs_rewards: bool = True
) -> Any:
    """Like `load_model`, but gym:NAME is the environment itself, whatever `states` says."""
    if not name.startswith(_GYMNASIUM):
        return load_model(name, reading, states, encoding, needs_rewards)
    return _environment(name.removeprefix(_GYMNASIUM), reading)


def load_log(
    names: list[str], columns: Columns, declarations: Declarations, states: States, encoding: str
) -> tuple["cm.Log", "cm.Known"]:
    known = cm.Known(**asdict(declarations), **asdict(states), encoding=encoding)
    return cm.read_log(names, **asdict(columns), encoding=encoding, known=known), known


def _environment(name: str, reading: Reading) -> Any:
    if reading.reward:
        raise InputError(f"{_GYMNASIUM}{name} has just one reward. Leave out --reward.")
    constants = reading.constants
    gymnasium = extra("gymnasium", "gymnasium", f"{_GYMNASIUM}{name}")
    settings = (setting.partition("=") for setting in (constants or "").split(",") if setting)
    options = {key.strip(): _option(text.strip()) for key, _, text in settings}
    try:
        return gymnasium.make(gymnasium.spec(name), **options)
    except (gymnasium.error.Error, KeyError, TypeError, ValueError) as error:
        raise InputError(f"Cannot make the Gymnasium environment {name!r}: {error}") from None


def _option(text: str) -> Any:
    is_word = text.lower() in ("true", "false", "none")
    try:
        return ast.literal_eval(text.capitalize() if is_word else text)
    except (ValueError, SyntaxError):
        return text
