"""All that training, testing and reports know of a task."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Protocol

from pyrfn.data.datadir import DataDir
from pyrfn.data.ledger import NOVELTIES
from pyrfn.runs import Run

if TYPE_CHECKING:
    from numpy import ndarray
    from torch import nn

    from pyrfn.config import RunConfig
    from pyrfn.model.model import Model
    from pyrfn.report.data import Measure, Report, RunResult


class Tested(Protocol):
    @property
    def results(self) -> dict[str, Any]:
        """The content of `results.json`."""

    def write(self, folder: Path) -> None:
        """Write the per-utterance outputs, and `results.json` last."""


class Validated(NamedTuple):
    figure: float  # the task's metric
    error: float  # the same, in a form where lower is better
    loss: float

    @property
    def rank(self) -> tuple[float, float]:
        """Lower is better. The loss breaks ties, which are common on a small or easy set."""
        return self.error, self.loss


class Task(ABC):
    """What every task has: settings, a metric, and a way to report it."""

    name: ClassVar[str]  # as the setting `task` gives it
    metric: ClassVar[str]
    epochs_setting: ClassVar[str]  # what --epochs sets
    default_backbones: ClassVar[tuple[str, ...]]
    default_methods: ClassVar[tuple[str, ...]]  # that a recipe compares

    @abstractmethod
    def read(self, tested: Run, results: dict[str, Any]) -> RunResult:
        """What a report needs of one test."""

    @abstractmethod
    def measure(self) -> Measure:
        """The task's words and sections in a report."""

    def write_report(self, report: Report, stem: Path) -> str:
        """Write `<stem>.md` and the rest, and return the text for a terminal."""
        from pyrfn.report.write import write_report

        return write_report(report, stem)


class NetworkTask(Task):
    """One that trains a network, through the one loop."""

    epochs_setting = "train.epochs"
    default_backbones, default_methods = ("bcresnet1",), ("vanilla", "rfn")

    label_table: ClassVar[str]  # the data directory's table of training targets
    label_noun: ClassVar[str]
    command: ClassVar[str]  # the one that uses a finished run
    test_lists: ClassVar[tuple[str, ...]] = ()  # further files that define a test

    @abstractmethod
    def loss(self, config: RunConfig, num_labels: int) -> nn.Module:
        """From outputs and labels to a mean. Its parameters are trained, but not in the model."""

    def schedule_loss(self, loss: nn.Module, config: RunConfig, progress: float) -> None:
        """Runs before each step, with `progress` from 0 to 1."""

    def check_test_set(self, config: RunConfig, data: DataDir) -> None:
        """Refuse, before any training, a data directory that cannot be tested on."""
        data.names_in(self.label_table)

    @abstractmethod
    def prepare_testing(
        self, model: Model, run: Run, training: DataDir, validation: DataDir | None = None
    ) -> None:
        """Store in the run whatever testing and use need of these sets, unless it is there."""

    @abstractmethod
    def test(self, model: Model, run: Run, data: DataDir) -> Tested: ...

    @abstractmethod
    def validate(self, model: Model, data: DataDir) -> Validated:
        """Of a model that is still in training."""

    @abstractmethod
    def measure_outputs(self, model: Model, data: DataDir, outputs: Mapping[str, ndarray]) -> float:
        """The metric of outputs that were computed elsewhere, with one for each utterance."""

    @abstractmethod
    def test_bytes(self, config: RunConfig, utterances: int, trials: int) -> int:
        """About how much disk the outputs of one test take."""

    def test_work(self, config: RunConfig, seconds: float) -> float:
        """How many seconds of audio pass through the network for an utterance of this length."""
        return seconds

    @abstractmethod
    def as_text(self, results: dict[str, Any]) -> str:
        """One test's figures, for a terminal."""


def by_group(breakdown: dict[str, Any]) -> list[tuple[str, float]]:
    """A figure of each domain, and then of the pooled groups."""
    pooled = [name for name in (*NOVELTIES, "overall") if name in breakdown]
    return [*breakdown["domains"].items(), *((name, breakdown[name]) for name in pooled)]
