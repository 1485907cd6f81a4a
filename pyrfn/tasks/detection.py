"""A classifier as a detector: fitting its thresholds, and what they let it find in a test."""

from __future__ import annotations

from bisect import bisect
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from tqdm import tqdm

from pyrfn.data.audio import read_in_blocks, read_utterances
from pyrfn.data.datadir import SILENCE, UNKNOWN, DataDir, Utterance
from pyrfn.data.heard import leaks_in_recordings, spans_of
from pyrfn.data.ledger import Hearing, Ledger
from pyrfn.data.signatures import agree
from pyrfn.data.streams import resampled
from pyrfn.errors import UserError
from pyrfn.files import digest, read_record, write_record
from pyrfn.runs import Run
from pyrfn.scoring.alarms import FEWEST_SECONDS, UNFITTED_THRESHOLD, USUAL_RATE, AlarmThresholds
from pyrfn.settings import Layer

if TYPE_CHECKING:
    from pyrfn.listener import Event, Listener
    from pyrfn.model.model import Model

FORMAT_VERSION = 1
PLACES = 3
MOST_TESTED = 100  # clips of each class


class StoredAlarms(NamedTuple):
    alarms: AlarmThresholds
    ledger: Ledger  # the audio that they were chosen on


def stored_detection(model: Model, run: Run) -> StoredAlarms | None:
    if not run.detection.exists():
        return None
    record = read_record(run.detection, FORMAT_VERSION)
    if record["model"] != model.fingerprint() or not agree(record["signature"], model.signature()):
        return None
    alarms = Layer(record["alarms"], {(): str(run.detection)}).validate(AlarmThresholds)
    return StoredAlarms(alarms, Ledger.read(record["ledger"]))


def thresholds_of(model: Model, run: Run, rate: float | None) -> dict[str, float]:
    """By class, for so many false alarms an hour of each."""
    if stored := stored_detection(model, run):
        return stored.alarms.at(USUAL_RATE if rate is None else rate)
    if rate is not None:
        raise UserError(
            f"{run.path}: has no thresholds for a rate of false alarms; fit them with "
            "pyrfn calibrate --negatives"
        )
    return dict.fromkeys(_classes_to_find(model), UNFITTED_THRESHOLD)


def fit_detection(
    model: Model, run: Run, negatives: Sequence[Utterance], name: object
) -> AlarmThresholds:
    """Slide over all the negatives as one stream, and store the thresholds in the run."""
    if leaks_in_recordings(model.ledger, negatives).heard:
        raise UserError(f"{name}: the model has trained on some of this; give other negatives")
    listener, starts = _listener(model), [0.0]
    rate = listener.sliding.sample_rate

    def blocks() -> Iterator[np.ndarray]:
        for one in tqdm(negatives, "choosing thresholds", delay=5, mininterval=5):
            starts.append(starts[-1])
            for block in resampled(read_in_blocks(one), rate):
                starts[-1] += len(block) / rate
                yield block

    def place(event: Event) -> str:
        at = bisect(starts, middle := (event.start + event.end) / 2, hi=len(negatives)) - 1
        one = negatives[at]
        return f"{Path(one.source).name} at {one.start + middle - starts[at]:.1f} s"

    peaks = _peaks(listener, blocks())
    if starts[-1] < FEWEST_SECONDS - 1:
        raise UserError(f"{name}: is too short to choose thresholds on; give a minute or more")
    alarms = AlarmThresholds.fit(
        {label: [one.score for one in own] for label, own in peaks.items()},
        starts[-1] / 3600,
        {label: [place(one) for one in own[:PLACES]] for label, own in peaks.items()},
    )
    heard = Hearing("calibration", (), spans=frozenset(map(str, spans_of(negatives).values())))
    record = {
        "model": model.fingerprint(),
        "signature": model.signature(),
        "alarms": alarms.model_dump(),
        "ledger": Ledger((heard,)).record(),
    }
    write_record(run.detection, FORMAT_VERSION, record)
    return alarms


def prepare_detection(model: Model, run: Run, training: DataDir) -> None:
    """After training with negatives, of which stage 1 has held some out."""
    own = model.config.augment.negatives
    held_out = training.path.parent / own.held_out
    if own.probability and (held_out / "wav.scp").exists() and not stored_detection(model, run):
        fit_detection(model, run, DataDir(held_out).utterances, held_out)


def missed_at_each_rate(model: Model, alarms: AlarmThresholds, data: DataDir) -> dict[str, Any]:
    """The percentage of each class's clips that the detector misses, each amid silence."""
    listener, labels, members = _listener(model), data.names_in("utt2label"), defaultdict(list)
    for one in sorted(data.utterances, key=lambda one: digest(one.id)):
        members[labels[one.id]].append(one)
    clips = [one for label in alarms.thresholds for one in members[label][:MOST_TESTED]]
    best = defaultdict(list)
    for one, audio in tqdm(read_utterances(clips), "detecting", len(clips), delay=5, mininterval=5):
        peaks = _peaks(listener, [audio.resampled(listener.sliding.sample_rate)])
        best[labels[one.id]].append(
            max((event.score for event in peaks[labels[one.id]]), default=0)
        )
    missed = {
        label: [100 * fmean(score < limit for score in own) for limit in alarms.thresholds[label]]
        for label, own in sorted(best.items())
    }
    return {
        "hours": alarms.hours,
        "rates": alarms.rates,
        "missed": missed,
        "highest": alarms.highest,
    }


def _classes_to_find(model: Model) -> list[str]:
    return [label for label in model.labels if label not in (SILENCE, UNKNOWN)]


def _listener(model: Model) -> Listener:
    from pyrfn.model.sliding import listener_of  # imports torch

    return listener_of(model, dict.fromkeys(_classes_to_find(model), 1e-6))


def _peaks(listener: Listener, blocks: Iterable[np.ndarray]) -> dict[str, list[Event]]:
    """By class, the highest first."""
    peaks: dict[str, list[Event]] = {label: [] for label in listener.thresholds}
    for event in sorted(listener.events(blocks, at_best=True), key=lambda one: -one.score):
        peaks[event.label].append(event)
    return peaks
