"""Using a trained run on recordings."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from pyrfn.data.audio import Audio, from_samples, read_audio, read_utterances
from pyrfn.data.datadir import Utterance
from pyrfn.data.trials import Trials
from pyrfn.errors import UserError
from pyrfn.files import read_record
from pyrfn.runs import RESULTS_VERSION, Run
from pyrfn.scoring.embeddings import Embeddings
from pyrfn.scoring.protocol import Background, score_as_configured
from pyrfn.tasks.inference import embedding_outputs, outputs
from pyrfn.tasks.verification import read_background
from pyrfn.training.device import find_device
from pyrfn.training.model import Model

# A file, or (samples, rate): floats at a full scale of ±1, with any channels on the second axis.
Recording = str | Path | tuple[np.ndarray, int]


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
    """A finished run, which gives what the recipe's evaluation gives."""

    def __init__(
        self, run_dir: str | Path, *, device: str = "cpu", trust_code: bool = False
    ) -> None:
        self.run = Run(Path(run_dir))
        self.model = Model.load(run_dir, trust_code=trust_code).to(find_device(device))

    def predict(self, recording: Recording) -> Labelling:
        self._require("logits")
        [(_, _, logits)] = outputs(self.model, [self._features(recording)])
        return self._labelling(logits)

    def predict_all(self, utterances: Iterable[Utterance]) -> Iterator[tuple[str, Labelling]]:
        """By id, in any order."""
        self._require("logits")
        features = ((one.id, self._from_audio(audio)) for one, audio in read_utterances(utterances))
        return ((key, self._labelling(logits)) for key, _, logits in outputs(self.model, features))

    def embed(self, recording: Recording) -> np.ndarray:
        """A vector, or a matrix with a row for each crop if the run is scored by crops."""
        self._require("embeddings")
        [(_, _, embedding)] = embedding_outputs(self.model, [self._features(recording)])
        return embedding.numpy()

    def verify(
        self, enrolment: Recording, test: Recording, threshold: float | None = None
    ) -> Decision:
        """With the run's own scoring. The default threshold is that of its EER."""
        embeddings = Embeddings.of([("first", self.embed(enrolment)), ("second", self.embed(test))])
        trial, config = Trials.of([("first", "second", True)]), self.model.config.scoring
        [score] = score_as_configured(config, trial, embeddings, self._background).values.tolist()
        limit, source = self._threshold() if threshold is None else (threshold, "given by you")
        return Decision(score, score >= limit, limit, source)

    @cached_property
    def _background(self) -> Background | None:
        return read_background(self.run) if self.model.config.scoring.reads_training_set else None

    def _threshold(self) -> tuple[float, str]:
        if not self.run.results.exists():
            raise UserError(f"{self.run.path}: is not tested yet; run stage 4, or give a threshold")
        results = read_record(self.run.results, RESULTS_VERSION)
        trials = results["targets"]["overall"] + results["nontargets"]["overall"]
        return results["eer_threshold"]["overall"], (
            f"where misses equal false alarms ({results['overall']:.1f}%) on this run's "
            f"{trials:,} test trials of {results['corpus']}"
        )

    def _require(self, outputs: str) -> None:
        if (task := self.model.task).outputs != outputs:
            raise UserError(f"{self.run.path}: is trained for {task.name}; use {task.command}")

    def _features(self, recording: Recording) -> tuple[str, Tensor]:
        if isinstance(recording, tuple):
            return "the recording", self._from_audio(from_samples(*recording))
        return str(recording), self._from_audio(read_audio(Path(recording)))

    def _from_audio(self, audio: Audio) -> Tensor:
        frontend = self.model.frontend
        samples = torch.from_numpy(audio.resampled(frontend.config.sample_rate))
        return frontend(samples[None].to(frontend.window.device))[0]

    def _labelling(self, logits: Tensor) -> Labelling:
        scores, best = logits.double().log_softmax(0), int(logits.argmax())
        by_class = dict(zip(self.model.labels, scores.tolist(), strict=True))
        return Labelling(self.model.labels[best], float(scores[best].exp()), by_class)
