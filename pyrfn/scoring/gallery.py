"""A gallery file: the embeddings of enrolled speakers' clips, and how to choose among them."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
from filelock import FileLock

from pyrfn import migrations
from pyrfn.data.array_files import load_arrays, save_arrays
from pyrfn.errors import UserError, suggest
from pyrfn.scoring.identification import RNORM_SPEAKERS, STRANGERS_PASSED, Contest, Voices
from pyrfn.scoring.rnorm.selection import Choice
from pyrfn.scoring.thresholds import Thresholds, checked_percent
from pyrfn.settings import Settings

FORMAT_VERSION = 1
MAX_CLIPS = 1_000_000
# With fewer, the enrolled speakers say too little about strangers.
FEWEST_SPEAKERS = 20


class Rule(Settings):
    """What is decided anew whenever the speakers change."""

    threshold: float | None = None
    threshold_source: str = ""
    contest: Contest | None = None
    rnorm: Choice | None = None


@dataclass(frozen=True, eq=False)
class Enrolled:
    model: str  # a fingerprint of the network that made the embeddings
    run_thresholds: Thresholds | None  # if that run scores as a gallery does
    vectors: np.ndarray  # (clips, size), each of unit length
    speakers: list[str] = field(default_factory=list)  # of each clip
    digests: list[str] = field(default_factory=list)  # of each clip's audio
    rule: Rule = field(default_factory=Rule)
    signature: list[float] | None = None  # the vector that the run gives for a fixed sound

    @cached_property
    def names(self) -> list[str]:
        return sorted(set(self.speakers))

    @cached_property
    def voices(self) -> Voices:
        labels = {name: index for index, name in enumerate(self.names)}
        return Voices(
            self.vectors, np.array([labels[one] for one in self.speakers]), self.rule.rnorm
        )

    def plus(self, vectors: np.ndarray, speakers: list[str], digests: list[str]) -> Self:
        if len(self.speakers) + len(speakers) > MAX_CLIPS:
            raise UserError(f"a gallery may hold {MAX_CLIPS:,} clips; enrol fewer of each speaker")
        return replace(
            self, vectors=np.concatenate([self.vectors, vectors], dtype=np.float32),
            speakers=self.speakers + speakers, digests=self.digests + digests, rule=Rule(),
        )  # fmt: skip

    def without(self, names: Collection[str]) -> Self:
        rows = [n for n, speaker in enumerate(self.speakers) if speaker not in names]
        return replace(
            self, vectors=self.vectors[rows], speakers=[self.speakers[n] for n in rows],
            digests=[self.digests[n] for n in rows], rule=Rule(),
        )  # fmt: skip

    def decided(self, earlier: Rule | None = None) -> Self:
        """`earlier` is that of a gallery with more speakers. Its slow choice of R-Norm is kept."""
        if not self.speakers:
            return self
        threshold, source = self.threshold(STRANGERS_PASSED)
        contest = rnorm = None
        if not earlier:
            contest = self.voices.contest()
            wins = contest and contest.rnorm_errors < contest.cosine_errors
            rnorm = self.voices.with_rnorm().rnorm if wins else None
        elif len(self.names) in RNORM_SPEAKERS:
            contest, rnorm = earlier.contest, earlier.rnorm
        rule = Rule(threshold=threshold, threshold_source=source, contest=contest, rnorm=rnorm)
        return replace(self, rule=rule)

    def threshold(self, percent: float) -> tuple[float | None, str]:
        """For so many strangers to pass, with where it comes from."""
        count, found = len(self.names), []
        if count > 1:
            source = f"for {percent:g}% of strangers to pass, going by the enrolled clips"
            found.append((self.voices.threshold(checked_percent(percent)), source))
        if self.run_thresholds and count < FEWEST_SPEAKERS:  # a stranger has a try at each speaker
            threshold, source = self.run_thresholds.at(percent / count)
            found.append((threshold, f"which is the run's, {source}"))
        return max(found) if found else (None, "")

    def description(self) -> str:
        rule, lines = self.rule, [f"{len(self.names):,} speakers, {len(self.speakers):,} clips."]
        if contest := rule.contest:
            lines.append(
                f"Of {contest.clips:,} held-out clips, the cosine mistook "
                f"{contest.cosine_errors:,} and R-Norm {contest.rnorm_errors:,}, so "
                f"{'R-Norm' if rule.rnorm else 'the cosine'} chooses the speaker."
            )
        if rule.threshold is not None:
            lines.append(f"Nobody is known below {rule.threshold:.3f}, {rule.threshold_source}.")
        return "\n".join(lines)

    def save(self, path: Path) -> None:
        record = {name: getattr(self, name) for name in ("model", "signature")}
        record["run_thresholds"] = self.run_thresholds and self.run_thresholds.model_dump()
        record["rule"] = self.rule.model_dump()
        # The header of a safetensors file is limited in size, so the lists go in as bytes.
        lists = {
            name: np.frombuffer("\n".join(getattr(self, name)).encode(), np.uint8)
            for name in ("speakers", "digests")
        }
        save_arrays(path.resolve(), FORMAT_VERSION, {"vectors": self.vectors, **lists}, record)

    @classmethod
    def load(cls, path: Path) -> Self:
        with load_arrays(path, FORMAT_VERSION, "pyrfn enrol", "gallery") as (arrays, record):
            texts = (arrays[name].tobytes().decode() for name in ("speakers", "digests"))
            speakers, digests = (text.split("\n") if text else [] for text in texts)
            vectors = arrays["vectors"]
            if vectors.ndim != 2 or not len(vectors) == len(speakers) == len(digests):
                raise ValueError
            rule = Rule.model_validate(record["rule"])
            model, stored = record["model"], migrations.gallery_thresholds(record)
            thresholds = Thresholds.model_validate(stored) if stored else None
            return cls(model, thresholds, vectors, speakers, digests, rule, record.get("signature"))


@contextmanager
def changing(path: Path) -> Iterator[None]:
    """Held from reading a gallery to writing it, so that two commands lose nobody."""
    path = path.resolve()  # a link stands for the gallery that it leads to
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(path.with_name(f".{path.name}.lock")):
        yield


def remove_speakers(path: Path, names: Collection[str]) -> Enrolled:
    Enrolled.load(path)  # before the lock, which would be left beside a wrong path
    with changing(path):
        enrolled = Enrolled.load(path)
        if absent := [name for name in names if name not in enrolled.names]:
            advice = suggest(absent[0], enrolled.names) if len(enrolled.names) < 50 else "check it"
            raise UserError(f"{path}: has no speaker '{absent[0]}'; {advice}")
        (enrolled := enrolled.without(set(names)).decided(enrolled.rule)).save(path)
    return enrolled
