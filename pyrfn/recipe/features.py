"""The work of stage 2: compute the archives that a plan lacks."""

from pyrfn.data.datadir_tools import validate
from pyrfn.data.store import Store
from pyrfn.recipe.plan import Plan


def count_jobs(plan: Plan, most: int) -> int:
    """Check the data directories, and say how many jobs the missing archives need."""
    for stores in plan.stores():
        validate(stores[0].data.path, speaker_order=False)
    sizes = [len(stores[0].data.ids) for stores in _missing(plan)]
    return min(most, *sizes) if sizes else 0


def extract_job(plan: Plan, job: int, jobs: int) -> None:
    from pyrfn.data.extract import extract  # the other two calls start without torch

    for stores in _missing(plan):
        extract(stores, job, jobs)


def merge(plan: Plan, jobs: int) -> None:
    for stores in plan.stores():
        for store in stores:
            store.merge(jobs)
        stores[0].publish()


def _missing(plan: Plan) -> list[list[Store]]:
    groups = ([store for store in stores if not store.is_current()] for stores in plan.stores())
    return [group for group in groups if group]
