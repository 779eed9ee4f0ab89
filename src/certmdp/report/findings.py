"""What to make of a solution, for a reader who will act on it. Doubt always outranks good news."""

import math
from typing import TYPE_CHECKING

import numpy as np

from certmdp.model.objectives import Average, Discounted, Horizon, Until
from certmdp.model.solution import Solution
from certmdp.report.blocks import Finding
from certmdp.report.kinds import is_certified, is_learned
from certmdp.report.numbers import at_least, at_most, format_bounds, interval
from certmdp.report.sentences import STEADY, is_worse, measure, per_cent, rival
from certmdp.report.text import counted

if TYPE_CHECKING:
    from certmdp.offline.learned import Learned

_TOO_SOON = "before the bounds were as narrow as asked. They hold all the same."
UNCONVERGED = f"The calculation stopped {_TOO_SOON}"
_NOT_COMPARED = "The policy was given, not chosen. Another may be better."
_SAYS_LITTLE = "That says little about the policy. Check the model, or try another objective."
READABLE_DIGITS = 6
_WIDE = 0.25  # of the estimate
_MUCH_THIN_DATA = 0.05  # of the policy's steps


def finding(solution: Solution) -> Finding:
    return _from_data(solution) if is_learned(solution) else _from_model(solution)


def meaning(solution: Solution) -> str:
    """Say what a value measures, and which way is good."""
    paid, objective = "cost" if solution.minimize else "reward", solution.objective
    weighting = f", where each step counts {objective.discount} times as much as the one before"
    match objective:
        case Discounted():
            name = f"expected sum of all future {paid}s{weighting}"
        case Horizon():
            name = f"expected sum of {paid}s over {counted(objective.steps, 'step')}"
            name += weighting * (objective.discount < 1)
        case Average():
            name = f"{paid} per step in the long run"
        case _:
            name = measure(solution)
    return f"A value is the {name}. {'Lower' if solution.minimize else 'Higher'} is better."


def warnings(solution: Solution) -> list[str]:
    """Return every reason to take care, the gravest first."""
    lower, value, upper = start = solution.start.in_doubles()
    said = list(solution.warnings) if is_learned(solution) else []
    if ends := open_ends(solution):
        said.append(
            f"From the start there is no finite {' or '.join(ends)} bound, so the true value "
            "may be any distance from the estimate."
        )
    elif upper - lower > _WIDE * abs(value) and (is_learned(solution) or not solution.converged):
        said.append(
            f"The bounds are wide: {interval(start)}, around an estimate of "
            f"{format_bounds(start)[1]}."
        )
    if not solution.converged:
        said.append(_cut_short(solution))
    if (count := _count_infinite(solution, solution.lower != solution.upper)) and not ends:
        said.append(f"In {counted(count, 'state')}, a bound is infinite.")
    said += infinite_values(solution)
    if is_learned(solution):
        if (share := solution.diagnostics.thin_share) >= _MUCH_THIN_DATA:
            said.append(
                f"The data are thin for about {share:.0%} of the policy's steps, so the estimates "
                "are rough."
            )
        said += solution.notes
    return said


def infinite_values(solution: Solution) -> list[str]:
    cause = "the target may never be reached"
    if not isinstance(solution.objective, Until):
        cause = "the sum may go on for ever"
    count = _count_infinite(solution, solution.lower == solution.upper)
    return [f"In {counted(count, 'state')}, the value is infinite: {cause}."] if count else []


def assumptions(solution: Solution) -> list[str]:
    if is_learned(solution):
        steady = [f"For the comparison, current practice {STEADY}."] * (not solution.has_baseline)
        return [*solution.assumptions, *steady]
    said = ["The model's probabilities and rewards are right. Nothing here tests that."]
    if solution.nature:
        said = [
            "The true probabilities and rewards lie within the model's stated ranges. Nothing here "
            "tests that.",
            f"At every step they are the {_case(solution)} that those ranges allow.",
        ]
    return [*said, "What a step leads to and pays depends only on its state and action."]


def _count_infinite(solution: Solution, among: np.ndarray) -> int:
    columns = solution.columns()
    return int(np.count_nonzero(among & (np.isinf(columns["lower"]) | np.isinf(columns["upper"]))))


