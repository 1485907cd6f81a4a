"""Everything that defines a run. `docs/configuration.md` describes each setting."""

from pathlib import Path
from typing import Any, Literal, Self

import yaml
from pydantic import Field, field_validator, model_validator

from pyrfn.data.config import AugmentConfig, FeatureConfig
from pyrfn.errors import suggest
from pyrfn.files import check_version, write_file
from pyrfn.plugins import is_import_path
from pyrfn.scoring.config import ScoringConfig
from pyrfn.settings import Layer, Settings
from pyrfn.tasks import TASKS

FORMAT_VERSION = 1
MAX_SEED = 2**32 - 1
# The settings that stored runs may lack, each with the value that such a run was trained with. It
# is not taken from the default, so that changing a default never passes an old run off as new.
ADDED_SETTINGS: dict[str, Any] = {
    "augment": {
        "negatives": {"probability": 0, "cut_share": 0.35, "context": 0.5, "data": "negatives"},
        "speed_change": 0,
    },
    "data": {"validation": None},
    "train": {"distinct_labels": False, "keep": "last"},
}
ADDED_METHOD_SETTINGS = {"mixstyle": {"stages": None}, "freq_mixstyle": {"stages": None}}
AUTO = "auto"  # as data.validation


class DataConfig(Settings):
    train: str = "train"
    test: str = "test"
    validation: str | None = None
    train_domains: list[str] | None = Field(None, min_length=1)
    held_out_domains: list[str] = Field(default_factory=list)
    num_speakers: int | None = Field(None, ge=1)

    @model_validator(mode="after")
    def _one_training_set(self) -> Self:
        if self.num_speakers and self.train != "train":
            raise ValueError("num_speakers and train each choose the training set; give one")
        return self

    @property
    def train_dir(self) -> str:
        return f"train_spk{self.num_speakers}" if self.num_speakers else self.train


class TrainConfig(Settings):
    epochs: int = Field(100, ge=0, le=100_000)
    batch_size: int = Field(64, ge=2, le=65536)
    sampling: Literal["shuffle", "replacement", "balanced"] = "shuffle"
    max_per_label: int | None = Field(None, ge=1)
    distinct_labels: bool = False  # no class or speaker twice in a batch
    optimiser: Literal["sgd", "adam"] = "sgd"
    learning_rate: float = Field(0.06, gt=0)
    warmup_fraction: float = Field(0.05, ge=0, lt=1)
    schedule: Literal["cosine", "constant", "step"] = "cosine"
    step_epochs: int = Field(10, ge=1)
    step_factor: float = Field(0.95, gt=0, le=1)
    # A last phase at a rate of its own. Its length is given per epoch, to scale with them.
    final_steps_per_epoch: float = Field(0, ge=0, le=10_000)
    final_learning_rate: float = Field(1e-4, gt=0)
    momentum: float = Field(0.9, ge=0, lt=1)
    nesterov: bool = False
    weight_decay: float = Field(0.001, ge=0)
    precision: Literal["auto", "float32", "bfloat16"] = "auto"
    keep: Literal["last", "best"] = "last"  # which epoch's weights, by the validation data

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        if self.nesterov and not (self.momentum and self.optimiser == "sgd"):
            raise ValueError("nesterov needs a momentum above 0, and the optimiser sgd")
        if self.max_per_label and self.sampling != "shuffle":
            raise ValueError("max_per_label needs the sampling shuffle")
        if self.distinct_labels and self.sampling != "shuffle":
            raise ValueError("distinct_labels needs the sampling shuffle")
        return self

    @property
    def final_steps(self) -> int:
        return round(self.final_steps_per_epoch * self.epochs)


class VerificationConfig(Settings):
    loss: Literal["am_softmax", "aam_softmax"] = "am_softmax"
    scale: float = Field(30, gt=0, le=1000)
    margin: float = Field(0.3, ge=0, le=1)
    embedding_size: int = Field(512, ge=2, le=8192)


