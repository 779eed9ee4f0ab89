"""One question put to a simulator, and the bounds that the samples so far give it."""

from dataclasses import replace
from functools import cached_property, partial

import numpy as np
import polars as pl

from certmdp.errors import InputError
from certmdp.kernels.arrays import Floats, Integers
from certmdp.model.labels import MISSING
from certmdp.model.mdp import MDP
from certmdp.model.objectives import Average, Discounted, Objective, Reach, Total, check_objective
from certmdp.offline.estimate import Estimate
from certmdp.offline.guarantee import LOWER
from certmdp.offline.known import Known, checked
from certmdp.offline.learned import Learned
from certmdp.offline.learning import Study
from certmdp.offline.log import Log, read_log
from certmdp.offline.planning import choose_policy
from certmdp.online.batches import Samples
from certmdp.online.demand import width_shares
from certmdp.online.simulators import Environment, given_policy, task_of
from certmdp.online.task import Task
from certmdp.solvers.results import start_bounds

_EVEN_SHARE = 0.15  # spread over all pairs, so that none is starved by a wrong guess
_TOLERATED_WIDENING = 1.1
_ITERATION_SHARE = 1e-3  # of the width, left to the iteration


class Inquiry:
    """The checked arguments, with what the simulator states of itself added to `known`."""

    def __init__(
        self,
        env: Environment,
        objective: Objective,
        known: Known | None,
        width: float,
        confidence: float,
        minimize: bool,
    ) -> None:
        check_objective(objective)
        if not isinstance(objective, Discounted | Average | Reach | Total):
            raise InputError(
                f"certify cannot bound {type(objective).__name__}. Use Discounted, Average, Reach "
                "or Total."
            )
        known = checked(known)
        task = task_of(env, known.reward_range)
        self.space = space = task.space
        if known.pairs is None and not isinstance(objective, Reach) and task.reward_range is None:
            raise InputError(
                "No number of steps bounds a reward that was never seen. Declare the least and "
                "greatest possible one (reward_range= in Known, or --reward-range LO HI)."
            )
        known = replace(known, reward_range=task.reward_range)
        self._may_terminate = not isinstance(env, MDP) or env.law.terminated is not None
        if isinstance(env, MDP):
            start = env.start if known.start is None else known.start
            known = replace(known, terminal=(*env.terminal, *known.terminal), start=start)
        # The simulator may go on from a state that only the user holds to be terminal.
        self._is_playable = ~np.isin(space.state, [*map(space.states.find, known.terminal)])
        if isinstance(objective, Reach):
            sets = env.state_sets if isinstance(env, MDP) else {}
            target = np.flatnonzero(space.find_states(objective.target, sets, "target"))
            objective = Reach([space.states[state] for state in target])
        self._study = partial(
            Study,
            objective=objective,
            known=known,
            confidence=confidence,
            minimize=minimize,
            rtol=0.0,
            atol=_ITERATION_SHARE * width,
            time_limit=None,
            simulated=space,
        )

    def look(self, samples: Samples) -> "Look":
        study, space = self._study(self._log(samples)), self.space
        listed = study.evidence.space
        choice = listed.find_choices(space.state, space.action)  # the labels are numbered alike
        if (lacking := (choice == MISSING) & self._is_playable).any():
            raise InputError(
                f"The simulator has {space.describe(int(lacking.argmax()))}, which the table of "
                "pairs lacks. Add it, or declare the state terminal."
            )
        return Look(study, choice)

    def _log(self, samples: Samples) -> Log:
        space = self.space
        counts = samples.counts.filter(self._is_playable[samples.counts["choice"].to_numpy()])
        choice = counts["choice"].to_numpy()
        steps = counts.select(
            space.states.column("state", space.state[choice]),
            space.actions.column("action", space.action[choice]),
            space.states.column("next_state", counts["next_state"].to_numpy()),
            "reward",
            "count",
            *["terminated"] * self._may_terminate,
        )
        (tally,) = read_log(steps).sources
        # Counts have no order, but every reset is known to have been a fresh draw.
        first = np.flatnonzero(samples.starts)
        state = tally.states.find_all(space.states.column("state", first))
        starts = pl.DataFrame({"state": state, "count": samples.starts[first], "row": 1})
        starts = starts.cast(tally.starts.schema)
        return Log((replace(tally, name="The simulator's counts", starts=starts),))


class Look:
    """The policy with the best lower bound, or else the `mild` one of `learn`, and both bounds.

    `choice` gives the study's number for each of the simulator's choices, or `MISSING`.
    """

    def __init__(self, study: Study, choice: Integers, mild: bool = False) -> None:
        self.study, self._choice, guarantor = study, choice, study.guarantor
        strict = () if mild else (guarantor.budget.for_every_policy, guarantor.enough)
        self._plan = choose_policy(study.setting, *strict)
        self.policy = self._plan.policy
        self.lower, self.upper = guarantor.policy(self.policy, LOWER), guarantor.optimum()

    @cached_property
    def start(self) -> tuple[float, float]:
        """The bounds at the start, as the user sees them."""
        is_declared = self.study.known.start is not None
        least, most = self._start_of_states if is_declared else (self.lower.start, self.upper.start)
        return (least, most) if self.study.setting.sign > 0 else (0 - most, 0 - least)

    @property
    def width(self) -> float:
        return _between(*self.start)

    def shares(self) -> Floats:
        """Return each of the simulator's choices' share of the width, and then the start's."""
        evidence, space = self.study.evidence, self.study.evidence.space
        shares = width_shares(self.study, self.policy) + _EVEN_SHARE / space.n_choices
        shares = np.append(shares * ~evidence.stopped[space.state], 0.0)[self._choice]
        of_states = _between(*self._start_of_states) / self.width if np.isfinite(self.width) else 1
        of_states = float(np.clip(of_states, _EVEN_SHARE, 1.0))
        return np.append(of_states * shares, 1 - of_states)

    def settling(self) -> "Look":
        """Wide bounds hardly rank policies, so prefer `learn`'s if it does not widen them much."""
        mild = Look(self.study, self._choice, mild=True)
        return mild if mild.width <= _TOLERATED_WIDENING * self.width else self

    def result(self) -> Learned:
        study, space = self.study, self.study.evidence.space
        if study.known.baseline is None:  # the sampler kept changing, so it is no practice to bound
            study.practised = given_policy(Task(space, None), None)
            study.known = replace(study.known, baseline=study.practised)
        estimate = Estimate.cross_fitted(study.setting, self._plan, study.start)
        return study.result(self.policy, self.lower, self.upper, estimate, optimised=True)

    @cached_property
    def _start_of_states(self) -> tuple[float, float]:
        lower, upper = self.lower.states, self.upper.states
        least, _, most = start_bounds(self.study.start, lower, lower, upper)
        return least, most


def _between(lower: float, upper: float) -> float:
    return 0.0 if lower == upper else upper - lower
