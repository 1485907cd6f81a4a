"""`pyrfn new-recipe`: a recipe of one's own, which needs no checkout."""

import shlex
import sysconfig
from pathlib import Path
from typing import Annotated

import typer

from pyrfn.errors import UserError, suggest
from pyrfn.files import write_file

SHELL = Path(__file__).parents[1] / "shell"  # links in a checkout, and copies in a wheel
TASKS = ("asc", "kws", "sv", "rnorm")

OWN_ENVIRONMENT = "PATH=$PYRFN_ROOT/.venv/bin:$PATH"
SETUP_ENV = """\
#!/usr/bin/env bash
# Checks that pyrfn is installed: in the active environment, or in the one that path.sh names.
. "$(dirname "$0")/../path.sh"
command -v pyrfn >/dev/null && exit 0
echo "$0: pyrfn is not found; activate an environment that has it, or mend path.sh" >&2
exit 1
"""


def new_recipe(
    task: Annotated[str, typer.Argument(help="asc, kws, sv or rnorm.")],
    folder: Annotated[Path, typer.Argument(help="A new or empty folder.")],
) -> None:
    """Write a recipe, with its own copy of the scripts, that uses this environment."""
    if task not in TASKS:
        raise UserError(f"unknown task '{task}'; {suggest(task, TASKS)}")
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise UserError(f"{folder}: exists and is not an empty folder; name another")
    sources = {
        SHELL / "egs" / task: ["run.sh", "cmd.sh", "conf/*"],
        SHELL: ["path.sh", "local/*.sh", "steps/*.sh", "utils/*.sh", "utils/*.pl"],
    }
    texts = {
        str(path.relative_to(root)): path.read_text(encoding="utf-8")
        for root, patterns in sources.items()
        for pattern in patterns
        for path in root.glob(pattern)
    }
    scripts = shlex.quote(sysconfig.get_path("scripts"))
    texts["path.sh"] = texts["path.sh"].replace(OWN_ENVIRONMENT, f"PATH={scripts}:$PATH")
    texts["utils/setup_env.sh"] = SETUP_ENV
    for name, text in texts.items():
        write_file(folder / name, text)
        if text.startswith("#!"):
            (folder / name).chmod((folder / name).stat().st_mode | 0o111)
    print(f"Next: cd {shlex.quote(str(folder))} && ./run.sh --help")
