"""The data that a configuration trains on."""

from pathlib import Path

from pyrfn.config import RunConfig
from pyrfn.data.batches import TrainingSet
from pyrfn.data.datadir import UNKNOWN, DataDir, in_domains
from pyrfn.data.store import Store
from pyrfn.errors import UserError
from pyrfn.model.model import front_end_of, methods_of
from pyrfn.tasks import task_of
from pyrfn.training.preprocess import trains_on_waveforms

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
        task_of(config).label_table,
        augment.crop_seconds,
        more_labels=[UNKNOWN] if augment.negatives.adds_class else [],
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
