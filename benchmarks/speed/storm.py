"""The adapter for Storm, which takes its models from files."""

import gzip
import io
import json
import tarfile
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.cells import ACCURACY
from benchmarks.families import CsrMdp
from benchmarks.speed.peers import Loaded
from benchmarks.speed.question import Question

_FORMULAS = {
    "discounted": "R{}=? [Cdiscount={!r}]",
    "average": "R{}=? [LRA]",
    "reach": 'P{}=? [F "target"]',
    "until": 'R{}=? [F "target"]',
}
_METHODS = {
    "vi": "VALUE_ITERATION",
    "ovi": "OPTIMISTIC_VALUE_ITERATION",
    "svi": "SOUND_VALUE_ITERATION",
    "ii": "INTERVAL_ITERATION",
    "lp": "LINEAR_PROGRAMMING",
}


def storm(question: Question, method: str, through_sink: bool = False) -> Loaded:
    """`method` is "sound", which is Storm's default, or one of `_METHODS`.

    Discounting can be posed as a leak to a sink, which opens up other methods, and intervals.
    """
    import stormpy

    size, offset = None, 0.0
    precision = question.step if method == "vi" and question.discount < 1 else ACCURACY
    if through_sink:
        model, size = question.model, question.model.n_states
        floor = min(model.reward.min(), 0.0)  # rewards until a target must not be negative
        offset = floor / (1 - question.discount)
        model = model._replace(reward=model.reward - floor).leaking(question.discount)
        question = question._replace(model=model, kind="until", target=(size,))

    built, environment = _built(question), _environment(question, method, precision)
    formula = _FORMULAS[question.kind].format(
        "min" if question.minimize else "max", question.discount
    )
    query = stormpy.parse_properties(formula)[0]
    nature = stormpy.UncertaintyResolutionMode.ROBUST if question.radius else None
    return Loaded(
        lambda: stormpy.model_checking(
            built, query, environment=environment, uncertainty_resolution_mode=nature
        ),
        lambda answer: np.array(answer.get_value_vector()[:size], float) + offset,
        keeps_answer=False,
    )


def _environment(question: Question, method: str, precision: float):
    """A model from a file keeps Storm's own tolerance, which is relative."""
    import stormpy
    from stormpy import developer, environments

    is_sound, is_generated = method not in ("vi", "lp"), isinstance(question.model, CsrMdp)
    if question.kind == "average" and is_generated:  # these can be set only once in a process
        options = f"--lra:precision {precision!r} --lra:absolute --lra:nondetmethod"
        developer.set_from_exploded_string([*options.split(), "lp" if method == "lp" else "vi"])
        environment = developer.EnvironmentBuilder.build_environment()
    else:
        environment = environments.sound() if is_sound else stormpy.Environment()
    solver = environment.solver()
    solver.force_soundness = is_sound
    if method != "sound":
        solver.min_max().method = getattr(environments.MinMaxMethod, _METHODS[method])
    if is_generated:
        for part in (solver.min_max(), solver.native()):
            part.precision, part.relative_termination_criterion = stormpy.Rational(precision), False
    return environment


def _built(question: Question):
    import stormpy

    with TemporaryDirectory() as folder:
        if isinstance(question.model, Path):
            path = Path(folder, "model.drn")
            path.write_bytes(gzip.decompress(question.model.read_bytes()))
            return stormpy.build_model_from_drn(str(path))
        _write_umb(path := Path(folder, "model.umb"), question)
        options = stormpy.io.UmbImportOptions()
        options.build_state_valuations = options.build_choice_labeling = False
        return stormpy.build_model_from_umb(path, options=options)


def _write_umb(path: Path, question: Question) -> None:
    """Write the arrays as they are, so that Storm's model owes nothing to certmdp's writer."""
    model = question.model

    def marking(states):
        bits = np.zeros(-(-model.n_states // 64) * 64, bool)
        bits[list(states)] = True
        return np.packbits(bits, bitorder="little").tobytes()

    probability, reward, number = model.probability, model.reward, {"size": 64, "type": "double"}
    if question.radius:
        probability, reward = np.column_stack(model.intervals(question.radius)), reward.repeat(2)
        number = {"size": 128, "type": "double-interval"}
    counts = {"players": 1, "initial-states": 1, "states": model.n_states}
    counts |= {"choices": model.n_choices, "branches": model.n_transitions}
    counts |= {"choice-actions": 0, "branch-actions": 0, "observations": 0}
    system = {f"#{name}": count for name, count in counts.items()}
    target = {"alias": "target", "applies-to": ["states"], "type": {"size": 1, "type": "bool"}}
    index = {
        "format-version": 1,
        "format-revision": 0,
        "transition-system": system | {"time": "discrete", "branch-probability-type": number},
        "annotations": {
            "aps": {"target": target},
            "rewards": {"r": {"alias": "r", "applies-to": ["choices"], "type": number}},
        },
    }
    members = {
        "index.json": json.dumps(index).encode(),
        "state-to-choices.bin": model.state_ptr.astype("<u8").tobytes(),
        "state-is-initial.bin": marking([0]),
        "choice-to-branches.bin": model.choice_ptr.astype("<u8").tobytes(),
        "branch-to-target.bin": model.successor.astype("<u8").tobytes(),
        "branch-to-probability.bin": probability.tobytes(),
        "annotations/aps/target/states/values.bin": marking(question.target),
        "annotations/rewards/r/choices/values.bin": reward.tobytes(),
    }
    with tarfile.open(path, "w") as archive:
        for name, content in members.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
