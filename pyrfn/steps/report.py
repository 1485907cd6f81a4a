"""`steps/report.sh`: folders of results, read into a report and written in every format."""

from collections.abc import Sequence
from operator import attrgetter
from pathlib import Path
from typing import Any, Self

from pyrfn.config import RunConfig
from pyrfn.corpora.common import CorpusInfo
from pyrfn.errors import UserError
from pyrfn.files import digest, read_record, write_record
from pyrfn.report.data import Report, Row, RunResult
from pyrfn.runs import HISTORY_VERSION, RESULTS_VERSION, Run
from pyrfn.settings import Layer, Settings
from pyrfn.steps.identity import planned_record, read_experiment
from pyrfn.tasks import TASKS, Task

ORIGIN = "origin.json"


class Origin(Settings):
    """Which run, tested on what, a folder's results are of."""

    label: str
    backbone: str = "unknown"
    seed: int = 0
    experiment: str  # equal for the seeds of one
    run: Path | None = None
    data_dir: Path | None = None
    test_set: str = "test"
    leaks: str = ""  # where results.json does not say

    @classmethod
    def of(cls, run: Run, config: RunConfig, data_dir: Path) -> Self:
        record = planned_record(run.path) or read_experiment(run.path) or {}
        shared = [config.experiment(), record.get("data"), record.get("code")]
        return cls(
            label=_label(config.method, config.distillation.teachers),
            backbone=config.backbone, seed=config.seed,
            experiment=digest(shared), run=run.path.absolute(), data_dir=data_dir.absolute(),
            test_set=data_dir.absolute().name,
        )._of_adapted(run)  # fmt: skip

    @classmethod
    def read(cls, folder: Path) -> Self:
        """A recipe's run says it in its settings. Other results go by their folder's name."""
        if (folder / ORIGIN).exists():
            return cls.model_validate(read_record(folder / ORIGIN, RESULTS_VERSION))
        if not Run(folder).config.exists():
            return cls(label=folder.absolute().name, experiment=str(folder.resolve()))
        config, seed = Layer.from_file(Run(folder).config), folder.name.removeprefix("seed")
        teachers = config.section("distillation").values.get("teachers")
        return cls(
            label=_label(config.values["method"], teachers), backbone=config.values["backbone"],
            seed=config.values.get("seed", seed if seed.isdecimal() else 0),
            experiment=digest(planned_record(folder) or config.without("seed", "runtime").values),
            test_set=config.section("data").values.get("test", "test"),
        )._of_adapted(Run(folder))  # fmt: skip

    def _of_adapted(self, run: Run) -> Self:
        if not (record := run.read_adaptation()):
            return self
        heard = [[part["domain"], part["seconds"]] for part in record["parts"]]
        label = adapted_label(self.label, record["method"])
        experiment = digest([self.experiment, label, heard])
        return self.model_copy(update={"label": label, "experiment": experiment})

    def write(self, folder: Path) -> None:
        write_record(folder / ORIGIN, RESULTS_VERSION, self.model_dump(mode="json"))


def read_result(folder: Path, trained: Path | None = None) -> RunResult:
    """`trained` is the run's folder, if the results are kept elsewhere."""
    results, history = (
        read_record(Run(folder).results, RESULTS_VERSION),
        Run(trained or folder).history,
    )
    epochs = read_record(history, HISTORY_VERSION)["epochs"] if history.exists() else []
    read = task_of(results).read(Run(folder), results)
    validations = [epoch["validation"] for epoch in epochs if "validation" in epoch]
    return read._replace(losses=[epoch["loss"] for epoch in epochs], validations=validations)


