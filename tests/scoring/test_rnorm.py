import re
import sys

import numpy as np
import pytest
from scipy.special import logit, softmax

from pyrfn.errors import UserError
from pyrfn.scoring import Assessment, RNorm, ScoreMatrix, Scores, Trials
from pyrfn.scoring.rnorm.competition import Competition
from pyrfn.scoring.rnorm.regression import Development
from pyrfn.scoring.rnorm.selection import held_out_folds
from tests.helpers import ROOT, all_pairs, correlated_scores, pyrfn, shell

DEV = correlated_scores("dev", np.arange(8).repeat(10), seed=1)
TEST, TRIALS = correlated_scores("test", np.arange(8).repeat(30), seed=2)
FIXED = {"gamma_x": 0.2, "gamma_y": 2e-6, "regulariser": 1e-3}  # very ill-conditioned


def figures(scores, trials=TRIALS):
    return Assessment(scores.for_pairs(trials), trials).overall()


def rows_of(scores):
    return [(scores.enrol.at(n), scores.test.at(n), scores.values[n]) for n in range(len(scores))]


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"regressor": "tgp"},
        {"ideal": 2},
        {"neighbours": 30},
        {"regressor": "lda", "znorm": True},
    ],
    ids=str,
)
def test_it_gains_gives_likelihood_ratios_and_survives_saving(settings, tmp_path):
    model = RNorm(**settings).fit(*DEV)
    model.save(tmp_path / "model")
    scores = model.transform(TEST)
    found = figures(scores)
    assert model.choice.predicts_gain and found["eer"] < 0.7 * figures(TEST)["eer"]
    assert found["cllr"] < found["min_cllr"] + 0.1
    assert (RNorm.load(tmp_path / "model").transform(TEST).values == scores.values).all()


@pytest.mark.parametrize(
    "settings", [{}, FIXED, FIXED | {"ideal": 2}, FIXED | {"neighbours": 20}], ids=str
)
def test_a_probe_does_not_depend_on_the_others(settings):
    model = RNorm(**settings).fit(*DEV)
    together = model.transform(TEST)
    for probe in TEST.test.names[::47]:
        alone = model.transform(Scores.of(row for row in rows_of(TEST)[::-1] if row[1] == probe))
        np.testing.assert_allclose(alone.values, together.for_pairs(alone), atol=1e-9)


def test_clean_scores_as_the_ideal_undo_a_distortion():
    def distorted(scores):
        matrix = ScoreMatrix.of(scores)
        return ScoreMatrix(
            matrix.probes, matrix.clients, 3 * np.roll(matrix.values, 1, 1) + 5
        ).scores()

    model = RNorm(ideal="clean", regressor="ridge", calibrate=False)
    model.fit(distorted(DEV[0]), DEV[1], clean=DEV[0])
    np.testing.assert_allclose(model.transform(distorted(TEST)).values, TEST.values, atol=0.02)


@pytest.mark.parametrize("nobody", [None, 0.5])
def test_competition_gives_the_log_odds_of_a_softmax_and_learns_its_weights(nobody):
    chance = np.random.default_rng(0)
    inputs, outputs = chance.normal(1, 1, (2, 6000, 4))
    posteriors = softmax(np.c_[2 * outputs - inputs, np.full(6000, nobody or -np.inf)], axis=1)
    np.testing.assert_allclose(
        Competition(2, -1, nobody)(inputs, outputs), logit(posteriors[:, :4]), atol=1e-6
    )
    labels = np.array([chance.choice([0, 1, 2, 3, -1], p=one) for one in posteriors])
    assert Competition.fit(inputs, outputs, labels) == pytest.approx((2, -1, nobody), abs=0.15)


def test_unenrolled_speakers_in_development_help_to_reject_others():
    test, trials = correlated_scores(
        "test", np.r_[np.arange(8).repeat(20), 60:100].repeat(2), seed=2
    )
    opened = trials.subset(
        trials.is_target | (np.array(trials.test.names) >= "c60")[trials.test.codes]
    )
    wider = correlated_scores("dev", np.r_[np.arange(8).repeat(10), 10:60], seed=1)
    closed, developed = (figures(RNorm().fit(*d).transform(test), opened) for d in (DEV, wider))
    assert developed["cllr"] < closed["cllr"]


