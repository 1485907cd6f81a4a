"""Predicting with a run, exporting it, and starting another from it."""

import json
import shutil

import numpy as np
import pytest
import soundfile
import torch

from pyrfn import Predictor
from pyrfn.config import RunConfig
from pyrfn.data.corrections import BandGain
from pyrfn.data.tables import read_table
from pyrfn.errors import UserError
from pyrfn.model.backbones import BACKBONES
from pyrfn.model.model import Model
from pyrfn.use.onnx import graph as exporting
from tests.helpers import ROOT, make_tiny_corpus, plan_for, pyrfn, run_stages, tone, write_wav


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    work = tmp_path_factory.mktemp("trained")
    make_tiny_corpus(work)
    return work, run_stages(work, method="rfn", set="runtime.tensorboard=true")[1][0]


def test_predictions_equal_the_evaluation_from_a_moved_run(trained, tmp_path):
    work, run = trained
    (moved := tmp_path / "moved").mkdir()
    shutil.copy(run.model, moved)
    expected = [json.loads(line) for line in run.predictions.read_text().splitlines()]
    scp = work / "data/tiny/test/wav.scp"
    first = next(iter(read_table(scp).values()))
    *listed, alone = json.loads(pyrfn("predict", moved, scp, first, "--json").stdout)
    for ours, theirs in zip([*listed, alone], [*expected, expected[0]], strict=True):
        assert ours["label"] == theirs["predicted"]
        assert ours["log_probabilities"] == pytest.approx(theirs["log_probabilities"], abs=1e-5)
    assert Predictor(moved).predict(soundfile.read(first)).probability == pytest.approx(
        alone["probability"]
    )


def test_a_long_recording_is_the_mean_of_its_windows(trained, tmp_path):
    predictor, samples = Predictor(trained[1].path), np.r_[tone(400, 60), tone(1600, 60)]
    found = predictor.predict(write_wav(tmp_path / "long.wav", samples, subtype="FLOAT"))
    with torch.no_grad():
        logits = predictor.model(torch.tensor(samples).float().view(2, -1)).mean(0)
    assert list(found.log_probabilities.values()) == pytest.approx(
        logits.log_softmax(0).tolist(), abs=0.02
    )


def test_wrong_uses_are_named(trained):
    predictor = Predictor(trained[1].path)
    with pytest.raises(UserError, match="is trained for classification; use predict"):
        predictor.verify("a.wav", "b.wav")
    with pytest.raises(UserError, match="give finite floats"):
        predictor.predict((np.zeros(100, np.int16), 16000))


def test_tensorboard_has_each_epochs_loss(trained):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    events = EventAccumulator(str(trained[1].path / "tensorboard")).Reload().Scalars("loss")
    history = json.loads(trained[1].history.read_text())["epochs"]
    assert [event.value for event in events] == pytest.approx([epoch["loss"] for epoch in history])


@pytest.mark.parametrize("labels", [("low", "mid", "high"), ("a", "b", "c"), ("a", "b")])
def test_fine_tuning_keeps_the_weights_and_only_a_head_that_fits(trained, tmp_path, labels):
    make_tiny_corpus(tmp_path, labels)
    (tmp_path / "conf/tiny.yaml").write_text("train: {epochs: 1, learning_rate: 1e-20}")
    _, [run] = run_stages(tmp_path, init_from=str(trained[1].path))
    old, new = (Model.load(one.path) for one in (trained[1], run))
    assert new.config.method == "rfn" and new.frontend.config == old.frontend.config
    assert torch.equal(new.backbone.stem.norm.weight, old.backbone.stem.norm.weight)
    assert torch.equal(new.backbone.head.bias, old.backbone.head.bias) == ("low" in labels)


def test_another_start_is_another_experiment_and_another_network_is_refused(trained):
    work, run = trained
    assert run_stages(work, init_from=str(run.path))[1][0].path != run.path
    with pytest.raises(UserError, match="do not fit this network"):
        plan_for(work, init_from=str(run.path), backbone="bcresnet2")


