"""The commands."""

from dataclasses import asdict, replace
from typing import Literal

from cyclopts import App, Parameter

import certmdp as cm
from certmdp.cli.certifying import certify
from certmdp.cli.comparing import compare
from certmdp.cli.destinations import check_destinations
from certmdp.cli.messages import reporting, say
from certmdp.cli.models import load_log, load_model
from certmdp.cli.options import (
    Accuracy,
    Columns,
    Declarations,
    Files,
    Goal,
    Reading,
    States,
    Within,
)
from certmdp.cli.output import deliver, show
from certmdp.cli.planning import plan
from certmdp.cli.running import simulate, train
from certmdp.errors import InputError

app = App(
    name="certmdp",
    help="Policies with guaranteed bounds, from a model or a log.",
    help_format="plaintext",
    default_parameter=Parameter(negative=()),
    result_action="return_value",
    suppress_keyboard_interrupt=False,
)
app.command(compare)
app.command(train)
app.command(certify)
app.command(simulate)
app.command(plan)


@app.command
def solve(
    model: str,
    *,
    goal: Goal = Goal(),
    reading: Reading = Reading(),
    states: States = States(),
    within: Within = Within(),
    exact: bool = False,
    accuracy: Accuracy = Accuracy(),
    files: Files = Files(),
) -> int:
    """Find a policy for a known model, with certain bounds.

    Parameters
    ----------
    model
        A table, a .drn, .tra, .umb or .npz file, a PRISM or JANI program, or gym:NAME.
    exact
        Read the numbers as typed, and answer in fractions. For small models.
    """
    check_destinations([model], **files.outputs())
    objective = goal.objective()
    with reporting():
        mdp = load_model(model, reading, states, files.encoding, needs_rewards=not goal.reach)
        solution = cm.solve(
            within.applied(mdp),
            objective,
            minimize=goal.minimize,
            nature=within.nature,
            exact=exact,
            **asdict(accuracy),
        )
        return deliver(solution, files, model)


@app.command
def evaluate(
    model: str,
    policy: str,
    *,
    goal: Goal = Goal(),
    constants: str | None = None,
    states: States = States(),
    within: Within = Within(),
    exact: bool = False,
    from_log: bool = False,
    columns: Columns = Columns(),
    declarations: Declarations = Declarations(),
    confidence: float | None = None,
    accuracy: Accuracy = Accuracy(),
    files: Files = Files(),
) -> int:
    """Bound the value of a given policy, in a model or by a log.

    Parameters
    ----------
    model
        A model as for solve, where --reward names its reward structure; or a log as for learn.
    policy
        A table of state, action and optionally probability or step.
    constants
        As for solve.
    exact
        As for solve.
    from_log
        Read the first file as a log. The flags that only a log has imply this.
    confidence
        As for learn.
    """
    check_destinations([model, policy, *declarations.tables()], **files.outputs())
    objective, options = goal.objective(), {"minimize": goal.minimize, **asdict(accuracy)}
    log_flags = replace(columns, reward=None), declarations, confidence
    solution: cm.Solution
    with reporting():
        if from_log or log_flags != (Columns(), Declarations(), None):
            if exact or constants or within != Within():
                raise InputError("--exact, --constants and the uncertainty flags need a model.")
            log, known = load_log([model], columns, declarations, states, files.encoding)
            options["confidence"] = 0.95 if confidence is None else confidence
            solution = cm.evaluate(log, policy, objective, known=known, **options)
        else:
            reading = Reading(reward=columns.reward, constants=constants)
            mdp = load_model(model, reading, states, files.encoding, needs_rewards=not goal.reach)
            options |= {"nature": within.nature, "exact": exact, "encoding": files.encoding}
            solution = cm.evaluate(within.applied(mdp), policy, objective, **options)
        return deliver(solution, files, model)


@app.command
def learn(
    log: str,
    /,
    *more_logs: str,
    goal: Goal = Goal(),
    columns: Columns = Columns(),
    declarations: Declarations = Declarations(),
    states: States = States(),
    confidence: float = 0.95,
    min_samples: int | None = None,
    method: Literal["default", "pooled"] = "default",
    pilot: int | None = None,
    accuracy: Accuracy = Accuracy(),
    files: Files = Files(),
) -> int:
    """Find a policy from a log, with bounds that hold at a stated confidence.

    Parameters
    ----------
    log
        A table with one row per step.
    more_logs
        Further tables, which add to the first.
    confidence
        The probability with which all bounds hold together.
    min_samples
        Keep to current practice on the pairs that were seen less often than this.
    method
        The pooled certificate is tighter, but needs known rewards and a known start.
    pilot
        For the pooled method, how many of the first steps choose the policy.
    """
    check_destinations([log, *more_logs, *declarations.tables()], **files.outputs())
    objective = goal.objective()
    with reporting():
        steps, known = load_log([log, *more_logs], columns, declarations, states, files.encoding)
        learned = cm.learn(
            steps,
            objective,
            known=known,
            confidence=confidence,
            minimize=goal.minimize,
            min_samples=min_samples,
            method=method,
            pilot=pilot,
            **asdict(accuracy),
        )
        return deliver(learned, files, steps.name)


@app.command
def inspect(
    model: str,
    policy: str | None = None,
    *,
    reading: Reading = Reading(),
    states: States = States(),
    json: bool = False,
    encoding: str = "utf-8",
) -> None:
    """Describe the structure of a model, or of a policy's chain in it.

    Parameters
    ----------
    model
        As for solve.
    policy
        As for evaluate.
    json
        Print one JSON object instead of a table.
    encoding
        The encoding of the text files that are read.
    """
    from certmdp.formats.explicit import SeveralRewardsError
    from certmdp.report.structure import print_structure, structure_record

    with reporting():
        try:
            mdp = load_model(model, reading, states, encoding)
        except SeveralRewardsError:
            say("The file has several reward structures. None is shown; --reward picks one.")
            mdp = load_model(model, reading, states, encoding, needs_rewards=False)
        show(cm.inspect(mdp, policy, encoding=encoding), print_structure, structure_record, json)


@app.command
def convert(
    model: str,
    destination: str,
    *,
    reading: Reading = Reading(),
    states: States = States(),
    encoding: str = "utf-8",
) -> None:
    """Write a model in another format.

    Parameters
    ----------
    model
        As for solve.
    destination
        The file to write: .csv, .parquet, .drn, .drn.gz, .tra, .umb or .npz.
    encoding
        The encoding of the text files that are read.
    """
    from certmdp.formats.writing import model_suffix

    model_suffix(destination)
    check_destinations([model], destination=destination)
    with reporting():
        cm.write_model(load_model(model, reading, states, encoding), destination)
