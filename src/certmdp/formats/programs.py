"""Programs in the PRISM language or in JANI, whose states Storm explores."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from tempfile import gettempdir
from typing import Any

import polars as pl

from certmdp.errors import InputError
from certmdp.files.writing import temporary
from certmdp.formats.drn import read_drn
from certmdp.formats.explicit import RewardName, choose_reward, unsupported
from certmdp.formats.umb import Archive
from certmdp.imports import extra
from certmdp.model.labels import LabelIndex
from certmdp.model.mdp import MDP
from certmdp.model.sources.table import MOST_ROWS_KEPT_AS_TYPED

Constants = str | Mapping[str, object] | None

_OUT_OF_BOUNDS, _OUT_OF_BOUNDS_VARIABLE = "out_of_bounds", "_OutOfBoundsBit"  # Storm's names


def read_program(name: str, reward: RewardName, constants: Constants) -> MDP:
    storm = extra("stormpy", "storm", f"Reading {name}")
    with _errors_as_refusals(storm, name):
        program = _parsed(storm, name, constants)
        model = _explored(storm, program, name, storm.build_model)
        archive = Archive(name, _as_umb(storm, model))
        # The archive sorts its rewards, but a structure's number is its place in the program.
        listed = archive.reward_names
        names = listed if _is_jani(name) else [each.name for each in program.reward_models]
        chosen = None if (place := choose_reward(names, reward, name)) is None else names[place]
        if model.nr_transitions <= MOST_ROWS_KEPT_AS_TYPED:
            with suppress(RuntimeError, InputError):  # intervals, roots and logarithms need doubles
                return _in_fractions(storm, name, constants, chosen)
        return _labelled(archive.to_mdp(None if chosen is None else listed.index(chosen)), model)


def _in_fractions(storm: Any, name: str, constants: Constants, reward: str | None) -> MDP:
    """Explore again. In doubles, 1 - 0.9 is not 0.1, and 1 - 0.7 - 0.3 is a possible step."""
    program = _parsed(storm, name, constants)
    model = _explored(storm, program, name, storm.build_model[storm.Rational])
    with temporary(gettempdir(), ".drn") as path:  # Storm writes no fractions to UMB
        storm.io.export_to_drn(model, str(path))
        # A structure without a name shows only as a second space, so number them all.
        head, key, rest = path.read_text(encoding="utf-8").partition("@reward_models\n")
        line, _, body = rest.partition("\n")
        numbers = {each: str(number) for number, each in enumerate(line.split(" ")[:-1])}
        path.write_text(f"{head}{key}{' '.join(numbers.values())}\n{body}", encoding="utf-8")
        return _labelled(
            read_drn(str(path), reward is not None and numbers[reward], "utf-8"), model
        )


def _is_jani(name: str) -> bool:
    return name.lower().endswith(".jani")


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


def _parsed(storm: Any, name: str, constants: Constants) -> Any:
    program = storm.parse_jani_model(name)[0] if _is_jani(name) else storm.parse_prism_program(name)
    if program.model_type.name not in ("MDP", "DTMC"):
        raise unsupported(name, program.model_type.name)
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


def _explored(storm: Any, program: Any, name: str, build: Any) -> Any:
    options = storm.BuilderOptions()
    options.set_build_all_labels()
    options.set_build_all_reward_models()
    options.set_build_choice_labels()
    options.set_build_state_valuations()
    # Storm's exploration checks would notice this too, but they refuse ten steps of 0.1 each.
    options.set_add_out_of_bounds_state()
    try:
        model = build(program, options=options)
    except RuntimeError as error:  # a program does not tell beforehand whether it has intervals
        if build is not storm.build_model or "interval" not in str(error):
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


def _labelled(mdp: MDP, model: Any) -> MDP:
    if len(set(labels := _valuations(model))) < mdp.n_states:  # they do not tell the states apart
        return mdp
    return replace(mdp, space=replace(mdp.space, states=LabelIndex("state", labels)))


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
