"""Everything that defines a run. `docs/configuration.md` describes each setting."""

import math
from pathlib import Path
from typing import Any, Literal, Self

import yaml
from pydantic import Field, NonNegativeInt, model_validator

from pyrfn.data.config import AugmentConfig, FeatureConfig
from pyrfn.files import check_version, write_file
from pyrfn.plugins import is_import_path
from pyrfn.scoring.config import ScoringConfig
from pyrfn.settings import Layer, Settings

FORMAT_VERSION = 1
MAX_SEED = 2**32 - 1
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
    sampling: Literal["shuffle", "replacement", "balanced", "balanced_in_domains"] = "shuffle"
    round_steps: Literal["each_epoch", "once"] = "each_epoch"  # where batches are drawn at random
    fewest_steps: int = Field(1, ge=1, le=100_000)  # in an epoch of such batches
    max_per_label: int | None = Field(None, ge=1)
    distinct_labels: bool = False  # no class or speaker twice in a batch
    optimiser: Literal["sgd", "adam", "adamw"] = "sgd"
    learning_rate: float = Field(0.06, gt=0)
    warmup_fraction: float = Field(0.05, ge=0, lt=1)
    schedule: Literal["cosine", "constant", "step", "exponential"] = "cosine"
    step_epochs: int = Field(10, ge=1)
    step_factor: float = Field(0.95, gt=0, le=1)
    # A last phase at a rate of its own. Its length is given per epoch, to scale with them.
    final_steps_per_epoch: float = Field(0, ge=0, le=10_000)
    final_learning_rate: float = Field(1e-4, gt=0)
    momentum: float = Field(0.9, ge=0, lt=1)
    nesterov: bool = False
    weight_decay: float = Field(0.001, ge=0)
    precision: Literal["auto", "float32", "bfloat16"] = "auto"
    keep: Literal["last", "best", "average"] = "last"  # which epochs' weights
    average_fraction: float = Field(0.1, gt=0, le=1)  # of the epochs, counted from the last
    label_smoothing: float = Field(0, ge=0, lt=1)
    freeze: Literal["auto", "none", "all"] | NonNegativeInt = "auto"  # the stem and so many stages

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
    def is_balanced(self) -> bool:
        return self.sampling in ("balanced", "balanced_in_domains")

    @property
    def final_steps(self) -> int:
        return round(self.final_steps_per_epoch * self.epochs)

    def steps_in(self, epochs: int, examples: int) -> int:
        """In so many epochs from the start."""
        steps = epochs * math.ceil(examples / self.batch_size)
        if self.sampling == "shuffle":
            return steps
        if self.round_steps == "once":
            steps = epochs * examples // self.batch_size
        return max(steps, epochs * self.fewest_steps)


class FineTuneConfig(Settings):
    """A second phase, in which nothing is frozen. What is None stays as it was in the first."""

    epochs: int = Field(0, ge=0, le=100_000)
    learning_rate: float = Field(3e-5, gt=0)
    final_learning_rate: float = Field(1e-5, gt=0)
    warmup_fraction: float = Field(0.1, ge=0, lt=1)
    batch_size: int | None = Field(None, ge=2, le=65536)
    crop_seconds: float | None = Field(None, gt=0, le=60)
    margin: float | None = Field(None, ge=0, le=1)
    interpolation: float = Field(1, gt=0, le=1)  # its share of the final weights

    @model_validator(mode="after")
    def _has_two_ends(self) -> Self:
        if self.interpolation < 1 and not self.epochs:
            raise ValueError("interpolation needs weights to move towards; set fine_tune.epochs")
        return self


class DistillationConfig(Settings):
    teachers: list[str] = Field(default_factory=list, max_length=100)
    weight: float = Field(0.9, gt=0, le=1)
    temperature: float = Field(1, ge=0.1, le=100)
    targets: Literal["stored", "live"] = "stored"
    unlabelled: str | None = None
    unlabelled_ratio: float = Field(1, gt=0, le=16)

    @model_validator(mode="after")
    def _has_a_teacher(self) -> Self:
        if self.unlabelled and not self.teachers:
            raise ValueError("only a teacher can use unlabelled audio; give --teacher")
        return self


class VerificationConfig(Settings):
    loss: Literal["am_softmax", "aam_softmax"] = "am_softmax"
    scale: float = Field(30, gt=0, le=1000)
    margin: float = Field(0.3, ge=0, le=1)
    embedding_size: int = Field(512, ge=2, le=8192)
    margin_ramp: list[float] | None = Field(None, min_length=2, max_length=2)

    @model_validator(mode="after")
    def _is_a_span(self) -> Self:
        if self.margin_ramp and not 0 <= self.margin_ramp[0] < self.margin_ramp[1] <= 1:
            raise ValueError("margin_ramp must be [start, end], as shares of training from 0 to 1")
        return self

    def margin_at(self, progress: float) -> float:
        """WeSpeaker's schedule: none, then a quick rise that levels off."""
        start, end = self.margin_ramp or (0, 0)
        if progress >= end:
            return self.margin
        return self.margin * (1 - 0.001 ** max((progress - start) / (end - start), 0))


