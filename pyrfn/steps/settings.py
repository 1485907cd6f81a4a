"""Where a command's settings come from. A recipe and a step by hand both go through `Layers`."""

import shlex
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from pyrfn.config import RunConfig
from pyrfn.errors import UserError
from pyrfn.ingest.derived import DERIVED_SETTINGS, with_derived
from pyrfn.plugins import PRETRAINED, family, is_pretrained, short_name
from pyrfn.runs import Run
from pyrfn.settings import Layer, read_config
from pyrfn.steps.resolving import (
    check_methods_in_use,
    check_unused_sections,
    resolve,
    section_names,
    stack,
)
from pyrfn.tasks import find_task
from pyrfn.tasks.base import NetworkTask, Task
from pyrfn.tasks.rnorm.config import RowConfig

Config = RunConfig | RowConfig
BACKBONE_SETTINGS = Path(__file__).parents[1] / "model" / "backbones"


@dataclass(frozen=True)
class Layers:
    """Each beats those before it."""

    task: Task
    files: Sequence[Layer]  # a recipe's defaults, and the corpus's file with those that it extends
    given: Sequence[Layer] = ()  # from --init-from and --config
    flags: Layer = field(default_factory=Layer)  # the options that stand for settings
    overrides: Layer = field(default_factory=Layer)  # --set

    @classmethod
    def read(
        cls, path: Path, corpus_dir: Path, *, defaults: str = "", config: str = "",
        init_from: Path | str = "", epochs: int | str | None = None, ngpu: int | None = None,
        teachers: Sequence[str] = (), set: str = "", typed_in: Path = Path(),
    ) -> Self:  # fmt: skip
        """The keywords are a command's options, whose relative paths start from `typed_in`."""
        overrides = Layer.from_assignments(set, "--set")
        given = read_config(Path(config)) if config else []
        files = [
            Layer.from_assignments(defaults, "run.sh"),
            *with_derived(corpus_dir, read_config(path), [*given, overrides]),
        ]
        whole = stack([*files, *given, overrides], "")
        task = find_task(whole.values.get("task", RunConfig().task), whole.place("task"))
        if start := overrides.values.get("init_from") or init_from:
            from pyrfn.training.transfer import inherited_settings  # imports torch

            inherited = inherited_settings(Path(start), task.name)
            given.insert(0, inherited | Layer({"init_from": str(start)}))
        flags = option("--epochs", task.epochs_setting, epochs) | _teachers(teachers, typed_in)
        if flags.section("distillation").values:  # a teacher may not know the class that this adds
            flags |= option("--teacher", "augment.negatives.noise", 0)
        if ngpu is not None and isinstance(task, NetworkTask):
            flags |= option("--ngpu", "runtime.device", "cuda" if ngpu else "cpu")
            flags |= option("--ngpu", "runtime.processes", ngpu if ngpu > 1 else None)
        return cls(task, files, given, flags, overrides)

    def typed(self, key: str, flag: object = None) -> str:
        """The backbone, method or seed that the command names: in its option, or else in --set."""
        return str(self.overrides.values.get(key) or "" if flag in ("", None) else flag)

    def configured(self, key: str) -> str:
        """The one that its files name."""
        return str(stack([*self.files, *self.given], "").values.get(key) or "")

    def config(
        self, backbone: str, method: str, seed: int | str, trusted: Collection[str] | None,
        own: Sequence[Layer] = (), pinned: Sequence[Layer] = (),
    ) -> Config:  # fmt: skip
        """One run's settings.

        Args:
            trusted: the import paths that may be loaded; None allows any.
            own: a table's and its row's, which the command's options beat.
            pinned: those of a figure's row, which nothing beats.
        """
        named = option("--backbone", "backbone", backbone) | option("--method", "method", method)
        if is_run(Path(backbone)) and isinstance(self.task, NetworkTask):
            from pyrfn.training.transfer import borrowed_settings  # imports torch

            named = borrowed_settings(Path(backbone), self.task.name)
            backbone = named.values["backbone"]
        named |= option("--seed", "seed", seed)
        files = [*_with_backbone_defaults(self.files, backbone), *self.given]
        layer = stack([*files, *own, self.flags, self.overrides, *pinned, named], backbone)
        if isinstance(self.task, NetworkTask):
            return resolve(layer, trusted)
        return layer.without("seed").validate(RowConfig)

    def check(self, configs: Sequence[Config], *, pinned: bool = False) -> None:
        """Refuse settings that none of these runs reads, if they are misspelt or were typed."""
        if networks := [one for one in configs if isinstance(one, RunConfig)]:
            check_unused_sections([*self.files, *self.given, self.overrides], networks)
            check_methods_in_use(Layer() if pinned else self.overrides, networks)


