"""Enrolling speakers, and saying which of them a recording is of."""

import dataclasses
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
from pyrfn.files import digest
from pyrfn.ingest.given import speakers_in
from pyrfn.outputs import check_output
from pyrfn.scoring.backends import directions
from pyrfn.scoring.gallery import MAX_CLIPS, Enrolled, changing, remove_speakers
from pyrfn.tasks.verification import read_background
from pyrfn.use.predictor import Predictor, Recording, Voice, audio_of

Clips = Iterable[tuple[str, str, Audio]]  # the speaker, a name for messages, and the sound


class Identity(NamedTuple):
    speaker: str | None  # None for nobody known
    score: float | None  # the cosine with the likeliest speaker; None if there is no telling

    @property
    def cannot_tell(self) -> str | None:
        """Why no decision on the recording can be trusted."""
        return None


class _Untold(Identity):
    """An identity stays a pair, so the reason lies beside it."""

    reason: str

    @property
    def cannot_tell(self) -> str:
        return self.reason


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
        self._signature = self._direction(predictor.embed(sound)).tolist()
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
            shown, digest_of = (
                tqdm(clips, "enrolling", count, delay=5, mininterval=2),
                dict[str, str](),
            )
            new = _new_clips(shown, owners, digest_of)
            vectors = {}
            for name, voice in self._predictor.voices(new):
                if isinstance(voice, str):
                    raise UserError(f"cannot enrol: {voice}")
                vectors[digest_of[name]] = self._direction(voice)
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

    def identify(
        self, recording: Recording, threshold: float | None = None,
        *, false_accepts: float | None = None,
    ) -> Identity:  # fmt: skip
        """`false_accepts` is the percentage of strangers that may pass, by default 5."""
        clips = [("the recording", audio_of(recording))]
        [(_, found)] = self._identities(clips, threshold, false_accepts)
        return found

    def identify_all(
        self, utterances: Iterable[Utterance], threshold: float | None = None,
        faults: list[str] | None = None, *, false_accepts: float | None = None,
    ) -> Iterator[tuple[str, Identity]]:  # fmt: skip
        """By id, in any order. A list of `faults` takes those that are unreadable."""
        clips = ((one.id, audio) for one, audio in read_intact(utterances, faults))
        return self._identities(clips, threshold, false_accepts)

    def _identities(
        self, clips: Iterable[tuple[str, Audio]], given: float | None, percent: float | None
    ) -> Iterator[tuple[str, Identity]]:
        threshold = self._threshold(given, percent)
        voices = self._predictor.voices(clips, any_band=given is not None)
        return ((name, self._identity(voice, threshold)) for name, voice in voices)

    def _identity(self, voice: Voice, threshold: float) -> Identity:
        if isinstance(voice, str):
            (untold := _Untold(None, None)).reason = voice
            return untold
        [index], [score] = self.enrolled.voices.best(self._direction(voice)[None])
        return Identity(
            self.enrolled.names[index] if float(score) >= threshold else None, float(score)
        )

    def _threshold(self, given: float | None, percent: float | None) -> float:
        if not self.enrolled.speakers:
            state = "holds no speakers" if self.path.exists() else "no such file"
            raise UserError(f"{self.path}: {state}; add some with pyrfn enrol")
        own = (
            self.enrolled.rule.threshold if percent is None else self.enrolled.threshold(percent)[0]
        )
        if (threshold := own if given is None else given) is None:
            raise UserError(
                f"{self.path}: one speaker says nothing about strangers; enrol another, or give "
                "a threshold between -1 and 1"
            )
        if not math.isfinite(threshold):
            raise UserError("the threshold must be a finite number")
        return threshold

    def _direction(self, embedding: np.ndarray) -> np.ndarray:
        crops = directions(np.atleast_2d(embedding.astype(np.float64)), self._mean)
        return directions(crops.mean(0)).astype(np.float32)

    def _read(self) -> Enrolled:
        model, run = self._predictor.model, self._predictor.run
        scoring = model.config.scoring
        is_plain = (scoring.backend, scoring.norm) == ("cosine", "none")
        thresholds = self._predictor.thresholds if is_plain else None
        if not self.path.exists():
            nothing = np.empty((0, model.config.verification.embedding_size), np.float32)
            return Enrolled(self._fingerprint, thresholds, nothing, signature=self._signature)
        enrolled = Enrolled.load(self.path)
        if enrolled.model != self._fingerprint or not agree(enrolled.signature, self._signature):
            raise UserError(
                f"{self.path}: holds another model's embeddings than those of {run.path}; use the "
                "run that enrolled them, or enrol the speakers into a new gallery"
            )
        return dataclasses.replace(enrolled, run_thresholds=thresholds or enrolled.run_thresholds)


def _clips_of(
    speakers: str | Path | Mapping[str, Sequence[Recording]],
) -> tuple[set[str], Clips, int]:
    if isinstance(speakers, Mapping):
        if not speakers or not all(
            isinstance(own, list | tuple) and own for own in speakers.values()
        ):
            raise UserError("give each speaker a list of one recording or more")
        pairs = [(name, *one) for name, own in speakers.items() for one in enumerate(own, start=1)]
        clips = ((name, f"clip {n} of {name}", audio_of(one)) for name, n, one in pairs)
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


def _new_clips(
    clips: Clips, owners: dict[str, str], digest_of: dict[str, str]
) -> Iterator[tuple[str, Audio]]:
    """By name. Each one's digest is added to `owners` and to `digest_of`."""
    for speaker, name, audio in clips:
        if (found := audio.digest()) not in owners:
            owners[found], digest_of[name] = speaker, found
            yield name, audio
        elif owners[found] != speaker:
            raise UserError(f"{name}: the same audio is given for '{owners[found]}'; keep one")
