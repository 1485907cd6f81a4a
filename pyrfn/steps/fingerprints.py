"""The record that identifies a network's training, in a recipe and by hand alike.

The fingerprints are of the decoded audio and the labels, so moving a corpus changes none.
"""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from pyrfn.config import RunConfig
from pyrfn.data.audio import read_utterances
from pyrfn.data.datadir import DataDir, domains_of, in_domains
from pyrfn.data.decoding import Decoder
from pyrfn.data.store import Store
from pyrfn.files import digest
from pyrfn.identity import Record, file_digest
from pyrfn.runs import Run
from pyrfn.source import source_digest
from pyrfn.tasks import task_of


def record_of(config: RunConfig, data: dict[str, Any], code: dict[str, str]) -> Record:
    return {"config": config.experiment(), "data": data} | ({"code": code} if code else {})


def code_of(config: RunConfig) -> dict[str, str]:
    """Of the user's own classes. This imports them."""
    return {path: source_digest(path) for path in config.import_paths()}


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
    found: dict[str, Any] = {
        "train": _labelled(config, store, ids),
        "augmentation": [_sounds(corpus_dir, name) for name in sounds],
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
    lists = [file_digest(store.data.path / name) for name in task_of(config).test_lists]
    return digest([audio, *lists]) if lists else audio


def unlabelled_data(store: Store) -> str:
    store.require_current()
    audio, domains = store.digests(), domains_of(store.data)
    return digest([[key, audio[key], domains[key]] for key in store.data.ids])


def _sounds(corpus_dir: Path, name: str) -> str:
    """What stage 1 has decoded is not read again, but for digital silence and damaged files."""
    utterances = sorted(DataDir(corpus_dir / name).utterances, key=lambda one: one.id)
    known = {u: one.fingerprint for u, one in Decoder(corpus_dir).decode(utterances)[0].items()}
    known |= {u: a.digest() for u, a in read_utterances(u for u in utterances if not known.get(u))}
    return digest([known[one] for one in utterances])


def _labelled(config: RunConfig, store: Store, ids: list[str]) -> str:
    store.require_current()
    data = store.data
    columns = [store.digests(), data.names_in(task_of(config).label_table), domains_of(data)]
    if "utt2uniq" in data.names:
        columns.append(data.column("utt2uniq"))
    return digest([[key, *(column[key] for column in columns)] for key in ids])
