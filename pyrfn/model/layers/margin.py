"""Margin losses, which train an embedding by classifying the training speakers."""

import math

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, normalize

# The least length that an embedding is divided by. A head that starts at zero, as CP-ResNet's does,
# would otherwise get a first gradient of 10¹², which Adam takes thousands of steps to forget.
SHORTEST = 0.1


class MarginSoftmax(nn.Module):
    """Cross-entropy over the logits s·cos θ, with a margin m against the true class.

    Its logit is s·(cos θ − m) in AM-Softmax, and with `angular`, s·cos(θ + m) in AAM-Softmax.
    """

    def __init__(
        self,
        size: int,
        classes: int,
        scale: float,
        margin: float,
        *,
        angular: bool = False,
        smoothing: float = 0,
    ) -> None:
        super().__init__()
        self.centres = nn.Parameter(nn.init.xavier_normal_(torch.empty(classes, size)))
        self.scale, self.margin, self.angular = scale, margin, angular
        self.smoothing = smoothing

    def forward(self, embeddings: Tensor, labels: Tensor) -> Tensor:
        # The scale would magnify bfloat16's rounding of a cosine thirtyfold.
        with torch.autocast(embeddings.device.type, enabled=False):
            directions = normalize(embeddings.to(self.centres.dtype), eps=SHORTEST)
            cosines = directions @ normalize(self.centres).T  # (N, classes)
            own = self._with_margin(cosines.gather(1, labels[:, None]))
            logits = self.scale * cosines.scatter(1, labels[:, None], own)
            return cross_entropy(logits, labels, label_smoothing=self.smoothing)

    def extra_repr(self) -> str:
        return f"scale={self.scale}, margin={self.margin}, angular={self.angular}"

    def _with_margin(self, cosines: Tensor) -> Tensor:
        margin = self.margin
        if not self.angular:
            return cosines - margin
        sines = (1 - cosines.square()).clamp(min=1e-12).sqrt()
        turned = cosines * math.cos(margin) - sines * math.sin(margin)
        # Past θ = π − m, cos(θ + m) would rise again.
        return turned.where(cosines > -math.cos(margin), cosines - margin * math.sin(margin))
