"""The ways to train that `training_speed.py` compares. Each runs in a process of its own."""

import sys
import time
from pathlib import Path

import plain
import soundfile
import torch
import torchaudio
from torch import Tensor
from torch.nn.functional import cross_entropy
from torch.utils.data import DataLoader

from pyrfn import build_backbone
from pyrfn.config import RunConfig
from pyrfn.data.batches import BatchOrder
from pyrfn.training.loop import Trainer, open_training_set

CLASSES = 10


class Clips(torch.utils.data.Dataset):
    """Reads a clip and computes its features. It augments nothing, which is in its favour."""

    def __init__(self, config: RunConfig, folder: Path) -> None:
        own = config.features
        self.paths = sorted(folder.glob("audio/*.wav"))
        self.is_mfcc = own.kind == "mfcc"
        self.cosines = torchaudio.functional.create_dct(own.num_bins, own.num_bins, "ortho").T
        self.mel = torchaudio.transforms.MelSpectrogram(
            own.sample_rate, own.fft_size, own.window_samples, own.hop_samples, n_mels=own.num_bins
        )

    def __len__(self) -> int:
        return len(self.paths)

    def __getitem__(self, index: int) -> tuple[Tensor, int]:
        samples, _ = soundfile.read(self.paths[index], dtype="float32")
        features = (self.mel(torch.from_numpy(samples)[None]) + 1e-6).log()
        return self.cosines @ features[..., :98] if self.is_mfcc else features, index % CLASSES


class PlainLoop:
    def __init__(self, config: RunConfig, folder: Path, *, stock_layers: bool) -> None:
        self.device = config.runtime.device
        self.loader = DataLoader(
            Clips(config, folder), config.train.batch_size, True, num_workers=config.runtime.workers
        )
        self.batch = next(iter(self.loader))
        if stock_layers:
            network = (plain.NETWORKS | plain.FOR_80_BINS)[config.backbone](CLASSES)
        else:
            shape = self.batch[0].shape[2:]
            network = build_backbone(config.backbone, CLASSES, "rfn", shape, sites=config.sites)
        self.network = network.to(self.device)
        self.optimiser = torch.optim.SGD(network.parameters(), 1e-3, momentum=0.9)

    def step(self, batch: list[Tensor] | None = None) -> None:
        features, labels = (tensor.to(self.device) for tensor in batch or self.batch)
        loss = cross_entropy(self.network(features), labels)
        self.optimiser.zero_grad()
        loss.backward()
        self.optimiser.step()

    def epoch(self) -> None:
        for batch in self.loader:
            self.step(batch)


class Recipe:
    def __init__(self, config: RunConfig, folder: Path) -> None:
        self.trainer = Trainer(config, open_training_set(config, folder))
        self.batch = self.trainer.data[BatchOrder(list(range(config.train.batch_size)), 0)]

    def step(self) -> None:
        self.trainer.step(self.batch, 1e-3)

    def epoch(self) -> float:
        return self.trainer.epoch(0)["data_seconds"]


def serve(name: str, folder: Path) -> None:
    """For each line `step` or `epoch`, print the seconds, those spent waiting, and the peak GB."""
    config = RunConfig.model_validate_json((folder / f"{name}.json").read_text())
    torch.set_num_threads(config.runtime.threads)
    if name in ("plain", "eager"):
        contender = PlainLoop(config, folder, stock_layers=name == "plain")
    else:
        contender = Recipe(config, folder)
    for line in sys.stdin:
        started = time.perf_counter()
        waited = getattr(contender, line.strip())() or 0
        if config.runtime.device == "cuda":
            torch.cuda.synchronize()
            peak = torch.cuda.max_memory_allocated()
        else:
            peak = 1024 * int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])
        print(time.perf_counter() - started, waited, peak / 1e9, flush=True)


if __name__ == "__main__":
    serve(sys.argv[1], Path(sys.argv[2]))
