"""`pyrfn recipe`: the calls of the scripts that the first release's `pyrfn new-recipe` copied.

Each takes a plan's folder, and works through its runs with today's steps. Nothing else uses them.
"""

import sys
from collections.abc import Callable
from pathlib import Path

from pyrfn.cli import table
from pyrfn.errors import UserError
from pyrfn.experiment import cost, lists
from pyrfn.experiment.experiments import PlannedRun
from pyrfn.experiment.options import parse_options
from pyrfn.experiment.plan import Plan
from pyrfn.experiment.planner import make_plan
from pyrfn.files import read_record, write_record
from pyrfn.runs import Run
from pyrfn.steps import features
from pyrfn.tasks.rnorm import normalise, raw_scores, ubm
from pyrfn.tasks.rnorm.system import System

LISTS = {
    "train": "untrained", "evaluate": "untested", "analyse": "unanalysed",
    "ubms": "untrained", "systems": "unscored", "rows": "untested",
}  # fmt: skip


def call(words: list[str]) -> None:
    rnorm = words[:1] == ["rnorm"]
    name, *rest = words[rnorm:] or [""]
    if name == "plan":
        flags = [
            part for word in rest for part in [word, "true"][: 1 + (word == "--choose-lambda")]
        ]
        options = parse_options([*flags, "--recipe", "rnorm" if rnorm else ""])
        made = make_plan(options)
        print(cost.dry_run(made, []) if options.dry_run else made.write())
        return
    if not rest or name.startswith("_") or not hasattr(Calls, method := name.replace("-", "_")):
        raise UserError(f"pyrfn recipe has no call '{' '.join(words)}'")
    getattr(Calls(Path(rest[0])), method)(*(int(w) if w.isdecimal() else w for w in rest[1:]))


class Calls:
    def __init__(self, folder: Path) -> None:
        self._folder, self._plan = folder, Plan.read(folder)

    def speaker_subsets(self) -> None:
        from pyrfn.corpora.speech_commands import write_speaker_subset

        for count in filter(None, {row.network.data.num_speakers for row in self._plan.rows}):
            write_speaker_subset(self._plan.corpus_dir, count)

    def feature_jobs(self, most: int) -> None:
        counts = [features.count_jobs(stores, most) for stores in self._plan.stores().values()]
        lists.check_data(self._plan)
        print(min(filter(None, counts), default=0))

    def extract(self, job: int, jobs: int) -> None:
        for stores in self._plan.stores().values():
            features.extract_job(stores, job, jobs)

    def merge(self, jobs: int) -> None:
        for stores in self._plan.stores().values():
            features.merge(stores, jobs)
        lists.check_sets(self._plan)

    def queue(self, step: str, *force: str) -> None:
        runs = lists.waiting(self._plan, LISTS[step], force="true" in force)
        jobs = [[one.row, one.seed, str(one.run.path)] for one in runs]
        write_record(self._folder / f"{step}.json", 1, {"runs": jobs})
        print(len(runs), lists.launcher_options(self._plan, LISTS[step]))

    def train(self, job: int) -> None:
        from pyrfn.steps.train import train

        one = self._queued("train")[job - 1]
        config = self._plan.rows[one.row].network.model_copy(update={"seed": one.seed})
        train(config, self._plan.corpus_dir / config.data.train_dir, one.run)

    def evaluate(self, job: int, jobs: int) -> None:
        from pyrfn.steps.evaluate import evaluate

        self._test(
            "evaluate", job, jobs, lambda model, run, data: evaluate(model, run, data, run.path)
        )

    def analyse(self, job: int, jobs: int) -> None:
        from pyrfn.steps.analyse import analyse

        figure = self._plan.figure or 0, self._plan.figure_stage
        self._test(
            "analyse", job, jobs, lambda model, run, data: analyse(model, run, data, *figure)
        )

    def report(self) -> None:
        table.report(self._folder)

    def draw(self, *images: str) -> None:
        table.draw(self._folder, Path(images[-1]) if images else None)

    def choose_lambda(self) -> None:
        table.choose_lambda(self._folder)

    def clear(self) -> None:
        lists.waiting(self._plan, "untrained", force=True)

    def count(self, step: str) -> None:
        print(len(self._systems(step)))

    def kmeans(self, job: int) -> None:
        for system in self._systems("ubms"):
            ubm.initialise(system)

    def accumulate(self, job: int, jobs: int) -> None:
        for system in self._systems("ubms"):
            ubm.accumulate(system, self._folder, job, jobs)

    def update(self, jobs: int) -> None:
        print(sum(ubm.update(system, self._folder, jobs) for system in self._systems("ubms")))

    def enrol(self, job: int, jobs: int) -> None:
        for system in self._systems("systems")[job - 1 :: jobs]:
            raw_scores.enrol(system, self._plan.device, self._plan.trust_code)

    def score(self, job: int, jobs: int) -> None:
        for system in self._systems("systems"):
            raw_scores.score(system, self._folder, job, jobs)

    def merge_scores(self, jobs: int) -> None:
        for system in self._systems("systems"):
            raw_scores.merge(system, self._folder, jobs)

    def normalise(self, job: int, jobs: int) -> None:
        for one in lists.waiting(self._plan, "runs")[job - 1 :: jobs]:
            try:
                if one.system and not one.run.results.exists():
                    normalise.measure(one.system, one.run)
            except UserError as error:  # the report names it
                print(f"{one.run.path}: failed: {error}", file=sys.stderr)

    def _systems(self, step: str) -> list[System]:
        return [one.system for one in lists.waiting(self._plan, LISTS[step]) if one.system]

    def _queued(self, step: str) -> list[PlannedRun]:
        runs = read_record(self._folder / f"{step}.json", 1)["runs"]
        return [PlannedRun(row, seed, Run(Path(path))) for row, seed, path in runs]

    def _test(self, step: str, job: int, jobs: int, work: Callable[..., object]) -> None:
        """A run that fails does not hold up the others."""
        from pyrfn.data.datadir import DataDir
        from pyrfn.steps.evaluate import load

        faults = []
        for one in self._queued(step)[job - 1 :: jobs]:
            config = self._plan.rows[one.row].network
            try:
                model = load(
                    one.run.path, config.runtime.device, config.import_paths(), own_threads=True
                )
                work(model, one.run, DataDir(self._plan.corpus_dir / config.data.test))
            except UserError as error:
                faults.append(f"{one.run.path}: {error}")
        if faults:
            raise UserError("\n".join(faults))
