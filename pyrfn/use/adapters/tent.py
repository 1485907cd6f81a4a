"""TENT (Wang et al., 2021): batch norm's scales and shifts learn to make predictions surer."""

import copy

import torch
from torch import Tensor
from tqdm import trange

from pyrfn.model.model import Model
from pyrfn.use.adapters.base import Adapter, Training, batch_norms, batch_size, entropy
from pyrfn.use.adapters.batch_norm import reestimate

STEPS, LEARNING_RATE = 30, 1e-3


class Tent(Adapter):
    def refusal(self, model: Model) -> str | None:
        has_scales = any(norm.affine for norm in batch_norms(model))
        return None if has_scales else f"{model.config.backbone} has no batch norm"

    def apply(self, model: Model, examples: Tensor, training: Training) -> str:
        learner = copy.deepcopy(model).requires_grad_(False)
        for norm in batch_norms(learner):  # dropout and MixStyle stay off
            norm.train().requires_grad_()
        learned = [one for one in learner.parameters() if one.requires_grad]
        optimiser = torch.optim.Adam(learned, LEARNING_RATE)
        for _ in trange(STEPS, desc="tent", delay=5, mininterval=2):
            batch = examples[torch.randperm(len(examples))[: batch_size(examples)]]
            optimiser.zero_grad()
            entropy(learner.backbone(batch).softmax(1)).mean().backward()
            optimiser.step()
        # The original goes on using each batch's statistics. A saved model needs fixed ones.
        model.load_state_dict(dict(learner.named_parameters()), strict=False)
        reestimate(model, examples)
        return f"the scales, shifts and statistics of {len(batch_norms(model))} batch norms"
