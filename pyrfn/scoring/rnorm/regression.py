"""One fully chosen regression, with what comes before it."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from pyrfn.scoring.backends import Floats
from pyrfn.scoring.rnorm.config import RNormConfig
from pyrfn.scoring.rnorm.regressors import Lda, Ridge, ideal_1, ideal_2
from pyrfn.scoring.rnorm.tgp import TwinGp


@dataclass(frozen=True, eq=False)
class Development:
    values: Floats  # (probes, clients)
    labels: np.ndarray  # each probe's client, or -1 for a speaker who is not enrolled
    clean: Floats | None = None

    def part(self, rows: np.ndarray) -> Self:
        clean = None if self.clean is None else self.clean[rows]
        return type(self)(self.values[rows], self.labels[rows], clean)

    def heard(self) -> np.ndarray:
        """Whether each client has a probe."""
        return np.isin(np.arange(self.values.shape[1]), self.labels)


class Preprocessing:
    def __init__(self, config: RNormConfig, development: Development) -> None:
        self.config, self.development = config, development
        self.mean, self.std = np.zeros(1), np.ones(1)
        if config.znorm:
            values = development.values
            impostors = np.ma.array(values, mask=ideal_1(development.labels, values.shape[1]) > 0)
            self.mean, self.std = impostors.mean(0).filled(0), _divisor(impostors.std(0).filled(1))

    def __call__(self, values: Floats) -> Floats:
        values = (values - self.mean) / self.std
        return standardise(values) if self.config.standardise else values

    def ideal(self) -> Floats | None:
        """None for Ideal 1."""
        if self.config.ideal == "2":
            return ideal_2(self(self.development.values), self.development.labels)
        return self.development.clean


class Regression:
    def __init__(self, config: RNormConfig, development: Development) -> None:
        self.preprocess = Preprocessing(config, development)
        inputs, labels = self.preprocess(development.values), development.labels
        ideal = self.preprocess.ideal()
        self.heard = development.heard()
        self.regressor: Lda | Ridge | TwinGp
        if config.regressor == "lda":
            assert config.shrinkage
            self.regressor = Lda(inputs, labels, config.shrinkage)
        elif config.regressor == "ridge":
            self.regressor = Ridge(
                inputs, ideal_1(labels, len(self.heard)) if ideal is None else ideal
            )
        else:
            assert config.gamma_x and config.gamma_y and config.regulariser
            parameters = config.gamma_x, config.gamma_y, config.regulariser, config.neighbours
            self.regressor = TwinGp(inputs, labels, ideal, *parameters)

    def __call__(self, values: Floats) -> tuple[Floats, Floats]:
        """Its inputs and outputs. A client with no development probe has NaN for an output."""
        inputs = self.preprocess(values)
        return inputs, np.where(self.heard, self.regressor.predict(inputs), np.nan)


def standardise(values: Floats) -> Floats:
    """Each probe's scores, over the clients."""
    return (values - values.mean(1, keepdims=True)) / _divisor(values.std(1, keepdims=True))


def _divisor(std: Floats) -> Floats:
    return np.where(std > 0, std, 1)
