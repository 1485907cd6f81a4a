"""All that is trained and checkpointed, as one module from a batch to its loss."""

from torch import Tensor, nn

from pyrfn.data.batches import Batch
from pyrfn.methods.base import Method
from pyrfn.training.model import Model
from pyrfn.training.validation import BestEpoch
from pyrfn.training.weights import WeightCopy


class Criterion(nn.Module):
    """A task's loss, in float32."""

    def __init__(self, loss: nn.Module) -> None:
        super().__init__()
        self.loss = loss

    def forward(self, outputs: Tensor, labels: Tensor) -> Tensor:
        return self.loss(outputs.float(), labels)


class Objective(nn.Module):
    def __init__(self, model: Model, task: Criterion) -> None:
        super().__init__()
        methods, config = model.methods.values(), model.config
        self.model = model
        self.task = task
        self.helpers = nn.ModuleList(helper for method in methods for helper in method.helpers())
        self.best = BestEpoch(model.backbone) if config.train.keep == "best" else None
        self.average = WeightCopy(self.with_loss()) if config.train.keep == "average" else None
        self.untuned = WeightCopy(model.backbone) if config.fine_tune.interpolation < 1 else None
        self._loss = next((method for method in methods if method.overrides("loss")), Method()).loss

    def forward(self, batch: Batch) -> Tensor:
        return self._loss(self.model.backbone, batch, self.task)

    def with_loss(self) -> nn.Module:
        """Fine-tuning goes on from the average, so that includes a margin loss's classifier."""
        return nn.ModuleList([self.model.backbone, self.task])
