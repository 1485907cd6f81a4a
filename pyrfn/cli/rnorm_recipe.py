"""`pyrfn recipe rnorm`: the calls of `egs/rnorm`'s steps. They are not a public interface."""

from pathlib import Path
from typing import TYPE_CHECKING

import typer

from pyrfn.cli.recipe import finish_report

if TYPE_CHECKING:
    from pyrfn.recipe.rnorm.plan import Plan

app = typer.Typer(help="The calls that egs/rnorm's steps make.")


@app.command()
def plan(
    conf_dir: Path,
    work_dir: Path,
    corpus: str,
    backbone: str = "",
    method: str = "",
    seeds: str = "",
    epochs: str = "",
    table: str = "",
    config: str = "",
    set: str = "",
    sv_run: str = "",
    ngpu: int = 0,
    trust_code: str = "false",
    dry_run: str = "false",
    command: str = "",
) -> None:
    """Write a plan and print its folder, or in a dry run list its runs."""
    from pyrfn.recipe.options import Options, new_plan_folder
    from pyrfn.recipe.rnorm.plan import make_plan

    options = Options(
        conf_dir, work_dir, corpus, backbone, method, seeds, epochs, table, config, set,
        ngpu=ngpu, trust_code=trust_code == "true", command=command,
    )  # fmt: skip
    made = make_plan(options, Path(sv_run) if sv_run else None)
    if dry_run == "true":
        runs = [f"exp/{corpus}/{row.name}/seed{seed}" for seed in made.seeds for row in made.rows]
        print(*runs, f"{len(runs)} runs on {corpus}", sep="\n")
        return
    made.write(folder := new_plan_folder(made.exp_dir))
    print(folder)


@app.command()
def feature_jobs(plan_dir: Path, most: int) -> None:
    """Print how many jobs the missing features need."""
    from pyrfn.recipe.features import count_missing

    print(count_missing(_read(plan_dir).stores(), most))


@app.command()
def extract(plan_dir: Path, job: int, jobs: int) -> None:
    """Compute one job's share of the missing features."""
    from pyrfn.recipe.features import extract_missing

    extract_missing(_read(plan_dir).stores(), job, jobs)


@app.command()
def merge(plan_dir: Path, jobs: int) -> None:
    """Join the jobs' lists, and check that the sets share no audio."""
    from pyrfn.recipe.rnorm.separation import check_separation

    groups = _read(plan_dir).stores()
    for store in (store for stores in groups for store in stores):
        store.merge(jobs)
    check_separation([stores[0] for stores in groups])


@app.command()
def clear(plan_dir: Path) -> None:
    """Remove what the plan has made."""
    from pyrfn.recipe.rnorm import folders

    folders.clear(_read(plan_dir))


@app.command()
def count(plan_dir: Path, step: str) -> None:
    """Print how many `ubms`, `systems` or `rows` are unfinished."""
    from pyrfn.recipe.rnorm import folders, raw_scores, ubm

    made = _read(plan_dir)
    if step == "rows":
        print(sum(not one.run.results.exists() for one in folders.assign(made)))
    else:
        print(len(ubm.waiting(made) if step == "ubms" else raw_scores.waiting(made)))


@app.command()
def kmeans(plan_dir: Path, job: int) -> None:
    """Start each UBM."""
    from pyrfn.recipe.rnorm import ubm

    ubm.initialise(_read(plan_dir))


@app.command()
def accumulate(plan_dir: Path, job: int, jobs: int) -> None:
    """Sum EM's statistics over one job's share of the background."""
    from pyrfn.recipe.rnorm import ubm

    ubm.accumulate(_read(plan_dir), plan_dir, job, jobs)


@app.command()
def update(plan_dir: Path, jobs: int) -> None:
    """Finish an iteration of EM, and print how many UBMs need more."""
    from pyrfn.recipe.rnorm import ubm

    ubm.update(made := _read(plan_dir), plan_dir, jobs)
    print(len(ubm.waiting(made)))


@app.command()
def enrol(plan_dir: Path, job: int, jobs: int) -> None:
    """Make the models of one job's share of the systems."""
    from pyrfn.recipe.rnorm import raw_scores

    raw_scores.enrol(_read(plan_dir), job, jobs)


@app.command()
def score(plan_dir: Path, job: int, jobs: int) -> None:
    """Score one job's share of the probes."""
    from pyrfn.recipe.rnorm import raw_scores

    raw_scores.score(_read(plan_dir), plan_dir, job, jobs)


@app.command()
def merge_scores(plan_dir: Path, jobs: int) -> None:
    """Write the score files."""
    from pyrfn.recipe.rnorm import raw_scores

    raw_scores.merge(_read(plan_dir), plan_dir, jobs)


@app.command()
def normalise(plan_dir: Path, job: int, jobs: int) -> None:
    """Normalise and measure one job's share of the rows."""
    from pyrfn.recipe.rnorm import rows

    rows.measure(_read(plan_dir), job, jobs)


@app.command()
def report(plan_dir: Path) -> None:
    """Write the report in every format, and print its table."""
    from pyrfn.recipe.rnorm.rows import collect
    from pyrfn.report.rnorm import write_rnorm_report

    made = _read(plan_dir)
    results, stem = collect(made), made.exp_dir / "report" / made.name
    finish_report(write_rnorm_report(results, stem), stem, results)


def _read(plan_dir: Path) -> "Plan":
    from pyrfn.recipe.rnorm.plan import Plan

    return Plan.read(plan_dir)
