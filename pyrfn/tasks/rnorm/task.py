"""Score normalisation: a system scores every probe, and each row normalises those scores."""

from pathlib import Path
from typing import Any

from pyrfn.report.data import Measure, Report, RunResult
from pyrfn.runs import Run
from pyrfn.tasks.base import Task
from pyrfn.tasks.verification import Verification


class ScoreNormalisation(Task):
    name, metric = "score_normalisation", "eer"
    epochs_setting = "ubm.iterations"
    default_backbones, default_methods = ("gmm_ubm",), ("none", "rnorm")

    def read(self, tested: Run, results: dict[str, Any]) -> RunResult:
        return Verification().read(tested, results)

    def measure(self) -> Measure:
        return Verification().measure()

    def write_report(self, report: Report, stem: Path) -> str:
        from pyrfn.report.rnorm import write_rnorm_report

        return write_rnorm_report(report, stem)
