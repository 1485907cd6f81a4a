import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import brentq
from sklearn.isotonic import IsotonicRegression
from sklearn.metrics import roc_curve

from pyrfn.errors import UserError
from pyrfn.scoring import Assessment, Costs, Detection, Trials, bootstrap_eer

tied_scores = st.lists(st.integers(-4, 4).map(float), min_size=1, max_size=30)


def labelled(targets, nontargets):
    return np.r_[np.ones(len(targets)), np.zeros(len(nontargets))], np.r_[targets, nontargets]


def sklearn_eer(labels, scores, weights=None):
    false_alarm, hit, _ = roc_curve(labels, scores, sample_weight=weights, drop_intermediate=False)
    steps = np.arange(len(hit))
    crossing = brentq(lambda at: np.interp(at, steps, 1 - hit - false_alarm), 0, steps[-1])
    return 100 * np.interp(crossing, steps, false_alarm)


def literal_cllr(targets, nontargets):
    return (np.log2(1 + np.exp(-targets)).mean() + np.log2(1 + np.exp(nontargets)).mean()) / 2


@given(tied_scores, tied_scores)
def test_eer_with_ties_equals_scikit_learns_curve(targets, nontargets):
    expected = sklearn_eer(*labelled(targets, nontargets))
    assert Detection(targets, nontargets).eer() == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(
    ("targets", "nontargets", "eer"), [([1, 1], [1, 1], 50), ([1], [0], 0), ([0], [1], 100)]
)
def test_eer_of_the_smallest_lists(targets, nontargets, eer):
    assert Detection(targets, nontargets).eer() == eer


@given(
    tied_scores,
    tied_scores,
    st.sampled_from([(0.01, 1, 1), (0.01, 10, 1), (0.5, 1, 1), (0.9, 2, 3)]),
)
def test_costs_equal_a_search_over_thresholds(targets, nontargets, costs):
    p, c_miss, c_fa = costs

    def cost(threshold):
        miss, alarm = np.mean(np.less(targets, threshold)), np.mean(~np.less(nontargets, threshold))
        return c_miss * p * miss + c_fa * (1 - p) * alarm

    found, least = Detection(targets, nontargets), min(map(cost, range(-4, 6)))
    plain = Costs(*costs, normalised=False)
    assert found.min_dcf(plain) == pytest.approx(least)
    assert found.min_dcf(Costs(*costs)) == pytest.approx(least / min(c_miss * p, c_fa * (1 - p)))
    assert found.actual_dcf(plain) == pytest.approx(cost(np.log(c_fa * (1 - p) / (c_miss * p))))


@given(tied_scores, tied_scores)
def test_cllr_before_and_after_scikit_learns_isotonic_regression(targets, nontargets):
    found, (labels, scores) = Detection(targets, nontargets), labelled(targets, nontargets)
    assert found.cllr() == pytest.approx(literal_cllr(np.array(targets), np.array(nontargets)))
    posterior = IsotonicRegression().fit_transform(scores, labels).clip(1e-13, 1 - 1e-13)
    ratios = np.log(posterior / (1 - posterior)) - np.log(len(targets) / len(nontargets))
    best = literal_cllr(ratios[labels == 1], ratios[labels == 0])
    assert found.min_cllr() == pytest.approx(best, abs=1e-8)


@given(
    st.sets(st.integers(-50, 50), min_size=2).flatmap(lambda s: st.permutations(list(s))), st.data()
)
def test_the_threshold_lies_where_the_rates_cross(scores, data):
    cut = data.draw(st.integers(1, len(scores) - 1))
    found = Detection(scores[:cut], scores[cut:])
    threshold = found.eer_threshold()
    below = max(score for score in scores if score < threshold)
    assert np.subtract(*found.rates(below)) < 0 <= np.subtract(*found.rates(threshold))


def test_scores_that_are_not_numbers_are_refused():
    with pytest.raises(UserError, match="non-target scores are NaN"):
        Detection([1], [0, np.nan, 2])


def speakers_trials(speakers=12, tests=8):
    """Some speakers are harder than others, so trials are not independent."""
    chance = np.random.default_rng(0)
    pairs = np.indices((speakers, speakers, tests)).reshape(3, -1).T
    trials = Trials.of((f"m{e:02}", f"t{t:02}-{n}", e == t) for e, t, n in pairs)
    ease = chance.uniform(0.5, 3, speakers)
    values = chance.normal(trials.is_target * ease[pairs[:, 0]])
    return values, trials, pairs


def test_a_domain_has_the_trials_of_its_test_utterances():
    values, trials, pairs = speakers_trials()
    domains = {key: "rare" if key[-1] == "0" else "common" for key in trials.test.names}
    figures, left_out = Assessment(values, trials).by_domain(domains, min_targets=13)
    own = pairs[:, 2] > 0
    assert left_out == {"rare": 12} and list(figures) == ["common"]
    assert figures["common"]["eer"] == pytest.approx(sklearn_eer(trials.labels[own], values[own]))


def test_the_bootstrap_equals_weighting_trials_by_the_drawn_speakers():
    values, trials, pairs = speakers_trials()
    draws = np.random.default_rng(5).multinomial(12, np.full(12, 1 / 12), 20)
    expected = [
        sklearn_eer(
            trials.labels, values, c[pairs[:, 0]] * np.where(trials.labels, 1, c[pairs[:, 1]])
        )
        for c in draws
    ]
    for utt2spk in (None, {key: key[:3] for key in trials.test.names}):
        drawn = bootstrap_eer(values, trials, utt2spk, replicates=20, seed=5)
        assert drawn.speakers == 12
        np.testing.assert_allclose(drawn.eers, expected, atol=1e-4)
