"""Which folder a row's runs belong in: the one with the same record, or a new one."""

import sys
from collections.abc import Iterator
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

from filelock import FileLock

from pyrfn.data.datadir import DataDir
from pyrfn.data.store import Store
from pyrfn.errors import warn
from pyrfn.experiment.plan import Plan
from pyrfn.files import digest
from pyrfn.runs import Run
from pyrfn.steps import identity
from pyrfn.steps.identity import Record, View
from pyrfn.tasks.rnorm.config import RowConfig
from pyrfn.tasks.rnorm.system import System


class PlannedRun(NamedTuple):
    row: int
    seed: int
    run: Run
    system: System | None = None  # whose scores it normalises, in egs/rnorm


def experiment_records(plan: Plan) -> list[Record]:
    """Of each row's network, or of the system whose scores it normalises."""
    # Any current store has the audio's fingerprints, whichever front end it is for.
    stores = {n: next(filter(Store.is_current, own), own[0]) for n, own in plan.stores().items()}
    known: dict[str, dict[str, Any]] = {}
    records = []
    for row in plan.rows:
        config, (train, test) = row.config, (stores[row.sets[n][0]] for n in (0, -1))
        if isinstance(config, RowConfig):
            if (key := digest(config.system())) not in known:
                known[key] = System(plan.exp_dir, config, 0, plan.corpus_dir, plan.sv_run).record()
            records.append(known[key])
            continue
        others = [config.init_from, config.distillation.model_dump()]
        key = digest([config.data.model_dump(), row.sounds, others])
        if key not in known:
            valid = stores.get(config.data.validation or "")
            if config.distillation.unlabelled:  # which is read through this row's own front end
                train = Store(train.data, row.sets[0][1].features)
            known[key] = identity.training_data(config, train, plan.corpus_dir, row.sounds, valid)
            known[key]["test"] = identity.tested_data(config, test)
        records.append({"config": config.experiment(), "data": known[key], **row.code})
    return records


def assign_runs(
    plan: Plan, *, claim: bool, records: list[Record] | None = None
) -> list[PlannedRun]:
    """Every run of a plan. Without `claim`, a new experiment's folder is named but not made."""
    plan.exp_dir.mkdir(parents=True, exist_ok=True)
    records, runs = records or experiment_records(plan), []
    with FileLock(plan.exp_dir / ".lock"):
        folders = _Folders(plan.exp_dir, claim)
        for index, (row, record) in enumerate(zip(plan.rows, records, strict=True)):
            config = row.config
            if isinstance(config, RowConfig):
                shared = folders.of(config.backbone, record)
                record = record | {"config": config.row(), "system": shared.name}
            folder = folders.of(row.name, record)
            for seed in plan.seeds:
                system = None
                if isinstance(config, RowConfig):
                    system = System(
                        shared / f"seed{seed}", config, seed, plan.corpus_dir, plan.sv_run
                    )
                runs.append(PlannedRun(index, seed, Run(folder / f"seed{seed}"), system))
    # Seed by seed, so that an interrupted table has every row.
    return sorted(runs, key=lambda one: plan.seeds.index(one.seed))


def adapted_runs(plan: Plan, *, claim: bool) -> list[tuple[PlannedRun, Run]]:
    """Each run of `plan.adapted`, with the index of its row there, and the run it is made from."""
    if not plan.adapted:
        return []
    records, runs = experiment_records(plan), []
    sources = {
        (one.row, one.seed): one.run for one in assign_runs(plan, claim=False, records=records)
    }
    with FileLock(plan.exp_dir / ".lock"):
        folders = _Folders(plan.exp_dir, claim)
        for index, adapted in enumerate(plan.adapted):
            row = plan.rows[adapted.source]
            store, *_ = row.sets[-1][1].stores(DataDir(plan.corpus_dir / row.adapt_on))
            how = {"method": adapted.method, "audio": identity.unlabelled_data(store)}
            name = f"{row.name}_adapt_{adapted.method}"
            folder = folders.of(name, records[adapted.source] | {"adapt": how})
            for seed in plan.seeds:
                own = PlannedRun(index, seed, Run(folder / f"seed{seed}"))
                runs.append((own, sources[adapted.source, seed]))
    return runs


def stored_experiments(exp_dir: Path) -> dict[Path, Record]:
    records = {folder: identity.read_experiment(folder) for folder in sorted(exp_dir.glob("*/"))}
    # One with a seed is a run that was trained by hand.
    return {folder: one for folder, one in records.items() if one and "seed" not in one}


def find_experiments(
    stored: dict[Path, Record], wanted: Record, view: View = dict
) -> Iterator[Path]:
    """The folders whose records, seen through `view`, equal the wanted one."""
    for folder, record in stored.items():
        same_kind = record["config"]["backbone"] == wanted["config"]["backbone"]
        if same_kind and not identity.differences(view(record), view(wanted)):
            yield folder


class _Folders:
    def __init__(self, exp_dir: Path, claim: bool) -> None:
        self._exp_dir, self._claim = exp_dir, claim
        self._stored = stored_experiments(exp_dir)

    def of(self, name: str, record: Record) -> Path:
        folder = next(find_experiments(self._stored, record), None)
        if folder is None:
            paths = (self._exp_dir / (name if n == 1 else f"{name}_{n}") for n in count(1))
            folder = next(one for one in paths if not one.exists() and one not in self._stored)
            if self._claim and (first := self._stored.get(self._exp_dir / name)):
                changed = identity.described(identity.differences(first, record))
                print(
                    f"{folder.name}: is new, since {name} is for another {changed}", file=sys.stderr
                )
        elif "code" in self._stored[folder] or "code" not in record:
            return folder
        elif self._claim:
            warn(
                f"{folder}: did not record the source of your class, so it is taken to be today's; "
                "if you have edited the class since, use --force true"
            )
        self._stored[folder] = record
        if self._claim:
            identity.write_experiment(folder, record)
        return folder
