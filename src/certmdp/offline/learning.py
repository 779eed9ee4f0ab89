"""`learn` and `evaluate_from_log`: from a log to a policy with guaranteed bounds."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from statistics import NormalDist

import numpy as np

from certmdp.errors import AssumptionWarning, InputError
from certmdp.kernels.arrays import Floats, floats, totals
from certmdp.model.distributions import real_number
from certmdp.model.objectives import Horizon, Objective, Reach, Until, check_objective
from certmdp.model.policy import AnyPolicy, RandomisedPolicy, stationary
from certmdp.model.solution import Bounds
from certmdp.model.sources.policy import PolicySource, read_policy
from certmdp.model.space import Space, Start
from certmdp.offline import wording
from certmdp.offline.dependence import Check, check_log
from certmdp.offline.diagnostics import diagnose
from certmdp.offline.estimate import Estimate
from certmdp.offline.frequencies import frequency_model
from certmdp.offline.gathering import gather_evidence
from certmdp.offline.guarantee import LOWER, UPPER, Guarantor, Side
from certmdp.offline.known import Known, checked
from certmdp.offline.learned import ApproximateInterval, Learned
from certmdp.offline.log import Log, read_log
from certmdp.offline.meanwhile import meanwhile
from certmdp.offline.planning import choose_policy, improve_on_baseline, logged_policy
from certmdp.offline.pooled.method import learn_pooled
from certmdp.offline.setting import Setting
from certmdp.solvers.results import oriented, start_bounds, warn_unless_converged
from certmdp.solvers.stopping import Clock, Tolerance
from certmdp.tables import TableSource


def learn(
    log: Log | TableSource | Sequence[TableSource],
    objective: Objective,
    *,
    known: Known | None = None,
    confidence: float = 0.95,
    minimize: bool = False,
    min_samples: float | None = None,
    method: str = "default",
    pilot: int | Log | None = None,
    rtol: float = 1e-6,
    atol: float | None = None,
    time_limit: float | None = None,
) -> Learned:
    """Return a policy, and bounds on both its true value and the true optimal value.

    The bounds hold for all states together with probability `confidence`, and stay valid however
    often you look as the log grows. The policy is chosen on all the data with mild pessimism. With
    `min_samples`, it keeps to the baseline (or else the logged practice) on pairs seen less often.
    `value` is a cross-fitted estimate. `rtol`, `atol`, `time_limit` and `converged` concern the
    iteration, as in `solve`, and not the statistical width. If the log fails a test of being Markov
    or stationary, there is an `AssumptionWarning`.

    `method="pooled"` chooses the policy on a `pilot` instead, and bounds the start more tightly
    with the other steps. The pilot is an earlier log, or so many first steps: by default a quarter,
    and then the length of the log must have been fixed in advance. See docs/pooled.md.
    """
    if method not in ("default", "pooled"):
        raise InputError(f"method is {method!r}. Give 'default' or 'pooled'.")
    if (min_samples if method == "pooled" else pilot) is not None:
        raise InputError("pilot needs the pooled method, and min_samples the default one.")
    if isinstance(pilot, Log):
        log = pilot + _read(log, known)
    study = Study(log, objective, known, confidence, minimize, rtol, atol, time_limit)
    setting, checks = study.setting, meanwhile(check_log, [study.log])
    if method == "pooled":
        return _warned(learn_pooled(study, pilot), *checks)
    if min_samples is None:
        plan = choose_policy(setting)
    elif real_number(min_samples, "min_samples") < 0 or isinstance(objective, Horizon):
        raise InputError(
            "min_samples must be at least 0, and needs an objective other than Horizon."
        )
    else:
        plan = improve_on_baseline(setting, study.practised.weight, min_samples)
    lower, upper = study.guarantor.policy(plan.policy, LOWER), study.guarantor.optimum()
    estimate = Estimate.cross_fitted(setting, plan, study.start)
    return _warned(study.result(plan.policy, lower, upper, estimate, optimised=True), *checks)


def evaluate_from_log(
    log: Log,
    policy: PolicySource,
    objective: Objective,
    *,
    known: Known | None = None,
    confidence: float = 0.95,
    minimize: bool = False,
    rtol: float = 1e-6,
    atol: float | None = None,
    time_limit: float | None = None,
) -> Learned:
    """Return bounds on a given policy's true value. They hold even if it was fitted to this log."""
    study = Study(log, objective, known, confidence, minimize, rtol, atol, time_limit, policy)
    given, checks = study.read(policy), meanwhile(check_log, [study.log])
    lower, upper = (study.guarantor.policy(given, side) for side in (LOWER, UPPER))
    estimate = Estimate.of_policy(study.setting, given, study.start)
    return _warned(study.result(given, lower, upper, estimate, optimised=False), *checks)


