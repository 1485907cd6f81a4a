"""`pyrfn runs`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from pyrfn.cli.evaluate import AsJson


def runs(
    folders: Annotated[list[Path], typer.Argument(help="Such as exp, or exp/demo.")],
    as_json: AsJson = False,
    clean: Annotated[
        bool, typer.Option("--clean", help="Remove the features and checkpoints that no run needs.")
    ] = False,
) -> None:
    """List runs, with their state, result and size, and the settings in which they differ."""
    from pyrfn.data.ledger import HEARD_MARK
    from pyrfn.experiment.inventory import list_runs
    from pyrfn.report.text import plain_table

    if clean:
        from pyrfn.experiment import cleaning

        removed = dict(one for folder in folders for one in cleaning.clean(folder))
        print(*removed, f"Removed {sum(removed.values()) / 1e6:,.1f} MB", sep="\n")
        return
    found = list_runs(folders)
    if as_json:
        print(json.dumps([one._asdict() for one in found], indent=2, ensure_ascii=False))
        return
    cells = [["Run", "State", "Result", "Size", "Settings"]]
    for one in found:
        result = f"{one.metric} {one.overall:.1f}%" if one.metric else "–"
        settings = " ".join(f"{key}={value}" for key, value in one.settings.items())
        size = f"{one.bytes / 1e6:,.1f} MB"
        cells.append([one.run, one.state, result + HEARD_MARK * one.has_heard_test, size, settings])
    print(plain_table(cells, len(cells[0])))
