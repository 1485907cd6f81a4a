"""A bounded sample of unlabelled audio, cut into examples of the length that a model trained on."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from pyrfn.data.audio import read_utterances
from pyrfn.data.datadir import ONLY_DOMAIN, Utterance
from pyrfn.data.ledger import Hearing
from pyrfn.data.marks import Span
from pyrfn.data.speech import as_heard
from pyrfn.errors import UserError, some_of, warn
from pyrfn.files import digest
from pyrfn.model.model import Model

MINUTES, MAX_MINUTES = 10.0, 30.0  # that are read by default, and at most
FEWEST_SECONDS_OF_A_FILE = 30
MAX_CLIPS = 2000
SILENT_RANGE = 1e-4  # from the lowest sample to the highest: three steps of 16-bit audio
FILES_AT_ONCE = 16


class Clips:
    """The features of distinct clips that are not silent, each named by its audio's fingerprint.

    Of more audio than `minutes`, a fixed random choice of files is read, each from its start.
    """

    def __init__(
        self, model: Model, utterances: Sequence[Utterance], source: str, minutes: float
    ) -> None:
        self._frontend, self._utterances, self._source = model.frontend, utterances, source
        self._wanted = 60 * minutes
        self.digests: set[str] = set()  # these grow as the clips are read
        self.used: list[Utterance] = []
        self.seconds = 0.0
        self.silent: list[str] = []

    def __iter__(self) -> Iterator[tuple[str, Tensor]]:
        frontend, utterances = self._frontend, self._utterances
        longest = max(self._wanted / len(utterances), min(FEWEST_SECONDS_OF_A_FILE, self._wanted))
        decoded = (two for part in _shuffled(utterances) for two in read_utterances(part, longest))
        for one, audio in tqdm(decoded, "reading audio", len(utterances), delay=5, mininterval=2):
            if np.ptp(audio.samples) < SILENT_RANGE:
                self.silent.append(one.id)
            elif (fingerprint := audio.digest()) not in self.digests:  # a copy is no more evidence
                self.digests.add(fingerprint)
                self.used.append(one)
                self.seconds += len(audio.samples) / audio.rate
                samples = torch.from_numpy(as_heard(audio, frontend.config))
                yield fingerprint, frontend(samples[None].to(frontend.window.device))[0]
            if self.seconds >= self._wanted or len(self.digests) == MAX_CLIPS:
                break
        if not self.digests:
            raise UserError(f"{self._source}: holds only silence; check the recording")

    def hearing(self, domains: Mapping[str, str]) -> Hearing:
        """For the ledger. A recording counts as a whole, even if only its start was read."""
        names = tuple(sorted({domains.get(one.id, ONLY_DOMAIN) for one in self.used}))
        spans = frozenset(str(Span.of(one)) for one in self.used)
        return Hearing("adaptation", names, frozenset(self.digests), spans)

    def warn_of_silence(self) -> None:
        warn(f"left out for being silent: {some_of(self.silent)}" if self.silent else None)


def examples_of(clips: Clips, frames: int) -> Tensor:
    """(N, 1, bins, frames), in an order that depends on the sound alone and not on its names."""
    cuts = {key: windows(features, frames) for key, features in clips}
    examples = torch.cat([cuts[key] for key in sorted(cuts)])
    return examples[torch.randperm(len(examples), generator=torch.Generator().manual_seed(0))]


def _shuffled(utterances: Sequence[Utterance]) -> Iterator[list[Utterance]]:
    """In small groups, since the reader sorts what it is given by file."""
    ordered = sorted(utterances, key=lambda one: digest(one.id))
    return (ordered[n : n + FILES_AT_ONCE] for n in range(0, len(ordered), FILES_AT_ONCE))


def windows(features: Tensor, length: int) -> Tensor:
    """Evenly spaced windows of (1, bins, frames). A short utterance is repeated to fill one."""
    frames = features.shape[2]
    starts = torch.linspace(0, max(frames - length, 0), max(round(frames / length), 1)).long()
    return torch.stack([features[..., (s + torch.arange(length)) % frames] for s in starts])