class RuntimeConfig(Settings):
    """Where a run is computed. Changing these does not make it another experiment."""

    device: Literal["cpu", "cuda"] = "cpu"
    processes: int = Field(1, ge=1, le=64)  # that share each batch; with cuda, a GPU each
    # Fixed rather than taken from the machine, since the order of sums depends on it.
    threads: int = Field(1, ge=1, le=1024)
    loader_workers: int | None = Field(None, ge=0, le=64)
    compiled_kernels: bool = True
    checkpoint_seconds: float = Field(0, ge=0)  # the least time between two; 0 is every epoch
    tensorboard: bool = False

    @property
    def workers(self) -> int:
        """On the CPU, a core that reads batches would be better spent on another run."""
        default = 2 if self.device == "cuda" else 0
        return default if self.loader_workers is None else self.loader_workers


class RunConfig(Settings):
    format_version: int = FORMAT_VERSION
    task: str = "classification"
    backbone: str = "bcresnet1"
    backbone_options: dict[str, Any] = Field(default_factory=dict)
    method: str = "vanilla"
    methods: dict[str, dict[str, Any]] = Field(default_factory=dict)
    sites: Literal["all", "input"] = "all"
    input_norm: Literal["none", "mean"] | None = None
    init_from: str | None = None
    seed: int = Field(0, ge=0, le=MAX_SEED)
    data: DataConfig = DataConfig()
    features: FeatureConfig = FeatureConfig()
    augment: AugmentConfig = AugmentConfig()
    train: TrainConfig = TrainConfig()
    verification: VerificationConfig = VerificationConfig()
    scoring: ScoringConfig = ScoringConfig()
    runtime: RuntimeConfig = RuntimeConfig()

    @field_validator("task")
    @classmethod
    def _is_a_task(cls, name: str) -> str:
        if name not in TASKS:
            raise ValueError(f"unknown task '{name}'; {suggest(name, TASKS)}")
        return name

    @model_validator(mode="after")
    def _sets_only_what_its_task_reads(self) -> Self:
        for name in sorted(self._unread):
            if getattr(self, name) != type(self).model_fields[name].default:
                raise ValueError(f"the section '{name}' would change nothing in {self.task}")
        if self.augment.negatives.probability and TASKS[self.task].outputs != "logits":
            raise ValueError(f"augment.negatives adds a class, which {self.task} has no use for")
        return self

    @property
    def label_table(self) -> str:
        """The data directory's table of training targets."""
        return TASKS[self.task].label_table

    @property
    def metric(self) -> str:
        return TASKS[self.task].metric

    @property
    def _unread(self) -> set[str]:
        of_any = {name for task in TASKS.values() for name in task.sections}
        return of_any.difference(TASKS[self.task].sections)

    @classmethod
    def from_layer(cls, layer: Layer) -> Self:
        version = layer.values.get("format_version", FORMAT_VERSION)
        check_version(version, FORMAT_VERSION, layer.place("format_version"))
        return layer.validate(cls)

    def write(self, path: Path) -> None:
        settings = self.model_dump(exclude=self._unread)
        write_file(path, yaml.safe_dump(settings, sort_keys=False, allow_unicode=True))

    def experiment(self) -> dict[str, Any]:
        """What the seeds of one experiment share. Of `init_from`, only the weights count."""
        return self.model_dump(mode="json", exclude={"seed", "runtime", "init_from"})

    def import_paths(self) -> list[str]:
        """The user's own classes that building this run would import."""
        return [name for name in [self.backbone, *self.method.split("+")] if is_import_path(name)]


def completed(stored: dict[str, Any]) -> dict[str, Any]:
    """A stored run's settings, with those that a later release has added."""
    return (Layer(ADDED_SETTINGS) | with_stored_methods(Layer(stored))).values


def with_stored_methods(stored: Layer) -> Layer:
    """A stored run spells out its methods' settings, so one that it lacks was added since."""
    used = stored.section("methods").values
    added = {name: own for name, own in ADDED_METHOD_SETTINGS.items() if name in used}
    return Layer({"methods": added}) | stored if added else stored
