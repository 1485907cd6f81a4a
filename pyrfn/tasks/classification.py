"""Classification: cross-entropy in training, and accuracy and log loss by domain in testing."""

from __future__ import annotations

import json
import math
import statistics
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from itertools import chain
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING, Any

import numpy as np

from pyrfn.data.balance import imbalance
from pyrfn.data.datadir import UNKNOWN, DataDir, domains_of
from pyrfn.data.ledger import Ledger, Novelty
from pyrfn.data.units import units_of
from pyrfn.files import numbered_lines, write_file, write_record
from pyrfn.report.control import commonest_class, unbeaten_control
from pyrfn.report.data import Measure, Outcome, RunResult
from pyrfn.report.text import plain_table
from pyrfn.runs import RESULTS_VERSION, Run
from pyrfn.scoring.confidence import Confidence, calibration_error
from pyrfn.tasks.base import NetworkTask, Validated, by_group
from pyrfn.tasks.calibration import (
    fair_temperature,
    labels_for,
    prepare_confidence,
    stored_confidence,
)
from pyrfn.tasks.detection import missed_at_each_rate, prepare_detection, stored_detection

if TYPE_CHECKING:
    from torch import nn

    from pyrfn.config import RunConfig
    from pyrfn.model.model import Model

MAX_LOSS = -math.log(1e-15)  # probabilities are clipped, so that one blunder cannot dominate
FURTHER = {
    "balanced_accuracy": "Balanced (%)",
    "calibration_error": "Calibration error (%)",
    "calibrated_error": "Once calibrated (%)",
}


class Classification(NetworkTask):
    name, metric = "classification", "accuracy"
    label_table, label_noun = "utt2label", "classes"
    command = "predict"

    def loss(self, config: RunConfig, num_labels: int) -> nn.Module:
        from torch import nn

        from pyrfn.model.layers.distillation import DistillationLoss

        own, smoothing = config.distillation, config.train.label_smoothing
        if own.teachers:
            return DistillationLoss(own.weight, own.temperature, smoothing)
        return nn.CrossEntropyLoss(label_smoothing=smoothing)

    def prepare_testing(
        self, model: Model, run: Run, training: DataDir, validation: DataDir | None = None
    ) -> None:
        prepare_confidence(model, run, training, validation)
        prepare_detection(model, run, training)

    def test(self, model: Model, run: Run, data: DataDir) -> Evaluation:
        tested = evaluate(model, data, stored_confidence(model, run), model.of_domains(run))
        if "wav.scp" in data.names and (detection := stored_detection(model, run)):
            tested.results["detection"] = missed_at_each_rate(model, detection.alarms, data)
        return tested

    def validate(self, model: Model, data: DataDir) -> Validated:
        predictions = predict(model, data)[0]
        figure = accuracy(predictions)
        return Validated(figure, 100 - figure, log_loss(predictions))

    def measure_outputs(
        self, model: Model, data: DataDir, outputs: Mapping[str, np.ndarray]
    ) -> float:
        labels = labels_for(model, data, data.ids)
        return 100 * fmean(
            model.labels[one.argmax()] == labels[key] for key, one in outputs.items()
        )

    def test_bytes(self, config: RunConfig, utterances: int, trials: int) -> int:
        return 600 * utterances

    def as_text(self, results: dict[str, Any]) -> str:
        columns = {"Accuracy (%)": by_group(results), "Log loss": by_group(results["log_loss"])}
        columns |= {head: by_group(results[key]) for key, head in FURTHER.items() if key in results}
        rows = [
            [
                name,
                *(
                    f"{own[at][1]:.{3 if head == 'Log loss' else 1}f}"
                    for head, own in columns.items()
                ),
            ]
            for at, (name, _) in enumerate(by_group(results))
        ]
        recalls = [[name, f"{share:.1f}"] for name, share in results["recall"].items()]
        tables = [[["Class", "Recall (%)"], *recalls], [["Domain", *columns], *rows]]
        parts = [*(plain_table(cells, 1) for cells in tables), imbalance(results["class_sizes"])]
        parts.append((fault := unbeaten_control(results)) and f"This run {fault}.")
        return "\n\n".join(filter(None, parts))

    def read(self, tested: Run, results: dict[str, Any]) -> RunResult:
        found = [Prediction(**json.loads(line)) for _, line in numbered_lines(tested.predictions)]
        outcomes = [
            Outcome(
                p.recording, p.label, p.predicted, p.utterance, p.domain, p.probability(), p.unit
            )
            for p in found
        ]
        if "control" not in results:  # no release stored all of these
            results = further_figures(found, Novelty.read(results), None) | results
        return RunResult(results, outcomes, [])

    def measure(self) -> Measure:
        from pyrfn.report.classes import by_balanced_accuracy, class_details
        from pyrfn.report.plots import confusion_matrix

        explanation = "Percent of each true class, over all seeds and domains."
        return Measure(
            self.metric, "accuracy", "Accuracy", "log_loss", "Log loss", "recordings", 100,
            gallery=("Confusion matrices", explanation, confusion_matrix), details=class_details,
            csv_overalls=list(FURTHER), as_shown=by_balanced_accuracy,
        )  # fmt: skip


