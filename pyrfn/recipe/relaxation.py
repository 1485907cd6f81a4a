"""Choosing λ without the test set, by leaving training domains out in turn."""

import statistics
from collections import defaultdict
from pathlib import Path

from pyrfn.data.datadir import DataDir, domains_of, in_domains, is_dummy, restrict, write_data_dir
from pyrfn.errors import UserError, some_of
from pyrfn.files import digest, write_file
from pyrfn.recipe.collect import collect
from pyrfn.recipe.figure_tables import relaxation_of, relaxations
from pyrfn.recipe.options import Options, words
from pyrfn.recipe.plan import Plan
from pyrfn.recipe.table import Table, TableRow
from pyrfn.report.formats import FORMAT_VERSION, csv_text
from pyrfn.report.text import plain_table
from pyrfn.training.config import RunConfig

MAX_FOLDS = 6
DERIVED = ("feats.scp", "utt2num_frames", "utt2dur")  # stage 2 writes them for each directory


def choice_table(options: Options, base: RunConfig, corpus_dir: Path) -> Table:
    """Write each fold's two data directories, and list its runs."""
    if words(options.backbone)[1:] or options.num_speakers or base.data.num_speakers:
        raise UserError("--choose-lambda takes one backbone and the whole training set at a time")
    data = DataDir(corpus_dir / base.data.train)
    ids = in_domains(data, base.data.train_domains, base.data.held_out_domains)
    domains = domains_of(data)
    names = sorted({domains[key] for key in ids if not is_dummy(domains[key])})
    if len(names) < 2:
        raise UserError(f"{data.path}: --choose-lambda needs two training domains in utt2domain")
    audio = {name: table for name, table in data.tables().items() if name not in DERIVED}
    rows, folds = [], min(len(names), MAX_FOLDS)
    for fold in range(folds):
        left_out = names[fold::folds]
        stem = f"{base.data.train}_fold{fold + 1}"
        for part, members in zip(("fit", "out"), split(data, ids, left_out), strict=True):
            write_data_dir(corpus_dir / f"{stem}_{part}", restrict(audio, members))
        sets = f"data.train={stem}_fit data.test={stem}_out data.train_domains=null"
        rows += [
            TableRow(
                method="rfn",
                label=some_of(left_out, 2),
                tag=f"{value:g}_fold{fold + 1}",
                set=f"{sets} data.held_out_domains=[] methods.rfn.relaxation={value}",
            )
            for value in relaxations(options)
        ]
    return Table(title="Choosing λ", rows=rows)


def split(data: DataDir, ids: list[str], left_out: list[str]) -> tuple[list[str], list[str]]:
    """Utterances to train on and to test on, with no recording on both sides.

    Of the recordings that were made in domains of both kinds, half go to each side.
    """
    domains, labels = domains_of(data), data.names_in("utt2label")
    recordings = data.column("utt2uniq") if "utt2uniq" in data.names else {key: key for key in ids}
    outside = {key for key in ids if domains[key] in left_out}
    ours, theirs = ({recordings[key] for key in side} for side in (outside, set(ids) - outside))
    tested = ours.difference(sorted(ours & theirs, key=digest)[::2])
    fitted = [key for key in ids if key not in outside and recordings[key] not in tested]
    classes = {labels[key] for key in fitted}
    out = [key for key in sorted(outside) if recordings[key] in tested and labels[key] in classes]
    if not out:
        raise UserError(f"{data.path}: {some_of(left_out)} shares no class with the other domains")
    return fitted, out


def choose(plan: Plan) -> tuple[float, str]:
    """The λ with the best mean over the folds, and the figures as text. Ties go towards 0.5."""
    rows = collect(plan).rows
    if failures := [failure for row in rows for failure in row.failures]:
        raise UserError(f"cannot choose λ while runs are missing: {some_of(failures)}")
    figures: dict[float, dict[str, float]] = defaultdict(dict)
    for planned, row in zip(plan.rows, rows, strict=True):
        accuracy = statistics.mean(run.results["overall"] for run in row.runs.values())
        figures[relaxation_of(planned.network)][row.label] = accuracy
    means = {value: statistics.mean(own.values()) for value, own in figures.items()}
    best = max(means, key=lambda value: (means[value], -abs(value - 0.5)))

    path = plan.exp_dir / "report" / f"{plan.name}.csv"
    records = [
        {"corpus": plan.corpus, "relaxation": value, "left_out": name, "accuracy": accuracy}
        | {"chosen": int(value == best), "format_version": FORMAT_VERSION}
        for value, own in figures.items()
        for name, accuracy in own.items()
    ]
    write_file(path, csv_text(records))
    cells = [["λ", *figures[best], "Mean"]]
    cells += [
        [f"{v:g}", *(f"{a:.1f}" for a in [*own.values(), means[v]])] for v, own in figures.items()
    ]
    caption = f"Accuracy (%) on the training domains of {plan.corpus} that were left out"
    return best, f"{caption}\n{plain_table(cells, 1)}\nChosen: λ = {best:g}. Figures: {path}"
