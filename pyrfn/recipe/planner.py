"""Turning a recipe's options into a plan, and refusing before any work what cannot be run."""

import re
import sys
from itertools import product
from pathlib import Path

from pyrfn.corpora.common import CorpusInfo
from pyrfn.corpora.derived import with_derived
from pyrfn.corpora.registry import default_config
from pyrfn.data.batches import MAX_EXAMPLE_SECONDS
from pyrfn.errors import UserError, some_of
from pyrfn.plugins import short_name
from pyrfn.recipe.figure_tables import figure_table
from pyrfn.recipe.options import Options, words
from pyrfn.recipe.plan import Plan, PlannedRow
from pyrfn.recipe.relaxation import choice_table
from pyrfn.recipe.resolve import check_unused_sections, resolve, stack
from pyrfn.recipe.table import Table, TableRow, find_table, read_table
from pyrfn.report.data import PaperFigures
from pyrfn.settings import Layer, read_config
from pyrfn.training.config import RunConfig
from pyrfn.training.model import Model
from pyrfn.training.preprocess import reads_waveforms
from pyrfn.training.transfer import inherited_settings, start_from

DEFAULT_METHODS = ["vanilla", "rfn"]
MAX_RUNS = 10_000


def make_plan(options: Options) -> Plan:
    return _Planner(options).plan()


