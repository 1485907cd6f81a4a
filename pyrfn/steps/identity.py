"""What makes an experiment the same as an earlier one: its settings, its data and its code.

The data's fingerprints are of the decoded audio and the labels, so moving a corpus changes none.
"""

import hashlib
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from pyrfn.config import RunConfig, completed
from pyrfn.data.audio import read_clips
from pyrfn.data.datadir import DataDir, domains_of, in_domains
from pyrfn.data.store import Store
from pyrfn.errors import UserError, some_of
from pyrfn.files import digest, read_record, write_record
from pyrfn.runs import Run
from pyrfn.tasks import TASKS

FORMAT_VERSION = 1
RECORD = "experiment.json"
FIRST_RNORM_RECORD = "settings.json"  # the first release's name for it in egs/rnorm

Record = dict[str, Any]  # config, data and, with a user's own classes, code
View = Callable[[Record], Record]


def training_data(
    config: RunConfig,
    store: Store,
    corpus_dir: Path,
    sounds: Iterable[str],
    validation: Store | None = None,
) -> dict[str, Any]:
    """`sounds` names the data directories that augmentation reads."""
    data = config.data
    ids = in_domains(store.data, data.train_domains, data.held_out_domains)
    clips = (read_clips(DataDir(corpus_dir / name)).values() for name in sounds)
    found: dict[str, Any] = {
        "train": _labelled(config, store, ids),
        "augmentation": [digest([clip.digest() for clip in own]) for own in clips],
    }
    if validation:
        found["validation"] = tested_data(config, validation)
    if teachers := config.distillation.teachers:
        found["teachers"] = [file_digest(Run(Path(one)).model) for one in teachers]
    if name := config.distillation.unlabelled:
        found["unlabelled"] = unlabelled_data(Store(DataDir(corpus_dir / name), store.config))
    start = {"start": file_digest(Run(Path(config.init_from)).model)} if config.init_from else {}
    return found | start


def tested_data(config: RunConfig, store: Store) -> str:
    audio = _labelled(config, store, in_domains(store.data, None, []))
    lists = [file_digest(store.data.path / name) for name in TASKS[config.task].test_lists]
    return digest([audio, *lists]) if lists else audio


def unlabelled_data(store: Store) -> str:
    store.require_current()
    audio, domains = store.digests(), domains_of(store.data)
    return digest([[key, audio[key], domains[key]] for key in store.data.ids])


def training_part(record: Record) -> Record:
    """A record without what only testing reads."""
    config = record["config"] | {"scoring": None, "data": record["config"]["data"] | {"test": None}}
    return record | {"config": config, "data": record["data"] | {"test": None}}


def read_experiment(folder: Path) -> Record | None:
    for path in (folder / RECORD, folder / FIRST_RNORM_RECORD):
        if path.exists():
            record = read_record(path, FORMAT_VERSION)
            of_a_network = "train" in record["config"]
            return record | {"config": completed(record["config"])} if of_a_network else record
    return None


def write_experiment(folder: Path, record: Record) -> None:
    write_record(folder / RECORD, FORMAT_VERSION, record)


def differences(stored: Record, wanted: Record, prefix: str = "") -> list[str]:
    """The names of what differs. The first release stored no code, so any code matches that."""
    names = []
    for key in dict.fromkeys([*wanted, *stored]):
        old, new = stored.get(key), wanted.get(key)
        if isinstance(old, dict) and isinstance(new, dict):
            names += differences(old, new, f"{prefix}{key}.")
        elif old != new and (prefix or key != "code" or old is not None):
            names.append(prefix + key)
    return names


def claim(folder: Path, record: Record, seed: int, *, started: bool, view: View = dict) -> None:
    """Refuse to go on in a folder whose work is of other settings, data or code.

    A recipe keeps the record beside its seeds' folders. A step called by hand keeps it in its own.
    """
    home = Run(folder).home
    if check_planned(home, record, seed, view):
        return
    record = record | {"seed": seed}
    if not started:
        write_experiment(folder, record)
    elif not (stored := read_experiment(folder)):
        raise UserError(f"{home}: holds work of unknown settings; name another, or use --force")
    elif changed := differences(view(stored), view(record)):
        raise UserError(
            f"{home}: holds work for another {described(changed)}; name another folder, or "
            "start this one again with --force"
        )


def check_planned(folder: Path, record: Record, seed: int, view: View) -> bool:
    """Whether it is a recipe's folder. Refuses one that is for other work."""
    if planned := planned_record(folder):
        changed = differences(view(planned), view(record))
        if changed := changed + ["seed"] * (folder.name != f"seed{seed}"):
            raise UserError(
                f"{folder}: is a recipe's folder for another {described(changed)}. If that "
                "changed after this job was queued, run the recipe again; or name another folder"
            )
    return bool(planned)


def planned_record(folder: Path) -> Record | None:
    """That of the experiment which a recipe made this seed's folder for."""
    return read_experiment(folder.parent) if folder.name.startswith("seed") else None


def file_digest(path: Path) -> str | None:
    if not path.exists():
        return None
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _labelled(config: RunConfig, store: Store, ids: list[str]) -> str:
    store.require_current()
    data = store.data
    columns = [store.digests(), data.names_in(config.label_table), domains_of(data)]
    if "utt2uniq" in data.names:
        columns.append(data.column("utt2uniq"))
    return digest([[key, *(column[key] for column in columns)] for key in ids])


def described(names: list[str]) -> str:
    words = {"data.train": "training set", "data.augmentation": "set of sounds", "data": "corpus"}
    words |= {"data.validation": "validation set", "data.teachers": "teacher"}
    words |= {"data.unlabelled": "set of unlabelled audio", "data.test": "test set"}
    plain = (
        words.get(name, name.removeprefix("config.").replace("code.", "source of "))
        for name in names
    )
    return some_of(plain)
