"""The corpora `folder` and `kaldi`: a user's own recordings, checked, split and summarised."""

import math
import shutil
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import ClassVar

import numpy as np

from pyrfn.corpora.base import EACH, Corpus, Request
from pyrfn.corpora.common import CorpusInfo, prepared_options
from pyrfn.corpora.devices import response_files, write_spare_responses
from pyrfn.data.audio import MAX_SECONDS, duration
from pyrfn.data.balance import imbalance
from pyrfn.data.datadir import DataDir, Tables, Utterance, write_data_dir
from pyrfn.data.decoding import Decoder, Sound, fault_list
from pyrfn.data.pipes import is_pipe
from pyrfn.data.tables import write_table
from pyrfn.data.trials import ENROLMENT_MAP, TRIALS
from pyrfn.errors import UserError, some_of, warn
from pyrfn.ingest.derived import write_derived
from pyrfn.ingest.listing import Entry, Reading, list_folder, list_kaldi
from pyrfn.ingest.listing.times import NOT_TIMES
from pyrfn.ingest.own_trials import OwnTrials, generated_trials
from pyrfn.ingest.splitting import given_splits, split_entries

SETS = ("train", "validation", "test")
MOST_SHOWN = 30


class Folder(Corpus):
    script = "own"
    options: ClassVar[tuple[str, ...]] = ("unseen_domains", "columns", "path_pattern", "ir_dir")

    def prepare(self, source: Path, data: Path, request: Request) -> None:
        source, unseen = source.resolve(), request.text("unseen_domains")
        reading = Reading(
            request.recipe, request.text("columns"), request.text("path_pattern"), unseen
        )
        left_out, verifies = reading.left_out, reading.verifies
        entries = _listed(source, data, reading, isinstance(self, Kaldi))
        own_trials = OwnTrials(reading.trials, entries) if reading.trials else None
        if own_trials and not any(one.split for one in entries):
            tried = {one.label for one in own_trials.used}
            entries = [replace(e, split="test" if e.label in tried else "train") for e in entries]
        names = [] if unseen == EACH else domain_names(unseen, {one.domain for one in entries})
        given_splits(entries, names, verifies)  # refuses a wrong one before the audio is decoded

        decoder = Decoder(data)
        entries, sounds = _decoded(entries, decoder)
        entries = [replace(one, sound=sounds[one.utterance].fingerprint) for one in entries]
        kept = split_entries(entries, names, verifies, _earlier_splits(data, entries))
        dropped = {one.utterance.id for one in entries} - {one.utterance.id for one in kept}
        left_out.add("clips in unseen domains whose groups are not in the test set", dropped)
        sets = {name: own for name in SETS if (own := [one for one in kept if one.split == name])}
        trials = None
        if own_trials:
            own_trials.check_tested(sets["test"], left_out)
            trials = own_trials.trials
        elif verifies:
            trials = generated_trials(sets["train"], sets["test"], left_out)
        responses = response_files(request.path("ir_dir"), data / "generated")

        (data / "corpus.json").unlink(missing_ok=True)
        if "validation" not in sets:
            shutil.rmtree(data / "validation", ignore_errors=True)
        for name, members in sets.items():
            write_data_dir(data / name, _tables(members, verifies))
            print(_counts(data / name, members, "speaker" if verifies else "class"))
        if not verifies and (uneven := imbalance(Counter(one.label for one in sets["train"]))):
            warn(uneven)
        if trials:
            trials.write(data / "test" / TRIALS)
            origin = f", from {own_trials.path}" if own_trials else ""
            print(f"{len(trials):,} trials, {trials.is_target.sum():,} of them targets{origin}")
        if own_trials and own_trials.models:
            write_table(data / "test" / ENROLMENT_MAP, own_trials.models)
        else:
            (data / "test" / ENROLMENT_MAP).unlink(missing_ok=True)
        left_out.write(data)
        decoder.save()
        write_spare_responses(data, responses, used=[])
        lengths = [sounds[one.utterance].seconds for one in sets["train"]]
        write_derived(data, request.recipe, DataDir(data / "train"), lengths)
        CorpusInfo(f"the recordings of {source.name}").write(data)


class Kaldi(Folder):
    script = "own"
    options = ("unseen_domains", "ir_dir")


