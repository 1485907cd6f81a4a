"""`--unseen-domains each`: every row once for each domain, without that domain."""

import sys

from pyrfn.config import DataConfig
from pyrfn.corpora.base import EACH
from pyrfn.corpora.registry import corpora_of
from pyrfn.errors import UserError
from pyrfn.experiment.cells import Cell, once_per_data
from pyrfn.experiment.command import Command
from pyrfn.experiment.unseen import real_domains


def each_left_out(cells: list[Cell], command: Command) -> list[Cell]:
    names_of = once_per_data(lambda cell: _in_turn(cell.network.data, command))
    if not any(map(names_of, cells)):
        return cells
    if not all(map(names_of, cells)):
        raise UserError("only some rows choose their domains; give --unseen-domains for all")
    return [
        cell.with_data(held_out_domains=[name]).moved(
            "left_out", name, tags=[*cell.tags, f"without_{name}"]
        )
        for cell in cells
        for name in names_of(cell)
    ]


def _in_turn(data: DataConfig, command: Command) -> list[str]:
    """None, unless that is typed or is the corpus's protocol."""
    options = command.options
    corpus = next((c for c in corpora_of(options.recipe) if c.name == options.corpus), None)
    declared = corpus.left_out_in_turn if corpus else ()
    chosen = options.unseen_domains or data.held_out_domains or data.train_domains or options.figure
    if options.unseen_domains != EACH and (chosen or not declared):
        return []
    if options.figure:
        raise UserError(
            "--figure cannot leave each domain out in turn; name some in --unseen-domains"
        )
    if not command.info:
        if options.dry_run and not declared:
            print(
                "Each domain will need runs like these, once stage 1 has found it", file=sys.stderr
            )
        return list(declared)
    trained = set(data.train_domains or real_domains(command.data[data.train]))
    names = sorted(trained & real_domains(command.data[data.test]))
    if not names:
        raise UserError(f"--unseen-domains each: every domain of {data.test} is unseen already")
    if len(trained) < 2:
        raise UserError("--unseen-domains each: needs two training domains in utt2domain")
    return names
