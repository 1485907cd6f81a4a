"""What a network is trained and tested for. Importing a task does not import torch."""

from pyrfn.tasks.base import Task
from pyrfn.tasks.classification import Classification
from pyrfn.tasks.verification import Verification

TASKS: dict[str, Task] = {task.name: task for task in (Classification(), Verification())}
