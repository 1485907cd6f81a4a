"""Which folder a row's runs belong in: the one with the same settings and data, or a new one."""

from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

from filelock import FileLock

from pyrfn.data.audio import read_clips
from pyrfn.data.batches import domains_of, in_domains
from pyrfn.data.datadir import DataDir
from pyrfn.data.store import Store
from pyrfn.errors import UserError
from pyrfn.files import digest, read_record, write_record
from pyrfn.recipe.plan import Plan, PlannedRow
from pyrfn.recipe.resolve import resolve
from pyrfn.settings import Layer
from pyrfn.training.run import Run
from pyrfn.training.tasks import TASKS

FORMAT_VERSION = 1
RECORD = "experiment.json"


class PlannedRun(NamedTuple):
    row: int
    seed: int
    run: Run


def assign_runs(plan: Plan, *, claim: bool) -> list[PlannedRun]:
    """Every run of a plan. Without `claim`, a new experiment's folder is named but not made."""
    plan.exp_dir.mkdir(parents=True, exist_ok=True)
    fingerprints = DataFingerprints(plan)
    folders: list[Path] = []
    with FileLock(plan.exp_dir / ".lock"):
        for row in plan.rows:
            record = {"config": row.config.experiment(), "data": fingerprints.of(row)}
            folder = _find(plan.exp_dir, record)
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
        key = digest([data.model_dump(), row.config.task, row.data_dirs])
        if key not in self._known:
            self._known[key] = {
                "train": self._labelled(row, data.train_dir, data.train_domains),
                "test": self._labelled(row, data.test, None),
                "augmentation": [self._unlabelled(name) for name in row.data_dirs],
            }
        return self._known[key]

    def _labelled(self, row: PlannedRow, name: str, wanted: list[str] | None) -> str:
        # Any current store has the audio's fingerprints, whichever front end it is for.
        stores = self._stores[self._corpus_dir / name]
        store = next(filter(Store.is_current, stores), stores[0])
        store.require_current()
        data = store.data
        columns = [
            store.digests(),
            data.names_in(TASKS[row.config.task].label_table),
            domains_of(data),
        ]
        if "utt2uniq" in data.names:
            columns.append(data.column("utt2uniq"))
        return digest([[key, *(c[key] for c in columns)] for key in in_domains(data, wanted)])

    def _unlabelled(self, name: str) -> str:
        return digest(
            [clip.digest() for clip in read_clips(DataDir(self._corpus_dir / name)).values()]
        )


def _find(exp_dir: Path, wanted: dict[str, Any]) -> Path | None:
    for path in sorted(exp_dir.glob(f"*/{RECORD}")):
        record = read_record(path, FORMAT_VERSION)
        same_code = all(record["config"][k] == wanted["config"][k] for k in ("backbone", "method"))
        if same_code and record["data"] == wanted["data"]:
            try:
                # Resolved again, so that a setting added by a later release takes its default.
                stored = resolve(Layer(record["config"]), trusted=None).experiment()
            except UserError:
                continue  # the user's own class has since lost one of those settings
            if stored == wanted["config"]:
                return path.parent
    return None
