"""`Average`: the long-run reward per step, in any model.

Every run ends up in an end component, where the best it can earn is that component's optimal gain.
So bracket those gains, then choose where to stay: an undiscounted problem on the quotient, in which
staying is worth the gain (Ashok, Chatterjee, Daca, Kretinsky and Meggendorfer, 2017).
"""

from dataclasses import replace

import numpy as np

from certmdp.kernels.arrays import Floats, Indices
from certmdp.model.graph import NO_COMPONENT
from certmdp.solvers.certificate import Certificate
from certmdp.solvers.gain import Gains, bracket_gains
from certmdp.solvers.plateaus import bound_over_plateaus
from certmdp.solvers.problem import Problem
from certmdp.solvers.quotient import Quotient
from certmdp.solvers.search import Search
from certmdp.solvers.stopping import Clock, Tolerance, midpoint


def average(problem: Problem, tolerance: Tolerance, clock: Clock) -> tuple[Certificate, Floats]:
    """Bound each node's optimal gain, and give relative values within the end components.

    If there is just one end component, the policy is unichain.
    """
    graph = problem.graph
    components = graph.end_components(graph.everything)
    if not components.size:
        return Certificate(
            problem.initial, problem.initial, problem.first_policy()
        ), problem.initial
    may_end = bool(problem.is_terminal.any())
    share = 1.0 if components.size == 1 and not may_end else 0.25

    def allowed_width(lower: Floats, upper: Floats) -> Floats:
        cancels = lower.min() < 0 < upper.max()  # then a mean of large gains may be small
        size = np.where(cancels, 0.0, np.minimum(np.abs(lower), np.abs(upper)))
        return share * tolerance.allowed(size)

    gains = bracket_gains(problem, components, allowed_width, clock)
    ended = problem.initial[problem.is_terminal][:1]
    least, most = np.append(gains.lower, ended).min(), np.append(gains.upper, ended).max()
    if components.size == 1 and not may_end:
        lower, upper = (np.full(problem.size, end, problem.initial.dtype) for end in (least, most))
        return Certificate(lower, upper, gains.policy), gains.relative_values

    unpaid = replace(problem, rows=problem.rows.unpaid())
    quotient = Quotient.of(unpaid, components, graph.everything, may_stay=True)

    def staying_worth(worth: Floats) -> Certificate:
        initial = np.append(quotient.problem.initial[: -components.size], worth)
        return bound_over_plateaus(
            replace(quotient.problem, initial=initial), tolerance.scaled(0.25), clock
        )

    below = staying_worth(gains.lower)
    upper = below.upper
    if gap := (gains.upper - gains.lower).max():  # no value can rise by more than all gains do
        upper = np.nextafter(upper + np.nextafter(gap, np.inf), np.inf)
        if tolerance.excess(below.lower, upper) > 1:
            upper = staying_worth(gains.upper).upper
    upper = np.where(quotient.problem.is_terminal, below.upper, upper)
    lower, upper, policy = quotient.lift(below._replace(upper=upper), gains.policy)
    policy = _staying_well(problem, quotient, policy, gains)
    return Certificate(
        np.maximum(lower, least), np.minimum(upper, most), policy
    ), gains.relative_values


def bias(chain: Problem) -> Floats:
    """Estimate the h with gain + h = r + P h whose long-run mean is 0, for a policy's chain."""
    finest, clock, graph = Tolerance(1e-12, 0.0), Clock(None), chain.graph
    classes = graph.end_components(graph.everything)
    relative = np.zeros(chain.size)
    if classes.size:
        relative = bracket_gains(chain, classes, lambda lower, _: 0 * lower, clock).relative_values
    gain = midpoint(*average(chain, finest, clock)[0][:2])
    # The closed classes' values are known up to a constant each, and the rest follow from them.
    transient = chain.with_bonus(-gain).keeping(~classes.internal)
    values = Search(replace(transient, initial=relative), clock).run(lambda _: np.inf).values
    paying_values = replace(chain, rows=chain.rows.unpaid()).with_bonus(values)
    return values - midpoint(*average(paying_values, finest, clock)[0][:2])


def _staying_well(problem: Problem, quotient: Quotient, policy: Indices, gains: Gains) -> Indices:
    """Play for the gain in each component that the policy does not leave."""
    graph, (component, internal, _) = problem.graph, quotient.components
    exits = component[graph.having(graph.played(policy) & ~internal)]
    stays = (component != NO_COMPONENT) & ~np.isin(component, exits)
    return np.where(stays, gains.policy, policy)
