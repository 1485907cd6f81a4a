"""All that a training will hear, itself or through other runs."""

from dataclasses import replace
from pathlib import Path

from pyrfn.config import RunConfig
from pyrfn.data.audio import read_utterances
from pyrfn.data.batches import TrainingSet
from pyrfn.data.datadir import ONLY_DOMAIN, DataDir, domains_of, in_domains
from pyrfn.data.heard import digests_of, hearing_of
from pyrfn.data.ledger import Hearing, Ledger, Role
from pyrfn.data.speech import TELEPHONE, band_of, common_bands
from pyrfn.errors import UserError
from pyrfn.files import digest
from pyrfn.migrations import model_ledger
from pyrfn.model.model import methods_of
from pyrfn.plugins import is_pretrained
from pyrfn.runs import Run
from pyrfn.scoring.confidence import calibration_ledger
from pyrfn.training.sets import unlabelled_ids
from pyrfn.training.transfer import stored_record
from pyrfn.training.validation import reason_to_validate

BAND_CLIPS = 60


def ledger_of_training(config: RunConfig, corpus_dir: Path, validation: Path | None) -> Ledger:
    def hearing(role: Role, data: DataDir, ids: list[str] | None = None) -> Hearing:
        return hearing_of(role, data, data.ids if ids is None else ids, by_speaker=config.verifies)

    train, chosen = DataDir(corpus_dir / config.data.train_dir), config.data
    own = hearing(
        "training", train, in_domains(train, chosen.train_domains, chosen.held_out_domains)
    )
    hearings = [own, *(hearing("augmentation", DataDir(corpus_dir / n)) for n in sounds_of(config))]
    if validation and validation_shapes(config):
        hearings.append(hearing("validation", DataDir(validation)))
    gaps = [f"the pretraining of {Path(config.backbone).name}"] * is_pretrained(config.backbone)
    if name := config.distillation.unlabelled:
        data = DataDir(corpus_dir / name)
        hearings.append(_named(hearing("unlabelled", data, unlabelled_ids(config, data)), train))
        gaps += ["the domains of the unlabelled audio"] * ("utt2domain" not in data.names)
    ledger = Ledger(tuple(hearings), tuple(gaps))
    for run_dir in earlier_runs(config):
        ledger += ledger_of_run(Run(Path(run_dir))).passed_on(
            "/".join(Path(run_dir).parts[-2:]), own
        )
    return ledger


def bands_of_training(config: RunConfig, data: TrainingSet) -> list[str]:
    """From the first seconds of a fixed sample of its clips."""
    ids = set(sorted(data.ids, key=digest)[:BAND_CLIPS])
    sample = (one for one in data.store.data.utterances if one.id in ids)
    try:
        bands = common_bands(band_of(audio) for _, audio in read_utterances(sample, 5))
    except UserError:  # training needs only the archives
        return []
    return sorted({*bands, *[TELEPHONE] * bool(config.augment.telephone)})


def ledger_of_run(run: Run) -> Ledger:
    return model_ledger(run, stored_record(run.path)) + calibration_ledger(run.confidence)


def earlier_runs(config: RunConfig) -> list[str]:
    return [*filter(None, [config.init_from]), *config.distillation.teachers]


def validation_shapes(config: RunConfig) -> bool:
    """Otherwise a validation set is only logged, and is no part of what the run is."""
    return bool(config.data.validation or reason_to_validate(config))


def sounds_of(config: RunConfig) -> list[str]:
    """The further data directories that training reads, beside its own."""
    own = [name for method in methods_of(config).values() for name in method.data_dirs()]
    return [*own, *config.augment.data_dirs()]


def outside_data(config: RunConfig, ledger: Ledger) -> list[str]:
    """What comes from the unlabelled audio, the teachers and the run that training starts from."""
    found = ["unlabelled audio"] * bool(config.distillation.unlabelled)
    others = dict.fromkeys(config.distillation.teachers, "a teacher's training audio")
    if config.init_from:
        others[config.init_from] = "an earlier run's training audio"
    for run_dir, words in others.items():
        theirs = ledger_of_run(Run(Path(run_dir))).only("training").audio()
        found += stored_record(Path(run_dir)).get("outside_data", [])
        found += [words] * (not theirs or not theirs <= ledger.training_audio())
    return found


def _named(unlabelled: Hearing, train: DataDir) -> Hearing:
    """A plain folder names no domain, but the corpus may know its clips as a held-out domain's."""
    domains, audio = domains_of(train), digests_of(train, set(train.ids))
    known = {domains[key] for key, found in audio.items() if found in unlabelled.audio}
    return replace(
        unlabelled, domains=tuple(sorted(known.union(unlabelled.domains) - {ONLY_DOMAIN}))
    )
