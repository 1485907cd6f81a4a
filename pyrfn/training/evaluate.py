"""Testing a trained classifier on a data directory."""

import json
import statistics
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from tqdm import tqdm

from pyrfn.data.datadir import DataDir, domains_of
from pyrfn.data.extract import features_of
from pyrfn.errors import UserError, some_of
from pyrfn.files import write_file, write_record
from pyrfn.training.metrics import Prediction, accuracy, breakdown, log_loss
from pyrfn.training.model import Model
from pyrfn.training.run import RESULTS_VERSION, Run

VALUES_AT_ONCE = 2**19  # of features waiting for a batch; this bounds the memory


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
    labels, domains = data.names_in(model.config.label_table), domains_of(data)
    recordings = data.column("utt2uniq") if "utt2uniq" in data.names else {}
    if strange := [key for key, label in labels.items() if label not in model.labels]:
        raise UserError(
            f"{data.table(model.config.label_table).place(strange[0])}: the model has no class "
            f"'{labels[strange[0]]}', only {some_of(model.labels, 12)}"
        )

    predictions, lengths = [], []
    features = features_of(data, model.frontend.config)
    progress = tqdm(features, f"testing on {data.path.name}", len(labels), mininterval=5, delay=5)
    for key, frames, logits in outputs(model, progress):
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
        "metric": model.config.metric,
        **breakdown(accuracy, predictions, model.domains),
        "log_loss": breakdown(log_loss, predictions, model.domains),
        "seen_domains": model.domains,
        "utterances": len(predictions),
        "parameters": model.count_parameters(),
        "macs": model.count_macs(statistics.median_low(lengths)),
    }
    return Evaluation(results, predictions)


def outputs(
    model: Model, features: Iterable[tuple[str, Tensor]]
) -> Iterator[tuple[str, int, Tensor]]:
    """Each utterance's id, length in frames and output."""
    device = model.frontend.window.device
    for keys, batch in _equal_length_batches(features):
        with torch.no_grad():
            results = model.from_features(batch.to(device)).cpu()
        for key, result in zip(keys, results, strict=True):
            if not result.isfinite().all():
                raise UserError(f"{key}: the model's output is not finite; its training diverged")
            yield key, batch.shape[3], result


def _equal_length_batches(
    features: Iterable[tuple[str, Tensor]],
) -> Iterator[tuple[Sequence[str], Tensor]]:
    """No padding, so an utterance's output does not depend on its neighbours."""
    waiting: dict[int, dict[str, Tensor]] = defaultdict(dict)
    values = 0

    def drain() -> Iterator[tuple[Sequence[str], Tensor]]:
        while waiting:
            _, group = waiting.popitem()
            yield list(group), torch.stack(list(group.values()))

    for key, one in features:
        waiting[one.shape[2]][key] = one
        values += one.numel()
        if values >= VALUES_AT_ONCE:
            yield from drain()
            values = 0
    yield from drain()
