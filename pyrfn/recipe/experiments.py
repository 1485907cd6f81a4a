"""Which folder a row's runs belong in: the one with the same settings and data, or a new one."""

import hashlib
from collections.abc import Callable, Iterator
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

from filelock import FileLock

from pyrfn.data.audio import read_clips
from pyrfn.data.datadir import DataDir, domains_of, in_domains
from pyrfn.data.store import Store
from pyrfn.data.trials import ENROLMENT_MAP, TRIALS
from pyrfn.errors import UserError
from pyrfn.files import digest, read_record, write_record
from pyrfn.recipe.plan import Plan, PlannedRow
from pyrfn.settings import Layer
from pyrfn.training.run import Run

FORMAT_VERSION = 1
RECORD = "experiment.json"

Record = dict[str, Any]  # an experiment's settings, and the fingerprints of its data


class PlannedRun(NamedTuple):
    row: int
    seed: int
    run: Run


def experiment_records(plan: Plan) -> list[Record]:
    fingerprints = DataFingerprints(plan)
    return [{"config": row.config.experiment(), "data": fingerprints.of(row)} for row in plan.rows]


def assign_runs(plan: Plan, *, claim: bool) -> list[PlannedRun]:
    """Every run of a plan. Without `claim`, a new experiment's folder is named but not made."""
    plan.exp_dir.mkdir(parents=True, exist_ok=True)
    records = experiment_records(plan)
    folders: list[Path] = []
    with FileLock(plan.exp_dir / ".lock"):
        for row, record in zip(plan.rows, records, strict=True):
            folder = next(find_experiments(plan.exp_dir, record), None)
            if folder is None:
                names = (row.name if n == 1 else f"{row.name}_{n}" for n in count(1))
                candidates = (plan.exp_dir / name for name in names)
                folder = next(c for c in candidates if not c.exists() and c not in folders)
                if claim:
                    write_record(folder / RECORD, FORMAT_VERSION, record)
            folders.append(folder)
    return [
        PlannedRun(index, seed, Run(folder / f"seed{seed}"))
        for seed in plan.seeds  # outermost, so that an interrupted table has every row
        for index, folder in enumerate(folders)
    ]


def require_same_data(plan: Plan, planned: PlannedRun) -> None:
    """A job may wait in a queue while its corpus is prepared again."""
    record = read_record(planned.run.path.parent / RECORD, FORMAT_VERSION)
    if record["data"] != DataFingerprints(plan).of(plan.rows[planned.row]):
        raise UserError(
            f"{plan.corpus_dir}: changed after this job was queued; run the recipe again"
        )


class DataFingerprints:
    """Of the decoded audio and the labels, so that moving or re-preparing a corpus changes none."""

    def __init__(self, plan: Plan) -> None:
        self._corpus_dir = plan.corpus_dir
        self._stores = {stores[0].data.path: stores for stores in plan.stores()}
        self._known: dict[str, dict[str, Any]] = {}

    def of(self, row: PlannedRow) -> dict[str, Any]:
        data = row.config.data
        key = digest([data.model_dump(), row.config.task, row.data_dirs, row.config.init_from])
        if key not in self._known:
            test = self._labelled(row, data.test, None, [])
            if row.config.task == "verification":
                lists = (self._corpus_dir / data.test / name for name in (TRIALS, ENROLMENT_MAP))
                test = digest([test, *map(_file_digest, lists)])
            train = self._labelled(row, data.train_dir, data.train_domains, data.held_out_domains)
            self._known[key] = {
                "train": train,
                "test": test,
                "augmentation": [self._unlabelled(name) for name in row.data_dirs],
            }
            if row.config.init_from:
                self._known[key]["start"] = _file_digest(Run(Path(row.config.init_from)).model)
        return self._known[key]

    def _labelled(
        self, row: PlannedRow, name: str, wanted: list[str] | None, held_out: list[str]
    ) -> str:
        # Any current store has the audio's fingerprints, whichever front end it is for.
        stores = self._stores[self._corpus_dir / name]
        store = next(filter(Store.is_current, stores), stores[0])
        store.require_current()
        data = store.data
        columns = [
            store.digests(),
            data.names_in(row.config.label_table),
            domains_of(data),
        ]
        if "utt2uniq" in data.names:
            columns.append(data.column("utt2uniq"))
        ids = in_domains(data, wanted, held_out)
        return digest([[key, *(c[key] for c in columns)] for key in ids])

    def _unlabelled(self, name: str) -> str:
        return digest(
            [clip.digest() for clip in read_clips(DataDir(self._corpus_dir / name)).values()]
        )


def find_experiments(
    exp_dir: Path, wanted: Record, view: Callable[[Record], Record] = dict
) -> Iterator[Path]:
    """The folders whose records, seen through `view`, equal the wanted one."""
    for path in sorted(exp_dir.glob(f"*/{RECORD}")):
        record = read_record(path, FORMAT_VERSION)
        same_code = all(record["config"][k] == wanted["config"][k] for k in ("backbone", "method"))
        if same_code and view(record)["data"] == view(wanted)["data"]:
            try:
                if view(record) != view(wanted):
                    record["config"] = _with_defaults(record["config"])
            except UserError:
                continue  # the user's own class has since lost one of those settings
            if view(record) == view(wanted):
                yield path.parent


def _with_defaults(config: dict[str, Any]) -> dict[str, Any]:
    """A setting that a later release has added takes its default."""
    from pyrfn.recipe.resolve import resolve  # imports torch

    return resolve(Layer(config), trusted=None).experiment()


def _file_digest(path: Path) -> str | None:
    if not path.exists():
        return None
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
