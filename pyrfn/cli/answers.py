"""What the commands that answer for each recording share."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from pyrfn.errors import UserError

if TYPE_CHECKING:
    from pyrfn.data.datadir import Utterance

ESCAPES = str.maketrans({"\t": "\\t", "\n": "\\n", "\r": "\\r"})

Recordings = Annotated[
    list[Path], typer.Argument(help="Files, folders, a wav.scp, or a data directory.")
]


def all_recordings(paths: list[Path]) -> "list[Utterance]":
    from pyrfn.ingest.given import recordings_in

    utterances = list(dict.fromkeys(one for path in paths for one in recordings_in(path)))
    if len({one.id for one in utterances}) < len(utterances):
        raise UserError("two of the lists have an id in common; give them one at a time")
    return utterances


def print_cells(*cells: str) -> None:
    """One line with tabs between them, whatever a name holds."""
    print(*(cell.translate(ESCAPES) for cell in cells), sep="\t", flush=True)


def refuse_faults(faults: Sequence[str]) -> None:
    """After the answers for the other recordings."""
    from pyrfn.data.decoding import fault_list

    if faults:
        raise UserError(fault_list(faults) if faults[1:] else faults[0])
