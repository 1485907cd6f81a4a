"""The rows of a plan that learn from teachers, and the checks that keep their results honest."""

from dataclasses import replace
from functools import cache
from pathlib import Path

from pyrfn.data.datadir import DataDir, domains_of, in_domains, is_dummy
from pyrfn.errors import UserError, some_of
from pyrfn.recipe.drafts import Draft
from pyrfn.recipe.options import Options
from pyrfn.recipe.plan import Plan
from pyrfn.steps.train import heard_besides
from pyrfn.training.config import DistillationConfig, RunConfig
from pyrfn.training.teachers import load_teacher


def with_teachers(options: Options, drafts: list[Draft], corpus_dir: Path) -> list[Draft]:
    """With --teacher, each row is also trained alone, to be compared with."""

    @cache
    def domains_heard(teacher: str, labels: tuple[str, ...]) -> set[str]:
        return set(load_teacher(teacher, labels).domains)

    rows = []
    for draft in drafts:
        config, line = draft.network, 2 * draft.line
        if options.teacher or not config.distillation.teachers:
            rows.append(replace(draft, config=_taught(config, DistillationConfig()), line=line))
        if not config.distillation.teachers:
            continue
        barred, labels = set(config.data.held_out_domains), _labels(config, corpus_dir)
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


def check_unheard(plan: Plan) -> None:
    """Refuse test audio that would reach a student through a teacher, or without its labels."""
    for row in (row for row in plan.rows if row.network.distillation.teachers):
        name, archives = row.sets[-1]
        store, *_ = archives.stores(data := DataDir(plan.corpus_dir / name))
        heard = {
            one: key for key, one in heard_besides(row.network, plan.corpus_dir, store).items()
        }
        domains = domains_of(data)
        for key, audio in store.digests().items():
            if audio in heard and not is_dummy(domains[key]):
                raise UserError(
                    f"the test utterance '{key}' has the same audio as '{heard[audio]}'; keep the "
                    "test set out of the teachers' training and of the unlabelled audio"
                )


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
