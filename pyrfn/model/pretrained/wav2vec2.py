"""wav2vec 2.0 (Baevski et al., 2020), and HuBERT and WavLM, which share its layout."""

from typing import Any, Literal

from pydantic import Field
from torch import Tensor, nn

from pyrfn.model.pretrained.encoder import Architecture, Depth, Parts, Size, TransformerLayer

WINDOW_SECONDS = 30  # attention's memory grows with the square of the length
Activation = Literal["gelu", "relu", "gelu_new", "silu"]


class Wav2Vec2Architecture(Architecture):
    model_type: Literal["wav2vec2", "hubert", "wavlm"]
    sampling_rate: int = Field(16000, ge=1000, le=192_000)
    do_normalize: bool = True
    conv_dim: list[Size] = Field(min_length=1, max_length=16)
    conv_kernel: list[Size]
    conv_stride: list[Size]
    conv_bias: bool = False
    feat_extract_norm: Literal["group", "layer"] = "group"
    feat_extract_activation: Activation = "gelu"
    feat_proj_layer_norm: bool = True  # only HuBERT has a choice
    num_conv_pos_embeddings: Size = 128
    num_conv_pos_embedding_groups: Size = 16
    hidden_size: Size
    intermediate_size: Size
    num_hidden_layers: Depth
    num_attention_heads: Size
    hidden_act: Activation = "gelu"
    do_stable_layer_norm: bool = False
    layer_norm_eps: float = Field(1e-5, gt=0)
    adapter_attn_dim: Size | None = None  # MMS has an adapter in each layer
    num_buckets: Size = 320  # these two are WavLM's
    max_bucket_distance: Size = 800

    @property
    def feature_settings(self) -> dict[str, Any]:
        return {"kind": "waveform", "sample_rate": self.sampling_rate}

    @property
    def min_frames(self) -> int:
        """Enough for two positions, which the first norm may need."""
        samples = 2
        for kernel, stride in zip(self.conv_kernel[::-1], self.conv_stride[::-1], strict=True):
            samples = (samples - 1) * stride + kernel
        return samples

    @property
    def max_frames(self) -> int:
        return WINDOW_SECONDS * self.sampling_rate

    @property
    def prefixes(self) -> list[str]:
        return ["", f"{self.model_type}."]

    def build(self) -> Parts:
        from transformers import AutoConfig, AutoModel

        own = self.model_dump(exclude={"sampling_rate", "do_normalize"})
        attention = "eager" if self.model_type == "wavlm" else "sdpa"
        model = AutoModel.from_config(AutoConfig.for_model(**own), attn_implementation=attention)
        norm, layers = model.encoder.layer_norm, list(model.encoder.layers)
        # The norm comes either before all layers or after them.
        before, after = (None, norm) if self.do_stable_layer_norm else (norm, None)
        stages: list[nn.Module] = [WaveConvolutions(model, before)]
        for layer in layers:
            last = after if layer is layers[-1] else None
            is_wavlm = self.model_type == "wavlm"
            stages.append(
                BiasedLayer(layer, last, layers[0]) if is_wavlm else TransformerLayer(layer, last)
            )
        stored = dict(model.named_children())
        return Parts(Level(self.do_normalize), stages, self.hidden_size, stored)


class Level(nn.Module):
    """(N, 1, 1, samples) → (N, 1, samples), each standardised if the model was trained so."""

    def __init__(self, standardise: bool) -> None:
        super().__init__()
        self.standardise = standardise

    def forward(self, x: Tensor) -> Tensor:
        if not self.standardise:
            return x[:, 0]
        centred = x[:, 0] - x[:, 0].mean(2, keepdim=True)
        return centred / (centred.square().mean(2, keepdim=True) + 1e-7).sqrt()


class WaveConvolutions(nn.Module):
    """All that comes before the first transformer layer."""

    def __init__(self, model: Any, norm: nn.Module | None) -> None:
        super().__init__()
        self.layers = nn.Sequential(*model.feature_extractor.conv_layers)
        self.projection = model.feature_projection
        self.positions = model.encoder.pos_conv_embed
        self.norm = norm or nn.Identity()

    def forward(self, x: Tensor) -> Tensor:
        frames = self.projection(self.layers(x).transpose(1, 2))
        frames = frames[0] if isinstance(frames, tuple) else frames
        return self.norm(frames + self.positions(frames)).transpose(1, 2)


class BiasedLayer(TransformerLayer):
    """WavLM's layers all use the first one's relative positions."""

    def __init__(self, layer: nn.Module, norm: nn.Module | None, first: Any) -> None:
        super().__init__(layer, norm)
        self._first = (first.attention,)  # in a tuple, so that its weights are stored once

    def attend(self, frames: Tensor) -> tuple[Tensor, ...]:
        count, length = frames.shape[:2]
        bias = self._first[0].compute_bias(length, length).repeat(count, 1, 1)
        return self.layer(frames, position_bias=bias)
