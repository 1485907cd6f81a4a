"""The loss of a student network (Hinton et al., 2015)."""

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

NO_LABEL = -1


def with_teacher(labels: Tensor, logits: Tensor) -> Tensor:
    """(N, 1 + classes). As one tensor, both follow a method that reorders a batch's labels."""
    return torch.cat([labels[:, None].float(), logits.float()], 1)


class DistillationLoss(nn.Module):
    """(1 − w)·cross-entropy + w·T²·KL(teacher ‖ student), with both softened by T in the second.

    An example with `NO_LABEL` has the second term alone.
    """

    def __init__(self, weight: float, temperature: float, smoothing: float = 0) -> None:
        super().__init__()
        self.weight, self.temperature, self.smoothing = weight, temperature, smoothing

    def forward(self, logits: Tensor, targets: Tensor) -> Tensor:
        labels = targets[:, 0].long()
        hard = cross_entropy(
            logits, labels.clamp(min=0), reduction="none", label_smoothing=self.smoothing
        )
        theirs, ours = ((x / self.temperature).log_softmax(1) for x in (targets[:, 1:], logits))
        soft = self.temperature**2 * (theirs.exp() * (theirs - ours)).sum(1)
        return ((1 - self.weight) * hard * (labels != NO_LABEL) + self.weight * soft).mean()
