"""From configuration files and overrides to one run's complete, checked configuration."""

import json
import shlex
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

from pyrfn.config import RunConfig, with_stored_parts
from pyrfn.data.config import FeatureConfig
from pyrfn.errors import UserError, suggest
from pyrfn.files import read_text
from pyrfn.ingest.derived import with_derived
from pyrfn.plugins import PRETRAINED, is_import_path, is_pretrained, short_name
from pyrfn.settings import Layer, read_config
from pyrfn.tasks.rnorm.config import TASK as SCORE_NORMALISATION
from pyrfn.tasks.rnorm.config import RowConfig

Config = RunConfig | RowConfig

OPTIONS = {"epochs": "train.epochs"}  # any other option has its setting's name
ANY_PRETRAINED = "pretrained"  # as a section of `backbones`, and in a file's name


def read_settings(
    path: Path,
    corpus_dir: Path,
    assignments: str = "",
    *,
    trust_code: bool = False,
    trust: str = "",
    ngpu: int | None = None,
    teachers: Sequence[str] = (),
    **options: str,
) -> Config:
    """A step's CONFIG, with its options and then --set laid over it.

    A class that an option names is trusted, and so are those in `trust`, with commas between.
    """
    flags = Layer() if ngpu is None else cards(ngpu)
    for name, value in options.items():
        flags |= option(f"--{name.replace('_', '-')}", OPTIONS.get(name, name), value)
    flags |= teaching(teachers, Path.cwd()) | Layer.from_assignments(assignments, "--set")
    inherited = []
    if path.suffix == ".json":  # as a recipe has resolved it
        try:
            files = [Layer(dict(json.loads(read_text(path))), {(): str(path)})]
        except (json.JSONDecodeError, TypeError) as error:
            raise UserError(f"{path}: not a JSON object ({error})") from None
    else:
        files = with_derived(corpus_dir, read_config(path))
    if start := flags.values.get("init_from"):
        from pyrfn.training.transfer import inherited_settings

        inherited = [inherited_settings(Path(start))]
    typed = "+".join(str(flags.values.get(key)) for key in ("backbone", "method")).split("+")
    named = stack([*files, *inherited, flags], "").values.get("backbone")
    backbone = located(str(named or RunConfig().backbone), Path.cwd())
    if named and backbone != named:
        flags |= Layer({"backbone": backbone})
    if path.suffix != ".json":
        files += backbone_defaults(files, backbone)
    files += inherited
    trusted = None if trust_code else {*typed, *trust.split(",")}
    config = resolve_any(stack([*files, flags], backbone), trusted)
    if isinstance(config, RunConfig):
        check_unused_sections([*files, flags], [config])
        check_methods_in_use(flags, [config])
    return config


def training_settings(path: Path, data_dir: Path, assignments: str, **options: Any) -> RunConfig:
    """As `read_settings`, with `data_dir` as the training set."""
    config = read_settings(path, data_dir.absolute().parent, assignments, **options)
    if not isinstance(config, RunConfig):
        raise UserError(f"{path}: is for egs/rnorm, which trains with steps/train_ubm.sh")
    name = config.data.train_dir
    if corpus_dir_of(data_dir, name) / name == data_dir.absolute():
        return config
    if config.data.num_speakers:
        raise UserError(f"{data_dir}: data.num_speakers asks for {name}; train on that, or drop it")
    data = config.data.model_copy(update={"train": data_dir.absolute().name})
    return config.model_copy(update={"data": data})


def option(flag: str, key: str, value: object) -> Layer:
    """The setting that an option stands for, unless it was left empty."""
    if value in ("", None):
        return Layer()
    keys = tuple(key.split("."))
    for name in reversed(keys):
        value = {name: value}
    assert isinstance(value, dict)
    return Layer(value, {keys: flag})


def teaching(typed: Sequence[str], folder: Path) -> Layer:
    """What --teacher stands for. Each value is a run, or several with blanks between them."""
    runs = []
    for text in filter(None, typed):
        try:
            runs += [text] if (folder / text).is_dir() else shlex.split(text)
        except ValueError as error:
            raise UserError(f"--teacher {text}: {error}") from None
    return option("--teacher", "distillation.teachers", [str(folder / r) for r in runs] or None)


def located(backbone: str, folder: Path) -> str:
    """A pretrained model's folder by its whole path, so that every job finds it."""
    is_path = backbone.startswith(".") or (folder / backbone / "config.json").is_file()
    return (
        str((folder / backbone).resolve()) if is_path and backbone not in PRETRAINED else backbone
    )


def backbone_defaults(files: Sequence[Layer], backbone: str) -> list[Layer]:
    """`backbone_<name>.yaml` from beside a corpus's files, whose own sections for it still win."""
    folders = dict.fromkeys(Path(one.place()).parent for one in files[::-1])
    names = _section_names(backbone)[::-1]
    paths = [folder / f"backbone_{short_name(name)}.yaml" for folder in folders for name in names]
    if not (found := next(filter(Path.is_file, paths), None)):
        return []
    sections = [one.section("backbones") for one in files]
    return [*read_config(found), *(own.section(name) for own in sections for name in names[::-1])]


