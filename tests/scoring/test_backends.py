import tracemalloc

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from scipy.stats import multivariate_normal
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.metrics.pairwise import cosine_similarity
from sklearn.preprocessing import normalize as unit

from pyrfn.errors import UserError
from pyrfn.scoring import Cosine, CropDistance, Embeddings, Plda, Trials, backends, score
from pyrfn.scoring import plda as plda_module
from tests.helpers import all_pairs, speaker_embeddings


@pytest.fixture(params=[0, 1000], ids=["gathered", "matrix"])
def either_path(request, monkeypatch):
    monkeypatch.setattr(backends, "MATRIX_ADVANTAGE", request.param)
    monkeypatch.setattr(backends, "VALUES_AT_ONCE", 40)


def test_cosine_equals_scikit_learns(either_path):
    embeddings, _ = speaker_embeddings(3, 4)
    mean = np.linspace(0, 1, 8)
    found = score(all_pairs(embeddings.keys[:5], embeddings.keys), embeddings, Cosine(mean))
    expected = cosine_similarity(embeddings.values[:5] - mean, embeddings.values - mean)
    np.testing.assert_allclose(found.values, expected.ravel(), atol=1e-12)


def test_crops_score_minus_the_mean_of_all_distances(either_path):
    crops = np.random.default_rng(0).normal(size=(4, 10, 6)).astype("f4")
    found = score(all_pairs("ab", "cd"), Embeddings(list("abcd"), crops), CropDistance())
    expected = [-cdist(unit(one), unit(other)).mean() for one in crops[:2] for other in crops[2:]]
    np.testing.assert_allclose(found.values, expected, atol=1e-6)


def test_plda_is_the_ratio_of_two_gaussian_likelihoods(either_path, tmp_path):
    embeddings, utt2spk = speaker_embeddings(30, 5)
    Plda.fit(embeddings, utt2spk, lda_dim=4).save(tmp_path / "plda")
    model = Plda.load(tmp_path / "plda")
    x = unit((embeddings.values[:8] - model.mean) @ model.lda) - model.centre
    back = np.linalg.inv(model.rotation)
    between, within = back.T @ np.diag(model.between) @ back, back.T @ back
    total = between + within
    one = multivariate_normal(cov=np.block([[total, between], [between, total]]))
    two = multivariate_normal(cov=total)
    expected = [one.logpdf(np.r_[a, b]) - two.logpdf(a) - two.logpdf(b) for a in x for b in x]
    keys = embeddings.keys[:8]
    np.testing.assert_allclose(score(all_pairs(keys, keys), embeddings, model).values, expected)


def test_lda_spans_scikit_learns_directions():
    embeddings, utt2spk = speaker_embeddings(30, 5)
    theirs = LinearDiscriminantAnalysis(solver="eigen").fit(
        embeddings.values.astype("f8"), embeddings.speakers(utt2spk)
    )
    ours = Plda.fit(embeddings, utt2spk, lda_dim=3).lda
    np.testing.assert_allclose(
        abs(cosine_similarity(ours.T, theirs.scalings_[:, :3].T).diagonal()), 1
    )


def test_em_finds_the_covariances_that_drew_the_data():
    chance = np.random.default_rng(0)
    speakers = np.arange(20_000).repeat(chance.integers(1, 5, 20_000))
    centres = chance.normal(0, [1, 2], (20_000, 2))
    values = centres[speakers] + chance.normal(0, [1.5, 1], (len(speakers), 2))
    statistics = plda_module._statistics(values, values.mean(0), speakers)
    between, _ = plda_module._two_covariances(*statistics)
    np.testing.assert_allclose(between, [1 / 2.25, 4], rtol=0.06)


def test_plda_takes_embeddings_of_lower_rank():
    narrow, utt2spk = speaker_embeddings(30, 5)
    wide = Embeddings(narrow.keys, np.tile(narrow.values, 40))
    pairs = all_pairs(narrow.keys[:9], narrow.keys[:9])
    both = [score(pairs, one, Plda.fit(one, utt2spk)).values for one in (narrow, wide)]
    np.testing.assert_allclose(*both, atol=1e-4)


def test_a_sparse_list_never_builds_the_matrix():
    keys = [f"u{n}" for n in range(20_000)]
    embeddings = Embeddings(keys, np.random.default_rng(0).normal(size=(20_000, 4)).astype("f4"))
    trials = Trials.of((one, other, True) for one, other in zip(keys, keys[::-1], strict=True))
    tracemalloc.start()
    score(trials, embeddings)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 12e6  # the matrix would take 3.2 GB, and one block of it 16 MB


@pytest.mark.parametrize(
    ("vectors", "message"),
    [
        ({"a": [1, 2], "x": [1, 2, 3]}, "mixed size: 'x' has 3 values and 'a' has 2"),
        ({"a": [1, 2], "x": [1, np.nan]}, "'x' holds NaN"),
        ({"a": [1, 2], "x": [0, 0], "y": [1, 1]}, "'x' is all zeros"),
        ({"a": [1, 2]}, "no embedding for 2 of the 2 ids asked for: x, y"),
        ({key: np.eye(2) for key in "axy"}, "scored with --crops"),
        ({}, "holds no embeddings"),
    ],
)
def test_faulty_embeddings_get_a_named_error(vectors, message):
    with pytest.raises(UserError, match=message):
        score(all_pairs("a", "xy"), Embeddings.of(vectors.items()))
