"""The errors and warnings that users see."""

from collections.abc import Iterable
from difflib import get_close_matches
from itertools import islice

_MOST_CANDIDATES = 10_000  # keeps a refusal quick on a huge model


class InputError(ValueError):
    """A refusal of the user's input. The message names the place and the remedy."""


class ConvergenceWarning(UserWarning):
    """The bounds are valid, but wider than asked."""


class AssumptionWarning(UserWarning):
    """A log fails a test of what its bounds assume, so they may not hold."""


def did_you_mean(word: object, candidates: Iterable[object], likeness: float = 0.6) -> str:
    """Return a sentence suggesting the nearest candidate, with a leading space, or nothing."""
    spelling = {str(name).casefold(): str(name) for name in islice(candidates, _MOST_CANDIDATES)}
    nearest = get_close_matches(str(word).casefold(), spelling, n=1, cutoff=likeness)
    return f" Did you mean {spelling[nearest[0]]!r}?" if nearest else ""
