"""The work of stage 2: compute the archives that a plan lacks."""

import sys

from pyrfn.data.datadir import DataDir, domains_of
from pyrfn.data.datadir_tools import validate
from pyrfn.data.store import Store
from pyrfn.errors import suggest
from pyrfn.recipe.plan import Plan
from pyrfn.scoring.protocol import Protocol

Groups = list[list[Store]]  # by data directory


def count_jobs(plan: Plan, most: int) -> int:
    """Check the data directories, and say how many jobs the missing archives need."""
    jobs = count_missing(plan.stores(), most)
    _check_trials(plan)
    _note_absent_domains(plan)
    return jobs


def extract_job(plan: Plan, job: int, jobs: int) -> None:
    extract_missing(plan.stores(), job, jobs)


def merge(plan: Plan, jobs: int) -> None:
    for stores in plan.stores():
        for store in stores:
            store.merge(jobs)
        stores[0].publish()


def _check_trials(plan: Plan) -> None:
    configs = [row.config for row in plan.rows if row.config.task == "verification"]
    for config in {(one.data.test, one.scoring.enrolment): one for one in configs}.values():
        Protocol(DataDir(plan.corpus_dir / config.data.test), config.scoring)


def _note_absent_domains(plan: Plan) -> None:
    """No error, since a small copy of a corpus may lack the domains that its defaults hold out."""
    asked = {(r.config.data.train_dir, *r.config.data.held_out_domains) for r in plan.rows}
    for name, *held_out in sorted(one for one in asked if one[1:]):
        present = sorted(set(domains_of(DataDir(plan.corpus_dir / name)).values()))
        for absent in (domain for domain in held_out if domain not in present):
            notice = f"{name} has no domain '{absent}' to hold out; {suggest(absent, present)}"
            print(f"data.held_out_domains: {notice}", file=sys.stderr)


def count_missing(groups: Groups, most: int) -> int:
    for stores in groups:
        validate(stores[0].data.path, speaker_order=False)
    sizes = [len(stores[0].data.ids) for stores in _missing(groups)]
    return min(most, *sizes) if sizes else 0


def extract_missing(groups: Groups, job: int, jobs: int) -> None:
    from pyrfn.data.extract import extract  # the other calls start without torch

    for stores in _missing(groups):
        extract(stores, job, jobs)


def _missing(groups: Groups) -> list[list[Store]]:
    stale = ([store for store in stores if not store.is_current()] for stores in groups)
    return [group for group in stale if group]