class _Planner:
    def __init__(self, options: Options) -> None:
        self.options = options
        self.corpus_dir = options.work_dir / "data" / options.corpus
        self.prepared = CorpusInfo.read(self.corpus_dir)
        self.info = self.prepared or CorpusInfo(options.corpus)
        self.default_config = default_config(options.conf_dir, self.corpus_dir).stem
        self.files = with_derived(self.corpus_dir, self._read_defaults())
        if options.init_from:
            start = Layer({"init_from": options.init_from})
            self.files.append(inherited_settings(Path(options.init_from)) | start)
        if options.config:
            self.files += read_config(Path(options.config))
        self.overrides = Layer.from_assignments(options.set, "--set")
        typed = [*self._typed(options.backbone, "backbone"), *self._typed(options.method, "method")]
        self.trusted = None if options.trust_code else {p for n in typed for p in n.split("+")}
        self.table, self.table_layer, self.name = self._table()
        # The rows of a figure or of a choice of λ keep their own settings, whatever --set says.
        self.pinned = False
        if options.figure and options.table:
            raise UserError("--figure and --table each choose the runs; give one")
        if options.choose_lambda:
            self._pin(choice_table(options, self._rfn_config(), self.corpus_dir), "lambda")
        elif options.figure:
            self._pin(figure_table(options, self._rfn_config()), f"figure{options.figure}_runs")

    def plan(self) -> Plan:
        options, table = self.options, self.table
        methods = [] if self.pinned else self._typed(options.method, "method")
        if absent := [name for name in methods if all(row.method != name for row in table.rows)]:
            raise UserError(f"--method: table {options.table} has no row for {some_of(absent)}")
        seeds, published = self._seeds(), self._published()
        rows: list[PlannedRow] = []
        backbones = self._typed(options.backbone, "backbone") or [""]
        counts: list[int | None] = [*self._speaker_counts()] or [None]
        for backbone, speakers in product(backbones, counts):
            for index, row in enumerate(table.rows):
                if methods and row.method not in methods:
                    continue
                config = self._config(index, backbone, speakers, self.files, self._flags())
                self._check_speakers(config.data.num_speakers)
                if all(config != earlier.config for earlier in rows):
                    paper = next((p for same, p in published if same == config.experiment()), None)
                    rows.append(_planned_row(row, config, paper))
                if len(rows) * len(seeds) > MAX_RUNS:
                    raise UserError(f"one command may ask for at most {MAX_RUNS} runs")

        configs = [row.config for row in rows]
        if len({config.task for config in configs}) > 1:
            raise UserError(f"{self.table_layer.place()}: the rows of a table must share one task")
        check_unused_sections([*self.files, self.overrides], configs)
        for name in self.overrides.section("methods").values:
            if not self.pinned and all(name not in config.methods for config in configs):
                raise UserError(
                    f"--set: methods.{name} would change nothing, as no run uses {name}"
                )
        return Plan(
            name=self.name,
            title=table.title,
            columns=table.columns,
            command=options.command,
            corpus=options.corpus,
            description=self.info.description,
            domain_is_speaker=self.info.training_speakers is not None,
            corpus_dir=self.corpus_dir,
            exp_dir=options.work_dir / "exp" / options.corpus,
            seeds=seeds,
            rows=rows,
            figure=int(options.figure) if options.figure else None,
            figure_stage=options.figure_stage,
        )

    def _rfn_config(self) -> RunConfig:
        self._pin(Table(title="", rows=[TableRow(method="rfn")]), "")
        backbone = next(iter(self._typed(self.options.backbone, "backbone")), "")
        return self._config(0, backbone, None, self.files, self._flags())

    def _pin(self, table: Table, name: str) -> None:
        self.table, self.table_layer, self.name, self.pinned = table, Layer(), name, True

    def _read_defaults(self) -> list[Layer]:
        path = self.options.conf_dir / f"{self.default_config}.yaml"
        layers = read_config(path)
        published = any(Path(layer.place()).name == "paper.yaml" for layer in layers)
        kind = "the paper's" if published else "sized for this corpus"
        print(f"Default settings: {path.parent.name}/{path.name}, {kind}", file=sys.stderr)
        return layers

    def _typed(self, flag: str, key: str) -> list[str]:
        """The words of a list option, which `--set` can also give."""
        return words(flag or str(self.overrides.values.get(key) or ""))

    def _configured(self, key: str) -> list[str]:
        return words(str(stack(self.files, "").values.get(key) or ""))

    def _table(self) -> tuple[Table, Layer, str]:
        if self.options.table:
            path = find_table(self.options.table, self.options.conf_dir)
            return *read_table(path), path.stem
        methods = self._typed(self.options.method, "method") or self._configured("method")
        rows = [TableRow(method=method) for method in methods or DEFAULT_METHODS]
        return Table(title="Comparison", rows=rows), Layer(), "comparison"

    def _seeds(self) -> list[int]:
        typed = self._typed(self.options.seeds, "seed")
        if not typed and not self.options.table:
            typed = self._configured("seed")
        seeds = [RunConfig.from_layer(Layer({"seed": w}, {(): "--seeds"})).seed for w in typed]
        return list(dict.fromkeys(seeds or self.table.seeds))

    def _speaker_counts(self) -> list[int]:
        typed = words(self.options.num_speakers)
        if wrong := [word for word in typed if not re.fullmatch(r"[1-9]\d{0,8}", word)]:
            raise UserError(f"--num-speakers takes whole numbers from 1 up, not '{wrong[0]}'")
        if not typed and (counts := self.table.num_speakers_for.get(self.default_config)):
            listed = ", ".join(map(str, counts))
            print(f"Training speakers: {listed}, sized for this corpus", file=sys.stderr)
            return counts
        return sorted(map(int, typed)) or self.table.num_speakers

    def _check_speakers(self, wanted: int | None) -> None:
        available, corpus = self.info.training_speakers, self.options.corpus
        if wanted is None or self.prepared is None:
            return
        if available is None:
            raise UserError(f"data.num_speakers: {corpus} has no speakers to choose from")
        if wanted > available:
            raise UserError(
                f"cannot train on {wanted} speakers: {corpus} has {available} for training; "
                "choose fewer with --num-speakers"
            )

    def _flags(self) -> list[Layer]:
        options = self.options
        cards = {"processes": options.ngpu} if options.ngpu > 1 else {}
        runtime = {"device": "cuda" if options.ngpu else "cpu", **cards}
        device = Layer({"runtime": runtime}, {("runtime",): "--ngpu"})
        epochs = Layer({"train": {"epochs": options.epochs}}, {("train", "epochs"): "--epochs"})
        return [device, epochs if options.epochs else Layer(), self.overrides]

    def _config(
        self,
        index: int,
        backbone: str,
        speakers: int | None,
        files: list[Layer],
        flags: list[Layer],
    ) -> RunConfig:
        """A row's settings: the files', then the table's and the row's, then the command's."""
        table, row = self.table, self.table.rows[index]
        named = backbone or row.backbone or table.backbone
        backbone = named or next(iter(self._configured("backbone")), RunConfig().backbone)
        own = [
            Layer.from_assignments(table.set, self.table_layer.place("set")),
            Layer.from_assignments(row.set, self.table_layer.place("rows", index, "set")),
            Layer({"data": {"num_speakers": speakers}} if speakers else {}),
        ]
        identity = Layer({"backbone": backbone, "method": row.method, "seed": 0})
        later = [*flags, *own] if self.pinned else [*own, *flags]
        config = resolve(stack([*files, *later, identity], backbone), self.trusted)
        check_unused_sections(own, [config])
        return config

    def _published(self) -> list[tuple[dict[str, object], PaperFigures]]:
        """The paper's figures, each with the settings it is for; none on another corpus."""
        source = self.table.paper
        if not (source and source.corpus == self.options.corpus and self.info.official):
            return []
        files = read_config(self.options.conf_dir / source.config)
        return [
            (self._config(index, "", speakers, files, []).experiment(), figures)
            for index, row in enumerate(self.table.rows)
            for speakers, figures in [(None, row.paper), *row.paper_by_speakers.items()]
            if figures
        ]


def _planned_row(row: TableRow, config: RunConfig, paper: PaperFigures | None) -> PlannedRow:
    # Building a stand-in finds impossible sizes and pairings now, rather than in the queue.
    features = config.features
    seconds = config.augment.crop_seconds or features.pad_to_seconds or 5
    frames = features.frames(features.samples(min(seconds, MAX_EXAMPLE_SECONDS)))
    model = Model(config, labels=["a", "b"], domains=["a", "b"], frames=frames)
    if config.init_from:
        start_from(model, Path(config.init_from))

    method = "+".join(map(short_name, config.method.split("+")))
    speakers = f"spk{config.data.num_speakers}" if config.data.num_speakers else None
    name = "_".join(filter(None, [short_name(config.backbone), method, row.tag, speakers]))
    data_dirs = [name for method in model.methods.values() for name in method.data_dirs()]
    return PlannedRow(
        label=row.label or method,
        name=re.sub(r"[^\w.+-]", "_", name),
        config=config,
        features=model.frontend.config,
        waveforms=reads_waveforms(config.augment, model.methods.values()),
        data_dirs=[*data_dirs, *config.augment.data_dirs()],
        paper=paper,
    )
