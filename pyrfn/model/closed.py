"""Backbones from `pyrfn import` that can only be asked for their output."""

import math
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import normalize, pad
from torchaudio.transforms import MelSpectrogram

from pyrfn.errors import UserError
from pyrfn.model.backbones.base import Backbone, InputShape

MAX_ONNX_BYTES = 2**30


class Closed(Backbone):
    """It has a site at its input, and no stages.

    Args:
        order: where each of the sorted classes is among its outputs.
        probabilities: it gives those, and not logits.
    """

    def __init__(self, order: Sequence[int] = (), probabilities: bool = False) -> None:
        super().__init__(nn.Identity(), [], nn.Identity(), nn.Identity())
        self.order, self.probabilities = list(order), probabilities

    def output_of(self, features: Tensor) -> Any:
        """For one clip's (bins, frames). The waveform has one bin."""
        raise NotImplementedError

    def embed(self, features: Tensor) -> Tensor:
        found = [torch.as_tensor(self.output_of(one[0])) for one in self.sites[0](features)]
        outputs = torch.stack(found).flatten(1).detach().to(features.device, torch.float32)
        outputs = outputs[:, self.order] if self.order else outputs
        return outputs.clamp(min=1e-30).log() if self.probabilities else outputs


class Function(Closed):
    """A user's function, from a vector of samples to an embedding or logits."""

    min_frames = 1

    def __init__(
        self, function: Callable[[np.ndarray], Any], num_outputs: int, input_shape: InputShape,
        *, order: Sequence[int] = (), probabilities: bool = False,
    ) -> None:  # fmt: skip
        super().__init__(order, probabilities)
        self._call = lambda samples: function(samples)  # a module's weights stay its owner's

    def output_of(self, features: Tensor) -> Any:
        samples = features[0].cpu().numpy().copy()
        try:
            return torch.as_tensor(self._call(samples)).flatten().clone()
        except Exception as error:
            raise UserError(
                f"the imported function failed on {len(samples):,} samples ({error!r}); it must "
                "take a NumPy vector of floats, and return a vector"
            ) from None


class Onnx(Closed):
    """The file's bytes are its one tensor, so the run needs no other file."""

    content: Tensor

    def __init__(
        self, num_outputs: int, input_shape: InputShape, *, size: int, output: str,
        shortest: int, is_fixed: bool, order: Sequence[int] = (), probabilities: bool = False,
    ) -> None:  # fmt: skip
        super().__init__(order, probabilities)
        if not 0 < size <= MAX_ONNX_BYTES:
            raise UserError(f"an ONNX model may have up to {MAX_ONNX_BYTES // 2**20:,} MB")
        self.register_buffer("content", torch.zeros(size, dtype=torch.uint8))
        self.output = output
        self.min_frames, self.max_frames = shortest, shortest if is_fixed else None

    @cached_property
    def _session(self) -> Any:
        return onnx_session(self.content.cpu().numpy().tobytes())

    def output_of(self, features: Tensor) -> Any:
        given = features[:1] if len(features) == 1 else features.T[None]
        inputs = {self._session.get_inputs()[0].name: given.contiguous().cpu().numpy()}
        try:
            return self._session.run([self.output], inputs)[0].ravel()
        except Exception as error:  # its errors share no other base
            cause = " ".join(str(error).split())[:200]
            raise UserError(f"the ONNX model failed on {[*given.shape]} values: {cause}") from None


def onnx_session(content: bytes) -> Any:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = torch.get_num_threads(), 4
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    return onnxruntime.InferenceSession(content, options, ["CPUExecutionProvider"])


class Resemblyzer(Closed):
    """Resemble AI's speaker encoder: the mean of an LSTM's embeddings of overlapping windows."""

    min_frames = 1
    LEAST_LEVEL = 10 ** (-30 / 20)  # a quieter clip is raised to this
    WINDOW, STEP, HOP = 160, 77, 160  # the first two in frames, and the last in samples

    def __init__(self, num_outputs: int, input_shape: InputShape) -> None:
        super().__init__()
        self.mel = MelSpectrogram(
            16000, 400, hop_length=self.HOP, n_mels=40, pad_mode="constant", norm="slaney",
            mel_scale="slaney",
        )  # fmt: skip
        self.lstm, self.linear = nn.LSTM(40, 256, 3, batch_first=True), nn.Linear(256, 256)

    def output_of(self, features: Tensor) -> Tensor:
        level = features.square().mean().sqrt()
        samples = features[0] * (self.LEAST_LEVEL / (level + 1e-12)).clamp(min=1)
        # The last window is kept if the audio fills three quarters of it.
        count = max(math.floor((len(samples) / self.HOP - 0.75 * self.WINDOW) / self.STEP) + 1, 1)
        length = ((count - 1) * self.STEP + self.WINDOW) * self.HOP
        energies = self.mel(pad(samples, (0, max(length - len(samples), 0))))  # (bins, frames)
        windows = energies.unfold(1, self.WINDOW, self.STEP)[:, :count].permute(1, 2, 0)
        embeddings = normalize(self.linear(self.lstm(windows)[1][0][-1]).relu())
        return normalize(embeddings.mean(0), dim=0)


CLOSED: dict[str, Callable[..., Backbone]] = {"onnx": Onnx, "resemblyzer": Resemblyzer}
