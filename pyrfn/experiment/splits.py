"""Data directories that are cut from the training set, to judge a model without the test set."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import NamedTuple

from pyrfn.config import AUTO, DataConfig, RunConfig
from pyrfn.data.datadir import (
    DataDir,
    Tables,
    domains_of,
    in_domains,
    is_dummy,
    restrict,
    write_data_dir,
)
from pyrfn.data.tables import write_table
from pyrfn.data.trials import ENROLMENT_MAP, TRIALS, all_pairs
from pyrfn.data.units import units_of
from pyrfn.errors import UserError, some_of
from pyrfn.files import digest

SHARE, MOST_HELD = 0.2, 5000  # of the training utterances
MAX_FOLDS = 6
MAX_MODELS = 250


class Fold(NamedTuple):
    left_out: list[str]
    fit: str  # the names of its two data directories
    out: str


def with_validation(config: RunConfig, corpus_dir: Path) -> DataConfig:
    """The data settings, with a validation set that has nothing of the domains held out."""
    data, name = config.data, config.data.validation or AUTO
    if name == AUTO:
        name = "validation"
        if data.train_dir == name or not (corpus_dir / name).is_dir():
            name, fit = f"{data.train_dir}_validation", f"{data.train_dir}_fit"
            source = DataDir(corpus_dir / data.train_dir)
            held = _held_units(config, source)
            _write(config, source, set(source.ids) - held, corpus_dir / fit)
            _write(config, source, held, corpus_dir / name, probes=held)
            data = data.model_copy(update={"train": fit, "num_speakers": None})
    if name == data.test and name != "validation":
        raise UserError(f"data.validation: {name} is the test set; name another, or give {AUTO}")

    source = DataDir(corpus_dir / name)
    domains = domains_of(source)
    barred = set(data.held_out_domains)
    if data.train_domains:
        barred |= set(domains.values()).difference(data.train_domains)
    ids = [key for key in source.ids if domains[key] not in barred]
    if ids != source.ids or (config.verifies and not (source.path / TRIALS).exists()):
        name += f"_{_tag(data)}"
        _write(config, source, ids, corpus_dir / name, probes=set(ids))
    return data.model_copy(update={"validation": name})


def domain_folds(config: RunConfig, corpus_dir: Path, *, tuning: bool) -> list[Fold]:
    """Deal the training domains into folds, and write each one's two data directories.

    --choose-lambda keeps the names and the split by recording that its stored runs have. For
    `tuning`, the split is by unit, and the names tell which test domains were held out.
    """
    chosen, flag = config.data, "--tune-by domains" if tuning else "--choose-lambda"
    if chosen.num_speakers:
        raise UserError(f"{flag} takes the whole training set; drop --num-speakers")
    data = DataDir(corpus_dir / chosen.train)
    ids = in_domains(data, chosen.train_domains, chosen.held_out_domains)
    domains = domains_of(data)
    names = sorted({domains[key] for key in ids if not is_dummy(domains[key])})
    if len(names) < 2:
        raise UserError(f"{data.path}: {flag} needs two training domains in utt2domain")
    recordings = data.column("utt2uniq") if "utt2uniq" in data.names else {key: key for key in ids}
    units = units_of(data).of if tuning else recordings
    folds, count = [], min(len(names), MAX_FOLDS)
    for number in range(count):
        stem = f"{chosen.train}{f'_{_tag(chosen)}' * tuning}_fold{number + 1}"
        folds.append(fold := Fold(names[number::count], f"{stem}_fit", f"{stem}_out"))
        fit, out = split(data, ids, fold.left_out, units, by_class=not config.verifies)
        _write(config, data, fit, corpus_dir / fold.fit)
        tested = {units[key] for key in out}
        enrolling = [key for key in ids if config.verifies and units[key] in tested]
        _write(config, data, {*out, *enrolling}, corpus_dir / fold.out, probes=set(out))
    return folds


def split(
    data: DataDir, ids: list[str], left_out: list[str], units: Mapping[str, str], *, by_class: bool
) -> tuple[list[str], list[str]]:
    """Utterances to train on and to test on, with no unit on both sides.

    Of the units that occur in domains of both kinds, half go to each side.
    """
    domains = domains_of(data)
    outside = {key for key in ids if domains[key] in left_out}
    ours, theirs = ({units[key] for key in side} for side in (outside, set(ids) - outside))
    tested = ours.difference(sorted(ours & theirs, key=digest)[::2])
    fitted = [key for key in ids if key not in outside and units[key] not in tested]
    out = [key for key in sorted(outside) if units[key] in tested]
    if by_class:
        labels = data.names_in("utt2label")
        classes = {labels[key] for key in fitted}
        out = [key for key in out if labels[key] in classes]
    if not out:
        raise UserError(f"{data.path}: {some_of(left_out)} shares no class with the other domains")
    return fitted, out


def _held_units(config: RunConfig, data: DataDir) -> set[str]:
    """The utterances of whole units that come nearest to a share of each class."""
    units, verifies = units_of(data), config.verifies
    labels = dict.fromkeys(data.ids, "") if verifies else data.names_in("utt2label")
    members = defaultdict(list)
    for key in data.ids:
        members[units.of[key]].append(key)
    left, share = Counter(labels.values()), min(SHARE, MOST_HELD / len(labels))
    wanted = {label: max(share * count, 1) for label, count in left.items()}
    held: list[list[str]] = []
    for unit in sorted(members, key=digest):
        own = Counter(labels[key] for key in members[unit])
        nearer = sum(abs(wanted[label]) - abs(wanted[label] - n) for label, n in own.items()) > 0
        if (nearer or len(held) < 1 + verifies) and all(left[c] > n for c, n in own.items()):
            held.append(members[unit])
            left -= own
            wanted |= {label: wanted[label] - n for label, n in own.items()}
    if not held or (verifies and min(len(held), len(members) - len(held)) < 2):
        raise UserError(
            f"{data.path}: has too few {units.noun} to spare some for validation; give more, or "
            "name a data directory in data.validation"
        )
    return {key for own in held for key in own}


def _write(
    config: RunConfig,
    source: DataDir,
    ids: Collection[str],
    path: Path,
    probes: Collection[str] = (),
) -> None:
    """For verification, it gets trials that test the `probes`."""
    if not ids:
        raise UserError(f"{source.path}: has nothing to validate on in the training domains")
    tables = write_part(source, ids, path)
    if probes and config.verifies:
        _write_trials(path, tables["utt2spk"], tables.get("utt2uniq", {}), probes)


def write_part(source: DataDir, ids: Collection[str], path: Path) -> Tables:
    """An unchanged directory is left alone, since other jobs may be reading it."""
    tables = restrict(source.tables_without_features(), ids)
    if not (path / "spk2utt").exists() or DataDir(path).tables_without_features() != tables:
        write_data_dir(path, tables)
    return tables


def _write_trials(
    path: Path, speakers: Mapping[str, str], recordings: Mapping[str, str], probes: Collection[str]
) -> None:
    """One utterance enrols each speaker, and is tried against the probes of other recordings."""
    firsts: dict[str, str] = {}
    for key in sorted(speakers, key=lambda key: (key in probes, digest(key))):
        firsts.setdefault(speakers[key], key)
    models = {key: speaker for speaker, key in list(firsts.items())[:MAX_MODELS]}
    used = {recordings.get(key, key) for key in models}
    tests = {key: speakers[key] for key in sorted(probes) if recordings.get(key, key) not in used}
    if len(models) < 2 or not set(models.values()) & set(tests.values()):
        raise UserError(f"{path}: validation needs two speakers, and two recordings of one of them")
    write_table(path / ENROLMENT_MAP, {key: key for key in models})
    all_pairs(models, tests).write(path / TRIALS)


def _tag(data: DataConfig) -> str:
    return digest([data.train_domains, sorted(data.held_out_domains)])[:6]
