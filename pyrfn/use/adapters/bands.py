"""Band-wise statistics matching (Mezza et al., 2020): each band gets its old mean and spread."""

from torch import Tensor

from pyrfn.data.corrections import BandScaling
from pyrfn.model.model import Model
from pyrfn.use.adapters.base import Adapter, Training, erasing_bands
from pyrfn.use.adapters.statistics import BandStatistics

MAX_SCALE = 4  # a band that the new device leaves empty would be noise, magnified


class Bands(Adapter):
    def refusal(self, model: Model) -> str | None:
        if model.frontend.config.kind == "mel":
            return "it would make linear Mel energies negative; try spectrum"
        return erasing_bands(model)

    def apply(self, model: Model, examples: Tensor, training: Training) -> str:
        (_, old_mean, old_std), (_, mean, std) = training(), BandStatistics.of(model, examples)
        scale = ((old_std + 1e-6) / (std + 1e-6)).clamp(1 / MAX_SCALE, MAX_SCALE)
        layer = BandScaling(model.frontend.config).to(examples.device)
        layer.scale[:, 0], layer.shift[:, 0] = scale, old_mean - scale * mean
        model.correct_with(layer)
        return f"the mean and spread of {len(scale)} bands, now those of the training audio"
