"""`pyrfn plan`: how `run.sh` learns which jobs to run."""

import importlib
import os
import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, TypeVar

import typer

from pyrfn.cli.corpus import OPEN_OPTIONS, Task, parse_words
from pyrfn.errors import MissingExtra, UserError, warn

Result = TypeVar("Result")

app = typer.Typer(help="Turn a recipe's options into lists of jobs, as run.sh does.")


@app.command(context_settings=OPEN_OPTIONS)
def corpus(
    words: Annotated[list[str], typer.Argument(metavar="NAME DATA [--OPTION VALUE]...")],
    task: Task = "",
    stage: int = 0,
    dry_run: str = "false",
) -> None:
    """Say which corpus a command means, and from which stage it must start, as name=value lines.

    DATA is the work folder's data/. An empty NAME is demo or, from stage 2 on, the last corpus.
    """
    from pyrfn.steps.corpus.choice import choose

    (typed, data), options = parse_words(words, "NAME DATA")
    chosen = choose(typed, task, Path(data), stage, options, dry_run == "true")
    values = {"corpus": chosen.name, "script": chosen.script, "stage": chosen.stage}
    print("\n".join(f"{name}={value}" for name, value in (values | chosen.options).items()))


@app.command(context_settings=OPEN_OPTIONS)
def make(
    words: Annotated[
        list[str], typer.Argument(metavar="CONF_DIR WORK_DIR CORPUS [--OPTION VALUE]...")
    ],
) -> None:
    """Plan the runs that the options of a run.sh ask for, and print the plan's new folder.

    That holds a list of the jobs that are ready for each step. With --dry-run true, nothing is
    written, and the runs and their cost are printed.
    """
    from pyrfn.experiment import lists
    from pyrfn.experiment.cost import Cost
    from pyrfn.experiment.options import Options
    from pyrfn.experiment.planner import make_plan

    places, given = parse_words(words, "CONF_DIR WORK_DIR CORPUS")
    options = Options.parse(
        given | dict(zip(("conf_dir", "work_dir", "corpus"), places, strict=True))
    )
    if options.encoder and not _can_be_had(options.encoder, with_weights=not options.dry_run):
        options = options.model_copy(update={"encoder": ""})
    plan = _with_extras(lambda: make_plan(options))
    cost = Cost(plan)
    if options.dry_run:
        print(cost.dry_run(cost.account()))
        return
    cost.require_room()
    if not options.download:
        print(lists.start(plan))


@app.command()
def update(plan_dir: Path) -> None:
    """Write a plan's lists again, with the jobs that are ready now."""
    from pyrfn.experiment.lists import write_lists
    from pyrfn.experiment.plan import read_plan

    write_lists(read_plan(plan_dir), plan_dir)


def _can_be_had(encoder: str, *, with_weights: bool) -> bool:
    from pyrfn.model.pretrained import files_of, pinned

    try:
        found = _with_extras(lambda: pinned(encoder, {"revision": "", "architecture": None}))
        if with_weights:
            files_of(encoder, found["revision"]).weight_files()
    except UserError:
        warn(f"{encoder} cannot be had, so its row is left out; --backbone {encoder} says why")
        return False
    return True


def _with_extras(work: Callable[[], Result]) -> Result:
    """The script adds a missing extra to a checkout's own environment, and to no other."""
    try:
        return work()
    except MissingExtra:
        if root := os.environ.get("PYRFN_ROOT"):
            subprocess.run([f"{root}/utils/setup_env.sh", "onnx,pretrained"], check=False)
            importlib.invalidate_caches()
        return work()
