import json

import numpy as np
import pytest
import soundfile

from pyrfn import export
from pyrfn.data.datadir import DataDir
from tests.helpers import pyrfn

onnxruntime = pytest.importorskip("onnxruntime")
pytestmark = pytest.mark.slow


def test_the_stated_accuracy_is_that_of_the_written_file(beeps, tmp_path):
    done = pyrfn("export", beeps, path := tmp_path / "small.onnx", "--int8")
    session = onnxruntime.InferenceSession(path)
    about = json.loads(session.get_modelmeta().custom_metadata_map["pyrfn"])
    data = DataDir(beeps.parents[3] / "data/tiny/validation")
    clips = np.array([soundfile.read(one.source, dtype="float32")[0] for one in data.utterances])
    answers = np.take(about["labels"], session.run(None, {"waveforms": clips})[0].argmax(1))
    accuracy = 100 * np.mean(answers == [data.names_in("utt2label")[key] for key in data.ids])
    assert about["int8"]["int8"] == pytest.approx(accuracy) and accuracy > 95
    assert f"to {accuracy:.2f}%" in done.stdout and "30 clips of validation" in done.stdout
    assert path.stat().st_size < about["int8"]["float32_bytes"] < 166_000


def test_a_speaker_network_is_measured_by_its_eer(voices, tmp_path):
    made = export(voices, tmp_path / "small.onnx", int8=True)["int8"]
    assert made["metric"] == "eer" and 0 < made["int8"] == pytest.approx(made["float32"], abs=5)


def test_layers_that_bear_it_compute_in_int8():
    from onnx import TensorProto, helper, numpy_helper

    from pyrfn.use.onnx.quantise import outputs_of, quantise

    chance = np.random.default_rng(0)
    weights, clips = (chance.normal(size=(n, 300)).astype("f4") for n in (8, 50))
    node = helper.make_node("Gemm", ["waveforms", "w"], ["y"], "dense", transB=1)
    x, y = (
        helper.make_tensor_value_info(name, TensorProto.FLOAT, ["batch", size])
        for name, size in [("waveforms", 300), ("y", 8)]
    )
    graph = helper.make_graph([node], "one", [x], [y], [numpy_helper.from_array(weights, "w")])
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=9)
    small, expected = quantise(model, list(clips)), clips @ weights.T
    error = np.linalg.norm(outputs_of(small.graph, clips) - expected) / np.linalg.norm(expected)
    assert small.activations == 1 and 0 < error < 0.04


def test_without_its_audio_nothing_is_written(beeps, tmp_path):
    (tmp_path / "model.safetensors").write_bytes((beeps / "model.safetensors").read_bytes())
    assert "--train" in pyrfn("export", tmp_path, tmp_path / "a.onnx", "--int8", status=1).stderr
    assert not (tmp_path / "a.onnx").exists()
