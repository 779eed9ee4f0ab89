"""A model from a function that lists outcomes, explored breadth first from the start."""

import logging
import time
from array import array
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from decimal import Decimal
from fractions import Fraction
from itertools import islice
from numbers import Real
from typing import Any

import numpy as np

from certmdp.errors import InputError
from certmdp.kernels.arrays import flags, floats, indices, offsets
from certmdp.model.arguments import whole_number
from certmdp.model.distributions import SUM_TOLERANCE, check_distributions, real_numbers
from certmdp.model.labels import Label, LabelIndex, several
from certmdp.model.law import MOST_TRANSITIONS, Law
from certmdp.model.space import Space, Start

Outcomes = Callable[[Label, Label], Iterable[tuple[Any, ...]]]
Actions = Callable[[Label], Iterable[Label]] | Iterable[Label]
Terminal = Callable[[Label], object] | Iterable[Label] | Label

MOST_EXPLORED = 10_000_000
MOST_LISTED = 10_000_000  # stops a generator that never ends
_SHAPE = "(next_state, probability, reward) or (next_state, probability, reward, terminated)"
_HASHABLE = "Use labels that can be hashed, such as tuples in place of lists and arrays."
_SECONDS_BETWEEN_REPORTS = 1.0
_logger = logging.getLogger(__name__)


def explore(
    outcomes: Outcomes,
    actions: Actions,
    start: object,
    *,
    terminal: Terminal = None,
    max_states: int = MOST_EXPLORED,
) -> tuple[Space, Law, Start]:
    """Number states as they are met. Those met only as an episode ends come last, unexplored."""
    if not callable(outcomes):
        raise InputError(f"outcomes is {outcomes!r}. Give a function of a state and an action.")
    max_states = whole_number(max_states, "max_states")
    first, weights = _read_start(start)
    is_terminal = _predicate(terminal)
    fixed = [] if callable(actions) else _distinct(_listed("actions", lambda: actions))
    explorer = _Explorer(first, max_states)
    next_report = time.monotonic() + _SECONDS_BETWEEN_REPORTS
    for done, state in enumerate(explorer.states):  # the list grows as it is read
        if is_terminal(state):
            available = []
        elif callable(actions):
            available = _distinct(_listed("actions", actions, state), state)
        else:
            available = fixed
        for action in available:
            explorer.add(state, action, _listed("outcomes", outcomes, state, action))
        explorer.state_ptr.append(len(explorer.action))
        if time.monotonic() >= next_report:
            next_report = time.monotonic() + _SECONDS_BETWEEN_REPORTS
            _logger.info(f"Explored {done + 1:,} of the {len(explorer.states):,} states met so far")
    return *explorer.model(), Start(indices(np.arange(len(first))), floats(weights))


class _Explorer:
    """The model so far, in flat arrays."""

    def __init__(self, first: list[Label], max_states: int) -> None:
        self.states, self.max_states = list(first), max_states
        self.number = {state: position for position, state in enumerate(first)}
        self.actions: dict[Label, int] = {}
        self.state_ptr, self.choice_ptr = array("I", [0]), array("I", [0])
        self.action, self.successor = array("I"), array("I")
        self.probability, self.reward = array("d"), array("d")
        self.typed: dict[float, Fraction] = {}
        # A terminating outcome's successor is numbered at the end, once it is known whether the
        # state is also entered alive. Until then it is a position in `final`.
        self.final: dict[Label, int] = {}
        self.terminating = array("I")

    def add(self, state: Label, action: Label, outcomes: list[Any]) -> None:
        """Append one choice."""
        number, total = self.number, 0.0
        successors, probabilities, rewards = self.successor, self.probability, self.reward
        for outcome in outcomes:
            try:
                if len(outcome) == 3:
                    (label, probability, reward), ends = outcome, False
                else:
                    label, probability, reward, ends = outcome
                    ends = {False: False, True: True}[ends]
                if type(probability) is not float:
                    probability = self._double(probability)
                if type(reward) is not float:
                    reward = self._double(reward)
                if not probability > 0:
                    if probability == 0:
                        continue
                    raise ValueError
                if ends:
                    self.terminating.append(len(successors))
                    successor = self.final.setdefault(label, len(self.final))
                elif (successor := number.setdefault(label, len(number))) == len(self.states):
                    self.states.append(label)
            except (TypeError, ValueError, KeyError, OverflowError):
                raise _refusal(state, action, outcomes, _fault(outcome)) from None
            successors.append(successor)
            probabilities.append(probability)
            rewards.append(reward)
            total += probability
        # Checked now, since swapped columns would have the user's functions called on nonsense.
        if abs(total - 1) > SUM_TOLERANCE * 1.001:
            fault = f"the probabilities sum to {total:.9g}. Make them sum to 1."
            raise _refusal(state, action, outcomes, fault)
        if len(number) > self.max_states or len(successors) > MOST_TRANSITIONS:
            raise self._too_large(f"{_place(state, action)}: ")
        self.choice_ptr.append(len(successors))
        self.action.append(self.actions.setdefault(action, len(self.actions)))

    def model(self) -> tuple[Space, Law]:
        number, successor = self.number, np.array(self.successor)
        final = np.array([number.setdefault(label, len(number)) for label in self.final], np.uint32)
        if len(number) > self.max_states:
            raise self._too_large("")
        terminated = np.zeros(len(successor), bool)
        terminated[np.asarray(self.terminating)] = True
        successor[terminated] = final[successor[terminated]]
        self.state_ptr.extend([len(self.action)] * (len(number) - len(self.states)))
        labels = LabelIndex("state", number), LabelIndex("action", self.actions)
        space = Space(*labels, indices(self.state_ptr), indices(self.action))
        columns = indices(successor), floats(self.probability), floats(self.reward)
        law = Law(indices(self.choice_ptr), *columns, flags(terminated), self.typed)
        return space, law.checked(space)

    def _double(self, number: Any) -> float:
        if type(number) is int:
            return float(number)
        if isinstance(number, Fraction | Decimal):
            double = float(number)
            if double not in self.typed:
                self.typed[double] = Fraction(number)
            return double
        if not isinstance(number, Real | np.bool_):
            raise TypeError
        return float(number)

    def _too_large(self, place: str) -> InputError:
        if len(self.successor) > MOST_TRANSITIONS:
            return InputError(f"{place}this passes {MOST_TRANSITIONS:,} transitions. List fewer.")
        return InputError(
            f"{place}the model has more than max_states={self.max_states:,} states, and may be "
            "endless. Cap whatever grows in the states, or raise max_states."
        )


