"""Training, storing and using a run with a pretrained encoder."""

import json
import os
import shutil

import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from torch.testing import assert_close

from pyrfn import Predictor, adapt_run, build_backbone, export
from pyrfn.errors import UserError
from pyrfn.experiment import collect
from pyrfn.model import pretrained
from pyrfn.model.model import Model
from pyrfn.model.pretrained.cache import OutputCache
from pyrfn.model.pretrained.whisper import Convolutions
from pyrfn.model.tensor_files import load_tensors, save_tensors
from pyrfn.runs import Run
from tests.helpers import (
    ROOT,
    plan_for,
    pyrfn,
    run_stages,
    shell,
    tiny_encoder,
    trainer_for,
    write_files,
)
from tests.use.beeps import recorded

STILL = "augment.shift_seconds=0 train.optimiser=adamw train.precision=float32"


@pytest.fixture
def encoder(work):
    tiny_encoder(work / "encoder")
    return str(work / "encoder")


def weights_of(run):
    return {name: tensor.clone() for name, tensor in load_file(run.model).items()}


def test_a_frozen_encoder_keeps_its_weights_and_hears_each_clip_once(work, encoder, monkeypatch):
    trainer = trainer_for(work, backbone=encoder, method="vanilla", epochs="4", set=STILL)
    heard, forward = [], Convolutions.forward
    monkeypatch.setattr(Convolutions, "forward", lambda s, x: heard.append(len(x)) or forward(s, x))
    trainer.fit(cached := Run(work / "cached"))
    assert sum(heard) == 12

    weights, original = weights_of(cached), build_backbone(encoder, 3).state_dict()
    same = {name.split(".")[0] for name in original if torch.equal(weights[name], original[name])}
    assert same == {"stages"}
    assert all(torch.equal(weights[n], original[n]) for n in original if n.startswith("stages"))
    assert sum(json.loads(cached.history.read_text())["kept"]["layer_weights"]) == pytest.approx(1)

    monkeypatch.setattr(OutputCache, "__call__", lambda _, inputs, network: network(inputs))
    again = trainer_for(work, backbone=encoder, method="vanilla", epochs="4", set=STILL)
    again.fit(plain := Run(work / "plain"))
    assert_close(weights_of(plain), weights, atol=1e-4, rtol=1e-3)


def test_runs_share_the_outputs_of_one_encoder_and_of_no_other(work, encoder, monkeypatch):
    heard, compute = [], pretrained.Encoder._after_input
    monkeypatch.setattr(
        pretrained.Encoder, "_after_input", lambda s, x: heard.append(len(x)) or compute(s, x)
    )

    def clips_and_results(**options):
        heard.clear()
        _, [run] = run_stages(work, backbone=encoder, method="vanilla", set=STILL, **options)
        return sum(heard), json.loads(run.results.read_text())

    first, results = clips_and_results()
    assert first == 12 + 18
    assert clips_and_results(force=True) == (0, results) and results["macs"] > 100_000
    for file in work.glob("data/tiny/train/archives/encoder*/*"):
        file.write_bytes(file.read_bytes()[:100])
    assert clips_and_results(seeds="1")[0] == 12
    tiny_encoder(work / "encoder")
    assert clips_and_results()[0] == first


def test_fine_tuning_follows_the_head_and_interpolation_lies_between(work, encoder):
    def weights(more):
        settings = f"{STILL} fine_tune.learning_rate=0.01 {more}"
        return weights_of(run_stages(work, backbone=encoder, method="rfn", set=settings)[1][0])

    probe, tuned = weights(""), weights("fine_tune.epochs=2")
    between = weights("fine_tune.epochs=2 fine_tune.interpolation=0.25")
    assert not torch.equal(probe["stages.0.first.weight"], tuned["stages.0.first.weight"])
    for name in (name for name in probe if probe[name].is_floating_point()):
        assert_close(between[name], 0.75 * probe[name] + 0.25 * tuned[name])


