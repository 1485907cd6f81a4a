"""`steps/normalise_scores.sh`: normalise a system's scores as a row says, and measure them."""

from typing import Any

import numpy as np
import yaml

from pyrfn.corpora.probes import SESSIONS
from pyrfn.data.datadir import domains_of
from pyrfn.data.trials import Scores, Trials
from pyrfn.errors import UserError
from pyrfn.files import read_record, write_file, write_record
from pyrfn.identity import planned_record
from pyrfn.outputs import check_folder, is_record
from pyrfn.runs import RESULTS_VERSION, Run
from pyrfn.scoring import (
    Assessment,
    Costs,
    RNorm,
    ScoreCohort,
    ScoreMatrix,
    bootstrap_eer,
    normalize,
)
from pyrfn.scoring.rnorm.regression import standardise
from pyrfn.tasks.rnorm import raw_scores
from pyrfn.tasks.rnorm.config import RowConfig
from pyrfn.tasks.rnorm.system import System

NIST_2003 = Costs(0.01, 10, 1, normalised=False)


def measure(system: System, run: Run) -> float:
    """Returns the closed set's EER. A failure is also noted in the folder, for the report."""
    is_ours = bool(planned_record(run.path)) or is_record(run.results, "closed_set")
    check_folder(run.path, [run.config, *run.test_files()], "normalised scores", is_ours=is_ours)
    run.results.unlink(missing_ok=True)  # its date tells a recipe that this has been done
    try:
        return _measure(system, run)
    except UserError as error:
        write_file(run.failure, f"failed: {error}")
        raise


def _measure(system: System, run: Run) -> float:
    config = system.config
    if not system.summary.exists():
        raise UserError(f"{system.path}: has no scores; run steps/score_probes.sh first")
    raw = Scores.read(
        system.path / f"scores.{'more_enrolment' if config.enrol_development else 'test'}"
    )
    closed, opened = _closed_and_open(Trials.read(system.path / "trials.test"))
    results: dict[str, Any] = read_record(system.summary, raw_scores.FORMAT_VERSION)
    wider = None  # R-Norm's scores when it has also seen unenrolled speakers
    if config.method == "rnorm":
        development = Trials.read(system.path / "trials.dev")
        of_clients, with_strangers = _closed_and_open(development)
        model = _fit(config, system, of_clients)
        model.save(run.path / "rnorm.safetensors")
        scores, choice = model.transform(raw), model.choice
        results["choice"] = {"description": choice.config.description(), **choice.model_dump()}
        results["unheard_clients"] = model.unheard
        if with_strangers and opened:
            wider = _fit(config, system, development).transform(raw)
    else:
        scores = _normalised(config, system, raw)

    def assess(values: Scores, trials: Trials) -> Assessment:
        return Assessment(values.for_pairs(trials), trials, NIST_2003)

    assessment = assess(scores, closed)
    figures, bootstrap = assessment.overall(), bootstrap_eer(assessment.values, closed)
    curves = assessment.curves() | bootstrap.record()
    if opened:
        curves["open_set"] = assess(scores, opened).curves()
        results["open_set"] = assess(scores, opened).overall()
    if wider and opened:
        results["open_set_developed"] = assess(wider, opened).overall()
        results["closed_set_developed"] = assess(wider, closed).overall()
    domains = assessment.by_domain(domains_of(system.data("test")))[0]
    results = {
        "task": config.task,
        "metric": "eer",
        "overall": figures["eer"],
        "domains": {name: own["eer"] for name, own in domains.items()},
        "eer_interval": bootstrap.interval(),
        "closed_set": figures,
        "costs": vars(NIST_2003),
        "clients": len(closed.enrol.names),
        "corpus": system.corpus_dir.absolute().name,
        **results,
    }
    write_file(
        run.config, yaml.safe_dump(config.model_dump() | {"seed": system.seed}, sort_keys=False)
    )
    scores.write(run.scores)
    write_record(run.curves, RESULTS_VERSION, curves)
    write_record(run.results, RESULTS_VERSION, results)
    run.failure.unlink(missing_ok=True)
    return figures["eer"]


def _closed_and_open(trials: Trials) -> tuple[Trials, Trials | None]:
    """The trials of the clients' probes; and their targets with the trials of all other probes."""
    of_clients = np.isin(trials.test.codes, trials.test.codes[trials.is_target])
    opened = None if of_clients.all() else trials.subset(trials.is_target | ~of_clients)
    return trials.subset(of_clients), opened


def _fit(config: RowConfig, system: System, trials: Trials) -> RNorm:
    data = system.data("dev")
    sessions = data.column(SESSIONS) if SESSIONS in data.names else None
    model = RNorm(**config.rnorm.model_dump() | {"seed": config.rnorm.seed + system.seed})
    return model.fit(Scores.read(system.path / "scores.dev"), trials, utt2session=sessions)


def _normalised(config: RowConfig, system: System, raw: Scores) -> Scores:
    if config.method == "standardise":
        return raw.with_values(
            standardise(ScoreMatrix.of(raw).values)[raw.test.codes, raw.enrol.codes]
        )
    if config.method == "none" or config.method == "rnorm":
        return raw
    z, t = (Scores.read(system.path / f"scores.{name}") for name in ("enrol_cohort", "cohort_test"))
    return normalize(config.method, raw, ScoreCohort(z, t), config.cohort.top)
