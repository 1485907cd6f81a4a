"""From a batch as it was read to the network's input, on the training device."""

from collections.abc import Iterable

from torch import Tensor, nn

from pyrfn.data.augment import BackgroundNoise, RandomResponse, random_shift, shift_with_zeros
from pyrfn.data.batches import Batch, TrainingSet
from pyrfn.data.config import AugmentConfig
from pyrfn.data.frontend import Frontend
from pyrfn.methods.base import Method


def reads_waveforms(augment: AugmentConfig, methods: Iterable[Method]) -> bool:
    """Whether training must compute its features anew for every batch."""
    shifts_audio = augment.shift_fill == "zeros" and augment.shift_seconds > 0
    adds_sounds = bool(augment.data_dirs())
    return shifts_audio or adds_sounds or any(method.overrides("augment") for method in methods)


class Preprocessor(nn.Module):
    """Shift, reverberation, noise, the methods' augmentation, the front end, and a roll."""

    def __init__(
        self, config: AugmentConfig, data: TrainingSet, methods: list[Method], frontend: Frontend
    ) -> None:
        super().__init__()
        self.methods = methods
        self.frontend = frontend
        self.waveforms = data.store.waveforms
        shift = frontend.config.samples(config.shift_seconds)
        self.shift_samples = shift if config.shift_fill == "zeros" else 0
        self.roll_frames = (
            shift // frontend.config.hop_samples if config.shift_fill == "wrap" else 0
        )
        self.reverb: nn.Module = nn.Identity()
        if config.reverb.probability:
            # From the direct sound on, or a room's delay would push speech out of the example.
            rooms = (one[one.abs().argmax() :] for one in data.responses(config.reverb.data))
            self.reverb = RandomResponse(rooms, data.samples, config.reverb.probability)
        self.noise: nn.Module = nn.Identity()
        if config.noise.probability:
            noises = data.clips(config.noise.data).values()
            self.noise = BackgroundNoise(noises, data.samples, config.noise)

    def forward(self, batch: Batch) -> Tensor:
        inputs = batch.inputs
        if self.waveforms:
            if self.shift_samples:
                inputs = shift_with_zeros(inputs, self.shift_samples)
            inputs = self.noise(self.reverb(inputs))
            for method in self.methods:
                inputs = method.augment(inputs, batch.domains)
            inputs = self.frontend(inputs)
        return random_shift(inputs, self.roll_frames)
