"""A data directory's verification test: its trials, scored and measured as a run's settings say."""

from collections.abc import Collection
from pathlib import Path
from typing import Any, NamedTuple

from pyrfn.data.datadir import DataDir, domains_of
from pyrfn.data.keys import locate
from pyrfn.data.tables import read_table
from pyrfn.data.trials import ENROLMENT_MAP, TRIALS, Scores, Trials
from pyrfn.errors import UserError
from pyrfn.scoring.assessment import Assessment
from pyrfn.scoring.backends import Backend, Cosine, CropDistance, score
from pyrfn.scoring.bootstrap import bootstrap_eer
from pyrfn.scoring.cohorts import EmbeddingCohort
from pyrfn.scoring.config import ScoringConfig
from pyrfn.scoring.embeddings import Embeddings
from pyrfn.scoring.normalisation import normalize
from pyrfn.scoring.plda import Plda


class Background(NamedTuple):
    """The training speakers, for the mean, PLDA and the cohort."""

    embeddings: Embeddings
    utt2spk: dict[str, str]


def read_enrolment_map(path: Path) -> dict[str, list[str]]:
    return {model: members.split() for model, members in read_table(path).items()}


class Protocol:
    """Making one checks the lists against the directory, before any embedding is computed."""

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

    def measure(
        self, scores: Scores, seen_domains: Collection[str]
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        """The figures of `results.json`, and the content of `curves.json`."""
        config, domains = self.config, domains_of(self.data)
        assessment = Assessment(scores.for_pairs(self.trials), self.trials, config.costs)
        overall = assessment.overall()
        groups = {"overall": overall, **assessment.by_novelty(domains, seen_domains)}
        by_domain, left_out = assessment.by_domain(domains, config.min_targets)
        bootstrap = bootstrap_eer(assessment.values, self.trials)

        def breakdown(key: str) -> dict[str, Any]:
            pooled = {name: figures[key] for name, figures in groups.items()}
            return pooled | {"domains": {name: one[key] for name, one in by_domain.items()}}

        results = {
            **breakdown("eer"),
            "eer_interval": bootstrap.interval(),
            **{key: breakdown(key) for key in overall if key != "eer"},
            "left_out": left_out,
            "min_targets": config.min_targets,
            "costs": vars(config.costs),
            "enrolment": config.enrolment,
            "scoring": config.description(),
        }
        return results, assessment.curves() | bootstrap.record()


def score_as_configured(
    config: ScoringConfig,
    trials: Trials,
    embeddings: Embeddings,
    background: Background | None,
    enrolments: Embeddings | None = None,
) -> Scores:
    backend = _backend(config, background)
    scores = score(trials, embeddings, backend, enrolments)
    if config.norm == "none":
        return scores
    assert background
    members = background.embeddings.by_speaker(background.utt2spk)
    cohort = EmbeddingCohort(members, embeddings, backend, enrolments)
    return normalize(config.norm, scores, cohort, config.top)


def _backend(config: ScoringConfig, background: Background | None) -> Backend:
    if config.backend == "plda":
        assert background
        return Plda.fit(*background, config.lda_dim)
    mean = background.embeddings.mean() if background and config.subtract_mean else None
    return Cosine(mean) if config.backend == "cosine" else CropDistance(mean)
