"""Finding keywords or sounds in audio of any length, with a run or an exported file."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from pyrfn.cores import usable_cores
from pyrfn.data.audio import MAX_RATE, MIN_RATE, Audio, from_samples, read_in_blocks
from pyrfn.data.datadir import UNKNOWN, Utterance
from pyrfn.data.ledger import Ledger
from pyrfn.data.pipes import scp_value
from pyrfn.data.streams import resampled
from pyrfn.errors import UserError, suggest
from pyrfn.listener import MAJORITY, Event, Listener


class Detector:
    """A classifier slid over audio. Its window is as long as its training examples.

    Args:
        run_dir: a run, or the ONNX file that `pyrfn export` made of one.
        threshold: the probability that an event must reach, in place of the stored ones.
        false_alarms_per_hour: of each class, to choose among a run's stored thresholds.
        labels: the classes to find. By default, all but `_silence_` and `_unknown_`.

    Attributes:
        thresholds: those in use, by class.
        doubt: why it may give many false alarms, if it may.
        seconds: how much of the latest recording has been read.
    """

    def __init__(
        self,
        run_dir: str | Path,
        *,
        threshold: float | None = None,
        false_alarms_per_hour: float | None = None,
        labels: Sequence[str] = (),
        domain: str | None = None,
        device: str = "cpu",
        trust_code: bool = False,
    ) -> None:
        if threshold is not None and not 0 < threshold <= 1:
            raise UserError("the threshold is a probability; give a number above 0, up to 1")
        if threshold is not None and false_alarms_per_hour is not None:
            raise UserError("give a threshold or a rate of false alarms, and not both")
        self.seconds, self.doubt = 0.0, ""
        self.ledger = Ledger(gaps=("what an exported model has heard",))
        self._hear_rate: Callable[[int], None] = lambda _rate: None
        if Path(run_dir).suffix == ".onnx":
            if false_alarms_per_hour is not None or domain:
                raise UserError(
                    f"{run_dir}: has one domain and one rate; choose them in the export"
                )
            listener = _exported(Path(run_dir))
        else:
            listener = self._of_run(run_dir, false_alarms_per_hour, domain, device, trust_code)
        if strange := [name for name in labels if name not in listener.labels]:
            advice = suggest(strange[0], listener.labels)
            raise UserError(f"{run_dir}: has no class '{strange[0]}'; {advice}")
        self.thresholds = {
            label: threshold or listener.thresholds.get(label, MAJORITY)
            for label in labels or listener.thresholds
        }
        self.labels, self.rate = list(self.thresholds), listener.sliding.sample_rate
        self._listener = listener

    def _of_run(
        self, run_dir: str | Path, rate: float | None, domain: str | None, device: str,
        trust_code: bool,
    ) -> Listener:  # fmt: skip
        from pyrfn.model.sliding import listener_of  # an exported file needs no torch
        from pyrfn.tasks.detection import stored_detection, thresholds_of
        from pyrfn.use.predictor import Predictor

        predictor = Predictor(run_dir, domain=domain, device=device, trust_code=trust_code)
        predictor.require("logits")
        model, stored = predictor.model, stored_detection(predictor.model, predictor.run)
        self.ledger = model.ledger + (stored.ledger if stored else Ledger())
        self._hear_rate = predictor.warn_of_low_rate
        if not (stored or model.config.augment.negatives.probability):
            lacks = "running speech" if UNKNOWN in model.labels else "other sounds"
            self.doubt = f"never trained on {lacks}, so expect false alarms; see --negatives-dir"
        elif not stored:
            self.doubt = "has no thresholds of its own; see pyrfn calibrate --negatives"
        return listener_of(model, thresholds_of(model, predictor.run, rate))

    def detect(self, recording: str | Path | tuple[np.ndarray, int]) -> list[Event]:
        if isinstance(recording, tuple):
            samples, rate = np.asarray(recording[0]), recording[1]
            pieces = np.array_split(samples, samples.size // 2**18 + 1)
            return list(self.listen(pieces if samples.size else [], rate))
        path = Path(recording)
        return list(self.events(read_in_blocks(Utterance(str(path), scp_value(path), ""))))

    def listen(self, blocks: Iterable[np.ndarray], rate: int) -> Iterator[Event]:
        """Each event, as soon as it is known. The blocks are floats between ±1, of any sizes."""
        if not MIN_RATE <= rate <= MAX_RATE:
            raise UserError(f"give a rate of {MIN_RATE} to {MAX_RATE} Hz")
        return self.events(from_samples(block, rate) for block in blocks if len(block))

    def events(self, blocks: Iterable[Audio]) -> Iterator[Event]:
        return replace(self._listener, thresholds=self.thresholds).events(self._samples(blocks))

    @property
    def lowest(self) -> float:
        return min(MAJORITY, *self.thresholds.values())

    def candidates(self, blocks: Iterable[Audio]) -> Iterator[Event]:
        """The events at the `lowest` threshold. Those at any higher one are among them."""
        listener = replace(self._listener, thresholds=dict.fromkeys(self.labels, self.lowest))
        return listener.events(self._samples(blocks), at_best=True)

    def _samples(self, blocks: Iterable[Audio]) -> Iterator[np.ndarray]:
        return resampled(self._counted(blocks), self.rate)

    def _counted(self, blocks: Iterable[Audio]) -> Iterator[Audio]:
        self.seconds, samples = 0, 0
        for block in blocks:
            self._hear_rate(block.rate)
            samples += len(block.samples)
            self.seconds = samples / block.rate
            yield block
        if not samples:
            raise UserError("the recording holds no samples")


def _exported(path: Path) -> Listener:
    try:
        return Listener.from_onnx(path, usable_cores())
    except ImportError:
        raise UserError(f"{path}: running it needs pyrfn's extra 'onnx'; install that") from None
    except Exception as error:  # ONNX Runtime's errors have no other base
        raise UserError(f"{path}: cannot be used: {' '.join(str(error).split())[:200]}") from None
