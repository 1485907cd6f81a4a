import numpy as np
import pytest
from scipy.special import logsumexp
from scipy.stats import norm
from sklearn.mixture import GaussianMixture

from pyrfn.errors import UserError
from pyrfn.scoring import backends
from pyrfn.scoring.gmm import Gmm

CHANCE = np.random.default_rng(0)
FRAMES = CHANCE.normal(CHANCE.normal(0, 2, (6, 3)).repeat(200, 0))
UBM = Gmm.from_kmeans(FRAMES, 6, seed=0)


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(backends, "VALUES_AT_ONCE", 300)


def joint(frames, means):
    return np.log(UBM.weights) + norm.logpdf(frames[:, None], means, UBM.variances**0.5).sum(2)


@pytest.mark.filterwarnings("ignore:Best performing")
def test_em_over_two_jobs_equals_scikit_learns():
    start = {
        "weights_init": UBM.weights,
        "means_init": UBM.means,
        "precisions_init": 1 / UBM.variances,
    }
    theirs = GaussianMixture(
        6, covariance_type="diag", max_iter=3, tol=0, reg_covar=0, **start
    ).fit(FRAMES)
    ours = UBM
    for _ in range(3):
        sums = ours.accumulate([FRAMES[:70], FRAMES[70:500]]).plus(ours.accumulate([FRAMES[500:]]))
        ours = ours.updated(sums)
    np.testing.assert_allclose(ours.weights, theirs.weights_)
    np.testing.assert_allclose(ours.means, theirs.means_)
    np.testing.assert_allclose(ours.variances, theirs.covariances_)
    assert sums.log_likelihood[0] / len(FRAMES) == pytest.approx(theirs.lower_bound_)


def test_a_collapsed_component_gets_the_floor_and_an_empty_one_stays():
    start = Gmm(np.full(3, 1 / 3), np.array([[0.0], [50], [1e4]]), np.ones((3, 1)))
    after = start.updated(start.accumulate([np.array([[-2.0], [2], [50], [50]])]))
    np.testing.assert_allclose(after.variances.ravel(), [4, 0.2, 1], rtol=1e-3)
    assert after.means[2, 0] == 1e4


def test_map_adaptation_equals_reynolds_formula():
    frames = FRAMES[::40] + 1
    logs = joint(frames, UBM.means)
    posteriors = np.exp(logs - logsumexp(logs, 1, keepdims=True))
    counts = posteriors.sum(0)[:, None]
    share = counts / (counts + 16)
    expected = share * (posteriors.T @ frames / counts) + (1 - share) * UBM.means
    np.testing.assert_allclose(UBM.adapted_means(UBM.accumulate([frames]), 16), expected)


@pytest.mark.parametrize("top", [1, 3, 100])
def test_top_c_scores_equal_the_literal_ratio(top):
    models, frames = UBM.means + CHANCE.normal(0, 0.3, (4, 6, 3)), FRAMES[::9]
    best = np.argsort(-joint(frames, UBM.means))[:, :top]

    def likelihood(means):
        return logsumexp(np.take_along_axis(joint(frames, means), best, 1), 1).mean()

    [found] = UBM.scores(models, [frames], top)
    np.testing.assert_allclose(found, [likelihood(one) - likelihood(UBM.means) for one in models])


def test_too_little_audio_is_refused():
    with pytest.raises(UserError, match=r"lower ubm\.mixtures"):
        Gmm.from_kmeans(FRAMES, 1024, seed=0)
