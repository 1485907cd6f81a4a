"""`steps/make_features.sh`: the archives that a configuration needs of one data directory."""

from filelock import FileLock

from pyrfn.config import RunConfig
from pyrfn.data.cepstra import CepstraConfig
from pyrfn.data.config import FeatureConfig
from pyrfn.data.datadir import DataDir
from pyrfn.data.datadir_tools import validate
from pyrfn.data.store import Store
from pyrfn.settings import Settings
from pyrfn.tasks.rnorm.config import RowConfig

LOCK = "archives/.lock"  # in the data directory; the script takes it too


class Archives(Settings):
    features: FeatureConfig | CepstraConfig  # as the methods left them
    waveforms: bool = False  # training reads the audio too

    @classmethod
    def of(cls, config: RunConfig | RowConfig, *, training: bool) -> "Archives":
        if isinstance(config, RowConfig):
            return cls(features=config.features)
        from pyrfn.model.model import front_end_of, methods_of  # these import torch
        from pyrfn.training.preprocess import trains_on_waveforms

        methods = methods_of(config)
        waveforms = training and trains_on_waveforms(config, methods.values())
        return cls(features=front_end_of(config, methods), waveforms=waveforms)

    def stores(self, data: DataDir) -> list[Store]:
        """The features first."""
        kinds = [False, True] if self.waveforms else [False]
        return [Store(data, self.features, kind) for kind in kinds]


def missing(stores: list[Store]) -> list[Store]:
    return [store for store in stores if not store.is_current()]


def count_jobs(stores: list[Store], most: int) -> int:
    """Check the data directory, and say how many jobs its missing archives need."""
    size = validate(stores[0].data.path, speaker_order=False)
    return min(most, size) if missing(stores) else 0


def extract_job(stores: list[Store], job: int, jobs: int) -> None:
    from pyrfn.data.extract import extract  # the other calls start without torch

    if stale := missing(stores):
        extract(stale, job, jobs)


def merge(stores: list[Store], jobs: int) -> None:
    for store in stores:
        store.merge(jobs)
    if isinstance(stores[0].config, FeatureConfig):
        stores[0].publish()


def make_missing(stores: list[Store]) -> Store:
    """In this process. Returns the features' store."""
    if missing(stores):
        with FileLock(stores[0].data.path / LOCK):
            if count_jobs(stores, 1):
                extract_job(stores, 1, 1)
                merge(stores, 1)
    return stores[0]
