"""Using a trained run on recordings."""

import math
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from pyrfn.data.audio import Audio, Samples, from_samples, read_audio, read_intact
from pyrfn.data.datadir import UNKNOWN, Utterance
from pyrfn.data.speech import TELEPHONE_HZ, WIDE, as_heard
from pyrfn.data.trials import Trials
from pyrfn.errors import UserError, warn
from pyrfn.files import read_record
from pyrfn.model.device import find_device
from pyrfn.model.inference import embedding_outputs, logits_and_pooled, outputs
from pyrfn.model.model import Model
from pyrfn.report.control import unbeaten_control
from pyrfn.runs import RESULTS_VERSION
from pyrfn.scoring.confidence import Confidence, log_softmax
from pyrfn.scoring.embeddings import Embeddings
from pyrfn.scoring.protocol import Background, score_as_configured
from pyrfn.scoring.thresholds import Thresholds
from pyrfn.tasks import task_of
from pyrfn.tasks.calibration import stored_confidence
from pyrfn.tasks.thresholds import stored_thresholds
from pyrfn.tasks.verification import read_background
from pyrfn.use.doubts import judged_part
from pyrfn.use.importing.runs import run_named

# A file, or (samples, rate): floats at a full scale of ±1, with any channels on the second axis.
Recording = str | Path | tuple[np.ndarray, int]
Voice = np.ndarray | str  # an embedding, or why there is none to trust
REJECTED = "unknown"
FALSE_ACCEPTS = 1.0  # in percent
NO_THRESHOLD = (
    "this run has no threshold; run pyrfn calibrate on it with labelled clips, or give one"
)


class Labelling(NamedTuple):
    label: str
    probability: float
    log_probabilities: dict[str, float]


class Decision(NamedTuple):
    """With `cannot_tell`, which gives the reason, `same_speaker` is None."""

    score: float | None
    same_speaker: bool | None
    threshold: float | None = None
    threshold_source: str = ""
    probability: float | None = None  # of one speaker, from even odds
    cannot_tell: str | None = None