def _read_start(start: object) -> tuple[list[Label], list[float]]:
    if not isinstance(start, Mapping):
        if not _is_hashable(start):
            raise InputError(f"start is {start!r}, not a state or a mapping. {_HASHABLE}")
        return [start], [1.0]
    labels, weights = list(start), real_numbers(list(start.values()), "start", dimensions=1)
    check_distributions(
        offsets([len(labels)]),
        weights,
        lambda at: f"start, state {labels[at]!r}",
        lambda _: "start",
    )
    return [labels[at] for at in np.flatnonzero(weights)], weights[weights > 0].tolist()


def _predicate(terminal: Terminal) -> Callable[[Label], object]:
    if not callable(terminal):
        # A tuple may be one state as well as several.
        listed = (*several(terminal), *([terminal] if isinstance(terminal, tuple) else []))
        if not _is_hashable(listed):
            raise InputError(f"terminal is {terminal!r}. {_HASHABLE}")
        return frozenset(listed).__contains__

    def holds(state: Label) -> bool:
        try:
            return bool(terminal(state))
        except Exception as error:
            error.add_note(f"Raised by terminal for {_place(state)}.")
            raise

    return holds


def _listed(name: str, function: Callable[..., Any], *arguments: Label) -> list[Any]:
    """Call one of the user's functions, and list what it returns or yields."""
    try:
        given = function(*arguments)
        if type(given) is list:
            return given
        if isinstance(given, Iterable) and not isinstance(given, str | bytes):
            listed = list(islice(given, MOST_LISTED + 1))
            if len(listed) > MOST_LISTED:
                given = "a list that seems endless"
            elif name == "actions" or not isinstance(given, Mapping):
                return listed
    except Exception as error:
        error.add_note(f"Raised by {name} for {_place(*arguments)}.")
        raise
    wanted = "the actions, or none in a terminal state" if name == "actions" else _SHAPE
    raise InputError(f"{_place(*arguments)}: {name} gave {given!r:.200}. Give a list of {wanted}.")


def _distinct(actions: list[Label], *state: Label) -> list[Label]:
    with suppress(TypeError):
        if len(set(actions)) == len(actions):
            return actions
    seen = set()
    for action in actions:
        if not _is_hashable(action):
            raise InputError(f"{_place(*state)}: the action {action!r} is mutable. {_HASHABLE}")
        if action in seen:
            break
        seen.add(action)
    raise InputError(f"{_place(*state)}: the action {action!r} is listed twice. Keep one.")


def _fault(outcome: Any) -> str:
    if isinstance(outcome, tuple | list) and len(outcome) in (3, 4):
        if not _is_hashable(outcome[0]):
            return f"the next state {outcome[0]!r} is mutable. {_HASHABLE}"
        if isinstance(outcome[1], int | float | Fraction) and not outcome[1] >= 0:
            return f"the probability is {outcome[1]}. Give a number from 0 to 1."
    return f"got the outcome {outcome!r:.200}. Give a list of {_SHAPE}: a label, numbers, a flag."


def _refusal(state: Label, action: Label, outcomes: list[Any], fault: str) -> InputError:
    with suppress(TypeError, LookupError, ValueError, OverflowError):
        leading = [outcome[0] for outcome in outcomes]
        if any(isinstance(each, float | Fraction) for each in leading) and (
            abs(sum(leading) - 1) <= SUM_TOLERANCE
        ):
            fault += (
                " This looks like Gymnasium's order, (probability, next_state, ...): put the next "
                "state first."
            )
    return InputError(f"{_place(state, action)}: {fault}")


def _place(*labels: Label) -> str:
    named = zip(("state", "action"), labels, strict=False)
    return ", ".join(f"{kind} {label!r}" for kind, label in named) or "every state"


def _is_hashable(label: object) -> bool:
    try:
        hash(label)
    except TypeError:
        return False
    return True