def _cut_short(solution: Solution) -> str:
    if not is_certified(solution):
        return UNCONVERGED
    cause = "The sampling was interrupted" if solution.interrupted else "The steps ran out"
    return f"{cause} {_TOO_SOON}"


def _from_data(learned: "Learned") -> Finding:
    ours, theirs, other = learned.start, learned.practice, rival(learned)
    if learned.warnings:
        return Finding(
            "bad",
            "Do not act on these figures yet.",
            "The log fails a test of what the bounds assume, so they may be wrong. The warnings "
            "say what to change.",
        )
    if is_worse(learned):
        return Finding(
            "bad",
            f"Do not adopt this policy: it is worse than {other}.",
            f"Its bounds, {interval(ours)}, lie wholly on the worse side of {interval(theirs)}.",
        )
    if is_certified(learned) and learned.baseline_is_random:
        reason = f"{_shortfall(learned).strip()} It was not compared with current practice."
        if learned.converged:
            return Finding("good", "This policy is as close to the best as was asked.", reason)
        return Finding("caution", "This policy is not shown to be close to the best.", reason)
    if learned.verdict == "better":
        margin = theirs.lower - ours.upper if learned.minimize else ours.lower - theirs.upper
        return Finding(
            "good",
            f"Adopt this policy: it is better than {other}.",
            f"Given the assumptions below, and with {per_cent(learned)} confidence, its value from "
            f"the start is {'lower' if learned.minimize else 'higher'} by at least "
            f"{at_least(math.nextafter(margin, 0), 2)}.",
        )
    is_ahead = ours.value < theirs.value if learned.minimize else ours.value > theirs.value
    return Finding(
        "caution",
        f"The data do not show that this policy is better than {other}.",
        f"{'A bound is infinite' if open_ends(learned) else 'Their bounds overlap'}. The estimates "
        f"{'favour' if is_ahead else 'do not favour'} it, but estimates are no guarantee. Before "
        "you change anything, see what to collect next.",
    )


def _from_model(solution: Solution) -> Finding:
    lower, _, upper = start = solution.start.in_doubles()
    case = f" in the {_case(solution)} case" if solution.nature else ""
    worth = f"From the start, its value{case} lies in {interval(start, READABLE_DIGITS)}."
    if (ends := format_bounds(start, READABLE_DIGITS))[0] == ends[2]:
        worth = f"From the start, its value{case} is {ends[0]}."
    if solution.nature == "for":
        worth += " That takes luck at every step, so expect to do worse."
    if math.isinf(lower) and lower == upper:
        headline = f"From the start, the value{case} is {'minus ' * (lower < 0)}infinity."
        return Finding("caution", headline, _SAYS_LITTLE)
    if not solution.converged:
        headline = "The calculation stopped early, so take this result as provisional."
        return Finding("caution", headline, worth + _shortfall(solution))
    if not solution.optimised:
        return Finding("neutral", worth.replace("its", "this policy's", 1), _NOT_COMPARED)
    if solution.nature == "for":
        return Finding(
            "caution", "This policy is best only if all doubts end in its favour.", worth
        )
    headline = "If the model is right, follow this policy."
    if solution.nature:
        headline = "To be safe in the worst case that the model allows, follow this policy."
    return Finding("good", headline, worth + _shortfall(solution))


def _shortfall(solution: Solution) -> str:
    """Say how far from the best the policy may be, with a leading space."""
    if not solution.optimised:
        return ""
    lower, _, upper = solution.start.in_doubles()
    case = " in that case" if solution.nature else ""
    nothing = "No policy"
    if is_learned(solution):
        nothing = f"With {per_cent(solution)} confidence, no policy"
    if solution.is_exact or lower == upper:
        return f" {nothing} does better{case}."
    if not math.isfinite(upper - lower):
        return " Another policy may be better by any amount."
    gap = at_most(math.nextafter(upper - lower, math.inf), 2)
    return f" {nothing} beats it{case} by more than {gap}."


def open_ends(solution: Solution) -> list[str]:
    lower, _, upper = solution.start.in_doubles()
    ends = {"lower": lower, "upper": upper}
    return [name for name, end in ends.items() if math.isinf(end) and lower != upper]


def _case(solution: Solution) -> str:
    return "worst" if solution.nature == "against" else "best"
