"""The `compare` command."""

from dataclasses import asdict
from typing import Literal

import certmdp as cm
from certmdp.cli.destinations import check_destinations
from certmdp.cli.messages import TOO_WIDE, reporting
from certmdp.cli.models import load_model
from certmdp.cli.options import Accuracy, Goal, Reading, States
from certmdp.cli.output import show, write_report
from certmdp.errors import InputError


def compare(
    model: str,
    other: str | None = None,
    *,
    goal: Goal = Goal(),
    policy: str | None = None,
    loss: float | None = None,
    kind: Literal["ratio", "relative", "absolute", "l1", "kl"] | None = None,
    reading: Reading = Reading(),
    states: States = States(),
    accuracy: Accuracy = Accuracy(),
    json: bool = False,
    report: str | None = None,
    encoding: str = "utf-8",
) -> int:
    """Compare two models, or find how wrong one may be before a policy suffers.

    Parameters
    ----------
    model
        As for solve.
    other
        A second model, with the same states and actions.
    policy
        In place of a second model: a policy table, as for evaluate.
    loss
        How far from optimal that policy may be at the start.
    kind
        How to measure the model's error, as for solve. By default, ratio.
    json
        Print one JSON object instead of a table.
    report
        For two models: write a self-contained page here (.html).
    encoding
        The encoding of the text files that are read.
    """
    objective = goal.objective()
    if (None in (policy, loss)) if other is None else (policy, loss, kind) != (None, None, None):
        raise InputError("Give either a second model, or --policy FILE with --loss X.")
    if other is None and report is not None:
        raise InputError("--report needs a second model. Leave it out, or use evaluate --report.")
    check_destinations([model, other], report=report)
    from certmdp.report import comparison as shown

    def load(name: str) -> "cm.MDP":
        return load_model(name, reading, states, encoding, needs_rewards=not goal.reach)

    with reporting():
        mdp = load(model)
        if other is not None:
            result = cm.compare(
                mdp, load(other), objective, minimize=goal.minimize, **asdict(accuracy)
            )
            write_report(result, report, model, other)
            show(result, shown.print_comparison, shown.comparison_record, json)
            return 0 if result.converged else TOO_WIDE
        assert policy is not None
        assert loss is not None
        kind = kind or "ratio"
        nominal = cm.evaluate(mdp, policy, objective, encoding=encoding, **asdict(accuracy))
        radius = cm.tolerable_error(
            mdp,
            nominal.policy,
            objective,
            loss=loss,
            kind=kind,
            minimize=goal.minimize,
            time_limit=accuracy.time_limit,
        )
    show(shown.Leeway(radius, kind, loss, nominal), shown.print_leeway, shown.leeway_record, json)
    return 0 if nominal.converged else TOO_WIDE
