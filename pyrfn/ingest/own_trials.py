"""The trials of a user's own speakers: the user's list, or else a generated one."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import chain, zip_longest
from pathlib import Path, PurePath

import numpy as np

from pyrfn.data.columns import Words
from pyrfn.data.keys import bare
from pyrfn.data.pipes import is_pipe
from pyrfn.data.tables import read_table
from pyrfn.data.trials import ENROLMENT_MAP, Trials
from pyrfn.errors import UserError, some_of
from pyrfn.files import digest
from pyrfn.ingest.left_out import LeftOut
from pyrfn.ingest.listing import Entry
from pyrfn.ingest.search import SUFFIXES, fold_path

MAX_MODELS, MAX_PROBES = 250, 10_000
MODELS_EACH = 10  # of a speaker


class OwnTrials:
    """A user's list, and any `enroll.map` beside it, with each name turned into an utterance id."""

    def __init__(self, paths: Sequence[Path], entries: Sequence[Entry]) -> None:
        if paths[1:]:
            raise UserError(f"{some_of(paths)}: are several trial lists; keep one")
        self.path = paths[0]
        trials = Trials.read(self.path)
        _ = trials.is_target  # refuses a list that lacks either kind
        beside = self.path.with_name(ENROLMENT_MAP)
        models = read_table(beside) if beside.exists() else {}
        self._index(entries)
        self.used: list[Entry] = []
        members = {model: self._ids(names.split(), beside) for model, names in models.items()}
        # A model that is also a file keeps that file's id, so that either enrolment can score it.
        is_file = [name for name in trials.enrol.names if name not in models or self._find(name)]
        ids = dict(zip(is_file, self._ids(is_file, self.path), strict=True))
        self.models = {ids.get(model, model): " ".join(own) for model, own in members.items()}
        enrol = _renamed(trials.enrol, [ids.get(name, name) for name in trials.enrol.names])
        test = _renamed(trials.test, self._ids(trials.test.names, self.path))
        self.trials = Trials(enrol, test, trials.labels)

    def check_tested(self, tested: Sequence[Entry], left_out: LeftOut) -> None:
        ids = {one.utterance.id for one in tested}
        if strays := [one.utterance.id for one in self.used if one.utterance.id not in ids]:
            raise UserError(
                f"{self.path}: tries {some_of(sorted(set(strays)))}, which the test set does not "
                "hold; move those speakers to the test set, or remove their trials"
            )
        left_out.add("test clips in no trial", ids - {one.utterance.id for one in self.used})

    def _index(self, entries: Sequence[Entry]) -> None:
        self._by_id = {one.utterance.id: one for one in entries}
        self._by_ending: dict[str, list[Entry]] = defaultdict(list)
        for one in entries:
            source = one.utterance.source
            parts = () if is_pipe(source) else PurePath(source).with_suffix("").parts
            endings = {"-".join(parts[-count:]) for count in range(1, len(parts) + 1)}
            for ending in {*map(fold_path, [*endings, bare(one.utterance.id)])}:
                self._by_ending[ending].append(one)

    def _find(self, name: str) -> Entry | None:
        """By its id, or by the end of its path. A file of the test set goes before any other."""
        if name in self._by_id:
            return self._by_id[name]
        path = PurePath(name.replace("\\", "/"))
        parts = (path.with_suffix("") if path.suffix.lower() in SUFFIXES else path).parts
        alike = self._by_ending.get(fold_path("-".join(parts))) or self._by_ending.get(
            fold_path(bare(name)), []
        )
        alike = [one for one in alike if one.split == "test"] or alike
        if alike[1:]:
            ids = some_of(one.utterance.id for one in alike)
            raise UserError(f"{self.path}: '{name}' could be {ids}; write more of its path")
        return alike[0] if alike else None

    def _ids(self, names: Sequence[str], path: Path) -> list[str]:
        found = [self._find(name) for name in names]
        if absent := [name for name, one in zip(names, found, strict=True) if not one]:
            raise UserError(
                f"{path}: {len(absent):,} of its names are not in the corpus: {some_of(absent)}; "
                f"name each by its id or its path, or list a model's files in {ENROLMENT_MAP}"
            )
        self.used += filter(None, found)
        return [one.utterance.id for one in found if one]


def generated_trials(train: Sequence[Entry], test: Sequence[Entry], left_out: LeftOut) -> Trials:
    """A few clips of each speaker, from seen domains, each against the clips of other groups."""
    seen, own = {one.domain for one in train}, defaultdict[str, list[Entry]](list)
    for one in sorted(test, key=lambda e: (e.domain not in seen, digest(e.utterance.id))):
        if one.domain in seen or not own[one.label]:
            own[one.label].append(one)
    in_turn = chain(*zip_longest(*(clips[:MODELS_EACH] for clips in own.values())))
    models = [*filter(None, in_turn)][:MAX_MODELS]
    probes = sorted(test, key=lambda one: digest(one.utterance.id))[:MAX_PROBES]

    def alike(trait: str) -> np.ndarray:
        """(models, probes)"""
        first, second = ([getattr(one, trait) or "" for one in side] for side in (models, probes))
        return np.equal.outer(first, second) & np.array([*map(bool, first)])[:, None]

    places = {one.utterance.id: at for at, one in enumerate(models)}
    ranks = np.array([places.get(one.utterance.id, len(models)) for one in probes])
    is_target, is_new = alike("label"), np.arange(len(models))[:, None] < ranks  # each pair once
    tried = is_new & ~(is_target & (alike("group") | alike("sound") | alike("name")))
    if (is_target & (across := tried & ~(is_target & alike("session")))).any():
        tried = across
    elif any(one.session for one in test):
        print("No test speaker has two sessions, so trials lie within one, and are optimistic")
    if not (tried & is_target).any():
        raise UserError("a test speaker needs two recordings, in different groups; give more")
    unused = {one.utterance.id for one in test} - {one.utterance.id for one in [*probes, *models]}
    left_out.add(f"test clips in no trial, past the limit of {MAX_PROBES:,}", unused)
    sides = (np.array([one.utterance.id for one in side], object) for side in (models, probes))
    enrol, probed = (
        Words.of(ids[at].tolist()) for ids, at in zip(sides, tried.nonzero(), strict=True)
    )
    return Trials(enrol, probed, is_target[tried])


def _renamed(column: Words, names: Sequence[str]) -> Words:
    renamed = Words.of(names)
    return Words(renamed.names, renamed.codes[column.codes])
