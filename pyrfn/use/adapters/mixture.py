"""Telling from their spectra whether examples come from two different devices."""

import warnings

import numpy as np
import torch
from torch import Tensor

from pyrfn.model.model import Model
from pyrfn.use.adapters.statistics import spectra

DIMENSIONS = 10
SMALLEST_GAP = 6  # between the groups' means, in standard deviations within a group
SMALLEST_GROUP, FEWEST_IN_A_GROUP = 0.2, 15
SMALLEST_OVERLAP = 0.5  # of the groups' classes; with less, the classes explain the groups


def two_devices(model: Model, examples: Tensor, shares: Tensor) -> Tensor | None:
    """Which examples are of one of the two, or None. `shares` are their class probabilities."""
    from sklearn.decomposition import PCA  # slow to import
    from sklearn.mixture import GaussianMixture

    if model.frontend.config.kind == "waveform":
        return None
    points = spectra(model, examples).cpu().double()
    mixture = GaussianMixture(2, covariance_type="tied", n_init=10, random_state=0, reg_covar=1e-4)
    with warnings.catch_warnings(action="ignore"):  # about points that are all alike
        pca = PCA(min(DIMENSIONS, *points.shape), whiten=True, svd_solver="full")
        reduced = np.nan_to_num(pca.fit_transform(points.numpy()))
        group = torch.from_numpy(mixture.fit_predict(reduced) == 1).to(shares.device)
    between = mixture.means_[0] - mixture.means_[1]
    gap = np.sqrt(between @ mixture.precisions_ @ between)
    smaller = min(group.sum(), (~group).sum())
    if gap < SMALLEST_GAP or smaller < max(SMALLEST_GROUP * len(group), FEWEST_IN_A_GROUP):
        return None
    overlap = torch.minimum(shares[group].mean(0), shares[~group].mean(0)).sum()
    return group if overlap >= SMALLEST_OVERLAP else None