def _section_names(backbone: str) -> list[str]:
    return [ANY_PRETRAINED, backbone] if is_pretrained(backbone) else [backbone]


def cards(count: int) -> Layer:
    """What --ngpu stands for."""
    device = option("--ngpu", "runtime.device", "cuda" if count else "cpu")
    return device | option("--ngpu", "runtime.processes", count if count > 1 else None)


def corpus_dir_of(data_dir: Path, name: str) -> Path:
    """The folder that holds a data directory, which the settings may call `name`."""
    whole, parts = data_dir.absolute(), Path(name).parts
    return whole.parents[len(parts) - 1 if whole.parts[-len(parts) :] == parts else 0]


def stack(layers: Sequence[Layer], backbone: str) -> Layer:
    """Merge layers in order, each followed by its own `backbones:` section for this backbone."""
    merged = Layer()
    for layer in layers:
        if {"format_version", "seed", "runtime"} <= layer.values.keys():  # a run's own config.yaml
            layer = with_stored_parts(layer)
        merged |= layer.without("backbones")
        for name in _section_names(backbone):
            merged |= layer.section("backbones").section(name)
    return merged


def resolve_any(layer: Layer, trusted: Collection[str] | None) -> Config:
    if layer.values.get("task") == SCORE_NORMALISATION:
        return layer.without("seed").validate(RowConfig)
    return resolve(layer, trusted)


def resolve(layer: Layer, trusted: Collection[str] | None) -> RunConfig:
    """Validate, and spell out the settings of the backbone and of the methods in use.

    Args:
        trusted: the import paths that may be loaded; None allows any.
    """
    from pyrfn.model.methods.network import (  # the GMM needs no torch
        feature_settings,
        validate_options,
    )
    from pyrfn.model.methods.registry import create_methods
    from pyrfn.training.transfer import classes_to_import

    config = RunConfig.from_layer(layer)
    for path in classes_to_import(config):
        if trusted is not None and path not in trusted:
            asker = "a YAML file" if path in config.import_paths() else "a teacher"
            raise UserError(
                f"{asker} asks to import '{path}'; if you trust that code, pass "
                "--trust-code true, or name it with --backbone or --method"
            )
    methods = create_methods(config.method, layer.section("methods"))
    setters = [name for name, method in methods.items() if method.overrides("finish")]
    if setters and (config.train.keep != "last" or config.fine_tune.epochs):
        other = "fine_tune" if config.fine_tune.epochs else f"train.keep={config.train.keep}"
        raise UserError(f"{setters[0]} and {other} both choose the final weights; drop one")
    readers = [name for name, method in methods.items() if method.reads_domains()]
    if readers and config.distillation.unlabelled:
        raise UserError(f"{readers[0]} needs each example's domain, which unlabelled audio lacks")
    options = validate_options(config.backbone, layer.section("backbone_options"))
    needed = Layer(feature_settings(config.backbone, options), {(): config.backbone})
    explicit = {
        "features": (layer.section("features") | needed).validate(FeatureConfig, "features."),
        "methods": {name: method.model_dump(mode="json") for name, method in methods.items()},
        "backbone_options": options,
    }
    return config.model_copy(update=explicit)


def check_unused_sections(layers: Sequence[Layer], configs: Sequence[RunConfig]) -> None:
    """A misspelling is an error even in a section that none of these runs reads."""
    from pyrfn.model.backbones import find_backbone
    from pyrfn.model.methods.registry import METHODS

    own = {short_name(path) for config in configs for path in config.import_paths()}
    for layer in layers:
        backbones = layer.section("backbones")
        for name in backbones.values:
            try:
                if not (is_import_path(name) or is_pretrained(name) or name == ANY_PRETRAINED):
                    find_backbone(name)
            except UserError as error:
                raise UserError(f"{backbones.place(name)}: {error}") from None
            RunConfig.from_layer(stack(layers, name))
        for part in [layer, *map(backbones.section, backbones.values)]:
            methods = part.section("methods")
            for name in methods.values.keys() - own:
                if name not in METHODS:
                    advice = suggest(name, [*METHODS, *own])
                    raise UserError(f"{methods.place(name)}: unknown method '{name}'; {advice}")
                methods.section(name).validate(METHODS[name], f"methods.{name}.")


def check_methods_in_use(typed: Layer, configs: Sequence[RunConfig]) -> None:
    for name in typed.section("methods").values:
        if all(name not in config.methods for config in configs):
            raise UserError(f"--set: methods.{name} would change nothing, as no run uses {name}")
    if keys := typed.section("features").values:
        from pyrfn.model.methods.network import feature_settings

        needed = [feature_settings(one.backbone, one.backbone_options) for one in configs]
        if fixed := [key for key in keys if all(key in own for own in needed)]:
            raise UserError(
                f"--set: features.{fixed[0]} is fixed by {configs[0].backbone}; drop it"
            )
