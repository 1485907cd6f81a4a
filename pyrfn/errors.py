"""The one exception that commands print without a traceback, and helpers for its wording."""

import sys
from collections.abc import Iterable
from difflib import get_close_matches

DIVERGED = "training diverged"  # in the message of a run that failed for its settings alone


class UserError(ValueError):
    """Input that the user can mend. The message says where it is and what to do."""


class Undecodable(UserError):
    """Why a recording cannot be read. Whoever knows the file's name adds it."""


class MissingTraining(UserError):
    """A run's training data is needed, and is not where the run says."""


class MissingFeatures(UserError):
    """A data directory's archives are needed, and stage 2 has not written them."""


class MissingExtra(UserError):
    """The extra `pretrained` is needed, which a recipe can install."""


def warn(message: str | None) -> None:
    if message:
        print(f"pyrfn: warning: {message}", file=sys.stderr)


def suggest(word: str, choices: Iterable[str]) -> str:
    """Point to the choice nearest to a wrong word, or list them all."""
    choices = list(choices)
    if nearest := get_close_matches(word, choices, n=1, cutoff=0.7):
        return f"did you mean '{nearest[0]}'?"
    return f"the choices are: {', '.join(choices)}" if choices else "there is nothing to set here"


def all_of(names: Iterable[str]) -> str:
    """Two or more names, as in "a, b and c"."""
    *first, last = names
    return f"{_joined(first)} and {last}"


def some_of(names: Iterable[object], shown: int = 3) -> str:
    """The first few names and a count of the rest."""
    listed = [str(name) for name in names]
    rest = f" and {len(listed) - shown} more" if len(listed) > shown else ""
    return _joined(listed[:shown]) + rest


def _joined(names: list[str]) -> str:
    """A row's name may hold a comma, as "rfn, distilled" does."""
    return ("; " if any(", " in name for name in names) else ", ").join(names)
