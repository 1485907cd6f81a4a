"""The files of one run, `exp/<corpus>/<experiment>/seed<k>/`."""

import os
import shutil
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pyrfn.errors import UserError, some_of, suggest
from pyrfn.files import numbered_lines, read_record

RESULTS_VERSION = 1  # of results.json, and of the predictions or curves beside it
HISTORY_VERSION = 1
ANALYSIS_VERSION = 1
ADAPTATION_VERSION = 1
REPLACEMENT = ".next"
BACKGROUND_FILES = (
    *("train.ark", "train.scp", "train.utt2spk"),
    *("new_domain.ark", "new_domain.scp", "new_domain.json"),
)


@dataclass(frozen=True)
class Run:
    path: Path

    @property
    def replacement(self) -> "Run":
        """Where the run is made anew, so that the old one stays until the new one is whole."""
        return Run(self.path / REPLACEMENT)

    @property
    def is_being_replaced(self) -> bool:
        return self.replacement.path.exists()

    @property
    def is_trained(self) -> bool:
        return self.model.exists() and not self.is_being_replaced

    @property
    def home(self) -> Path:
        """The folder that it is in, or will be in."""
        return self.path.parent if self.path.name == REPLACEMENT else self.path

    @property
    def experiment(self) -> Path:
        """Of a run that was trained by hand. A recipe keeps it beside the seeds."""
        return self.path / "experiment.json"

    @property
    def config(self) -> Path:
        return self.path / "config.yaml"

    @property
    def log(self) -> Path:
        return self.home / "train.log"

    @property
    def history(self) -> Path:
        return self.path / "history.json"

    @property
    def checkpoint(self) -> Path:
        return self.path / "checkpoint.safetensors"

    @property
    def model(self) -> Path:
        """Exists only once training has finished."""
        return self.path / "model.safetensors"

    @property
    def heard(self) -> Path:
        """The fingerprints of the training audio, in a run whose model has no ledger."""
        return self.path / "train.utt2digest"

    @property
    def sources(self) -> Path:
        """Where the data directories of its training were."""
        return self.path / "sources.json"

    @property
    def confidence(self) -> Path:
        return self.path / "confidence.safetensors"

    @property
    def thresholds(self) -> Path:
        """Of a verification run, from validation speakers or from `pyrfn calibrate`."""
        return self.path / "thresholds.json"

    @property
    def detection(self) -> Path:
        """A classifier's thresholds, from held-out negatives."""
        return self.path / "detection.json"

    @property
    def bands(self) -> Path:
        """The statistics of each band of the training audio."""
        return self.path / "bands.json"

    @property
    def adaptation(self) -> Path:
        """What `pyrfn adapt` made this run from, and what it changed."""
        return self.path / "adaptation.json"

    @property
    def domains(self) -> Path:
        """Holds a run for each domain that was adapted to apart."""
        return self.path / "domains"

    @property
    def predictions(self) -> Path:
        return self.path / "predictions.jsonl"

    @property
    def embeddings(self) -> Path:
        return self.path / "embeddings"

    @property
    def scores(self) -> Path:
        return self.path / "scores"

    @property
    def curves(self) -> Path:
        return self.path / "curves.json"

    @property
    def analyses(self) -> Path:
        return self.path / "analyses"

    def analysis(self, figure: int, stage: int) -> Path:
        return self.analyses / ("information.json" if figure == 1 else f"tsne_stage{stage}.json")

    @property
    def results(self) -> Path:
        return self.path / "results.json"

    @property
    def lock(self) -> Path:
        return self.home / ".lock"

    @property
    def failure(self) -> Path:
        """Why a run that has no log has no result."""
        return self.path / "failure.txt"

    def state(self) -> str:
        """Of one that has no result, in a few words."""
        if self.failure.exists():
            return self.failure.read_text()
        lines = [line for _, line in numbered_lines(self.log)] if self.log.exists() else []
        _, failed, cause = (lines[-1] if lines else "").partition("failed: ")
        if failed:
            return failed + cause
        if self.is_trained:
            return "trained but not tested"
        return "interrupted" if self.log.exists() else "not started"

    def read_adaptation(self) -> dict[str, Any]:
        """Empty for a run that was trained."""
        return read_record(self.adaptation, ADAPTATION_VERSION) if self.adaptation.exists() else {}

    def domain_runs(self) -> dict[str, "Run"]:
        parts = self.read_adaptation().get("parts", [])
        return {
            one["domain"]: Run(self.domains / Path(one["folder"]).name)
            for one in parts
            if one["folder"]
        }

    def for_domain(self, domain: str | None) -> "Run":
        """The run that serves a domain, where `pyrfn adapt` took several apart."""
        runs, names = (
            self.domain_runs(),
            [p["domain"] for p in self.read_adaptation().get("parts", [])],
        )
        if domain is None and runs:
            raise UserError(
                f"{self.path}: was adapted to several domains; say which the audio is from with "
                f"--domain: {some_of(names, 12)}"
            )
        if domain is not None and domain not in names:
            advice = suggest(domain, names) if names else "leave --domain out"
            raise UserError(f"{self.path}: was not adapted to '{domain}'; {advice}")
        return runs.get(domain or "", self)

    def discard_partial_files(self) -> None:
        """What a killed process was writing. The caller holds the lock."""
        for file in self.path.glob(".*.safetensors.*.tmp"):
            file.unlink()

    def test_files(self) -> list[Path]:
        embeddings = (self.embeddings / f"test.{suffix}" for suffix in ("ark", "scp"))
        return [self.results, self.predictions, self.scores, self.curves, *embeddings]

    def files(self) -> list[Path]:
        """All that a run may have but its log and its domains' runs. The model is the last."""
        return [
            *self.test_files(), *(self.embeddings / name for name in BACKGROUND_FILES),
            self.analysis(1, 0), *self.analyses.glob("tsne_stage*.json"),
            self.confidence, self.bands, self.sources, self.heard, self.history, self.checkpoint,
            self.thresholds, self.detection, self.adaptation, self.experiment, self.config,
            self.model,
        ]  # fmt: skip

    def clear(self) -> None:
        """Remove its own files. Any others in the folder are the user's, and stay."""
        for own in self.domain_runs().values():
            own.clear()
            with suppress(OSError):
                own.path.rmdir()
        for file in self.files():
            file.unlink(missing_ok=True)
        for folder in (self.embeddings, self.analyses, self.domains):
            with suppress(OSError):  # it is absent, or not empty
                folder.rmdir()

    def start_again(self) -> None:
        """A finished run is left as it is, until `finish_replacement`."""
        if self.model.exists():
            self.begin_replacement()
        else:
            shutil.rmtree(self.replacement.path, ignore_errors=True)
            self.clear()

    def begin_replacement(self) -> "Run":
        shutil.rmtree(self.replacement.path, ignore_errors=True)
        self.replacement.path.mkdir(parents=True)
        return self.replacement

    def finish_replacement(self) -> None:
        """By renaming alone, which a full disk does not stop."""
        new = self.replacement
        for scp in new.embeddings.glob("*.scp"):  # it names its archive's place
            now, then = (os.fsencode(run.embeddings.resolve()) for run in (new, self))
            scp.write_bytes(scp.read_bytes().replace(now, then))
        if self.model.exists():
            self.clear()
        files = (path for path in new.path.rglob("*") if path.is_file())
        for file in sorted(files, key=new.model.__eq__):
            (target := self.path / file.relative_to(new.path)).parent.mkdir(
                parents=True, exist_ok=True
            )
            file.replace(target)
        shutil.rmtree(new.path)
