"""Where a plan's systems and rows belong: with the same settings and data, or in a new folder."""

import hashlib
import shutil
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

from filelock import FileLock

from pyrfn.corpora.probes import SESSIONS
from pyrfn.data.cepstra import CepstraConfig
from pyrfn.data.datadir import DataDir, domains_of
from pyrfn.data.store import Store
from pyrfn.files import digest, read_record, write_record
from pyrfn.recipe.rnorm.config import RowConfig
from pyrfn.recipe.rnorm.plan import DATA_DIRS, Plan
from pyrfn.training.run import Run

FORMAT_VERSION = 1
RECORD = "settings.json"


@dataclass(frozen=True)
class System:
    """One seed of the GMM-UBM or of the embeddings, `exp/<corpus>/<backbone>/seed<k>/`."""

    path: Path
    config: RowConfig
    seed: int
    stores: dict[str, Store[CepstraConfig]]

    def data(self, name: str) -> DataDir:
        return self.stores[name].data

    @property
    def ubm(self) -> Path:
        return self.path / "ubm.safetensors"

    @property
    def models(self) -> Path:
        return self.path / "models.safetensors"

    @property
    def summary(self) -> Path:
        """Exists only once every score file does."""
        return self.path / "system.json"


class RowRun(NamedTuple):
    row: int
    system: System
    run: Run


def assign(plan: Plan) -> list[RowRun]:
    plan.exp_dir.mkdir(parents=True, exist_ok=True)
    groups = plan.stores()
    data = digest([_fingerprint(stores[0]) for stores in groups])
    runs = []
    with FileLock(plan.exp_dir / ".lock"):
        for index, row in enumerate(plan.rows):
            config = row.config
            record = {"config": config.system(), "data": data}
            if plan.sv_run and config.backbone == "embeddings":
                record["network"] = hashlib.sha256(Run(plan.sv_run).model.read_bytes()).hexdigest()
            system = _claim(plan.exp_dir, config.backbone, record)
            own = {"config": config.row(), "system": system.name}
            folder = _claim(plan.exp_dir, row.name, record | own)
            stores = [next(s for s in group if s.config == config.features) for group in groups]
            for seed in plan.seeds:
                named = dict(zip(DATA_DIRS, stores, strict=True))
                one = System(system / f"seed{seed}", config, seed, named)
                runs.append(RowRun(index, one, Run(folder / f"seed{seed}")))
    return runs


def systems(plan: Plan) -> list[System]:
    return list({one.system.path: one.system for one in assign(plan)}.values())


def clear(plan: Plan) -> None:
    """Remove the plan's systems, and every row that was made from them."""
    for system in systems(plan):
        for path in plan.exp_dir.glob(f"*/{RECORD}"):
            if read_record(path, FORMAT_VERSION).get("system") == system.path.parent.name:
                shutil.rmtree(path.with_name(system.path.name), ignore_errors=True)
        shutil.rmtree(system.path, ignore_errors=True)


def _fingerprint(store: Store) -> list[Any]:
    store.require_current()
    data = store.data
    sessions = data.column(SESSIONS) if SESSIONS in data.names else None
    return [store.digests(), data.column("utt2spk"), domains_of(data), sessions]


def _claim(exp_dir: Path, name: str, record: dict[str, Any]) -> Path:
    def complete(one: dict[str, Any]) -> dict[str, Any]:
        """Validated again, so that a setting added by a later release takes its default."""
        return one | {"config": RowConfig.model_validate(one["config"])}

    wanted = complete(record)
    for path in sorted(exp_dir.glob(f"*/{RECORD}")):
        if complete(read_record(path, FORMAT_VERSION)) == wanted:
            return path.parent
    names = (name if n == 1 else f"{name}_{n}" for n in count(1))
    folder = next(exp_dir / one for one in names if not (exp_dir / one).exists())
    write_record(folder / RECORD, FORMAT_VERSION, record)
    return folder
