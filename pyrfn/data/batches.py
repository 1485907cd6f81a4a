"""Training examples, read from archives one batch at a time."""

import copy
import math
import statistics
from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from pyrfn.data.archives import read_entry
from pyrfn.data.audio import read_clips
from pyrfn.data.datadir import DataDir, domains_of
from pyrfn.data.extract import as_features
from pyrfn.data.store import Store
from pyrfn.errors import UserError

MAX_EXAMPLE_SECONDS = 60
FEWEST_EACH = 4  # examples of a domain in a batch that is drawn by domain
MAX_KEPT_SAMPLES = 2**25  # a set of up to 35 minutes at 16 kHz stays in memory once it is read


class Batch(NamedTuple):
    inputs: Tensor  # features (N, 1, bins, frames), or waveforms (N, samples) before the front end
    labels: Tensor  # (N,), or with a teacher (N, 1 + classes): the label, then its logits
    domains: Tensor  # (N,)
    share: float = 1.0  # of the whole batch, which several processes may divide
    speeds: Tensor | None = None  # (N,): at which of the set's speeds each is yet to be played

    def tensors(self) -> list[Tensor]:
        return [one for one in self if isinstance(one, Tensor)]

    def map(self, change: Callable[[Tensor], Tensor]) -> "Batch":
        return Batch._make(change(one) if isinstance(one, Tensor) else one for one in self)

    def to(self, device: torch.device) -> "Batch":
        return self.map(lambda tensor: tensor.to(device, non_blocking=True))


class BatchOrder(NamedTuple):
    """Decides a batch completely, so that it is the same whichever process reads it."""

    indices: list[int]
    seed: int
    share: float = 1.0


