"""Programs in the PRISM language or in JANI, whose states Storm explores."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from tempfile import gettempdir
from typing import Any

import polars as pl

from certmdp.errors import InputError
from certmdp.files.writing import temporary
from certmdp.formats.explicit import RewardName, choose_reward, unsupported
from certmdp.formats.umb import Archive
from certmdp.imports import extra
from certmdp.model.labels import LabelIndex
from certmdp.model.mdp import MDP

_OUT_OF_BOUNDS, _OUT_OF_BOUNDS_VARIABLE = "out_of_bounds", "_OutOfBoundsBit"  # Storm's names


def read_program(
    name: str, reward: RewardName, constants: str | Mapping[str, object] | None
) -> MDP:
    storm = extra("stormpy", "storm", f"Reading {name}")
    is_jani = name.lower().endswith(".jani")
    with _errors_as_refusals(storm, name):
        program = storm.parse_jani_model(name)[0] if is_jani else storm.parse_prism_program(name)
        if program.model_type.name not in ("MDP", "DTMC"):
            raise unsupported(name, program.model_type.name)
        model = _explored(storm, _with_constants(storm, program, constants, name), name)
        archive = Archive(name, _as_umb(storm, model))
        labels = _valuations(model)
    # The archive sorts its rewards, but a structure's number is its place in the program.
    names = archive.reward_names if is_jani else [each.name for each in program.reward_models]
    chosen = choose_reward(names, reward, name)
    mdp = archive.to_mdp(None if chosen is None else archive.reward_names.index(names[chosen]))
    if len(set(labels)) < mdp.n_states:  # the variables do not tell the states apart
        return mdp
    return replace(mdp, space=replace(mdp.space, states=LabelIndex("state", labels)))


@contextmanager
def _errors_as_refusals(storm: Any, name: str) -> Iterator[None]:
    # Storm would also print each error, to the standard output, where results go.
    level = storm.developer.get_log_level()
    storm.developer.set_log_level(storm.developer.LogLevel.OFF)
    try:
        yield
    except InputError:
        raise
    except (storm.exceptions.StormError, RuntimeError, OSError, ValueError, LookupError) as error:
        raise InputError(
            f"{name}: Storm cannot build this model. Correct what it reports: {str(error).strip()}"
        ) from None
    finally:
        storm.developer.set_log_level(level)


def _with_constants(
    storm: Any, program: Any, constants: str | Mapping[str, object] | None, name: str
) -> Any:
    if isinstance(constants, Mapping):
        constants = ",".join(f"{key}={str(value).lower()}" for key, value in constants.items())
    if constants:
        program, _ = storm.instantiate_constants(program, constants)
    if missing := [constant.name for constant in program.constants if not constant.defined]:
        example = ",".join(f"{constant}=..." for constant in missing)
        raise InputError(
            f"{name} leaves {', '.join(missing)} undefined. Give values with "
            f'constants="{example}" or --constants.'
        )
    return program


def _explored(storm: Any, program: Any, name: str) -> Any:
    options = storm.BuilderOptions()
    options.set_build_all_labels()
    options.set_build_all_reward_models()
    options.set_build_choice_labels()
    options.set_build_state_valuations()
    # Storm's exploration checks would notice this too, but they refuse ten steps of 0.1 each.
    options.set_add_out_of_bounds_state()
    try:
        model = storm.build_model(program, options=options)
    except RuntimeError as error:  # a program does not tell beforehand whether it has intervals
        if "interval" not in str(error):
            raise
        model = storm.build_model[storm.Interval](program, options=options)
    if _OUT_OF_BOUNDS in model.labeling.get_labels():
        raise InputError(
            f"{name}: an update takes a variable out of its range. Widen the range, or tighten the "
            "command's guard."
        )
    return model


def _as_umb(storm: Any, model: Any) -> bytes:
    """Storm offers its arrays in no quicker way."""
    options = storm.io.UmbExportOptions()
    options.compression = storm.io.CompressionMode.NO_COMPRESSION
    with temporary(gettempdir(), ".umb") as path:
        storm.io.export_to_umb(model, str(path), options=options)
        return path.read_bytes()


def _valuations(model: Any) -> list[str]:
    """Return labels such as `done=false,x=2`, with the variables in alphabetical order."""
    valuations = model.state_valuations
    columns = [
        f"{variable.name}=" + pl.Series(valuations.get_values_states(variable)).cast(pl.String)
        for variable in sorted(valuations.get_all_variables(), key=lambda each: each.name)
        if variable.name != _OUT_OF_BOUNDS_VARIABLE
        and (variable.has_boolean_type() or variable.has_integer_type())
    ]
    return pl.select(pl.concat_str(columns, separator=",")).to_series().to_list() if columns else []