class RuntimeConfig(Settings):
    """Where a run is computed. Changing these does not make it another experiment."""

    device: Literal["cpu", "cuda"] = "cpu"
    processes: int = Field(1, ge=1, le=64)  # that share each batch; with cuda, a GPU each
    # The most. It is not taken from the machine, since the order of sums depends on it.
    threads: int = Field(1, ge=1, le=1024)
    loader_workers: int | None = Field(None, ge=0, le=64)
    compiled_kernels: bool = True
    repeatable: bool = True  # on a GPU
    cuda_graphs: bool = True
    checkpoint_seconds: float = Field(0, ge=0)  # the least time between two; 0 is every epoch
    tensorboard: bool = False

    @property
    def workers(self) -> int:
        """On the CPU, a core that reads batches would be better spent on another run."""
        default = 2 if self.device == "cuda" else 0
        return default if self.loader_workers is None else self.loader_workers

    def within(self, cores: int) -> Self:
        """With no more threads and default workers than the run's processes have cores for."""
        own = max(cores // self.processes, 1)
        workers = min(self.workers, own - 1) if self.loader_workers is None else self.workers
        threads = min(self.threads, max(own - workers, 1))
        return self.model_copy(update={"threads": threads, "loader_workers": workers})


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
    fine_tune: FineTuneConfig = FineTuneConfig()
    distillation: DistillationConfig = DistillationConfig()
    verification: VerificationConfig = VerificationConfig()
    scoring: ScoringConfig = ScoringConfig()
    runtime: RuntimeConfig = RuntimeConfig()

    @model_validator(mode="after")
    def _sets_only_what_its_task_reads(self) -> Self:
        for name in sorted(self._unread):
            if getattr(self, name) != type(self).model_fields[name].default:
                raise ValueError(f"the section '{name}' would change nothing in {self.task}")
        if self.augment.negatives.adds_class and self.verifies:
            raise ValueError(f"augment.negatives adds a class, which {self.task} has no use for")
        if self.distillation.teachers and self.verifies:
            raise ValueError(f"a teacher gives classes, which {self.task} has no use for")
        if self.fine_tune.margin is not None and not self.verifies:
            raise ValueError(f"fine_tune.margin would change nothing in {self.task}")
        return self

    def fine_tuning(self) -> Self:
        """The settings of the second phase, as if it were a run of its own."""
        own = self.fine_tune
        train = own.model_dump(
            exclude={"crop_seconds", "margin", "interpolation"}, exclude_none=True
        )
        margin = self.verification.margin if own.margin is None else own.margin
        changes = {
            "train": train | {"final_steps_per_epoch": 0, "freeze": "none"},
            "augment": {
                "speeds": [],
                "crop_seconds": own.crop_seconds or self.augment.crop_seconds,
            },
            "verification": {"margin": margin, "margin_ramp": None},
        }
        sections = {
            name: getattr(self, name).model_copy(update=new) for name, new in changes.items()
        }
        return self.model_copy(update={**sections, "fine_tune": FineTuneConfig()})

    @property
    def teaches_live(self) -> bool:
        """Whether the teachers hear every batch. A negative is no longer the clip that it was."""
        own = self.distillation
        return bool(own.teachers and (own.targets == "live" or self.augment.negatives.adds_class))

    @property
    def is_borrowed(self) -> bool:
        """Whether it takes another run's network, and trains nothing."""
        return bool(self.init_from and not (self.train.epochs or self.fine_tune.epochs))

    @property
    def verifies(self) -> bool:
        """Whether the network gives embeddings rather than classes."""
        return self.task == "verification"

    @property
    def _unread(self) -> set[str]:
        return set() if self.verifies else {"verification", "scoring"}

    @classmethod
    def from_layer(cls, layer: Layer) -> Self:
        version = layer.values.get("format_version", FORMAT_VERSION)
        check_version(version, FORMAT_VERSION, layer.place("format_version"))
        return layer.validate(cls)

    def write(self, path: Path) -> None:
        settings = self.model_dump(exclude=self._unread)
        write_file(path, yaml.safe_dump(settings, sort_keys=False, allow_unicode=True))

    def experiment(self) -> dict[str, Any]:
        """What the seeds of one experiment share. Of other runs, only the weights count."""
        shared = self.model_dump(mode="json", exclude={"seed", "runtime", "init_from"})
        shared["distillation"]["teachers"] = ["teacher"] * len(self.distillation.teachers)
        return shared

    def import_paths(self) -> list[str]:
        """The user's own classes that building this run would import."""
        return [name for name in [self.backbone, *self.method.split("+")] if is_import_path(name)]
