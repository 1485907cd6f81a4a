"""The rows of a plan that learn from teachers or start from another run."""

from dataclasses import replace
from functools import cache
from pathlib import Path

from pyrfn.config import DistillationConfig, RunConfig
from pyrfn.corpora.common import prepared_options
from pyrfn.corpora.own import domain_names
from pyrfn.data.datadir import DataDir, domains_of, in_domains
from pyrfn.errors import UserError, some_of
from pyrfn.experiment.drafts import Draft
from pyrfn.experiment.options import Options
from pyrfn.runs import Run
from pyrfn.steps.corpus.preparation import UNSEEN
from pyrfn.training.ledger import ledger_of_run
from pyrfn.training.teachers import load_teacher


def with_teachers(options: Options, drafts: list[Draft], corpus_dir: Path) -> list[Draft]:
    """With --teacher, each row is also trained alone, to be compared with."""

    @cache
    def domains_heard(teacher: str, labels: tuple[str, ...]) -> set[str]:
        load_teacher(teacher, labels)  # refuses one that cannot teach these classes
        return _domains_heard(teacher)

    rows = []
    for draft in drafts:
        config, line = draft.network, 2 * draft.line
        if options.teacher or not config.distillation.teachers:
            rows.append(replace(draft, config=_taught(config, DistillationConfig()), line=line))
        if not config.distillation.teachers:
            continue
        barred, labels = _left_out(config, corpus_dir), _labels(config, corpus_dir)
        fair = [t for t in config.distillation.teachers if not domains_heard(t, labels) & barred]
        if not fair:
            raise UserError(
                f"every teacher has trained on {some_of(sorted(barred))}, which the student is to "
                "leave out; add to --teacher a run that left it out too"
            )
        student = _taught(config, config.distillation.model_copy(update={"teachers": fair}))
        label, tags = f"{draft.label}, distilled", ["distilled", *draft.tags]
        rows.append(replace(draft, config=student, label=label, tags=tags, line=line + 1))
    return sorted(rows, key=lambda one: one.line)


def check_starts(drafts: list[Draft], corpus_dir: Path) -> None:
    """A domain cannot be left out of a training that starts from a model which has heard it."""
    for config in (draft.network for draft in drafts if draft.network.init_from):
        heard = _domains_heard(str(config.init_from)) & _left_out(config, corpus_dir)
        if heard:
            raise UserError(
                f"{config.init_from}: has heard {some_of(sorted(heard))}, which this training "
                "is to leave out; start from a run that left it out too"
            )


def _domains_heard(run_dir: str) -> set[str]:
    novelty = ledger_of_run(Run(Path(run_dir))).novelty()
    return {*novelty.seen, *novelty.adapted}


def _left_out(config: RunConfig, corpus_dir: Path) -> set[str]:
    """The domains that the user keeps out of training, at stage 1 or in the settings."""
    names = set(config.data.held_out_domains)
    if typed := prepared_options(corpus_dir).get(UNSEEN):
        names.update(domain_names(typed, set(domains_of(DataDir(corpus_dir / "test")).values())))
    return names


def _taught(config: RunConfig, distillation: DistillationConfig) -> RunConfig:
    return config.model_copy(update={"distillation": distillation})


def _labels(config: RunConfig, corpus_dir: Path) -> tuple[str, ...]:
    """None are known until the corpus is prepared."""
    if not (path := corpus_dir / config.data.train).is_dir():
        return ()
    data = DataDir(path)
    names = data.names_in(config.label_table)
    ids = in_domains(data, config.data.train_domains, config.data.held_out_domains)
    return tuple(sorted({names[key] for key in ids}))
