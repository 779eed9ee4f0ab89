"""The `plan` command."""

from decimal import MAX_EMAX, ROUND_CEILING, Context, Decimal
from typing import TYPE_CHECKING, Any, Literal

import certmdp as cm
from certmdp.cli.messages import TOO_WIDE, reporting
from certmdp.cli.models import load_model
from certmdp.cli.options import Reading, States
from certmdp.cli.output import show
from certmdp.errors import InputError

if TYPE_CHECKING:
    from rich.console import Console

_MOST_SPELLED_OUT = 10**15  # a reader of JSON may hold integers as doubles
_THREE_DIGITS = Context(prec=3, rounding=ROUND_CEILING, Emax=MAX_EMAX)
_REWARDS = {"state": "fixed by the state", "pair": "fixed by state and action", "random": "random"}


def plan(
    model: str | None = None,
    *,
    states: int | None = None,
    actions: int | None = None,
    p_min: float | None = None,
    accuracy: float,
    confidence: float = 0.95,
    discount: float | None = None,
    reward_span: float | None = None,
    rewards: Literal["state", "pair", "random"] | None = None,
    minimize: bool = False,
    max_steps: float = 1e8,
    seed: int = 0,
    reading: Reading = Reading(),
    ends: States = States(),
    json: bool = False,
    encoding: str = "utf-8",
) -> int:
    """Say how much data is enough in the worst case, and how much a guessed model takes.

    Parameters
    ----------
    model
        A guess at the model, as for solve. It is certified in simulation, and gives the defaults.
    states
        How many states there are.
    actions
        How many actions a state has at most.
    p_min
        The least probability that a possible successor has.
    accuracy
        How far off the reward per step, or the discounted value, may be either way.
    confidence
        The probability with which that accuracy is met.
    discount
        Plan for the discounted value, not the reward per step.
    reward_span
        The greatest reward less the least. Without a model, 1 by default.
    rewards
        What determines the reward, if anything. Without a model, random by default.
    minimize
        The guessed model's rewards are costs.
    max_steps
        The steps after which to stop the simulation.
    seed
        The seed of the simulation.
    json
        Print one JSON object instead of a table.
    encoding
        The encoding of the text files that are read.
    """
    from certmdp.model.arguments import whole_number
    from certmdp.theory.arguments import positive, share
    from certmdp.theory.needs import Setting

    step_share = 1 - (0 if discount is None else share(discount, "--discount", or_zero=True))
    epsilon = positive(accuracy, "--accuracy") * step_share
    delta = 1 - share(confidence, "--confidence")
    flags = zip(Setting._fields, (states, actions, p_min, reward_span, rewards), strict=False)
    given: dict[str, Any] = {name: value for name, value in flags if value is not None}
    if model is None and None in (states, actions, p_min):
        raise InputError("Give --states, --actions and --p-min, or a guessed model.")
    with reporting():
        mdp = None if model is None else load_model(model, reading, ends, encoding)
        setting = Setting(**given) if mdp is None else Setting.of(mdp)._replace(**given)
        needs = setting.needs(epsilon, delta)._asdict()
        record = setting._asdict() | {name: _count(number) for name, number in needs.items()}
        record |= {"accuracy": accuracy, "confidence": confidence, "discount": discount}
        if discount is not None:
            record["settling_time"] = None
        converged, record["certify"] = True, None
        if mdp is not None:
            if setting.p_min > (least := Setting.of(mdp).p_min) * (1 + 1e-9):
                raise InputError(
                    f"--p-min is {p_min}, but the model has a probability of {least:g}. Lower it."
                )
            certified = cm.certify(
                mdp,
                cm.Average() if discount is None else cm.Discounted(discount),
                known=cm.Known(p_min=setting.p_min),
                width=2 * accuracy,
                confidence=confidence,
                max_steps=whole_number(max_steps, "--max-steps"),
                seed=seed,
                minimize=minimize,
            )
            converged = certified.converged
            record["certify"] = {"steps": certified.steps, "converged": converged}
    show(record, _print_plan, dict, json)
    return 0 if converged else TOO_WIDE


def _count(number: Decimal | None) -> int | str | None:
    if number is None:
        return None
    return int(number) if number < _MOST_SPELLED_OUT else f"{_THREE_DIGITS.plus(number):.2e}"


def _print_plan(record: dict[str, Any], console: "Console") -> None:
    from rich.table import Table

    worth = "reward per step" if record["discount"] is None else "discounted value"
    console.print(
        f"{record['states']:,} states, {record['actions']:,} actions, p_min {record['p_min']:g}.\n"
        f"Rewards span {record['reward_span']:g} and are {_REWARDS[record['rewards']]}.\n"
        f"For the {worth} within {record['accuracy']:g}, at confidence {record['confidence']}:"
    )
    table = Table.grid(padding=(0, 2))
    table.add_column(style="bold", no_wrap=True)
    table.add_column(justify="right", no_wrap=True)
    for name, meaning in {
        "samples_per_pair": "samples of each state and action",
        "exploration_length": "steps of uniform play in a communicating model",
        "settling_time": "steps for a unichain policy's mean to settle",
    }.items():
        if (count := record[name]) is not None:
            table.add_row("worst case", count if isinstance(count, str) else f"{count:,}", meaning)
    if run := record["certify"]:
        outcome = "to certify the guessed model" if run["converged"] else "were not enough"
        table.add_row("simulated", f"{run['steps']:,}", f"steps {outcome}")
    console.print(table)
    if not record["communicating"]:
        console.print("Uniform play has no bound here: some state cannot reach some other.")
