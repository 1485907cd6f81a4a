"""A table: a YAML file that lists rows to train and compare."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from pyrfn.config import MAX_SEED
from pyrfn.errors import UserError, suggest
from pyrfn.report.data import PaperFigures
from pyrfn.settings import Layer, Settings, read_config

FORMAT_VERSION = 1

Seeds = Annotated[list[Annotated[int, Field(ge=0, le=MAX_SEED)]], Field(min_length=1)]
SpeakerCounts = list[Annotated[int, Field(ge=1)]]


class TableRow(Settings):
    method: str
    backbone: str | None = None
    label: str | None = None
    set: str = ""
    tag: str | None = Field(None, pattern=r"^[\w.+-]+$")
    paper: PaperFigures | None = None
    paper_by_speakers: dict[int, PaperFigures] = Field(default_factory=dict)


class PaperSource(Settings):
    """The corpus and the configuration file that the rows' `paper` figures belong to."""

    corpus: str
    config: str


class TableFile(Settings):
    format_version: int = Field(FORMAT_VERSION, ge=1, le=FORMAT_VERSION)
    title: str
    columns: Literal["domains", "summary"] = "domains"
    seeds: Seeds = Field([0])
    seeds_for: dict[str, Seeds] = Field(default_factory=dict)  # by a corpus's file in conf/
    backbone: str | None = None
    config: str | None = None  # a file beside this one, to lay over the corpus's settings
    config_for: dict[str, str] = Field(default_factory=dict)
    set: str = ""
    # Every row is trained at each count. Smaller corpora, by their file in conf/, have their own.
    num_speakers: SpeakerCounts = Field(default_factory=list)
    num_speakers_for: dict[str, SpeakerCounts] = Field(default_factory=dict)
    paper: PaperSource | None = None
    rows: list[TableRow] = Field(min_length=1)


def find_table(name: str, conf_dir: Path) -> Path:
    """`1` is `conf/table1.yaml`, `severe` is `conf/table_severe.yaml`, and a file is itself."""
    if name.endswith((".yaml", ".yml")):
        return Path(name)
    known = {
        path.stem.removeprefix("table").lstrip("_"): path
        for path in sorted(conf_dir.glob("table*.yaml"))
    }
    if name not in known:
        raise UserError(f"this recipe has no table '{name}'; {suggest(name, known)}")
    return known[name]


def read_table(path: Path) -> tuple[TableFile, Layer]:
    """With those that it extends, whose rows come first."""
    table = Layer()
    for layer in map(_with_whole_paths, read_config(path)):
        earlier, own = table.values.get("rows") or [], layer.values.get("rows") or []
        if isinstance(earlier, list) and isinstance(own, list):
            places = {
                (key[0], len(earlier) + int(key[1]), *key[2:])
                if key[:1] == ("rows",) and key[1:]
                else key: place
                for key, place in layer.places.items()
            }
            layer = Layer(layer.values | {"rows": earlier + own}, places)
        table |= layer
    return table.validate(TableFile), table


def _with_whole_paths(layer: Layer) -> Layer:
    """The files of settings lie beside the table that names them."""
    folder = Path(layer.place()).absolute().parent

    def whole(name: object) -> object:
        return str(folder / name) if isinstance(name, str) else name

    by_corpus = {key: whole(name) for key, name in layer.section("config_for").values.items()}
    paths = {"config": whole(layer.values.get("config")), "config_for": by_corpus}
    return layer | Layer({key: value for key, value in paths.items() if value})
