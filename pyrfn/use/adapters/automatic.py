"""Judging an adaptation without labels, and the default that keeps the original when in doubt.

`benchmarks/adaptation_safety.py` shows the cases that the limits here were set on.
"""

import copy
import math
from collections.abc import Sequence

import torch
from torch import Tensor

from pyrfn.errors import DIVERGED, MissingTraining, UserError
from pyrfn.model.model import Model
from pyrfn.scoring.adaptation import FEWEST_EXAMPLES, Change, too_few
from pyrfn.use.adapters.base import Training, entropy, probabilities
from pyrfn.use.adapters.mixture import two_devices
from pyrfn.use.adapters.registry import ADAPTERS

SMALLEST_VARIETY = 0.85  # the effective number of predicted classes, as a share of all
CLEAR_INFORMATION = 0.75  # as a share of the most that answers can hold
FEWEST_MOVED = 0.1  # of the predictions; below it, there is about as much to lose as to gain
# The default takes the first of these that the network allows.
SMALLEST_EVIDENCE = {"batch_norm": 1, "spectrum": 2}  # in standard errors
MIXED = "the audio seems to mix devices; name them in utt2domain, to adapt to each apart"


def adapt_classifier(
    model: Model, names: Sequence[str], examples: Tensor, training: Training
) -> tuple[Model, Change]:
    """A copy with the named methods applied, whatever the doubts. With no names, a safe choice."""
    before = probabilities(model, examples)
    if not before.isfinite().all():
        raise UserError(f"the model's output is not finite; its {DIVERGED}")
    if names:
        adapted, outcome, _ = _attempt(model, names, examples, training, before)
        return adapted, outcome
    name = next((one for one in SMALLEST_EVIDENCE if not ADAPTERS[one].refusal(model)), None)
    objections = ["only self_training can change this network"]
    if name:
        try:
            adapted, outcome, objections = _attempt(model, [name], examples, training, before)
        except MissingTraining:
            objections = [f"{name} needs the training data, which --train can name"]
    return (model, Change([], [], objections, len(examples))) if objections else (adapted, outcome)


def _attempt(
    model: Model, names: Sequence[str], examples: Tensor, training: Training, before: Tensor
) -> tuple[Model, Change, list[str]]:
    """Also gives the reasons, if any, for which the default would not keep the result."""
    adapted = copy.deepcopy(model)
    changes = [ADAPTERS[name].apply(adapted, examples, training) for name in names]
    after, count = probabilities(adapted, examples), len(examples)
    moved = int((before.argmax(1) != after.argmax(1)).sum())
    outcome = Change(list(names), changes, [], count, moved)
    if count < FEWEST_EXAMPLES:
        return adapted, outcome._replace(doubts=[too_few(count)]), [too_few(count)]

    name, gains = names[0], entropy(before) - entropy(after)
    # Batch norm spreads even one class's clips over all classes, but leaves the answers unsure.
    # A strong shift does the opposite: it sends varied audio to few classes.
    is_varied = _variety(before) >= SMALLEST_VARIETY or _information(after) >= CLEAR_INFORMATION
    if is_varied or name == "spectrum":
        gains = gains + entropy(after.mean(0)) - entropy(before.mean(0))
    is_surer = _evidence(gains) >= SMALLEST_EVIDENCE.get(name, 1)
    if _variety(after) < SMALLEST_VARIETY or not (is_varied or is_surer):
        top = int(before.mean(0).argmax())
        doubt = (
            f"the model hears mostly '{model.labels[top]}' in this audio, and adapting would not "
            "make its answers both varied and sure. Either the audio holds only some of the "
            "classes, or the model cannot tell them apart on it"
        )
        return adapted, outcome._replace(doubts=[doubt]), [doubt]
    group = two_devices(model, examples, after)
    objections = []
    if moved < FEWEST_MOVED * count:
        objections = [f"{name} would move only {moved} of the predictions"]
    elif not is_surer:
        objections = [f"{name} would not make the predictions surer"]
    if group is not None:
        outcome = outcome._replace(doubts=[MIXED])
        if objections or min(_evidence(gains[group]), _evidence(gains[~group])) < 1:
            objections.append(MIXED)
    return adapted, outcome, objections


def _variety(shares: Tensor) -> float:
    return float(entropy(shares.mean(0)).exp() / shares.shape[1])


def _information(shares: Tensor) -> float:
    """From 0 to 1, which is reached when every answer is sure and all classes are as common."""
    return float(entropy(shares.mean(0)) - entropy(shares).mean()) / math.log(shares.shape[1])


def _evidence(gains: Tensor) -> float:
    """Their mean, in standard errors."""
    return float(gains.mean() * len(gains) ** 0.5 / torch.clamp(gains.std(), min=1e-9))
