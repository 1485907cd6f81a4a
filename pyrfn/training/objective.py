"""All that is trained and checkpointed, as one module from a batch to its loss."""

from torch import Tensor, nn

from pyrfn.data.batches import Batch
from pyrfn.data.negatives import HardStarts
from pyrfn.model.methods.base import Method
from pyrfn.model.model import Model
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
        self.average = WeightCopy(self._with_loss()) if config.train.keep == "average" else None
        self.untuned = WeightCopy(model.backbone) if config.fine_tune.interpolation < 1 else None
        if config.augment.negatives.hard_share:
            self.hard = HardStarts()
        self._loss = next((method for method in methods if method.overrides("loss")), Method()).loss

    def forward(self, batch: Batch) -> Tensor:
        return self._loss(self.model.backbone, batch, self.task)

    def add_to_average(self, epoch: int, epochs: int) -> None:
        """After an epoch, counted from 1, of a first phase that has so many."""
        averaged = max(round(self.model.config.train.average_fraction * epochs), 1)
        if self.average and 1 <= (count := epoch - (epochs - averaged)) <= averaged:
            self.average.take(self._with_loss(), 1 / count)

    def end_first_phase(self) -> None:
        """Go on from the weights that it keeps."""
        if self.best:
            self.best.restore(self.model.backbone)
        if self.average:
            self.average.give(self._with_loss())
        if self.untuned:
            self.untuned.take(self.model.backbone)

    def end_fine_tuning(self) -> None:
        backbone = self.model.backbone
        if self.best:
            self.best.restore(backbone)
        if self.untuned:
            self.untuned.take(backbone, self.model.config.fine_tune.interpolation)
            self.untuned.give(backbone)

    def _with_loss(self) -> nn.Module:
        """Fine-tuning goes on from the average, so that includes a margin loss's classifier."""
        return nn.ModuleList([self.model.backbone, self.task])