def read_settings(
    path: Path, corpus_dir: Path, *, backbone: str = "", method: str = "",
    seed: int | str | None = None, trust_code: bool | Collection[str] = False, **options: Any,
) -> Config:  # fmt: skip
    """A step's CONFIG, with its options. A class that an option names is trusted."""
    layers = Layers.read(path, corpus_dir, **options)
    backbone, method = layers.typed("backbone", backbone), layers.typed("method", method)
    trusted = None if trust_code is True else {backbone, *method.split("+"), *(trust_code or ())}
    backbone = backbone or layers.configured("backbone") or layers.task.default_backbones[0]
    config = layers.config(located(backbone, Path()), method, layers.typed("seed", seed), trusted)
    layers.check([config])
    return config


def training_settings(path: Path, data_dir: Path, **options: Any) -> RunConfig:
    """As `read_settings`, with `data_dir` as the training set."""
    config = read_settings(path, data_dir.absolute().parent, **options)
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


def _teachers(typed: Sequence[str], folder: Path) -> Layer:
    """What --teacher stands for. Each value is a run, or several with blanks between them."""
    runs = []
    for text in filter(None, typed):
        try:
            runs += [text] if (folder / text).is_dir() else shlex.split(text)
        except ValueError as error:
            raise UserError(f"--teacher {text}: {error}") from None
    return option(
        "--teacher", "distillation.teachers", [str(folder.absolute() / r) for r in runs] or None
    )


def located(backbone: str, folder: Path) -> str:
    """A pretrained model's folder, or a run's, by its whole path, so that every job finds it."""
    is_path = backbone.startswith(".") or is_model_folder(folder / backbone)
    return (
        str((folder / backbone).resolve()) if is_path and backbone not in PRETRAINED else backbone
    )


def is_model_folder(folder: Path) -> bool:
    return (folder / "config.json").is_file() or is_run(folder.absolute())


def is_run(folder: Path) -> bool:
    return folder.is_absolute() and Run(folder).model.is_file() and Run(folder).config.is_file()


def _with_backbone_defaults(files: Sequence[Layer], backbone: str) -> list[Layer]:
    """These beat a corpus's files, except for their sections on it and a file written for it."""
    named = [at for at, one in enumerate(files) if "backbone" in one.values]
    written = named[-1:] if named and files[named[-1]].values["backbone"] == backbone else []
    at = min([*written, *(at for at, one in enumerate(files) if _is_own_way(one)), len(files)])
    # Such a file, and a paper's above all, must not gain a setting unawares.
    usual = _usual_training(backbone) if at == len(files) else []
    names = section_names(backbone)
    own = _in_recipe(files, backbone, family(backbone))
    other = [] if own or is_pretrained(backbone) else _in_recipe(files, "other")
    if not (layers := [*other, *usual, *own]):
        return list(files)
    sections = [one.section("backbones").section(name) for one in files[:at] for name in names]
    return [*files[:at], *layers, *sections, *files[at:]]


def _is_own_way(file: Layer) -> bool:
    """Whether it is a user's file, from outside a recipe, that says how to optimise."""
    if not file.section("train").values.keys() & {"optimiser", "learning_rate"}:
        return False
    path = Path(file.place())  # its name ends with a line's number
    return not (path.name.startswith(DERIVED_SETTINGS) or any(path.parent.glob("backbone_*.yaml")))


def _usual_training(backbone: str) -> list[Layer]:
    path = BACKBONE_SETTINGS / f"{backbone}.yaml"
    return read_config(path) if backbone.isidentifier() and path.is_file() else []


def _in_recipe(files: Sequence[Layer], *names: str) -> list[Layer]:
    """The first `backbone_<name>.yaml` that lies beside a corpus's files."""
    folders = dict.fromkeys(Path(one.place()).parent for one in files[::-1] if () in one.places)
    paths = (folder / f"backbone_{short_name(name)}.yaml" for folder in folders for name in names)
    return next((read_config(path) for path in paths if path.is_file()), [])


def corpus_dir_of(data_dir: Path, name: str) -> Path:
    """The folder that holds a data directory, which the settings may call `name`."""
    whole, parts = data_dir.absolute(), Path(name).parts
    return whole.parents[len(parts) - 1 if whole.parts[-len(parts) :] == parts else 0]
