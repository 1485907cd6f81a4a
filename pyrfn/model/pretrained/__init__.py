"""Pretrained speech encoders as backbones. Their layers come from `transformers`."""

from collections.abc import Mapping
from importlib.util import find_spec
from typing import Any

from pyrfn.data.config import FeatureConfig
from pyrfn.errors import MissingExtra, UserError
from pyrfn.model.backbones.base import InputShape, Pooling
from pyrfn.model.pretrained.encoder import Architecture, Encoder
from pyrfn.model.pretrained.files import ModelFiles
from pyrfn.model.pretrained.wav2vec2 import Wav2Vec2Architecture
from pyrfn.model.pretrained.whisper import WhisperArchitecture
from pyrfn.plugins import PRETRAINED
from pyrfn.settings import Layer

__all__ = ["Encoder", "architecture_of", "build_encoder", "files_of", "pinned"]

FAMILIES: dict[str, type[Architecture]] = {
    "whisper": WhisperArchitecture,
    **dict.fromkeys(["wav2vec2", "hubert", "wavlm"], Wav2Vec2Architecture),
}


def build_encoder(
    name: str,
    num_outputs: int,
    input_shape: InputShape,
    *,
    pooling: Pooling = "statistics",
    windows: bool = True,
    revision: str = "",
    architecture: dict[str, Any] | None = None,
) -> Encoder:
    """With random weights, from options that `pinned` has completed. It reads no file.

    `windows` is read by `Model`, which cuts the audio.
    """
    _require_library(name)
    layout = architecture_of(name, architecture or {})
    if input_shape.frames > layout.max_frames:
        features = FeatureConfig(**layout.feature_settings)
        seconds = layout.max_frames * features.hop_samples / features.sample_rate
        raise UserError(f"{name} hears at most {seconds:g} s at once; lower augment.crop_seconds")
    return Encoder(layout, num_outputs, pooling, files_of(name, revision))


def pinned(name: str, options: Mapping[str, Any]) -> dict[str, Any]:
    """The options, with the revision and the layout that let a run be rebuilt offline."""
    _require_library(name)
    revision, layout = options["revision"], options["architecture"]
    if not (revision and layout):
        files = files_of(name, revision).pinned()
        revision, layout = files.revision, files.settings()
    checked = architecture_of(name, layout).model_dump(mode="json")
    return {**options, "revision": revision, "architecture": checked}


def files_of(name: str, revision: str) -> ModelFiles:
    return ModelFiles(PRETRAINED.get(name, name), revision)


def architecture_of(name: str, settings: Mapping[str, Any]) -> Architecture:
    """Only the settings that shape the layers are kept. Others can name code to download."""
    if not (family := FAMILIES.get(str(kind := settings.get("model_type")))):
        raise UserError(
            f"{name}: is a model of the type '{kind}'; use one of {', '.join(FAMILIES)}"
        )
    known = {key: value for key, value in settings.items() if key in family.model_fields}
    return Layer(known, {(): name}).validate(family)


def _require_library(name: str) -> None:
    if not (find_spec("transformers") and find_spec("huggingface_hub")):
        raise MissingExtra(
            f"{name} needs pyrfn's extra 'pretrained'; in its checkout, run: "
            "pip install -e '.[pretrained]'"
        )
