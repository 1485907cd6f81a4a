"""Choosing λ without the test set, by leaving training domains out in turn."""

import statistics
from collections import defaultdict
from pathlib import Path

from pyrfn.config import RunConfig
from pyrfn.errors import UserError, some_of
from pyrfn.experiment.collect import collect
from pyrfn.experiment.figure_tables import relaxation_of, relaxations
from pyrfn.experiment.options import Options, words
from pyrfn.experiment.plan import Plan
from pyrfn.experiment.splits import domain_folds
from pyrfn.experiment.table import Table, TableRow
from pyrfn.files import write_file
from pyrfn.report.formats import FORMAT_VERSION, csv_text
from pyrfn.report.text import plain_table


def choice_table(options: Options, base: RunConfig, corpus_dir: Path) -> Table:
    """Write each fold's two data directories, and list its runs."""
    if words(options.backbone)[1:] or options.num_speakers or base.data.num_speakers:
        raise UserError("--choose-lambda takes one backbone and the whole training set at a time")
    rows = []
    for number, fold in enumerate(domain_folds(base, corpus_dir, tuning=False)):
        sets = f"data.train={fold.fit} data.test={fold.out} data.train_domains=null"
        rows += [
            TableRow(
                method="rfn",
                label=some_of(fold.left_out, 2),
                tag=f"{value:g}_fold{number + 1}",
                set=f"{sets} data.held_out_domains=[] methods.rfn.relaxation={value}",
            )
            for value in relaxations(options)
        ]
    return Table(title="Choosing λ", rows=rows)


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
