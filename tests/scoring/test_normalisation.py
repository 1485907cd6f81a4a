import numpy as np
import pytest
from scipy.optimize import minimize
from sklearn.metrics.pairwise import cosine_similarity

from pyrfn.errors import UserError
from pyrfn.scoring import (
    Calibration,
    EmbeddingCohort,
    Embeddings,
    ScoreCohort,
    Scores,
    Trials,
    backends,
    normalize,
    score,
)
from tests.helpers import all_pairs, speaker_embeddings

ALL, _ = speaker_embeddings(20, 1)
ENROL, TEST, COHORT = ALL.keys[:3], ALL.keys[3:8], ALL.keys[8:]


def cosine(one, other):
    return cosine_similarity(ALL.values[ALL.rows([one, other])].astype("f8"))[0, 1]


def standard(value, impostors):
    return (value - np.mean(impostors)) / np.std(impostors)


def literal(method, enrol, test, top=None):
    raw = cosine(enrol, test)
    z, t = ([cosine(key, c) for c in COHORT if c != key] for key in (enrol, test))
    if method == "ztnorm":
        return standard(standard(raw, z), [literal("znorm", c, test) for c in COHORT])
    if method == "asnorm":
        z, t = sorted(z)[-top:], sorted(t)[-top:]
    sides = {"znorm": [z], "tnorm": [t]}.get(method, [z, t])
    return np.mean([standard(raw, side) for side in sides])


@pytest.mark.parametrize("method", ["znorm", "tnorm", "ztnorm", "snorm", "asnorm"])
def test_each_norm_equals_its_formula_from_embeddings_and_from_scores(method, monkeypatch):
    monkeypatch.setattr(backends, "VALUES_AT_ONCE", 30)
    raw = score(all_pairs(ENROL, TEST), ALL)
    sides = [(ENROL, COHORT), (COHORT, TEST), (COHORT, COHORT)]
    cohorts = [
        EmbeddingCohort(Embeddings(COHORT, ALL.values[8:]), ALL),
        ScoreCohort(*(score(all_pairs(*side), ALL) for side in sides)),
    ]
    expected = [literal(method, enrol, test, top=4) for enrol in ENROL for test in TEST]
    for cohort in cohorts:
        np.testing.assert_allclose(normalize(method, raw, cohort, top=4).values, expected)


def test_a_cohort_that_does_not_vary_is_refused():
    cohort = EmbeddingCohort(Embeddings(["c"], ALL.values[8:9]), ALL)
    with pytest.raises(UserError, match="do not vary"):
        normalize("snorm", score(all_pairs(ENROL, TEST), ALL), cohort)


@pytest.mark.parametrize("prior", [0.5, 0.05])
def test_fusion_minimises_the_weighted_cross_entropy(prior):
    chance = np.random.default_rng(0)
    labels = chance.random(600) < 0.2
    raw = chance.normal(labels[:, None] * [2, 1]) * [0.01, 300] + [5, -1000]
    trials = Trials.of(("e", f"t{n}", label) for n, label in enumerate(labels))
    systems = [Scores.of(("e", f"t{n}", one[n]) for n in chance.permutation(600)) for one in raw.T]
    weights = np.where(labels, prior / labels.sum(), (1 - prior) / (~labels).sum())
    inputs = (raw - raw.mean(0)) / raw.std(0)
    inputs = np.column_stack([inputs, np.ones(600)])

    def cost(w):
        odds = inputs @ w + np.log(prior / (1 - prior))
        return weights @ np.log1p(np.exp(np.where(labels, -odds, odds)))

    expected = inputs @ minimize(cost, np.zeros(3), tol=1e-10).x
    fused = Calibration.fit(systems, trials, prior).apply(systems)
    np.testing.assert_allclose(fused.for_pairs(trials), expected, atol=1e-4)
