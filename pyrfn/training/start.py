"""Training one run: its lock, its log, and its processes."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock

from pyrfn.config import RunConfig
from pyrfn.data.datadir import DataDir
from pyrfn.model.device import find_device
from pyrfn.runs import Run
from pyrfn.training.ledger import bands_of_training, ledger_of_training, outside_data
from pyrfn.training.loop import Trainer, log
from pyrfn.training.sets import open_training_set
from pyrfn.training.team import Team
from pyrfn.training.torchrun import start_team, work_in_team


def train(config: RunConfig, corpus_dir: Path, run: Run, validation: Path | None = None) -> None:
    """Train a run to its end, from its checkpoint if it has one. A finished run is left alone."""
    run.path.mkdir(parents=True, exist_ok=True)
    with FileLock(run.lock, is_singleton=True):  # a second command waits, and finds it finished
        if run.model.exists():
            return
        with _logging_to(run.log):
            run.discard_partial_files()
            config.write(run.config)
            runtime = config.runtime
            paths = {"corpus": corpus_dir, "run": run.path, "validation": validation}
            job = {"config": config.model_dump(), **{k: str(v or "") for k, v in paths.items()}}
            if runtime.processes == 1:
                _fit(config, job, Team())
                return
            find_device(runtime.device, runtime.processes)
            start_team(__name__, runtime.processes, runtime.device == "cuda", job)


def _train_in_team(job: dict[str, Any], team: Team) -> None:
    if team.leads:
        _open_log(Run(Path(job["run"])).log)
    _fit(RunConfig.model_validate(job["config"]), job, team)


def _fit(config: RunConfig, job: dict[str, Any], team: Team) -> None:
    corpus_dir, validation = (
        Path(job["corpus"]),
        Path(job["validation"]) if job["validation"] else None,
    )
    trainer = Trainer(config, open_training_set(config, corpus_dir), team)
    if team.leads:
        model, ledger = trainer.model, ledger_of_training(config, corpus_dir, validation)
        model.ledger = ledger
        if not config.is_borrowed:
            model.bands = bands_of_training(config, trainer.data)
        model.outside_data = list(
            dict.fromkeys([*model.outside_data, *outside_data(config, ledger)])
        )
    trainer.fit(Run(Path(job["run"])), DataDir(validation) if validation else None)


def _open_log(path: Path) -> tuple[logging.Handler, logging.Handler]:
    file, terminal = logging.FileHandler(path, encoding="utf-8"), logging.StreamHandler(sys.stderr)
    file.setFormatter(logging.Formatter("%(asctime)s %(message)s", "%Y-%m-%d %H:%M:%S"))
    run = {"run": "/".join(path.parts[-3:-1])}
    terminal.setFormatter(logging.Formatter("%(run)s: %(message)s", defaults=run))
    log.setLevel(logging.INFO)
    log.handlers, log.propagate = [file, terminal], False
    logging.raiseExceptions = False  # on a full disk, the checkpoint's error is the one to show
    return file, terminal


@contextmanager
def _logging_to(path: Path) -> Iterator[None]:
    """Log to the terminal and to the run's file, which also gets the cause of a failure."""
    file, terminal = _open_log(path)
    try:
        yield
    except Exception as error:
        log.removeHandler(terminal)
        log.error(f"failed: {' '.join(str(error).split())}")
        raise
    finally:
        log.handlers = []
        file.close()


if __name__ == "__main__":
    work_in_team(_train_in_team)
