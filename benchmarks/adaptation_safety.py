"""What the default of `pyrfn adapt` gains or loses on good and bad samples of validation audio.

usage: python benchmarks/adaptation_safety.py RUN_DIR VALIDATION_DIR IR_DIR

Half of the labelled clips are played through a simulated microphone and adapted on, and the other
half is tested. A cell gives the points of accuracy that the default gains, and in brackets those
that batch-norm re-estimation gains when it is forced. An asterisk marks a warning of mixed devices.
"""

import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch

from pyrfn.corpora import devices
from pyrfn.data.audio import read_utterances
from pyrfn.data.datadir import DataDir
from pyrfn.model.model import Model
from pyrfn.runs import Run
from pyrfn.use.adapters.automatic import MIXED, adapt_classifier
from pyrfn.use.adapters.base import probabilities
from pyrfn.use.adapters.sample import Clips, examples_of, windows
from pyrfn.use.adapters.statistics import BandStatistics
from pyrfn.use.sources import training_audio

MOST_CLIPS = 400


def main(run_dir: Path, validation_dir: Path, ir_dir: Path) -> None:
    model, data, chance = Model.load(run_dir), DataDir(validation_dir), np.random.default_rng(0)
    chosen = [data.utterances[n] for n in chance.permutation(len(data.ids))[:MOST_CLIPS]]
    audio = {one.id: sound.resampled(devices.RATE) for one, sound in read_utterances(chosen)}
    labels = torch.tensor([model.labels.index(data.column("utt2label")[u.id]) for u in chosen])
    trained_on = Clips(model, training_audio(Run(run_dir), model, None), "training", 5)
    training, half = (
        BandStatistics.of(model, examples_of(trained_on, model.frames)),
        len(chosen) // 2,
    )
    simulated = devices.simulate_devices(devices.response_files(ir_dir, Path()))

    def through(record: Callable[[np.ndarray], np.ndarray]) -> list[torch.Tensor]:
        waveforms = (torch.from_numpy(record(audio[one.id]).astype("f4")) for one in chosen)
        return [windows(model.frontend(one[None])[0], model.frames) for one in waveforms]

    def accuracy(own: Model, clips: list[torch.Tensor]) -> float:
        parts = probabilities(own, torch.cat(clips[half:])).split([len(c) for c in clips[half:]])
        predicted = torch.stack([part.log().mean(0) for part in parts]).argmax(1)
        return 100 * (predicted == labels[half:]).double().mean().item()

    def quiet_and_noisy(samples: np.ndarray) -> np.ndarray:
        return 0.1 * simulated["S5"].record(samples) + chance.normal(0, 3e-4, len(samples))

    original = through(np.asarray)
    microphones = {name: simulated[name].record for name in devices.UNSEEN}
    common = labels.bincount().argsort(descending=True)[1]
    print("| Device | Before | Varied | Ten clips | One class | Half from the old device |")
    for name, record in {"none": np.asarray, **microphones, "noisy": quiet_and_noisy}.items():
        clips = through(record)
        before, cells = accuracy(model, clips), []
        one_class = [clip for clip, label in zip(clips, labels, strict=True) if label == common]
        mixed = clips[: half // 2] + original[half // 2 : half]
        for sample in (clips[:half], clips[:10], one_class, mixed):
            examples = torch.cat(sample)[torch.randperm(sum(map(len, sample)))]
            (default, outcome), (forced, _) = (
                adapt_classifier(model, names, examples, lambda: training)
                for names in ([], ["batch_norm"])
            )
            gains = [accuracy(own, clips) - before for own in (default, forced)]
            cells.append(f"{gains[0]:+.1f} ({gains[1]:+.1f})" + "*" * (MIXED in outcome.doubts))
        print(f"| {name} | {before:.1f} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    torch.manual_seed(0)
    main(*map(Path, sys.argv[1:]))
