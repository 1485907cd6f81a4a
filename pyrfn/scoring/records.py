"""The JSON records of a scored list, and the hints that its figures call for."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from pyrfn.data.trials import Trials
from pyrfn.errors import UserError
from pyrfn.scoring.assessment import Assessment
from pyrfn.scoring.bootstrap import Bootstrap
from pyrfn.scoring.config import ScoringConfig

VERSION = 1  # of each record
FIGURES = ("eer_threshold", "min_dcf", "actual_dcf", "cllr", "min_cllr", "targets", "nontargets")


def metrics_record(
    assessment: Assessment,
    domains: Mapping[str, str] | None,
    min_targets: int,
    bootstrap: Bootstrap | None,
) -> dict[str, Any]:
    """What `pyrfn metrics --json` prints."""
    record = assessment.overall() | {"costs": vars(assessment.costs)}
    if domains is not None:
        by_domain, left_out = assessment.by_domain(domains, min_targets)
        record |= {"domains": by_domain, "left_out": left_out, "min_targets": min_targets}
    if bootstrap:
        record |= {"eer_interval": bootstrap.interval(), "speakers": bootstrap.speakers}
    return record


def results_record(
    metrics: Mapping[str, Any], by_novelty: Mapping[str, Mapping[str, Any]], config: ScoringConfig
) -> dict[str, Any]:
    """The figures of `results.json`: a metrics record, arranged by figure and then by domain."""
    groups, domains = {"overall": metrics, **by_novelty}, metrics.get("domains", {})

    def breakdown(key: str) -> dict[str, Any]:
        pooled = {name: figures[key] for name, figures in groups.items()}
        return pooled | {"domains": {name: one[key] for name, one in domains.items()}}

    return {
        **breakdown("eer"),
        "eer_interval": metrics["eer_interval"],
        **{key: breakdown(key) for key in FIGURES},
        "left_out": metrics.get("left_out", {}),
        "min_targets": config.min_targets,
        "costs": metrics["costs"],
        "enrolment": config.enrolment,
        "scoring": config.description(),
    }


def sign_hint(eer: float, name: str) -> str | None:
    if eer <= 50:
        return None
    return (
        f"{name}: an EER of {eer:.2f}% is worse than chance. A higher score must mean the same "
        "speaker: if these are distances or negated scores, change their sign; if not, check "
        "that the list's labels are not swapped"
    )


def refuse_labels(values: np.ndarray, trials: Trials, name: object) -> None:
    """A trial list whose labels are numbers reads as the scores of a flawless system."""
    is_target = trials.is_target
    if (values[is_target] == 1).all() and set(np.unique(values[~is_target])) in ({0}, {-1}):
        raise UserError(
            f"{name}: every score equals its trial's label, so this is a trial list; "
            "give the system's scores"
        )
