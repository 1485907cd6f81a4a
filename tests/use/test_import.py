import json
import zlib
from pathlib import Path

import numpy as np
import pytest
import torch
from onnx import helper, numpy_helper, save

from pyrfn import Predictor, evaluate, export, import_model
from pyrfn.model.model import Model
from tests.helpers import pyrfn, run_stages, shell, tone, write_wav

# Narrow networks' tensors, and what WeSpeaker's own code gives for `wespeaker_folder` and `SOUND`.
WESPEAKER = json.loads(Path(__file__).with_name("wespeaker.json").read_text())
SOUND = (tone(220) + np.random.default_rng(0).normal(0, 0.1, 16000)).astype("f4")
WHOLE = "features.speech_only=false"
PITCHES = {"mid": 800, "low": 400, "high": 1600}  # as the corpus `tiny` has them


def random_tensor(key, shape):
    values = np.random.default_rng(zlib.crc32(key.encode())).uniform(-1, 1, shape)
    if len(shape) > 1:
        return torch.tensor(values * (3 / values[0].size) ** 0.5).float()
    return torch.tensor(values / 4 + key.endswith(("weight", "running_var"))).float()


def wespeaker_folder(folder, name, **more):
    weights = {key: random_tensor(key, shape) for key, shape in WESPEAKER[name]["shapes"].items()}
    folder.mkdir()
    torch.save(weights | {"projection.weight": torch.zeros(9, 8)} | more, folder / "avg_model.pt")
    (folder / "config.yaml").write_text(f"model: {name}\nmodel_args: {{feat_dim: 80}}\n")
    return folder


def spectrum(samples):
    return np.log1p(np.abs(np.fft.rfft(samples, 16000))[1:].reshape(20, -1).mean(1))


def pitch_logits(samples):
    return np.log1p(np.abs(np.fft.rfft(samples, 16000))[list(PITCHES.values())])


def onnx_mean(path, shape, outputs=("embs",)):
    """The mean of the squares along the second axis."""
    nodes = [helper.make_node("Mul", ["x", "x"], ["squares"])]
    nodes += [helper.make_node("ReduceMean", ["squares", "axes"], [name]) for name in outputs]
    graph = helper.make_graph(
        nodes, "mean", [helper.make_tensor_value_info("x", 1, shape)],
        [helper.make_tensor_value_info(name, 1, None) for name in outputs],
        [numpy_helper.from_array(np.array([1]), "axes")],
    )  # fmt: skip
    save(helper.make_model(graph, ir_version=9, opset_imports=[helper.make_opsetid("", 18)]), path)
    return path


@pytest.mark.parametrize("name", WESPEAKER)
def test_wespeakers_networks_give_its_own_embeddings(tmp_path, name):
    pyrfn("import", wespeaker_folder(tmp_path / "theirs", name), tmp_path / "run", "--set", WHOLE)
    found = Predictor(tmp_path / "run").embed((SOUND, 16000))
    assert found == pytest.approx(WESPEAKER[name]["embedding"], abs=1e-4)


def test_no_weight_is_dropped_and_no_code_is_loaded(tmp_path):
    for number, (more, message) in enumerate(
        [
            ({"seg_2.weight": torch.zeros(8, 8)}, "would leave out, such as seg_2.weight"),
            ({"seg_1.bias": torch.zeros(3)}, "do not fit its description"),
            ({"seg_1.bias": Path()}, "holds more than weights"),
        ]
    ):
        folder = wespeaker_folder(tmp_path / str(number), "ResNet34", **more)
        assert message in pyrfn("import", folder, tmp_path / "run", status=1).stderr
    assert not (tmp_path / "run").exists()


def test_an_imported_network_is_fine_tuned_with_rfn(voices, tmp_path):
    run = import_model(
        wespeaker_folder(tmp_path / "theirs", "ResNet34"), tmp_path / "run", set=WHOLE
    )
    (config := tmp_path / "c.yaml").write_text(
        "task: verification\naugment: {crop_seconds: 0.3}\n"
        "train: {epochs: 1, learning_rate: 1e-6, precision: float32}"
    )
    data = voices.parents[3] / "data/tiny/train"
    pyrfn("train", config, data, tmp_path / "tuned", "--init-from", run.path, "--method", "rfn")
    before, after = (Model.load(one) for one in (run.path, tmp_path / "tuned"))
    assert after.config.method == "rfn"
    assert 0 < (after.backbone.head.weight - before.backbone.head.weight).abs().max() < 1e-3


