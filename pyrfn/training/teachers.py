"""Distillation: the frozen runs that a student learns from, and its batches with their answers."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import pad
from torchaudio.functional import resample

from pyrfn.data.batches import Batch, BatchOrder, TrainingSet
from pyrfn.errors import UserError, some_of
from pyrfn.model.inference import features_with_progress, outputs
from pyrfn.model.layers.distillation import NO_LABEL, with_teacher
from pyrfn.model.model import Model


def load_teacher(run_dir: str, labels: Sequence[str]) -> Model:
    """Its own classes are imported, since the settings that name it have been checked for them."""
    model = Model.load(Path(run_dir), trust_code=True)
    if model.outputs != "logits":
        raise UserError(f"{run_dir}: is trained for {model.config.task}; a teacher is a classifier")
    if absent := [label for label in labels if label not in model.labels]:
        raise UserError(
            f"{run_dir}: has no class {some_of(absent)}; train the teacher on the student's classes"
        )
    return model


class Teachers(nn.Module):
    """The mean of their logits, for the student's classes and in its order."""

    def __init__(self, run_dirs: Sequence[str], labels: Sequence[str]) -> None:
        super().__init__()
        self.models = [load_teacher(one, labels) for one in run_dirs]
        self._registered = nn.ModuleList(self.models)  # so that they move to the device
        self._columns = [[model.labels.index(label) for label in labels] for model in self.models]

    @torch.no_grad()
    def targets(self, waveforms: Tensor, rate: int, labels: Tensor) -> Tensor:
        """For a batch of (N, samples), as the loss takes them."""
        logits = [
            model(resample(waveforms, rate, model.frontend.config.sample_rate))[:, columns]
            for model, columns in zip(self.models, self._columns, strict=True)
        ]
        return with_teacher(labels, torch.stack(logits).mean(0))

    def logits_of(self, data: TrainingSet) -> Tensor:
        """(utterances, classes), for each one whole and unchanged."""
        logits = []
        for model, columns in zip(self.models, self._columns, strict=True):
            features = features_with_progress(model, data.store.data, data.ids)
            model.cache_outputs()
            with model.sharing_outputs(data.store.data):
                found = {key: output for key, _, output in outputs(model, features)}
            logits.append(torch.stack([found[key] for key in data.ids])[:, columns])
        return torch.stack(logits).mean(0)


class Lessons(torch.utils.data.Dataset[Batch]):
    """The requested examples, and `ratio` times as many unlabelled ones.

    Args:
        stored: the teachers' logits for each set. Without them, the teachers hear each batch.
    """

    def __init__(self, sets: Sequence[TrainingSet], ratio: float, stored: Sequence[Tensor]) -> None:
        self.sets, self.ratio, self.stored = sets, ratio, stored

    def __getitem__(self, request: BatchOrder) -> Batch:
        chance = np.random.default_rng([request.seed, 1])
        count = max(round(self.ratio * len(request.indices)), 1)
        requests = [request, *(data.sampled(count, 1, chance)[0] for data in self.sets[1:])]
        batches = [data[one] for data, one in zip(self.sets, requests, strict=True)]
        inputs, labels, domains, _, speeds = batches[0]
        for unlabelled in (batch.inputs for batch in batches[1:]):
            # They keep their own speed, the first, and so need fewer samples.
            inputs = torch.cat(
                [inputs, pad(unlabelled, (0, inputs.shape[-1] - unlabelled.shape[-1]))]
            )
            labels, domains = pad(labels, (0, count), value=NO_LABEL), pad(domains, (0, count))
            speeds = None if speeds is None else pad(speeds, (0, count))
        if self.stored:
            logits = [own[one.indices] for own, one in zip(self.stored, requests, strict=True)]
            labels = with_teacher(labels, torch.cat(logits))
        return Batch(inputs, labels, domains, request.share, speeds)
