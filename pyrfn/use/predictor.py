"""Using a trained run on recordings."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from pyrfn.data.audio import Audio, from_samples, read_audio, read_intact
from pyrfn.data.datadir import UNKNOWN, Utterance
from pyrfn.data.trials import Trials
from pyrfn.errors import UserError
from pyrfn.files import read_record
from pyrfn.model.device import find_device
from pyrfn.model.inference import embedding_outputs, logits_and_pooled, outputs
from pyrfn.model.model import Model
from pyrfn.runs import RESULTS_VERSION, Run
from pyrfn.scoring.confidence import Confidence, log_softmax
from pyrfn.scoring.embeddings import Embeddings
from pyrfn.scoring.protocol import Background, score_as_configured
from pyrfn.tasks import task_of
from pyrfn.tasks.calibration import stored_confidence
from pyrfn.tasks.verification import read_background

# A file, or (samples, rate): floats at a full scale of ±1, with any channels on the second axis.
Recording = str | Path | tuple[np.ndarray, int]
REJECTED = "unknown"


class Labelling(NamedTuple):
    label: str
    probability: float
    log_probabilities: dict[str, float]


class Decision(NamedTuple):
    score: float
    same_speaker: bool
    threshold: float
    threshold_source: str


class Predictor:
    """A finished run, which gives what the recipe's evaluation gives.

    Args:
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
        self.run = Run(Path(run_dir)).for_domain(domain)
        self.model = Model.load(self.run.path, trust_code=trust_code).to(find_device(device))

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
        self, enrolment: Recording, test: Recording, threshold: float | None = None
    ) -> Decision:
        """With the run's own scoring. The default threshold is that of its EER."""
        return self.compare(self.embed(enrolment), self.embed(test), threshold)

    def embed_all(
        self, utterances: Iterable[Utterance], faults: list[str] | None = None
    ) -> Iterator[tuple[str, np.ndarray]]:
        """As `predict_all`."""
        self.require("embeddings")
        features = ((u.id, self.features_of(one)) for u, one in read_intact(utterances, faults))
        return ((key, one.numpy()) for key, _, one in embedding_outputs(self.model, features))

    def compare(
        self, first: np.ndarray, second: np.ndarray, threshold: float | None = None
    ) -> Decision:
        """As `verify`, for two embeddings."""
        embeddings = Embeddings.of([("first", first), ("second", second)])
        trial, config = Trials.of([("first", "second", True)]), self.model.config.scoring
        [score] = score_as_configured(config, trial, embeddings, self._background).values.tolist()
        limit, source = self._threshold() if threshold is None else (threshold, "given by you")
        return Decision(score, score >= limit, limit, source)

    @cached_property
    def _background(self) -> Background | None:
        return read_background(self.run) if self.model.config.scoring.reads_training_set else None

    def _threshold(self) -> tuple[float, str]:
        if not self.run.results.exists():
            if (carried := self.run.read_adaptation().get("threshold")) is not None:
                return carried, "where misses equal false alarms on the original run's test trials"
            raise UserError(f"{self.run.path}: is not tested yet; run stage 4, or give a threshold")
        results = read_record(self.run.results, RESULTS_VERSION)
        trials = results["targets"]["overall"] + results["nontargets"]["overall"]
        return results["eer_threshold"]["overall"], (
            f"where misses equal false alarms ({results['overall']:.1f}%) on this run's "
            f"{trials:,} test trials of {results['corpus']}"
        )

    def require(self, outputs: str) -> None:
        if self.model.outputs != outputs:
            task = task_of(self.model.config)
            raise UserError(f"{self.run.path}: is trained for {task.name}; use {task.command}")

    def _features(self, recording: Recording) -> tuple[str, Tensor]:
        name = "the recording" if isinstance(recording, tuple) else str(recording)
        return name, self.features_of(audio_of(recording))

    def features_of(self, audio: Audio) -> Tensor:
        frontend = self.model.frontend
        samples = torch.from_numpy(audio.resampled(frontend.config.sample_rate))
        return frontend(samples[None].to(frontend.window.device))[0]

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
