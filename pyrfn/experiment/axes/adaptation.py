"""`--adapt`: further rows, whose runs are adapted to unlabelled audio of the unseen domains."""

import sys
from collections import defaultdict
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

import numpy as np

from pyrfn.data.datadir import DataDir, domains_of, in_domains
from pyrfn.data.parts import CorpusDirs, Part
from pyrfn.data.trials import ENROLMENT_MAP, TRIALS, Trials
from pyrfn.data.units import SOURCES, units_of
from pyrfn.errors import UserError
from pyrfn.experiment.cells import Cell, once_per_data
from pyrfn.experiment.command import Command
from pyrfn.experiment.options import words
from pyrfn.experiment.unseen import real_domains
from pyrfn.files import digest
from pyrfn.scoring.protocol import read_enrolment_map
from pyrfn.steps.report import adapted_label


def with_adapted(cells: list[Cell], command: Command) -> list[Cell]:
    """What the audio to adapt on takes from the test set, every row loses."""
    if not (asked := words(command.options.adapt)):
        return cells
    methods, found = _methods(cells, asked), []
    sets_of = once_per_data(lambda cell: _plan_sets(cell, command.data))
    for cell in cells:
        if command.info:
            audio, test = sets_of(cell)
            cell = replace(cell.with_data(test=test), adapt_on=audio)
        found.append(cell)
        for method in methods[cell.key("left_out")]:
            found.append(cell.moved("adapt", method, label=adapted_label(cell.label, method)))
    return found


def _methods(cells: list[Cell], asked: list[str]) -> dict[object, list[str]]:
    """By row. A pairing that can do nothing is left out with its reason, unless no row takes it."""
    from pyrfn.training.transfer import stand_in  # these import torch
    from pyrfn.use.adapt import methods_for

    rows = {cell.key("left_out"): cell for cell in cells}
    taken, refusals = defaultdict[object, list[str]](list), defaultdict(list)
    for key, cell in rows.items():
        model = stand_in(cell.network)
        for method in asked:
            try:
                methods_for(model, method)
                taken[key].append(method)
            except UserError as error:
                refusals[method].append(f"{cell.label}: {error}")
    for reasons in refusals.values():
        if len(reasons) == len(rows):
            raise UserError(f"--adapt: {reasons[0]}")
        for reason in reasons:
            print(f"--adapt leaves out {reason}", file=sys.stderr)
    return taken


def _plan_sets(cell: Cell, dirs: CorpusDirs) -> tuple[str, str]:
    """The names of the data directories to adapt on and to test on."""
    data, verifies = cell.network.data, cell.network.verifies
    train, test = dirs[data.train_dir], dirs[data.test]
    of_train, of_test = domains_of(train), domains_of(test)
    seen = {of_train[key] for key in in_domains(train, data.train_domains, data.held_out_domains)}
    # Where each domain is left out in turn, the report shows no other.
    unseen = {str(cell.at["left_out"])} if "left_out" in cell.at else real_domains(test) - seen
    if not unseen:
        raise UserError(f"--adapt: {test.path} has no unseen domain; give --unseen-domains")
    tag = digest(sorted(unseen))[:6]
    if unseen <= set(of_train.values()):  # held out of training, so that audio is spare
        name = f"train_adapt_{tag}" + f"_{digest(data.train_dir)[:6]}" * (data.train_dir != "train")
        spare = [key for key in train.ids if of_train[key] in unseen]
        dirs.derive(train, name, spare, "the domains that are held out")
        return name, data.test

    given_up = _half(test, unseen, by_speaker=verifies)
    audio, rest = f"{data.test}_adapt_{tag}", f"{data.test}_rest_{tag}"
    kept = set(test.ids) - given_up
    if not (given_up and unseen & {of_test[key] for key in kept}):
        raise UserError(f"--adapt: {test.path} is too small to be split in two")
    heard = [key for key in given_up if of_test[key] in unseen]
    dirs.derive(test, audio, heard, "half the units of the unseen domains")
    tested = dirs.derive(test, rest, kept, f"the units that are not in {audio}")
    if verifies:
        _keep_trials(test.path, tested)
    return audio, rest


def _half(test: DataDir, unseen: Collection[str], *, by_speaker: bool) -> set[str]:
    """The utterances of half the speakers, sources or recordings of each unseen domain."""
    domains, units = domains_of(test), units_of(test).of
    if by_speaker:
        units = test.column("utt2spk")
    elif all(len({units[k] for k in test.ids if domains[k] == name}) == 1 for name in unseen):
        # Each domain is one speaker, who must then be on both sides.
        table = next((name for name in (SOURCES, "utt2uniq") if name in test.names), None)
        units = test.column(table) if table else {key: key for key in test.ids}
    found = defaultdict(set)
    for key in test.ids:
        if domains[key] in unseen:
            found[units[key]].add(domains[key])
    alike = defaultdict(list)  # units that are heard in the same domains are dealt together
    for unit in sorted(found, key=digest):
        alike["" if by_speaker else frozenset(found[unit])].append(unit)
    chosen = {unit for own in alike.values() for unit in own[1::2]}
    return {key for key in test.ids if units[key] in chosen}


def _keep_trials(source: Path, part: Part) -> None:
    kept = set(part.ids)
    if (source / ENROLMENT_MAP).exists():
        groups = read_enrolment_map(source / ENROLMENT_MAP).items()
        part.enrolment = {model: " ".join(own) for model, own in groups if kept.issuperset(own)}
    trials = Trials.read(source / TRIALS)
    enrol, test = (
        np.array([name in allowed for name in column.names])[column.codes]
        for column, allowed in [(trials.enrol, kept | part.enrolment.keys()), (trials.test, kept)]
    )
    part.trials = trials.subset(np.flatnonzero(enrol & test))
