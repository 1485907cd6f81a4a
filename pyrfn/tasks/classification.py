"""Classification: cross-entropy in training, and accuracy and log loss by domain in testing."""

from __future__ import annotations

import json
import math
import statistics
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING, Any

from pyrfn.data.datadir import DataDir, domains_of
from pyrfn.errors import UserError, some_of
from pyrfn.files import numbered_lines, write_file, write_record
from pyrfn.report.data import Measure, Outcome, RunResult
from pyrfn.report.text import plain_table
from pyrfn.runs import RESULTS_VERSION, Run
from pyrfn.tasks.base import Task, by_group

if TYPE_CHECKING:
    from torch import nn

    from pyrfn.training.config import RunConfig
    from pyrfn.training.model import Model

MAX_LOSS = -math.log(1e-15)  # probabilities are clipped, so that one blunder cannot dominate


class Classification(Task):
    name, metric = "classification", "accuracy"
    label_table, label_noun = "utt2label", "classes"
    outputs, command = "logits", "predict"

    def num_outputs(self, config: RunConfig, num_labels: int) -> int:
        return num_labels

    def loss(self, config: RunConfig, num_labels: int) -> nn.Module:
        from torch import nn

        return nn.CrossEntropyLoss()

    def test(self, model: Model, run: Run, data: DataDir) -> Evaluation:
        return evaluate(model, data)

    def validate(self, model: Model, data: DataDir) -> float:
        return evaluate(model, data).results["overall"]

    def test_bytes(self, config: RunConfig, utterances: int, trials: int) -> int:
        return 600 * utterances

    def as_text(self, results: dict[str, Any]) -> str:
        pairs = zip(by_group(results), by_group(results["log_loss"]), strict=True)
        rows = [[name, f"{share:.1f}", f"{loss:.3f}"] for (name, share), (_, loss) in pairs]
        return plain_table([["Domain", "Accuracy (%)", "Log loss"], *rows], text_columns=1)

    def read(self, tested: Run, results: dict[str, Any], losses: list[float]) -> RunResult:
        lines = (json.loads(line) for _, line in numbered_lines(tested.predictions))
        outcomes = [Outcome(one["recording"], one["label"], one["predicted"]) for one in lines]
        return RunResult(results, outcomes, losses)

    def measure(self) -> Measure:
        from pyrfn.report.plots import confusion_matrix

        explanation = "Percent of each true class, over all seeds and domains."
        return Measure(
            self.metric, "accuracy", "Accuracy", "log_loss", "Log loss", "recordings", 100,
            gallery=("Confusion matrices", explanation, confusion_matrix),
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


Metric = Callable[[Sequence[Prediction]], float]


def accuracy(predictions: Sequence[Prediction]) -> float:
    """In percent of the utterances."""
    return 100 * fmean(one.predicted == one.label for one in predictions)


def log_loss(predictions: Sequence[Prediction]) -> float:
    """DCASE's macro-average: the mean over classes of each class's mean cross-entropy, in nats."""
    losses = defaultdict(list)
    for one in predictions:
        losses[one.label].append(min(-one.log_probabilities[one.label], MAX_LOSS))
    return fmean(map(fmean, losses.values()))


def breakdown(
    metric: Metric, predictions: Sequence[Prediction], seen_domains: Collection[str]
) -> dict[str, Any]:
    """`overall`, `domains`, and `seen` and `unseen` where the test set has such domains."""
    domains = defaultdict(list)
    groups: dict[str, list[Prediction]] = defaultdict(list)
    for one in predictions:
        domains[one.domain].append(one)
    for name, members in domains.items():
        groups["seen" if name in seen_domains else "unseen"] += members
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


def evaluate(model: Model, data: DataDir) -> Evaluation:
    from pyrfn.tasks.inference import features_with_progress, outputs

    labels, domains = data.names_in(Classification.label_table), domains_of(data, model.domains)
    recordings = data.column("utt2uniq") if "utt2uniq" in data.names else {}
    if strange := [key for key, label in labels.items() if label not in model.labels]:
        raise UserError(
            f"{data.table(Classification.label_table).place(strange[0])}: the model has no class "
            f"'{labels[strange[0]]}', only {some_of(model.labels, 12)}"
        )

    predictions, lengths = [], []
    for key, frames, logits in outputs(model, features_with_progress(model, data)):
        scores = logits.double().log_softmax(0).tolist()
        predicted = model.labels[int(logits.argmax())]
        by_class = dict(zip(model.labels, scores, strict=True))
        recording = recordings.get(key, key)
        predictions.append(
            Prediction(key, recording, domains[key], labels[key], predicted, by_class)
        )
        lengths.append(frames)
    predictions.sort(key=lambda prediction: prediction.utterance)

    results = {
        "metric": Classification.metric,
        **breakdown(accuracy, predictions, model.domains),
        "log_loss": breakdown(log_loss, predictions, model.domains),
        "seen_domains": model.domains,
        "utterances": len(predictions),
        "parameters": model.count_parameters(),
        "macs": model.count_macs(statistics.median_low(lengths)),
    }
    return Evaluation(results, predictions)
