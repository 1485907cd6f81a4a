"""How far apart domains' spectra lie, beside how much recordings differ anyway."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from sklearn.metrics import mutual_info_score

SHUFFLES = 20


class Shift(NamedTuple):
    """Root mean squares over the bands, in the spectra's unit."""

    domains: list[str]
    offsets: np.ndarray  # (domains, bands): from the average clip, with the classes held equal
    shift: float  # of the offsets over the domains, less what sampling alone would give
    spread: float  # among recordings of one domain and class

    @property
    def ratio(self) -> float:
        return self.shift / max(self.spread, 1e-6)


def measure_shift(
    spectra: np.ndarray,
    domains: Sequence[str],
    classes: Sequence[str] | None,
    sizes: dict[str, int],
) -> Shift:
    """Fit spectrum = class + domain. `sizes` weighs the domains as the whole directory does."""
    names, domain = np.unique(domains, return_inverse=True)
    design = np.eye(len(names))[domain]
    centred, indicators = _within(spectra, classes), _within(design, classes)
    inverse = np.linalg.pinv(indicators.T @ indicators, rcond=1e-9, hermitian=True)
    effects = inverse @ indicators.T @ centred
    freedom = len(spectra) - len(set(classes or [""])) - len(names) + 1
    variance = np.square(centred - indicators @ effects).mean(1).sum() / max(freedom, 1)

    weights = np.array([sizes[name] for name in names])
    contrast = np.eye(len(names)) - weights / weights.sum()
    offsets = contrast @ effects
    by_chance = variance * np.diag(contrast @ inverse @ contrast.T).mean()
    shift = np.sqrt(max(np.square(offsets).mean() - by_chance, 0))
    return Shift(names.tolist(), offsets, float(shift), float(np.sqrt(variance)))


def confounding(domains: Sequence[str], classes: Sequence[str]) -> float:
    """From 0 to 1: how far one tells the other, beyond what shuffled labels would."""
    one, other = (np.unique(names, return_inverse=True)[1] for names in (domains, classes))
    chance = np.random.default_rng(0)
    shuffled = np.mean([mutual_info_score(one, chance.permutation(other)) for _ in range(SHUFFLES)])
    most = min(mutual_info_score(one, one), mutual_info_score(other, other))
    if most - shuffled < 1e-9:
        return 0.0
    return float(np.clip((mutual_info_score(one, other) - shuffled) / (most - shuffled), 0, 1))


def _within(values: np.ndarray, classes: Sequence[str] | None) -> np.ndarray:
    """Less each class's mean."""
    _, group = np.unique(classes or [""] * len(values), return_inverse=True)
    sums = np.zeros((group.max() + 1, values.shape[1]))
    np.add.at(sums, group, values)
    return values - (sums / np.bincount(group)[:, None])[group]
