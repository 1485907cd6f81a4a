"""Runs that differ only in how they are tested share one training."""

import shutil
from collections.abc import Collection
from pathlib import Path

from filelock import FileLock

from pyrfn import identity
from pyrfn.config import RunConfig
from pyrfn.errors import UserError
from pyrfn.files import replacing
from pyrfn.model.model import FORMAT_VERSION
from pyrfn.model.tensor_files import load_tensors, save_tensors
from pyrfn.runs import Run
from pyrfn.steps.settings import read_settings


def copy_twin(config_file: Path, twin: Run, run: Run, trusted: Collection[str]) -> None:
    """Give a run its twin's weights, under its own settings."""
    weights, record = load_tensors(twin.model, FORMAT_VERSION)
    seed, theirs = record["config"]["seed"], identity.planned_record(twin.path)
    config = read_settings(config_file, Path(), seed=seed, trust_code=trusted)
    assert isinstance(config, RunConfig)
    if not (theirs and identity.planned_record(run.path)):
        raise UserError(f"{run.path} and {twin.path}: both must be folders of a recipe's runs")
    for one in (theirs, theirs | {"config": config.experiment()}):
        identity.check_planned(run.path, one, seed, identity.training_part)
    run.path.mkdir(exist_ok=True)
    with FileLock(run.lock):
        run.clear()
        config.write(run.config)
        for source, copy in [(twin.history, run.history), (twin.log, run.log)]:
            if source.exists():
                with replacing(copy) as temporary:
                    shutil.copyfile(source, temporary)
        save_tensors(run.model, FORMAT_VERSION, weights, record | {"config": config.model_dump()})
