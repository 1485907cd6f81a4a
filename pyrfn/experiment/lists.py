"""A plan as plain lists, with a line for each call of a step. Making one seldom needs torch."""

import shutil
import sys
from pathlib import Path

from filelock import FileLock

from pyrfn.config import RunConfig
from pyrfn.data.datadir import DataDir, domains_of
from pyrfn.errors import UserError, suggest
from pyrfn.experiment.cost import gpu_megabytes
from pyrfn.experiment.experiments import (
    PlannedRun,
    adapted_runs,
    assign_runs,
    experiment_records,
    stored_experiments,
)
from pyrfn.experiment.heard import check_unheard
from pyrfn.experiment.plan import Plan, config_file
from pyrfn.experiment.twins import Twins
from pyrfn.files import write_file
from pyrfn.steps import features
from pyrfn.tasks import TASKS
from pyrfn.tasks.rnorm import ubm
from pyrfn.tasks.rnorm.separation import check_separation

NAMES = (
    "subsets",
    "features",
    "untrained",
    "unscored",
    "untested",
    "unadapted",
    "adapted_untested",
    "unanalysed",
    "runs",
)

Line = dict[str, object]  # by column


def write_list(plan_dir: Path, name: str, *, force: bool = False) -> tuple[int, str]:
    """Write `<name>.tsv`. Returns its length, and what each of its jobs needs of a launcher."""
    if name not in NAMES:
        raise UserError(f"there is no list '{name}'; {suggest(name, NAMES)}")
    plan = Plan.read(plan_dir)
    lines = _lines(plan, plan_dir, name, force)
    cells = (
        [[*lines[0]], *([str(value) for value in line.values()] for line in lines)] if lines else []
    )
    if any("\t" in cell or "\n" in cell for line in cells for cell in line):
        raise UserError(f"{plan.exp_dir}: a recipe's paths may hold no tab or line break")
    write_file(plan_dir / f"{name}.tsv", "".join("\t".join(line) + "\n" for line in cells))
    return len(lines), launcher_options(plan, name)


def launcher_options(plan: Plan, name: str) -> str:
    runtimes = [row.config.runtime for row in plan.rows if isinstance(row.config, RunConfig)]
    trains = name == "untrained"
    processes = max((one.processes for one in runtimes if trains), default=1)
    threads = max((one.threads + one.workers * trains for one in runtimes), default=1)
    gpu = f" --gpu {processes}" if any(one.device == "cuda" for one in runtimes) else ""
    if gpu and plan.local and processes == 1:  # a queue would not know this option
        gpu += f" --gpu-mem {gpu_megabytes(plan)}"
    return f"--num-threads {processes * threads}{gpu}"


def _lines(plan: Plan, plan_dir: Path, name: str, force: bool) -> list[Line]:
    if name == "subsets":
        counts = dict.fromkeys(row.network.data.num_speakers for row in plan.rows)
        return [{"SPEAKERS": count} for count in counts if count]
    if name == "features":
        return _missing_features(plan, plan_dir)
    if name in ("unadapted", "adapted_untested"):
        return _adapted_lines(plan, name)
    lines = []
    for one in waiting(plan, name, force=force):
        row = plan.rows[one.row]
        line: Line = {"CONFIG": config_file(plan_dir, one.row), "SEED": one.seed}
        line |= {
            "TRAIN_DIR": plan.corpus_dir / row.sets[0][0],
            "TEST_DIR": plan.corpus_dir / row.sets[-1][0],
        }
        if one.system:
            device = plan.device if row.config.backbone == "embeddings" else "cpu"
            line |= {"SYSTEM_DIR": one.system.path, "DEVICE": device}
        else:
            classes = ",".join(row.classes or row.network.import_paths())
            line |= {"CLASSES": classes, "DEVICE": row.network.runtime.device}
        lines.append(line | {"RUN_DIR": one.run.path})
    return lines


def _adapted_lines(plan: Plan, name: str) -> list[Line]:
    lines: list[Line] = []
    for (index, _, run, _), source in adapted_runs(plan, claim=True):
        if not source.is_trained:
            continue
        # A forced training replaces the model that this run was made from.
        is_made = run.model.exists() and run.model.stat().st_mtime >= source.model.stat().st_mtime
        if (not is_made) if name == "unadapted" else (is_made and not run.results.exists()):
            adapted = plan.adapted[index]
            row, config = plan.rows[adapted.source], plan.rows[adapted.source].network
            lines.append({
                "METHOD": adapted.method, "RUN_DIR": source.path, "ADAPTED_DIR": run.path,
                "ADAPT_DIR": plan.corpus_dir / row.adapt_on,
                "TEST_DIR": plan.corpus_dir / config.data.test,
                "CLASSES": ",".join(config.import_paths()), "DEVICE": config.runtime.device,
            })  # fmt: skip
    return lines


