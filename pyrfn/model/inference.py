"""A trained network's outputs for utterances of any length."""

from collections import defaultdict, deque
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from itertools import islice

import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from pyrfn.data.datadir import DataDir
from pyrfn.data.extract import features_of
from pyrfn.errors import DIVERGED, UserError
from pyrfn.model.model import Model
from pyrfn.scoring.embeddings import Embeddings

VALUES_AT_ONCE = 2**19  # of features waiting for a batch; this bounds the memory
VALUES_AT_ONCE_ON_GPU = 2**22


def features_with_progress(
    model: Model, data: DataDir, ids: Collection[str] | None = None
) -> Iterable[tuple[str, Tensor]]:
    wanted = set(data.ids if ids is None else ids)
    features = features_of(data, model.frontend.config, wanted)
    return tqdm(features, f"running on {data.path.name}", len(wanted), mininterval=5, delay=5)


def outputs(
    model: Model,
    features: Iterable[tuple[str, Tensor]],
    network: Callable[[Tensor], Tensor] | None = None,
) -> Iterator[tuple[str, int, Tensor]]:
    """Each utterance's id, length in frames and output: the model's own, or that of `network`."""
    device = model.frontend.window.device
    limit = VALUES_AT_ONCE_ON_GPU if device.type == "cuda" else VALUES_AT_ONCE
    for keys, batch in _equal_length_batches(features, limit):
        with torch.no_grad():
            results = (network or model.from_features)(batch.to(device)).cpu()
        for key, result in zip(keys, results, strict=True):
            if not result.isfinite().all():
                raise UserError(f"{key}: the model's output is not finite; its {DIVERGED}")
            yield key, batch.shape[3], result


def logits_and_pooled(
    model: Model, features: Iterable[tuple[str, Tensor]]
) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    """Each utterance's id, logits and pooled embedding, in float64."""
    for key, _, joined in outputs(model, features, model.outputs_and_pooled):
        logits, pooled = np.split(joined.double().numpy(), [len(model.labels)])
        yield key, logits, pooled


def _equal_length_batches(
    features: Iterable[tuple[str, Tensor]], limit: int
) -> Iterator[tuple[Sequence[str], Tensor]]:
    """No padding, so an utterance's output does not depend on its neighbours."""
    waiting: dict[int, dict[str, Tensor]] = defaultdict(dict)
    values = 0

    def drain() -> Iterator[tuple[Sequence[str], Tensor]]:
        while waiting:
            _, group = waiting.popitem()
            yield list(group), torch.stack(list(group.values()))

    for key, one in features:
        waiting[one.shape[2]][key] = one
        values += one.numel()
        if values >= limit:
            yield from drain()
            values = 0
    yield from drain()


def embed(
    model: Model, data: DataDir, ids: Collection[str] | None = None
) -> tuple[Embeddings, list[int]]:
    """Of all utterances or of some, sorted by id, and the utterances' lengths in frames.

    A model that is scored by crops gives a matrix for each, and any other a vector.
    """
    found: dict[str, np.ndarray] = {}
    lengths = []
    for key, frames, output in embedding_outputs(model, features_with_progress(model, data, ids)):
        found[key] = output.numpy()
        lengths.append(frames)
    return Embeddings.of(sorted(found.items()), f"the embeddings of {data.path}"), lengths


def embedding_outputs(
    model: Model, features: Iterable[tuple[str, Tensor]]
) -> Iterator[tuple[str, int, Tensor]]:
    """Each utterance's id, length in frames and embedding."""
    return (_crop_outputs if model.config.scoring.backend == "crops" else outputs)(model, features)


def _crop_outputs(
    model: Model, features: Iterable[tuple[str, Tensor]]
) -> Iterator[tuple[str, int, Tensor]]:
    """(crops, size), from evenly spaced crops. A short utterance is repeated to fill one."""
    scoring, config = model.config.scoring, model.frontend.config
    window = config.frames(config.samples(scoring.crop_seconds))
    waiting: deque[tuple[str, int, Tensor]] = deque()

    def crops() -> Iterator[tuple[str, Tensor]]:
        for key, one in features:
            frames = one.shape[2]
            starts = torch.linspace(0, max(frames - window, 0), scoring.crops).long()
            distinct, crop_of = starts.unique(return_inverse=True)
            waiting.append((key, frames, crop_of))
            for start in distinct.tolist():
                crop = one[..., (start + torch.arange(window)) % frames]
                yield f"{key}, from frame {start}", crop

    results = (result for _, _, result in outputs(model, crops()))  # of one length, so in order
    for first in results:
        key, frames, crop_of = waiting.popleft()
        yield key, frames, torch.stack([first, *islice(results, int(crop_of[-1]))])[crop_of]