class TrainingSet(torch.utils.data.Dataset[Batch]):
    """Examples of one length: random crops of long utterances, and repeats of short ones.

    Attributes:
        labels, domains: the names, in the order of their indices in a `Batch`.
        samples, frames: an example's length, `crop_seconds` or else the median utterance's.

    `more_labels` are those that only augmentation gives. Each example is cut to be played at one
    of `speeds`, and with `speeds_are_labels` the label of the k-th is k × len(labels) higher.
    """

    def __init__(
        self,
        store: Store,
        ids: Sequence[str],
        label_table: str,
        crop_seconds: float | None,
        more_labels: Sequence[str] = (),
        speeds: Sequence[float] = (),
        speeds_are_labels: bool = False,
    ) -> None:
        store.require_current()
        self.store = store
        self.ids = list(ids)
        self.labels, self._label_indices = self._indexed(
            store.data.names_in(label_table), more_labels
        )
        self.domains, self._domain_indices = self._indexed(domains_of(store.data))
        self._entries = store.entries()
        original_first = sorted(speeds, key=lambda speed: speed != 1)
        self.speeds = [Fraction(speed).limit_denominator(100) for speed in original_first]
        self._speed_step = len(self.labels) * speeds_are_labels

        config, lengths = store.config, store.lengths()
        self._kept: dict[str, np.ndarray] = {}
        self.stays_in_memory = sum(lengths[key] for key in ids) <= MAX_KEPT_SAMPLES
        self._padded_samples = config.samples(config.pad_to_seconds)
        self.typical_samples = max(
            statistics.median_low(lengths[key] for key in ids), self._padded_samples
        )
        self._set_length(crop_seconds)

    def recut(self, crop_seconds: float | None) -> Self:
        """The same utterances as examples of another length, all at their own speed."""
        other = copy.copy(self)
        other.speeds = []
        other._set_length(crop_seconds)
        return other

    def _set_length(self, seconds: float | None) -> None:
        store, config = self.store, self.store.config
        self.samples = self.typical_samples if seconds is None else max(config.samples(seconds), 1)
        self.frames = config.frames(self.samples)
        if self.samples > config.samples(MAX_EXAMPLE_SECONDS):
            raise UserError(
                f"{store.data.path}: training examples may last at most {MAX_EXAMPLE_SECONDS} s; "
                "set augment.crop_seconds to less"
            )

    @property
    def seconds(self) -> float:
        return self.samples / self.store.config.sample_rate

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, request: BatchOrder) -> Batch:
        chance = np.random.default_rng(request.seed)
        if self.speeds:
            return self._for_speeds(request, chance)
        shape = (
            (self.samples,)
            if self.store.waveforms
            else (1, self.store.config.num_bins, self.frames)
        )
        inputs = torch.empty(len(request.indices), *shape)
        labels = self._label_indices[request.indices]
        for example, index in zip(inputs.numpy(), request.indices, strict=True):
            example[:] = self._example(self.ids[index], chance, shape[-1]).T
        return Batch(inputs, labels, self._domain_indices[request.indices], request.share)

    def shuffled(
        self,
        batch_size: int,
        chance: np.random.Generator,
        max_per_label: int | None = None,
        fewest: int = 2,
    ) -> list[BatchOrder]:
        """One epoch: every utterance once, or a random `max_per_label` of each label's.

        A last batch of under `fewest` joins the one before.
        """
        order = self._order(chance, max_per_label)
        starts = range(batch_size, len(order) - fewest + 1, batch_size)
        batches = np.split(order, list(starts))
        return [BatchOrder(batch.tolist(), int(chance.integers(2**63))) for batch in batches]

    def distinct(
        self, batch_size: int, chance: np.random.Generator, max_per_label: int | None = None
    ) -> list[BatchOrder]:
        """One epoch with no label twice in a batch, as in Chung et al.'s `voxceleb_trainer`.

        An utterance whose label the open batch already has sits this epoch out, as does an
        unfilled last batch. With fewer labels than `batch_size`, a batch has one of each.
        """
        size, labels = min(batch_size, len(self.labels)), self._label_indices.tolist()
        requests = []
        batch: dict[int, int] = {}
        for index in self._order(chance, max_per_label).tolist():
            batch.setdefault(labels[index], index)
            if len(batch) == size:
                requests.append(BatchOrder(list(batch.values()), int(chance.integers(2**63))))
                batch = {}
        return requests

    def sampled(self, batch_size: int, steps: int, chance: np.random.Generator) -> list[BatchOrder]:
        """Batches drawn with replacement."""
        batches = chance.integers(len(self), size=(steps, batch_size))
        return [BatchOrder(batch.tolist(), int(chance.integers(2**63))) for batch in batches]

    def balanced(
        self, batch_size: int, steps: int, chance: np.random.Generator, within_domains: bool = False
    ) -> list[BatchOrder]:
        """As `sampled`, with every label equally likely."""
        weights = self._weights(within_domains)
        batches = chance.choice(len(self), (steps, batch_size), p=weights / weights.sum())
        return [BatchOrder(batch.tolist(), int(chance.integers(2**63))) for batch in batches]

    def by_domain(
        self, batch_size: int, steps: int, chance: np.random.Generator, balanced: bool
    ) -> list[BatchOrder]:
        """Each batch has as many examples of each domain, or of as many as fit `FEWEST_EACH`."""
        domains = self._domain_indices.numpy()
        members = np.split(domains.argsort(kind="stable"), np.bincount(domains).cumsum()[:-1])
        weights = self._weights(within_domains=True) if balanced else np.ones(len(self))
        count = min(len(members), max(batch_size // FEWEST_EACH, 2))
        sizes, requests = np.bincount(np.arange(batch_size) % count), []
        for _ in range(steps):
            drawn = (members[n] for n in chance.permutation(len(members))[:count])
            parts = [
                chance.choice(own, size, p=weights[own] / weights[own].sum())
                for own, size in zip(drawn, sizes, strict=True)
            ]
            requests.append(BatchOrder(np.concatenate(parts).tolist(), int(chance.integers(2**63))))
        return requests

    def _weights(self, within_domains: bool) -> np.ndarray:
        """Every label weighs the same: in each domain as far as that can be, and then overall."""
        labels, domains = self._label_indices.numpy(), self._domain_indices.numpy()
        weights = np.ones(len(self))
        if within_domains:
            _, cells, sizes = np.unique(
                domains * len(self.labels) + labels, return_inverse=True, return_counts=True
            )
            weights = 1 / sizes[cells]
            weights *= (np.bincount(domains) / np.bincount(domains, weights))[domains]
        return weights / np.bincount(labels, weights)[labels]

    def label_counts(self) -> dict[str, int]:
        counts = self._label_indices.bincount().tolist()
        return {label: count for label, count in zip(self.labels, counts, strict=False) if count}

    def whole_features(self) -> Iterator[Tensor]:
        """Each training utterance's features, (1, 1, bins, frames), with no augmentation."""
        entries = Store(self.store.data, self.store.config).entries()
        for key in self.ids:
            yield as_features(read_entry(entries[key], entries.place(key)))[None]

    def clips(self, data_dir: str) -> dict[str, Tensor]:
        """The waveforms of a small data directory, named relative to `data/<corpus>`."""
        clips = read_clips(DataDir(self.store.data.path.parent / data_dir))
        rate = self.store.config.sample_rate
        return {key: torch.from_numpy(audio.resampled(rate)) for key, audio in clips.items()}

    def responses(self, data_dir: str) -> list[Tensor]:
        """As `clips`, for impulse responses: each at unit energy."""
        responses = self.clips(data_dir)
        if silent := [name for name, response in responses.items() if not response.any()]:
            raise UserError(f"the impulse response '{silent[0]}' is silent; remove it")
        return [response / response.norm() for response in responses.values()]

    def _order(self, chance: np.random.Generator, max_per_label: int | None) -> np.ndarray:
        order = chance.permutation(len(self))
        if max_per_label:
            labels = self._label_indices.numpy()[order]
            grouped = labels.argsort(kind="stable")
            ranks = np.arange(len(order)) - labels[grouped].searchsorted(labels[grouped])
            order = chance.permutation(order[grouped[ranks < max_per_label]])
        return order

    def _indexed(self, names: dict[str, str], more: Sequence[str] = ()) -> tuple[list[str], Tensor]:
        ordered = sorted({*more, *(names[key] for key in self.ids)})
        position = {name: index for index, name in enumerate(ordered)}
        return ordered, torch.tensor([position[names[key]] for key in self.ids])

    def _for_speeds(self, request: BatchOrder, chance: np.random.Generator) -> Batch:
        """Each waveform has the samples that fill an example at its speed, and then zeros."""
        lengths = [math.ceil(self.samples * speed) for speed in self.speeds]
        inputs, drawn = torch.zeros(len(request.indices), max(lengths)), []
        for example, index in zip(inputs.numpy(), request.indices, strict=True):
            drawn.append(int(chance.integers(len(lengths))))
            length = lengths[drawn[-1]]
            example[:length] = self._example(self.ids[index], chance, length)
        speeds = torch.tensor(drawn)
        labels = self._label_indices[request.indices] + speeds * self._speed_step
        return Batch(inputs, labels, self._domain_indices[request.indices], request.share, speeds)

    def _example(self, key: str, chance: np.random.Generator, length: int) -> np.ndarray:
        if (array := self._kept.get(key)) is None:
            array = read_entry(self._entries[key], self._entries.place(key))
            if self.stays_in_memory:
                self._kept[key] = array
        if self.store.waveforms and len(array) < self._padded_samples:
            array = np.pad(array, (0, self._padded_samples - len(array)))
        start = chance.integers(max(len(array) - length, 0) + 1)
        if len(array) < length:
            return np.resize(array, (length, *array.shape[1:]))  # repeats
        return array[start : start + length]
