"""Spectrum correction (Kośmider, 2020), with a gain for each Mel band rather than each FFT bin."""

import math

from torch import Tensor

from pyrfn.data.corrections import BandGain
from pyrfn.model.backbones.base import MeanSubtraction
from pyrfn.model.model import Model
from pyrfn.use.adapters.base import Adapter, Training, erasing_bands
from pyrfn.use.adapters.statistics import spectra

MAX_DECIBELS = 40


class Spectrum(Adapter):
    def refusal(self, model: Model) -> str | None:
        if any(isinstance(layer, MeanSubtraction) for layer in model.backbone.site(0)):
            return "the network subtracts each band's mean, which undoes it"
        return erasing_bands(model)

    def apply(self, model: Model, examples: Tensor, training: Training) -> str:
        layer = BandGain(model.frontend.config).to(examples.device)
        decibels = 20 / layer.config.power / math.log(10)  # in one unit of log energy
        difference = training().spectrum - spectra(model, examples).mean(0)
        gains = (decibels * difference).clamp(-MAX_DECIBELS, MAX_DECIBELS)
        layer.gain[:, 0] = (gains / decibels).exp()
        model.correct_with(layer)
        return f"the gains of {len(gains)} bands, by {gains.min():+.1f} to {gains.max():+.1f} dB"
