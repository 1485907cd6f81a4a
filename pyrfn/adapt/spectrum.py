"""Spectrum correction (Kośmider, 2020), with a gain for each Mel band rather than each FFT bin."""

import math

import torch
from torch import Tensor

from pyrfn.adapt.base import Adapter, Training, batches, erasing_bands
from pyrfn.data.corrections import BandGain
from pyrfn.nn.backbones.base import MeanSubtraction
from pyrfn.training.model import Model

MAX_DECIBELS = 40


class Spectrum(Adapter):
    def refusal(self, model: Model) -> str | None:
        if any(isinstance(layer, MeanSubtraction) for layer in model.backbone.site(0)):
            return "the network subtracts each band's mean, which undoes it"
        return erasing_bands(model)

    def apply(self, model: Model, examples: Tensor, training: Training) -> str:
        layer = BandGain(model.frontend.config).to(examples.device)
        decibels = 20 / layer.config.power / math.log(10)  # in one unit of log energy
        difference = spectra(layer, training()).mean(0) - spectra(layer, examples).mean(0)
        gains = (decibels * difference).clamp(-MAX_DECIBELS, MAX_DECIBELS)
        layer.gain[:, 0] = (gains / decibels).exp()
        model.correct_with(layer)
        return f"the gains of {len(gains)} bands, by {gains.min():+.1f} to {gains.max():+.1f} dB"


def spectra(layer: BandGain, examples: Tensor) -> Tensor:
    """(N, bins): each example's mean log energy. No device colours digital silence, so not that."""
    offset, means = layer.config.log_offset, []
    for batch in batches(examples):
        energies = layer.energies(batch)[:, 0]  # (N, bins, frames)
        heard = (energies.amax(1, keepdim=True) > offset / 10).float() + 1e-9
        means.append(((energies + offset).log() * heard).sum(2) / heard.sum(2))
    return torch.cat(means)
