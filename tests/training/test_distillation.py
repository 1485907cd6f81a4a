import json
import shutil

import pytest
import torch
from torch.nn.functional import cross_entropy, kl_div
from torch.testing import assert_close

from pyrfn import Predictor
from pyrfn.data.audio import read_audio
from pyrfn.data.batches import BatchOrder
from pyrfn.errors import UserError
from pyrfn.experiment import collect
from pyrfn.model.layers.distillation import NO_LABEL, DistillationLoss, with_teacher
from pyrfn.model.model import Model
from pyrfn.steps.corpus import sounds
from tests.helpers import (
    make_tiny_corpus,
    plan_for,
    pyrfn,
    run_stages,
    tone,
    trainer_for,
    write_wav,
)

OTHER_FRONT_END = "features={sample_rate: 8000, num_bins: 40, kind: mfcc, window_ms: 40}"


@pytest.fixture
def teacher(work):
    """With another front end than the student's."""
    return str(run_stages(work, method="ln", epochs="5", set=OTHER_FRONT_END)[1][0].path)


def add_unlabelled(work, seconds=0.4):
    for n, hertz in enumerate([400, 800, 1600]):
        write_wav(work / f"heard/{n}.wav", tone(hertz, seconds))
    sounds.prepare_unlabelled(work / "heard", work / "data/tiny/unlabelled")


def student_of(work, teachers, settings="", method="vanilla"):
    listed = json.dumps(teachers)
    return trainer_for(work, method=method, set=f"distillation.teachers={listed} {settings}")


def test_the_loss_is_hintons():
    (ours, theirs), labels = torch.randn(2, 6, 4), torch.tensor([0, 1, 2, 3, NO_LABEL, NO_LABEL])
    soft = kl_div((ours / 3).log_softmax(1), (theirs / 3).softmax(1), reduction="batchmean")
    hard = cross_entropy(ours[:4], labels[:4], reduction="sum") / 6
    found = DistillationLoss(0.8, 3)(ours, with_teacher(labels, theirs))
    assert_close(found, 0.2 * hard + 0.8 * 9 * soft)


@pytest.mark.parametrize("targets", ["stored", "live"])
def test_a_batch_carries_the_teachers_mean_answer_for_each_of_its_clips(work, teacher, targets):
    second = str(run_stages(work, method="rfn")[1][0].path)
    add_unlabelled(work)
    settings = f"distillation.targets={targets} distillation.unlabelled=unlabelled"
    trainer = student_of(work, [teacher, second], f"{settings} augment.shift_seconds=0")
    [batch] = map(trainer.preprocess, trainer.loader.read([BatchOrder([11, 0, 5], 1)]))
    assert batch.labels[3:, 0].tolist() == [NO_LABEL] * 3

    predictors = Predictor(teacher), Predictor(second)
    files = [*(work / "data/tiny/audio").glob("train*"), *(work / "heard").iterdir()]
    heard = [torch.from_numpy(read_audio(file).samples)[None] for file in files]
    features = torch.cat([trainer.model.frontend(one) for one in heard])
    for example, row in zip(batch.inputs, batch.labels, strict=True):
        file = files[(features - example).abs().sum((1, 2, 3)).argmin()]
        answers = [list(one.predict(file).log_probabilities.values()) for one in predictors]
        expected = torch.tensor(answers).mean(0).log_softmax(0)
        assert_close(row[1:].log_softmax(0), expected, atol=0.15, rtol=0.02)


@pytest.mark.parametrize("method", ["mixup", "csd", "group_dro", "crossgrad", "dann", "rfn+dir"])
def test_methods_with_a_loss_of_their_own_learn_from_a_teacher_too(work, teacher, method):
    trainer = student_of(work, [teacher], "train.label_smoothing=0.1", method)
    assert trainer.epoch(0)["loss"] > 0


@pytest.mark.slow
def test_a_student_follows_its_teacher_and_not_its_labels(work):
    teacher = str(run_stages(work, method="ln", epochs="40", set="features.num_bins=40")[1][0].path)
    path, wrong = work / "data/tiny/train/utt2label", {"low": "mid", "mid": "high", "high": "low"}
    pairs = (line.split() for line in path.read_text().splitlines())
    path.write_text("".join(f"{key} {wrong[label]}\n" for key, label in pairs))
    plan, runs = run_stages(work, method="ln", epochs="40", teacher=teacher)
    assert [run.path.parent.name for run in runs] == ["bcresnet1_ln_2", "bcresnet1_ln_distilled"]
    alone, taught = (json.loads(run.results.read_text())["seen"] for run in runs)
    assert alone < 20 and taught > 80
    assert [row.label for row in collect.collect(plan).rows] == ["ln", "ln, distilled"]


def test_by_hand_a_student_needs_its_teacher_only_in_training(work, teacher):
    add_unlabelled(work)
    words = ["train", "--teacher", teacher, "--set", "distillation.unlabelled=unlabelled"]
    pyrfn(*words, "conf/tiny.yaml", "data/tiny/train", "student", cwd=work)
    shutil.rmtree(teacher)
    assert Model.load(work / "student").outside_data == ["unlabelled audio"]
    pyrfn("evaluate", "student", "data/tiny/test", cwd=work)


def test_each_fold_takes_only_the_teachers_that_left_its_domain_out(work, teacher):
    folds = {"method": "vanilla", "unseen_domains": "each"}
    with pytest.raises(UserError, match="every teacher has trained on A"):
        plan_for(work, teacher=teacher, **folds)
    fair = [str(run.path) for run in run_stages(work, **folds)[1]]
    plan, _ = run_stages(work, teacher=" ".join([teacher, *fair]), **folds)
    assert [row.config.distillation.teachers for row in plan.cells] == [[], fair[:1], [], fair[1:]]
    assert [row.label for row in collect.collect(plan).rows] == ["vanilla", "vanilla, distilled"]


def test_what_cannot_be_taught_is_refused(work, teacher):
    unlabelled = "distillation.unlabelled=unlabelled"
    for options, reason in [
        ({"teacher": str(work / "nowhere")}, "name a finished run"),
        ({"set": unlabelled}, "give --teacher"),
        ({"teacher": teacher, "set": unlabelled}, "give --unlabelled-dir"),
        ({"teacher": teacher, "set": unlabelled, "method": "dann"}, "each example's domain"),
        ({"teacher": teacher, "set": "task=verification"}, "no use for"),
    ]:
        with pytest.raises(UserError, match=reason):
            plan_for(work, **options)
    add_unlabelled(work, seconds=3)
    with pytest.raises(UserError, match="targets=live"):
        run_stages(work, method="vanilla", teacher=teacher, set=unlabelled)
    make_tiny_corpus(work, labels=("low", "mid", "shrill"))
    with pytest.raises(UserError, match="has no class shrill"):
        plan_for(work, teacher=teacher)
