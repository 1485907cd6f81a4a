"""`pyrfn step`: the work of the scripts in `steps/`, which add the launching of jobs."""

import csv
import shlex
import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

from pyrfn.cli.evaluate import AllowHeard, Device, RunDir, Trust, TrustCode
from pyrfn.errors import DIVERGED, UserError, warn
from pyrfn.runs import Run

app = typer.Typer(help="The work of one script in steps/, without a launcher.")

Job = Annotated[int, typer.Option(min=0, help="Do only this share of the work, from 1 up.")]
Jobs = Annotated[int, typer.Option(min=1, help="How many shares there are.")]
Set = Annotated[str, typer.Option(help='"key=value ..." to lay over CONFIG.')]
Force = Annotated[bool, typer.Option("--force", help="Start again.")]


@app.command()
def subset_speakers(corpus_dir: Path, count: int) -> None:
    """Write CORPUS_DIR/train_spk<COUNT>, of Speech Commands' first training speakers."""
    from pyrfn.corpora.speech_commands import speaker_subset

    (part := speaker_subset(corpus_dir, count)).write()
    print(f"{part.path}: {len(part.ids)} clips of {count} speakers")


@app.command()
def features(
    config: Path, data_dir: Path, job: Job = 0, jobs: Jobs = 1, join: bool = False,
    training: bool = False, set: Set = "", backbone: str = "", method: str = "",
    trust_code: TrustCode = False, trust: Trust = "",
) -> None:  # fmt: skip
    """Write the archives that are missing. Shares that jobs have written need a --join."""
    from pyrfn.data import features as work
    from pyrfn.data.datadir import DataDir
    from pyrfn.data.datadir_tools import validate
    from pyrfn.steps.features import Archives
    from pyrfn.steps.settings import read_settings

    settings = read_settings(
        config, data_dir.parent, set=set, backbone=backbone, method=method,
        trust_code=trust_code or trust.split(","),
    )  # fmt: skip
    stores = Archives.of(settings, training=training).stores(DataDir(data_dir))
    if job:
        work.extract_job(stores, job, jobs)
        return
    if not join:
        validate(data_dir, speaker_order=False)
        work.make_missing(stores)
    work.merge(stores, jobs)


@app.command()
def features_list(archives: Path, below: Annotated[int, typer.Option(min=1)]) -> None:
    """Write the archives in a plan's list whose directories have fewer utterances than --below."""
    from pyrfn.data.datadir import DataDir

    for line in read_list(archives):
        if len(DataDir(folder := Path(line["DATA_DIR"])).ids) < below:
            training = line["TRAINING"] == "true"
            features(Path(line["CONFIG"]), folder, training=training, trust=line["CLASSES"])
            print(f"{folder}: its features are ready", file=sys.stderr)


@app.command()
def train_list(runs: Path, job: Job = 1, jobs: Jobs = 1, force: Force = False) -> None:
    """Train a share of a plan's list in this one process. A run that diverges is no failure."""
    from pyrfn.cli.train import train

    failures = 0
    for line in read_list(runs)[job - 1 :: jobs]:
        config, data, run_dir = (Path(line[name]) for name in ("CONFIG", "TRAIN_DIR", "RUN_DIR"))
        try:
            train(config, data, run_dir, seed=int(line["SEED"]), trust=line["CLASSES"], force=force)
        except UserError as error:
            warn(f"{run_dir}: {error}")
            failures += DIVERGED not in str(error)
    if failures:
        raise UserError(f"{failures} of these runs failed")


@app.command()
def copy_twin(config: Path, twin_dir: Path, run_dir: Path, trust: Trust = "") -> None:
    """Give a recipe's run the model of one that differs only in how it is tested."""
    from pyrfn.steps.twins import copy_twin

    copy_twin(config, Run(twin_dir), Run(run_dir), trust.split(","))


@app.command()
def evaluate(
    run_dir: RunDir, data_dir: Path, out_dir: Path, device: Device = "cpu",
    allow_heard: AllowHeard = False, trust_code: TrustCode = False, trust: Trust = "",
) -> None:  # fmt: skip
    """Test a run, and write its results into OUT_DIR, which may be its own folder."""
    from pyrfn.data.datadir import DataDir
    from pyrfn.data.ledger import HEARD_MARK, has_heard, leak_note
    from pyrfn.steps import evaluate as step
    from pyrfn.tasks import task_of

    model = step.load(run_dir, device, trust_code or trust.split(","), own_threads=True)
    tested = step.evaluate(model, Run(run_dir), DataDir(data_dir), out_dir, allow_heard=allow_heard)
    results, mark = tested.results, HEARD_MARK * has_heard(tested.results)
    print(task_of(model.config).as_text(results), leak_note(results), sep="\n")
    print(f"{Run(out_dir).results}: {results['metric']} {results['overall']:.1f}%{mark}")


