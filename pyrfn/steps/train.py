"""`steps/train.sh`: one network, from one data directory into one run's folder."""

from collections.abc import Collection
from pathlib import Path

from filelock import FileLock

from pyrfn.data.datadir import DataDir, in_domains
from pyrfn.data.store import Store
from pyrfn.data.tables import read_table, write_table
from pyrfn.errors import UserError
from pyrfn.runs import Run
from pyrfn.source import source_digest
from pyrfn.steps import identity
from pyrfn.steps.features import Archives, make_missing
from pyrfn.steps.settings import corpus_dir_of
from pyrfn.tasks import TASKS
from pyrfn.training import start
from pyrfn.training.config import AUTO, RunConfig
from pyrfn.training.device import find_device
from pyrfn.training.model import Model, methods_of
from pyrfn.training.sets import unlabelled_ids
from pyrfn.training.validation import reason_to_validate
from pyrfn.use.sources import validation_beside, write_sources


def train(
    config: RunConfig, data_dir: Path, run: Run, valid: Path | None = None, *, force: bool = False
) -> bool:
    """Resumes an interrupted run. Returns False, and trains nothing, for a finished one."""
    task, data = TASKS[config.task], DataDir(data_dir)
    corpus_dir = corpus_dir_of(data_dir, config.data.train_dir)
    store = make_missing(Archives.of(config, training=True).stores(data))
    if name := config.distillation.unlabelled:
        make_missing(Archives.of(config, training=True).stores(DataDir(corpus_dir / name)))
    valid, checked = valid or _configured_validation(config, corpus_dir), None
    if valid:
        task.check_test_set(config, DataDir(valid))
        checked = make_missing(Archives.of(config, training=False).stores(DataDir(valid)))
    if not (config.data.validation or reason_to_validate(config)):
        checked = None  # it is only logged, so it is no part of what the run is
    record = {
        "config": config.experiment(),
        "data": identity.training_data(config, store, corpus_dir, sounds_of(config), checked),
        **code_of(config),
    }
    run.path.mkdir(parents=True, exist_ok=True)
    with FileLock(run.lock):
        started = not force and (run.model.exists() or run.checkpoint.exists())
        identity.claim(run.path, record, config.seed, started=started, view=identity.training_part)
        if force:
            run.clear()
        digests, ids = (
            store.digests(),
            in_domains(data, config.data.train_domains, config.data.held_out_domains),
        )
        own = {key: digests[key] for key in ids}
        write_table(run.heard, own | heard_besides(config, corpus_dir, store, set(own.values())))
    finished = run.model.exists()
    start.train(config, corpus_dir, run, valid)
    model = Model.load(run.path, trust_code=config.import_paths())
    validation = valid or validation_beside(corpus_dir, config)
    write_sources(run, data_dir, validation)
    model.to(find_device(config.runtime.device))
    model.cache_outputs()
    held_out = DataDir(validation) if validation else None
    with model.sharing_outputs(data), model.sharing_outputs(held_out or data):
        task.prepare_testing(model, run, data, held_out)
    return not finished


def heard_besides(
    config: RunConfig, corpus_dir: Path, store: Store, known: Collection[str] = ()
) -> dict[str, str]:
    """Fingerprints of the audio that reaches a student through its teachers, or without labels."""
    heard: dict[str, str] = {}
    for number, teacher in enumerate(config.distillation.teachers, start=1):
        if (path := Run(Path(teacher)).heard).exists():
            heard |= {f"teacher{number}/{key}": one for key, one in read_table(path).items()}
    if name := config.distillation.unlabelled:
        digests = Store(data := DataDir(corpus_dir / name), store.config).digests()
        heard |= {f"unlabelled/{key}": digests[key] for key in unlabelled_ids(config, data)}
    return {key: one for key, one in heard.items() if one not in known}


def _configured_validation(config: RunConfig, corpus_dir: Path) -> Path | None:
    """Only a recipe makes a validation set, since that takes data from the training set."""
    if config.data.validation not in (None, AUTO):
        return corpus_dir / str(config.data.validation)
    if reason := reason_to_validate(config) or (config.data.validation and "data.validation=auto"):
        raise UserError(f"{reason} needs validation data; give --valid DATA_DIR")
    return None


def sounds_of(config: RunConfig) -> list[str]:
    """The further data directories that training reads, beside its own."""
    own = [name for method in methods_of(config).values() for name in method.data_dirs()]
    return [*own, *config.augment.data_dirs()]


def code_of(config: RunConfig) -> identity.Record:
    paths = config.import_paths()
    return {"code": {path: source_digest(path) for path in paths}} if paths else {}
