"""R-Norm as a class to fit, apply and save."""

from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np

from pyrfn.data.array_files import load_arrays, save_arrays
from pyrfn.data.columns import Words
from pyrfn.data.keys import locate
from pyrfn.data.trials import Scores, Trials
from pyrfn.errors import UserError, some_of
from pyrfn.scoring.backends import Floats, row_blocks
from pyrfn.scoring.rnorm.config import RNormConfig
from pyrfn.scoring.rnorm.matrix import ScoreMatrix
from pyrfn.scoring.rnorm.regression import Development, Regression
from pyrfn.scoring.rnorm.selection import Choice, choose
from pyrfn.settings import Layer

FORMAT_VERSION = 1


class RNorm:
    """The keyword arguments are `RNormConfig`'s. With none, cross-validation chooses everything.

    Attributes, after `fit`:
        clients: in the order of the columns.
        choice: the settings chosen, with the EER that cross-validation predicts.
    """

    clients: list[str]
    choice: Choice
    _development: Development

    def __init__(self, **settings: Any) -> None:
        self.config = Layer(settings, {(): "R-Norm"}).validate(RNormConfig)

    def fit(
        self,
        scores: Scores,
        trials: Trials,
        *,
        clean: Scores | None = None,
        utt2session: Mapping[str, str] | None = None,
    ) -> Self:
        """On the probes that `trials` names. One with no target trial is of no enrolled speaker.

        Args:
            clean: for `ideal="clean"`, the same pairs' scores on clean audio.
            utt2session: cross-validation then keeps a session's probes together.
        """
        if (clean is not None) != (self.config.ideal == "clean"):
            raise UserError("the ideal 'clean' and clean scores go together; give both or neither")
        matrix = ScoreMatrix.of(scores, trials.test.names)
        matrix.require_development_size(scores.origin.name)
        ideal = sessions = None
        if clean is not None:
            other = ScoreMatrix.of(clean, matrix.probes)
            ideal = other.values[:, other.columns(matrix.clients, clean.origin.name)]
        if utt2session is not None:
            rows = locate(matrix.probes, list(utt2session), "utt2session: has no session")
            sessions = Words.of(list(utt2session.values())).codes[rows]
        self.clients = matrix.clients
        self._development = Development(matrix.values, matrix.labels(trials), ideal)
        if self.unheard and not self.config.calibrate:
            raise UserError(
                f"{trials.origin.name}: has no development probe of {some_of(self.unheard)}, and "
                "only calibration can put such a client's scores on the others' scale; turn it on"
            )
        self.choice = choose(self.config, self._development, sessions)
        vars(self).pop("_regression", None)
        return self

    @property
    def unheard(self) -> list[str]:
        """The clients with no development probe. Their scores are calibrated, but not regressed."""
        return [self.clients[at] for at in np.flatnonzero(~self._development.heard()).tolist()]

    def transform(self, scores: Scores) -> Scores:
        """Each probe must be scored against every client, and is treated alone."""
        matrix = ScoreMatrix.of(scores)
        columns = matrix.columns(self.clients, scores.origin.name)
        outputs = np.empty_like(matrix.values)
        for block in row_blocks(*outputs.shape):
            outputs[block, columns] = self._apply(matrix.values[block][:, columns])
        return scores.with_values(outputs[scores.test.codes, scores.enrol.codes])

    def is_development_probe(self, scores: Scores) -> np.ndarray:
        """Whether it was fitted on each of `scores.test.names`, going by their scores."""
        matrix = ScoreMatrix.of(scores)
        values = matrix.values[:, matrix.columns(self.clients, scores.origin.name)]
        known = {row.tobytes() for row in self._development.values}
        return np.array([row.tobytes() in known for row in values])

    def save(self, path: str | Path) -> None:
        arrays = {key: a for key, a in vars(self._development).items() if a is not None}
        record = {"clients": self.clients, "asked": self.config.model_dump()}
        save_arrays(
            Path(path), FORMAT_VERSION, arrays, record | {"choice": self.choice.model_dump()}
        )

    @classmethod
    def load(cls, path: str | Path) -> Self:
        with load_arrays(Path(path), FORMAT_VERSION, "pyrfn normalize rnorm") as (arrays, record):
            model = cls(**record["asked"])
            model.clients, model.choice = record["clients"], Choice.model_validate(record["choice"])
            model._development = Development(**arrays)
        return model

    @cached_property
    def _regression(self) -> Regression:
        return Regression(self.choice.config, self._development)

    def _apply(self, values: Floats) -> Floats:
        choice = self.choice
        inputs, outputs = self._regression(np.ascontiguousarray(values))
        if choice.competition:
            outputs = choice.competition(inputs, outputs)
        regressed = np.polyval(choice.calibration, outputs)
        return np.where(self._regression.heard, regressed, np.polyval(choice.fallback, inputs))
