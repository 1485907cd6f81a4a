"""`--teacher`: each row is distilled, and also trained alone to be compared with."""

from functools import cache
from pathlib import Path

from pyrfn.config import DistillationConfig, RunConfig
from pyrfn.corpora.common import prepared_options
from pyrfn.corpora.own import domain_names
from pyrfn.data.datadir import domains_of, in_domains
from pyrfn.data.parts import CorpusDirs
from pyrfn.errors import UserError, some_of
from pyrfn.experiment.cells import Cell
from pyrfn.experiment.command import Command
from pyrfn.runs import Run
from pyrfn.steps.corpus.preparation import UNSEEN
from pyrfn.tasks import task_of


def with_teachers(cells: list[Cell], command: Command) -> list[Cell]:
    """A student learns only from those that have not heard the domains which it leaves out."""

    @cache
    def heard_by(teacher: str, labels: tuple[str, ...]) -> set[str]:
        from pyrfn.training.teachers import load_teacher  # imports torch

        load_teacher(teacher, labels)  # refuses one that cannot teach these classes
        return _domains_heard(teacher)

    found = []
    for cell in cells:
        config, own = cell.network, cell.network.distillation
        _check_start(config, command.data)
        if command.options.teacher or not own.teachers:
            found.append(cell.with_settings(distillation=DistillationConfig()))
        if not own.teachers:
            continue
        barred, labels = _left_out(config, command.data), _labels(config, command.data)
        if not (fair := [one for one in own.teachers if not heard_by(one, labels) & barred]):
            raise UserError(
                f"every teacher has trained on {some_of(sorted(barred))}, which the student is to "
                "leave out; add to --teacher a run that left it out too"
            )
        student = cell.with_settings(distillation=own.model_copy(update={"teachers": fair}))
        label, tags = f"{cell.label}, distilled", ["distilled", *cell.tags]
        found.append(student.moved("teachers", "distilled", label=label, tags=tags))
    return found


def _check_start(config: RunConfig, data: CorpusDirs) -> None:
    """A run that training starts from passes on what it has heard, as a teacher does."""
    if config.init_from and (heard := _domains_heard(config.init_from) & _left_out(config, data)):
        raise UserError(
            f"{config.init_from}: has heard {some_of(sorted(heard))}, which this training "
            "is to leave out; start from a run that left it out too"
        )


def _domains_heard(run_dir: str) -> set[str]:
    from pyrfn.training.ledger import ledger_of_run  # imports torch

    novelty = ledger_of_run(Run(Path(run_dir))).novelty()
    return {*novelty.seen, *novelty.adapted}


def _left_out(config: RunConfig, data: CorpusDirs) -> set[str]:
    """The domains that the user keeps out of training, at stage 1 or in the settings."""
    names = set(config.data.held_out_domains)
    if typed := prepared_options(data.path).get(UNSEEN):
        names.update(domain_names(typed, set(domains_of(data["test"]).values())))
    return names


def _labels(config: RunConfig, data: CorpusDirs) -> tuple[str, ...]:
    """None are known until the corpus is prepared."""
    if config.data.train not in data:
        return ()
    train = data[config.data.train]
    names = train.names_in(task_of(config).label_table)
    ids = in_domains(train, config.data.train_domains, config.data.held_out_domains)
    return tuple(sorted({names[key] for key in ids}))
