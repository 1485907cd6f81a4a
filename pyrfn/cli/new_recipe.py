"""`pyrfn new-recipe`: a recipe of one's own, which needs no checkout."""

import os
import shlex
import sysconfig
from pathlib import Path
from typing import Annotated

import typer

from pyrfn.errors import UserError, suggest
from pyrfn.files import write_file

SHELL = Path(__file__).parents[1] / "shell"  # links in a checkout, and copies in a wheel
RECIPES = ("asc", "kws", "sv", "rnorm")
LINKS = ("local", "steps", "utils")
SCRIPTS = ("run.sh", "path.sh", *LINKS)

PATH_SH = """\
# shellcheck shell=bash
# An active environment that has pyrfn wins over the one that wrote this recipe.
command -v pyrfn >/dev/null || PATH={scripts}:$PATH
. "$(dirname "${{BASH_SOURCE[0]}}")/utils/../path.sh"
"""


def new_recipe(
    task: Annotated[str, typer.Argument(help="asc, kws, sv or rnorm.")],
    folder: Annotated[Path, typer.Argument(help="Any cmd.sh and conf files in it are kept.")],
) -> None:
    """Write a recipe that uses this environment, and links to its installed scripts."""
    if task not in RECIPES:
        raise UserError(f"unknown task '{task}'; {suggest(task, RECIPES)}")
    if taken := next((name for name in SCRIPTS if os.path.lexists(folder / name)), None):
        raise UserError(f"{folder / taken}: is there already; move it, or name another folder")
    source = SHELL / "egs" / task
    for path in [source / "run.sh", source / "cmd.sh", *source.glob("conf/*")]:
        if not (copy := folder / path.relative_to(source)).exists():
            write_file(copy, path.read_bytes())
    (folder / "run.sh").chmod((folder / "run.sh").stat().st_mode | 0o111)
    write_file(
        folder / "path.sh", PATH_SH.format(scripts=shlex.quote(sysconfig.get_path("scripts")))
    )
    for name in LINKS:
        (folder / name).symlink_to((SHELL / name).resolve())
    print(f"Next: cd {shlex.quote(str(folder))} && ./run.sh --help")


def refuse_copied_scripts(command: list[str]) -> None:
    """Earlier releases gave a recipe its own copy of the scripts, whose calls no longer fit."""
    root = os.environ.get("PYRFN_ROOT")
    is_copy = root and not Path(root, "utils/options.txt").exists()
    if is_copy and {*command} & {"corpus", "recipe", "step", "table"}:
        raise UserError(
            f"{root}: has the scripts of an earlier release. In that folder, run "
            f"'mkdir old && mv {' '.join(SCRIPTS)} old && pyrfn new-recipe TASK .', where TASK is "
            "asc, kws, sv or rnorm. Its conf/, cmd.sh, data/ and exp/ carry over"
        )
