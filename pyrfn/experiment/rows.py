"""A table's first cells, one for each row and backbone, and the paper's figures for them."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any

from pyrfn.config import RunConfig
from pyrfn.errors import UserError
from pyrfn.experiment.cells import Cell, method_name
from pyrfn.experiment.command import Command
from pyrfn.experiment.table import TableRow
from pyrfn.settings import Layer, read_config
from pyrfn.steps.resolving import check_unused_sections
from pyrfn.steps.settings import Config, Layers, located, option


def first_cells(command: Command) -> list[Cell]:
    """Rows with the same settings make one cell."""
    cells: list[Cell] = []
    backbones = command.backbones or command.default_backbones
    for backbone, (index, row) in product(backbones, _rows(command)):
        named = None if command.backbones else row.backbone or command.table.backbone
        name = located(named, command.options.typed_in) if named else backbone
        config = _config(command, command.layers, index, row, name)
        same = next((at for at, earlier in enumerate(cells) if earlier.config == config), None)
        if same is not None and command.backbones and row.backbone == backbone and row.label:
            cells[same] = replace(cells[same], label=row.label)  # it was written for this backbone
        elif same is None:
            fixed = Layer.from_assignments(row.set, "") | command.layers.overrides
            at: dict[str, int | str] = {"backbone": backbone, "row": len(cells)}
            label, tags = row.label or method_name(config), [row.tag] if row.tag else []
            cells.append(Cell(at, label, config, tags, [*_dotted(fixed.values)]))
    if len({cell.config.task for cell in cells}) > 1:
        raise UserError(f"{command.table_layer.place()}: the rows of a table must share one task")
    command.layers.check([cell.config for cell in cells], pinned=bool(command.options.figure))
    return cells


def with_paper_figures(cells: list[Cell], command: Command) -> list[Cell]:
    """A cell gets them only if it has the paper's corpus, whole, and the paper's settings."""
    table, paper, info = command.table, command.table.paper, command.info
    if not (paper and paper.corpus == command.options.corpus and info and info.official):
        return cells
    layers = Layers(command.layers.task, read_config(command.options.conf_dir / paper.config))
    usual = table.backbone or layers.configured("backbone") or layers.task.default_backbones[0]
    published = [
        (_config(command, layers, index, row, row.backbone or usual, speakers), figures)
        for index, row in enumerate(table.rows)
        for speakers, figures in [(None, row.paper), *row.paper_by_speakers.items()]
        if figures
    ]
    settings = [(one.experiment(), own) for one, own in published if isinstance(one, RunConfig)]

    def with_figures(cell: Cell) -> Cell:
        same = (figures for one, figures in settings if one == cell.network.experiment())
        return cell if "adapt" in cell.at else replace(cell, paper=next(same, None))

    return [with_figures(cell) for cell in cells]


def _rows(command: Command) -> list[tuple[int, TableRow]]:
    """--method keeps those rows of a table, and adds one for each method that it lacks."""
    rows = list(enumerate(command.table.rows))
    methods = [] if command.options.figure else command.methods
    kept = [(index, row) for index, row in rows if not methods or row.method in methods]
    backbones = dict.fromkeys(row.backbone for _, row in kept or rows)
    added = [name for name in methods if all(row.method != name for _, row in rows)]
    return kept + [(-1, TableRow(method=m, backbone=b)) for b, m in product(backbones, added)]


def _config(
    command: Command, layers: Layers, index: int, row: TableRow, backbone: str,
    speakers: int | None = None,
) -> Config:  # fmt: skip
    table, place = command.table, command.table_layer.place
    name = table.config_for.get(command.conf_file.stem, table.config)
    own = [
        *(read_config(Path(name)) if name else []),
        Layer.from_assignments(table.set, place("set")),
        Layer.from_assignments(row.set, place("rows", index, "set")),
        option("paper_by_speakers", "data.num_speakers", speakers),
    ]
    pinned = own if command.options.figure else []
    config = layers.config(backbone, row.method, 0, command.trusted, own, pinned)
    if isinstance(config, RunConfig):
        check_unused_sections(own, [config])
    return config


def _dotted(values: dict[str, Any], prefix: str = "") -> Iterator[str]:
    for key, value in values.items():
        yield from _dotted(value, f"{prefix}{key}.") if isinstance(value, dict) else [prefix + key]
