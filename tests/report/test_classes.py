import json

import numpy as np
import pytest
from sklearn.metrics import balanced_accuracy_score, recall_score

from pyrfn.corpora.common import Clip, write_clips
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
