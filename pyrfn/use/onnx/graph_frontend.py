"""The front end as ONNX Runtime runs it fastest: with matrix products in place of its slow DFT.

With n = n₁·N₂ + n₂ and k = k₁ + N₁·k₂, a transform of size N₁·N₂ is one over n₁, and then for each
k₁ one over n₂ (Cooley and Tukey). The input is real, so half of the k₁ give every magnitude. The
cosines are computed in the graph, which keeps them out of the file; a runtime does that once.
"""

import math
from itertools import pairwise

import torch
from torch import Tensor
from torch.nn.functional import pad

from pyrfn.data.config import FeatureConfig
from pyrfn.data.frontend import Frontend

FILTERS_AT_ONCE = 32  # they cover few of the bins, so the products leave out the rest


class GraphFrontend(Frontend):
    def __init__(self, config: FeatureConfig) -> None:
        super().__init__(config)
        self.inner = math.gcd(config.fft_size, 32 if config.fft_size > 1024 else 16)  # N₂
        self.outer = config.fft_size // self.inner  # N₁
        self.ranges = []
        edges = [*range(0, config.num_bins, FILTERS_AT_ONCE), config.num_bins]
        for index, (first, last) in enumerate(pairwise(edges)):
            used = self.filters[:, first:last].any(1).nonzero()
            self.ranges.append((int(used.min()), int(used.max()) + 1))
            block = self.filters[slice(*self.ranges[-1]), first:last].T.contiguous()
            self.register_buffer(f"filters{index}", block, persistent=False)

    def forward(self, waveforms: Tensor) -> Tensor:
        config, frames = self.config, self.windowed(self._frames(self.padded(waveforms)))
        energy = self._energy(frames.flatten(0, 1).T)  # (K₁·N₂, N·T)
        if config.power != 2:
            energy = energy.sqrt() if config.power == 1 else energy.pow(config.power / 2)
        features = torch.cat([
            self.get_buffer(f"filters{index}") @ energy.index_select(0, self._rows(*bins))
            for index, bins in enumerate(self.ranges)
        ])  # fmt: skip
        if config.kind != "mel":
            features = (features + self.offsets).log()
        if config.kind == "mfcc":
            features = self.cosines.T @ features
        return features.view(-1, *frames.shape[:2]).transpose(0, 1).unsqueeze(1).contiguous()

    def _frames(self, padded: Tensor) -> Tensor:
        """(N, T, window). Gathering runs of samples is many times as fast as gathering each."""
        window, hop = self.config.window_samples, self.config.hop_samples
        run, count = math.gcd(window, hop), (padded.shape[1] - window) // hop + 1
        runs = (count - 1) * (hop // run) + window // run
        cut = padded.narrow(1, 0, runs * run).reshape(-1, runs, run)
        places = torch.arange(count)[:, None] * (hop // run) + torch.arange(window // run)
        return cut.index_select(1, places.flatten()).view(-1, count, window)

    def _energy(self, columns: Tensor) -> Tensor:
        """From (window, frames)."""
        inner, size, halves = self.inner, self.config.fft_size, self.outer // 2 + 1
        rows = math.ceil(len(columns) / inner)
        k1, n1, n2 = torch.arange(halves), torch.arange(rows), torch.arange(inner)
        first = torch.cat(_waves(k1[:, None, None] * n1 * inner, size), 1)  # (K₁, 2, rows)
        cos, sin = _waves((k1[:, None, None] + self.outer * n2[:, None]) * n2, size)
        second = torch.cat([torch.cat([cos, -sin], 2), torch.cat([sin, cos], 2)], 1)

        columns = pad(columns, (0, 0, 0, rows * inner - len(columns))).reshape(rows, -1)
        parts = second @ (first.flatten(0, 1) @ columns).view(halves, 2 * inner, -1)
        return (parts * parts).view(halves, 2, inner, -1).sum(1).flatten(0, 1)

    def _rows(self, first: int, last: int) -> Tensor:
        """Where these bins, or their mirror images, are in what `_energy` gives."""
        bins = torch.arange(first, last)
        bins = torch.where(bins % self.outer > self.outer // 2, self.config.fft_size - bins, bins)
        return bins % self.outer * self.inner + bins // self.outer


def _waves(steps: Tensor, size: int) -> tuple[Tensor, Tensor]:
    angles = (steps % size).float() * (2 * math.pi / size)
    return angles.cos(), angles.sin()
