"""From a stream of samples to events. `pyrfn detect` runs on this file, and so can a device.

It imports nothing else of pyrfn, so it may be copied. With NumPy and ONNX Runtime:

    for event in Listener.from_onnx("model.onnx").events(blocks):
        print(event)
"""

import json
import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

MAJORITY = 0.5  # a sound lasts while it has this much probability
RISE = 0.01  # a word's probability has peaked once it gains less than this in a step
LONGEST_HILL, SHORTEST_REST = 0.75, 0.25  # in windows; any shorter, and some words count twice
SILENT = 1e-4  # a window with no sample above this, -80 dB, holds no event
SAMPLES_AT_ONCE = 2**18  # in all the windows of a batch


class Event(NamedTuple):
    start: float  # in seconds
    end: float
    label: str
    score: float = 1.0


class Sliding(NamedTuple):
    """How a classifier moves over audio. Lengths are in samples."""

    sample_rate: int
    window: int
    step: int
    margin: int  # of silence before and after the stream, to find a word at its very edge
    smoothing: int  # so many windows' probabilities are averaged
    fires_at_peak: bool  # as a word does; a sound is given with its length, once it is over


@dataclass
class Listener:
    """
    Attributes:
        logits: from a stretch of samples to the (windows, classes) of every whole window in it.
        labels: the classes, in the order of the logits.
        thresholds: the probability that each class must reach. Any other is not looked for.
    """

    logits: Callable[[np.ndarray], np.ndarray]
    labels: Sequence[str]
    sliding: Sliding
    thresholds: Mapping[str, float]

    @classmethod
    def from_onnx(cls, path: str | Path, threads: int = 1) -> "Listener":
        """A classifier that `pyrfn export` wrote."""
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        session = onnxruntime.InferenceSession(path, options)
        about = json.loads(session.get_modelmeta().custom_metadata_map.get("pyrfn", "{}"))
        if "detector" not in about:
            raise ValueError("it holds no detector; export a classifier, without --seconds")
        sliding = Sliding(**about["detector"]["sliding"])

        def logits(span: np.ndarray) -> np.ndarray:
            windows = sliding_window_view(span, sliding.window)[:: sliding.step]
            return session.run(None, {"waveforms": np.ascontiguousarray(windows)})[0]

        return cls(logits, about["labels"], sliding, about["detector"]["thresholds"])

    def events(self, blocks: Iterable[np.ndarray], *, at_best: bool = False) -> Iterator[Event]:
        """The blocks are mono floats between ±1, at the model's rate, and of any sizes.

        Args:
            at_best: give a word only when it is over, at its highest score. The events at any
                higher threshold are then among these.
        """
        fires_at_peak = self.sliding.fires_at_peak and not at_best
        trackers = {
            self.labels.index(label): _Tracker(label, threshold, self.sliding, fires_at_peak)
            for label, threshold in self.thresholds.items()
        }
        ending = [(math.inf, [0.0] * len(self.labels))]
        for time, scores in chain(self._smoothed(blocks), ending):
            for index, tracker in trackers.items():
                if event := tracker.hear(time, scores[index]):
                    yield event

    def _smoothed(self, blocks: Iterable[np.ndarray]) -> Iterator[tuple[float, list[float]]]:
        latest: deque[np.ndarray] = deque(maxlen=self.sliding.smoothing)
        rate, window, step, margin, *_ = self.sliding
        for count, probabilities in enumerate(self._probabilities(blocks)):
            latest.append(probabilities)
            centre = (count - (len(latest) - 1) / 2) * step + window / 2 - margin
            yield centre / rate, np.divide(sum(latest), len(latest)).tolist()

    def _probabilities(self, blocks: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
        _, window, step, margin, *_ = self.sliding
        silence, is_first = np.zeros(margin, np.float32), True
        samples = chain([silence], blocks, [silence])
        for span in spans(samples, window, step, SAMPLES_AT_ONCE // window + 1):
            if len(span) < window:
                # The last window may reach past the end by less than a step, or be the only one.
                if len(span) <= window - step and not is_first:
                    return
                span = np.pad(span, (0, window - len(span)))
            logits, is_first = self.logits(span).astype(np.float64), False
            odds = np.exp(logits - logits.max(1, keepdims=True))
            is_heard = sliding_window_view(np.abs(span) > SILENT, window)[::step]
            yield from odds / odds.sum(1, keepdims=True) * is_heard.any(1, keepdims=True)


class _Tracker:
    """Cuts one class's probabilities into hills, each of which is at most one event.

    A hill ends when the probability has halved, and the next begins when it has doubled. One word
    cannot hold it up for long, so after `LONGEST_HILL` it is cut. What is left counts as the
    next word, unless it is too short to be more than this one's tail.
    """

    def __init__(self, label: str, threshold: float, sliding: Sliding, fires_at_peak: bool) -> None:
        self.label, self.threshold, self.sliding = label, threshold, sliding
        self.fires_at_peak = fires_at_peak
        self.is_on_hill = self.has_fired = self.follows_a_cut = False
        self.valley = self.best = self.best_time = 0.0
        self.first, self.last, self.held = math.inf, -math.inf, 0

    def hear(self, time: float, score: float) -> Event | None:
        sliding = self.sliding
        if not self.is_on_hill:
            self.valley = min(self.valley, score)
            if score <= 2 * self.valley:
                return None
            self.is_on_hill, self.has_fired, self.best = True, False, 0
            self.follows_a_cut = self.valley < 0
            self.first, self.last, self.held = math.inf, -math.inf, 0
        has_peaked = score < self.best + RISE
        if score > self.best:
            self.best, self.best_time = score, time
        if score >= min(self.threshold, MAJORITY):
            self.first, self.last = min(self.first, time), time
        if score < self.best / 2:
            self.is_on_hill, self.valley = False, score
        self.held += sliding.step * (score >= MAJORITY)
        is_tail = self.follows_a_cut and self.held < SHORTEST_REST * sliding.window
        if sliding.fires_at_peak and self.held >= LONGEST_HILL * sliding.window:
            self.is_on_hill, self.valley = False, -1
        is_due = not self.is_on_hill or (self.fires_at_peak and has_peaked)
        if self.has_fired or is_tail or not is_due or self.best < self.threshold:
            return None
        self.has_fired = True
        return self._event()

    def _event(self) -> Event:
        """It lasts at least half a window."""
        sliding = self.sliding
        first, last = [self.best_time] * 2 if sliding.fires_at_peak else (self.first, self.last)
        middle = (first + last) / 2
        half = max(last - first, sliding.window / sliding.sample_rate / 2) / 2
        return Event(
            round(max(middle - half, 0), 3), round(middle + half, 3), self.label, self.best
        )


def spans(blocks: Iterable[np.ndarray], length: int, step: int, most: int) -> Iterator[np.ndarray]:
    """Stretches that each hold up to `most` windows of `length` samples, a `step` apart.

    Each comes as soon as it has a whole window. The last is what is left, and is shorter.
    """
    waiting = np.empty(0, np.float32)
    for block in blocks:
        waiting = np.concatenate([waiting, block], dtype=np.float32)
        while (count := min((len(waiting) - length) // step + 1, most)) > 0:
            yield waiting[: length + (count - 1) * step]
            waiting = waiting[count * step :]
    yield waiting
