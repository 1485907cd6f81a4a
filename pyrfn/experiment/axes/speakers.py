"""`--num-speakers`: every row at each number of training speakers."""

import re
import sys
from itertools import groupby, product

from pyrfn.corpora.speech_commands import speaker_subset
from pyrfn.errors import UserError
from pyrfn.experiment.cells import Cell
from pyrfn.experiment.command import Command
from pyrfn.experiment.options import words


def by_speakers(cells: list[Cell], command: Command) -> list[Cell]:
    is_fixed = "num_speakers" in command.layers.overrides.section("data").values
    if not is_fixed and (counts := _counts(command)):
        cells = [
            cell.with_data(num_speakers=count).moved("speakers", count)
            for _, own in groupby(cells, lambda cell: cell.at["backbone"])
            for count, cell in product(counts, own)
        ]
    for count in sorted({cell.speakers for cell in cells if cell.speakers}):
        _plan_subset(command, count)
    return cells


def _counts(command: Command) -> list[int]:
    typed, table = words(command.options.num_speakers), command.table
    if wrong := [word for word in typed if not re.fullmatch(r"[1-9]\d{0,8}", word)]:
        raise UserError(f"--num-speakers takes whole numbers from 1 up, not '{wrong[0]}'")
    if not typed and (counts := table.num_speakers_for.get(command.conf_file.stem)):
        listed = ", ".join(map(str, counts))
        print(f"Training speakers: {listed}, sized for this corpus", file=sys.stderr)
        return counts
    return sorted(set(map(int, typed))) or table.num_speakers


def _plan_subset(command: Command, count: int) -> None:
    if not command.info:
        return
    available, corpus = command.info.training_speakers, command.options.corpus
    if available is None:
        raise UserError(f"data.num_speakers: {corpus} has no speakers to choose from")
    if count > available:
        raise UserError(
            f"cannot train on {count} speakers: {corpus} has {available} for training; "
            "choose fewer with --num-speakers"
        )
    part = speaker_subset(command.data.path, count)
    command.data.parts[part.path.name] = part
