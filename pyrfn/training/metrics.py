"""Classification metrics, overall and by domain."""

import math
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

MAX_LOSS = -math.log(1e-15)  # probabilities are clipped, so that one blunder cannot dominate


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