@dataclass(frozen=True)
class Prediction:
    """One line of `predictions.jsonl`."""

    utterance: str
    recording: str
    domain: str
    label: str
    predicted: str
    log_probabilities: dict[str, float]
    unit: str = ""  # shared by utterances that are not independent; the first release had none

    def probability(self, temperature: float = 1) -> float:
        """Of the predicted class."""
        best = self.log_probabilities[self.predicted]
        return 1 / sum(
            math.exp((one - best) / temperature) for one in self.log_probabilities.values()
        )


Metric = Callable[[Sequence[Prediction]], float | None]


def accuracy(predictions: Sequence[Prediction]) -> float:
    """In percent of the utterances."""
    return 100 * fmean(one.predicted == one.label for one in predictions)


def log_loss(predictions: Sequence[Prediction]) -> float:
    """DCASE's macro-average: the mean over classes of each class's mean cross-entropy, in nats."""
    losses = defaultdict(list)
    for one in predictions:
        losses[one.label].append(min(-one.log_probabilities[one.label], MAX_LOSS))
    return fmean(map(fmean, losses.values()))


def recalls(predictions: Sequence[Prediction]) -> dict[str, float]:
    """The accuracy on each class's own utterances."""
    members = defaultdict(list)
    for one in predictions:
        members[one.label].append(one)
    return {label: accuracy(members[label]) for label in sorted(members)}


def further_figures(
    predictions: Sequence[Prediction], novelty: Novelty, temperature: float | None
) -> dict[str, Any]:
    """Those by class, and those of the probabilities."""

    def balanced(own: Sequence[Prediction]) -> float:
        return fmean(recalls(own).values())

    def error(own: Sequence[Prediction], temperature: float = 1) -> float:
        is_right = np.array([one.predicted == one.label for one in own])
        return calibration_error(np.array([one.probability(temperature) for one in own]), is_right)

    figures: dict[str, Any] = {
        "balanced_accuracy": breakdown(balanced, predictions, novelty),
        "recall": recalls(predictions),
        "class_sizes": dict(sorted(Counter(one.label for one in predictions).items())),
        "calibration_error": breakdown(error, predictions, novelty),
    }
    figures["control"] = commonest_class(
        [one.label for one in predictions],
        [one.predicted for one in predictions],
        [one.unit or one.recording for one in predictions],
    )
    sizes = figures["class_sizes"]
    if len(sizes) == 2 and predictions[0].log_probabilities.keys() <= {*sizes, UNKNOWN}:
        figures |= _two_class_figures(predictions, novelty, *sorted(sizes, key=lambda c: -sizes[c]))
    if temperature:
        calibrated = breakdown(partial(error, temperature=temperature), predictions, novelty)
        figures |= {"temperature": temperature, "calibrated_error": calibrated}
    return figures


