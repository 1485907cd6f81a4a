"""Class-balanced self-training (Zou et al., 2018): learn from the model's surest answers."""

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy
from tqdm import trange

from pyrfn.model.layers.specaugment import SpecAugment
from pyrfn.model.model import Model
from pyrfn.use.adapters.base import Adapter, Training, batch_size, probabilities

SHARES = (0.5, 0.65, 0.8)  # of each predicted class's examples, that each round learns from
STEPS, LEARNING_RATE, BATCH_SIZE = 15, 2e-4, 32  # the steps of one round
MASKED = 0.15  # of the bins and of the frames, at most


class SelfTraining(Adapter):
    def refusal(self, model: Model) -> str | None:
        return None

    def apply(self, model: Model, examples: Tensor, training: Training) -> str:
        optimiser = torch.optim.Adam(model.parameters(), LEARNING_RATE)
        bins, frames = examples.shape[2:]
        masks = SpecAugment(1, round(MASKED * bins), round(MASKED * frames))
        usual = examples.mean((0, 3), keepdim=True)  # what a mask leaves
        size = min(BATCH_SIZE, batch_size(examples))
        for step in trange(STEPS * len(SHARES), desc="self-training", delay=5, mininterval=2):
            if step % STEPS == 0:
                labels, weights = surest(probabilities(model, examples), SHARES[step // STEPS])
            rows = torch.multinomial(weights, size, replacement=True)
            masked = masks(examples[rows] - usual) + usual
            optimiser.zero_grad()
            cross_entropy(model.backbone(masked), labels[rows]).backward()
            optimiser.step()
        optimiser.zero_grad()
        return f"all weights, trained on the model's {weights.count_nonzero()} surest answers"


def surest(shares: Tensor, kept: float) -> tuple[Tensor, Tensor]:
    """Each example's predicted class, and weights that draw each class's surest equally often."""
    sureness, labels = shares.max(1)
    weights = torch.zeros_like(sureness)
    for label in labels.unique():
        own = labels == label
        chosen = own & (sureness >= sureness[own].quantile(1 - kept))
        weights[chosen] = 1 / chosen.sum()
    return labels, weights
