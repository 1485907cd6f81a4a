"""The scoring chain: back end, normalisation and metrics, as a run's settings say."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from pyrfn.data.datadir import DataDir, domains_of
from pyrfn.data.keys import locate
from pyrfn.data.ledger import Novelty
from pyrfn.data.tables import read_table
from pyrfn.data.trials import ENROLMENT_MAP, TRIALS, Scores, Trials, all_pairs
from pyrfn.errors import UserError
from pyrfn.scoring.adaptation import Adaptation
from pyrfn.scoring.assessment import Assessment
from pyrfn.scoring.backends import Backend, Cosine, CropDistance, Floats, score
from pyrfn.scoring.bootstrap import bootstrap_eer
from pyrfn.scoring.cohorts import EmbeddingCohort
from pyrfn.scoring.config import ScoringConfig
from pyrfn.scoring.embeddings import Embeddings
from pyrfn.scoring.normalisation import normalize
from pyrfn.scoring.plda import Plda
from pyrfn.scoring.records import metrics_record, results_record
from pyrfn.scoring.thresholds import Thresholds

MAX_DOMAINS = 16  # a report names the worst of no more


class Background(NamedTuple):
    """The training speakers, for the mean, PLDA and the cohort."""

    embeddings: Embeddings
    utt2spk: dict[str, str] | None  # without it, each embedding is a member of the cohort
    adaptation: Adaptation | None = None

    def mean(self) -> Floats:
        own = self.adaptation
        return (own if own and own.centres else self).embeddings.mean()

    def cohort(self) -> Embeddings:
        if self.adaptation and "asnorm" in self.adaptation.methods:
            return self.adaptation.embeddings
        return self.embeddings if self.utt2spk is None else self.embeddings.by_speaker(self.utt2spk)


class Scored(NamedTuple):
    backend: Backend
    raw: Scores
    scores: Scores  # normalised


class Measured(NamedTuple):
    """The content of `metrics.json` and `curves.json`, and the figures of `results.json`."""

    metrics: dict[str, Any]
    curves: dict[str, Any]
    results: dict[str, Any]


def read_enrolment_map(path: Path) -> dict[str, list[str]]:
    return {model: members.split() for model, members in read_table(path).items()}


class Protocol:
    """A data directory's test. Making one checks its lists, before any embedding is computed."""

    def __init__(self, data: DataDir, config: ScoringConfig) -> None:
        self.data, self.config = data, config
        if not (data.path / TRIALS).exists():
            raise UserError(
                f"{data.path / TRIALS}: no such file; write 'enrol test target|nontarget' lines"
            )
        self.trials = Trials.read(data.path / TRIALS)
        _ = self.trials.is_target  # refuses a list that lacks either kind
        enrolled = self.trials.enrol.names
        self.groups: dict[str, list[str]] | None = None
        if config.enrolment == "averaged":
            if not (path := data.path / ENROLMENT_MAP).exists():
                raise UserError(
                    f"{path}: no such file; write 'model utterance...' lines, "
                    "or set scoring.enrolment=joined"
                )
            self.groups = read_enrolment_map(path)
            locate(enrolled, list(self.groups), f"{path}: has no line")
            enrolled = [key for members in self.groups.values() for key in members]
        locate([*enrolled, *self.trials.test.names], data.ids, f"{data.path}: has no utterance")

    def score(self, embeddings: Embeddings, background: Background | None) -> Scores:
        """`background` is needed where the settings read the training set."""
        enrolments = embeddings.averaged(self.groups) if self.groups else None
        return score_as_configured(self.config, self.trials, embeddings, background, enrolments)

    def measure(self, scores: Scores, novelty: Novelty) -> tuple[dict[str, Any], dict[str, Any]]:
        """The figures of `results.json`, and the content of `curves.json`."""
        domains = domains_of(self.data, novelty.seen)
        measured = measure(self.config, scores, self.trials, domains, novelty)
        return measured.results, measured.curves


def score_as_configured(
    config: ScoringConfig,
    trials: Trials,
    embeddings: Embeddings,
    background: Background | None,
    enrolments: Embeddings | None = None,
) -> Scores:
    return run_chain(config, trials, embeddings, background, enrolments).scores


def run_chain(
    config: ScoringConfig,
    trials: Trials,
    embeddings: Embeddings,
    background: Background | None,
    enrolments: Embeddings | None,
) -> Scored:
    backend = _backend(config, background)
    raw = score(trials, embeddings, backend, enrolments)
    if config.norm == "none":
        return Scored(backend, raw, raw)
    assert background
    cohort = EmbeddingCohort(background.cohort(), embeddings, backend, enrolments)
    return Scored(backend, raw, normalize(config.norm, raw, cohort, config.top))


def neighbours_moved(embeddings: Embeddings, *systems: tuple[ScoringConfig, Background]) -> int:
    """For how many clips two systems disagree on the most similar other clip."""
    keys, nearest = embeddings.keys, []
    everyone = all_pairs(dict.fromkeys(keys, ""), dict.fromkeys(keys, ""))
    for config, background in systems:
        scores = score_as_configured(config, everyone, embeddings, background).values
        matrix = scores.reshape(len(keys), -1)
        np.fill_diagonal(matrix, -np.inf)
        nearest.append(matrix.argmax(1))
    return int((nearest[0] != nearest[1]).sum())


def measure(
    config: ScoringConfig,
    scores: Scores,
    trials: Trials,
    domains: Mapping[str, str] | None,
    novelty: Novelty | None,
) -> Measured:
    assessment = Assessment(scores.for_pairs(trials), trials, config.costs)
    bootstrap = bootstrap_eer(assessment.values, trials)
    metrics = metrics_record(assessment, domains, config.min_targets, bootstrap)
    by_novelty = assessment.by_novelty(domains, novelty) if domains and novelty else {}
    curves = assessment.curves() | bootstrap.record()
    if domains:
        has_both = by_novelty.keys() > {"seen"}
        unseen = set(domains.values()).difference(novelty.seen) if novelty and has_both else set()
        curves |= _partial_bootstraps(assessment, domains, metrics["domains"], unseen)
    thresholds = Thresholds.fit(assessment.detection, f"on the run's {len(trials):,} test trials")
    results = results_record(metrics, by_novelty, config) | {
        "thresholds": thresholds.model_dump(mode="json")
    }
    return Measured(metrics, curves, results)


def _partial_bootstraps(
    assessment: Assessment, domains: Mapping[str, str], scored: Collection[str], unseen: set[str]
) -> dict[str, Any]:
    """The same draws' EERs on the unseen domains, and on each domain if they are few."""
    of_trials = assessment.trial_domains(domains)

    def eers(names: Collection[str]) -> list[float | None]:
        among = np.array([name in names for name in of_trials.names])[of_trials.codes]
        drawn = bootstrap_eer(assessment.values, assessment.trials, among=among)
        return drawn.record()["bootstrap_eers"]

    found: dict[str, Any] = {"bootstrap_unseen": eers(unseen)} if unseen else {}
    if 1 < len(scored) <= MAX_DOMAINS:
        found["bootstrap_domains"] = {name: eers([name]) for name in scored}
    return found


def _backend(config: ScoringConfig, background: Background | None) -> Backend:
    if config.backend == "plda":
        assert background and background.utt2spk is not None
        model = Plda.fit(background.embeddings, background.utt2spk, config.lda_dim)
        return background.adaptation.plda(model) if background.adaptation else model
    mean = background.mean() if background and config.subtract_mean else None
    return Cosine(mean) if config.backend == "cosine" else CropDistance(mean)
