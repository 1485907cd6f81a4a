"""One call of `run.sh`: its options, with the settings, corpus and table that they name."""

import sys
from dataclasses import replace
from pathlib import Path

from pyrfn.config import RunConfig
from pyrfn.corpora.common import CorpusInfo
from pyrfn.corpora.registry import default_config
from pyrfn.data.parts import CorpusDirs
from pyrfn.experiment.figure_tables import figure_table
from pyrfn.experiment.options import Options, words
from pyrfn.experiment.table import TableFile, TableRow, find_table, read_table
from pyrfn.experiment.unseen import held_out
from pyrfn.settings import Layer
from pyrfn.steps.settings import Layers, is_model_folder, located, option

PUBLISHED = {"paper.yaml": "the paper's", "tau2022.yaml": "the DCASE baseline's"}


class Command:
    """
    Attributes:
        info: None until the corpus is prepared.
        backbones: those that are typed, and so are `methods`.
        trusted: the classes that may be imported; None allows any.
    """

    def __init__(self, options: Options) -> None:
        self.options = options
        self.data, self.info = CorpusDirs(options.corpus_dir), CorpusInfo.read(options.corpus_dir)
        self.conf_file = default_config(options.conf_dir, options.corpus_dir)
        layers = Layers.read(
            self.conf_file, options.corpus_dir, defaults=options.defaults, config=options.config,
            init_from=options.init_from, epochs=options.epochs, ngpu=options.ngpu,
            teachers=[options.teacher], set=options.set, typed_in=options.typed_in,
        )  # fmt: skip
        self.layers = replace(layers, flags=layers.flags | held_out(options, self.data))
        self.backbones = self._backbones_in(layers.typed("backbone", options.backbone))
        self.methods = words(layers.typed("method", options.method))
        named = {part for name in [*self.backbones, *self.methods] for part in name.split("+")}
        self.trusted = None if options.trust_code else named
        self.name, self.table, self.table_layer = self._table()

    @property
    def default_backbones(self) -> list[str]:
        configured = self._backbones_in(self.layers.configured("backbone"))[:1]
        usual = self.layers.task.default_backbones
        return configured or [*usual, *["embeddings"] * bool(self.options.sv_run)]

    def seeds(self) -> list[int]:
        options, table = self.options, self.table
        typed = words(self.layers.typed("seed", options.seeds))
        typed = typed or words("" if options.table else self.layers.configured("seed"))
        seeds = [RunConfig.from_layer(option("--seeds", "seed", word)).seed for word in typed]
        return list(dict.fromkeys(seeds or table.seeds_for.get(self.conf_file.stem) or table.seeds))

    def announce(self) -> None:
        files = (
            Path(one.place().rpartition(":")[0] or one.place()).name for one in self.layers.files
        )
        kind = next(
            (PUBLISHED[name] for name in files if name in PUBLISHED), "sized for this corpus"
        )
        over = f"; {self.options.config} overrides them" if self.options.config else ""
        shown = Path(*self.conf_file.parts[-2:])
        print(f"Default settings: {shown}, {kind}{over}", file=sys.stderr)

    def _table(self) -> tuple[str, TableFile, Layer]:
        """Its name, itself, and the layer of its file, for the lines in messages."""
        options, layers = self.options, self.layers
        if options.table:
            path = find_table(options.table, options.conf_dir)
            return path.stem, *read_table(path)
        if options.figure:
            base = layers.config(
                (self.backbones or self.default_backbones)[0], "rfn", 0, self.trusted
            )
            assert isinstance(base, RunConfig)
            return f"figure{options.figure}_runs", figure_table(options, base), Layer()
        methods = self.methods or words(layers.configured("method")) or layers.task.default_methods
        rows = [TableRow(method=method) for method in methods]
        rows += [TableRow(method="vanilla", backbone=options.encoder)] if options.encoder else []
        return "comparison", TableFile(title="Comparison", rows=rows), Layer()

    def _backbones_in(self, text: str) -> list[str]:
        typed_in = self.options.typed_in
        is_folder = text and is_model_folder(typed_in / text)  # it may have blanks
        return [located(name, typed_in) for name in ([text] if is_folder else words(text))]
