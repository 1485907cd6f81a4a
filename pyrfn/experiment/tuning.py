"""`--tune`: the runs that try each row's candidate settings, and the choice among them.

A trial is judged by the validation that ends its training, so it never reads the test set.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from statistics import fmean

from pyrfn.errors import DIVERGED, UserError
from pyrfn.experiment.collect import state_of
from pyrfn.experiment.drafts import Draft
from pyrfn.experiment.experiments import PlannedRun, assign_runs
from pyrfn.experiment.options import Options
from pyrfn.experiment.plan import Plan
from pyrfn.experiment.search import Draw, candidates
from pyrfn.experiment.splits import Fold, domain_folds
from pyrfn.files import read_record
from pyrfn.report.data import Trial
from pyrfn.runs import HISTORY_VERSION
from pyrfn.tasks.base import Validated

RULES = {
    "validation": "on validation data from the training domains",
    "domains": "by leaving training domains out in turn",
}


class Tuning:
    def __init__(self, options: Options, drafts: Sequence[Draft], corpus_dir: Path) -> None:
        self._options, self._drafts, self._corpus_dir = options, drafts, corpus_dir
        self._candidates = [candidates(one.network, one.typed, options.tune) for one in drafts]
        self._folds: dict[str, list[Fold]] = {}
        self._runs = [
            ((index, number), run)
            for index, own in enumerate(self._candidates)
            for number in range(len(own))
            for run in self._trial(index, number)
        ]

    def trials(self) -> list[Draft]:
        return [run for _, run in self._runs]

    def description(self, seed: int) -> str:
        return (
            f"Each row's settings are the best of up to {self._options.tune} trials with seed "
            f"{seed}, chosen {RULES[self._options.tune_by]}. Trial 1 has the configured settings."
        )

    def chosen(self, plan_of: Callable[[list[Draft]], Plan]) -> list[Draft]:
        """The rows, each with its best candidate. A tie goes to the earlier trial."""
        plan, found = plan_of(self.trials()), defaultdict(list)
        for (key, _), planned in zip(self._runs, assign_runs(plan, claim=False), strict=True):
            found[key].append(_outcome(plan, planned))
        rows = []
        for index, (draft, own) in enumerate(zip(self._drafts, self._candidates, strict=True)):
            means = {
                number: Validated(*map(fmean, zip(*found[index, number], strict=True)))
                for number in range(len(own))
                if all(found[index, number])
            }
            if not means:
                raise UserError(f"every trial of {draft.label} diverged; lower train.learning_rate")
            best = min(means, key=lambda number: means[number].rank)
            trials = [
                Trial(
                    left_out=draft.left_out, number=number + 1, settings=_text(draw),
                    figure=means[number].figure if number in means else None, chosen=number == best,
                )
                for number, (draw, _) in enumerate(own)
            ]  # fmt: skip
            rows.append(replace(self._candidate(index, best), trials=trials))
        return rows

    def _candidate(self, index: int, number: int) -> Draft:
        draft, tags = self._drafts[index], [f"trial{number + 1}"] * bool(number)
        return replace(draft, config=self._candidates[index][number][1], tags=[*draft.tags, *tags])

    def _trial(self, index: int, number: int) -> list[Draft]:
        """By validation, it is also the first seed's run of those settings, should they win."""
        draft = self._candidate(index, number)
        if self._options.tune_by == "validation":
            return [draft]
        config = draft.network
        if (key := config.data.model_dump_json()) not in self._folds:
            self._folds[key] = domain_folds(config, self._corpus_dir, tuning=True)
        whole: dict[str, object] = {"train_domains": None, "held_out_domains": []}
        return [
            replace(
                draft.with_data(train=fold.fit, validation=fold.out, **whole),
                tags=[*draft.tags, f"fold{place + 1}"],
            )
            for place, fold in enumerate(self._folds[key])
        ]


def _outcome(plan: Plan, planned: PlannedRun) -> Validated | None:
    """None if it diverged, which is a fair way for a trial to lose."""
    if planned.run.model.exists():
        kept = read_record(planned.run.history, HISTORY_VERSION)["kept"]
        return Validated(*(kept[name] for name in Validated._fields))
    if DIVERGED in (state := state_of(planned.run)):
        return None
    raise UserError(f"{plan.shown(planned.run.path)}: {state}; --tune needs every trial to choose")


def _text(draw: Draw) -> str:
    """As --set takes it."""
    return " ".join(f"{key}={value}" for key, value in draw.items())
