"""What a configuration costs on this machine, from a few steps of the real trainer on noise."""

import ctypes
import re
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import redirect_stderr, suppress
from io import StringIO
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile
import torch

from pyrfn.config import DataConfig, DistillationConfig, RunConfig
from pyrfn.corpora.common import Clip, write_clips, write_unlabelled
from pyrfn.data.batches import MAX_EXAMPLE_SECONDS
from pyrfn.data.datadir import DataDir
from pyrfn.data.extract import extract
from pyrfn.data.store import Store
from pyrfn.model.model import front_end_of, methods_of
from pyrfn.plugins import is_pretrained
from pyrfn.training.loop import Trainer
from pyrfn.training.replay import STEPS_BEFORE_RECORDING
from pyrfn.training.sets import open_training_set

CLIPS = 12
LONGEST_STEP = 0.7  # in seconds; past it, a larger batch is extrapolated to rather than run


class Timing(NamedTuple):
    start_seconds: float  # to build the trainer, and to compile what its first step needs
    step_seconds: float
    forward_share: float  # seconds of testing for a second of audio
    feature_share: float  # and of computing its features
    peak_bytes: float
    peak_gpu_bytes: float
    caches_outputs: bool = False  # so a step is quick, once the network has heard each clip


def time_training(config: RunConfig, seconds: float, sounds: Sequence[str], cores: int) -> Timing:
    """On so many cores. An utterance lasts `seconds`, and augmentation reads `sounds`."""
    seconds = min(config.augment.crop_seconds or seconds, MAX_EXAMPLE_SECONDS)
    batch = -(-config.train.batch_size // config.runtime.processes)
    runtime = config.runtime.within(cores).model_copy(update={"processes": 1})
    train = config.train
    if config.init_from and not is_pretrained(config.backbone):  # random weights cannot be frozen
        train = train.model_copy(update={"freeze": "none"})
    alone = {"data": DataConfig(), "init_from": None, "distillation": DistillationConfig()}
    config = config.model_copy(update={**alone, "train": train, "runtime": runtime})
    with tempfile.TemporaryDirectory() as folder, redirect_stderr(StringIO()):
        featuring = _write_noise(config, Path(folder), seconds, sounds)
        started = time.perf_counter()
        trainer = Trainer(config, open_training_set(config, Path(folder)), timing_only=True)
        size, chance = min(batch, 4), np.random.default_rng(0)

        def step() -> None:
            [request] = trainer.data.sampled(size, 1, chance)
            trainer.step(trainer.data[request], 0).item()

        step()
        start, points = time.perf_counter() - started, []
        while True:
            _forget_peaks()
            for _ in range(1 + (STEPS_BEFORE_RECORDING if trainer.replay else 0)):
                step()
            points.append((size, min(_seconds(step) for _ in range(2)), *_peaks(trainer.device)))
            if size == batch or (points[1:] and points[-1][1] > LONGEST_STEP):
                break
            size = min(batch, size * (2 if points[-1][1] > LONGEST_STEP / 4 else 5))
        model, bins = trainer.model.eval(), trainer.model.frontend.config.num_bins
        features = torch.randn(size, 1, bins, model.frames, device=trainer.device)
        with torch.no_grad():
            forward = _seconds(lambda: model.from_features(features).cpu()) / (size * seconds)
    last, earlier = np.array(points[-1]), np.array(points[max(len(points) - 2, 0)])
    slopes = np.maximum(last - earlier, 0) / max(last[0] - earlier[0], 1)
    _, step_seconds, peak, gpu_peak = (last + slopes * (batch - size)).tolist()
    return Timing(start, step_seconds, forward, featuring, peak, gpu_peak, trainer.caches_outputs)


def _write_noise(config: RunConfig, folder: Path, seconds: float, sounds: Sequence[str]) -> float:
    """A corpus with its archives. Returns the seconds that these took for a second of audio."""
    methods, rate = methods_of(config), config.features.sample_rate
    named = [name for own in config.methods.values() for name in own.get("domains") or []]
    domains, chance, clips = [*named, "one", "other"], np.random.default_rng(0), []
    for n in range(max(CLIPS, len(domains))):
        soundfile.write(
            path := folder / f"{n}.wav", chance.normal(0, 0.1, round(rate * seconds)), rate
        )
        clips.append(Clip(f"u{n}", path, f"class{n}", domains[n % len(domains)], f"u{n}"))
    write_clips(folder / "train", clips, announce=False)
    for name in sounds:
        if (folder / name).resolve().is_relative_to(folder.resolve()):
            write_unlabelled(folder / name, [path])
    stores = [
        Store(DataDir(folder / "train"), front_end_of(config, methods), one)
        for one in (False, True)
    ]
    taken = min(_seconds(lambda: extract(stores, 1, 1)) for _ in range(2))
    for store in stores:
        store.merge(1)
    return taken / (len(clips) * seconds)


def _seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def _forget_peaks() -> None:
    with suppress(AttributeError, OSError):  # without these, an earlier row's peak still counts
        ctypes.CDLL(None).malloc_trim(0)
        Path("/proc/self/clear_refs").write_text("5")
    if torch.cuda.is_initialized():
        torch.cuda.reset_peak_memory_stats()


def _peaks(device: torch.device) -> tuple[int, int]:
    [kilobytes] = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    return 1024 * int(kilobytes), torch.cuda.max_memory_reserved() if device.type == "cuda" else 0
