"""Verification: a margin loss over the training speakers, and a test on trials of others."""

from __future__ import annotations

import statistics
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from pyrfn.data.datadir import DataDir, in_domains, utterances_by_speaker
from pyrfn.data.tables import read_table, write_table
from pyrfn.data.trials import ENROLMENT_MAP, TRIALS, Scores
from pyrfn.errors import UserError, some_of
from pyrfn.files import read_record, write_record
from pyrfn.report.control import unbeaten_control
from pyrfn.report.data import Measure, RunResult
from pyrfn.report.detection_text import COLUMNS, detection_notes, detection_table
from pyrfn.runs import RESULTS_VERSION, Run
from pyrfn.scoring.assessment import Assessment
from pyrfn.scoring.embeddings import Embeddings
from pyrfn.scoring.folders import EmbeddingFolder
from pyrfn.scoring.metrics import Costs
from pyrfn.scoring.protocol import Background, Protocol
from pyrfn.scoring.thresholds import Thresholds
from pyrfn.tasks.base import NetworkTask, Validated, by_group
from pyrfn.tasks.thresholds import clips_to_compare, fit_thresholds

if TYPE_CHECKING:
    from numpy import ndarray
    from torch import nn

    from pyrfn.config import RunConfig
    from pyrfn.model.layers.margin import MarginSoftmax
    from pyrfn.model.model import Model

ENROLMENTS = {
    "joined": "one file of joined audio",
    "averaged": "the average of several files' embeddings",
}


class Verification(NetworkTask):
    name, metric = "verification", "eer"
    label_table, label_noun = "utt2spk", "speakers"
    command = "verify"
    test_lists = (TRIALS, ENROLMENT_MAP)

    def loss(self, config: RunConfig, num_labels: int) -> nn.Module:
        from pyrfn.model.layers.margin import MarginSoftmax

        own = config.verification
        return MarginSoftmax(
            own.embedding_size,
            num_labels * max(len(config.augment.speeds), 1),  # each speed makes a new speaker
            own.scale,
            own.margin,
            angular=own.loss == "aam_softmax",
            smoothing=config.train.label_smoothing,
        )

    def schedule_loss(self, loss: nn.Module, config: RunConfig, progress: float) -> None:
        cast("MarginSoftmax", loss).margin = config.verification.margin_at(progress)

    def check_test_set(self, config: RunConfig, data: DataDir) -> None:
        Protocol(data, config.scoring)

    def prepare_testing(
        self, model: Model, run: Run, training: DataDir, validation: DataDir | None = None
    ) -> None:
        folder = EmbeddingFolder(run.embeddings)
        if model.config.scoring.reads_training_set and not folder.train_utt2spk.exists():
            own = model.config.data
            ids = in_domains(training, own.train_domains, own.held_out_domains)
            background = embed_background(model, training, ids)
            background.embeddings.write(folder.train)
            write_table(folder.train_utt2spk, background.utt2spk or {})
        if validation and not run.thresholds.exists():
            with suppress(UserError):  # of too few speakers; the test's will serve
                _validated_thresholds(model, run, validation).save(run.thresholds)

    def test(self, model: Model, run: Run, data: DataDir) -> Verified:
        return verify(model, run, data)

    def validate(self, model: Model, data: DataDir) -> Validated:
        """The training loss is over the training speakers, so the EER stands in for a loss."""
        from pyrfn.model.inference import embed

        embeddings = embed(model, data)[0]
        outputs = dict(zip(embeddings.keys, embeddings.values, strict=True))
        eer = self.measure_outputs(model, data, outputs)
        return Validated(eer, eer, eer)

    def measure_outputs(self, model: Model, data: DataDir, outputs: Mapping[str, ndarray]) -> float:
        """With the back end alone, since the training speakers are not embedded in this way."""
        own = model.config.scoring
        backend = "cosine" if own.backend == "plda" else own.backend
        protocol = Protocol(data, own.model_copy(update={"backend": backend, "norm": "none"}))
        scores = protocol.score(Embeddings.of(outputs.items()), None)
        return Assessment(scores.for_pairs(protocol.trials), protocol.trials).detection.eer()

    def test_bytes(self, config: RunConfig, utterances: int, trials: int) -> int:
        vectors = config.scoring.crops if config.scoring.backend == "crops" else 1
        return 4 * config.verification.embedding_size * vectors * utterances + 55 * trials

    def test_work(self, config: RunConfig, seconds: float) -> float:
        own = config.scoring
        if own.backend != "crops":
            return seconds
        return own.crop_seconds * (own.crops if seconds > own.crop_seconds else 1)

    def as_text(self, results: dict[str, Any]) -> str:
        columns = {key: by_group(results.get(key, results)) for key in COLUMNS}
        rows = [
            (name, {key: column[at][1] for key, column in columns.items()})
            for at, (name, _) in enumerate(columns["eer"])
        ]
        scoring = f"Scoring: {results['scoring']}. Enrolment: {results['enrolment']}."
        doubts = [f"This run {fault}." for fault in [unbeaten_control(results)] if fault]
        return "\n".join([detection_table(rows), scoring, *detection_notes(results), *doubts])

    def read(self, tested: Run, results: dict[str, Any]) -> RunResult:
        return RunResult(results, [], [], read_record(tested.curves, RESULTS_VERSION))

    def measure(self) -> Measure:
        from pyrfn.report.overviews import det_curves
        from pyrfn.report.plots import score_histograms

        scores = "Percent of each kind of trial, for the first seed."
        return Measure(
            self.metric, "EER", "EER", "min_dcf", "minDCF", "speakers", None,
            gallery=("Scores", scores, score_histograms),
            overview=("det", ("DET curves", "Over all trials, with one line a seed.", det_curves)),
            lower_is_better=True, baseline_shares=["scoring"],
            facts=_scoring_facts, csv_keys=["scoring", "enrolment"],
        )  # fmt: skip


