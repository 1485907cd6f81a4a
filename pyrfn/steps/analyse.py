"""`steps/analyse.sh`: one run's part of the paper's Figure 1 or 2."""

from collections.abc import Iterator
from itertools import islice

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
from pyrfn.files import write_record
from pyrfn.model.model import Model
from pyrfn.report.figures import Record
from pyrfn.runs import ANALYSIS_VERSION, Run
from pyrfn.tasks import task_of

BATCH_SIZE = 8


def analyse(model: Model, run: Run, data: DataDir, figure: int, stage: int) -> None:
    check_figure(model, figure, stage)
    records = _records(model, data, figure, stage)
    write_record(run.analysis(figure, stage), ANALYSIS_VERSION, {"records": records})


def check_figure(model: Model, figure: int, stage: int) -> None:
    """The model may be untrained, so that a recipe can refuse before it trains."""
    model.require_layers(f"give Figure {figure}")
    name, backbone, frontend = model.config.backbone, model.backbone, model.frontend
    with torch.no_grad():
        example = frontend(frontend.window.new_zeros(1, frontend.config.samples_for(model.frames)))
        if any(x.dim() != 4 for x in backbone.site_outputs(example)):
            raise UserError(
                f"Figure {figure} needs a frequency axis in every stage, and {name} has 1-D stages"
            )
    if figure == 2 and stage >= len(backbone.sites):
        raise UserError(f"--figure-stage: {name} has {len(backbone.stages)} stages")


def _records(model: Model, data: DataDir, figure: int, stage: int) -> list[Record]:
    # As in the paper, the domains seen in training, unless the test set has others alone.
    present = set(domains_of(data).values()) - {ENROLMENT_DOMAIN}
    seen = present.intersection(model.domains)
    sample = draw_sample(
        data, task_of(model.config).label_table, seen if len(seen) > 1 else present
    )
    statistics = _statistics(model, data, sample)
    if figure == 1:
        return probe_all(statistics, sample.targets(), sample.recordings, model.config.seed)
    return [
        {"stage": stage, "axis": axis, "utterance": key, "domain": domain, "x": x, "y": y}
        for axis in ("frequency", "channel")
        for key, domain, (x, y) in zip(
            sample.ids,
            sample.domains,
            tsne(statistics[stage, axis], model.config.seed).tolist(),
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
