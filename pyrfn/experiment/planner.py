"""Turning a recipe's options into a plan, and refusing before any work what cannot be run."""

import re
import sys
from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import NamedTuple

from pyrfn.config import AUTO, RunConfig
from pyrfn.errors import UserError
from pyrfn.experiment.drafts import Draft, each_domain_left_out, validated
from pyrfn.experiment.options import Options, words
from pyrfn.experiment.plan import Plan, PlannedRow
from pyrfn.experiment.request import Request, resolve_request
from pyrfn.experiment.table import Table, TableRow, find_table, read_table
from pyrfn.plugins import is_pretrained, short_name
from pyrfn.report.data import PaperFigures
from pyrfn.runs import Run
from pyrfn.settings import Layer, read_config
from pyrfn.steps.corpus.preparation import SOUNDS, UNLABELLED, flag
from pyrfn.steps.features import Archives
from pyrfn.steps.settings import Config, check_methods_in_use, check_unused_sections, option
from pyrfn.tasks.rnorm.system import DATA_DIRS

MAX_RUNS = 10_000


class Source(NamedTuple):
    """A table, and where it came from."""

    table: Table
    name: str
    layer: Layer = Layer()  # of its file, for the lines in messages
    pinned: bool = False  # the rows of a figure or of a choice of λ keep their own settings


def make_plan(options: Options) -> Plan:
    request = resolve_request(options)
    source = _source(options, request)
    seeds, counts = _seeds(options, request, source.table), _counts(options, request, source.table)
    drafts: list[Draft] = []
    for row, config, typed in _configs(request, source, counts):
        if all(config != earlier.config for earlier in drafts):
            label = row.label or "+".join(map(short_name, config.method.split("+")))
            drafts.append(Draft(label, config, [row.tag] if row.tag else [], len(drafts), typed))
        _check_size(drafts, seeds)
    _check(options, request, source, [one.config for one in drafts])
    if not isinstance(drafts[0].config, RunConfig):
        return _plan(options, request, source, drafts, seeds)

    drafts = each_domain_left_out(options, drafts, request.corpus_dir)
    if any(one.network.distillation.teachers for one in drafts):
        from pyrfn.experiment.teaching import with_teachers

        drafts = with_teachers(options, drafts, request.corpus_dir)
    if any(one.network.init_from for one in drafts):
        from pyrfn.experiment.teaching import check_starts

        check_starts(drafts, request.corpus_dir)
    _check_size(drafts, [*seeds, *range(options.tune)])
    drafts = validated(options, drafts, request.corpus_dir)
    planning = _tuned_plan if options.tune else _plan
    if not options.adapt or options.choose_lambda:
        return planning(options, request, source, drafts, seeds)

    from pyrfn.experiment.adapting import with_adapted_rows, with_audio_to_adapt

    if options.figure:
        raise UserError("--figure and --adapt each choose the runs; give one")
    drafts = with_audio_to_adapt(drafts, request.corpus_dir) if request.info else drafts
    return with_adapted_rows(options, planning(options, request, source, drafts, seeds))


def fetch_weights(plan: Plan) -> None:
    """Once and now, since the jobs may run where there is no network."""
    for config in (row.network for row in plan.rows if plan.trains_networks):
        if is_pretrained(config.backbone) and not config.init_from:
            from pyrfn.model.pretrained import files_of  # imports torch

            files_of(config.backbone, config.backbone_options["revision"]).weight_files()


def _tuned_plan(
    options: Options, request: Request, source: Source, drafts: list[Draft], seeds: list[int]
) -> Plan:
    """That of the trials or, once they are done, that of the settings which they chose."""
    from pyrfn.experiment.tuning import Tuning

    if options.figure or options.choose_lambda:
        raise UserError(
            "--tune chooses λ with the other settings; drop --figure or --choose-lambda"
        )
    if not request.info:  # the data cannot be split yet, and that changes no cost
        options = replace(options, tune_by="validation")
    tuning = Tuning(options, drafts, request.corpus_dir)

    def plan_of_trials(trials: list[Draft]) -> Plan:
        return _plan(options, request, source, trials, seeds[:1])

    if options.trials or options.download:
        return plan_of_trials(tuning.trials())
    plan = _plan(options, request, source, tuning.chosen(plan_of_trials), seeds)
    return plan.model_copy(update={"tuning": tuning.description(seeds[0])})


def _check_size(drafts: list[Draft], seeds: list[int]) -> None:
    if len(drafts) * len(seeds) > MAX_RUNS:
        raise UserError(f"one command may ask for at most {MAX_RUNS} runs")


