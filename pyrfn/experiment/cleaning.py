"""`pyrfn runs --clean`: removing the features and checkpoints that no run needs."""

import shutil
from collections.abc import Iterator
from pathlib import Path

from filelock import FileLock

from pyrfn.config import RunConfig
from pyrfn.data.datadir import DataDir
from pyrfn.data.features import LOCK
from pyrfn.data.pipes import is_pipe
from pyrfn.errors import UserError
from pyrfn.experiment.inventory import folders_in, is_locked, runs_in, size_of
from pyrfn.identity import read_experiment
from pyrfn.steps.features import Archives
from pyrfn.tasks.rnorm.config import RowConfig


def clean(folder: Path) -> Iterator[tuple[Path, int]]:
    """Each thing that it has removed, with its bytes. All of it can be computed again."""
    folder = folder.resolve()
    for run in runs_in(folder):
        if run.is_trained and run.checkpoint.exists() and not is_locked(run):
            yield run.checkpoint, run.checkpoint.stat().st_size
            run.checkpoint.unlink()
    places = (one for one in [folder / "exp", folder, *folder.parents] if one.name == "exp")
    if not (exp := next(filter(Path.is_dir, places), None)):
        return
    needed = set(_needed(exp))
    for path in sorted(exp.parent.glob("data/*/*/wav.scp")):
        if (exp / path.parts[-3]).is_relative_to(folder):
            yield from _clean_archives(DataDir(path.parent), needed)


def _needed(exp: Path) -> Iterator[Archives]:
    """Of every experiment in the work folder, finished, failed or only planned."""
    for folder in folders_in(exp):
        if not (config := (read_experiment(folder) or {}).get("config")):
            continue
        if "train" not in config:
            yield Archives.of(RowConfig(features=config.get("features", {})), training=False)
        elif (network := RunConfig.model_validate(config)).import_paths():
            raise UserError(
                f"{folder}: only its own classes know which features it needs, so none are "
                "removed; delete the folders in data/*/*/archives/ that you can spare"
            )
        else:
            yield Archives.of(network, training=True)


def _clean_archives(data: DataDir, needed: set[Archives]) -> Iterator[tuple[Path, int]]:
    """Where audio is missing, or comes from a pipe, an archive may be all that is left of it."""
    if any(is_pipe(one.source) or not Path(one.source).is_file() for one in data.utterances):
        return
    kept = {store.path for archives in needed for store in archives.stores(data)}
    listed = (data.path / "feats.scp").read_text() if "feats.scp" in data.names else ""
    for archive in (one.parent for one in sorted(data.path.glob("archives/*/store.json"))):
        if archive not in kept and f"/archives/{archive.name}/" not in listed:
            yield archive, size_of(archive)
            with FileLock(data.path / LOCK):
                shutil.rmtree(archive)
