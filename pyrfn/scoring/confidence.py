"""How far a classifier's answer can be trusted: its temperature, and when to say "unknown"."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from pyrfn import migrations
from pyrfn.data.array_files import load_arrays, save_arrays
from pyrfn.data.ledger import Ledger
from pyrfn.scoring.backends import Floats

FORMAT_VERSION = 1
# The share of clips that the limit rejects. A network is surer of those that it trained on.
REJECTED_OF_VALIDATION, REJECTED_OF_TRAINING = 0.05, 0.02
SHRINKAGE = 0.1  # of the covariance, towards a multiple of the identity
TEMPERATURES = (0.05, 20)
BINS = 15
ARRAYS = ("means", "whitening", "usual")


class Heard(NamedTuple):
    """What a network made of some clips."""

    logits: Floats  # (clips, classes)
    pooled: Floats  # (clips, size): what its head was given
    labels: np.ndarray  # (clips,)


@dataclass(frozen=True, eq=False)
class Confidence:
    """A clip is strange if its best logit barely leads, or it lies far from that class's clips."""

    model: str  # the fingerprint of the network
    means: Floats  # (classes, size), of the pooled embeddings at unit length
    whitening: Floats  # (size, size), of their scatter within the classes
    usual: Floats  # (2, 2): the mean and the deviation of both signs on the training clips
    limit: float = 0.0  # of the strangeness
    temperature: float | None = None  # None until validation clips have given one
    clips: int = 0  # of validation
    signature: list[float] | None = None  # of the model
    ledger: Ledger = field(default_factory=Ledger)  # of the validation clips

    @classmethod
    def fit(cls, model: str, training: Heard) -> Self:
        points, labels = _unit(training.pooled), training.labels
        means = np.zeros((training.logits.shape[1], points.shape[1]))
        np.add.at(means, labels, points / np.bincount(labels)[labels, None])
        residuals = points - means[labels]
        scatter = residuals.T @ residuals / len(points)
        level = np.trace(scatter) / len(scatter) + 1e-12
        shrunk = (1 - SHRINKAGE) * scatter + SHRINKAGE * level * np.eye(len(scatter))
        found = cls(model, means, np.linalg.inv(np.linalg.cholesky(shrunk)).T, np.zeros((2, 2)))
        signs = found._signs(training.logits, training.pooled)
        found = replace(found, usual=np.array([signs.mean(0), signs.std(0) + 1e-12]))
        return found._rejecting(REJECTED_OF_TRAINING, training)

    def validated(self, validation: Heard) -> Self:
        temperature = fit_temperature(validation.logits, validation.labels)
        found = replace(self, temperature=temperature, clips=len(validation.labels))
        return found._rejecting(REJECTED_OF_VALIDATION, validation)

    def strangeness(self, logits: Floats, pooled: Floats) -> Floats:
        """The stronger of the two signs, in deviations from what training clips give."""
        return ((self._signs(logits, pooled) - self.usual[0]) / self.usual[1]).max(1)

    def save(self, path: Path) -> None:
        record = {key: value for key, value in vars(self).items() if key not in ARRAYS}
        record["ledger"] = self.ledger.record()
        save_arrays(path, FORMAT_VERSION, {key: getattr(self, key) for key in ARRAYS}, record)

    @classmethod
    def load(cls, path: Path) -> Self:
        stored = load_arrays(path, FORMAT_VERSION, "pyrfn calibrate", "calibration")
        with stored as (arrays, record):
            del record["format_version"]
            record |= arrays
            if "ledger" in record:
                record["ledger"] = Ledger.read(record["ledger"])
            elif record["temperature"]:
                record["ledger"] = migrations.CALIBRATION_LEDGER
            return cls(**record)

    def _signs(self, logits: Floats, pooled: Floats) -> Floats:
        white = (_unit(pooled) - self.means[logits.argmax(1)]) @ self.whitening
        distance = np.log(np.square(white).sum(1) + 1e-12)
        return np.column_stack([logits.mean(1) - logits.max(1), distance])

    def _rejecting(self, share: float, heard: Heard) -> Self:
        limit = np.quantile(self.strangeness(heard.logits, heard.pooled), 1 - share)
        return replace(self, limit=float(limit))


def calibration_ledger(path: Path) -> Ledger:
    return Confidence.load(path).ledger if path.exists() else Ledger()


def log_softmax(logits: Floats, temperature: float = 1) -> Floats:
    scaled = (logits - logits.max(-1, keepdims=True)) / temperature
    return scaled - np.log(np.exp(scaled).sum(-1, keepdims=True))


def fit_temperature(logits: Floats, labels: np.ndarray) -> float:
    """The divisor of the logits that gives the least cross-entropy (Guo et al., 2017).

    The targets allow for one mistake more than was seen, or a flawless set would drive it to zero.
    """
    from scipy.optimize import minimize_scalar  # slow to import

    clips, classes = logits.shape
    targets = np.full(logits.shape, 1 / (clips + 2) / (classes - 1))
    targets[np.arange(clips), labels] = (clips + 1) / (clips + 2)

    def loss(log_temperature: float) -> float:
        return -(targets * log_softmax(logits, np.exp(log_temperature))).sum()

    return float(np.exp(minimize_scalar(loss, bounds=np.log(TEMPERATURES), method="bounded").x))


def calibration_error(probabilities: Floats, is_right: np.ndarray) -> float:
    """The expected gap between the answers' probability and their accuracy, in percent."""
    bins = np.minimum((probabilities * BINS).astype(int), BINS - 1)
    return 100 * float(np.abs(np.bincount(bins, probabilities - is_right)).sum() / len(bins))


def _unit(points: Floats) -> Floats:
    return points / np.maximum(np.linalg.norm(points, axis=1, keepdims=True), 1e-12)
