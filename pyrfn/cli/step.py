"""`pyrfn step`: the calls that `steps/*.sh` make. The scripts are the public interface."""

import shlex
import sys
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from pyrfn.errors import UserError

if TYPE_CHECKING:
    from pyrfn.data.store import Store
    from pyrfn.model.model import Model
    from pyrfn.tasks.rnorm.system import System

app = typer.Typer(help="The calls that steps/*.sh make.")

FEWEST_TO_SHARE = 500  # utterances; for fewer, starting jobs takes longer than the work


@app.command()
def subset_speakers(corpus_dir: Path, count: int) -> None:
    from pyrfn.corpora.speech_commands import write_speaker_subset

    write_speaker_subset(corpus_dir, count)


@app.command()
def features(
    config: Path, data_dir: Path, nj: int, training: bool = False, local: bool = False,
    set: str = "", backbone: str = "", method: str = "", trust_code: bool = False, trust: str = "",
) -> None:  # fmt: skip
    """Print how many jobs the missing archives need, and name those. A small job is done now."""
    from pyrfn.data.datadir import DataDir
    from pyrfn.steps import features
    from pyrfn.steps.settings import read_settings

    settings = read_settings(
        config, data_dir.parent, set, trust_code=trust_code, trust=trust,
        backbone=backbone, method=method,
    )  # fmt: skip
    archives, data = features.Archives.of(settings, training=training), DataDir(data_dir)
    jobs = features.count_jobs(stores := archives.stores(data), nj)
    if jobs == 0 or (local and (jobs == 1 or len(data.ids) < FEWEST_TO_SHARE)):
        features.extract_job(stores, 1, 1)
        features.merge(stores, 1)
        jobs = 0
    print(jobs, archives.model_dump_json())


@app.command()
def extract(archives: str, data_dir: Path, job: int, jobs: int) -> None:
    from pyrfn.steps.features import extract_job

    extract_job(_stores(archives, data_dir), job, jobs)


@app.command()
def merge(archives: str, data_dir: Path, jobs: int) -> None:
    from pyrfn.steps import features

    features.merge(_stores(archives, data_dir), jobs)


@app.command()
def train_list(runs: Path, job: int, jobs: int) -> None:
    """Train a share of a plan's list in this one process. A failed run's log has the cause."""
    import csv

    from pyrfn.cli.train import train
    from pyrfn.errors import warn

    with runs.open(encoding="utf-8") as file:
        lines = list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))
    for line in lines[job - 1 :: jobs]:
        paths = [Path(line[name]) for name in ("CONFIG", "TRAIN_DIR", "RUN_DIR")]
        try:
            train(paths[0], paths[1], paths[2], seed=line["SEED"], trust=line["CLASSES"])
        except UserError as error:
            warn(f"{line['RUN_DIR']}: {error}")


@app.command()
def evaluate(
    run_dir: Path, data_dir: Path, out_dir: Path,
    device: str = "cpu", trust_code: bool = False, trust: str = "", embed: bool = False,
    allow_heard: bool = False,
) -> None:  # fmt: skip
    from pyrfn.data.datadir import DataDir
    from pyrfn.data.ledger import HEARD_MARK, has_heard, leak_note
    from pyrfn.runs import Run
    from pyrfn.steps import evaluate as step

    model, data = _model(run_dir, device, trust_code, trust), DataDir(data_dir)
    if embed:
        print(
            f"{out_dir}: {step.extract_embeddings(model, Run(run_dir), data, out_dir):,} embeddings"
        )
        return
    results = step.evaluate(model, Run(run_dir), data, out_dir, allow_heard=allow_heard).results
    print(model.task.as_text(results), leak_note(results), sep="\n")
    mark = HEARD_MARK * has_heard(results)
    print(f"{Run(out_dir).results}: {results['metric']} {results['overall']:.1f}%{mark}")


@app.command()
def analyse(
    run_dir: Path, data_dir: Path, figure: int = 1, figure_stage: int = 1,
    device: str = "cpu", trust_code: bool = False, trust: str = "",
) -> None:  # fmt: skip
    from pyrfn.data.datadir import DataDir
    from pyrfn.runs import Run
    from pyrfn.steps import analyse as step

    model = _model(run_dir, device, trust_code, trust)
    step.analyse(model, Run(run_dir), DataDir(data_dir), figure, figure_stage)


@app.command()
def report(out_dir: Path, result_dirs: list[Path]) -> None:
    from pyrfn.outputs import check_folder, has_columns
    from pyrfn.steps.report import gather, publish

    files = [out_dir / f"report.{suffix}" for suffix in ("csv", "md", "tex", "html")]
    files += out_dir.glob("report_*.png")
    check_folder(
        out_dir, files, "a report", is_ours=has_columns(files[0], "corpus", "format_version")
    )
    command = shlex.join(["steps/report.sh", *map(str, [out_dir, *result_dirs])])
    publish(gather(result_dirs, command), out_dir / "report")


@app.command()
def system(
    config: Path, corpus_dir: Path, system_dir: Path, call: str, job: int = 1, jobs: int = 1,
    out_dir: Path | None = None, set: str = "", method: str = "", seed: int = 0, sv_run: str = "",
    device: str = "cpu", trust_code: bool = False, force: bool = False,
) -> None:  # fmt: skip
    """One part of the work of egs/rnorm. Those that a loop follows print whether more is to do."""
    from pyrfn.runs import Run
    from pyrfn.tasks.rnorm import normalise, raw_scores, ubm

    own = _system(config, corpus_dir, system_dir, set, method, seed, sv_run)
    if call in ("open-ubm", "open-scores", "normalise"):
        own.open(force=force)
    calls = {
        "open-ubm": lambda: print(int(ubm.is_waiting(own))),
        "kmeans": lambda: ubm.initialise(own),
        "accumulate": lambda: ubm.accumulate(own, system_dir, job, jobs),
        "update": lambda: print(int(ubm.update(own, system_dir, jobs))),
        "open-scores": lambda: print(int(not own.summary.exists())),
        "enrol": lambda: raw_scores.enrol(own, device, trust_code),
        "score": lambda: raw_scores.score(own, system_dir, job, jobs),
        "merge": lambda: raw_scores.merge(own, system_dir, jobs),
    }
    if out_dir:
        print(f"{out_dir}: EER {normalise.measure(own, Run(out_dir)):.1f}%", file=sys.stderr)
    else:
        calls[call]()


def _system(
    config: Path, corpus_dir: Path, folder: Path, set: str, method: str, seed: int, sv_run: str
) -> "System":
    from pyrfn.steps.settings import read_settings
    from pyrfn.tasks.rnorm.config import RowConfig
    from pyrfn.tasks.rnorm.system import System

    settings = read_settings(config, corpus_dir, set, method=method)
    if not isinstance(settings, RowConfig):
        raise UserError(f"{config}: is not for egs/rnorm; add the line 'task: score_normalisation'")
    return System(folder, settings, seed, corpus_dir, Path(sv_run) if sv_run else None)


def _stores(archives: str, data_dir: Path) -> list["Store"]:
    from pyrfn.data.datadir import DataDir
    from pyrfn.steps.features import Archives

    return Archives.model_validate_json(archives).stores(DataDir(data_dir))


def _model(run_dir: Path, device: str, trust_code: bool, trust: str) -> "Model":
    from pyrfn.steps.evaluate import load

    return load(run_dir, device, trust_code or trust.split(","), own_threads=True)
