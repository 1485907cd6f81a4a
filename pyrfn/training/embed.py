"""A trained network's embeddings of a data directory."""

from collections.abc import Collection, Iterable, Iterator

import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from pyrfn.data.datadir import DataDir
from pyrfn.data.extract import features_of
from pyrfn.scoring.embeddings import Embeddings
from pyrfn.training.evaluate import outputs
from pyrfn.training.model import Model


def embed(
    model: Model, data: DataDir, ids: Collection[str] | None = None
) -> tuple[Embeddings, list[int]]:
    """Of all utterances or of some, sorted by id, and the utterances' lengths in frames.

    A model that is scored by crops gives a matrix for each, and any other a vector.
    """
    wanted = set(data.ids if ids is None else ids)
    features = (one for one in features_of(data, model.frontend.config) if one[0] in wanted)
    progress = tqdm(features, f"embedding {data.path.name}", len(wanted), mininterval=5, delay=5)
    found: dict[str, np.ndarray] = {}
    lengths = []
    for key, frames, output in embedding_outputs(model, progress):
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
    for key, one in features:
        frames = one.shape[2]
        starts = torch.linspace(0, max(frames - window, 0), scoring.crops).long()
        distinct, crop_of = starts.unique(return_inverse=True)
        crops = torch.stack([one[..., (s + torch.arange(window)) % frames] for s in distinct])
        with torch.no_grad():
            results = model.from_features(crops.to(model.frontend.window.device)).cpu()
        yield key, frames, results[crop_of]
