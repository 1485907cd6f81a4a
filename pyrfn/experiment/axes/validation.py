"""Validation data, cut from the training set, to judge a model without the test set."""

import sys
from collections import Counter, defaultdict
from collections.abc import Collection

from pyrfn.config import AUTO, DataConfig, RunConfig
from pyrfn.data.datadir import DataDir, domains_of
from pyrfn.data.parts import CorpusDirs, Part, has_trials
from pyrfn.data.trials import all_pairs
from pyrfn.data.units import units_of
from pyrfn.errors import UserError
from pyrfn.experiment.cells import Cell, once_per_data
from pyrfn.experiment.command import Command
from pyrfn.files import digest

SHARE, MOST_HELD = 0.2, 5000  # of the training utterances
MAX_MODELS = 250


def validated(cells: list[Cell], command: Command) -> list[Cell]:
    """If one row needs validation data, all hold it out, so that they train on the same."""
    from pyrfn.training.validation import reason_to_validate  # imports torch

    if not command.info:
        return cells
    is_tuned = command.options.tune and command.options.tune_by != "domains"
    reasons = (reason_to_validate(cell.network) for cell in cells)
    reason = "--tune" if is_tuned else next(filter(None, reasons), None)
    if reason and not all(cell.network.data.validation for cell in cells):
        print(f"{reason} needs validation data, so every run holds it out", file=sys.stderr)
    data_of = once_per_data(lambda cell: _with_validation(cell.network, command.data))
    return [
        cell.with_settings(data=data_of(cell)) if reason or cell.network.data.validation else cell
        for cell in cells
    ]


def _with_validation(config: RunConfig, dirs: CorpusDirs) -> DataConfig:
    """The data settings, with a validation set that has nothing of the domains held out."""
    data, name = config.data, config.data.validation or AUTO
    if name == AUTO:
        name = "validation"
        if data.train_dir == name or name not in dirs:
            name, fit = f"{data.train_dir}_validation", f"{data.train_dir}_fit"
            source = dirs[data.train_dir]
            held = _held_units(config, source)
            dirs.derive(source, fit, set(source.ids) - held, f"what is not in {name}")
            part = dirs.derive(source, name, held, "whole units, about a fifth of each class")
            add_trials(part, held if config.verifies else ())
            data = data.model_copy(update={"train": fit, "num_speakers": None})
    if name == data.test and name != "validation":
        raise UserError(f"data.validation: {name} is the test set; name another, or give {AUTO}")

    source = dirs[name]
    domains = domains_of(source)
    barred = set(data.held_out_domains)
    if data.train_domains:
        barred |= set(domains.values()).difference(data.train_domains)
    if not (ids := [key for key in source.ids if domains[key] not in barred]):
        raise UserError(f"{source.path}: has nothing to validate on in the training domains")
    if ids != source.ids or (config.verifies and not has_trials(source)):
        name += f"_{domains_tag(data)}"
        part = dirs.derive(source, name, ids, "the domains that are trained on")
        add_trials(part, set(ids) if config.verifies else ())
    return data.model_copy(update={"validation": name})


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


def add_trials(part: Part, probes: Collection[str]) -> None:
    """One utterance enrols each speaker, and is tried against the probes of other recordings."""
    if not probes:
        return
    speakers, recordings = part.table("utt2spk"), part.tables().get("utt2uniq", {})
    firsts: dict[str, str] = {}
    for key in sorted(speakers, key=lambda key: (key in probes, digest(key))):
        firsts.setdefault(speakers[key], key)
    models = {key: speaker for speaker, key in list(firsts.items())[:MAX_MODELS]}
    used = {recordings.get(key, key) for key in models}
    tests = {key: speakers[key] for key in sorted(probes) if recordings.get(key, key) not in used}
    if len(models) < 2 or not set(models.values()) & set(tests.values()):
        raise UserError(
            f"{part.path}: validation needs two speakers, and two recordings of one of them"
        )
    part.enrolment, part.trials = {key: key for key in models}, all_pairs(models, tests)


def domains_tag(data: DataConfig) -> str:
    return digest([data.train_domains, sorted(data.held_out_domains)])[:6]
