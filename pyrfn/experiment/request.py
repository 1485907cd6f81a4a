"""A command's options, resolved once into the layers of settings that every row is made from."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from pyrfn.config import RunConfig
from pyrfn.corpora.common import CorpusInfo
from pyrfn.corpora.registry import default_config
from pyrfn.experiment.options import Options, words
from pyrfn.experiment.unseen import held_out
from pyrfn.ingest.derived import with_derived
from pyrfn.settings import Layer, read_config
from pyrfn.steps.settings import (
    Config,
    backbone_defaults,
    cards,
    located,
    option,
    resolve_any,
    stack,
    teaching,
)
from pyrfn.tasks.rnorm.config import TASK as SCORE_NORMALISATION


@dataclass(frozen=True)
class Request:
    corpus_dir: Path
    info: CorpusInfo | None  # None until the corpus is prepared
    defaults: str  # the name of the corpus's file in conf/
    files: list[Layer]  # the corpus's
    flags: list[Layer]  # the last is --set's
    backbones: list[str]  # as typed, and so are the next two
    methods: list[str]
    seeds: list[str]
    default_backbones: list[str]
    default_methods: list[str]
    default_seeds: list[str]
    trusted: set[str] | None  # the classes that may be imported; None allows any
    given: Sequence[Layer] = ()  # from --init-from and --config
    lowest: Sequence[Layer] = ()  # what an option such as --noise-dir turns on, unless a file says

    def config(
        self, backbone: str, method: str, own: Sequence[Layer] = (), *, pinned: bool = False
    ) -> Config:
        """The files' settings, then a row's own, then the command's, unless the row is pinned."""
        later = [*self.flags, *own] if pinned else [*own, *self.flags]
        named = Layer({"backbone": backbone, "method": method, "seed": 0}, PLACES)
        files = [*self.lowest, *self.files, *backbone_defaults(self.files, backbone), *self.given]
        return resolve_any(stack([*files, *later, named], backbone), self.trusted)


PLACES: dict[tuple[str | int, ...], str] = {("backbone",): "--backbone", ("method",): "--method"}


def resolve_request(options: Options) -> Request:
    corpus_dir = options.work_dir / "data" / options.corpus
    defaults = default_config(options.conf_dir, corpus_dir)
    files = with_derived(corpus_dir, read_config(defaults))
    if options.dry_run or not options.download:  # after a download, the plan is made again
        _announce(defaults, files, options.config)
    given = []
    if options.init_from:
        from pyrfn.training.transfer import inherited_settings

        start = Layer({"init_from": options.init_from})
        given.append(inherited_settings(Path(options.init_from)) | start)
    if options.config:
        given += read_config(Path(options.config))
    if options.recipe == "rnorm":
        given.append(Layer({"task": SCORE_NORMALISATION}))
        flags = [option("--epochs", "ubm.iterations", options.epochs)]
        backbones, methods = ["gmm_ubm", *["embeddings"] * bool(options.sv_run)], ["none", "rnorm"]
    else:
        flags = [cards(options.ngpu), option("--epochs", "train.epochs", options.epochs)]
        flags += [held_out(options, corpus_dir), teaching([options.teacher], options.typed_in)]
        backbones, methods = [RunConfig().backbone], ["vanilla", "rfn"]
    overrides, configured = (
        Layer.from_assignments(options.set, "--set"),
        stack([*files, *given], ""),
    )

    def listed(layer: Layer, key: str, flag: str = "") -> list[str]:
        return words(flag or str(layer.values.get(key) or ""))

    def backbones_in(layer: Layer, flag: str = "") -> list[str]:
        whole = flag or str(layer.values.get("backbone") or "")
        is_folder = whole and (options.typed_in / whole / "config.json").is_file()  # with blanks
        return [
            located(name, options.typed_in) for name in ([whole] if is_folder else words(whole))
        ]

    typed = (
        backbones_in(overrides, options.backbone),
        listed(overrides, "method", options.method),
    )
    named = {part for name in [*typed[0], *typed[1]] for part in name.split("+")}
    return Request(
        corpus_dir,
        CorpusInfo.read(corpus_dir),
        defaults.stem,
        files,
        [*flags, overrides],
        *typed,
        listed(overrides, "seed", options.seeds),
        backbones_in(configured)[:1] or backbones,
        listed(configured, "method") or methods,
        listed(configured, "seed"),
        None if options.trust_code else named,
        given,
        [Layer.from_assignments(options.defaults, "run.sh")],
    )


def _announce(path: Path, layers: list[Layer], config: str) -> None:
    files = (Path(layer.place().rpartition(":")[0] or layer.place()).name for layer in layers)
    published = {"paper.yaml": "the paper's", "tau2022.yaml": "the DCASE baseline's"}
    kind = next((published[name] for name in files if name in published), "sized for this corpus")
    over = f"; {config} overrides them" if config else ""
    print(f"Default settings: {path.parent.name}/{path.name}, {kind}{over}", file=sys.stderr)
