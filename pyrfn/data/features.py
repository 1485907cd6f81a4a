"""Computing a data directory's archives, in this process or shared among jobs."""

from filelock import FileLock

from pyrfn.data.config import FeatureConfig
from pyrfn.data.datadir_tools import validate
from pyrfn.data.store import Store

LOCK = "archives/.lock"  # in the data directory; the script takes it too


def missing(stores: list[Store]) -> list[Store]:
    return [store for store in stores if not store.is_current()]


def extract_job(stores: list[Store], job: int, jobs: int) -> None:
    validate(stores[0].data.path, speaker_order=False)
    if stale := missing(stores):
        from pyrfn.data.extract import extract  # imports torch

        extract(stale, job, jobs)


def merge(stores: list[Store], jobs: int) -> None:
    for store in stores:
        store.merge(jobs)
    publish(stores)


def publish(stores: list[Store]) -> None:
    if isinstance(stores[0].config, FeatureConfig):
        stores[0].publish()


def make_missing(stores: list[Store]) -> Store:
    """In this process. Returns the features' store."""
    if missing(stores):
        with FileLock(stores[0].data.path / LOCK):
            extract_job(stores, 1, 1)
            merge(stores, 1)
    return stores[0]
