"""`steps/evaluate.sh` and `steps/extract_embeddings.sh`: a finished run on a data directory."""

import statistics
from collections.abc import Sequence
from pathlib import Path

import torch

from pyrfn.cores import usable_cores
from pyrfn.corpora.leaks import Leak, LeakCheck
from pyrfn.data.datadir import DataDir, domains_of, is_dummy
from pyrfn.data.tables import read_table
from pyrfn.errors import UserError, warn
from pyrfn.runs import Run
from pyrfn.scoring.folders import EmbeddingFolder
from pyrfn.steps import identity
from pyrfn.steps.features import Archives, make_missing
from pyrfn.steps.report import UNCHECKED, Origin
from pyrfn.steps.settings import corpus_dir_of
from pyrfn.tasks.base import Tested
from pyrfn.tasks.inference import embed
from pyrfn.tasks.verification import read_background
from pyrfn.training.device import find_device
from pyrfn.training.model import Model
from pyrfn.use.sources import validation_beside


def load(
    run_dir: Path, device: str, trust_code: bool | Sequence[str], *, own_threads: bool = False
) -> Model:
    """With `own_threads`, as many as in training, so that a table's jobs keep to their cores."""
    model = Model.load(run_dir, trust_code=trust_code)
    if own_threads:
        torch.set_num_threads(min(model.config.runtime.threads, usable_cores()))
    return model.to(find_device(device))


def evaluate(model: Model, run: Run, data: DataDir, out: Path, *, check: bool = False) -> Tested:
    """`out` may be the run's own folder, but a recipe's run keeps the test that it was made for.

    With `check`, the features are stored, and the audio is compared with what the run trained on.
    """
    config, is_own = model.config, out.resolve() == run.path.resolve()
    corpus_dir = corpus_dir_of(data.path, config.data.test)
    if Run(out).config.exists() and not is_own:
        raise UserError(f"{out}: would overwrite another run's results; name another folder")
    planned = identity.planned_record(run.path) if is_own else None
    if planned:
        store = make_missing(Archives.of(config, training=False).stores(data))
        if identity.tested_data(config, store) != planned["data"]["test"]:
            raise UserError(
                f"{out}: keeps a recipe's results on other data than {data.path}. If that changed "
                "after this job was queued, run the recipe again; otherwise name another folder"
            )
        training, valid = corpus_dir / config.data.train_dir, validation_beside(corpus_dir, config)
        model.task.prepare_testing(model, run, DataDir(training), DataDir(valid) if valid else None)
    leaks = _leaks(model, run, data) if check and not planned else UNCHECKED
    model.cache_outputs()
    with model.sharing_outputs(data):
        tested = model.task.test(model, run, data)
    tested.results["corpus"] = corpus_dir.name
    if not planned:
        Origin.of(run, config, data.path, leaks).write(out)
    tested.write(out)
    return tested


def extract_embeddings(model: Model, run: Run, data: DataDir, out: Path) -> int:
    """With all that `steps/score.sh` needs to score them as the run does. Returns their number."""
    require_embeddings(model, run)
    scoring = model.config.scoring
    background = read_background(run) if scoring.reads_training_set else None
    embeddings, lengths = embed(model, data)
    facts = {
        "seen_domains": model.domains,
        **model.facts(statistics.median_low(lengths)),
        "corpus": data.path.absolute().parent.name,
    }
    EmbeddingFolder(out).write(embeddings, scoring, background, facts)
    return len(embeddings.keys)


def require_embeddings(model: Model, run: Run) -> None:
    if model.task.outputs != "embeddings":
        raise UserError(f"{run.path}: is a classifier; embeddings come from a run of egs/sv")


def _leaks(model: Model, run: Run, data: DataDir) -> str:
    if not (run.heard.exists() and "wav.scp" in data.names):
        return UNCHECKED
    heard, domains = {audio: key for key, audio in read_table(run.heard).items()}, domains_of(data)
    tested = make_missing(Archives.of(model.config, training=False).stores(data)).digests()
    pairs = [
        (k, heard[one]) for k, one in tested.items() if one in heard and not is_dummy(domains[k])
    ]
    names = ["the training data", data.path.absolute().name]
    leaks = [Leak("audio", names[0], names[1], pairs)] if pairs else []
    sentence = LeakCheck(dict.fromkeys(names, ""), ["audio"], leaks).sentence()
    warn(sentence if pairs else None)
    return sentence
