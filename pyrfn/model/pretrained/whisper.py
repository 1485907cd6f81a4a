"""Whisper's encoder (Radford et al., 2022), on a clip of its own length rather than 30 s."""

import math
from typing import Any, Literal

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn.functional import gelu

from pyrfn.model.backbones.base import Backbone
from pyrfn.model.pretrained.encoder import Architecture, Depth, Parts, Size, TransformerLayer

DECADE = math.log(10)
RANGE = 8 * DECADE  # 80 dB
# The mean and deviation of Whisper's own input over an utterance of LibriSpeech.
USUAL_MEAN, USUAL_DEVIATION = -0.06, 0.44


class WhisperArchitecture(Architecture):
    model_type: Literal["whisper"]
    num_mel_bins: int = Field(80, ge=1, le=128)
    d_model: Size
    encoder_layers: Depth
    encoder_attention_heads: Size
    encoder_ffn_dim: Size
    max_source_positions: Size = 1500
    activation_function: Literal["gelu", "relu", "gelu_new", "silu"] = "gelu"

    @property
    def feature_settings(self) -> dict[str, Any]:
        return {
            "kind": "slaney", "sample_rate": 16000, "num_bins": self.num_mel_bins,
            "window": "hann", "window_ms": 25, "hop_ms": 10, "centre": True, "fft_size": 400,
            "low_hz": 0, "high_hz": None, "power": 2, "log_offset": 1e-10,
        }  # fmt: skip

    @property
    def min_frames(self) -> int:
        return 1

    @property
    def max_frames(self) -> int:
        return 2 * self.max_source_positions

    @property
    def prefixes(self) -> list[str]:
        return ["model.encoder.", "encoder."]

    def build(self) -> Parts:
        from transformers import WhisperConfig
        from transformers.models.whisper.modeling_whisper import WhisperEncoder

        own = self.model_dump(exclude={"model_type"})
        model = WhisperEncoder(WhisperConfig(**own, attn_implementation="sdpa"))
        *early, last = model.layers
        layers = [*map(TransformerLayer, early), TransformerLayer(last, model.layer_norm)]
        entry = Convolutions(model.conv1, model.conv2, self.max_source_positions)
        stored = dict(model.named_children()) | {"embed_positions": entry.positions}
        return Parts(Scaling(), [entry, *layers], self.d_model, stored)

    def prepare_input(self, encoder: Backbone, normalised: bool) -> None:
        encoder.site(0).append(RangeLimit())
        if normalised:  # back to the values that the encoder was trained on
            encoder.stem = Scaling(USUAL_DEVIATION, USUAL_MEAN)


class RangeLimit(nn.Module):
    def forward(self, logs: Tensor) -> Tensor:
        return torch.maximum(logs, logs.amax((1, 2, 3), keepdim=True) - RANGE)


class Scaling(nn.Module):
    """(N, 1, bins, frames) → (N, bins, frames). By default, Whisper's (log₁₀ + 4) / 4."""

    def __init__(self, scale: float = 1 / (4 * DECADE), shift: float = 1) -> None:
        super().__init__()
        self.scale, self.shift = scale, shift

    def forward(self, x: Tensor) -> Tensor:
        return x[:, 0] * self.scale + self.shift


class Convolutions(nn.Module):
    """The stock encoder refuses a short clip only because it adds all of the positions."""

    def __init__(self, first: nn.Conv1d, second: nn.Conv1d, positions: int) -> None:
        super().__init__()
        self.first, self.second = first, second
        self.positions = Positions(positions, second.out_channels)

    def forward(self, x: Tensor) -> Tensor:
        return self.positions(gelu(self.second(gelu(self.first(x)))))


class Positions(nn.Module):
    weight: Tensor  # (positions, channels): fixed sinusoids, so no parameter

    def __init__(self, positions: int, channels: int) -> None:
        super().__init__()
        self.register_buffer("weight", torch.zeros(positions, channels))

    def forward(self, x: Tensor) -> Tensor:
        rows = self.weight[torch.arange(x.shape[2], device=x.device)]
        return (rows + x.transpose(1, 2)).contiguous().transpose(1, 2)
