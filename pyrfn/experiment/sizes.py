"""How much a corpus's data directories hold, found quickly and without needing their audio."""

import math
from collections import Counter
from pathlib import Path

from pyrfn.config import RunConfig
from pyrfn.corpora.base import SetSize
from pyrfn.corpora.registry import corpora_of
from pyrfn.data.audio import duration
from pyrfn.data.datadir import Utterance, in_domains
from pyrfn.data.pipes import is_pipe
from pyrfn.data.trials import TRIALS
from pyrfn.errors import UserError
from pyrfn.experiment.plan import Plan
from pyrfn.tasks import task_of

SAMPLE = 100  # utterances whose length is read
UNKNOWN_SECONDS = 10  # of one that only running a pipe would tell
TRIAL_BYTES = 50  # of a line
GPU_BASE_MEGABYTES = 4000  # for CUDA itself, the libraries' workspaces, and a batch of tests
GPU_COPIES = 6  # of each value: gradients, a method's second pass, and a recorded step's own


class CorpusSizes:
    """From the prepared directories, or else from what the corpus declares of its whole."""

    def __init__(self, plan: Plan) -> None:
        options, self._data, self._info = plan.options, plan.data, plan.info
        corpus = next((c for c in corpora_of(options.recipe) if c.name == options.corpus), None)
        self.full, self.key = (corpus.size, corpus.key) if corpus else (None, options.corpus)
        self._speakers = {cell.train: cell.speakers for cell in plan.cells}
        self.are_known = bool(self._info or self.full)
        self._found: dict[str, SetSize] = {}

    def of(self, name: str) -> SetSize:
        if name not in self._found:
            self._found[name] = self._measure(name)
        return self._found[name]

    def typical_seconds(self, name: str) -> float:
        return self.of(name).seconds / self.of(name).utterances

    def trials(self, name: str) -> int:
        if (part := self._data.parts.get(name)) and part.trials is not None:
            return len(part.trials)
        if (path := self._data.path / name / TRIALS).exists():
            return path.stat().st_size // TRIAL_BYTES
        return (not self._info and self.full and self.full.trials) or 0

    def examples(self, config: RunConfig) -> int:
        """In one epoch."""
        chosen, max_per_label = config.data, config.train.max_per_label
        if chosen.train_dir not in self._data:
            return self.of(chosen.train_dir).utterances
        data = self._data[chosen.train_dir]
        labels = data.column(task_of(config).label_table)
        ids = in_domains(data, chosen.train_domains, chosen.held_out_domains)
        return sum(min(n, max_per_label or n) for n in Counter(labels[key] for key in ids).values())

    def _measure(self, name: str) -> SetSize:
        if self._info or not self.full:
            every = self._data[name].utterances
            lengths = [_seconds(one) for one in every[:: len(every) // SAMPLE + 1]]
            return SetSize(len(every), len(every) * sum(lengths) / len(lengths))
        sets, speakers = self.full.sets, self._speakers.get(name)
        if name not in sets and speakers and self.full.training_speakers:
            share = speakers / self.full.training_speakers
            return SetSize(round(share * sets["train"].utterances), share * sets["train"].seconds)
        return sets.get(name) or sets["test"]


def gpu_megabytes(plan: Plan) -> int:
    """A generous guess at what the largest run needs of a card, or 0 if there is no telling."""
    sizes, values = CorpusSizes(plan), []
    for cell in plan.cells:
        needs = cell.needs
        if cell.network.distillation.teachers or needs.classes:
            return 0
        for phase in (cell.network, cell.network.fine_tuning()):
            seconds = phase.augment.crop_seconds or sizes.typical_seconds(cell.train)
            values.append(needs.parameters + needs.activations * seconds * phase.train.batch_size)
    return GPU_BASE_MEGABYTES + math.ceil(GPU_COPIES * 4 * max(values) / 2**20)


def _seconds(utterance: Utterance) -> float:
    if utterance.end:
        return utterance.end - utterance.start
    try:
        return UNKNOWN_SECONDS if is_pipe(utterance.source) else duration(Path(utterance.source))
    except UserError:  # stage 2 names the fault
        return UNKNOWN_SECONDS
