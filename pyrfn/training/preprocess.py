"""From a batch as it was read to the network's input, on the training device."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn

from pyrfn.config import RunConfig
from pyrfn.data.augment import (
    BackgroundNoise,
    RandomResponse,
    Speeds,
    change_speed,
    random_shift,
    shift_with_zeros,
    through_telephone,
)
from pyrfn.data.batches import Batch, TrainingSet
from pyrfn.data.config import AugmentConfig
from pyrfn.data.datadir import UNKNOWN, DataDir
from pyrfn.data.frontend import Frontend
from pyrfn.data.negatives import Negatives, NoiseNegatives, read_negatives
from pyrfn.model.methods.base import Method
from pyrfn.training.teachers import Teachers


def reads_waveforms(augment: AugmentConfig, methods: Iterable[Method]) -> bool:
    """Whether augmentation needs the features to be computed anew for every batch."""
    shifts_audio = augment.shift_fill == "zeros" and augment.shift_seconds > 0
    by_method = any(method.overrides("augment") for method in methods)
    return shifts_audio or augment.changes_audio() or by_method


def trains_on_waveforms(config: RunConfig, methods: Iterable[Method]) -> bool:
    return config.teaches_live or reads_waveforms(config.augment, methods)


class Preprocessor(nn.Module):
    """Shift, negatives, speed, rooms, noise, telephone, the methods' own, front end and roll.

    `teachers` hear each waveform just before the front end does.
    """

    def __init__(
        self,
        config: AugmentConfig,
        data: TrainingSet,
        methods: list[Method],
        frontend: Frontend,
        teachers: Teachers | None = None,
    ) -> None:
        super().__init__()
        self.methods = methods
        self.frontend = frontend
        self.teachers = teachers
        self.either = config.noise_or_reverb
        self.speeds = Speeds(data.speeds, data.samples)
        self.speed_change, self.telephone = config.speed_change, config.telephone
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
            self.reverb = RandomResponse(
                rooms, data.samples, 1 if self.either else config.reverb.probability
            )
        self.noise: nn.Module = nn.Identity()
        if config.noise.probability:
            noises = data.clips(config.noise.data)
            own = config.noise.model_copy(update={"probability": 1} if self.either else {})
            self.noise = BackgroundNoise(noises.values(), data.samples, own, noises)
        self.negatives, self.noise_negatives, own_negatives = None, None, config.negatives
        if own_negatives.probability:
            folder = DataDir(data.store.data.path.parent / own_negatives.data)
            audio = read_negatives(folder, frontend.config.sample_rate)
            self.negatives = Negatives(
                audio, data.samples, own_negatives, data.labels.index(UNKNOWN)
            )
        if own_negatives.noise:
            self.noise_negatives = NoiseNegatives(own_negatives, data.labels.index(UNKNOWN))

    def forward(self, batch: Batch) -> Batch:
        inputs, labels = batch.inputs, batch.labels
        if batch.speeds is not None:
            inputs = self.speeds(inputs, batch.speeds)
        if self.waveforms:
            if self.shift_samples:
                inputs = shift_with_zeros(inputs, self.shift_samples)
            for negatives in filter(None, [self.negatives, self.noise_negatives]):
                inputs, labels = negatives(inputs, labels)
            if self.speed_change:
                inputs = change_speed(inputs, self.speed_change)
            inputs = self._one_sound(inputs) if self.either else self.noise(self.reverb(inputs))
            if self.telephone:
                inputs = through_telephone(inputs, self.frontend.config.sample_rate, self.telephone)
            for method in self.methods:
                inputs = method.augment(inputs, batch.domains)
            if self.teachers:
                labels = self.teachers.targets(inputs, self.frontend.config.sample_rate, labels)
            inputs = self.frontend(inputs)
        return Batch(random_shift(inputs, self.roll_frames), labels, batch.domains, batch.share)

    def _one_sound(self, waveforms: Tensor) -> Tensor:
        """A room or a noise, equally often, and never both."""
        kinds = [one for one in (self.reverb, self.noise) if not isinstance(one, nn.Identity)]
        toss = torch.rand(len(waveforms), 1, device=waveforms.device) / (self.either or 1)
        changed = waveforms
        for index, kind in enumerate(kinds):
            changed = torch.where((toss * len(kinds)).floor() == index, kind(waveforms), changed)
        return changed
