"""Choosing R-Norm's settings, and fitting what follows the regression, by cross-validation."""

from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

import numpy as np
from tqdm import tqdm

from pyrfn.errors import UserError
from pyrfn.scoring.backends import Floats
from pyrfn.scoring.calibration import Calibration
from pyrfn.scoring.metrics import Detection
from pyrfn.scoring.rnorm.competition import Competition
from pyrfn.scoring.rnorm.config import RNormConfig
from pyrfn.scoring.rnorm.regression import Development, Preprocessing, Regression
from pyrfn.scoring.rnorm.regressors import ideal_1
from pyrfn.scoring.rnorm.tgp import squared_distances
from pyrfn.settings import Settings

# The kernels' widths, as multiples of 1 / the median squared distance.
GAMMA_X_FACTORS, GAMMA_Y_FACTORS = (0.3, 1, 3), (0.1, 1)
REGULARISERS = (1e-3, 0.1)
SHRINKAGES = (0.03, 0.1, 0.3, 0.6)
MAX_EXACT_PROBES, NEIGHBOURS = 2_000, 200
MAX_HELD_OUT = 1_000


class Choice(Settings):
    """The figures are cross-validation's, on development probes alone."""

    config: RNormConfig
    competition: Competition | None
    calibration: tuple[float, float]  # weight and offset
    fallback: tuple[float, float]  # the same of the input, for a client with no development probe
    candidates: int
    eer: float
    raw_eer: float

    @property
    def predicts_gain(self) -> bool:
        return self.eer < self.raw_eer


class _HeldOut(NamedTuple):
    config: RNormConfig
    competition: Competition | None
    inputs: Floats
    outputs: Floats


def choose(asked: RNormConfig, development: Development, sessions: np.ndarray | None) -> Choice:
    """The candidate with the lowest minCllr, which is steadier than the EER."""
    folds = held_out_folds(development, sessions, asked.folds, asked.seed)
    rows = np.concatenate([tested for _, tested in folds])
    labels = development.labels[rows]
    is_target = ideal_1(labels, development.values.shape[1]) > 0
    counted = np.concatenate([np.tile(development.part(a).heard(), (len(b), 1)) for a, b in folds])
    if not (is_target & counted).any():
        raise UserError(
            "cross-validation needs clients with two development probes each, from different "
            "sessions where those are given; give more development data"
        )

    def detection(values: Floats) -> Detection:
        return Detection(values[is_target & counted], values[~is_target & counted])

    def affine(values: Floats) -> tuple[float, float]:
        if not np.ptp(values[counted]):
            return 0, 0
        fitted = Calibration.fit_arrays(values[counted][None], is_target[counted])
        return fitted.weights[0], fitted.offset

    def results() -> Iterator[_HeldOut]:
        for config in tqdm(configs, "cross-validation", delay=5, mininterval=2):
            parts = [
                Regression(config, development.part(a))(development.values[b]) for a, b in folds
            ]
            inputs, outputs = np.concatenate(parts, axis=1)
            for compete in competitions:
                rivals = Competition.fit(inputs, outputs, labels) if compete else None
                final = rivals(inputs, outputs) if rivals else outputs
                yield _HeldOut(
                    config.model_copy(update={"compete": compete}), rivals, inputs, final
                )

    configs, competitions = list(candidates(asked, development)), _either(asked, asked.compete)
    best = min(results(), key=lambda one: detection(one.outputs).min_cllr())
    return Choice(
        config=best.config,
        competition=best.competition,
        calibration=affine(best.outputs) if asked.calibrate else (1, 0),
        fallback=affine(best.inputs),
        candidates=len(configs) * len(competitions),
        eer=detection(best.outputs).eer(),
        raw_eer=detection(development.values[rows]).eer(),
    )


def held_out_folds(
    development: Development, sessions: np.ndarray | None, count: int, seed: int
) -> list[tuple[np.ndarray, np.ndarray]]:
    """Rows to fit and rows to test. Each client's sessions are dealt round the folds, whole."""
    labels, chance = development.labels, np.random.default_rng(seed)
    units = np.arange(len(labels)) if sessions is None else sessions
    _, first, unit_of = np.unique(units, return_index=True, return_inverse=True)
    order = np.lexsort((chance.random(len(first)), labels[first]))
    fold_of = (np.argsort(order) % count)[unit_of]
    folds, room = [], MAX_HELD_OUT
    for fold in range(count):
        tested = chance.permutation(np.flatnonzero(fold_of == fold))[:room]
        fitted = np.flatnonzero(fold_of != fold)
        if len(tested) and development.part(fitted).heard().sum() >= 2:
            folds.append((fitted, tested))
            room -= len(tested)
    if not folds:
        raise UserError("R-Norm needs several development probes of two clients or more")
    return folds


def candidates(asked: RNormConfig, development: Development) -> Iterator[RNormConfig]:
    for standardise in _either(asked, asked.standardise):
        base = asked.model_copy(update={"standardise": standardise})
        for regressor in [asked.regressor] if asked.regressor else ["lda", "ridge", "tgp"]:
            grid: dict[str, list] = {"regressor": [regressor]}
            if regressor == "lda":
                grid["shrinkage"] = list(SHRINKAGES)
            if regressor == "tgp":
                grid |= _tgp_grid(base, development)
            grid |= {key: [getattr(asked, key)] for key in grid if getattr(asked, key)}
            for values in product(*grid.values()):
                yield base.model_copy(update=dict(zip(grid, values, strict=True)))


def _tgp_grid(config: RNormConfig, development: Development) -> dict[str, list]:
    preprocess = Preprocessing(config, development)
    ideal = preprocess.ideal()
    return {
        "gamma_x": _widths(preprocess(development.values), GAMMA_X_FACTORS),
        "gamma_y": [0.5] if ideal is None else _widths(ideal, GAMMA_Y_FACTORS),
        "regulariser": list(REGULARISERS),
        "neighbours": [NEIGHBOURS if len(development.labels) > MAX_EXACT_PROBES else None],
    }


def _widths(points: Floats, factors: tuple[float, ...]) -> list[float]:
    distances = squared_distances(points[:: 1 + len(points) // 1000])
    median = np.median(distances[np.triu_indices(len(distances), 1)]) or 1
    return [float(factor / median) for factor in factors]


def _either(asked: RNormConfig, given: bool | None) -> list[bool]:
    return [False, True] if given is None and asked.regressor is None else [bool(given)]