def _plan(
    options: Options, request: Request, source: Source, drafts: list[Draft], seeds: list[int]
) -> Plan:
    _check_size(drafts, seeds)
    published = _published(options, request, source)
    rows = [_planned_row(draft, published) for draft in drafts]
    info, table = request.info, source.table
    tested = {row.sets[-1][0] for row in rows} - {"test"}
    own_test = source.name == "lambda" or "data.test=" in " ".join(
        [table.set, *(r.set for r in table.rows)]
    )
    return Plan(
        name=source.name,
        suffix="" if own_test else re.sub(r"\W", "_", "".join(f"_{one}" for one in sorted(tested))),
        title=table.title,
        columns=table.columns,
        command=options.command,
        corpus=options.corpus,
        description=info.description if info else options.corpus,
        domain_is_speaker=bool(info and info.training_speakers is not None),
        corpus_dir=request.corpus_dir,
        exp_dir=options.work_dir / "exp" / options.corpus,
        seeds=seeds,
        rows=rows,
        figure=int(options.figure) if options.figure and not options.choose_lambda else None,
        figure_stage=options.figure_stage,
        local=options.local,
        allow_heard=options.allow_heard,
        checks_limits=options.recipe == "asc",
        sv_run=Path(options.sv_run) if options.sv_run else None,
        device="cuda" if options.ngpu else "cpu",
        trust_code=options.trust_code,
    )


def _source(options: Options, request: Request) -> Source:
    if options.choose_lambda or options.figure:
        from pyrfn.experiment.figure_tables import figure_table
        from pyrfn.experiment.relaxation import choice_table

        base = request.config((request.backbones or request.default_backbones)[0], "rfn")
        assert isinstance(base, RunConfig)
        if options.choose_lambda:
            return Source(choice_table(options, base, request.corpus_dir), "lambda", pinned=True)
        if options.table:
            raise UserError("--figure and --table each choose the runs; give one")
        return Source(figure_table(options, base), f"figure{options.figure}_runs", pinned=True)
    if options.table:
        table, layer = read_table(path := find_table(options.table, options.conf_dir))
        return Source(table, path.stem, layer)
    rows = [TableRow(method=method) for method in request.methods or request.default_methods]
    return Source(Table(title="Comparison", rows=rows), "comparison")


def _configs(
    request: Request, source: Source, counts: list[int]
) -> Iterator[tuple[TableRow, Config, Layer]]:
    """Each row, its settings, and those of them that the row or the command sets.

    --method keeps those rows of a table, and adds one for each method that it lacks.
    """
    rows, methods = list(enumerate(source.table.rows)), [] if source.pinned else request.methods
    kept = [(index, row) for index, row in rows if not methods or row.method in methods]
    backbones = dict.fromkeys(row.backbone for _, row in kept or rows)
    added = [name for name in methods if all(row.method != name for _, row in rows)]
    kept += [(-1, TableRow(method=m, backbone=b)) for b, m in product(backbones, added)]
    for backbone, speakers, (index, row) in product(
        request.backbones or request.default_backbones, counts or [0], kept
    ):
        named = None if request.backbones else row.backbone or source.table.backbone
        config = _config(request, source, index, row, named or backbone, speakers)
        yield row, config, Layer.from_assignments(row.set, "") | request.flags[-1]


def _config(
    request: Request, source: Source, index: int, row: TableRow, backbone: str, speakers: int | None
) -> Config:
    table = source.table
    name = table.config_for.get(request.defaults, table.config)
    own = [
        *(read_config(Path(name)) if name else []),
        Layer.from_assignments(source.table.set, source.layer.place("set")),
        Layer.from_assignments(row.set, source.layer.place("rows", index, "set")),
        option("--num-speakers", "data.num_speakers", speakers or None),
    ]
    config = request.config(backbone, row.method, own, pinned=source.pinned)
    if isinstance(config, RunConfig):
        check_unused_sections(own, [config])
        _check_speakers(request, config.data.num_speakers)
    return config


def _seeds(options: Options, request: Request, table: Table) -> list[int]:
    typed = request.seeds or ([] if options.table else request.default_seeds)
    seeds = [RunConfig.from_layer(option("--seeds", "seed", word)).seed for word in typed]
    return list(dict.fromkeys(seeds or table.seeds_for.get(request.defaults) or table.seeds))


def _counts(options: Options, request: Request, table: Table) -> list[int]:
    typed = words(options.num_speakers)
    if wrong := [word for word in typed if not re.fullmatch(r"[1-9]\d{0,8}", word)]:
        raise UserError(f"--num-speakers takes whole numbers from 1 up, not '{wrong[0]}'")
    if not typed and (counts := table.num_speakers_for.get(request.defaults)):
        listed = ", ".join(map(str, counts))
        print(f"Training speakers: {listed}, sized for this corpus", file=sys.stderr)
        return counts
    return sorted(map(int, typed)) or table.num_speakers


def _check_speakers(request: Request, wanted: int | None) -> None:
    if wanted is None or request.info is None:
        return
    available, corpus = request.info.training_speakers, request.corpus_dir.name
    if available is None:
        raise UserError(f"data.num_speakers: {corpus} has no speakers to choose from")
    if wanted > available:
        raise UserError(
            f"cannot train on {wanted} speakers: {corpus} has {available} for training; "
            "choose fewer with --num-speakers"
        )


