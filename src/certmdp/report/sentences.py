"""What a result guarantees, in plain words, for every medium."""

from typing import TYPE_CHECKING

from certmdp.model.fractions import as_text
from certmdp.model.objectives import Reach
from certmdp.model.solution import Bounds, Solution
from certmdp.report.kinds import is_certified, is_learned
from certmdp.report.numbers import format_bounds

if TYPE_CHECKING:
    from certmdp.offline.learned import Learned
    from certmdp.online.certifying import Certified

STEADY = "goes by the state alone and never changed"


def guarantee(solution: Solution) -> str:
    lower, _, upper = format_bounds(solution.start.in_doubles())
    subject, verbs = f"this policy's {measure(solution)}", ("lies in", "is")
    if solution.optimised:
        best = "least" if solution.minimize else "greatest"
        subject, verbs = (
            f"{subject} and the {best} that any policy achieves",
            ("both lie in", "are both"),
        )
    claim = f"{subject} {verbs[0]} [{lower}, {upper}] from the start"
    if solution.is_exact or lower == upper:
        exact = as_text(solution.start.value) if solution.is_exact else lower
        claim = f"{subject} {verbs[1]} exactly {exact} from the start"
    if is_learned(solution):
        return f"With {per_cent(solution)} confidence, {claim}."
    setting = "For the model as given"
    if solution.nature:
        setting = f"With nature choosing {solution.nature} the controller at every step"
    return f"{setting}, {claim}. That is certain, rounding included."


def measure(solution: Solution) -> str:
    """Name the objective. A reward that is minimised is a cost."""
    is_cost = solution.minimize and not isinstance(solution.objective, Reach)
    return str(solution.objective).replace("reward", "cost" if is_cost else "reward", 1)


def estimate(learned: "Learned") -> str:
    low, high = learned.approximate_interval
    lower, value, upper = format_bounds(Bounds(low, learned.start.value, high))
    return (
        f"The policy's value is estimated at {value}, with an approximate {per_cent(learned)} "
        f"interval of [{lower}, {upper}]. That is no guarantee."
    )


def verdict(learned: "Learned") -> str:
    lower, value, upper = format_bounds(learned.practice)
    subject = rival(learned) if learned.has_baseline else "the logged practice"
    condition = "" if learned.has_baseline else f", if it {STEADY}"
    finding = "better" if learned.verdict == "better" else "not shown to be better: undecided"
    if is_worse(learned):
        finding = "not better: its bounds lie wholly on the worse side"
    return (
        f"{subject.capitalize()} is worth [{lower}, {upper}]{condition} (estimate {value}). "
        f"This policy is {finding}."
    )


def rival(learned: "Learned") -> str:
    """Name what `practice` bounds."""
    if is_certified(learned) and learned.baseline_is_random:
        return "acting at random"
    return "the baseline" if learned.has_baseline else "current practice"


def rivals(learned: "Learned") -> dict[str, Bounds]:
    return {"This policy": learned.start, rival(learned).capitalize(): learned.practice}


def is_worse(learned: "Learned") -> bool:
    ours, theirs = learned.start, learned.practice
    return ours.lower > theirs.upper if learned.minimize else ours.upper < theirs.lower


def effort(certified: "Certified") -> str:
    return f"That took {certified.steps:,} steps of the simulator."


def per_cent(learned: "Learned") -> str:
    return f"{100 * learned.confidence:.10g}%"
