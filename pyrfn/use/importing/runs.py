"""Writing an outside model as a run, and finding the run of a published one."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from filelock import FileLock

from pyrfn.config import RunConfig
from pyrfn.data.config import FeatureConfig
from pyrfn.data.ledger import Ledger
from pyrfn.data.speech import WIDE
from pyrfn.errors import UserError, suggest
from pyrfn.model.model import Model
from pyrfn.model.pretrained.files import HUB_NAME
from pyrfn.outputs import check_folder
from pyrfn.plugins import is_import_path, load_object
from pyrfn.runs import Run
from pyrfn.settings import Layer
from pyrfn.use.importing.onnx_file import read_onnx
from pyrfn.use.importing.parts import Outside
from pyrfn.use.importing.resemblyzer import read_resemblyzer
from pyrfn.use.importing.wespeaker import read_wespeaker
from pyrfn.version import __version__

PUBLISHED = re.compile(r"resemblyzer|Wespeaker/\w[\w.-]*", re.IGNORECASE)
EXAMPLE_SECONDS = {"verification": 2, "classification": 1}  # where a model has no one length
SETTABLE = ("features", "input_norm", "scoring")


def import_model(
    source: str | Path, run_dir: str | Path, *, task: str = "", sample_rate: int | None = None,
    labels: Sequence[str] = (), set: str = "", trust_code: bool = False,
) -> Run:  # fmt: skip
    """Make a run of WeSpeaker's folder or name, an ONNX file, `module:function` or `resemblyzer`.

    Args:
        task: by default, classification if there are labels, and otherwise verification.
        labels: the classes, in the order of the model's outputs.
        set: `key=value ...` for the front end and the scoring.
    """
    run, source = Run(Path(run_dir)), str(source)
    check_folder(run.path, run.files(), "a new run", is_ours=False)
    outside = _read(source, trust_code)
    labels = list(labels or outside.labels or [])
    task = task or ("classification" if labels else "verification")
    _check_task(task, labels, outside)
    layer = Layer(_settings(outside, task, sample_rate), {(): source}) | _typed(set)
    model = _fitted(layer, outside, labels, source)
    model.outside_data = [name := Path(source).name]
    model.ledger, model.bands = Ledger(gaps=(f"the training of {name}",)), [WIDE]
    new = run.begin_replacement()
    if outside.thresholds and not set:  # other settings give other scores
        outside.thresholds.save(new.thresholds)
    model.config.write(new.config)
    model.save(new.model)
    run.finish_replacement()
    return run


def run_named(name: str | Path) -> Run:
    """A run's folder, or a published model, which is imported into a cache on first use."""
    if Path(name).exists() or not PUBLISHED.fullmatch(str(name)):
        return Run(Path(name))
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "pyrfn", __version__)
    cache.mkdir(parents=True, exist_ok=True)
    run = Run(cache / str(name).lower().replace("/", "--"))
    with FileLock(cache / ".lock"):
        return run if run.model.exists() else import_model(name, run.path)


def _read(source: str, trust_code: bool) -> Outside:
    path = Path(source)
    if path.is_dir():
        return read_wespeaker(str(path.absolute()))
    if path.is_file() and path.suffix.lower() == ".onnx":
        return read_onnx(path)
    if source.lower() == "resemblyzer":
        return read_resemblyzer()
    if is_import_path(source) and not path.exists():
        if not trust_code:
            raise UserError(f"importing {source} runs its code; if you trust it, pass --trust-code")
        if not callable(found := load_object(source)) or isinstance(found, type):
            raise UserError(f"'{source}' must name a function from samples to a vector")
        return Outside({"backbone": source, "features": {"kind": "waveform"}}, {})
    if HUB_NAME.fullmatch(source) and not (path.parent.is_dir() or path.suffix == ".onnx"):
        return read_wespeaker(source)
    raise UserError(
        f"{source}: {'is no model' if path.exists() else 'no such file or folder'}; name "
        "WeSpeaker's folder or Hugging Face name, an .onnx file, module:function or resemblyzer"
    )