def _listed(source: Path, corpus_dir: Path, reading: Reading, kaldi: bool) -> list[Entry]:
    if source.is_relative_to(corpus_dir.resolve()):
        raise UserError(f"{source}: lies where the recipe writes; move it, or give a --work-dir")
    labels = "utt2spk" if reading.verifies else "utt2label"
    try:
        entries = list_kaldi(source, labels, reading) if kaldi else list_folder(source, reading)
    finally:
        reading.left_out.show()  # what is left out may be the cause of an error
    counts = Counter(one.utterance.id for one in entries)
    if repeated := [key for key, count in counts.items() if count > 1]:
        raise UserError(f"{source}: {some_of(repeated)} is in two splits; keep each in one")
    if {one.split for one in entries} == {"validation", "test"}:  # as in VoxCeleb and DCASE
        print("No training set is given, so the development set is trained on")
        return [one if one.split == "test" else replace(one, split="train") for one in entries]
    return entries


def domain_names(typed: str, known: set[str]) -> list[str]:
    names = [typed] if typed in known else typed.split("," if "," in typed else None)
    return [name.strip() for name in names]


def _decoded(entries: list[Entry], decoder: Decoder) -> tuple[list[Entry], dict[Utterance, Sound]]:
    """With long files cut up. Every file that cannot be read is named at once."""
    sounds, faults = decoder.decode(one.utterance for one in entries)
    whole, pieces = [], []
    for one in entries:
        fits = one.utterance in sounds and sounds[one.utterance].seconds <= MAX_SECONDS
        if not fits and (own := _pieces(one)):
            faults.pop(one.utterance, None)
            pieces += own
        else:
            whole.append(one)
    more, more_faults = decoder.decode(one.utterance for one in pieces)
    if faults := faults | more_faults:
        timed = any((one.start or one.end) and "segments:" not in one.place for one in faults)
        hint = f"\nThe list's times are read as seconds; {NOT_TIMES}" * timed
        raise UserError(fault_list(faults.values()) + hint)
    return whole + pieces, sounds | more


def _pieces(entry: Entry) -> list[Entry]:
    """A whole file past the limit on an utterance becomes several, in one group."""
    utterance, seconds = entry.utterance, 0.0
    if not (utterance.start or utterance.end or is_pipe(utterance.source)):
        with suppress(UserError):  # decoding has named the fault
            seconds = duration(Path(utterance.source))
    if seconds <= MAX_SECONDS:
        return []
    edges = np.linspace(0, seconds, math.ceil(2 * seconds / MAX_SECONDS) + 1).round(3).tolist()
    return [
        replace(
            entry,
            utterance=replace(utterance, id=f"{utterance.id}+part{n + 1}", start=start, end=end),
        )
        for n, (start, end) in enumerate(pairwise(edges))
    ]


def _earlier_splits(corpus_dir: Path, entries: Sequence[Entry]) -> dict[str, str]:
    """Where an earlier preparation put each utterance, known by its file or else by its id."""
    splits: dict[object, str] = {}
    trained: set[str] = set()
    unseen = prepared_options(corpus_dir).get("unseen_domains")
    for name in ("train", "test"):
        with suppress(UserError):  # there is none, or it was never finished
            data = DataDir(corpus_dir / name)
            domains = data.column("utt2domain")  # as written, even with a slip since mended
            known = set(domains.values())
            trained = trained or known
            # Clips of a domain that was held out were not drawn for the test set.
            held_out = known - trained if unseen is None else domain_names(unseen, known)
            for one in data.utterances:
                if domains[one.id] not in held_out:
                    splits[one.id] = splits[one.source, one.start] = name
    found = (
        (one.id, splits.get((one.source, one.start)) or splits.get(one.id))
        for one in (entry.utterance for entry in entries)
    )
    return {key: split for key, split in found if split}


def _tables(entries: Sequence[Entry], verifies: bool) -> Tables:
    utterances = {one.utterance.id: one.utterance for one in entries}
    tables: Tables = {"wav.scp": {key: one.source for key, one in utterances.items()}}
    if not all(one.is_whole for one in utterances.values()):
        recordings = {one.source: key for key, one in utterances.items()}
        tables["wav.scp"] = {key: source for source, key in recordings.items()}
        tables["segments"] = {
            key: f"{recordings[one.source]} {one.start} {one.end or -1}"
            + ("" if one.channel is None else f" {one.channel}")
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


def _counts(folder: Path, entries: Sequence[Entry], noun: str) -> str:
    lines = [f"{folder}: {len(entries):,} clips"]
    for name, key in [(noun, "label"), ("domain", "domain")]:
        counts = sorted(Counter(getattr(one, key) for one in entries).items())
        lines.append(f"by {name}: {some_of((f'{one} {n:,}' for one, n in counts), MOST_SHOWN)}")
    return "\n  ".join(lines)
