import csv
import json
import re

import numpy as np
import pytest
from sklearn.metrics import balanced_accuracy_score, recall_score, roc_auc_score

from pyrfn.corpora.common import Clip, write_clips
from pyrfn.report.statistics import clip_scores, paired_difference
from tests.helpers import make_tiny_corpus, pyrfn, run_stages, tone, trainer_for, write_wav


@pytest.fixture
def uneven(tmp_path):
    """Two classes that sound the same, one of them rare."""
    corpus, chance = make_tiny_corpus(tmp_path), np.random.default_rng(0)
    for name in ("train", "test"):
        clips = []
        for n, label in enumerate(["common"] * 18 + ["rare"] * 2):
            path = write_wav(tmp_path / f"{name}{n}.wav", tone(500, 0.3) * chance.uniform(0.5, 1))
            clips.append(Clip(path.stem, path, label, "AB"[n % 2], path.stem))
        write_clips(corpus / name, clips)
    return tmp_path


def test_a_rare_class_that_is_never_found_shows_in_the_report(uneven):
    _, [run] = run_stages(uneven, method="vanilla")
    assert "'rare' has 2" in (run.path / "train.log").read_text()
    lines = [json.loads(line) for line in run.predictions.read_text().splitlines()]
    truth, answers = ([one[key] for one in lines] for key in ("label", "predicted"))
    results = json.loads(run.results.read_text())
    balanced = 100 * balanced_accuracy_score(truth, answers)
    assert results["balanced_accuracy"]["overall"] == pytest.approx(balanced)
    recalls = 100 * recall_score(truth, answers, average=None)
    assert list(results["recall"].values()) == pytest.approx(recalls)

    done = pyrfn("step", "report", uneven / "plan")
    assert "imbalanced" in done.stdout and "Balanced" in done.stdout
    page = (uneven / "exp/tiny/report/comparison.html").read_text()
    wrong = [one for one in lines if one["label"] != one["predicted"]]
    worst = max(wrong, key=lambda one: max(one["log_probabilities"].values()))
    assert str(uneven / f"{worst['utterance']}.wav") in page and "data:audio/mpeg" in page
    assert f"{worst['label']} as {worst['predicted']}" in page


def test_balanced_sampling_draws_each_class_equally_often(uneven):
    data = trainer_for(uneven, set="train.sampling=balanced").data
    requests = data.balanced(20, 50, np.random.default_rng(0))
    assert np.mean([data[one].labels.numpy() for one in requests]) == pytest.approx(0.5, abs=0.05)


def test_a_run_that_only_knows_the_commonest_class_is_called_so(uneven):
    _, [run] = run_stages(uneven, method="vanilla")
    lines = [json.loads(line) for line in run.predictions.read_text().splitlines()]
    results, is_rare = (
        json.loads(run.results.read_text()),
        [one["label"] == "rare" for one in lines],
    )
    scores = [one["log_probabilities"]["rare"] for one in lines]
    assert results["auc"]["overall"] == pytest.approx(100 * roc_auc_score(is_rare, scores))
    assert results["sensitivity"]["overall"] == results["recall"]["rare"]
    assert results["control"]["overall"] == 90

    fault, said = (
        "does not clearly beat always answering 'common'",
        pyrfn("step", "report", uneven / "plan").stdout,
    )
    assert fault in " ".join(said.split()) and re.search(r"Control +50.0", said)
    assert "Balanced accuracy (%) by domain" in said and "Sensitivity" in said
    assert fault in pyrfn("predict", run.path, uneven / "test0.wav").stderr
    with (uneven / "exp/tiny/report/comparison.csv").open() as file:
        assert float(next(csv.DictReader(file))["overall"]) == pytest.approx(results["overall"])


def test_the_interval_of_balanced_accuracy_holds_the_truth():
    """The recalls are 90% and 60%, in classes of 200 and 40."""
    chance, labels, held = np.random.default_rng(0), np.repeat(["a", "b"], [200, 40]), []
    for _ in range(400):
        answers = np.where(chance.random(240) < np.repeat([0.9, 0.6], [200, 40]), labels, "c")
        found = paired_difference(clip_scores(labels, answers, True)[None], np.arange(240))
        held.append(abs(found.mean - 75) <= found.half_width)
    assert 0.92 < np.mean(held) < 0.98
