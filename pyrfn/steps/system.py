"""The steps of `egs/rnorm` all begin by reading their system."""

from pathlib import Path

from pyrfn.errors import UserError
from pyrfn.steps.settings import read_settings
from pyrfn.tasks.rnorm.config import RowConfig
from pyrfn.tasks.rnorm.system import System


def read_system(
    config: Path, corpus_dir: Path, folder: Path, seed: int, sv_run: Path | None = None,
    *, set: str = "", method: str = "",
) -> System:  # fmt: skip
    settings = read_settings(config, corpus_dir, set=set, method=method)
    if not isinstance(settings, RowConfig):
        raise UserError(f"{config}: is not for egs/rnorm; add the line 'task: score_normalisation'")
    return System(folder, settings, seed, corpus_dir, sv_run)