@dataclass(frozen=True)
class Verified:
    results: dict[str, Any]
    curves: dict[str, Any]
    embeddings: Embeddings
    scores: Scores

    def write(self, folder: Path) -> None:
        run = Run(folder)
        self.embeddings.write(run.embeddings / "test.ark")
        self.scores.write(run.scores)
        write_record(run.curves, RESULTS_VERSION, self.curves)
        write_record(run.results, RESULTS_VERSION, self.results)


def verify(model: Model, run: Run, data: DataDir) -> Verified:
    """`run` is the model's own, which holds the training speakers' embeddings."""
    from pyrfn.model.inference import embed
    from pyrfn.tasks.voice_statistics import voice_control

    protocol = Protocol(data, model.config.scoring)
    background = read_background(run) if protocol.config.reads_training_set else None
    embeddings, lengths = embed(model, data)
    scores = protocol.score(embeddings, background)
    figures, curves = protocol.measure(scores, novelty := model.ledger.novelty())
    results = {
        "metric": Verification.metric,
        **figures,
        "control": voice_control(model.frontend.config, model.config.scoring, data, figures),
        **novelty.record(),
        "utterances": len(lengths),
        **model.facts(statistics.median_low(lengths)),
    }
    return Verified(results, curves, embeddings, scores)


def _validated_thresholds(model: Model, run: Run, data: DataDir) -> Thresholds:
    from pyrfn.model.inference import embed

    config, names, speakers = model.config.scoring, data.column("utt2spk"), defaultdict(list)
    for one in data.utterances:
        speakers[names[one.id]].append(one)
    clips = clips_to_compare(
        {name: speakers[name] for name in sorted(speakers.keys() - model.labels)}
    )
    embeddings = embed(model, data, [one.id for one in clips])[0]
    background = read_background(run) if config.reads_training_set else None
    return fit_thresholds(config, embeddings, clips, background, data.path)


def embed_background(model: Model, training: DataDir, ids: Sequence[str]) -> Background:
    """Evenly spaced utterances of each training speaker."""
    from pyrfn.model.inference import embed

    config, speakers = model.config, training.column("utt2spk")
    utt2spk: dict[str, str] = {}
    for speaker, own in utterances_by_speaker({key: speakers[key] for key in ids}).items():
        count = min(len(own), config.scoring.utterances_per_speaker)
        utt2spk |= {own[n * len(own) // count]: speaker for n in range(count)}
    return Background(embed(model, training, utt2spk)[0], utt2spk)


def read_background(run: Run) -> Background:
    folder = EmbeddingFolder(run.embeddings)
    if not folder.train_utt2spk.exists():
        raise UserError(
            f"{folder.train_utt2spk}: no such file, and this run's scoring needs the training "
            "speakers' embeddings; repeat the command that trained it"
        )
    # The ark, since the scp names a path that moving the run would change.
    embeddings, speakers = Embeddings.read(folder.train), read_table(folder.train_utt2spk)
    return Background(embeddings, speakers, folder.read_adaptation())


def _scoring_facts(results: dict[str, Any]) -> dict[str, str]:
    facts = {
        "Scoring": results["scoring"],
        "Enrolment": ENROLMENTS[results["enrolment"]],
        "minDCF": Costs(**results["costs"]).description(),
    }
    if results["left_out"]:
        rule = f"with under {results['min_targets']} target trials or no others"
        facts[f"Counted only in the pooled figures, {rule}"] = some_of(results["left_out"], 8)
    return facts