def test_an_onnx_file_gets_kaldis_filter_banks_less_their_mean(tmp_path):
    from torchaudio.compliance.kaldi import fbank

    model = onnx_mean(tmp_path / "m.onnx", [1, "frames", 40])
    run = import_model(model, tmp_path / "run", set=WHOLE)
    model.unlink()
    banks = fbank(32768 * torch.tensor(SOUND)[None], num_mel_bins=40, window_type="hamming")
    found = Predictor(run.path).embed((SOUND, 16000))
    assert found == pytest.approx(banks.var(0, correction=0).numpy(), abs=1e-3)


@pytest.mark.slow
def test_an_exported_classifier_comes_back_with_its_answers(beeps, tmp_path):
    export(beeps, tmp_path / "m.onnx")
    run = import_model(tmp_path / "m.onnx", tmp_path / "run")
    clip = next(beeps.parents[3].glob("test/*/*.wav"))
    ours, theirs = (Predictor(one).predict(clip).log_probabilities for one in (beeps, run.path))
    assert theirs == pytest.approx(ours, abs=1e-3)


def test_a_function_classifies_detects_and_teaches(work):
    run, name = work / "run", f"{__name__}:pitch_logits"
    words = ["import", name, run, "--labels", " ".join(PITCHES)]
    assert "--trust-code" in pyrfn(*words, status=1).stderr
    pyrfn(*words, "--trust-code")
    clip = write_wav(work / "a.wav", tone(400, 3))
    assert "--trust-code" in pyrfn("predict", run, clip, status=1).stderr
    assert "\tlow\t" in pyrfn("predict", run, clip, "--trust-code").stdout
    events = json.loads(pyrfn("detect", run, clip, "--json", "--trust-code").stdout)
    assert {event["label"] for event in events} == {"low"}
    assert evaluate(run, work / "data/tiny/test", trust_code=True)["overall"] == 100
    for refused in (["export", run, work / "m.onnx"], ["adapt", run, clip, work / "adapted"]):
        assert "closed model" in pyrfn(*refused, "--trust-code", status=1).stderr
    _, runs = run_stages(work, method="vanilla", teacher=str(run), trust_code=True)
    assert Model.load(runs[-1].path).config.distillation.teachers == [str(run)]


@pytest.mark.slow
def test_a_table_tests_an_imported_run_as_it_is(egs, tmp_path):
    run = import_model(onnx_mean(tmp_path / "m.onnx", ["n", "t", 40]), tmp_path / "mine", set=WHOLE)
    done = shell(egs / "sv/run.sh", "--backbone", run.path, "--method", "vanilla", cwd=tmp_path)
    [results] = egs.glob("sv/exp/*/mine_vanilla/seed0/results.json")
    assert 0 < json.loads(results.read_text())["overall"] < 50
    assert "mine" in done.stdout.split("Stage 5")[-1]


def test_what_cannot_be_imported_is_named(tmp_path):
    (broken := tmp_path / "broken.onnx").write_text("not a model")
    function = [f"{__name__}:spectrum", "--trust-code"]
    for (source, *options), message in [
        ([broken], "cannot open it"),
        ([tmp_path / "none.onnx"], "no such file"),
        ([tmp_path], "config.yaml and avg_model.pt"),
        ([onnx_mean(tmp_path / "a.onnx", [1, 1, 40, "t"])], "batch × frames × bins"),
        ([onnx_mean(tmp_path / "b.onnx", [1, "t", 40], "yz")], "has the outputs y, z"),
        ([*function, "--labels", "a b"], "has 20 outputs, and --labels names 2"),
        ([*function, "--task", "classification"], "needs --labels"),
        ([*function, "--set", "backbone=x"], "comes from the model"),
    ]:
        assert message in pyrfn("import", source, tmp_path / "run", *options, status=1).stderr
    assert not (tmp_path / "run").exists()
