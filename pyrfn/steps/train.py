"""`steps/train.sh`: one network, from one data directory into one run's folder."""

import shutil
from pathlib import Path

from filelock import FileLock

from pyrfn import identity
from pyrfn.config import AUTO, RunConfig
from pyrfn.data.datadir import DataDir
from pyrfn.data.features import make_missing
from pyrfn.data.spellings import refuse_several_labels
from pyrfn.errors import DIVERGED, UserError
from pyrfn.model.device import find_device
from pyrfn.model.model import Model
from pyrfn.model.tensor_files import is_tensor_file
from pyrfn.outputs import check_folder, is_record
from pyrfn.runs import Run
from pyrfn.steps.features import Archives
from pyrfn.steps.fingerprints import code_of, record_of, training_data
from pyrfn.steps.settings import corpus_dir_of
from pyrfn.tasks import task_of
from pyrfn.training import start
from pyrfn.training.ledger import earlier_runs, sounds_of, validation_shapes
from pyrfn.training.validation import reason_to_validate
from pyrfn.use.adapters.statistics import store_training_bands
from pyrfn.use.sources import validation_beside, write_sources


def train(
    config: RunConfig, data_dir: Path, run: Run, valid: Path | None = None, *, force: bool = False
) -> bool:
    """Resumes an interrupted run. Returns False, and trains nothing, for a finished one."""
    _check_folder(config, run)
    task, data = task_of(config), DataDir(data_dir)
    if not (config.verifies or run.model.exists() or run.checkpoint.exists()):
        labels = data.column(task.label_table)
        refuse_several_labels({label: labels.place(key) for key, label in labels.items()})
    corpus_dir = corpus_dir_of(data_dir, config.data.train_dir)
    store = make_missing(Archives.of(config, training=True).stores(data))
    if name := config.distillation.unlabelled:
        make_missing(Archives.of(config, training=True).stores(DataDir(corpus_dir / name)))
    valid, checked = valid or _configured_validation(config, corpus_dir), None
    if valid:
        task.check_test_set(config, DataDir(valid))
        checked = make_missing(Archives.of(config, training=False).stores(DataDir(valid)))
    if not validation_shapes(config):
        checked = None
    heard = training_data(config, store, corpus_dir, sounds_of(config), checked)
    record = record_of(config, heard, code_of(config))
    run.path.mkdir(parents=True, exist_ok=True)
    with FileLock(run.lock, is_singleton=True):
        finished = run.model.exists() and not (force or run.is_being_replaced)
        target = _claim(run, record, config.seed, force)
        try:
            start.train(config, corpus_dir, target, valid)
        except BaseException as error:
            resumes = target.checkpoint.exists() and DIVERGED not in str(error)
            if force and target != run and not resumes:
                shutil.rmtree(target.path)
            raise
        if target != run:
            run.finish_replacement()
    model = Model.load(run.path, trust_code=config.import_paths())
    validation = valid or validation_beside(corpus_dir, config)
    write_sources(run, data_dir, validation)
    model.to(find_device(config.runtime.device))
    model.cache_outputs()
    held_out = DataDir(validation) if validation else None
    with model.sharing_outputs(data), model.sharing_outputs(held_out or data):
        task.prepare_testing(model, run, data, held_out)
    store_training_bands(model, run, data)
    return not finished


def _check_folder(config: RunConfig, run: Run) -> None:
    home = run.path.resolve()
    for earlier in (Path(one).resolve() for one in earlier_runs(config)):
        if earlier == home or earlier.parent == home / run.domains.name:
            raise UserError(
                f"{run.path}: holds the model that this training starts or learns from; "
                "name another folder for the new run"
            )
    is_ours = identity.planned_record(run.path) or is_record(run.experiment, "seed")
    is_ours = is_ours or any(map(is_tensor_file, (run.model, run.checkpoint)))
    check_folder(run.path, [*run.files(), run.log], "a run", is_ours=bool(is_ours))


def _claim(run: Run, record: identity.Record, seed: int, force: bool) -> Run:
    """The folder to train in. A finished run stays until the one that replaces it is whole."""
    view = identity.training_part
    if force:
        identity.check_planned(run.path, record, seed, view)
        run.start_again()
    target = run.replacement if run.is_being_replaced else run
    started = target.model.exists() or target.checkpoint.exists()
    identity.claim(target.path, record, seed, started=started, view=view)
    return target


def _configured_validation(config: RunConfig, corpus_dir: Path) -> Path | None:
    """Only a recipe makes a validation set, since that takes data from the training set."""
    if config.data.validation not in (None, AUTO):
        return corpus_dir / str(config.data.validation)
    if reason := reason_to_validate(config) or (config.data.validation and "data.validation=auto"):
        raise UserError(f"{reason} needs validation data; give --valid DATA_DIR")
    return None
