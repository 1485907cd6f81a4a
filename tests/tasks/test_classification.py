import json
import shutil

import numpy as np
import pytest
import sklearn.metrics

from pyrfn.data.datadir import DataDir
from pyrfn.data.ledger import Novelty
from pyrfn.errors import UserError
from pyrfn.model.model import Model
from pyrfn.model.tensor_files import load_tensors, save_tensors
from pyrfn.tasks.classification import Prediction, accuracy, breakdown, evaluate, log_loss
from tests.helpers import make_tiny_corpus, pyrfn, run_stages, tone, write_files, write_wav


@pytest.fixture(scope="module", params=["bcresnet1", "cnn_trad_fpool3"])
def run(tmp_path_factory, request):
    work = tmp_path_factory.mktemp("work")
    make_tiny_corpus(work)
    return run_stages(work, method="rfn", backbone=request.param)[1][0]


def scores(run, folder, clips):
    wav_scp = "".join(f"{key} {write_wav(folder / f'{key}.wav', x)}\n" for key, x in clips.items())
    write_files(folder, wav_scp=wav_scp, utt2label="".join(f"{key} low\n" for key in clips))
    predictions = evaluate(Model.load(run.path), DataDir(folder)).predictions
    return {one.utterance: list(one.log_probabilities.values()) for one in predictions}


def test_metrics_equal_scikit_learn():
    chance = np.random.default_rng(0)
    labels, probabilities = chance.choice([*"aabc"], 90), chance.dirichlet([1, 1, 1], 90)
    answers, domains = np.array([*"abc"])[probabilities.argmax(1)], np.array([*"XYZ"] * 30)
    predictions = [
        Prediction("u", "u", *row, dict(zip("abc", np.log(p), strict=True)))
        for *row, p in zip(domains, labels, answers, probabilities, strict=True)
    ]
    weights = [1 / (labels == label).sum() for label in labels]
    expected = sklearn.metrics.log_loss(labels, probabilities, sample_weight=weights)
    assert log_loss(predictions) == pytest.approx(expected)
    found = breakdown(accuracy, predictions, Novelty(["X", "Y"]))
    for group, rows in [("seen", domains != "Z"), ("unseen", domains == "Z"), ("overall", ...)]:
        expected = sklearn.metrics.accuracy_score(labels[rows], answers[rows])
        assert found[group] == pytest.approx(100 * expected)


def test_a_clip_scores_the_same_alone_and_in_any_company(run, tmp_path):
    alone = scores(run, tmp_path / "alone", {"u": tone()})
    company = {"z": tone(seconds=10), "u": tone(), "a": tone(300)}
    assert scores(run, tmp_path / "company", company)["u"] == pytest.approx(alone["u"], abs=1e-5)


def test_silence_and_the_shortest_clips_give_finite_scores(run, tmp_path):
    clips = {f"u{n}": tone()[1 : n + 1] for n in (1, 400, 1200)} | {"quiet": np.zeros(16000)}
    assert np.isfinite([*scores(run, tmp_path, clips).values()]).sum() == 4 * 3


def test_the_command_gives_the_recipes_figures_from_a_moved_run(run, tmp_path):
    moved = shutil.copytree(run.path, tmp_path / "moved")
    printed = pyrfn("evaluate", moved, run.path.parents[3] / "data/tiny/test", "--json").stdout
    stored = json.loads(run.results.read_text())
    assert {"corpus": "tiny", **json.loads(printed)} == stored
    assert {"format_version", "metric", "seen", "unseen", "parameters"} <= stored.keys()


def test_an_unknown_class_is_named(run, tmp_path):
    write_files(tmp_path, wav_scp="u u.wav", utt2label="u Low")
    with pytest.raises(UserError, match="utt2label:1: the model has no class 'Low'"):
        evaluate(Model.load(run.path), DataDir(tmp_path))


def test_models_that_cannot_be_loaded_say_why(run, tmp_path):
    target = tmp_path / run.model.name
    weights, record = load_tensors(run.model, 1)
    foreign = record | {"config": record["config"] | {"backbone": "not_installed:Net"}}
    for version, tensors, content, message in [
        (2, weights, record, "format version 2.*upgrade pyrfn"),
        (1, {}, record, "does not fit the network"),
        (1, weights, foreign, "would import not_installed:Net; .* --trust-code"),
    ]:
        save_tensors(target, version, tensors, content)
        with pytest.raises(UserError, match=message):
            Model.load(tmp_path)
    target.write_bytes(run.model.read_bytes()[:-10])
    with pytest.raises(UserError, match="damaged"):
        Model.load(tmp_path)
