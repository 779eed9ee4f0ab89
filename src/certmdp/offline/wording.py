"""What a learned result assumes, and what would improve it, in plain words."""

from collections.abc import Iterator
from unicodedata import normalize

import numpy as np

from certmdp.model.objectives import Reach, Total
from certmdp.offline.declarations import MOST_ACTIONS, MOST_STATES
from certmdp.offline.evidence import Evidence
from certmdp.offline.setting import Setting


def assumptions(evidence: Evidence) -> tuple[str, ...]:
    """Return everything that the guarantee rests on."""
    known = evidence.known
    said = [
        "What a step leads to and pays depends only on its state and action, by a law that does "
        "not change.",
        "No rows were kept or dropped because of what happened in or after them.",
    ]
    if evidence.is_listed:
        fixed = (
            ""
            if np.isnan(evidence.fixed_reward).all() or evidence.target.any()
            else ", and its rewards are right"
        )
        said.append(f"{evidence.declared.source} lists every state and action{fixed}.")
        if not evidence.may_terminate and not evidence.declared.terminal.any():
            said.append("No step ends the episode.")
    else:
        said.append(
            f"There are at most {known.max_states or MOST_STATES:,} states and {MOST_ACTIONS:,} "
            'actions. "Optimal" means among the actions named in the log.'
        )
    if known.reward_range:
        said.append("Every reward lies from {:g} to {:g}.".format(*known.reward_range))
    if known.return_range:
        said.append(
            "Every expected remaining return lies from {:g} to {:g}.".format(*known.return_range)
        )
    if (evidence.kinds.is_declared & ~evidence.kinds.is_tied).any():
        said.append("The declared support leaves out no possible outcome.")
    if evidence.kinds.is_tied.any():
        said.append("The tied pairs of a group draw their outcomes from one and the same law.")
    if known.p_min:
        said.append(f"No possible successor has a probability below {known.p_min:g}.")
    if evidence.start_count.any():
        said.append("Each episode's first state is a fresh draw from one start distribution.")
    elif known.start is None:
        said.append("The log does not show where episodes begin, so the start may be any state.")
    return tuple(said)


def lookalikes(evidence: Evidence) -> Iterator[str]:
    """Yield a note on states, and one on actions, that may be slips of the pen for one another."""
    for index in () if evidence.is_listed else (evidence.space.states, evidence.space.actions):
        spellings: dict[str, str] = {}
        for label in (each for each in index.labels if isinstance(each, str)):
            other = spellings.setdefault(
                normalize("NFKC", label).casefold().rstrip(".,;:_ "), label
            )
            if other != label:
                yield (
                    f"The {index.kind}s {other!r} and {label!r} count as two. Did you mean one? "
                    "Then spell them alike."
                )
                break


def advice(setting: Setting) -> str | None:
    """Name the missing declaration that would narrow the bounds most."""
    evidence, known = setting.evidence, setting.evidence.known
    is_open = (
        not known.p_min
        and not setting.sets.is_declared[~evidence.stopped[evidence.space.state]].all()
    )
    missing = {
        "The bounds are infinite because a step not yet seen could pay anything. Declare the least "
        "and greatest possible reward (reward_range= or --reward-range LO HI).": (
            not evidence.is_bounded
        ),
        "An episode could go on paying for ever. Declare the least and greatest expected return "
        "(return_range= or --return-range LO HI).": (
            isinstance(setting.objective, Total) and not np.isfinite(setting.value_range).all()
        ),
        "States and actions not yet seen widen the bounds. List every state and action in a table "
        "(pairs= or --pairs FILE).": not evidence.is_listed,
        "A cycle could have an exit not yet seen. Declare the possible successors (support= or "
        "--support FILE), or their least probability (p_min= or --p-min P).": (
            isinstance(setting.objective, Reach | Total) and is_open
        ),
        "If you know where episodes begin, declare it (start= or --start STATE).": known.start
        is None,
        "If a pair always pays the same, give that reward in the table of pairs.": (
            evidence.is_random.any()
        ),
        "Any state is assumed to be a possible successor. If you know which are, declare them "
        "(support= or --support FILE).": is_open,
    }
    return next((sentence for sentence, applies in missing.items() if applies), None)
