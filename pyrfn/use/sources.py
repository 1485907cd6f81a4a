"""Finding the data directories that a run was trained with."""

from pathlib import Path

from pyrfn.config import RunConfig
from pyrfn.data.datadir import DataDir, Utterance, in_domains
from pyrfn.data.heard import digests_of
from pyrfn.data.pipes import is_pipe
from pyrfn.errors import MissingTraining, UserError
from pyrfn.files import read_record, write_record
from pyrfn.model.model import Model
from pyrfn.runs import Run

FORMAT_VERSION = 1


def validation_beside(corpus_dir: Path, config: RunConfig) -> Path | None:
    path = corpus_dir / "validation"
    return path if (path / "wav.scp").exists() and config.data.train_dir != path.name else None


def write_sources(run: Run, training: Path, validation: Path | None) -> None:
    paths = {"train": training, "validation": validation}
    record = {name: str(path.absolute()) for name, path in paths.items() if path}
    write_record(run.sources, FORMAT_VERSION, record)


def find_source(run: Run, config: RunConfig, name: str) -> DataDir | None:
    """The `train`, `validation` or `test` set: where the run says, or where its recipe keeps it."""
    stored = read_record(run.sources, FORMAT_VERSION) if run.sources.exists() else {}
    places = [Path(stored[name])] if name in stored else []
    corpus_dirs = [Path(stored["train"]).parent] if "train" in stored else []
    if len(folders := run.path.resolve().parents) > 3:  # <work>/exp/<corpus>/<experiment>
        corpus_dirs.append(folders[3] / "data" / folders[1].name)
    folder = {"train": config.data.train_dir, "test": config.data.test}.get(name, name)
    if name == "train" or folder != config.data.train_dir:
        places += [corpus_dir / folder for corpus_dir in corpus_dirs]
    data = next((DataDir(path) for path in places if (path / "wav.scp").exists()), None)
    # A run may come from anyone, so it never chooses a command to run.
    if data and any(is_pipe(one.source) for one in data.utterances):
        option = "--train" if name == "train" else "--valid"
        raise UserError(
            f"{data.path}: its wav.scp runs commands; if you trust them, give it as {option}"
        )
    return data


def training_set(run: Run, model: Model, given: DataDir | None) -> tuple[DataDir, list[str]]:
    """With those of its utterances that the model trained on, by their audio if that is known."""
    if given and not model.domains:  # it was imported, so any set may stand in
        return given, given.ids
    if not (data := given or find_source(run, model.config, "train")):
        raise MissingTraining(f"{run.path}: its training data is not found; name it with --train")
    if trained := model.ledger.training_audio():
        ids = sorted(k for k, one in digests_of(data, set(data.ids)).items() if one in trained)
        if 2 * len(ids) < min(len(trained), len(data.ids)):
            raise MissingTraining(
                f"{data.path}: only {len(ids):,} of its {len(data.ids):,} clips are among those "
                f"that {run.path} trained on; name its training data with --train"
            )
        return data, ids
    if "utt2domain" not in data.names:
        return data, data.ids
    chosen = model.config.data
    return data, in_domains(data, chosen.train_domains, chosen.held_out_domains)


def training_audio(run: Run, model: Model, given: DataDir | None) -> list[Utterance]:
    data, ids = training_set(run, model, given)
    wanted = set(ids)
    return [one for one in data.utterances if one.id in wanted]
