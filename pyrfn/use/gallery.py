"""Enrolling speakers, and saying which of them a recording is of."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from tqdm import tqdm

from pyrfn.data.audio import Audio, read_intact, read_utterances
from pyrfn.data.datadir import Utterance
from pyrfn.data.signatures import agree, probe_sound
from pyrfn.data.spellings import plain
from pyrfn.errors import UserError, warn
from pyrfn.files import digest, read_record
from pyrfn.ingest.given import speakers_in
from pyrfn.model.inference import embedding_outputs
from pyrfn.outputs import check_output
from pyrfn.runs import RESULTS_VERSION
from pyrfn.scoring.backends import directions
from pyrfn.scoring.gallery import MAX_CLIPS, Enrolled, changing, remove_speakers
from pyrfn.tasks.verification import read_background
from pyrfn.use.predictor import Predictor, Recording, audio_of

SILENT = "is silent, so it is nobody's voice; remove it"

Clips = Iterable[tuple[str, str, Audio]]  # the speaker, a name for messages, and the sound


class Identity(NamedTuple):
    speaker: str | None  # None for nobody known
    score: float  # the cosine with the likeliest speaker


class Gallery:
    """The speakers that a verification run knows by name. Each change is written to `path`."""

    def __init__(
        self,
        run_dir: str | Path,
        path: str | Path,
        *,
        device: str = "cpu",
        trust_code: bool = False,
    ) -> None:
        self.path = Path(path)
        self._predictor = predictor = Predictor(run_dir, device=device, trust_code=trust_code)
        predictor.require("embeddings")
        check_output(self.path, predictor.run.model)
        centred = predictor.model.config.scoring.subtract_mean
        background = read_background(predictor.run) if centred else None
        self._mean = background.mean() if background else None
        self._fingerprint = predictor.model.fingerprint()
        if background and background.adaptation and background.adaptation.centres:
            self._fingerprint = digest([self._fingerprint, background.mean().round(4).tolist()])
        config = predictor.model.config
        sound = probe_sound(config.features.sample_rate, 2 * config.scoring.crop_seconds + 1)
        [(_, vector)] = self._vectors([("a fixed sound", sound)])
        self._signature = vector.tolist()
        self.enrolled = self._read()

    @property
    def speakers(self) -> list[str]:
        return list(self.enrolled.names)

    def enrol(
        self, speakers: str | Path | Mapping[str, Sequence[Recording]], *, replace: bool = False
    ) -> None:
        """From a data directory, a folder of `<speaker>/<file>`, or each speaker's recordings.

        A speaker who is enrolled already keeps the earlier clips too, unless `replace` is given.
        """
        names, clips, count = _clips_of(speakers)
        with changing(self.path):
            enrolled = self._read().without(names) if replace else self._read()
            if count > MAX_CLIPS:
                raise UserError(
                    f"a gallery may hold {MAX_CLIPS:,} clips; enrol fewer of each speaker"
                )
            _check_names(names, enrolled.names)
            owners = dict(zip(enrolled.digests, enrolled.speakers, strict=True))
            new = _new_clips(tqdm(clips, "enrolling", count, delay=5, mininterval=2), owners)
            vectors = dict(self._vectors(new))
            if digests := list(owners)[len(enrolled.digests) :]:
                stacked = np.stack([vectors[one] for one in digests])
                enrolled = enrolled.plus(
                    stacked, [owners[one] for one in digests], digests
                ).decided()
                enrolled.save(self.path)
        if len(digests) < count:
            warn(f"{count - len(digests):,} of the {count:,} clips were enrolled already")
        self.enrolled = enrolled

    def remove(self, *speakers: str) -> None:
        self.enrolled = remove_speakers(self.path, speakers)

    def identify(self, recording: Recording, threshold: float | None = None) -> Identity:
        limit = self._threshold(threshold)
        [(_, vector)] = self._vectors(
            [("", _with_sound(str(recording)[:200], audio_of(recording)))]
        )
        return self._identity(vector, limit)

    def identify_all(
        self,
        utterances: Iterable[Utterance],
        threshold: float | None = None,
        faults: list[str] | None = None,
    ) -> Iterator[tuple[str, Identity]]:
        """By id, in any order. A list of `faults` takes those that are unreadable or silent."""

        def clips() -> Iterator[tuple[str, Audio]]:
            for one, audio in read_intact(utterances, faults):
                if faults is None or audio.samples.any():
                    yield one.id, _with_sound(one.id, audio)
                else:
                    faults.append(f"{one.id}: {SILENT}")

        limit = self._threshold(threshold)
        return ((key, self._identity(vector, limit)) for key, vector in self._vectors(clips()))

    def _identity(self, vector: np.ndarray, threshold: float) -> Identity:
        [index], [score] = self.enrolled.voices.best(vector[None])
        return Identity(self.enrolled.names[index] if score >= threshold else None, float(score))

    def _threshold(self, given: float | None) -> float:
        if not self.enrolled.speakers:
            state = "holds no speakers" if self.path.exists() else "no such file"
            raise UserError(f"{self.path}: {state}; add some with pyrfn enrol")
        threshold = self.enrolled.rule.threshold if given is None else given
        if threshold is None:
            raise UserError(
                f"{self.path}: one speaker says nothing about strangers; enrol another, or give "
                "a threshold between -1 and 1"
            )
        if not math.isfinite(threshold):
            raise UserError("the threshold must be a finite number")
        return threshold

    def _vectors(self, clips: Iterable[tuple[str, Audio]]) -> Iterator[tuple[str, np.ndarray]]:
        features = ((key, self._predictor.features_of(audio)) for key, audio in clips)
        for key, _, embedding in embedding_outputs(self._predictor.model, features):
            crops = directions(np.atleast_2d(embedding.double().numpy()), self._mean)
            yield key, directions(crops.mean(0)).astype(np.float32)

    def _read(self) -> Enrolled:
        model, run = self._predictor.model, self._predictor.run
        if not self.path.exists():
            scoring, threshold = model.config.scoring, None
            if (scoring.backend, scoring.norm) == ("cosine", "none") and run.results.exists():
                threshold = read_record(run.results, RESULTS_VERSION)["eer_threshold"]["overall"]
            nothing = np.empty((0, model.config.verification.embedding_size), np.float32)
            return Enrolled(self._fingerprint, threshold, nothing, signature=self._signature)
        enrolled = Enrolled.load(self.path)
        if enrolled.model != self._fingerprint or not agree(enrolled.signature, self._signature):
            raise UserError(
                f"{self.path}: holds another model's embeddings than those of {run.path}; use the "
                "run that enrolled them, or enrol the speakers into a new gallery"
            )
        return enrolled


def _clips_of(
    speakers: str | Path | Mapping[str, Sequence[Recording]],
) -> tuple[set[str], Clips, int]:
    if isinstance(speakers, Mapping):
        if not speakers or not all(
            isinstance(own, list | tuple) and own for own in speakers.values()
        ):
            raise UserError("give each speaker a list of one recording or more")
        pairs = [(name, one) for name, own in speakers.items() for one in own]
        clips = ((name, str(one)[:200], audio_of(one)) for name, one in pairs)
        return set(speakers), clips, len(pairs)
    owners = {one: name for name, own in speakers_in(Path(speakers)).items() for one in own}
    clips = ((owners[one], one.id, audio) for one, audio in read_utterances(owners))
    return set(owners.values()), clips, len(owners)


def _check_names(new: set[str], enrolled: list[str]) -> None:
    spellings = {plain(name): name for name in enrolled}
    for name in sorted(new.difference(enrolled)):
        if not name or "\n" in name:
            raise UserError(f"{name!r}: a speaker's name must be one line of text")
        if (other := spellings.setdefault(plain(name), name)) != name:
            raise UserError(
                f"the speaker '{name}' is also spelt '{other}'; use one spelling or, if they do "
                "differ, give them clearly different names"
            )


def _new_clips(clips: Clips, owners: dict[str, str]) -> Iterator[tuple[str, Audio]]:
    """By digest, each of which is added to `owners`."""
    for speaker, name, audio in clips:
        digest = _with_sound(name, audio).digest()
        if digest not in owners:
            owners[digest] = speaker
            yield digest, audio
        elif owners[digest] != speaker:
            raise UserError(f"{name}: the same audio is given for '{owners[digest]}'; keep one")


def _with_sound(name: str, audio: Audio) -> Audio:
    if not audio.samples.any():
        raise UserError(f"{name}: {SILENT}")
    return audio
