"""The encoders against their library's own forward pass, and their files."""

import json
import os
import shutil

import numpy as np
import pytest
import torch
from torch.testing import assert_close

from pyrfn import RFN, build_backbone
from pyrfn.data.config import FeatureConfig
from pyrfn.data.frontend import Frontend
from pyrfn.errors import UserError
from tests.helpers import PYRFN, shell, tiny_encoder, tone


def last_stage(network, x):
    return list(network.eval().site_outputs(x))[-1].transpose(1, 2)


def test_whispers_input_is_that_of_its_library(tmp_path):
    from transformers import WhisperFeatureExtractor

    tiny_encoder(tmp_path)
    network = build_backbone(str(tmp_path), 3)
    samples = np.r_[np.zeros(800), tone() + np.random.default_rng(0).normal(0, 1e-3, 16000)]
    theirs = WhisperFeatureExtractor()(samples, sampling_rate=16000, return_tensors="pt")
    frontend = Frontend(FeatureConfig(**network.architecture.feature_settings))
    ours = network.stem(network.sites[0](frontend(torch.tensor(samples).float()[None])))
    assert_close(ours, theirs["input_features"][..., :106], atol=2e-3, rtol=0)


def test_whisper_equals_its_library_at_full_length_and_takes_any_shorter(tmp_path):
    encoder, network = tiny_encoder(tmp_path).model.encoder, build_backbone(str(tmp_path), 3)
    x = torch.randn(2, 1, 80, 600)
    expected = encoder((x[:, 0] / np.log(10) + 4) / 4).last_hidden_state
    assert_close(last_stage(network, x), expected, atol=1e-4, rtol=1e-4)
    assert last_stage(network, x[..., :31]).shape == (2, 16, 16)
    with pytest.raises(UserError, match="at most 6 s"):
        build_backbone(str(tmp_path), 3, input_shape=(80, 601))


@pytest.mark.parametrize("family", ["wav2vec2", "hubert", "wavlm"])
@pytest.mark.parametrize("large", [False, True])
def test_the_wav2vec2_family_equals_its_library(tmp_path, family, large):
    layout = {"do_stable_layer_norm": True, "feat_extract_norm": "layer", "conv_bias": True}
    model = tiny_encoder(tmp_path, family, **(layout if large else {}))
    x = torch.randn(2, 5000) + 0.3
    standard = (x - x.mean(1, keepdim=True)) / x.std(1, correction=0, keepdim=True)
    expected = model.base_model(standard).last_hidden_state
    found = last_stage(build_backbone(str(tmp_path), 3), x[:, None, None])
    assert_close(found, expected, atol=1e-4, rtol=1e-4)


def test_weights_in_shards_and_under_weight_norms_older_names(tmp_path):
    from safetensors.torch import load_file, save_file

    model, x = tiny_encoder(tmp_path / "new", "wav2vec2"), torch.randn(1, 1, 1, 2000)
    model.save_pretrained(tmp_path / "shards", max_shard_size="8KB")
    shutil.copytree(tmp_path / "new", tmp_path / "old")
    older = {
        key.replace("parametrizations.weight.original0", "weight_g").replace(
            "parametrizations.weight.original1", "weight_v"
        ): value
        for key, value in load_file(tmp_path / "new/model.safetensors").items()
    }
    save_file(older, tmp_path / "old/model.safetensors")
    assert any("weight_g" in key for key in older)
    new, *others = (build_backbone(str(tmp_path / n), 3) for n in ("new", "shards", "old"))
    for other in others:
        assert_close(last_stage(other, x), last_stage(new, x))


def test_rfn_goes_only_where_there_is_a_frequency_axis(tmp_path):
    tiny_encoder(tmp_path / "whisper"), tiny_encoder(tmp_path / "wav", "wav2vec2")
    network = build_backbone(str(tmp_path / "whisper"), 3, "rfn")
    assert [any(isinstance(m, RFN) for m in site) for site in network.sites] == [True, *[False] * 3]
    for method in ("rfn", "cmvn", "freq_mixstyle", "filter_augment", "global_freqnorm"):
        with pytest.raises(UserError, match=f"cannot use {method} .* frequency axis"):
            build_backbone(str(tmp_path / "wav"), 3, method)


def edit_config(folder, **changes):
    path = folder / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def test_code_that_a_model_names_is_never_run(tmp_path):
    tiny_encoder(tmp_path, "wav2vec2")
    (tmp_path / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    edit_config(tmp_path, auto_map={"AutoModel": "own.Model"}, _attn_implementation="own/kernel")
    assert build_backbone(str(tmp_path), 3).eval()(torch.randn(1, 1, 1, 2000)).shape == (1, 3)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda f: (f / "model.safetensors").rename(f / "pytorch_model.bin"), "is a pickle"),
        (lambda f: os.truncate(f / "model.safetensors", 5000), "cut short"),
        (lambda f: (f / "config.json").write_text("<html>"), "not a JSON object"),
        (lambda f: (f / "config.json").unlink(), "has no config.json"),
        (lambda f: edit_config(f, model_type="bert"), "type 'bert'"),
        (lambda f: edit_config(f, encoder_layers=3), "lack layers.2"),
        (lambda f: edit_config(f, encoder_ffn_dim=8), "does not fit"),
        (lambda f: edit_config(f, d_model=10**9), "d_model"),
        (shutil.rmtree, "no such folder"),
    ],
)
def test_a_faulty_folder_is_refused_with_the_cause(tmp_path, damage, message):
    tiny_encoder(folder := tmp_path / "model")
    damage(folder)
    with pytest.raises(UserError, match=message):
        build_backbone(str(folder), 3)


@pytest.mark.slow
def test_with_no_network_the_error_says_how_to_bring_the_files(work):
    offline = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(work / "empty")}
    words = ["train", "--backbone", "whisper_tiny", "conf/tiny.yaml", "data/tiny/train", "run"]
    error = shell(*PYRFN, *words, cwd=work, env=offline, status=1).stderr
    assert "hf download openai/whisper-tiny --local-dir" in error and error.count("\n") == 1


def test_an_adapter_in_each_layer_is_used(tmp_path):
    layout = {"do_stable_layer_norm": True, "feat_extract_norm": "layer", "adapter_attn_dim": 4}
    model, x = tiny_encoder(tmp_path, "wav2vec2", **layout), torch.randn(2, 5000)
    standard = (x - x.mean(1, keepdim=True)) / x.std(1, correction=0, keepdim=True)
    found = last_stage(build_backbone(str(tmp_path), 3), x[:, None, None])
    assert_close(found, model.base_model(standard).last_hidden_state, atol=1e-4, rtol=1e-4)


def test_weights_that_would_be_left_out_are_refused(tmp_path):
    tiny_encoder(tmp_path, "wav2vec2", add_adapter=True)
    with pytest.raises(UserError, match=r"leave out, such as wav2vec2\.adapter"):
        build_backbone(str(tmp_path), 3)


def test_the_front_end_of_a_saved_processor_is_read(tmp_path):
    import transformers

    tiny_encoder(tmp_path, "wav2vec2")
    (tmp_path / "vocab.json").write_text(json.dumps({"<pad>": 0, "<unk>": 1, "|": 2}))
    front_end = transformers.Wav2Vec2FeatureExtractor(sampling_rate=8000, do_normalize=False)
    tokenizer = transformers.Wav2Vec2CTCTokenizer(tmp_path / "vocab.json")
    transformers.Wav2Vec2Processor(front_end, tokenizer).save_pretrained(tmp_path)
    found = build_backbone(str(tmp_path), 3).architecture
    assert (found.sampling_rate, found.do_normalize) == (8000, False)
