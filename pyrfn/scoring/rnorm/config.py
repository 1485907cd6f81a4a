"""R-Norm's settings. `docs/rnorm.md` describes each."""

from typing import Any, Literal, Self

from pydantic import Field, model_validator

from pyrfn.settings import Settings

OWN_SETTINGS = {
    "tgp": ("gamma_x", "gamma_y", "regulariser", "neighbours"),
    "lda": ("shrinkage",),
}


class RNormConfig(Settings):
    """What is None is chosen by cross-validation.

    A named regressor runs plain, as in the paper, unless `standardise` or `compete` is set.
    """

    regressor: Literal["tgp", "ridge", "lda"] | None = None
    ideal: Literal["1", "2", "clean"] = "1"
    znorm: bool = False
    standardise: bool | None = None
    compete: bool | None = None
    calibrate: bool = True
    gamma_x: float | None = Field(None, ge=1e-30, le=1e30)
    gamma_y: float | None = Field(None, ge=1e-30, le=1e30)
    regulariser: float | None = Field(None, ge=1e-8, le=1e8)
    neighbours: int | None = Field(None, ge=2, le=1000)
    shrinkage: float | None = Field(None, ge=1e-6, le=1)
    folds: int = Field(5, ge=2, le=100)
    seed: int = Field(0, ge=0)

    @model_validator(mode="before")
    @classmethod
    def _imply_the_regressor(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        ideal = str(given.get("ideal", 1))
        implied = [r for r, keys in OWN_SETTINGS.items() if any(given.get(key) for key in keys)]
        regressor = given.get("regressor") or next(iter(implied), None if ideal == "1" else "tgp")
        return given | {"ideal": ideal, "regressor": regressor}

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        for regressor, keys in OWN_SETTINGS.items():
            if regressor != self.regressor and (own := [k for k in keys if getattr(self, k)]):
                raise ValueError(f"{own[0]} is a setting of {regressor}, not of {self.regressor}")
        if self.regressor == "lda" and self.ideal != "1":
            raise ValueError("lda learns the clients, not an ideal matrix; choose tgp or ridge")
        return self

    def description(self) -> str:
        """Of a configuration in which all is chosen."""
        keys = OWN_SETTINGS.get(self.regressor or "", ())
        values = [f"{key} {getattr(self, key):.3g}" for key in keys if getattr(self, key)]
        ideal = {"1": "Ideal 1", "2": "Ideal 2", "clean": "clean scores"}[self.ideal]
        target = "" if self.regressor == "lda" else f" to {ideal}"
        steps = [
            "z-norm" * self.znorm,
            "standardised per probe" * bool(self.standardise),
            f"{self.regressor}{target}" + (f" ({', '.join(values)})" if values else ""),
            "competition" * bool(self.compete),
            "calibration" * self.calibrate,
        ]
        return ", ".join(filter(None, steps))
