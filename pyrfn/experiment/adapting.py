"""`--adapt`: further rows, whose runs are adapted to unlabelled audio of the unseen domains."""

import sys
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np

from pyrfn.config import RunConfig
from pyrfn.corpora.common import ENROLMENT_DOMAIN
from pyrfn.data.datadir import DataDir, domains_of, in_domains, is_dummy
from pyrfn.data.tables import write_table
from pyrfn.data.trials import ENROLMENT_MAP, TRIALS, Trials
from pyrfn.data.units import SOURCES, units_of
from pyrfn.errors import UserError
from pyrfn.experiment.drafts import Draft
from pyrfn.experiment.options import Options, words
from pyrfn.experiment.plan import AdaptedRow, Plan
from pyrfn.experiment.splits import write_part
from pyrfn.files import digest
from pyrfn.scoring.protocol import read_enrolment_map
from pyrfn.training.transfer import stand_in
from pyrfn.use.adapt import methods_for


def with_audio_to_adapt(drafts: Sequence[Draft], corpus_dir: Path) -> list[Draft]:
    """Write each row's audio to adapt on. What that takes from the test set, every row loses."""
    rows, known = [], dict[str, tuple[str, str]]()
    for draft in drafts:
        if (key := draft.network.data.model_dump_json()) not in known:
            known[key] = _write_sets(draft.network, corpus_dir, draft.left_out)
        audio, test = known[key]
        rows.append(replace(draft.with_data(test=test), adapt_on=audio))
    return rows


def with_adapted_rows(options: Options, plan: Plan) -> Plan:
    """A pairing that can do nothing is left out with its reason, unless no row can take it."""
    rows, refusals = [], defaultdict(list)
    lines = {row.line: row for row in plan.rows}  # the folds of a line share one network
    models = {line: (row.label, stand_in(row.network)) for line, row in lines.items()}
    for (line, (label, model)), method in product(models.items(), words(options.adapt)):
        try:
            methods_for(model, method)
        except UserError as error:
            refusals[method].append(f"{label}: {error}")
        else:
            own = (n for n, row in enumerate(plan.rows) if row.line == line)
            rows += [AdaptedRow(source=n, method=method) for n in own]
    for reasons in refusals.values():
        if len(reasons) == len(models):
            raise UserError(f"--adapt: {reasons[0]}")
        for reason in reasons:
            print(f"--adapt leaves out {reason}", file=sys.stderr)
    return plan.model_copy(update={"adapted": rows, "name": f"{plan.name}_adapted", "suffix": ""})


def _write_sets(config: RunConfig, corpus_dir: Path, left_out: str | None) -> tuple[str, str]:
    """The names of the data directories to adapt on and to test on."""
    data, verifies = config.data, config.verifies
    train, test = DataDir(corpus_dir / data.train_dir), DataDir(corpus_dir / data.test)
    of_train, of_test = domains_of(train), domains_of(test)
    seen = {of_train[key] for key in in_domains(train, data.train_domains, data.held_out_domains)}
    unseen = {
        d for d in of_test.values() if not (d in seen or is_dummy(d) or d == ENROLMENT_DOMAIN)
    }
    unseen = {left_out} if left_out else unseen  # the report shows no other
    if not unseen:
        raise UserError(f"--adapt: {test.path} has no unseen domain; give --unseen-domains")
    tag = digest(sorted(unseen))[:6]
    spare_name = f"train_adapt_{tag}" + f"_{digest(data.train_dir)[:6]}" * (
        data.train_dir != "train"
    )
    if unseen <= set(of_train.values()):  # held out of training, so that audio is spare
        spare = [key for key in train.ids if of_train[key] in unseen]
        write_part(train, spare, corpus_dir / spare_name)
        return spare_name, data.test

    given_up = _half(test, unseen, by_speaker=verifies)
    audio, rest = f"{data.test}_adapt_{tag}", f"{data.test}_rest_{tag}"
    kept = set(test.ids) - given_up
    if not (given_up and unseen & {of_test[key] for key in kept}):
        raise UserError(f"--adapt: {test.path} is too small to be split in two")
    write_part(test, [key for key in given_up if of_test[key] in unseen], corpus_dir / audio)
    write_part(test, kept, corpus_dir / rest)
    if verifies:
        _write_trials(test.path, kept, corpus_dir / rest)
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


def _write_trials(source: Path, kept: set[str], out: Path) -> None:
    models = set(kept)
    if (source / ENROLMENT_MAP).exists():
        groups = read_enrolment_map(source / ENROLMENT_MAP).items()
        whole = {model: " ".join(own) for model, own in groups if kept.issuperset(own)}
        write_table(out / ENROLMENT_MAP, whole)
        models |= whole.keys()
    trials = Trials.read(source / TRIALS)
    enrol, test = (
        np.array([name in allowed for name in column.names])[column.codes]
        for column, allowed in [(trials.enrol, models), (trials.test, kept)]
    )
    trials.subset(np.flatnonzero(enrol & test)).write(out / TRIALS)
