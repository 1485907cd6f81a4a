"""`steps/evaluate.sh` and `steps/extract_embeddings.sh`: a finished run on a data directory."""

import statistics
from collections.abc import Sequence
from pathlib import Path

import torch

from pyrfn import identity
from pyrfn.cores import usable_cores
from pyrfn.data.datadir import DataDir, domains_of
from pyrfn.data.features import make_missing
from pyrfn.data.heard import find_leaks
from pyrfn.data.ledger import WITH_LABELS, Hearing, Leaks, Ledger
from pyrfn.errors import UserError
from pyrfn.model.device import find_device
from pyrfn.model.inference import embed
from pyrfn.model.model import Model
from pyrfn.outputs import check_folder, is_record
from pyrfn.runs import Run
from pyrfn.scoring.confidence import calibration_ledger
from pyrfn.scoring.folders import EmbeddingFolder
from pyrfn.steps.features import Archives
from pyrfn.steps.fingerprints import tested_data
from pyrfn.steps.report import ORIGIN, Provenance
from pyrfn.steps.settings import corpus_dir_of
from pyrfn.tasks import task_of
from pyrfn.tasks.base import Tested
from pyrfn.tasks.verification import read_background
from pyrfn.use.sources import validation_beside


def load(
    run_dir: Path, device: str, trust_code: bool | Sequence[str], *, own_threads: bool = False
) -> Model:
    """With `own_threads`, as many as in training, so that a table's jobs keep to their cores."""
    model = Model.load(run_dir, trust_code=trust_code)
    if own_threads:
        torch.set_num_threads(min(model.config.runtime.threads, usable_cores()))
    return model.to(find_device(device))


def evaluate(
    model: Model, run: Run, data: DataDir, out: Path, *, allow_heard: bool = False
) -> Tested:
    """`out` may be the run's own folder, but a recipe's run keeps the test that it was made for."""
    config, is_own, written = model.config, out.resolve() == run.path.resolve(), Run(out)
    corpus_dir = corpus_dir_of(data.path, config.data.test)
    if (written.config.exists() or written.model.exists()) and not is_own:
        raise UserError(f"{out}: would overwrite another run's results; name another folder")
    is_ours = (
        is_own or is_record(out / ORIGIN, "label") or is_record(written.results, "seen_domains")
    )
    check_folder(out, [*written.test_files(), out / ORIGIN], "a test", is_ours=is_ours)
    planned = identity.planned_record(run.path) if is_own else None
    if planned:
        store = make_missing(Archives.of(config, training=False).stores(data))
        if tested_data(config, store) != planned["data"]["test"]:
            raise UserError(
                f"{out}: keeps a recipe's results on other data than {data.path}. If that changed "
                "after this job was queued, run the recipe again; otherwise name another folder"
            )
        training, valid = corpus_dir / config.data.train_dir, validation_beside(corpus_dir, config)
        task_of(model.config).prepare_testing(
            model, run, DataDir(training), DataDir(valid) if valid else None
        )
    model.cache_outputs()
    with model.sharing_outputs(data):
        tested = checked_test(model, run, data, allow_heard=allow_heard)
    tested.results["corpus"] = corpus_dir.name
    if not planned:
        Provenance.of(run, config, data.path).write(out)
    tested.write(out)
    return tested


def checked_test(model: Model, run: Run, data: DataDir, *, allow_heard: bool = False) -> Tested:
    """Refuses audio that the model has heard or, if that is allowed, marks the results."""
    leaks = _leaks(model, run, data)
    if not allow_heard:
        leaks.refuse(data.path)
    if leaks.heard:  # then those clips' domains are not unseen, whatever they were called before
        labelled = find_leaks(
            model.ledger.only(*WITH_LABELS), data, by_speaker=model.config.verifies
        )
        domains = domains_of(data)
        seen, others = (tuple({domains[key] for key in own.heard}) for own in (labelled, leaks))
        model.ledger += Ledger((Hearing("validation", seen), Hearing("unlabelled", others)))
    tested = task_of(model.config).test(model, run, data)
    tested.results.update(task=model.config.task, leaks=leaks.record())
    return tested


def extract_embeddings(model: Model, run: Run, data: DataDir, out: Path) -> int:
    """With all that `steps/score.sh` needs to score them as the run does. Returns their number."""
    require_embeddings(model, run)
    folder, scoring = EmbeddingFolder(out), model.config.scoring
    check_folder(
        out, folder.files(), "extracted embeddings", is_ours=is_record(folder.record, "scoring")
    )
    background = read_background(run) if scoring.reads_training_set else None
    embeddings, lengths = embed(model, data)
    facts = {
        **model.ledger.novelty().record(),
        **model.facts(statistics.median_low(lengths)),
        "corpus": data.path.absolute().parent.name,
        "leaks": _leaks(model, run, data),
    }
    folder.write(embeddings, scoring, background, facts)
    return len(embeddings.keys)


def require_embeddings(model: Model, run: Run) -> None:
    if model.outputs != "embeddings":
        raise UserError(f"{run.path}: is a classifier; embeddings come from a run of egs/sv")


def _leaks(model: Model, run: Run, data: DataDir) -> Leaks:
    ledger = model.ledger
    for own in (run, *run.domain_runs().values()):
        ledger += calibration_ledger(own.confidence).without("temperature")
    return find_leaks(ledger, data, by_speaker=model.config.verifies)
