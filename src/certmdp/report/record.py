"""Results as JSON."""

import json
import math
from collections.abc import Mapping
from typing import Any

import polars as pl

from certmdp.model.fractions import as_text
from certmdp.model.labels import label_text
from certmdp.model.objectives import Average
from certmdp.model.policy import StagedPolicy
from certmdp.model.solution import Solution
from certmdp.report.kinds import is_certified, is_learned
from certmdp.report.sentences import guarantee

_MOST_SUGGESTIONS = 100


def solution_record(solution: Solution) -> dict[str, Any]:
    record: dict[str, Any] = {
        "guarantee": guarantee(solution),
        "converged": solution.converged,
        "start": solution.start.in_doubles()._asdict(),
        "policy": solution.policy,
        "states": solution.states,
        **{name: column.tolist() for name, column in solution.columns().items()},
    }
    if solution.is_exact:
        record["start"]["exact"] = as_text(solution.start.value)
    if isinstance(solution.objective, Average) and not is_learned(solution):
        record["bias"] = solution.bias.tolist()
    if isinstance(solution.policy, StagedPolicy):
        record["switches"] = solution.policy.table().filter(pl.col("step") > 0).to_dicts()
    if is_learned(solution):
        for name in ("confidence", "verdict", "warnings", "assumptions", "advice", "notes"):
            record[name] = getattr(solution, name)
        record |= {
            "approximate_interval": solution.approximate_interval._asdict(),
            "practice": solution.practice._asdict(),
            "checks": [check._asdict() for check in solution.checks],
            "thin_share": solution.diagnostics.thin_share,
            "to_sample": solution.diagnostics.to_sample.head(_MOST_SUGGESTIONS).to_dicts(),
        }
    if is_certified(solution):
        record |= {"steps": solution.steps, "interrupted": solution.interrupted}
    return record


def to_json(record: Mapping[str, Any]) -> str:
    """Return strict JSON, in which infinities are the strings "inf" and "-inf"."""
    return json.dumps(_strict(record), allow_nan=False, default=str)


def _strict(item: Any) -> Any:
    if isinstance(item, float):
        return item if math.isfinite(item) else str(item)
    if isinstance(item, list | tuple):
        return [_strict(each) for each in item]
    if isinstance(item, Mapping):
        return {label_text(key): _strict(each) for key, each in item.items()}
    return item
