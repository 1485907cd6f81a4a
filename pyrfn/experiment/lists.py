"""What a plan writes: its data directories and folder, and its ready jobs as plain lists."""

from collections.abc import Sequence
from pathlib import Path

from filelock import FileLock

from pyrfn.data import features
from pyrfn.data.datadir_tools import validate
from pyrfn.errors import UserError
from pyrfn.experiment.graph import Graph, pipeline_of
from pyrfn.experiment.jobs import STAGES, Columns
from pyrfn.experiment.plan import Plan
from pyrfn.files import write_file


def start(plan: Plan) -> Path:
    """Write the plan, with the data directories that it has cut. Returns its folder."""
    plan.data.write()
    firsts = {name: stores for (name, _), stores in reversed(plan.stores().items())}
    for stores in firsts.values():
        validate(stores[0].data.path, speaker_order=False)
        if not features.missing(stores):
            features.publish(stores)
    pipeline_of(plan.cells).prepare(plan)
    write_lists(plan, folder := plan.write())
    return folder


def write_lists(plan: Plan, folder: Path) -> None:
    """`<list>.tsv` for `for_each`, and in `<list>.needs` what its jobs need of a launcher.

    The folders of the jobs that this command will run are claimed, so no other command takes them.
    """
    options = plan.options
    with FileLock(options.exp_dir / ".lock"):
        graph = Graph(plan)
        if options.stage > 3:
            graph.required_runs()
        ready = graph.ready()
        due = [job for job in ready if options.stage <= STAGES[job.step] <= options.stop_stage]
        trainings = {job for job in due if STAGES[job.step] == 3}
        graph.pipeline.check_jobs(
            [r for r in [*graph.trials, *graph.runs] if r.jobs[0] in trainings]
        )
        graph.folders.claim({job.folder.parent for job in due})

    lists = {step: [job.columns for job in ready if job.step == step] for step in STAGES}
    lists["runs"] = [one.jobs[-1].columns for one in graph.runs if "adapt" not in one.cell.at]
    counts = dict.fromkeys(cell.speakers for cell in plan.cells)
    lists["subsets"] = [{"SPEAKERS": count} for count in counts if count]
    for name, lines in lists.items():
        write_file(folder / f"{name}.tsv", _as_text(lines, folder))
        write_file(folder / f"{name}.needs", graph.pipeline.launcher_options(name) + "\n")


def _as_text(lines: Sequence[Columns], folder: Path) -> str:
    rows = [
        [str(folder / str(value) if name == "CONFIG" else value) for name, value in line.items()]
        for line in lines
    ]
    if any("\t" in cell or "\n" in cell for row in rows for cell in row):
        raise UserError(f"{folder}: a recipe's paths may hold no tab or line break")
    return "".join("\t".join(row) + "\n" for row in [[*lines[0]], *rows]) if lines else ""