def test_an_encoder_hears_audio_of_any_length_as_it_heard_its_examples(work, encoder):
    _, [run] = run_stages(work, backbone=encoder, method="vanilla", set="augment.crop_seconds=0.3")
    model = Model.load(run.path)
    one, other = torch.randn(2, 3, 1, 80, 31)
    assert_close(
        model.from_features(torch.cat([one, other], 3)),
        (model.backbone(one) + model.backbone(other)) / 2,
    )
    short = one[..., :20]
    assert_close(model.from_features(short), model.backbone(short.repeat(1, 1, 1, 2)[..., :31]))
    _, [borrowed] = run_stages(work, backbone=str(run.path), method="vanilla")
    assert_close(Model.load(borrowed.path).from_features(short), model.from_features(short))


def test_the_window_is_that_of_the_last_phase(work, encoder):
    tuning = "augment.crop_seconds=0.3 fine_tune.epochs=1 fine_tune.crop_seconds=0.4"
    assert trainer_for(work, backbone=encoder, method="vanilla", set=tuning).model.window == 41


def test_an_encoder_that_was_stored_without_windows_still_hears_whole_clips(work, encoder):
    _, [run] = run_stages(work, backbone=encoder, method="vanilla", set="augment.crop_seconds=0.3")
    weights, record = load_tensors(run.model, 1)
    del record["config"]["backbone_options"]["windows"]
    save_tensors(run.model, 1, weights, record)
    model, features = Model.load(run.path), torch.randn(2, 1, 80, 70)
    assert_close(model.from_features(features), model.backbone(features))


@pytest.mark.parametrize(
    ("family", "windows"), [("whisper", True), ("whisper", False), ("wav2vec2", True)]
)
@pytest.mark.slow
def test_a_run_stands_alone_and_exports(work, family, windows):
    import onnxruntime

    tiny_encoder(work / "encoder", family)
    options = {"method": "vanilla", "set": f"backbone_options.windows={windows}"}
    plan, [run] = run_stages(work, backbone=str(work / "encoder"), **options)
    assert run.path.parent.name == "encoder_vanilla"
    assert "revision: sha256-" in run.config.read_text()
    collect.report(plan)
    report = plan.report.with_suffix(".md").read_text()
    assert "encoder †" in report and "used outside data" in " ".join(report.split())
    shutil.rmtree(work / "encoder")

    first = json.loads(run.predictions.read_text().splitlines()[0])
    found = Predictor(run.path).predict(work / f"data/tiny/audio/{first['utterance']}.wav")
    assert found.log_probabilities == pytest.approx(first["log_probabilities"], abs=1e-4)
    made = export(run.path, work / "model.onnx")
    assert made["samples"] is None
    session = onnxruntime.InferenceSession(work / "model.onnx")
    for length in (100, 9001, *[made["max_samples"], 6 * 16000] * (family == "whisper")):
        x = np.random.default_rng(0).normal(0, 0.1, (2, length)).astype("f4")
        expected = Predictor(run.path).model(torch.from_numpy(x)).detach().numpy()
        np.testing.assert_allclose(session.run(None, {"waveforms": x})[0], expected, atol=1e-3)
    adapt_run(run.path, work / "data/tiny/test", work / "adapted", method="batch_norm")
    pyrfn("detect", run.path, work / f"data/tiny/audio/{first['utterance']}.wav")
    _, [later] = run_stages(work, init_from=str(run.path), epochs="1")
    assert json.loads(later.results.read_text())["outside_data"] == [str(work / "encoder")]


def test_new_weights_in_the_folder_are_a_new_experiment(work, encoder):
    _, [first] = run_stages(work, backbone=encoder, method="vanilla", epochs="1")
    tiny_encoder(work / "encoder")
    _, [second] = run_stages(work, backbone=encoder, method="vanilla", epochs="1")
    assert second.path.parent.name == f"{first.path.parent.name}_2"


