"""What would go wrong only after hours of training, refused before it."""

import sys

from pyrfn.config import AUTO
from pyrfn.data.datadir import domains_of
from pyrfn.data.heard import find_leaks
from pyrfn.data.leaks import is_checked
from pyrfn.data.parts import CorpusDirs
from pyrfn.errors import UserError, suggest
from pyrfn.experiment.cells import Cell
from pyrfn.experiment.command import Command
from pyrfn.experiment.options import Options
from pyrfn.experiment.plan import Plan
from pyrfn.files import digest
from pyrfn.steps.corpus.preparation import NEGATIVES, SOUNDS, UNLABELLED, flag
from pyrfn.tasks import task_of


def check_sounds(cells: list[Cell], command: Command) -> None:
    """Those that only an option can bring. A classifier's noise comes with its corpus."""
    folders = SOUNDS | {NEGATIVES: "negatives", UNLABELLED: "unlabelled"}
    flags = {name: flag(key) for key, name in folders.items()}
    for config in (cell.network for cell in cells if command.info):
        wanted = config.augment.data_dirs() if config.verifies else [config.distillation.unlabelled]
        for name in flags:
            if name in wanted and name not in command.data:
                raise UserError(f"these settings train with '{name}'; give {flags[name]} DIR")


def check_figure(cells: list[Cell], options: Options) -> None:
    if options.figure in ("1", "2"):
        from pyrfn.steps import analyse  # these import torch
        from pyrfn.training.transfer import stand_in

        for cell in cells:
            model = stand_in(cell.network).eval()
            analyse.check_figure(model, int(options.figure), options.figure_stage)


def check_data(plan: Plan) -> None:
    """An absent domain is no error, since a small copy may lack those that are held out."""
    configs = [cell.network for cell in plan.cells]
    for config in {(one.data.test, one.scoring.enrolment): one for one in configs}.values():
        task_of(config).check_test_set(config, plan.data[config.data.test])
    asked = {(one.data.train_dir, *one.data.held_out_domains) for one in configs}
    for name, *held_out in sorted(one for one in asked if one[1:]):
        present = sorted(set(domains_of(plan.data[name]).values()))
        for absent in (domain for domain in held_out if domain not in present):
            notice = f"{name} has no domain '{absent}' to hold out; {suggest(absent, present)}"
            print(f"data.held_out_domains: {notice}", file=sys.stderr)


def check_unheard(cells: list[Cell], data: CorpusDirs) -> None:
    """Refuse to train a model that would hear its test audio."""
    for cell in {_hearing(cell): cell for cell in cells}.values():
        if _stage_1_vouches(cell, data):
            continue
        from pyrfn.training.ledger import ledger_of_training  # imports torch

        config, name, test = cell.network, cell.network.data.validation, data[cell.test]
        validation = data.path / name if name and name != AUTO else None
        ledger = ledger_of_training(config, data.path, validation)
        leaks = find_leaks(ledger, test, by_speaker=config.verifies)
        leaks.refuse(f"{test.path}, for {cell.name}", "--allow-heard true")


def _hearing(cell: Cell) -> str:
    """Equal for cells that hear the same."""
    config = cell.network
    others = config.init_from, config.distillation.model_dump()
    return digest([config.data.model_dump(), *others, cell.needs.sounds])


def _stage_1_vouches(cell: Cell, data: CorpusDirs) -> bool:
    """The test will check it all the same. This only spares importing torch for the usual run."""
    config, names = cell.network, dict(cell.needs.sets)
    is_plain = not (
        config.init_from or config.distillation.teachers or cell.needs.sounds or cell.adapt_on
    )
    return is_plain and cell.test == "test" and is_checked(data.path, names)
