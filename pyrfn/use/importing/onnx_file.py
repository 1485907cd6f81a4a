"""An ONNX file from a waveform, or from Kaldi's filter banks, to an embedding or logits."""

import json
import re
from pathlib import Path
from typing import Any

import torch

from pyrfn.errors import UserError
from pyrfn.model.closed import MAX_ONNX_BYTES, onnx_session
from pyrfn.use.importing.parts import KALDI_FBANK, Outside

SHORTEST = {"waveform": 4000, "fbank": 25}  # frames; a shorter clip is repeated, for the strides
INPUTS = "it must have one input of floats, batch × samples or batch × frames × bins"


def read_onnx(path: Path) -> Outside:
    content, session = _opened(path)
    inputs = session.get_inputs()
    if [(one.type, len(one.shape) in (2, 3)) for one in inputs] != [("tensor(float)", True)]:
        shapes = ", ".join(f"{one.name} {one.shape} of {one.type}" for one in inputs)
        raise UserError(f"{path}: takes {shapes}; {INPUTS}")
    batch, length, *bins = (size if isinstance(size, int) else None for size in inputs[0].shape)
    if batch not in (None, 1) or (bins and (bins[0] or 0) < 4):
        raise UserError(f"{path}: takes {inputs[0].shape}; {INPUTS}, and take a batch of one")
    ours = json.loads(session.get_modelmeta().custom_metadata_map.get("pyrfn", "{}"))
    features: dict[str, Any] = KALDI_FBANK | {"num_bins": bins[0]} if bins else {"kind": "waveform"}
    features |= {key: ours[key] for key in ("sample_rate", "speech_only") if key in ours}
    options = {
        "size": len(content),
        "output": _output(path, [one.name for one in session.get_outputs()]),
        "shortest": length or SHORTEST[features["kind"]],
        "is_fixed": bool(length),
    }
    settings = {"backbone": "onnx", "backbone_options": options, "features": features}
    settings |= {"input_norm": "mean" if bins else "none"}
    weights = {"content": torch.frombuffer(bytearray(content), dtype=torch.uint8)}
    return Outside(settings, weights, ours.get("labels"))


def _opened(path: Path) -> tuple[bytes, Any]:
    """With any weights that lie in files beside it."""
    try:
        import onnx
    except ImportError:
        raise UserError("importing an ONNX file needs pyrfn's extra 'onnx'; install that") from None
    if path.stat().st_size > MAX_ONNX_BYTES:
        raise UserError(f"{path}: past the limit of {MAX_ONNX_BYTES // 2**20:,} MB")
    try:
        content = onnx.load(path).SerializeToString()
        return content, onnx_session(content)
    except Exception as error:  # the two libraries' errors share no other base
        cause = " ".join(str(error).split())[:200]
        raise UserError(f"{path}: ONNX Runtime cannot open it ({cause}); export it again") from None


def _output(path: Path, names: list[str]) -> str:
    likely = [name for name in names if re.search("emb|logit", name, re.IGNORECASE)] or names
    if likely[1:]:
        raise UserError(f"{path}: has the outputs {', '.join(names)}; export it with one")
    return likely[0]