def _check_task(task: str, labels: list[str], outside: Outside) -> None:
    if task not in EXAMPLE_SECONDS:
        raise UserError(f"unknown --task '{task}'; {suggest(task, EXAMPLE_SECONDS)}")
    if outside.thresholds and task != "verification":
        raise UserError("this model is for verification; drop --task and --labels")
    if task == "verification" and labels:
        raise UserError("a model with labels is a classifier; drop --task or --labels")
    if task == "classification" and not 2 <= len(labels) == len({*labels}):
        raise UserError('a classifier needs --labels "A B ...", with each of its classes once')


def _settings(outside: Outside, task: str, rate: int | None) -> dict[str, Any]:
    features = dict(outside.settings["features"])
    if rate and int(own := features.get("sample_rate", rate)) != rate:
        raise UserError(f"this model is for {own} Hz; drop --sample-rate")
    rate = int(features.setdefault("sample_rate", rate or 16000))
    if features["kind"] == "fbank":  # Kaldi rounds the window up to a power of two
        features["fft_size"] = (
            1 << (round(rate * float(features["window_ms"]) / 1000) - 1).bit_length()
        )
    settings = outside.settings | {"task": task, "features": features, "train": {"epochs": 0}}
    if task == "verification":
        features.setdefault("speech_only", True)
        settings["scoring"] = {"subtract_mean": False}
    return settings


def _typed(text: str) -> Layer:
    layer = Layer.from_assignments(text, "--set")
    if others := [key for key in layer.values if key not in SETTABLE]:
        raise UserError(f"--set: {others[0]} comes from the model; set only {', '.join(SETTABLE)}")
    return layer


def _fitted(layer: Layer, outside: Outside, labels: list[str], source: str) -> Model:
    """One pass on a fixed sound shows what the model puts out, and that it works."""
    features = layer.section("features").validate(FeatureConfig, "features.")
    options, weights = layer.section("backbone_options").values, outside.weights
    frames = features.frames(features.samples(EXAMPLE_SECONDS[layer.values["task"]]))
    if options.get("is_fixed"):
        frames = options["shortest"]
        if labels:  # as in training, where a short word is followed by silence
            layer |= Layer(
                {
                    "features": {
                        "pad_to_seconds": features.samples_for(frames) / features.sample_rate
                    }
                }
            )

    def built(more: dict[str, Any]) -> Model:
        model = Model(RunConfig.from_layer(layer | Layer(more)), sorted(labels), [], frames)
        try:
            own = {key: one for key, one in model.backbone.state_dict().items() if "mel." in key}
            model.backbone.load_state_dict(own | dict(weights))
        except (RuntimeError, TypeError) as error:
            cause = " ".join(str(error).split())[:200]
            raise UserError(f"{source}: its weights do not fit its description: {cause}") from None
        return model.eval()

    if (head := weights.get("head.weight")) is not None:
        layer |= Layer({"verification": {"embedding_size": len(head)}})
    outputs = torch.tensor((model := built({})).signature())
    if model.config.verifies and model.config.scoring.reads_training_set:
        raise UserError("--set: that scoring needs training speakers; use pyrfn adapt or a recipe")
    if not outputs.isfinite().all():
        raise UserError(f"{source}: its output for a test sound is not finite")
    if not labels:
        return built({"verification": {"embedding_size": len(outputs)}})
    if len(outputs) != len(labels):
        raise UserError(f"{source}: has {len(outputs):,} outputs, and --labels names {len(labels)}")
    are_shares = bool(outputs.min() >= 0 and abs(outputs.sum() - 1) < 1e-3)
    order = [labels.index(name) for name in sorted(labels)]
    return built({"backbone_options": {"order": order, "probabilities": are_shares}})
