"""Telling which folders, files and cells name a split."""

import re
from collections.abc import Collection

from pyrfn.errors import UserError

SPLITS = {
    "train": "train", "training": "train", "test": "test", "testing": "test", "eval": "test",
    "evaluation": "test", "validation": "validation", "valid": "validation", "val": "validation",
    "dev": "validation", "development": "validation",
}  # fmt: skip
FILLERS = {"set", "data", "audio", "split", "files"}


def exact_split(name: str) -> str | None:
    """Of `Test`, `test_set` or `TestData`."""
    words = [word for word in _words(name) if word not in FILLERS]
    return SPLITS.get(words[0]) if len(words) == 1 and not re.search(r"\d", name) else None


def likely_split(name: str) -> str | None:
    """Also of `test-clean`, `eval92` or `voxceleb1_test`."""
    return next((SPLITS[word] for word in _words(name) if word in SPLITS), None)


def splits_of(names: Collection[str]) -> dict[str, str]:
    """The split of each name that stands for one; none if these names are not splits.

    Beside `train`, a name such as `train_noisy` is left out, since it may be a copy.
    """
    exact = {name: split for name in names if (split := exact_split(name))}
    likely = {name: split for name in names if (split := likely_split(name))}
    if len(exact) < len(names) and len(set(likely.values())) < 2:
        return {}
    return exact | {name: split for name, split in likely.items() if split not in exact.values()}


def refuse_lone_test(names: Collection[str], place: object, remedy: str) -> None:
    """Among names that are not splits, one that looks like a test set would be trained on."""
    if lone := [name for name in names if likely_split(name) == "test"]:
        raise UserError(
            f"{place}: '{lone[0]}' looks like a test set, but nothing beside it is named train, "
            f"so it would be trained on; {remedy}"
        )


def _words(name: str) -> list[str]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z]|(set|data)$)", " ", name)
    return re.findall(r"[^\W\d_]+", spaced.lower())
