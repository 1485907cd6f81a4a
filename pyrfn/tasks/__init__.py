"""What a system is trained and tested for. Importing a task does not import torch."""

from collections.abc import Mapping
from typing import Any

from pyrfn import migrations
from pyrfn.config import RunConfig
from pyrfn.errors import UserError, suggest
from pyrfn.tasks.base import NetworkTask, Task
from pyrfn.tasks.classification import Classification
from pyrfn.tasks.rnorm.task import ScoreNormalisation
from pyrfn.tasks.verification import Verification

TASKS: dict[str, Task] = {
    task.name: task for task in (Classification(), Verification(), ScoreNormalisation())
}


def find_task(name: object, place: str = "task") -> Task:
    if str(name) not in TASKS:
        raise UserError(f"{place}: unknown task '{name}'; {suggest(str(name), TASKS)}")
    return TASKS[str(name)]


def task_of(config: RunConfig) -> NetworkTask:
    if not isinstance(task := find_task(config.task), NetworkTask):
        raise UserError(f"task: {task.name} trains no network")
    return task


def task_of_results(results: Mapping[str, Any]) -> Task:
    return find_task(migrations.task_of_results(results), "results.json")
