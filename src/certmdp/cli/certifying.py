"""The `certify` command."""

from dataclasses import asdict

import certmdp as cm
from certmdp.cli.destinations import check_destinations
from certmdp.cli.interrupts import stopping_early
from certmdp.cli.messages import INTERRUPTED, reporting
from certmdp.cli.models import load_simulator
from certmdp.cli.options import Declarations, Files, Goal, Reading, States
from certmdp.cli.output import deliver


def certify(
    simulator: str,
    *,
    goal: Goal = Goal(),
    width: float = 0.05,
    confidence: float = 0.95,
    max_steps: float = 1e8,
    seed: int = 0,
    declarations: Declarations = Declarations(),
    reading: Reading = Reading(),
    states: States = States(),
    files: Files = Files(),
) -> int:
    """Sample a simulator until the bounds at the start are narrow enough.

    Parameters
    ----------
    simulator
        A model file, or gym:NAME for a Gymnasium environment. It is only reset and stepped.
    width
        How far apart the bounds at the start may be.
    confidence
        The probability with which all bounds hold together.
    max_steps
        The steps after which to settle for wider bounds.
    seed
        The same seed gives the same result.
    """
    check_destinations([simulator, *declarations.tables()], **files.outputs())
    objective = goal.objective()
    with reporting():
        env = load_simulator(simulator, reading, states, files.encoding, not goal.reach)
        # A model has taken in the start and the terminal states, named sets included.
        where = {} if isinstance(env, cm.MDP) else asdict(states)
        known = cm.Known(**asdict(declarations), **where, encoding=files.encoding)
        with stopping_early():
            certified = cm.certify(
                env,
                objective,
                known=known,
                width=width,
                confidence=confidence,
                max_steps=max_steps,
                seed=seed,
                minimize=goal.minimize,
            )
        code = deliver(certified, files, simulator)
    return INTERRUPTED if certified.interrupted else code
