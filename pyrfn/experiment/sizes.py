"""How much a corpus's data directories hold, found quickly and without needing their audio."""

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING

from pyrfn.corpora.base import SetSize
from pyrfn.corpora.common import CorpusInfo
from pyrfn.corpora.registry import corpora_of
from pyrfn.corpora.speech_commands import speaker_subset
from pyrfn.data.audio import duration
from pyrfn.data.datadir import DataDir, Utterance, in_domains
from pyrfn.data.pipes import is_pipe
from pyrfn.data.trials import TRIALS
from pyrfn.errors import UserError

if TYPE_CHECKING:
    from pyrfn.config import DataConfig

SAMPLE = 100  # utterances whose length is read
UNKNOWN_SECONDS = 10  # of one that only running a pipe would tell
TRIAL_BYTES = 50  # of a line


class CorpusSizes:
    """From the prepared directories, or else from what the corpus declares of its whole."""

    def __init__(self, corpus_dir: Path, recipe: str) -> None:
        self._folder, self._info = corpus_dir, CorpusInfo.read(corpus_dir)
        corpus = next((one for one in corpora_of(recipe) if one.name == corpus_dir.name), None)
        self.full, self.key = (corpus.size, corpus.key) if corpus else (None, corpus_dir.name)
        self.are_known = bool(self._info or self.full)
        self._found: dict[str, SetSize] = {}

    def of(self, name: str) -> SetSize:
        if name not in self._found:
            self._found[name] = self._measure(name)
        return self._found[name]

    def typical_seconds(self, name: str) -> float:
        return self.of(name).seconds / self.of(name).utterances

    def trials(self, name: str) -> int:
        if (path := self._folder / name / TRIALS).exists():
            return path.stat().st_size // TRIAL_BYTES
        return (not self._info and self.full and self.full.trials) or 0

    def examples(self, chosen: "DataConfig", max_per_label: int | None, label_table: str) -> int:
        """In one epoch."""
        if not (self._folder / chosen.train_dir).is_dir():
            return self.of(chosen.train_dir).utterances
        data = DataDir(self._folder / chosen.train_dir)
        labels, ids = (
            data.column(label_table),
            in_domains(data, chosen.train_domains, chosen.held_out_domains),
        )
        return sum(min(n, max_per_label or n) for n in Counter(labels[key] for key in ids).values())

    def _measure(self, name: str) -> SetSize:
        speakers = name.removeprefix("train_spk")
        if self._info and speakers.isdecimal() and not (self._folder / name).is_dir():
            count = len(speaker_subset(self._folder, int(speakers)))
            return SetSize(count, count * self.typical_seconds("train"))
        if self._info or not self.full:
            every = DataDir(self._folder / name).utterances
            lengths = [_seconds(one) for one in every[:: len(every) // SAMPLE + 1]]
            return SetSize(len(every), len(every) * sum(lengths) / len(lengths))
        sets = self.full.sets
        if name not in sets and speakers.isdecimal() and self.full.training_speakers:
            share = int(speakers) / self.full.training_speakers
            return SetSize(round(share * sets["train"].utterances), share * sets["train"].seconds)
        return sets.get(name) or sets["test"]


def _seconds(utterance: Utterance) -> float:
    if utterance.end:
        return utterance.end - utterance.start
    try:
        return UNKNOWN_SECONDS if is_pipe(utterance.source) else duration(Path(utterance.source))
    except UserError:  # stage 2 names the fault
        return UNKNOWN_SECONDS