def untrained(backbone, **features):
    features |= {"num_bins": 40, "window_ms": 25, "hop_ms": 10, "fft_size": 512}
    task = "verification" if backbone == "fast_resnet34" else "classification"
    options = {"width": 8} if backbone == "cpresnet" else {}
    config = RunConfig(
        task=task, backbone=backbone, backbone_options=options, method="rfn", features=features
    )
    model = Model(config, ["a", "b", "c"], ["all"], 51)
    with torch.no_grad():  # a head that starts at zero would agree with anything
        for parameter in model.backbone.head.parameters():
            parameter.normal_(0, 0.1)
        model(torch.randn(4, 8000))
    return model.eval()


@pytest.mark.parametrize(
    "backbone", ["bcresnet1", *(name for name in BACKBONES if "bcresnet" not in name)]
)
@pytest.mark.slow
def test_onnx_runtime_matches_at_other_batches_and_odd_lengths(backbone, tmp_path):
    onnxruntime = pytest.importorskip("onnxruntime")
    model = untrained(backbone)
    made = exporting.export(model, tmp_path / "model.onnx")
    assert (made["samples"] == 8000) if backbone == "cnn_trad_fpool3" else (made["samples"] is None)
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    assert session.get_inputs()[0].shape == ["batch", made["samples"] or "samples"]
    for batch, length in [(5, 20_011), (1, 333)]:
        x = 0.1 * torch.randn(batch, made["samples"] or length)
        [found] = session.run(None, {"waveforms": x.numpy()})
        np.testing.assert_allclose(found, model(x).detach(), atol=1e-4)
    assert str(ROOT).encode() not in (tmp_path / "model.onnx").read_bytes()


@pytest.mark.parametrize("kind", ["logmel", "mfcc"])
@pytest.mark.parametrize("adapted", [False, True])
@pytest.mark.slow
def test_an_export_keeps_a_tiny_offset_and_so_bears_digital_silence(kind, adapted, tmp_path):
    onnxruntime = pytest.importorskip("onnxruntime")
    model = untrained("cnn_trad_fpool3", kind=kind, log_offset=1e-12)
    if adapted:
        model.correct_with(BandGain(model.frontend.config))
    exporting.export(model, tmp_path / "model.onnx")
    x = torch.cat([torch.zeros(1, 3000), 0.1 * torch.randn(1, 5000)], 1)
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    [found] = session.run(None, {"waveforms": x.numpy()})
    np.testing.assert_allclose(found, model(x).detach(), atol=1e-4, equal_nan=False)


def test_an_export_that_disagrees_is_not_written(tmp_path, monkeypatch):
    model = untrained("cnn_trad_fpool3")
    monkeypatch.setattr(
        Model, "forward", lambda self, x: self.from_features(self.frontend(x)) + 0.01
    )
    with pytest.raises(UserError, match="differs from PyTorch"):
        exporting.export(model, tmp_path / "model.onnx")
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
def test_kaldis_filter_banks_are_exported_too(work):
    settings = "features={kind: fbank, centre: false, window: hamming}"
    _, [run] = run_stages(work, method="rfn", set=settings)
    assert exporting.export(Model.load(run.path), work / "model.onnx")["difference"] < 1e-4


@pytest.mark.parametrize(
    ("backbone", "kind"), [("bcresnet1", "logmel"), ("cnn_trad_fpool3", "mfcc")]
)
@pytest.mark.slow
def test_an_exported_rfn_agrees_on_digital_silence(backbone, kind, tmp_path):
    onnxruntime = pytest.importorskip("onnxruntime")
    exporting.export(model := untrained(backbone, kind=kind), tmp_path / "model.onnx")
    x = torch.zeros(1, 8000)
    [found] = onnxruntime.InferenceSession(tmp_path / "model.onnx").run(
        None, {"waveforms": x.numpy()}
    )
    with torch.no_grad():
        np.testing.assert_allclose(found, model(x), atol=1e-3)
