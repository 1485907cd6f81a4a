"""The files of one run, `exp/<corpus>/<experiment>/seed<k>/`."""

import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pyrfn.errors import some_of
from pyrfn.files import read_record

RESULTS_VERSION = 1  # of results.json, and of the predictions or curves beside it
HISTORY_VERSION = 1
ANALYSIS_VERSION = 1
ADAPTATION_VERSION = 1


@dataclass(frozen=True)
class Run:
    path: Path

    @property
    def config(self) -> Path:
        return self.path / "config.yaml"

    @property
    def log(self) -> Path:
        return self.path / "train.log"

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
        """A fingerprint of each training utterance's audio."""
        return self.path / "train.utt2digest"

    @property
    def sources(self) -> Path:
        """Where the data directories of its training were."""
        return self.path / "sources.json"

    @property
    def confidence(self) -> Path:
        return self.path / "confidence.safetensors"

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
        return self.path / ".lock"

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

    def domains_notice(self) -> str | None:
        """For a command that cannot tell which domain its audio is from."""
        if not (runs := self.domain_runs()):
            return None
        folders = some_of(one.path for one in runs.values())
        return f"{self.path}: is the original model; those adapted to a domain are {folders}"

    def discard_partial_files(self) -> None:
        """What a killed process was writing. The caller holds the lock."""
        for file in self.path.glob(".*.safetensors.*.tmp"):
            file.unlink()

    def clear(self) -> None:
        tested = (self.results, self.predictions, self.scores, self.curves, self.confidence)
        for file in (*tested, self.model, self.checkpoint, self.history, self.adaptation):
            file.unlink(missing_ok=True)
        for folder in (self.embeddings, self.analyses, self.domains):
            shutil.rmtree(folder, ignore_errors=True)
