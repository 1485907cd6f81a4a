"""A model's ledger: all the audio, groups and domains that have shaped it, and in which role."""

import base64
import zlib
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple, Self

from pyrfn.data.datadir import ONLY_DOMAIN
from pyrfn.errors import UserError, some_of

# What training calibrates on by itself, "temperature", changes no answer unless it is asked for.
Role = Literal[
    "training", "validation", "augmentation", "unlabelled", "adaptation", "calibration",
    "temperature",
]  # fmt: skip
WITH_LABELS: tuple[Role, ...] = ("training", "validation", "calibration")
WITHOUT_LABELS = ("unlabelled", "adaptation")
MARKS = ("audio", "spans", "groups")
MAX_UNPACKED_BYTES = 2**30
NOVELTIES = ("seen", "adapted", "unseen")
HEARD_MARK = " (has heard the test audio)"


@dataclass(frozen=True)
class Hearing:
    """Audio that a model has heard in one role. It holds fingerprints, and no names of files."""

    role: Role
    domains: tuple[str, ...] = ()
    audio: frozenset[str] = frozenset()  # of each utterance's samples
    spans: frozenset[str] = frozenset()
    groups: frozenset[str] = frozenset()
    corpus: str = ""  # within which the groups' names mean something
    through: tuple[str, ...] = ()  # the runs that passed it on, the nearest first

    def __str__(self) -> str:
        how = "as unlabelled audio" if self.role == "unlabelled" else f"in {self.role}"
        return how + "".join(f" of {run}" for run in self.through[-1:])

    def record(self) -> dict[str, Any]:
        packed = {name: _packed(getattr(self, name)) for name in MARKS}
        return vars(self) | packed

    @classmethod
    def read(cls, record: Mapping[str, Any]) -> Self:
        marks: dict[str, Any] = {name: _unpacked(record[name]) for name in MARKS}
        names: dict[str, Any] = {name: tuple(record[name]) for name in ("domains", "through")}
        return cls(record["role"], corpus=record["corpus"], **marks, **names)


class Novelty(NamedTuple):
    """The domains that a model has heard with labels, and those that it has heard without."""

    seen: Collection[str]
    adapted: Collection[str] = ()

    def of(self, domain: str) -> str:
        """One of NOVELTIES. Audio of no named domain may have been of any."""
        if domain in self.seen:
            return "seen"
        return "adapted" if {domain, ONLY_DOMAIN}.intersection(self.adapted) else "unseen"

    def record(self) -> dict[str, list[str]]:
        """Its part of `results.json`."""
        adapted = {"adapted_domains": list(self.adapted)} if self.adapted else {}
        return {"seen_domains": list(self.seen), **adapted}

    @classmethod
    def read(cls, results: Mapping[str, Any]) -> Self:
        return cls(results["seen_domains"], results.get("adapted_domains", ()))


@dataclass(frozen=True)
class Ledger:
    hearings: tuple[Hearing, ...] = ()
    gaps: tuple[str, ...] = ()  # what has shaped the model and cannot be known, in words

    def __add__(self, other: "Ledger") -> "Ledger":
        """A hearing that comes in several ways, as through ten teachers, is kept once."""
        distinct: dict[Hearing, Hearing] = {}
        for one in (*self.hearings, *other.hearings):
            distinct.setdefault(replace(one, through=()), one)
        return Ledger(tuple(distinct.values()), tuple(dict.fromkeys([*self.gaps, *other.gaps])))

    def only(self, *roles: Role) -> "Ledger":
        return Ledger(tuple(one for one in self.hearings if one.role in roles))

    def without(self, role: Role) -> "Ledger":
        return Ledger(tuple(one for one in self.hearings if one.role != role), self.gaps)

    def passed_on(self, run: str, heir: Hearing) -> "Ledger":
        """As a run that trains on `heir` inherits it. Shared audio shows a shared corpus."""
        same = {one.corpus for one in self.hearings if not one.audio.isdisjoint(heir.audio)}
        return Ledger(
            tuple(
                replace(
                    one,
                    through=(run, *one.through),
                    corpus=heir.corpus if one.corpus in same else one.corpus,
                )
                for one in self.without("temperature").hearings
            ),
            self.gaps,
        )

    def audio(self) -> frozenset[str]:
        return frozenset().union(*(one.audio for one in self.hearings))

    def training_audio(self) -> frozenset[str]:
        """The model's own, and not that of its teachers or of the run that it started from."""
        own = (one.audio for one in self.hearings if one.role == "training" and not one.through)
        return frozenset().union(*own)

    def novelty(self) -> Novelty:
        seen, adapted = (
            {name for one in self.hearings if one.role in roles for name in one.domains}
            for roles in (WITH_LABELS, WITHOUT_LABELS)
        )
        return Novelty(sorted(seen), sorted(adapted.difference(seen - {ONLY_DOMAIN})))

    def record(self) -> dict[str, Any]:
        return {"hearings": [one.record() for one in self.hearings], "gaps": list(self.gaps)}

    @classmethod
    def read(cls, record: Mapping[str, Any]) -> Self:
        return cls(tuple(map(Hearing.read, record["hearings"])), tuple(record["gaps"]))


class Leaks(NamedTuple):
    """What comparing a test set with a ledger has found."""

    heard: Mapping[str, str]  # by utterance, how the model has heard it
    not_checked: Collection[str]

    def description(self) -> str:
        key = min(self.heard)
        return f"{len(self.heard):,} of the tested utterances, such as '{key}' {self.heard[key]}"

    def refuse(self, tested: object, flag: str = "--allow-heard") -> None:
        if self.heard:
            raise UserError(
                f"{tested}: the model has heard {self.description()}, so a figure would flatter "
                f"it; test on other audio, or give {flag} for a figure that is marked as such"
            )

    def record(self) -> dict[str, Any]:
        """The value of `leaks` in `results.json`."""
        heard = self.description() if self.heard else None
        return {"heard": heard, "not_checked": list(self.not_checked)}


def has_heard(results: Mapping[str, Any]) -> bool:
    return bool(results.get("leaks", {}).get("heard"))


def leak_note(results: Mapping[str, Any]) -> str:
    leaks = results.get("leaks", {"not_checked": ["a model whose results do not say"]})
    if has_heard(results):
        return f"Leak check: the model has heard {leaks['heard']}. The figures are optimistic."
    if gaps := leaks["not_checked"]:
        return f"Leak check of what the model has heard: not checked for {some_of(gaps)}."
    return "Leak check: the model has heard none of the test audio."


def _packed(marks: Iterable[str]) -> str:
    """The header of a safetensors file is limited in size."""
    return base64.b64encode(zlib.compress("\n".join(sorted(marks)).encode())).decode()


def _unpacked(text: str) -> frozenset[str]:
    reader = zlib.decompressobj()
    lines = reader.decompress(base64.b64decode(text), MAX_UNPACKED_BYTES)
    if not reader.eof:  # a part of it would let heard audio pass as new
        raise zlib.error("its ledger is cut short, or larger than 1 GB")
    return frozenset(lines.decode().splitlines())
