"""Runs that each left one domain out, pooled into one row of a report."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import takewhile
from statistics import fmean
from typing import Any

from pyrfn.data.ledger import NOVELTIES
from pyrfn.errors import UserError
from pyrfn.report.data import Measure, Row, RunResult
from pyrfn.report.statistics import BALANCED


def pooled(folds: Mapping[str, Row], measure: Measure) -> Row:
    """A seed counts once all its folds have a result."""
    first, *_ = rows = list(folds.values())
    shared = takewhile(
        lambda letters: len(set(letters)) == 1, zip(*(r.folder for r in rows), strict=False)
    )
    return replace(
        first,
        runs={
            seed: _pooled_run({name: row.runs[seed] for name, row in folds.items()}, measure)
            for seed in first.runs
            if all(seed in row.runs for row in rows)
        },
        failures=[failure for row in rows for failure in row.failures],
        folder="".join(letters[0] for letters in shared) + "*" * bool(rows[1:]),
        trials=[trial for row in rows for trial in row.trials],
        paper=None,
    )


def pooled_measure(measure: Measure) -> Measure:
    """Without the sections that describe one model."""
    return measure._replace(gallery=None, overview=None, details=None, csv_overalls=())


def _pooled_run(folds: Mapping[str, RunResult], measure: Measure) -> RunResult:
    first = next(iter(folds.values()))
    # A domain with too few trials has no figure.
    scored = {name: run for name, run in folds.items() if name in run.results["domains"]}
    if not scored:
        raise UserError(
            "no domain has the trials for a figure of its own; lower scoring.min_targets"
        )

    def means(breakdowns: Mapping[str, Mapping[str, Any]]) -> dict[str, Any]:
        domains = {name: own["domains"][name] for name, own in breakdowns.items()}
        seen = [own["seen"] for own in breakdowns.values() if "seen" in own]
        figures = {"overall": fmean(domains.values()), "domains": domains}
        return figures | ({"seen": fmean(seen)} if seen else {})

    results = {key: value for key, value in first.results.items() if key not in NOVELTIES}
    results |= means({name: run.results for name, run in scored.items()}) | {"seen_domains": []}
    for key in {measure.companion, BALANCED} & results.keys():
        results[key] = means({name: run.results[key] for name, run in scored.items()})
    results = {key: one for key, one in results.items() if key not in ("control", "eer_interval")}
    outcomes = [one for name, run in scored.items() for one in run.outcomes if one.domain == name]
    curves = first.curves and {
        "speakers": first.curves["speakers"],
        "bootstrap_domains": {
            name: draws
            for name, run in scored.items()
            if (draws := (run.curves or {}).get("bootstrap_domains", {}).get(name))
        },
    }
    return RunResult(results, outcomes, [], curves, folds=list(folds.values()))
