"""Slips in names that come from lists and folders, by the rules for data directories."""

import re
from collections.abc import Iterable
from functools import lru_cache
from unicodedata import normalize

from pyrfn.data.spellings import NO_VALUE, plain
from pyrfn.errors import UserError

BLANK_CELL = re.compile(r"NA|#NAME\?|\?+|[-–—]+")  # as people and R write it


def tidy(name: str) -> str:
    """Without the differences that nobody can see."""
    return " ".join(normalize("NFC", name).split())


@lru_cache(maxsize=2**16)
def folded(name: str) -> str:
    """Equal for `Dog` and `dog.`, for `dog bark` and `dog_bark`, and for `01` and `1.0`."""
    return plain(name.rstrip("."))


def check_spellings(noun: str, named: Iterable[tuple[str, str]]) -> None:
    """`named` has each name with its place."""
    spellings: dict[str, tuple[str, str]] = {}
    for name, place in named:
        other, there = spellings.setdefault(folded(name), (name, place))
        if other != name:
            show = ascii if tidy(name) == tidy(other) else repr
            raise UserError(
                f"{place}: the {noun} {show(name)} is {show(other)} elsewhere ({there}); "
                "spell it one way"
            )


def check_is_value(noun: str, name: str, place: str) -> None:
    if NO_VALUE.fullmatch(name) or BLANK_CELL.fullmatch(name):
        raise UserError(
            f"{place}: the {noun} '{name}' stands for a missing value; fill it in, or remove the "
            f"line. If it is meant, give that {noun} another name"
        )
