"""A table is cells, and each cell says where in the table it is."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self, TypeVar

from pyrfn.config import DataConfig, RunConfig
from pyrfn.plugins import short_name
from pyrfn.report.data import PaperFigures, Trial
from pyrfn.settings import Layer
from pyrfn.steps.features import Archives
from pyrfn.steps.settings import Config

Found = TypeVar("Found")


@dataclass(frozen=True)
class Needs:
    """What a cell's jobs read. Finding it out takes torch, so the plan keeps it."""

    sets: Sequence[tuple[str, Archives]] = ()  # by data directory: trained on first, tested last
    sounds: Sequence[str] = ()  # data directories for augmentation
    code: dict[str, str] = field(default_factory=dict)  # fingerprints of the user's own classes
    classes: Sequence[str] = ()  # those classes, with the teachers'
    parameters: int = 0
    activations: float = 0  # for a second of an example; counted only for a GPU


@dataclass(frozen=True)
class Cell:
    at: Mapping[str, int | str]  # its coordinates, by axis
    label: str
    config: Config
    tags: Sequence[str] = ()  # they end the name of its folder
    fixed: Sequence[str] = ()  # the dotted names of the settings that its row or --set gives
    adapt_on: str = ""  # the data directory that --adapt reads
    trials: Sequence[Trial] = ()  # that its settings were chosen by
    paper: PaperFigures | None = None
    needs: Needs = field(default_factory=Needs)

    def moved(self, axis: str, place: int | str, **changes: Any) -> Self:
        """A copy at this place on an axis."""
        return replace(self, at={**self.at, axis: place}, **changes)

    def key(self, *without: str) -> tuple[tuple[str, int | str], ...]:
        """Equal for the cells that differ only along these axes."""
        return tuple(sorted(one for one in self.at.items() if one[0] not in without))

    @property
    def seed(self) -> int:
        return int(self.at["seed"])

    @property
    def name(self) -> str:
        """Of its experiment's folder, before any suffix."""
        speakers = self.speakers and f"spk{self.speakers}"
        parts = [
            short_name(backbone_name(self.config)),
            method_name(self.config),
            *self.tags,
            speakers,
        ]
        return re.sub(r"[^\w.+-]", "_", "_".join(map(str, filter(None, parts))))

    @property
    def speakers(self) -> int | None:
        return self.config.data.num_speakers if isinstance(self.config, RunConfig) else None

    @property
    def train(self) -> str:
        return self.needs.sets[0][0]

    @property
    def test(self) -> str:
        return self.needs.sets[-1][0]

    @property
    def labelled_sets(self) -> list[str]:
        """Its data directories, less those that it only listens to."""
        taught = self.config.distillation.unlabelled if isinstance(self.config, RunConfig) else None
        return [name for name, _ in self.needs.sets if name not in (self.adapt_on, taught)]

    @property
    def network(self) -> RunConfig:
        assert isinstance(self.config, RunConfig)
        return self.config

    def with_settings(self, **sections: Any) -> Self:
        return replace(self, config=self.network.model_copy(update=sections))

    def with_data(self, **settings: Any) -> Self:
        data = Layer(self.network.data.model_dump() | settings, {(): "data"})
        return self.with_settings(data=data.validate(DataConfig))


def backbone_name(config: Config) -> str:
    """A run that is tested as it is goes by its folder, or its experiment's."""
    if not (isinstance(config, RunConfig) and config.is_borrowed):
        return config.backbone
    folder = Path(str(config.init_from))
    return (folder.parent if re.fullmatch(r"seed\d+", folder.name) else folder).name


def method_name(config: Config) -> str:
    return "+".join(map(short_name, config.method.split("+")))


def once_per_data(work: Callable[[Cell], Found]) -> Callable[[Cell], Found]:
    """For work that depends only on a cell's data settings."""
    known: dict[str, Found] = {}

    def remembering(cell: Cell) -> Found:
        if (key := cell.network.data.model_dump_json()) not in known:
            known[key] = work(cell)
        return known[key]

    return remembering