def test_a_client_without_probes_is_only_calibrated():
    development = correlated_scores("dev", np.arange(7).repeat(10), seed=1)
    model = RNorm(regressor="tgp").fit(*development)
    before, after = (ScoreMatrix.of(one).values[:, 7] for one in (TEST, model.transform(TEST)))
    assert model.unheard == ["c07"] and np.corrcoef(before, after)[0, 1] == pytest.approx(1)
    with pytest.raises(UserError, match="no development probe of c07"):
        RNorm(calibrate=False).fit(*development)


def test_folds_keep_sessions_whole_and_spread_each_client():
    labels, sessions = np.arange(6).repeat(10), np.arange(30).repeat(2)
    folds = held_out_folds(Development(np.zeros((60, 6)), labels), sessions, 5, seed=0)
    assert sorted(np.concatenate([tested for _, tested in folds])) == list(range(60))
    for fitted, tested in folds:
        assert not set(sessions[fitted]) & set(sessions[tested])
        assert np.bincount(labels[tested]).tolist() == [2] * 6


def test_faulty_matrices_get_a_named_error():
    model, rows = RNorm(regressor="ridge").fit(*DEV), rows_of(TEST)
    with pytest.raises(UserError, match=r"incomplete: 2 scores are missing.*'c00 c00-test000'"):
        model.transform(Scores.of(rows[2:]))
    with pytest.raises(UserError, match="it lacks c03 and adds new"):
        model.transform(Scores.of((e.replace("c03", "new"), t, value) for e, t, value in rows))
    with pytest.raises(UserError, match="target of two clients"):
        RNorm().fit(
            DEV[0], Trials.of(("c0" + e, "c00-dev00" + t, True) for e in "01" for t in "01")
        )
    with pytest.raises(UserError, match="two development probes each"):
        RNorm().fit(*correlated_scores("dev", np.arange(8)))
    with pytest.raises(UserError, match="shrinkage is a setting of lda"):
        RNorm(regressor="tgp", shrinkage=0.1)


def test_the_command_saves_loads_and_says_when_it_predicts_no_gain(tmp_path):
    for name, content in {"dev": DEV[0], "dev.trials": DEV[1], "test": TEST}.items():
        content.write(tmp_path / name)

    def run(line):
        return pyrfn("normalize", "rnorm", *line.split(), cwd=tmp_path)

    dev = "--dev-scores dev --dev-trials dev.trials"
    assert not run(f"{dev} --save model test fitted").stderr
    run("--load model test loaded")
    assert (tmp_path / "fitted").read_text() == (tmp_path / "loaded").read_text()
    DEV[0].with_values(DEV[0].values + 100 * DEV[1].labels).write(tmp_path / "dev")  # faultless
    (tmp_path / "both").write_text("".join((tmp_path / n).read_text() for n in ("dev", "test")))
    done = run(f"{dev} both out")
    assert "predicts no gain" in done.stderr and "80 development probes" in done.stdout
    assert Scores.read(tmp_path / "out").test.names == Scores.read(tmp_path / "test").test.names
    refused = pyrfn("normalize", "rnorm", *f"{dev} dev none".split(), cwd=tmp_path, status=1)
    assert "only development probes" in refused.stderr and not (tmp_path / "none").exists()


def test_the_manuals_examples(tmp_path):
    files = {"dev.scores": DEV[0], "dev.trials": DEV[1], "test.scores": TEST, "more.scores": TEST}
    for name, content in files.items():
        content.write(tmp_path / name)
    page = (ROOT / "docs/rnorm.md").read_text()
    commands, code = (
        re.search(rf"```{kind}\n(.*?)```", page, re.S)[1] for kind in ("sh", "python")
    )
    shell("bash", "-ec", commands, cwd=tmp_path)
    assert "calibration" in shell(sys.executable, "-c", code, cwd=tmp_path).stdout
    assert (tmp_path / "out").read_text() == (tmp_path / "more.out").read_text()


@pytest.mark.slow
def test_the_default_on_real_gmm_scores(real_data):
    stored = np.load(real_data / "reference/gmm_scores.npz")
    clients = [f"c{n:03}" for n in range(153)]

    def part(name):
        probes = [f"c{s:03}-{name}{n}" for n, s in enumerate(stored[f"{name}_speaker"])]
        return ScoreMatrix(probes, clients, stored[name].astype("f8")).scores(), all_pairs(
            clients, probes
        )

    test, trials = part("test")
    assert figures(test, trials)["eer"] == pytest.approx(13.1, abs=0.1)
    assert figures(RNorm().fit(*part("dev")).transform(test), trials)["eer"] <= 7