class Study:
    """The checked arguments of one call, and the way from bounds to what users see."""

    def __init__(
        self,
        log: Log | TableSource | Sequence[TableSource],
        objective: Objective,
        known: Known | None,
        confidence: float,
        minimize: bool,
        rtol: float,
        atol: float | None,
        time_limit: float | None,
        policy: PolicySource | None = None,
        simulated: Space | None = None,
    ) -> None:
        check_objective(objective)
        if isinstance(objective, Until):
            raise InputError(
                "No log can show that a target is reached for certain, as Until requires. Declare "
                "the target terminal and use Total."
            )
        if not 0 < real_number(confidence, "confidence") < 1:
            raise InputError(
                f"confidence is {confidence}. Give a number between 0 and 1, such as 0.95."
            )
        self.known, self.confidence, self.log = checked(known), confidence, _read(log, known)
        self.evidence = evidence = gather_evidence(
            self.log, self.known, objective, policy, simulated
        )
        scale = (0.0, 1.0) if isinstance(objective, Reach) else evidence.working_range
        tolerance, sign = Tolerance.of(rtol, atol, scale), -1.0 if minimize else 1.0
        self.setting = Setting(evidence, objective, sign, tolerance, Clock(time_limit))
        self.guarantor = Guarantor(self.setting, 1 - confidence)
        self.start: Start = self._start()
        self.practised: AnyPolicy = (
            RandomisedPolicy(evidence.space, floats(logged_policy(self.setting)))
            if self.known.baseline is None
            else self.read(self.known.baseline)
        )

    def read(self, source: PolicySource) -> AnyPolicy:
        evidence = self.evidence
        idle = evidence.stopped | ((evidence.state_samples == 0) & (not evidence.is_listed))
        inert = idle & ~evidence.space.is_terminal
        policy = read_policy(evidence.space, source, self.known.encoding, inert, self.log.headers)
        return policy if isinstance(self.setting.objective, Horizon) else stationary(policy)

    def result(
        self, policy: AnyPolicy, lower: Side, upper: Side, estimate: Estimate, *, optimised: bool
    ) -> Learned:
        setting, evidence, sign = self.setting, self.evidence, self.setting.sign
        least, most = oriented(lower.states, upper.states, sign)
        value = np.clip(sign * estimate.values, least, most) + 0.0
        worst_rewards = sign * setting.sets.reward_ends(sign)[0]
        return Learned(
            objective=setting.objective,
            minimize=sign < 0,
            optimised=optimised,
            policy=policy,
            lower=floats(least),
            value=floats(value),
            upper=floats(most),
            start=self._at_start(lower, upper, estimate),
            converged=warn_unless_converged(max(lower.excess, upper.excess), setting.clock),
            confidence=self.confidence,
            samples=totals(evidence.space.state, policy.weight * setting.sets.samples, len(value)),
            assumptions=wording.assumptions(evidence),
            advice=wording.advice(setting),
            notes=(*self.log.notes, *wording.lookalikes(evidence)),
            has_baseline=self.known.baseline is not None,
            _action_values=partial(_action_values, estimate),
            _model=partial(frequency_model, evidence, self.start, worst_rewards),
            _practice=self._practice,
            _approximate=partial(self._approximate, estimate),
            _diagnostics=partial(diagnose, self.guarantor, estimate, policy, optimised),
            _checks=partial(check_log, self.log),
        )

    def _start(self) -> Start:
        """Return the declared start; else that of the log's episodes; else that of its steps."""
        evidence = self.evidence
        if self.known.start is not None:
            return evidence.space.read_start(self.known.start)
        seen = evidence.start_count if evidence.start_count.any() else evidence.state_samples
        return evidence.space.read_start(seen / seen.sum())

    def _at_start(self, lower: Side, upper: Side, estimate: Estimate) -> Bounds:
        least, value, most = start_bounds(self.start, lower.states, estimate.values, upper.states)
        if self.known.start is None:
            least, most = lower.start, upper.start
        ends = [
            self.setting.sign * each + 0.0 for each in (least, min(max(value, least), most), most)
        ]
        return Bounds(*ends[:: int(self.setting.sign)])

    def _practice(self) -> Bounds:
        guarantor = self.guarantor
        bound = (
            guarantor.logger
            if self.known.baseline is None
            else partial(guarantor.baseline, self.practised)
        )
        estimate = Estimate.of_policy(self.setting, self.practised, self.start)
        return self._at_start(bound(LOWER), bound(UPPER), estimate)

    def _approximate(self, estimate: Estimate, start: Bounds) -> ApproximateInterval:
        reach = NormalDist().inv_cdf((1 + self.confidence) / 2) * estimate.standard_error
        return ApproximateInterval(
            max(start.value - reach, start.lower), min(start.value + reach, start.upper)
        )


def _read(log: Log | TableSource | Sequence[TableSource], known: Known | None) -> Log:
    return log if isinstance(log, Log) else read_log(log, known=checked(known))


def _warned(learned: Learned, checks: tuple[Check, ...]) -> Learned:
    """Warn the library's caller of each check that failed."""
    learned = replace(learned, _checks=partial(tuple, checks))
    for message in learned.warnings:
        warnings.warn(message, AssumptionWarning, stacklevel=3)
    return learned


def _action_values(estimate: Estimate) -> Floats:
    return estimate.setting.sign * estimate.q + 0.0
