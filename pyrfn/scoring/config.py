"""How a verification run is scored."""

from typing import Literal

from pydantic import Field

from pyrfn.scoring.metrics import Costs
from pyrfn.scoring.normalisation import Norm
from pyrfn.settings import Settings

BACKEND_NAMES = {"cosine": "cosine", "crops": "mean distance between crops", "plda": "LDA and PLDA"}
NORM_NAMES = {
    "znorm": "z-norm",
    "tnorm": "t-norm",
    "ztnorm": "zt-norm",
    "snorm": "s-norm",
    "asnorm": "adaptive s-norm",
}


class ScoringConfig(Settings):
    backend: Literal["cosine", "crops", "plda"] = "cosine"
    subtract_mean: bool = True
    crops: int = Field(10, ge=1, le=100)
    crop_seconds: float = Field(4, gt=0, le=60)
    lda_dim: int = Field(128, ge=1)
    norm: Literal["none", Norm] = "none"
    top: int = Field(300, ge=2)
    utterances_per_speaker: int = Field(50, ge=1)
    enrolment: Literal["joined", "averaged"] = "joined"
    min_targets: int = Field(30, ge=1)
    p_target: float = Field(0.01, gt=0, lt=1)
    c_miss: float = Field(1, gt=0)
    c_fa: float = Field(1, gt=0)

    @property
    def costs(self) -> Costs:
        return Costs(self.p_target, self.c_miss, self.c_fa)

    @property
    def reads_training_set(self) -> bool:
        return self.subtract_mean or self.backend == "plda" or self.norm != "none"

    def description(self) -> str:
        centred = self.subtract_mean and self.backend != "plda"
        steps = [
            "mean subtraction" * centred,
            BACKEND_NAMES[self.backend],
            NORM_NAMES.get(self.norm),
        ]
        return ", ".join(filter(None, steps))
