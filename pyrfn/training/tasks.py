"""A task is a loss and a metric. The training loop knows it only through `Task`."""

from abc import ABC, abstractmethod
from typing import ClassVar

from torch import Tensor, nn
from torch.nn.functional import cross_entropy


class Task(nn.Module, ABC):
    """Its parameters, such as a margin loss's class centres, are trained but not in the model."""

    label_table: ClassVar[str]  # the data directory's table of training targets
    metric: ClassVar[str]

    def __init__(self, num_labels: int) -> None:
        super().__init__()
        self.num_labels = num_labels

    @property
    @abstractmethod
    def num_outputs(self) -> int:
        """The size of the backbone's output: logits, or an embedding."""

    @abstractmethod
    def forward(self, outputs: Tensor, labels: Tensor) -> Tensor:
        """The mean loss of a batch."""


class Classification(Task):
    label_table = "utt2label"
    metric = "accuracy"

    @property
    def num_outputs(self) -> int:
        return self.num_labels

    def forward(self, outputs: Tensor, labels: Tensor) -> Tensor:
        return cross_entropy(outputs.float(), labels)


TASKS: dict[str, type[Task]] = {"classification": Classification}
