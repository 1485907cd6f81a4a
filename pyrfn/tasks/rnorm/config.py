"""The settings of one row of `egs/rnorm`. `docs/rnorm.md` describes each."""

from typing import Any, Literal, Self

from pydantic import Field, model_validator

from pyrfn.data.cepstra import CepstraConfig
from pyrfn.scoring.rnorm.config import RNormConfig
from pyrfn.settings import Settings

FORMAT_VERSION = 1


class UbmConfig(Settings):
    mixtures: int = Field(1024, ge=1, le=4096)
    iterations: int = Field(10, ge=0, le=1000)
    kmeans_frames: int = Field(100_000, ge=100, le=2_000_000)
    relevance: float = Field(16, gt=0)
    top_c: int = Field(5, ge=1)


class CohortConfig(Settings):
    utterances: int = Field(110, ge=2, le=10_000)
    models: int = Field(60, ge=2, le=5_000)
    top: int = Field(30, ge=2)


class RowConfig(Settings):
    format_version: int = Field(FORMAT_VERSION, ge=1, le=FORMAT_VERSION)
    task: Literal["score_normalisation"] = "score_normalisation"
    backbone: Literal["gmm_ubm", "embeddings"] = "gmm_ubm"
    method: Literal["none", "znorm", "tnorm", "snorm", "asnorm", "standardise", "rnorm"] = "none"
    enrol_development: bool = False
    features: CepstraConfig = CepstraConfig()
    ubm: UbmConfig = UbmConfig()
    cohort: CohortConfig = CohortConfig()
    rnorm: RNormConfig = RNormConfig()

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        if self.enrol_development and self.method not in ("none", "standardise"):
            raise ValueError("enrol_development goes with the methods none and standardise")
        if self.rnorm.ideal == "clean":
            raise ValueError("the recipe has no clean scores; use pyrfn normalize rnorm")
        return self

    def system(self) -> dict[str, Any]:
        """The settings that the raw scores depend on."""
        own = {"features", "ubm"} if self.backbone == "gmm_ubm" else set()
        cohort = self.cohort.model_dump(exclude={"top"})
        return self.model_dump(mode="json", include={"backbone", *own}) | {"cohort": cohort}

    def row(self) -> dict[str, Any]:
        """Those that the normalised scores depend on."""
        own = {"rnorm": ["rnorm"], "asnorm": ["cohort"]}.get(self.method, [])
        return self.system() | self.model_dump(
            mode="json", include={"method", "enrol_development", *own}
        )
