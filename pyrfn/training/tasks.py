"""A task is a loss on the backbone's output. The training loop knows it only through `Task`."""

from abc import ABC, abstractmethod
from typing import ClassVar

from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from pyrfn.nn.margin import MarginSoftmax
from pyrfn.training.config import RunConfig


class Task(nn.Module, ABC):
    """Its parameters, such as a margin loss's class centres, are trained but not in the model."""

    label_noun: ClassVar[str]
    outputs_are_logits: ClassVar[bool]

    def __init__(self, config: RunConfig, num_labels: int) -> None:
        super().__init__()

    @staticmethod
    @abstractmethod
    def num_outputs(config: RunConfig, num_labels: int) -> int:
        """The size of the backbone's output: logits, or an embedding."""

    @abstractmethod
    def forward(self, outputs: Tensor, labels: Tensor) -> Tensor:
        """The mean loss of a batch."""


class Classification(Task):
    label_noun = "classes"
    outputs_are_logits = True

    @staticmethod
    def num_outputs(config: RunConfig, num_labels: int) -> int:
        return num_labels

    def forward(self, outputs: Tensor, labels: Tensor) -> Tensor:
        return cross_entropy(outputs.float(), labels)


class Verification(Task):
    label_noun = "speakers"
    outputs_are_logits = False

    def __init__(self, config: RunConfig, num_labels: int) -> None:
        super().__init__(config, num_labels)
        own = config.verification
        self.loss = MarginSoftmax(
            own.embedding_size, num_labels, own.scale, own.margin, angular=own.loss == "aam_softmax"
        )

    @staticmethod
    def num_outputs(config: RunConfig, num_labels: int) -> int:
        return config.verification.embedding_size

    def forward(self, outputs: Tensor, labels: Tensor) -> Tensor:
        return self.loss(outputs, labels)


TASKS: dict[str, type[Task]] = {"classification": Classification, "verification": Verification}
