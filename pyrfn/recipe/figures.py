"""Stage 6: analyse a plan's runs, one job each, and draw its figure."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from pyrfn.analysis.maps import tsne
from pyrfn.analysis.probes import probe_all
from pyrfn.analysis.sampling import Sample, draw_sample
from pyrfn.analysis.statistics import AUDIO_AXES, Statistics, collect_statistics
from pyrfn.corpora.common import ENROLMENT_DOMAIN
from pyrfn.data.datadir import DataDir, domains_of
from pyrfn.data.extract import features_of
from pyrfn.errors import UserError
from pyrfn.files import read_record, write_record
from pyrfn.recipe.experiments import PlannedRun, assign_runs
from pyrfn.recipe.figure_tables import relaxation_of
from pyrfn.recipe.plan import Plan
from pyrfn.report.figures import Record, write_paper_figure
from pyrfn.training.device import find_device
from pyrfn.training.model import Model
from pyrfn.training.run import RESULTS_VERSION

FORMAT_VERSION = 1
BATCH_SIZE = 8


def count_waiting(plan: Plan) -> int:
    runs = _runs(plan)
    return 0 if plan.figure == 3 else sum(not _analysis(plan, one).exists() for one in runs)


def analyse_job(plan: Plan, job: int, jobs: int) -> None:
    for planned in _runs(plan)[job - 1 :: jobs]:
        if not (path := _analysis(plan, planned)).exists():
            write_record(path, FORMAT_VERSION, {"records": _analyse(plan, planned)})


def draw(plan: Plan, images: Path | None = None) -> Path:
    """`images` is the record that `pyrfn probe-images` wrote. Returns the figure's stem."""
    assert plan.figure
    if plan.figure == 3:
        records = list(_changes(plan))
    else:
        records = [
            {"model": _name(plan, one.row, labelled=True), "seed": one.seed, **record}
            for one in _runs(plan)
            for record in read_record(_analysis(plan, one), FORMAT_VERSION)["records"]
        ]
    if images:
        if "records" not in (stored := read_record(images, FORMAT_VERSION)):
            raise UserError(f"{images}: not the JSON file of pyrfn probe-images")
        records += stored["records"]
    stem = plan.exp_dir / "report" / f"figure{plan.figure}"
    write_paper_figure(plan.figure, records, f"{plan.corpus} ({plan.description})", stem)
    return stem


def _runs(plan: Plan) -> list[PlannedRun]:
    """All must have finished, since a figure would hide a missing one."""
    runs = sorted(assign_runs(plan, claim=False), key=lambda one: one.row)
    if missing := [one for one in runs if not one.run.results.exists()]:
        raise UserError(
            f"{plan.shown(missing[0].run.path)}: has no result ({len(missing)} such runs), so "
            "there is no figure; run the recipe from --stage 3"
        )
    return [one for one in runs if plan.figure != 2 or one.seed == plan.seeds[0]]


def _analysis(plan: Plan, planned: PlannedRun) -> Path:
    name = "information" if plan.figure == 1 else f"tsne_stage{plan.figure_stage}"
    return planned.run.analyses / f"{name}.json"


def _name(plan: Plan, index: int, *, labelled: bool) -> str:
    row = plan.rows[index]
    speakers = row.config.data.num_speakers
    parts = [row.config.backbone, row.label * labelled, f"{speakers} speakers" * bool(speakers)]
    return ", ".join(filter(None, parts))


def _analyse(plan: Plan, planned: PlannedRun) -> list[Record]:
    config = plan.rows[planned.row].config
    torch.set_num_threads(config.runtime.threads)
    model = Model.load(planned.run.path, trust_code=config.import_paths())
    model.to(find_device(config.runtime.device))
    data = DataDir(plan.corpus_dir / config.data.test)
    # As in the paper, the domains seen in training, unless the test set has others alone.
    present = set(domains_of(data).values()) - {ENROLMENT_DOMAIN}
    seen = present.intersection(model.domains)
    sample = draw_sample(data, config.label_table, seen if len(seen) > 1 else present)
    statistics = _statistics(model, data, sample)
    if plan.figure == 1:
        return probe_all(statistics, sample.targets(), sample.recordings, planned.seed)
    if (stage := plan.figure_stage) >= len(model.backbone.sites):
        raise UserError(
            f"--figure-stage: {config.backbone} has {len(model.backbone.stages)} stages"
        )
    return [
        {"stage": stage, "axis": axis, "utterance": key, "domain": domain, "x": x, "y": y}
        for axis in ("frequency", "channel")
        for key, domain, (x, y) in zip(
            sample.ids,
            sample.domains,
            tsne(statistics[stage, axis], planned.seed).tolist(),
            strict=True,
        )
    ]


def _statistics(model: Model, data: DataDir, sample: Sample) -> Statistics:
    """Of a stretch as long as a training example, from the middle of each utterance."""
    wanted = set(sample.ids)
    order: dict[str, int] = {}

    def stretches() -> Iterator[Tensor]:
        for key, one in features_of(data, model.frontend.config):
            if key in wanted:
                order[key], frames = len(order), one.shape[2]
                start = max(frames - model.frames, 0) // 2
                yield one[..., (start + torch.arange(model.frames)) % frames]

    def batches() -> Iterator[Tensor]:
        source = stretches()
        while batch := list(islice(source, BATCH_SIZE)):
            yield torch.stack(batch).to(model.frontend.window.device)

    found = collect_statistics(model.backbone.site_outputs, batches(), AUDIO_AXES)
    return {key: values[[order[one] for one in sample.ids]] for key, values in found.items()}


def _changes(plan: Plan) -> Iterator[Record]:
    """Each run's figure, and its change from the same seed's at λ = 1."""
    results: dict[tuple[str, int, float], dict[str, Any]] = {}
    for row, seed, run in _runs(plan):
        key = _name(plan, row, labelled=False), seed, relaxation_of(plan.rows[row].config)
        results[key] = read_record(run.results, RESULTS_VERSION)
    for (model, seed, relaxation), own in results.items():
        for group in (
            ("overall", "seen", "unseen") if {"seen", "unseen"} <= own.keys() else ("overall",)
        ):
            yield {
                "model": model, "seed": seed, "relaxation": relaxation, "group": group,
                "metric": own["metric"], "value": own[group],
                "change": own[group] - results[model, seed, 1][group],
            }  # fmt: skip