def _check(options: Options, request: Request, source: Source, configs: list[Config]) -> None:
    if len({config.task for config in configs}) > 1:
        raise UserError(f"{source.layer.place()}: the rows of a table must share one task")
    if networks := [config for config in configs if isinstance(config, RunConfig)]:
        check_unused_sections([*request.files, *request.given, request.flags[-1]], networks)
        check_methods_in_use(Layer() if source.pinned else request.flags[-1], networks)
        _check_sounds(request, networks)
        if options.figure in ("1", "2"):
            _check_figure(options, networks)
    if any(config.backbone == "embeddings" for config in configs) != bool(options.sv_run):
        raise UserError("the backbone embeddings and --sv-run go together; give both or neither")
    if options.sv_run and not Run(Path(options.sv_run)).model.exists():
        raise UserError(
            f"--sv-run {options.sv_run}: has no model; name a run of egs/sv, such as .../seed0"
        )


def _check_figure(options: Options, configs: list[RunConfig]) -> None:
    from pyrfn.steps.analyse import check_figure  # these import torch
    from pyrfn.training.transfer import stand_in

    for config in configs:
        check_figure(stand_in(config).eval(), int(options.figure), options.figure_stage)


def _check_sounds(request: Request, configs: list[RunConfig]) -> None:
    """Those that only an option can bring. A classifier's noise comes with its corpus."""
    flags = {name: flag(key) for key, name in [*SOUNDS.items(), (UNLABELLED, "unlabelled")]}
    for config in configs if request.info else []:
        wanted = config.augment.data_dirs() if config.verifies else [config.distillation.unlabelled]
        for name in flags:
            if name in wanted and not (request.corpus_dir / name).is_dir():
                raise UserError(f"these settings train with '{name}'; give {flags[name]} DIR")


def _published(
    options: Options, request: Request, source: Source
) -> list[tuple[Config, PaperFigures]]:
    """The paper's figures, each with the settings it is for; none on another corpus."""
    table, paper = source.table, source.table.paper
    if not (paper and paper.corpus == options.corpus and request.info and request.info.official):
        return []
    files = read_config(options.conf_dir / paper.config)
    plain = replace(request, files=files, given=[], lowest=[], flags=[], info=None)
    usual = next((one.values["backbone"] for one in files[::-1] if "backbone" in one.values), "")
    fallback = table.backbone or usual or RunConfig().backbone
    return [
        (_config(plain, source, index, row, row.backbone or fallback, speakers), figures)
        for index, row in enumerate(table.rows)
        for speakers, figures in [(None, row.paper), *row.paper_by_speakers.items()]
        if figures
    ]


def _planned_row(draft: Draft, published: list[tuple[Config, PaperFigures]]) -> PlannedRow:
    config = draft.config
    method = "+".join(map(short_name, config.method.split("+")))
    speakers = config.data.num_speakers if isinstance(config, RunConfig) else None
    parts = [short_name(config.backbone), method, *draft.tags, speakers and f"spk{speakers}"]
    name = re.sub(r"[^\w.+-]", "_", "_".join(map(str, filter(None, parts))))
    tested = Archives.of(config, training=False)
    sets = [(folder, tested) for folder in DATA_DIRS]
    planned = PlannedRow(
        label=draft.label, name=name, config=config, sets=sets,
        line=draft.line, left_out=draft.left_out, trials=draft.trials, adapt_on=draft.adapt_on,
    )  # fmt: skip
    if not isinstance(config, RunConfig):
        return planned

    from pyrfn.steps.train import code_of  # egs/rnorm is planned without torch
    from pyrfn.training.ledger import sounds_of
    from pyrfn.training.transfer import classes_to_import, stand_in

    model = stand_in(config)  # finds impossible sizes and pairings now, rather than in the queue
    seconds = model.frames * model.frontend.config.hop_samples / config.features.sample_rate
    activations = model.eval().count_activations() if config.runtime.device == "cuda" else 0
    same = (
        p
        for c, p in published
        if isinstance(c, RunConfig) and c.experiment() == config.experiment()
    )
    trained = (config.data.train_dir, Archives.of(config, training=True))
    checked = [(name, tested) for name in [config.data.validation] if name and name != AUTO]
    checked += [(name, trained[1]) for name in [config.distillation.unlabelled] if name]
    checked += [(draft.adapt_on, tested)] * bool(draft.adapt_on)
    return planned.model_copy(
        update={
            "sets": [trained, *checked, (config.data.test, tested)],
            "classes": classes_to_import(config),
            "sounds": sounds_of(config),
            "code": code_of(config),
            "parameters": model.count_parameters(),
            "activations": activations / seconds,
            "paper": next(same, None),
        }
    )
