"""Starting a training from another run's weights."""

from pathlib import Path
from typing import Any

from pyrfn.config import FineTuneConfig, RunConfig
from pyrfn.data.batches import MAX_EXAMPLE_SECONDS
from pyrfn.data.config import AugmentConfig
from pyrfn.data.datadir import UNKNOWN
from pyrfn.errors import UserError, some_of
from pyrfn.migrations import completed
from pyrfn.model.model import FORMAT_VERSION, Model, encoder_window
from pyrfn.model.tensor_files import load_tensors
from pyrfn.plugins import is_import_path
from pyrfn.runs import Run
from pyrfn.settings import Layer
from pyrfn.training.freezing import frozen_parts

INHERITED = ("backbone", "backbone_options", "method", "methods", "sites", "input_norm", "features")


def inherited_settings(run_dir: Path, task: str) -> Layer:
    """Those of a run that shape its network, for a run of `task` that starts from it."""
    record = stored_record(run_dir)
    stored = completed(record["config"])
    values = {key: stored[key] for key in INHERITED if key in stored}
    if task == stored["task"] == "verification":
        values["verification"] = {"embedding_size": stored["verification"]["embedding_size"]}
    config = RunConfig.from_layer(Layer(stored, {(): str(Run(run_dir).model)}))
    window = encoder_window(config, record["frames"])
    if window or config.backbone == "cnn_trad_fpool3":  # these have learned one length
        samples = config.features.samples_for(window or record["frames"])
        values["augment"] = {"crop_seconds": samples / config.features.sample_rate}
    return Layer(values, {(key,): str(Run(run_dir).model) for key in values})


def borrowed_settings(run_dir: Path, task: str) -> Layer:
    """Those that test a run's network as it is."""
    record = stored_record(run_dir)
    if (theirs := record["config"]["task"]) != task:
        raise UserError(f"{run_dir}: is trained for {theirs}, and this recipe is for {task}")
    untrained = {
        "init_from": str(run_dir), "train": {"epochs": 0, "keep": "last"},
        "fine_tune": FineTuneConfig().model_dump(), "augment": AugmentConfig().model_dump(),
    }  # fmt: skip
    # Nothing is trained, so this only gives it the class that its own negatives did.
    unknown = {"augment": {"negatives": {"noise": 0.1 * (UNKNOWN in record["labels"])}}}
    return Layer(untrained) | Layer(unknown) | inherited_settings(run_dir, task)


def stand_in(config: RunConfig) -> Model:
    """A model like the one that these settings would train, built without any data."""
    features = config.features
    seconds = config.augment.crop_seconds or features.pad_to_seconds or 5
    frames = features.frames(features.samples(min(seconds, MAX_EXAMPLE_SECONDS)))
    model = Model(config, labels=["a", "b"], domains=["a", "b"], frames=frames)
    frozen_parts(config, model.backbone)
    longest = model.backbone.max_frames
    if (
        (crop := config.fine_tune.crop_seconds)
        and longest
        and features.frames(features.samples(crop)) > longest
    ):
        raise UserError(f"fine_tune.crop_seconds: {config.backbone} cannot take {crop:g} s at once")
    if config.init_from:
        start_from(model, Path(config.init_from))
    return model


def start_from(model: Model, run_dir: Path) -> str:
    """Copy the weights. Other classes, or a head of another shape, get a new head. Says which."""
    weights, record = load_tensors(_model_file(run_dir), FORMAT_VERSION)
    if "correction" in record:
        raise UserError(f"{run_dir}: adapts its input, which training would not; use the original")
    own = model.backbone.state_dict()
    shapes = [{(key, value.shape) for key, value in one.items()} for one in (own, weights)]
    misfits = {key for key, _ in shapes[0] ^ shapes[1]}
    head = {key for key in [*own, *weights] if key.startswith("head.")}
    if wrong := sorted(misfits - head):
        raise UserError(
            f"{run_dir}: its weights do not fit this network, as at {wrong[0]}; "
            "keep its backbone, features and method"
        )
    same_outputs = record["config"]["task"] == model.config.task and (
        model.outputs != "logits" or record["labels"] == model.labels
    )
    new_head = bool(misfits) or not same_outputs
    model.backbone.load_state_dict(
        {key: own[key] if new_head and key in head else weights[key] for key in own}
    )
    model.bands = record.get("bands", [])
    return f"starting from {run_dir}, with {'a new' if new_head else 'its own'} head"


def require_classes(run_dir: Path, labels: list[str]) -> None:
    if others := sorted(set(labels).symmetric_difference(stored_record(run_dir)["labels"])):
        raise UserError(
            f"{run_dir}: cannot be tested as it is, since only it or the corpus has the class "
            f"{some_of(others)}"
        )


def stored_record(run_dir: Path) -> dict[str, Any]:
    """A finished run's settings, classes and domains, without its weights."""
    return load_tensors(_model_file(run_dir), FORMAT_VERSION, record_only=True)[1]


def classes_to_import(config: RunConfig) -> list[str]:
    """The user's own classes that training would import, with those of its teachers."""
    names = []
    for run_dir in config.distillation.teachers:
        stored = stored_record(Path(run_dir))["config"]
        names += [stored["backbone"], *stored["method"].split("+")]
    return list(dict.fromkeys([*config.import_paths(), *filter(is_import_path, names)]))


def _model_file(run_dir: Path) -> Path:
    if not (path := Run(run_dir).model).is_file():
        raise UserError(f"{path}: no such file; name a finished run, such as .../seed0")
    return path
