"""`steps/report.sh`: folders of results, read into a report and written in every format."""

import math
from collections.abc import Hashable, Sequence
from pathlib import Path
from typing import NamedTuple, Self

from pyrfn.config import FineTuneConfig, RunConfig, VerificationConfig
from pyrfn.corpora.common import CorpusInfo
from pyrfn.errors import UserError, some_of
from pyrfn.files import digest, read_record, write_record
from pyrfn.identity import planned_record, read_experiment
from pyrfn.report.data import Measure, Report, Row, RunResult
from pyrfn.report.folds import pooled, pooled_measure
from pyrfn.runs import HISTORY_VERSION, RESULTS_VERSION, Run
from pyrfn.settings import Layer, Settings
from pyrfn.tasks import task_of_results
from pyrfn.tasks.base import Task

ORIGIN = "origin.json"


class Provenance(Settings):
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
    results, run = read_record(Run(folder).results, RESULTS_VERSION), Run(trained or folder)
    read = task_of_results(results).read(Run(folder), results)
    epochs = read_record(run.history, HISTORY_VERSION)["epochs"] if run.history.exists() else []
    return read._replace(
        losses=[epoch["loss"] for epoch in epochs],
        validations=[epoch["validation"] for epoch in epochs if "validation" in epoch],
        easier_epochs=_easier_epochs(run, len(epochs)),
    )


def _easier_epochs(run: Run, epochs: int) -> int:
    """Those before the margin had its last size."""
    if not (epochs and run.config.exists()):
        return 0
    config = Layer.from_file(run.config)
    second = config.section("fine_tune").validate(FineTuneConfig)
    first_phase = epochs - second.epochs
    if second.epochs and second.margin is not None:
        return first_phase
    ramp = config.section("verification").validate(VerificationConfig).margin_ramp
    return math.ceil(ramp[1] * first_phase) if ramp else 0


class RowPart(NamedTuple):
    """One run's part of a report."""

    row: Row  # as it is without any run
    line: Hashable  # equal for the runs of one row
    seed: int
    result: RunResult | str  # or why there is none
    peers: object  # equal for the rows that share a baseline
    method: str
    left_out: str = ""  # the domain that it stands for, where each is left out in turn


def tabulate(parts: Sequence[RowPart], task: Task) -> tuple[list[Row], Measure]:
    """A row's baseline is the vanilla row among its peers, or else the first of them."""
    lines: dict[Hashable, dict[str, Row]] = {}
    firsts: dict[Hashable, RowPart] = {}
    for one in parts:
        firsts.setdefault(one.line, one)
        row = lines.setdefault(one.line, {}).setdefault(one.left_out, one.row)
        if isinstance(one.result, str):
            row.failures.append(one.result)
        else:
            row.runs[one.seed] = one.result
    measure, heads = task.measure(), list(firsts.values())
    rows = [folds.get("") or pooled(folds, measure) for folds in lines.values()]
    for row, head in zip(rows, heads, strict=True):
        peers = [n for n, other in enumerate(heads) if other.peers == head.peers]
        row.baseline = next((n for n in peers if heads[n].method == "vanilla"), peers[0])
    return rows, pooled_measure(measure) if heads[0].left_out else measure


def publish(task: Task, report: Report, stem: Path) -> str:
    """Write `<stem>.md` and the rest, and fail if a run is missing. Returns what it has printed."""
    text = task.write_report(report, stem)
    text += f"\n\nReport: {stem}.html, with .md, .tex and .csv beside it"
    print(text, flush=True)
    if missing := sum(len(row.failures) for row in report.rows):
        raise UserError(f"no result for {missing} of the runs; the same command goes on with them")
    return text


def gather(folders: Sequence[Path], command: str) -> tuple[Task, Report]:
    """A row for each experiment and test set. A folder may also hold one for each seed."""
    places: dict[Hashable, dict[int, Path]] = {}
    parts, origins, every = [], [], []
    for folder in dict.fromkeys(one for given in folders for one in _result_folders(given)):
        origins.append(origin := Provenance.read(folder))
        every.append((result := read_result(folder, origin.run)).results)
        line = origin.experiment, (test := _test_of(result))
        if (other := places.setdefault(line, {}).setdefault(origin.seed, folder)) != folder:
            raise UserError(f"{folder}: repeats seed {origin.seed} of {other}; give one")
        row = Row(
            origin.label, origin.backbone, 0, test_set=origin.test_set, test_dir=origin.data_dir
        )
        parts.append(RowPart(row, line, origin.seed, result, (row.backbone, test), row.label))
    task, *others = {task_of_results(one) for one in every}
    if others:
        raise UserError("these results are of different tasks; report each task apart")
    listed, measure = tabulate(parts, task)
    on_several = len({row.test_set for row in listed}) > 1
    for row, own in zip(listed, places.values(), strict=True):
        row.folder = some_of(own.values(), 1)
        row.label += f" on {row.test_set}" * on_several
    corpus = " and ".join(dict.fromkeys(one.get("corpus", "your data") for one in every))
    info = origins[0].data_dir and CorpusInfo.read(origins[0].data_dir.parent)
    description = info.description if info else "tested step by step"
    seeds = sorted({seed for row in listed for seed in row.runs})
    by_speaker = bool(info and info.training_speakers)
    checks = list(dict.fromkeys(one.leaks for one in origins if "optimistic" in one.leaks))
    return task, Report(
        "Comparison", "domains", corpus, description, command, seeds, listed, measure, by_speaker,
        checks,
    )  # fmt: skip


def _label(method: str, teachers: object) -> str:
    return f"{method}, distilled" if teachers else method


def adapted_label(label: str, method: str) -> str:
    return f"{label}, adapted: {method}"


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
