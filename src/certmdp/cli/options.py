"""Groups of flags that several commands share."""

from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Annotated, Literal

from cyclopts import Parameter

import certmdp as cm
from certmdp.errors import InputError

if TYPE_CHECKING:
    from certmdp.model.objectives import Objective

Labels = Annotated[tuple[str, ...], Parameter(consume_multiple=True)]


@Parameter(name="*", group="Objective")
@dataclass(frozen=True, kw_only=True)
class Goal:
    discount: float | None = None
    """Expected discounted reward, with this discount per step: at least 0, below 1."""
    average: bool = False
    """Long-run reward per step."""
    total: bool = False
    """Expected sum of all rewards."""
    reach: Labels = ()
    """Probability of reaching these states, or named sets of states."""
    until: Labels = ()
    """Expected reward until these states, or named sets of states, are reached."""
    horizon: int | None = None
    """Expected reward over this many steps. It may be combined with --discount."""
    minimize: bool = False
    """Look for the least value, as for costs."""

    def objective(self) -> "Objective":
        named: dict[str, Objective] = {}
        if self.horizon is not None:
            discount = 1.0 if self.discount is None else self.discount
            named["--horizon"] = cm.Horizon(self.horizon, discount)
        elif self.discount is not None:
            named["--discount"] = cm.Discounted(self.discount)
        if self.average:
            named["--average"] = cm.Average()
        if self.total:
            named["--total"] = cm.Total()
        if self.reach:
            named["--reach"] = cm.Reach(list(self.reach))
        if self.until:
            named["--until"] = cm.Until(list(self.until))
        if len(named) != 1:
            raise InputError(
                f"Got {' and '.join(named) or 'no objective'}. Give one of --discount G, "
                "--average, --total, --reach LABEL, --until LABEL and --horizon N."
            )
        return named.popitem()[1]


@Parameter(name="*", group="Model")
@dataclass(frozen=True, kw_only=True)
class Reading:
    reward: str | None = None
    """Which of the file's reward structures to use, if it has several."""
    constants: str | None = None
    """A PRISM or JANI program's constants, or an environment's options, as in N=3,p=0.5."""


@Parameter(name="*", group="Uncertainty")
@dataclass(frozen=True, kw_only=True)
class Within:
    relative: float | None = None
    """Let each probability p be off by this share of p."""
    absolute: float | None = None
    """Let each probability be off by this much."""
    ratio: float | None = None
    """Let each probability be off by a factor of 1 + this."""
    l1: float | None = None
    """Let each row be off by this much in all."""
    kl: float | None = None
    """Let each row be off by this Kullback-Leibler divergence."""
    nature: Literal["against", "for"] = "against"
    """Whether nature resolves the uncertainty against the controller, or for it."""

    def applied(self, mdp: "cm.MDP") -> "cm.MDP":
        radii = {name: size for name, size in asdict(self).items() if isinstance(size, float)}
        return mdp.within(**radii) if radii else mdp


@Parameter(name="*", group="States")
@dataclass(frozen=True, kw_only=True)
class States:
    terminal: Labels = ()
    """States that end an episode, and are worth 0."""
    start: str | None = None
    """The state that episodes begin in."""


@Parameter(name="*", group="Accuracy")
@dataclass(frozen=True, kw_only=True)
class Accuracy:
    rtol: float = 1e-6
    """Stop once upper - lower <= atol + rtol * |value| in every state."""
    atol: float | None = None
    """By default 1e-6, or 1e-6 times the largest reward if that is less."""
    time_limit: float | None = None
    """Seconds after which to settle for wider bounds."""


@Parameter(name="*", group="Files")
@dataclass(frozen=True, kw_only=True)
class Files:
    json: bool = False
    """Print one JSON object instead of a table."""
    out: str | None = None
    """Write the policy table here (.csv, .tsv, .csv.gz or .parquet)."""
    report: str | None = None
    """Write a self-contained page here (.html), for a reader who will not run certmdp."""
    encoding: str = "utf-8"
    """The encoding of the text files that are read."""

    def outputs(self) -> dict[str, str | None]:
        return {"out": self.out, "report": self.report}


@Parameter(name="*", group="Columns of the log")
@dataclass(frozen=True, kw_only=True)
class Columns:
    state: tuple[str, ...] = ("state",)
    """The column of states. Repeat the flag for a state of several columns."""
    action: str = "action"
    """The column of actions."""
    reward: str | None = None
    """The column of rewards."""
    next_state: tuple[str, ...] = ()
    """The column of successors. Without one, a step leads to the next row of its episode."""
    episode: str | None = None
    """The column that tells histories apart."""
    time: str | None = None
    """The column that orders an episode's rows."""
    terminated: str | None = None
    """The column that marks steps which end the episode."""
    truncated: str | None = None
    """The column that marks where a history is cut off."""
    count: str | None = None
    """The column that says how often a row occurred."""


@Parameter(name="*", group="What is known")
@dataclass(frozen=True, kw_only=True)
class Declarations:
    pairs: str | None = None
    """A table of every state and action, with the reward where it is fixed and known."""
    reward_range: tuple[float, float] | None = None
    """The least and the greatest reward that a step could pay."""
    return_range: tuple[float, float] | None = None
    """The least and the greatest expected remaining return, from any state under any policy."""
    support: str | None = None
    """A table of state, action, next_state for all that is possible; probability if known."""
    tied: str | None = None
    """A table of state, action, outcome, next_state for pairs that share one random variable."""
    p_min: float | None = None
    """The least probability that a possible successor has."""
    max_states: int | None = None
    """How many states there are at most, if --pairs does not list them."""
    baseline: str | None = None
    """A policy table of the current practice. By default, that is whatever made the log."""

    def tables(self) -> tuple[str | None, ...]:
        return self.pairs, self.support, self.tied, self.baseline
