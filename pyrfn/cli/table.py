"""`pyrfn table`: how `run.sh` turns its options into lists of runs. It is not public."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from pyrfn.errors import MissingExtra

if TYPE_CHECKING:
    from pyrfn.experiment.plan import Plan

app = typer.Typer(help="Plan a table's runs, list them for each step, and report on them.")

NEEDS_EXTRA = 3  # the exit status that utils/recipe_lib.sh looks for
ANY_OPTIONS = {"allow_extra_args": True, "ignore_unknown_options": True, "help_option_names": []}


@app.command(context_settings=ANY_OPTIONS)
def plan(context: typer.Context) -> None:
    """Print a new plan's folder, or a dry run's account. Before a download, only check the room."""
    from pyrfn.experiment.cost import Cost, dry_run
    from pyrfn.experiment.options import parse_options
    from pyrfn.experiment.planner import fetch_weights, make_plan

    options = parse_options(context.args)
    try:
        made = make_plan(options)
    except MissingExtra:
        if options.may_install:
            raise SystemExit(NEEDS_EXTRA) from None
        raise
    if options.dry_run:
        print(dry_run(made, Cost(made, options).account()))
        return
    Cost(made, options).require_room()
    if not options.download:
        fetch_weights(made)
        print(made.write())


@app.command("list")
def list_runs(plan_dir: Path, name: str, force: str = "false") -> None:
    """Write PLAN_DIR/NAME.tsv, and print its length and its jobs' launcher options."""
    from pyrfn.experiment.lists import write_list

    print(*write_list(plan_dir, name, force=force == "true"))


@app.command()
def check_sets(plan_dir: Path) -> None:
    """Refuse background, enrolment, development and test sets that share audio."""
    from pyrfn.experiment import lists

    lists.check_sets(read(plan_dir))


@app.command()
def report(plan_dir: Path) -> None:
    """Write the report in every format, and print its tables."""
    from pyrfn.experiment import collect

    collect.report(read(plan_dir))


@app.command()
def draw(plan_dir: Path, images: Path | None = None) -> None:
    """Draw the figure, and write the report again with it."""
    from pyrfn.experiment import figures

    print(f"Figure: {figures.draw(read(plan_dir), images)}.{{png,pdf,csv}}")


@app.command()
def choose_lambda(plan_dir: Path) -> None:
    """Print the λ that did best on the domains left out."""
    from pyrfn.experiment.relaxation import choose

    best, text = choose(read(plan_dir))
    print(text, file=sys.stderr)
    print(best)


def read(plan_dir: Path) -> "Plan":
    from pyrfn.experiment.plan import Plan

    return Plan.read(plan_dir)
