"""Adapting a back end, against the formulas written literally."""

import numpy as np
import pytest
from scipy.linalg import eigh, inv, sqrtm

from pyrfn.data.tables import write_table
from pyrfn.scoring import Cosine, EmbeddingCohort, Embeddings, Plda, Scores, normalize, score
from pyrfn.scoring.adaptation import Adaptation, coral, coral_plus, decide, kaldi_plda
from tests.helpers import ROOT, all_pairs, pyrfn, shell, speaker_embeddings

ALL, UTT2SPK = speaker_embeddings(60, 4)
TRAIN = Embeddings(ALL.keys[:120], ALL.values[:120])
SHIFTED = ALL.values * np.linspace(0.5, 2, 8, dtype="f4") + 6
NEW, TEST = (Embeddings(ALL.keys[n : n + 60], SHIFTED[n : n + 60]) for n in (120, 180))
TRIALS = all_pairs(TEST.keys[::4], [key for key in TEST.keys if key[-1] != "0"])


def covariances(seed):
    return [one @ one.T for one in np.random.default_rng(seed).normal(size=(3, 5, 9))]


@pytest.mark.parametrize("seed", range(5))
def test_the_formulas(seed):
    within, between, new = covariances(seed)
    new, total = 2 * new, within + between

    whiten = inv(np.linalg.cholesky(total))
    values, axes = eigh(whiten @ new @ whiten.T)
    back = inv(axes.T @ whiten)
    excess = back @ np.diag(np.maximum(values - 1, 0)) @ back.T
    expected = within + 0.75 * excess, between + 0.25 * excess
    np.testing.assert_allclose(kaldi_plda((within, between), new), expected, atol=1e-8)

    turn = sqrtm(new) @ inv(sqrtm(total))
    coloured = [turn @ one @ turn.T for one in (within, between)]
    np.testing.assert_allclose(coral((within, between), new), coloured, atol=1e-8)
    np.testing.assert_allclose(sum(coloured), new, atol=1e-8)

    found = coral_plus((within, between), new)
    for own, wide, ours in zip((within, between), coloured, found, strict=True):
        values, axes = eigh(wide, own)
        added = inv(axes).T @ np.diag(np.maximum(values - 1, 0)) @ inv(axes)
        np.testing.assert_allclose(ours, own + 0.8 * added, atol=1e-8)


def test_a_run_stored_with_coral_has_the_new_domains_covariance():
    model = Adaptation(["coral"], NEW).plda(Plda.fit(TRAIN, UTT2SPK))
    reduced = model.reduce(NEW.values)
    np.testing.assert_allclose(sum(model.covariances()), np.cov(reduced.T, ddof=0), atol=1e-6)


def test_the_default_centres_only_on_a_clear_shift():
    assert decide([], NEW, TRAIN).methods == ["centre"]
    same = decide([], Embeddings(ALL.keys[120:], ALL.values[120:]), TRAIN)
    few = decide([], Embeddings(NEW.keys[:10], NEW.values[:10]), TRAIN)
    assert same.methods == few.methods == []
    assert "moves no further" in same.doubts[0]
    assert "too few" in few.doubts[0]


@pytest.fixture
def files(tmp_path):
    for name, own in [("train", TRAIN), ("new", NEW), ("test", TEST)]:
        own.write(tmp_path / f"{name}.ark")
    write_table(tmp_path / "utt2spk", UTT2SPK)
    TRIALS.write(tmp_path / "trials")
    return tmp_path


def test_any_toolkits_embeddings(files):
    options = ["--adapt", "centre+asnorm", "--adapt-embeddings", "new.scp", "--top", 20]
    shell(ROOT / "steps/score.sh", *options, "test.scp", "trials", "out", cwd=files)
    backend = Cosine(NEW.mean())
    cohort = EmbeddingCohort(NEW, TEST, backend)
    expected = normalize("asnorm", score(TRIALS, TEST, backend), cohort, 20).values
    found = Scores.read(files / "out/scores").for_pairs(TRIALS)
    np.testing.assert_allclose(found, expected, atol=1e-4)


@pytest.mark.parametrize("method", ["kaldi_plda", "coral_plus"])
def test_the_step_scores_with_the_adapted_plda(files, method):
    options = ["--train-embeddings", "train.scp", "--train-utt2spk", "utt2spk"]
    options += ["--adapt", method, "--adapt-embeddings", "new.scp"]
    pyrfn("score-trials", *options, "test.scp", "trials", "out", cwd=files)
    found, plain = Scores.read(files / "out/scores").for_pairs(TRIALS), Plda.fit(TRAIN, UTT2SPK)
    adapted, centred = (Adaptation([name], NEW).plda(plain) for name in (method, "centre"))
    np.testing.assert_allclose(found, score(TRIALS, TEST, adapted).values, atol=1e-4)
    assert not np.allclose(found, score(TRIALS, TEST, centred).values, atol=0.1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--adapt", "centre"], "needs --adapt-embeddings"),
        (["--adapt-embeddings", "new.scp"], "needs --train-embeddings"),
        (["--adapt", "coral_plus", "--adapt-embeddings", "new.scp"], "needs --train-embeddings"),
        (["--adapt", "coral", "--adapt-embeddings", "new.scp"], "coral_plus"),
        (["--adapt", "center", "--adapt-embeddings", "new.scp"], "did you mean 'centre'"),
    ],
)
def test_what_is_missing_is_named(files, options, message):
    done = pyrfn("score-trials", *options, "test.scp", "trials", "out", cwd=files, status=1)
    assert message in done.stderr
