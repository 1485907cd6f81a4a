"""The corpora `folder` and `kaldi`: a user's own recordings, checked, split and summarised."""

import math
import shutil
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np
import soundfile
from tqdm import tqdm

from pyrfn.corpora.base import Corpus, Request
from pyrfn.corpora.common import CorpusInfo
from pyrfn.corpora.derived import write_derived
from pyrfn.corpora.devices import response_files, write_spare_responses
from pyrfn.corpora.listing import Entry, list_folder, list_kaldi
from pyrfn.corpora.splitting import split_entries
from pyrfn.data.audio import MAX_SECONDS, read_utterances
from pyrfn.data.columns import Words
from pyrfn.data.datadir import Tables, write_data_dir
from pyrfn.data.trials import ENROLMENT_MAP, TRIALS, Trials
from pyrfn.errors import UserError, some_of
from pyrfn.files import digest, write_file

MAX_CLIPS = 2_000_000
MAX_MODELS, MAX_PROBES = 250, 10_000
MOST_SHOWN = 30


class Folder(Corpus):
    options = ("unseen_domains", "ir_dir")

    def prepare(self, source: Path, data: Path, request: Request) -> None:
        prepare(
            source, data, request.recipe, request.text("unseen_domains"), request.path("ir_dir")
        )


class Kaldi(Corpus):
    options = ("unseen_domains", "ir_dir")

    def prepare(self, source: Path, data: Path, request: Request) -> None:
        prepare(
            source,
            data,
            request.recipe,
            request.text("unseen_domains"),
            request.path("ir_dir"),
            kaldi=True,
        )


def prepare(
    source: Path,
    corpus_dir: Path,
    task: str,
    unseen: str = "",
    ir_dir: Path | None = None,
    *,
    kaldi: bool = False,
) -> None:
    """`unseen` names domains, with blanks or else with commas between."""
    source, verifies = source.resolve(), task == "sv"
    if source.is_relative_to(corpus_dir.resolve()):
        raise UserError(f"{source}: lies where the recipe writes; move it, or give a --work-dir")
    entries = (
        list_kaldi(source, "utt2spk" if verifies else "utt2label") if kaldi else list_folder(source)
    )
    if len(entries) > MAX_CLIPS:
        raise UserError(f"{source}: past the limit of {MAX_CLIPS:,} recordings")
    if repeated := [
        key for key, n in Counter(one.utterance.id for one in entries).items() if n > 1
    ]:
        raise UserError(f"{source}: {some_of(repeated)} is in two splits; keep each in one")
    known = {one.domain for one in entries}
    names = [unseen] if unseen in known else unseen.split("," if "," in unseen else None)
    listed = len(entries)
    entries = split_entries(entries, [name.strip() for name in names], by_label=verifies)
    dropped = listed - len(entries)
    entries = [piece for one in entries for piece in _pieces(one)]
    seconds = _read_all(entries)
    sets = {
        s: own
        for s in ("train", "validation", "test")
        if (own := [e for e in entries if e.split == s])
    }
    own_list = source / "test" / TRIALS if kaldi else None
    trials = _trials(sets, own_list) if verifies else None
    responses = response_files(ir_dir, corpus_dir / "generated")

    (corpus_dir / "corpus.json").unlink(missing_ok=True)
    shutil.rmtree(corpus_dir / "validation", ignore_errors=True)
    for name, members in sets.items():
        write_data_dir(corpus_dir / name, _tables(members, verifies))
        print(_counts(corpus_dir / name, members, "speaker" if verifies else "class"))
    if dropped:
        print(
            f"Left out: {dropped:,} clips in unseen domains, whose groups are not in the test set"
        )
    if trials:
        trials.write(corpus_dir / "test" / TRIALS)
        print(f"{len(trials):,} trials, {trials.is_target.sum():,} of them targets")
        (corpus_dir / "test" / ENROLMENT_MAP).unlink(missing_ok=True)
        if own_list and (enrolments := own_list.with_name(ENROLMENT_MAP)).exists():
            write_file(corpus_dir / "test" / ENROLMENT_MAP, enrolments.read_bytes())
    write_spare_responses(corpus_dir, responses, used=[])
    write_derived(corpus_dir, task, [seconds[one.utterance.id] for one in sets["train"]])
    CorpusInfo(f"the recordings of {source.name}").write(corpus_dir)


