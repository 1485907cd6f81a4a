"""What each kind of outside model is read into."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor

from pyrfn.errors import UserError
from pyrfn.scoring.thresholds import Thresholds

# As WeSpeaker's and 3D-Speaker's networks take them. The rate and the bins come with the model.
KALDI_FBANK = {
    "kind": "fbank", "window": "hamming", "window_ms": 25, "hop_ms": 10, "centre": False,
    "fft_size": 512, "low_hz": 20, "log_offset": 1.19e-7,
}  # fmt: skip


class Outside(NamedTuple):
    settings: dict[str, Any]  # a part of a run's, with `features.sample_rate` where it is known
    weights: Mapping[str, Tensor]
    labels: list[str] | None = None
    thresholds: Thresholds | None = None


def read_pickled_weights(path: Path) -> dict[str, Any]:
    """torch's restricted loader builds only tensors and plain values, so no code runs."""
    try:
        return dict(torch.load(path, map_location="cpu", weights_only=True))
    except Exception:  # a damaged file fails in many ways
        raise UserError(
            f"{path}: is damaged, or holds more than weights, which could run code; fetch it "
            "again, or save only its state_dict"
        ) from None