def _two_class_figures(
    predictions: Sequence[Prediction], novelty: Novelty, negative: str, positive: str
) -> dict[str, Any]:
    """Each is None for a domain that lacks a class which it needs."""
    from sklearn.metrics import roc_auc_score  # slow to import

    def auc(own: Sequence[Prediction]) -> float | None:
        truth = [one.label == positive for one in own]
        odds = [one.log_probabilities[positive] - one.log_probabilities[negative] for one in own]
        return 100 * float(roc_auc_score(truth, odds)) if len(set(truth)) == 2 else None

    return {
        "positive_class": positive,
        "auc": breakdown(auc, predictions, novelty),
        "sensitivity": breakdown(lambda own: recalls(own).get(positive), predictions, novelty),
        "specificity": breakdown(lambda own: recalls(own).get(negative), predictions, novelty),
    }


def breakdown(
    metric: Metric, predictions: Sequence[Prediction], novelty: Novelty
) -> dict[str, Any]:
    """`overall`, `domains`, and `seen`, `adapted` and `unseen` where there are such domains."""
    domains = defaultdict(list)
    groups: dict[str, list[Prediction]] = defaultdict(list)
    for one in predictions:
        domains[one.domain].append(one)
    for name, members in domains.items():
        groups[novelty.of(name)] += members
    return {
        "overall": metric(predictions),
        **{group: metric(groups[group]) for group in sorted(groups)},
        "domains": {name: metric(domains[name]) for name in sorted(domains)},
    }


@dataclass(frozen=True)
class Evaluation:
    results: dict[str, Any]
    predictions: list[Prediction]

    def write(self, folder: Path) -> None:
        run = Run(folder)
        lines = [json.dumps(asdict(one), ensure_ascii=False) + "\n" for one in self.predictions]
        write_file(run.predictions, "".join(lines))
        write_record(run.results, RESULTS_VERSION, self.results)


def predict(
    model: Model, data: DataDir, adapted: Mapping[str, Model] | None = None
) -> tuple[list[Prediction], list[int]]:
    """Sorted by utterance, and the utterances' lengths in frames.

    Args:
        adapted: the models that take the place of `model` in some domains.
    """
    from pyrfn.model.inference import features_with_progress, outputs

    labels, domains = (
        labels_for(model, data, data.ids),
        domains_of(data, model.ledger.novelty().seen),
    )
    recordings = data.column("utt2uniq") if "utt2uniq" in data.names else {}

    shares = defaultdict(list)
    for key in data.ids:
        shares[(adapted or {}).get(domains[key], model)].append(key)
    found = (outputs(own, features_with_progress(own, data, ids)) for own, ids in shares.items())

    predictions, lengths = [], []
    for key, frames, logits in chain.from_iterable(found):
        scores = logits.double().log_softmax(0).tolist()
        predicted = model.labels[int(logits.argmax())]
        by_class = dict(zip(model.labels, scores, strict=True))
        recording = recordings.get(key, key)
        predictions.append(
            Prediction(key, recording, domains[key], labels[key], predicted, by_class)
        )
        lengths.append(frames)
    return sorted(predictions, key=lambda prediction: prediction.utterance), lengths


def evaluate(
    model: Model,
    data: DataDir,
    confidence: Confidence | None = None,
    adapted: Mapping[str, Model] | None = None,
) -> Evaluation:
    novelty = (model.ledger + (confidence.ledger if confidence else Ledger())).novelty()
    temperature = fair_temperature(confidence, data)
    (found, lengths), units = predict(model, data, adapted), units_of(data)
    predictions = [replace(one, unit=units.of[one.utterance]) for one in found]
    results = {
        "metric": Classification.metric,
        **breakdown(accuracy, predictions, novelty),
        "log_loss": breakdown(log_loss, predictions, novelty),
        **further_figures(predictions, novelty, temperature),
        **novelty.record(),
        "utterances": len(predictions),
        "units": units.noun,
        **model.facts(statistics.median_low(lengths)),
        "dcase_macs": model.count_dcase_macs(),
    }
    return Evaluation(results, predictions)
