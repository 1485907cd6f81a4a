"""`--tune`: each row's candidate settings, the trials that judge them, and the choice.

A candidate has the coordinate `trial`. A cell that is trained to judge it also has `fold`. It is
judged by the validation that ends its training, so it never reads the test set.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from statistics import fmean

from pyrfn.errors import UserError
from pyrfn.experiment.axes.folds import Fold, domain_folds
from pyrfn.experiment.axes.search import candidates
from pyrfn.experiment.cells import Cell, once_per_data
from pyrfn.experiment.command import Command
from pyrfn.experiment.options import Options
from pyrfn.report.data import Trial
from pyrfn.tasks.base import Validated

RULES = {
    "validation": "on validation data from the training domains",
    "domains": "by leaving training domains out in turn",
}
SAME_SEARCH = ("trial", "fold", "adapt", "seed")  # an adapted row follows the one it is made from


def with_trials(cells: list[Cell], command: Command) -> list[Cell]:
    if not (count := command.options.tune):
        return cells
    # Data that is not prepared cannot be split, and only its cost is asked for.
    by_domains = command.options.tune_by == "domains" and command.info
    folds_of = once_per_data(lambda cell: domain_folds(cell.network, command.data))
    found = []
    for cell in cells:
        for number, (draw, config) in enumerate(candidates(cell.network, cell.fixed, count), 1):
            settings = " ".join(f"{key}={value}" for key, value in draw.items())
            trial = Trial(left_out=cell.at.get("left_out"), number=number, settings=settings)
            tags = [*cell.tags, *[f"trial{number}"] * (number > 1)]
            found.append(
                one := cell.moved("trial", number, config=config, tags=tags, trials=[trial])
            )
            if "adapt" not in cell.at:
                found += _in_folds(one, folds_of(cell)) if by_domains else [one.moved("fold", 0)]
    return found


def _in_folds(cell: Cell, folds: list[Fold]) -> Iterator[Cell]:
    for number, (fit, out) in enumerate(folds, start=1):
        own = cell.with_data(train=fit, validation=out, train_domains=None, held_out_domains=[])
        yield own.moved("fold", number, tags=[*cell.tags, f"fold{number}"])


def chosen(cells: list[Cell], judged: Iterable[tuple[Cell, Validated | None]]) -> list[Cell]:
    """Of each row's candidates, the best. A tie goes to the earlier, and None has diverged."""
    searches: dict[object, dict[Trial, list[Validated | None]]] = defaultdict(dict)
    for cell, outcome in judged:
        searches[cell.key(*SAME_SEARCH)].setdefault(cell.trials[0], []).append(outcome)
    winners = []
    for cell in cells:
        search = searches[cell.key(*SAME_SEARCH)]
        means = {
            trial: Validated(*map(fmean, zip(*filter(None, own), strict=True)))
            for trial, own in search.items()
            if all(own)
        }
        if not means:
            raise UserError(f"every trial of {cell.label} diverged; lower train.learning_rate")
        if (best := min(means, key=lambda trial: means[trial].rank)) == cell.trials[0]:
            figures = {trial: mean.figure for trial, mean in means.items()}
            trials = [
                one.model_copy(update={"figure": figures.get(one), "chosen": one == best})
                for one in search
            ]
            winners.append(replace(cell, trials=[] if "adapt" in cell.at else trials))
    return winners


def description(options: Options, seed: int) -> str:
    """For the report."""
    return (
        f"Each row's settings are the best of up to {options.tune} trials with seed {seed}, "
        f"chosen {RULES[options.tune_by or 'validation']}. Trial 1 has the configured settings."
    ) * bool(options.tune)