def gather(folders: Sequence[Path], command: str) -> Report:
    """A row for each experiment and test set. A folder may also hold one for each seed."""
    rows: dict[tuple[str, str], Row] = {}
    places: dict[tuple[str, str], list[Path]] = {}
    origins = []
    for folder in dict.fromkeys(one for given in folders for one in _result_folders(given)):
        origins.append(origin := Origin.read(folder))
        result = read_result(folder, origin.run)
        key = origin.experiment, _test_of(result)
        row = rows.setdefault(key, Row(origin.label, origin.backbone, 0, test_set=origin.test_set))
        if origin.seed in row.runs:
            raise UserError(f"{folder}: repeats seed {origin.seed} of {row.folder}; give one")
        row.runs[origin.seed], row.test_dir = result, origin.data_dir
        places.setdefault(key, []).append(folder)
        row.folder = _shown(places[key])
    every = [run.results for row in rows.values() for run in row.runs.values()]
    if len({(one["metric"], "closed_set" in one) for one in every}) > 1:
        raise UserError("these results are of different tasks; report each task apart")
    listed = list(rows.values())
    groups = [(row.backbone, test) for (_, test), row in rows.items()]
    for row, baseline in zip(listed, baselines(groups, [r.label for r in listed]), strict=True):
        row.baseline = baseline
    if len(set(map(attrgetter("test_set"), listed))) > 1:
        for row in listed:
            row.label += f" on {row.test_set}"
    corpus = " and ".join(dict.fromkeys(one.get("corpus", "your data") for one in every))
    info = origins[0].data_dir and CorpusInfo.read(origins[0].data_dir.parent)
    description = info.description if info else "tested step by step"
    seeds = sorted({seed for row in listed for seed in row.runs})
    measure, by_speaker = task_of(every[0]).measure(), bool(info and info.training_speakers)
    checks = list(dict.fromkeys(one.leaks for one in origins if "optimistic" in one.leaks))
    return Report(
        "Comparison", "domains", corpus, description, command, seeds, listed, measure, by_speaker,
        checks, checks_limits=corpus == "tau2022",
    )  # fmt: skip


def _label(method: str, teachers: object) -> str:
    return f"{method}, distilled" if teachers else method


def adapted_label(label: str, method: str) -> str:
    return f"{label}, adapted: {method}"


def baselines(groups: Sequence[object], methods: Sequence[str]) -> list[int]:
    """For each row, the index of the vanilla row of its group, or else of the group's first."""
    peers = ([n for n, other in enumerate(groups) if other == group] for group in groups)
    return [next((n for n in own if methods[n] == "vanilla"), own[0]) for own in peers]


def publish(report: Report, stem: Path, suffix: str = "", *, normalised: bool = False) -> None:
    """Write `<stem>.md` and the rest, print the tables, and fail if a run is missing."""
    from pyrfn.report.rnorm import write_rnorm_report
    from pyrfn.report.write import write_report

    normalised |= any("closed_set" in one.results for r in report.rows for one in r.runs.values())
    text = write_rnorm_report(report, stem) if normalised else write_report(report, stem, suffix)
    print(f"{text}\n\nReport: {stem}.html, with .md, .tex and .csv beside it", flush=True)
    if missing := sum(len(row.failures) for row in report.rows):
        raise UserError(f"no result for {missing} of the runs; the same command goes on with them")


def task_of(results: dict[str, Any]) -> Task:
    for task in TASKS.values():
        if task.metric == results.get("metric"):
            return task
    raise UserError(f"no task has the metric '{results.get('metric')}' of this results.json")


def _result_folders(folder: Path) -> list[Path]:
    found = [folder] if Run(folder).results.exists() else sorted(folder.glob("seed*/"))
    if absent := [one for one in found or [folder] if not Run(one).results.exists()]:
        raise UserError(f"{absent[0]}: has no results.json; run steps/evaluate.sh into it first")
    return found


def _test_of(result: RunResult) -> str:
    """Equal for results that can be compared in pairs."""
    counts = [result.results.get(key) for key in ("targets", "nontargets", "clients")]
    clips = [(one.recording, one.label) for one in result.outcomes]
    return digest([clips, counts, sorted(result.results["domains"])])


def _shown(folders: list[Path]) -> str:
    names = list(map(str, folders))
    return names[0] if len(names) == 1 else f"{names[0]} and {len(names) - 1} more"
