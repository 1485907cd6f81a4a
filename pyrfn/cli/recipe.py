"""`pyrfn recipe`: the calls that `steps/*.sh` make. They are not a public interface."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from pyrfn.errors import UserError

if TYPE_CHECKING:
    from pyrfn.report.data import Report

app = typer.Typer(help="The calls that steps/*.sh make.")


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
    num_speakers: str = "",
    ngpu: int = 0,
    trust_code: str = "false",
    dry_run: str = "false",
    command: str = "",
    init_from: str = "",
    figure: str = "",
    figure_stage: Annotated[int, typer.Option(min=0)] = 1,
    lambdas: str = "",
    choose_lambda: bool = False,
) -> None:
    """Write a plan and print its folder, or in a dry run list its runs."""
    from pyrfn.recipe.listing import list_runs
    from pyrfn.recipe.options import Options, new_plan_folder
    from pyrfn.recipe.planner import make_plan

    options = Options(
        conf_dir, work_dir, corpus, backbone, method, seeds, epochs, table, config, set,
        num_speakers, ngpu=ngpu, trust_code=trust_code == "true", command=command,
        figure="" if choose_lambda else figure, figure_stage=figure_stage, lambdas=lambdas,
        choose_lambda=choose_lambda, init_from=init_from,
    )  # fmt: skip
    made = make_plan(options)
    if dry_run == "true":
        print(list_runs(made))
        return
    made.write(folder := new_plan_folder(made.exp_dir))
    print(folder)


@app.command()
def speaker_subsets(plan_dir: Path) -> None:
    """Write the training sets of so many speakers that the plan's runs need."""
    from pyrfn.corpora.speech_commands import write_speaker_subset
    from pyrfn.recipe.plan import Plan

    made = Plan.read(plan_dir)
    for count in dict.fromkeys(row.config.data.num_speakers for row in made.rows):
        if count:
            write_speaker_subset(made.corpus_dir, count)


@app.command()
def feature_jobs(plan_dir: Path, most: int) -> None:
    """Print how many jobs the missing features need."""
    from pyrfn.recipe import features
    from pyrfn.recipe.plan import Plan

    print(features.count_jobs(Plan.read(plan_dir), most))


@app.command()
def extract(plan_dir: Path, job: int, jobs: int) -> None:
    """Compute one job's share of the missing features."""
    from pyrfn.recipe import features
    from pyrfn.recipe.plan import Plan

    features.extract_job(Plan.read(plan_dir), job, jobs)


@app.command()
def merge(plan_dir: Path, jobs: int) -> None:
    """Join the jobs' lists into feats.scp."""
    from pyrfn.recipe import features
    from pyrfn.recipe.plan import Plan

    features.merge(Plan.read(plan_dir), jobs)


@app.command()
def queue(plan_dir: Path, step: str, force: str = "false") -> None:
    """Print how many runs wait for `train`, `evaluate` or `analyse`, and their launcher options."""
    from pyrfn.recipe import waiting
    from pyrfn.recipe.plan import Plan

    if step == "analyse":
        from pyrfn.recipe.figures import count_waiting

        count = count_waiting(Plan.read(plan_dir))
    else:
        count = waiting.queue(
            plan_dir, "train" if step == "train" else "evaluate", force=force == "true"
        )
    runtimes = [row.config.runtime for row in Plan.read(plan_dir).rows]
    processes = max(runtime.processes for runtime in runtimes) if step == "train" else 1
    threads = processes * max(one.threads + one.workers * (step == "train") for one in runtimes)
    gpu = f" --gpu {processes}" if any(runtime.device == "cuda" for runtime in runtimes) else ""
    print(f"{count} --num-threads {threads}{gpu}")


@app.command()
def train(plan_dir: Path, job: int) -> None:
    """Train one waiting run."""
    from pyrfn.recipe import jobs

    jobs.train_job(plan_dir, job)


@app.command()
def evaluate(plan_dir: Path, job: int, num_jobs: int) -> None:
    """Test one job's share of the waiting runs."""
    from pyrfn.recipe import jobs

    jobs.evaluate_job(plan_dir, job, num_jobs)


@app.command()
def report(plan_dir: Path) -> None:
    """Write the report in every format, and print its table."""
    from pyrfn.recipe.collect import collect
    from pyrfn.recipe.plan import Plan
    from pyrfn.report.write import write_report

    made = Plan.read(plan_dir)
    results = collect(made)
    stem = made.exp_dir / "report" / made.name
    finish_report(write_report(results, stem), stem, results)


@app.command()
def analyse(plan_dir: Path, job: int, jobs: int) -> None:
    """Analyse one job's share of the runs."""
    from pyrfn.recipe import figures
    from pyrfn.recipe.plan import Plan

    figures.analyse_job(Plan.read(plan_dir), job, jobs)


@app.command()
def draw(plan_dir: Path, images: Path | None = None) -> None:
    """Draw the figure, and write the report again with it."""
    from pyrfn.recipe import figures
    from pyrfn.recipe.collect import collect
    from pyrfn.recipe.plan import Plan
    from pyrfn.report.write import write_report

    made = Plan.read(plan_dir)
    stem = figures.draw(made, images)
    write_report(collect(made), stem.with_name(made.name))
    print(f"Figure: {stem}.{{png,pdf,csv}}")


@app.command()
def choose_lambda(plan_dir: Path) -> None:
    """Print the λ that did best on the domains left out."""
    from pyrfn.recipe.plan import Plan
    from pyrfn.recipe.relaxation import choose

    best, text = choose(Plan.read(plan_dir))
    print(text, file=sys.stderr)
    print(best)


def finish_report(text: str, stem: Path, results: "Report") -> None:
    print(f"{text}\n\nReport: {stem}.{{md,tex,csv,html}}", flush=True)
    if missing := sum(len(row.failures) for row in results.rows):
        raise UserError(f"no result for {missing} of the runs; the same command goes on with them")
