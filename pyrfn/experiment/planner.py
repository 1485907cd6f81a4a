"""Turning a recipe's options into a plan. It refuses what cannot be run, and writes nothing."""

import re
import sys
from dataclasses import replace

from pyrfn.config import RunConfig
from pyrfn.data.bandwidth import USUAL_RATE, Band
from pyrfn.errors import UserError, warn
from pyrfn.experiment.cells import Cell
from pyrfn.experiment.command import Command
from pyrfn.experiment.graph import pipeline_of
from pyrfn.experiment.options import Options
from pyrfn.experiment.plan import Plan
from pyrfn.experiment.rows import first_cells, with_paper_figures
from pyrfn.ingest.derived import derived_band

MAX_RUNS = 10_000


def make_plan(options: Options) -> Plan:
    command = Command(options)
    if options.dry_run or not options.download:  # after a download, the plan is made again
        command.announce()
    seeds, cells = command.seeds(), first_cells(command)
    if (band := derived_band(options.corpus_dir)) or command.backbones:
        _announce_settings(cells, band or Band())
    pipeline = pipeline_of(cells)
    pipeline.check_command(cells, command)
    for axis in pipeline.axes:
        _check_size(cells, options, seeds)
        cells = axis(cells, command)
    _check_size(cells, options, seeds)
    needs = {cell.config.model_dump_json() + cell.adapt_on: cell for cell in cells}
    found = {key: pipeline.needs_of(cell) for key, cell in needs.items()}
    cells = [replace(c, needs=found[c.config.model_dump_json() + c.adapt_on]) for c in cells]
    cells = with_paper_figures(cells, command)

    table, name = command.table, command.name + "_adapted" * bool(options.adapt)
    plan = Plan(options, name, _suffix(cells, command), table.title, table.columns, seeds, cells)
    plan.data = command.data
    return plan


def _announce_settings(cells: list[Cell], band: Band) -> None:
    """Those that the data or a backbone brings, once every file and option has had its say."""
    for config in {cell.config.backbone: cell.config for cell in cells}.values():
        if not isinstance(config, RunConfig) or config.is_borrowed:
            continue
        features, train, crop = config.features, config.train, config.augment.crop_seconds
        print(
            f"{config.backbone}: audio at {features.sample_rate:,} Hz, heard from "
            f"{features.low_hz:,.0f} to {features.top_hz:,.0f} Hz; "
            f"{f'crops of {crop:g} s' if crop else 'whole clips'}; "
            f"{train.epochs} epoch{'s' * (train.epochs != 1)} in "
            f"batches of {train.batch_size}{', with the classes balanced' * train.is_balanced}; "
            f"{train.optimiser} at a rate of {train.learning_rate:g}",
            file=sys.stderr,
        )
        if band.rate > max(features.sample_rate, USUAL_RATE):
            warn(f"much of this sound lies above {features.top_hz:,.0f} Hz, and will not be heard")


def _check_size(cells: list[Cell], options: Options, seeds: list[int]) -> None:
    rows = {cell.key("trial", "fold") for cell in cells}
    if len(rows) * (len(seeds) + (options.tune or 0)) > MAX_RUNS:
        raise UserError(f"one command may ask for at most {MAX_RUNS} runs")


def _suffix(cells: list[Cell], command: Command) -> str:
    """A test set that the command names gets a report of its own."""
    table = command.table
    if command.options.adapt or "data.test=" in " ".join([table.set, *(r.set for r in table.rows)]):
        return ""
    tested = sorted({cell.test for cell in cells} - {"test"})
    return re.sub(r"\W", "_", "".join(f"_{name}" for name in tested))