@app.command()
def embed(
    run_dir: RunDir, data_dir: Path, out_dir: Path, device: Device = "cpu",
    trust_code: TrustCode = False, trust: Trust = "",
) -> None:  # fmt: skip
    """Write a run's embeddings, with what steps/score.sh needs to score them as the run does."""
    from pyrfn.data.datadir import DataDir
    from pyrfn.steps import evaluate as step

    model = step.load(run_dir, device, trust_code or trust.split(","), own_threads=True)
    count = step.extract_embeddings(model, Run(run_dir), DataDir(data_dir), out_dir)
    print(f"{out_dir}: {count:,} embeddings")


@app.command()
def analyse(
    run_dir: RunDir, data_dir: Path, figure: int = 1, figure_stage: int = 1, device: Device = "cpu",
    trust_code: TrustCode = False, trust: Trust = "",
) -> None:  # fmt: skip
    """Write a run's part of Figure 1 or 2 into RUN_DIR/analyses."""
    from pyrfn.data.datadir import DataDir
    from pyrfn.steps import analyse as step
    from pyrfn.steps.evaluate import load

    model = load(run_dir, device, trust_code or trust.split(","), own_threads=True)
    step.analyse(model, Run(run_dir), DataDir(data_dir), figure, figure_stage)


@app.command()
def report(
    folder: Annotated[Path, typer.Argument(help="To write into, or else a plan's.")],
    result_dirs: Annotated[list[Path] | None, typer.Argument()] = None,
) -> None:
    """Compare the results in some folders, or those of a plan's runs."""
    from pyrfn.outputs import check_folder, has_columns
    from pyrfn.steps.report import gather, publish

    if not result_dirs:
        from pyrfn.experiment import collect, plan

        collect.report(plan.read_plan(folder))
        return
    files = [folder / f"report.{suffix}" for suffix in ("csv", "md", "tex", "html")]
    files += folder.glob("report_*.png")
    is_ours = has_columns(files[0], "corpus", "format_version")
    check_folder(folder, files, "a report", is_ours=is_ours)
    command = shlex.join(["steps/report.sh", *map(str, [folder, *result_dirs])])
    publish(*gather(result_dirs, command), folder / "report")


@app.command()
def figure(plan_dir: Path) -> None:
    """Draw a plan's figure from its runs' analyses, and write its report again with it."""
    from pyrfn.experiment import figures, plan

    print(f"Figure: {figures.draw(plan.read_plan(plan_dir))}.{{png,pdf,csv}}")


@app.command()
def ubm(
    config: Path, corpus_dir: Path, system_dir: Path,
    phase: Literal["open", "kmeans", "accumulate", "update"],
    job: Job = 1, jobs: Jobs = 1, seed: int = 0, set: Set = "", force: Force = False,
) -> None:  # fmt: skip
    """One phase of training a background model. SYSTEM_DIR/unfinished is there until the last."""
    from pyrfn.steps.system import read_system
    from pyrfn.tasks.rnorm import ubm as work

    system = read_system(config, corpus_dir, system_dir, seed, set=set)
    if phase == "accumulate":
        return work.accumulate(system, job, jobs)
    if phase == "open":
        system.open(force=force)
    elif phase == "kmeans":
        work.initialise(system)
    else:
        work.update(system, jobs)
    return work.mark_progress(system)


@app.command()
def probes(
    config: Path, corpus_dir: Path, system_dir: Path,
    phase: Literal["open", "enrol", "score", "merge"],
    job: Job = 1, jobs: Jobs = 1, seed: int = 0, set: Set = "", sv_run: Path | None = None,
    device: Device = "cpu", force: Force = False, trust_code: TrustCode = False,
) -> None:  # fmt: skip
    """One phase of scoring every probe. The last writes SYSTEM_DIR/system.json."""
    from pyrfn.steps.system import read_system
    from pyrfn.tasks.rnorm import raw_scores

    system = read_system(config, corpus_dir, system_dir, seed, sv_run, set=set)
    if phase == "open":
        system.open()
        if force:
            system.summary.unlink(missing_ok=True)
    elif phase == "enrol":
        raw_scores.enrol(system, device, trust_code)
    elif phase == "score":
        raw_scores.score(system, job, jobs)
    else:
        raw_scores.merge(system, jobs)


@app.command()
def normalise(
    config: Path, corpus_dir: Path, system_dir: Path, out_dir: Path,
    method: str = "", seed: int = 0, set: Set = "",
) -> None:  # fmt: skip
    """Normalise a system's scores, and measure them."""
    from pyrfn.steps.system import read_system
    from pyrfn.tasks.rnorm.normalise import measure

    system = read_system(config, corpus_dir, system_dir, seed, set=set, method=method)
    system.open()
    print(f"{out_dir}: EER {measure(system, Run(out_dir)):.1f}%", file=sys.stderr)


def read_list(path: Path) -> list[dict[str, str]]:
    with path.open(encoding="utf-8") as file:
        return list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))