def _missing_features(plan: Plan, plan_dir: Path) -> list[Line]:
    """Also checks the data directories. The first row comes last, so its features are published."""
    check_data(plan)
    lines: dict[tuple[str, features.Archives], Line] = {}
    for index, row in enumerate(plan.rows):
        for name, archives in row.sets:
            line: Line = {
                "CONFIG": config_file(plan_dir, index),
                "DATA_DIR": plan.corpus_dir / name,
            }
            line["CLASSES"] = ",".join(row.classes)
            lines.setdefault((name, archives), line | {"TRAINING": str(archives.waveforms).lower()})
    stale = []
    for (name, archives), wanted in reversed(lines.items()):
        if features.count_jobs(stores := archives.stores(DataDir(plan.corpus_dir / name)), 1):
            stale.append(wanted)
        else:
            features.merge(stores, 0)
    return stale


def check_data(plan: Plan) -> None:
    """An absent domain is no error, since a small copy may lack those that are held out."""
    configs = [row.config for row in plan.rows if isinstance(row.config, RunConfig)]
    for config in {(one.data.test, one.scoring.enrolment): one for one in configs}.values():
        TASKS[config.task].check_test_set(config, DataDir(plan.corpus_dir / config.data.test))
    asked = {(one.data.train_dir, *one.data.held_out_domains) for one in configs}
    for name, *held_out in sorted(one for one in asked if one[1:]):
        present = sorted(set(domains_of(DataDir(plan.corpus_dir / name)).values()))
        for absent in (domain for domain in held_out if domain not in present):
            notice = f"{name} has no domain '{absent}' to hold out; {suggest(absent, present)}"
            print(f"data.held_out_domains: {notice}", file=sys.stderr)


def check_sets(plan: Plan) -> None:
    """egs/rnorm's check, which needs the features."""
    if not plan.trains_networks:
        check_separation([stores[0] for stores in plan.stores().values()])


def waiting(plan: Plan, name: str, *, force: bool = False) -> list[PlannedRun]:
    """The runs of one list. With `force`, all of them start again."""
    if name == "unanalysed":
        from pyrfn.experiment.figures import unanalysed

        return unanalysed(plan)
    if name == "runs":
        return assign_runs(plan, claim=False)
    return (_networks if plan.trains_networks else _systems)(plan, name, force)


def _networks(plan: Plan, name: str, force: bool) -> list[PlannedRun]:
    records = experiment_records(plan)
    runs, twins = (
        assign_runs(plan, claim=name == "untrained", records=records),
        Twins(plan, records),
    )
    if force:
        firsts = {twins.training_of(one): one for one in reversed(runs)}
        for planned in (one for one in runs if one.run.path.exists()):
            with FileLock(planned.run.lock):
                if planned in firsts.values():
                    planned.run.start_again()
                else:  # it holds a copy of that one's model
                    planned.run.clear()
    elif any(not one.run.model.exists() and twins.trained(one) for one in runs):
        runs = assign_runs(plan, claim=True, records=records)
        for planned in runs:
            if not planned.run.model.exists() and (twin := twins.trained(planned)):
                twins.adopt(planned, twin)
    if name != "untrained":
        return [one for one in runs if one.run.is_trained and not one.run.results.exists()]
    # Of several twins the first is trained, and the others take its model before the test.
    trainings: dict[str, PlannedRun] = {}
    for planned in (one for one in runs if not one.run.is_trained):
        trainings.setdefault(twins.training_of(planned), planned)
    if trainings and not plan.allow_heard:
        check_unheard(plan, {one.row for one in trainings.values()})
    print(f"{len(trainings)} of {len(runs)} runs to train", file=sys.stderr)
    return list(trainings.values())


def _systems(plan: Plan, name: str, force: bool) -> list[PlannedRun]:
    runs = assign_runs(plan, claim=True)
    if name == "untested":
        return [one for one in runs if not one.run.results.exists()]
    systems = {one.system.path: (one, one.system) for one in reversed(runs) if one.system}
    if force:  # every row that was made from a system goes with it
        for folder, record in stored_experiments(plan.exp_dir).items():
            for path in (one for one in systems if record.get("system") == one.parent.name):
                shutil.rmtree(folder / path.name, ignore_errors=True)
        for path in systems:
            shutil.rmtree(path, ignore_errors=True)
    return [
        one
        for one, system in reversed(systems.values())
        if (ubm.is_waiting(system) if name == "untrained" else not system.summary.exists())
    ]
