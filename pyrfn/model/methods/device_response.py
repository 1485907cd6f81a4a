"""Device impulse-response augmentation (Morocutti et al., 2023): replay through microphones."""

from __future__ import annotations

from typing import TYPE_CHECKING

import torch
from pydantic import Field
from torch import Tensor, nn

from pyrfn.data.augment import RandomResponse
from pyrfn.errors import UserError
from pyrfn.model.backbones.base import Backbone
from pyrfn.model.methods.base import Method

if TYPE_CHECKING:
    from pyrfn.data.batches import TrainingSet


class DeviceResponse(Method):
    search_space = {"probability": (0.1, 0.2, 0.4, 0.8)}

    probability: float = Field(0.4, gt=0, le=1)
    responses: str = "responses"
    domains: list[str] | None = Field(None, min_length=1)

    _replay: Rerecording

    def data_dirs(self) -> list[str]:
        return [self.responses]

    def reads_domains(self) -> bool:
        return self.domains is not None

    def fit(self, backbone: Backbone, data: TrainingSet) -> None:
        if unknown := [name for name in self.domains or [] if name not in data.domains]:
            raise UserError(f"methods.dir.domains: '{unknown[0]}' is not a training domain")
        eligible = [self.domains is None or name in self.domains for name in data.domains]
        devices = RandomResponse(data.responses(self.responses), data.samples, self.probability)
        self._replay = Rerecording(devices, eligible)

    def helpers(self) -> list[nn.Module]:
        return [self._replay]

    def augment(self, waveforms: Tensor, domains: Tensor) -> Tensor:
        return self._replay(waveforms, domains)


class Rerecording(nn.Module):
    """A module, so that the responses follow the model to its device."""

    eligible: Tensor  # (domains,)

    def __init__(self, devices: RandomResponse, eligible: list[bool]) -> None:
        super().__init__()
        self.devices = devices
        self.register_buffer("eligible", torch.tensor(eligible), persistent=False)

    def forward(self, waveforms: Tensor, domains: Tensor) -> Tensor:
        return torch.where(self.eligible[domains, None], self.devices(waveforms), waveforms)
