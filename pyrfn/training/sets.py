"""The data that a configuration trains on, and what it has learned from besides."""

from pathlib import Path

from pyrfn.data.batches import TrainingSet
from pyrfn.data.datadir import UNKNOWN, DataDir, in_domains
from pyrfn.data.store import Store
from pyrfn.data.tables import read_table
from pyrfn.errors import UserError
from pyrfn.runs import Run
from pyrfn.training.config import RunConfig
from pyrfn.training.model import front_end_of, methods_of
from pyrfn.training.preprocess import trains_on_waveforms
from pyrfn.training.transfer import stored_record

LONGEST_FOR_STORED = 3.5  # in examples: a teacher's answer for more says little about a crop


def open_training_set(config: RunConfig, corpus_dir: Path) -> TrainingSet:
    methods, augment = methods_of(config), config.augment
    data = DataDir(corpus_dir / config.data.train_dir)
    store = Store(
        data, front_end_of(config, methods), trains_on_waveforms(config, methods.values())
    )
    return TrainingSet(
        store,
        in_domains(data, config.data.train_domains, config.data.held_out_domains),
        config.label_table,
        augment.crop_seconds,
        more_labels=[UNKNOWN] if augment.negatives.probability else [],
        speeds=augment.speeds,
        speeds_are_labels=config.verifies,
    )


def open_unlabelled(config: RunConfig, like: TrainingSet) -> TrainingSet | None:
    """As examples of the same length. Its speakers stand in for labels, and are not used."""
    if not config.distillation.unlabelled:
        return None
    labelled, features = like.store.data, like.store.config
    corpus_dir = labelled.path.parents[len(Path(config.data.train_dir).parts) - 1]
    data = DataDir(corpus_dir / config.distillation.unlabelled)
    store = Store(data, features, like.store.waveforms)
    found = TrainingSet(store, unlabelled_ids(config, data), "utt2spk", like.seconds)
    if found.typical_samples > LONGEST_FOR_STORED * like.samples and not config.teaches_live:
        raise UserError(
            f"{data.path}: its recordings are much longer than an example, so one answer for each "
            "would mislead; set distillation.targets=live"
        )
    return found


def unlabelled_ids(config: RunConfig, data: DataDir) -> list[str]:
    return in_domains(data, None, config.data.held_out_domains)


def outside_data(config: RunConfig, data: TrainingSet) -> list[str]:
    """What comes from the unlabelled audio, the teachers and the run that training starts from."""
    found = ["unlabelled audio"] * bool(config.distillation.unlabelled)
    others = dict.fromkeys(config.distillation.teachers, "a teacher's training audio")
    if config.init_from:
        others[config.init_from] = "an earlier run's training audio"
    for run_dir, words in others.items():
        digests, heard = data.store.digests(), Run(Path(run_dir)).heard
        own = {digests[key] for key in data.ids}
        found += stored_record(Path(run_dir)).get("outside_data", [])
        found += [words] * (not heard.exists() or not own.issuperset(read_table(heard).values()))
    return found
