"""Fixed changes to each band of the features, which `pyrfn adapt` puts before a network."""

from typing import ClassVar

import torch
from torch import Tensor, nn

from pyrfn.data.config import FeatureConfig
from pyrfn.data.frontend import cosine_basis, log_offsets


class Correction(nn.Module):
    """(N, 1, bins, frames) → the same. A new one changes nothing."""

    name: ClassVar[str]  # in a saved model

    def __init__(self, config: FeatureConfig) -> None:
        super().__init__()
        self.config = config


class BandScaling(Correction):
    name = "scaling"
    scale: Tensor
    shift: Tensor

    def __init__(self, config: FeatureConfig) -> None:
        super().__init__(config)
        self.register_buffer("scale", torch.ones(config.num_bins, 1))
        self.register_buffer("shift", torch.zeros(config.num_bins, 1))

    def forward(self, features: Tensor) -> Tensor:
        return features * self.scale + self.shift


class BandGain(Correction):
    """Multiplies the Mel energies that the features were made from, so silence stays silence."""

    name = "gain"
    gain: Tensor
    offsets: Tensor
    to_cepstra: Tensor
    to_bands: Tensor

    def __init__(self, config: FeatureConfig) -> None:
        super().__init__(config)
        self.register_buffer("gain", torch.ones(config.num_bins, 1))
        self.register_buffer("offsets", log_offsets(config), persistent=False)
        if config.kind == "mfcc":
            cosines = cosine_basis(config.num_bins).T.contiguous()
            self.register_buffer("to_cepstra", cosines, persistent=False)
            self.register_buffer("to_bands", cosines.double().inverse().float(), persistent=False)

    def forward(self, features: Tensor) -> Tensor:
        energies = self.gain * self.energies(features)
        if self.config.kind == "mel":
            return energies
        logs = (energies + self.offsets).log()
        return self.to_cepstra @ logs if self.config.kind == "mfcc" else logs

    def energies(self, features: Tensor) -> Tensor:
        if self.config.kind == "mel":
            return features
        logs = self.to_bands @ features if self.config.kind == "mfcc" else features
        return (logs.exp() - self.offsets).clamp(min=0)


CORRECTIONS = {one.name: one for one in (BandScaling, BandGain)}