def _pieces(entry: Entry) -> list[Entry]:
    """A whole file past the limit on an utterance becomes several, in one group."""
    utterance = entry.utterance
    try:
        seconds = (
            0 if utterance.start or utterance.end else soundfile.info(utterance.source).duration
        )
    except soundfile.LibsndfileError:
        return [entry]  # a pipe, or a fault that reading it will name
    if seconds <= MAX_SECONDS:
        return [entry]
    edges = np.linspace(0, seconds, math.ceil(2 * seconds / MAX_SECONDS) + 1).round(3).tolist()
    return [
        replace(
            entry,
            utterance=replace(utterance, id=f"{utterance.id}+part{n + 1}", start=start, end=end),
        )
        for n, (start, end) in enumerate(pairwise(edges))
    ]


def _read_all(entries: Sequence[Entry]) -> dict[str, float]:
    """Each one's seconds. Every file that cannot be read is named at once."""
    by_source = defaultdict(list)
    for one in entries:
        by_source[one.utterance.source].append(one.utterance)
    seconds, faults = {}, []
    for utterances in tqdm(by_source.values(), "checking the audio", delay=3, mininterval=2):
        try:
            for utterance, audio in read_utterances(utterances):
                seconds[utterance.id] = len(audio.samples) / audio.rate
        except UserError as error:
            faults.append(str(error))
    if faults:
        raise UserError("\n  ".join([f"{len(faults):,} of the files cannot be read:", *faults]))
    return seconds


def _tables(entries: Sequence[Entry], verifies: bool) -> Tables:
    utterances = {one.utterance.id: one.utterance for one in entries}
    tables: Tables = {"wav.scp": {key: one.source for key, one in utterances.items()}}
    if any(one.start or one.end for one in utterances.values()):
        recordings = {one.source: key for key, one in utterances.items()}
        tables["wav.scp"] = {key: source for source, key in recordings.items()}
        tables["segments"] = {
            key: f"{recordings[one.source]} {one.start} {one.end or -1}"
            for key, one in utterances.items()
        }
    for one in entries:
        speaker = "_".join(one.label.split()) if verifies else one.speaker or one.utterance.id
        values = {
            "utt2spk": speaker,
            "utt2label": one.label,
            "utt2domain": one.domain,
            "utt2uniq": one.group,
        }
        for name, value in values.items():
            tables.setdefault(name, {})[one.utterance.id] = value
    return tables


def _trials(sets: dict[str, list[Entry]], own_list: Path | None) -> Trials:
    """The user's list; or one clip of each speaker, from a seen domain, against the rest."""
    if own_list and own_list.exists():
        return Trials.read(own_list)
    seen, models = {one.domain for one in sets["train"]}, dict[str, Entry]()
    for one in sorted(sets["test"], key=lambda e: (e.domain not in seen, digest(e.utterance.id))):
        if len(models) < MAX_MODELS:
            models.setdefault(one.label, one)
    enrolled = {(one.label, one.group) for one in models.values()}
    others = (one for one in sets["test"] if (one.label, one.group) not in enrolled)
    probes = sorted(others, key=lambda one: digest(one.utterance.id))[:MAX_PROBES]
    is_target = (
        np.equal.outer(list(models), [one.label for one in probes]) if probes else np.zeros(0, bool)
    )
    if not is_target.any():
        raise UserError("a test speaker needs two recordings, in different groups; give more")
    enrol, test = (Words.of([e.utterance.id for e in side]) for side in (models.values(), probes))
    rows, columns = np.indices(is_target.shape).reshape(2, -1)
    return Trials(
        Words(enrol.names, enrol.codes[rows]),
        Words(test.names, test.codes[columns]),
        is_target.ravel(),
    )


def _counts(folder: Path, entries: Sequence[Entry], noun: str) -> str:
    lines = [f"{folder}: {len(entries):,} clips"]
    for name, key in [(noun, "label"), ("domain", "domain")]:
        counts = sorted(Counter(getattr(one, key) for one in entries).items())
        lines.append(f"by {name}: {some_of((f'{one} {n:,}' for one, n in counts), MOST_SHOWN)}")
    return "\n  ".join(lines)
