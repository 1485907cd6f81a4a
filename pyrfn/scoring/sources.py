"""The back end and the embeddings that a scoring command's files stand for."""

from dataclasses import dataclass
from pathlib import Path

from pyrfn.data.tables import read_table
from pyrfn.errors import UserError
from pyrfn.scoring.backends import Backend, Cosine, CropDistance
from pyrfn.scoring.cohorts import EmbeddingCohort
from pyrfn.scoring.embeddings import Embeddings, read_mean
from pyrfn.scoring.plda import Plda
from pyrfn.scoring.protocol import read_enrolment_map


@dataclass(frozen=True)
class Sources:
    embeddings: str
    mean: str | None = None
    crops: bool = False
    plda: Path | None = None
    enrol_map: Path | None = None
    enrol_embeddings: str | None = None

    def read(self) -> tuple[Embeddings, Backend, Embeddings]:
        """The test side, the back end and the enrolment side, in the order that `score` takes."""
        backend, tests = self._backend(), Embeddings.read(self.embeddings)
        enrolments = Embeddings.read(self.enrol_embeddings) if self.enrol_embeddings else tests
        if path := self.enrol_map:
            enrolments = enrolments.averaged(read_enrolment_map(path), str(path))
        return tests, backend, enrolments

    def cohort(self, members: str, utt2spk: Path | None) -> EmbeddingCohort:
        found = Embeddings.read(members)
        by_speaker = found.by_speaker(read_table(utt2spk)) if utt2spk else found
        return EmbeddingCohort(by_speaker, *self.read())

    def _backend(self) -> Backend:
        if self.plda:
            if self.mean or self.crops:
                raise UserError(
                    "--plda has its own mean and scores vectors; drop --mean and --crops"
                )
            return Plda.load(self.plda)
        centre = read_mean(self.mean) if self.mean else None
        return CropDistance(centre) if self.crops else Cosine(centre)
