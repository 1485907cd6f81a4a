"""Finding keywords or sounds in audio of any length, by sliding a classifier over it."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from pyrfn.data.audio import MAX_RATE, MIN_RATE, Audio, from_samples, read_in_blocks
from pyrfn.data.datadir import SILENCE, UNKNOWN, Utterance
from pyrfn.data.events import Event
from pyrfn.data.frontend import Frontend
from pyrfn.data.pipes import scp_value
from pyrfn.data.streams import resampled, spans
from pyrfn.errors import UserError, suggest
from pyrfn.use.predictor import Predictor, Recording

THRESHOLD = 0.7
MAJORITY = 0.5  # a window counts for the class that has this much probability
HOPS_A_WINDOW = 10
BATCH = 10  # windows; always as many, since a product of another shape would round differently
SMOOTHED = 6  # windows whose probabilities are averaged; chosen on validation speakers
RIVALS = 4  # a window gives way to a better one of another class within so many hops
GAP = 2  # windows that an event may lack and still be one
SILENT = 1e-4  # a window with no sample above this, -80 dB, holds no event


class Window(NamedTuple):
    centre: float  # in seconds
    label: str | None
    score: float


class Detector:
    """A classifier's run, slid over audio. Its window is as long as its training examples.

    Args:
        threshold: the probability that an event must reach.
        labels: the classes to find. By default, all but `_silence_` and `_unknown_`.

    Attributes:
        seconds: how much of the latest recording has been read.
    """

    def __init__(
        self,
        run_dir: str | Path,
        *,
        threshold: float = THRESHOLD,
        labels: Sequence[str] = (),
        domain: str | None = None,
        device: str = "cpu",
        trust_code: bool = False,
    ) -> None:
        if not 0 < threshold <= 1:
            raise UserError("the threshold is a probability; give a number above 0, up to 1")
        predictor = Predictor(run_dir, domain=domain, device=device, trust_code=trust_code)
        predictor.require("logits")
        self.model = model = predictor.model
        self._warn_of_low_rate = predictor.warn_of_low_rate
        if strange := [name for name in labels if name not in model.labels]:
            advice = suggest(strange[0], model.labels)
            raise UserError(f"{run_dir}: has no class '{strange[0]}'; {advice}")
        self.labels = list(labels) or [one for one in model.labels if one not in (SILENCE, UNKNOWN)]
        self.threshold, self.lowest = threshold, min(threshold, MAJORITY)
        self.seconds = 0.0

        # Frames are cut from the stream as it is, with no zeros around each window.
        self._config = model.frontend.config.model_copy(
            update={"centre": False, "pad_to_seconds": 0}
        )
        self._frontend = Frontend(self._config).to(model.frontend.window.device)
        self._hop_frames = max(round(model.frames / HOPS_A_WINDOW), 1)
        self._hop = self._hop_frames * self._config.hop_samples
        self._window = self._config.window_samples + (model.frames - 1) * self._config.hop_samples

    def detect(self, recording: Recording) -> list[Event]:
        if isinstance(recording, tuple):
            samples, rate = np.asarray(recording[0]), recording[1]
            pieces = np.array_split(samples, samples.size // 2**18 + 1)
            return list(self.listen(pieces if samples.size else [], rate))
        path = Path(recording)
        return list(self.events(read_in_blocks(Utterance(str(path), scp_value(path), ""))))

    def listen(self, blocks: Iterable[np.ndarray], rate: int) -> Iterator[Event]:
        """Each event, soon after its end. The blocks are floats between ±1, of any sizes."""
        if not MIN_RATE <= rate <= MAX_RATE:
            raise UserError(f"give a rate of {MIN_RATE} to {MAX_RATE} Hz")
        return self.events(from_samples(block, rate) for block in blocks if len(block))

    def events(self, blocks: Iterable[Audio]) -> Iterator[Event]:
        return (one for one in self.candidates(blocks) if one.score >= self.threshold)

    def candidates(self, blocks: Iterable[Audio]) -> Iterator[Event]:
        """The events at the lowest threshold. Those at any higher one are among them."""
        first = last = None
        best, missed = 0.0, 0
        for window in _unrivalled(self._windows(blocks)):
            missed = 0 if window.label else missed + 1
            if first and last and (missed > GAP or window.label not in (None, first.label)):
                yield self._event(first, last, best)
                first, best = None, 0
            if window.label:
                first, last, best = first or window, window, max(best, window.score)
        if first and last:
            yield self._event(first, last, best)

    def _event(self, first: Window, last: Window, score: float) -> Event:
        """It spans its windows' centres, and lasts at least half a window."""
        assert first.label
        rate, middle = self._config.sample_rate, (first.centre + last.centre) / 2
        half = max(last.centre - first.centre + self._hop / rate, self._window / rate / 2) / 2
        start, end = max(middle - half, 0), min(middle + half, self.seconds)
        return Event(round(min(start, end), 2), round(end, 2), first.label, round(score, 6))

    def _windows(self, blocks: Iterable[Audio]) -> Iterator[Window]:
        latest: deque[tuple[float, np.ndarray]] = deque(maxlen=SMOOTHED)
        for pair in self._probabilities(blocks):
            latest.append(pair)
            centre, shares = (sum(own) / len(latest) for own in zip(*latest, strict=True))
            label, score = self.model.labels[np.argmax(shares)], float(np.max(shares))
            yield Window(
                centre, label if score >= self.lowest and label in self.labels else None, score
            )

    def _probabilities(self, blocks: Iterable[Audio]) -> Iterator[tuple[float, np.ndarray]]:
        """Each window's centre, and its probabilities."""
        window, hop, rate = self._window, self._hop, self._config.sample_rate
        length, done = window + (BATCH - 1) * hop, 0
        # A model that knows silence can also find a word at the very start or end.
        margin = np.zeros(window // 2 * (SILENCE in self.model.labels), np.float32)
        samples = chain([margin], resampled(self._counted(blocks), rate), [margin])
        for span in spans(samples, length, BATCH * hop):
            # The last window may reach past the end by less than a hop, unless it is the only one.
            count = max((len(span) - window + hop - 1) // hop + 1, not done)
            span = np.pad(span, (0, length - len(span)))
            for n, shares in enumerate(self._classify(span)[:count]):
                is_heard = np.abs(span[n * hop : n * hop + window]).max() > SILENT
                centre = (done + n) * hop + window / 2 - len(margin)
                yield min(centre / rate, self.seconds), shares * is_heard
            done += BATCH

    @torch.no_grad()
    def _classify(self, span: np.ndarray) -> np.ndarray:
        features = self._frontend(torch.from_numpy(span)[None].to(self._frontend.window.device))[0]
        windows = features.unfold(2, self.model.frames, self._hop_frames).movedim(2, 0)
        logits = self.model.from_features(windows.contiguous()).cpu()  # (BATCH, classes)
        if not logits.isfinite().all():
            raise UserError("the model's output is not finite; its training diverged")
        return logits.double().softmax(1).numpy()

    def _counted(self, blocks: Iterable[Audio]) -> Iterator[Audio]:
        self.seconds, samples = 0, 0
        for block in blocks:
            self._warn_of_low_rate(block.rate)
            samples += len(block.samples)
            self.seconds = samples / block.rate
            yield block
        if not samples:
            raise UserError("the recording holds no samples")


def _unrivalled(windows: Iterable[Window]) -> Iterator[Window]:
    """Part of a word often sounds like another, so only the better reading of it is kept."""
    blanks = [Window(0, None, 0)] * RIVALS
    near = deque(blanks, maxlen=2 * RIVALS + 1)
    for window in chain(windows, blanks):
        near.append(window)
        if len(near) == near.maxlen:
            own = near[RIVALS]
            beaten = any(w.label not in (None, own.label) and w.score > own.score for w in near)
            yield own._replace(label=None) if beaten else own