def test_the_backbones_file_beats_the_corpus_and_yields_to_its_section_and_to_set(work, encoder):
    conf = work / "conf"
    (conf / "backbone_pretrained.yaml").write_text(
        "train: {epochs: 7, batch_size: 5, momentum: 0.5}"
    )
    with (conf / "tiny.yaml").open("a") as file:
        file.write("backbones: {pretrained: {train: {batch_size: 4}}}\n")
    plan = plan_for(
        work, backbone=f"bcresnet1 {encoder}", method="vanilla", set="train.momentum=0.7"
    )
    found = [(c.epochs, c.batch_size, c.momentum) for c in (row.config.train for row in plan.cells)]
    assert found == [(2, 6, 0.7), (7, 4, 0.7)]


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"method": "pcen"}, "logarithm"),
        ({"method": "bin"}, "no batch norm"),
        ({"set": "features.num_bins=40"}, "fixed by"),
        ({"set": "train.freeze=9"}, "has 3 stages"),
        ({"set": "fine_tune.interpolation=0.5"}, "fine_tune.epochs"),
        ({"set": "fine_tune.epochs=1", "method": "swad"}, "both choose the final weights"),
    ],
)
def test_what_has_no_meaning_is_refused_while_planning(work, encoder, options, reason):
    with pytest.raises(UserError, match=reason):
        plan_for(work, backbone=encoder, **options)


def test_a_recipe_installs_the_extra_that_it_lacks(work, encoder, monkeypatch):
    setup = write_files(work / "utils", **{"setup_env.sh": '#!/bin/sh\necho "$1" >"$0.asked"'})
    (setup / "setup_env.sh").chmod(0o755)
    monkeypatch.setattr(
        pretrained, "find_spec", lambda _: (setup / "setup_env.sh.asked").exists() or None
    )
    words = ["plan", "make", work / "conf", work, "tiny", "--backbone", encoder]
    monkeypatch.delenv("PYRFN_ROOT", raising=False)
    assert "[pretrained]" in pyrfn(*words, status=1).stderr
    monkeypatch.setenv("PYRFN_ROOT", str(work))
    pyrfn(*words)
    assert "pretrained" in (setup / "setup_env.sh.asked").read_text()


@pytest.mark.slow
def test_whisper_tiny_learns_real_digits_from_a_few_clips(real_data, tmp_path):
    """The one test that downloads a model."""
    for speaker, split in [("jackson", "train"), ("theo", "train"), ("lucas", "test")]:
        for path in (real_data / "corpora/fsdd/recordings").glob(f"[0-4]_{speaker}_[0-3].*"):
            (folder := tmp_path / "clips" / split / path.name[0]).mkdir(parents=True, exist_ok=True)
            shutil.copy(path, folder)
    options = ["--corpus", "folder", "--corpus-dir", "clips", "--epochs", "30"]
    options += ["--work-dir", ".", "--ngpu", "0", "--nj", "1"]
    done = shell(ROOT / "egs/kws/run.sh", *options, cwd=tmp_path)
    assert "whisper_tiny †" in done.stdout and "bcresnet1" in done.stdout
    run = Run(tmp_path / "exp/folder/whisper_tiny_vanilla/seed0")
    assert json.loads(run.results.read_text())["overall"] >= 80


@pytest.mark.slow
def test_with_no_network_own_words_go_without_the_encoder(tmp_path):
    recorded(tmp_path / "words", takes=5, gain=1)
    offline = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path / "empty")}
    options = ["--corpus", "folder", "--corpus-dir", "words", "--work-dir", ".", "--epochs", "1"]
    done = shell(ROOT / "egs/kws/run.sh", *options, cwd=tmp_path, env=offline)
    assert "whisper_tiny cannot be had" in done.stderr
    assert "bcresnet1" in done.stdout and "whisper" not in done.stdout