class Predictor:
    """A finished run, which gives what the recipe's evaluation gives.

    Args:
        run_dir: its folder, or the name of a published speaker model.
        domain: that of the audio, for a run that was adapted to several.
    """

    def __init__(
        self,
        run_dir: str | Path,
        *,
        domain: str | None = None,
        device: str = "cpu",
        trust_code: bool = False,
    ) -> None:
        self.run = run_named(run_dir).for_domain(domain)
        self.model = Model.load(self.run.path, trust_code=trust_code).to(find_device(device))
        self._has_warned = False
        if self.run.results.exists():
            results = read_record(self.run.results, RESULTS_VERSION)
            if fault := unbeaten_control(results):
                warn(f"in its test, {run_dir} {fault}, so do not trust its answers")

    def predict(
        self, recording: Recording, *, calibrated: bool = False, reject: bool = False
    ) -> Labelling:
        """The most probable class.

        Args:
            calibrated: divide the logits by the temperature that validation audio gave.
            reject: answer `unknown` for a sound outside the classes, and calibrate if the run can.
        """
        self.require("logits")
        [(_, found)] = self._labellings([self._features(recording)], calibrated, reject)
        return found

    def predict_all(
        self,
        utterances: Iterable[Utterance],
        *,
        calibrated: bool = False,
        reject: bool = False,
        faults: list[str] | None = None,
    ) -> Iterator[tuple[str, Labelling]]:
        """By id, in any order. With a list of `faults`, an unreadable one is noted there."""
        self.require("logits")
        features = ((u.id, self.features_of(one)) for u, one in read_intact(utterances, faults))
        return self._labellings(features, calibrated, reject)

    def embed(self, recording: Recording) -> np.ndarray:
        """A vector, or a matrix with a row for each crop if the run is scored by crops."""
        self.require("embeddings")
        [(_, _, embedding)] = embedding_outputs(self.model, [self._features(recording)])
        return embedding.numpy()

    def verify(
        self, enrolment: Recording, test: Recording, threshold: float | None = None,
        *, false_accepts: float = FALSE_ACCEPTS,
    ) -> Decision:  # fmt: skip
        """With the run's own scoring.

        Args:
            false_accepts: the percentage of other speakers that the default threshold passes.
        """
        self.require("embeddings")
        clips = [("the enrolment", audio_of(enrolment)), ("the test", audio_of(test))]
        voices = dict(self.voices(clips, any_band=threshold is not None))
        first, second = (voices[name] for name, _ in clips)
        return self.compare(first, second, threshold, false_accepts)

    def voices(
        self, clips: Iterable[tuple[str, Audio]], *, any_band: bool = False
    ) -> Iterator[tuple[str, Voice]]:
        """Each clip's embedding, or why no decision on it can be trusted. In any order."""
        self.require("embeddings")
        doubts, bands = {}, [] if any_band else self._bands

        def features() -> Iterator[tuple[str, Tensor]]:
            for name, audio in clips:
                if isinstance(part := judged_part(audio, self.model, bands), str):
                    doubts[name] = f"{name} {part}"
                else:
                    yield (
                        name,
                        self._through_frontend(
                            part.resampled(self.model.frontend.config.sample_rate)
                        ),
                    )

        yield from ((key, one.numpy()) for key, _, one in embedding_outputs(self.model, features()))
        yield from doubts.items()

    def compare(
        self, first: Voice, second: Voice, threshold: float | None, false_accepts: float
    ) -> Decision:
        if threshold is not None and not math.isfinite(threshold):
            raise UserError("the threshold must be a finite number")
        if isinstance(first, str) or isinstance(second, str):
            return Decision(
                None, None, cannot_tell=next(v for v in (first, second) if isinstance(v, str))
            )
        embeddings = Embeddings.of([("first", first), ("second", second)])
        trial, config = Trials.of([("first", "second", True)]), self.model.config.scoring
        [score] = score_as_configured(config, trial, embeddings, self.background).values.tolist()
        source = "given by you"
        probability = self.thresholds.probability(score) if self.thresholds else None
        if threshold is None:
            if not self.thresholds:
                return Decision(score, None, cannot_tell=NO_THRESHOLD)
            threshold, source = self.thresholds.at(false_accepts)
        return Decision(score, score >= threshold, threshold, source, probability)

    @cached_property
    def background(self) -> Background | None:
        return read_background(self.run) if self.model.config.scoring.reads_training_set else None

    @cached_property
    def thresholds(self) -> Thresholds | None:
        return stored_thresholds(self.run)

    @property
    def _bands(self) -> list[str]:
        return (self.thresholds and self.thresholds.bands) or self.model.bands

    def require(self, outputs: str) -> None:
        if self.model.outputs != outputs:
            task = task_of(self.model.config)
            raise UserError(f"{self.run.path}: is trained for {task.name}; use {task.command}")

    def _features(self, recording: Recording) -> tuple[str, Tensor]:
        name = "the recording" if isinstance(recording, tuple) else str(recording)
        return name, self.features_of(audio_of(recording))

    def features_of(self, audio: Audio) -> Tensor:
        if self.model.outputs == "logits":
            self.warn_of_low_rate(audio.rate)
        return self._through_frontend(as_heard(audio, self.model.frontend.config))

    def _through_frontend(self, samples: Samples) -> Tensor:
        frontend = self.model.frontend
        return frontend(torch.from_numpy(samples)[None].to(frontend.window.device))[0]

    def warn_of_low_rate(self, rate: int) -> None:
        """Once. By the rate alone, since a sound may be as narrow as the telephone by nature."""
        is_narrow = rate / 2 <= TELEPHONE_HZ < self.model.frontend.config.top_hz
        if is_narrow and self.model.bands == [WIDE] and not self._has_warned:
            self._has_warned = True
            warn(
                f"this model has heard only wide-band audio, so it cannot tell what audio at "
                f"{rate:,} Hz holds; train it with augment.telephone=0.3"
            )

    @cached_property
    def _confidence(self) -> Confidence:
        if not (found := stored_confidence(self.model, self.run)):
            raise UserError(f"{self.run.path}: is not calibrated; run pyrfn calibrate on it first")
        return found

    def _labellings(
        self, features: Iterable[tuple[str, Tensor]], calibrated: bool, reject: bool
    ) -> Iterator[tuple[str, Labelling]]:
        temperature = self._confidence.temperature if calibrated or reject else None
        if calibrated and not temperature:
            raise UserError(
                f"{self.run.path}: had no validation set; give pyrfn calibrate some labelled "
                "audio that it did not train on"
            )
        if not reject:
            for key, _, output in outputs(self.model, features):
                yield key, self._labelling(output.double().numpy(), temperature)
            return
        for key, logits, pooled in logits_and_pooled(self.model, features):
            found, confidence = self._labelling(logits, temperature), self._confidence
            is_strange = confidence.strangeness(logits[None], pooled[None]) > confidence.limit
            yield (
                key,
                found._replace(label=REJECTED) if is_strange or found.label == UNKNOWN else found,
            )

    def _labelling(self, logits: np.ndarray, temperature: float | None) -> Labelling:
        scores, best = log_softmax(logits, temperature or 1), int(logits.argmax())
        by_class = dict(zip(self.model.labels, scores.tolist(), strict=True))
        return Labelling(self.model.labels[best], float(np.exp(scores[best])), by_class)


def audio_of(recording: Recording) -> Audio:
    return from_samples(*recording) if isinstance(recording, tuple) else read_audio(Path(recording))
