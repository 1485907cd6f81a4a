"""From the options of `egs/rnorm/run.sh` to the rows that they ask for."""

from pathlib import Path
from typing import Self

from pyrfn.corpora.common import CorpusInfo
from pyrfn.corpora.registry import default_config
from pyrfn.data.cepstra import CepstraConfig
from pyrfn.data.datadir import DataDir
from pyrfn.data.store import Store
from pyrfn.errors import UserError, some_of
from pyrfn.files import read_record, write_record
from pyrfn.recipe.options import Options, words
from pyrfn.recipe.rnorm.config import RowConfig
from pyrfn.recipe.table import Table, TableRow, find_table, read_table
from pyrfn.settings import Keys, Layer, Settings, read_config
from pyrfn.training.run import Run

FORMAT_VERSION = 1
DATA_DIRS = ("background", "enrol", "dev", "test")
DEFAULT_METHODS = ["none", "rnorm"]
MAX_RUNS = 10_000


class Row(Settings):
    label: str
    name: str  # of its experiment folder, before any suffix
    config: RowConfig


class Plan(Settings):
    name: str
    title: str
    command: str
    corpus: str
    description: str
    corpus_dir: Path
    exp_dir: Path
    sv_run: Path | None
    device: str
    trust_code: bool
    seeds: list[int]
    rows: list[Row]

    def write(self, folder: Path) -> None:
        write_record(folder / "plan.json", FORMAT_VERSION, self.model_dump(mode="json"))

    @classmethod
    def read(cls, folder: Path) -> Self:
        return cls.model_validate(read_record(folder / "plan.json", FORMAT_VERSION))

    def stores(self) -> list[list[Store[CepstraConfig]]]:
        """The archives that the rows need, grouped by data directory."""
        configs = dict.fromkeys(row.config.features for row in self.rows)
        folders = [DataDir(self.corpus_dir / name) for name in DATA_DIRS]
        return [[Store(data, config) for config in configs] for data in folders]


def make_plan(options: Options, sv_run: Path | None = None) -> Plan:
    files = read_config(
        default_config(options.conf_dir, options.work_dir / "data" / options.corpus)
    )
    files += read_config(Path(options.config)) if options.config else []
    flags = [Layer.from_assignments(options.set, "--set")]
    if options.epochs:
        flags.insert(0, Layer({"ubm": {"iterations": options.epochs}}, {("ubm",): "--epochs"}))
    methods, (table, layer, name) = words(options.method), _table(options)
    if absent := [one for one in methods if all(row.method != one for row in table.rows)]:
        raise UserError(f"--method: table {options.table} has no row for {some_of(absent)}")

    rows = []
    for backbone in words(options.backbone) or ["gmm_ubm", *["embeddings"] * bool(sv_run)]:
        for index, row in enumerate(table.rows):
            place = layer.place("rows", index) if options.table else "--method"
            own = [Layer.from_assignments(text, place) for text in (table.set, row.set)]
            chosen = {"backbone": row.backbone or table.backbone, "method": row.method}
            if options.backbone or not chosen["backbone"]:
                chosen["backbone"] = backbone
            merged = Layer()
            places: dict[Keys, str] = {("backbone",): "--backbone", ("method",): place}
            for one in [*files, *own, *flags, Layer(chosen, places)]:
                merged |= one
            config = merged.validate(RowConfig)
            folder = "_".join(filter(None, [config.backbone, row.method, row.tag]))
            planned = Row(label=row.label or row.method, name=folder, config=config)
            if (not methods or row.method in methods) and planned not in rows:
                rows.append(planned)
    if any(row.config.backbone == "embeddings" for row in rows) != bool(sv_run):
        raise UserError("the backbone embeddings and --sv-run go together; give both or neither")
    if sv_run and not Run(sv_run).model.exists():
        raise UserError(f"--sv-run {sv_run}: has no model; name a run of egs/sv, such as .../seed0")

    typed = {"title": "", "rows": table.rows, "seeds": words(options.seeds) or table.seeds}
    seeds = list(dict.fromkeys(Layer(typed, {(): "--seeds"}).validate(Table).seeds))
    if len(rows) * len(seeds) > MAX_RUNS:
        raise UserError(f"one command may ask for at most {MAX_RUNS} runs")
    corpus_dir = options.work_dir / "data" / options.corpus
    return Plan(
        name=name,
        title=table.title,
        command=options.command,
        corpus=options.corpus,
        description=(CorpusInfo.read(corpus_dir) or CorpusInfo(options.corpus)).description,
        corpus_dir=corpus_dir,
        exp_dir=options.work_dir / "exp" / options.corpus,
        sv_run=sv_run,
        device="cuda" if options.ngpu else "cpu",
        trust_code=options.trust_code,
        seeds=seeds,
        rows=rows,
    )


def _table(options: Options) -> tuple[Table, Layer, str]:
    if options.table:
        path = find_table(options.table, options.conf_dir)
        return *read_table(path), path.stem
    rows = [TableRow(method=method) for method in words(options.method) or DEFAULT_METHODS]
    return Table(title="Comparison", rows=rows), Layer(), "comparison"
