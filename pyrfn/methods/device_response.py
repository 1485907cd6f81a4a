"""Device impulse-response augmentation (Morocutti et al., 2023): replay through microphones."""

from __future__ import annotations

from typing import TYPE_CHECKING

import torch
from pydantic import Field
from torch import Tensor, nn

from pyrfn.errors import UserError
from pyrfn.methods.base import Method
from pyrfn.nn.backbones.base import Backbone

if TYPE_CHECKING:
    from pyrfn.data.batches import TrainingSet


class DeviceResponse(Method):
    probability: float = Field(0.4, gt=0, le=1)
    responses: str = "responses"
    domains: list[str] | None = Field(None, min_length=1)

    _bank: ResponseBank

    def data_dirs(self) -> list[str]:
        return [self.responses]

    def fit(self, backbone: Backbone, data: TrainingSet) -> None:
        responses = data.clips(self.responses)
        if silent := [name for name, response in responses.items() if not response.any()]:
            raise UserError(f"the impulse response '{silent[0]}' is silent; remove it")
        if unknown := [name for name in self.domains or [] if name not in data.domains]:
            raise UserError(f"methods.dir.domains: '{unknown[0]}' is not a training domain")
        eligible = [self.domains is None or name in self.domains for name in data.domains]
        # What lies beyond an example's length never reaches the truncated output.
        scaled = [(response / response.norm())[: data.samples] for response in responses.values()]
        self._bank = ResponseBank(scaled, eligible)

    def helpers(self) -> list[nn.Module]:
        return [self._bank]

    def augment(self, waveforms: Tensor, domains: Tensor) -> Tensor:
        responses, device = self._bank.responses, waveforms.device
        count, length = waveforms.shape
        drawn = responses[torch.randint(len(responses), (count,), device=device)]
        size = 1 << (length + drawn.shape[1]).bit_length()
        spectra = torch.fft.rfft(waveforms, size) * torch.fft.rfft(drawn, size)
        chosen = self._bank.eligible[domains] & (
            torch.rand(count, device=device) < self.probability
        )
        return torch.where(chosen[:, None], torch.fft.irfft(spectra, size)[:, :length], waveforms)


class ResponseBank(nn.Module):
    """A module, so that the responses follow the model to its device."""

    responses: Tensor  # (count, taps)
    eligible: Tensor  # (domains,)

    def __init__(self, responses: list[Tensor], eligible: list[bool]) -> None:
        super().__init__()
        padded = nn.utils.rnn.pad_sequence(responses, batch_first=True)
        self.register_buffer("responses", padded, persistent=False)
        self.register_buffer("eligible", torch.tensor(eligible), persistent=False)
