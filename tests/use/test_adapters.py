"""Each way of adapting a classifier, against its formula."""

import copy

import pytest
import torch

from pyrfn.config import RunConfig
from pyrfn.errors import UserError
from pyrfn.model.model import Model
from pyrfn.use.adapters import batch_norm
from pyrfn.use.adapters.base import batch_norms, entropy, probabilities
from pyrfn.use.adapters.mixture import two_devices
from pyrfn.use.adapters.registry import ADAPTERS, parse_adapters
from pyrfn.use.adapters.self_training import surest
from pyrfn.use.adapters.statistics import BandStatistics

FEATURES = {"num_bins": 32, "window_ms": 32, "hop_ms": 20, "fft_size": 512}


def model_of(kind="logmel", **settings):
    config = RunConfig(features=FEATURES | {"kind": kind}, **settings)
    return Model(config, ["a", "b", "c"], ["A", "B"], 21).eval()


def noise(model, gain=1.0):
    return model.frontend(gain * torch.randn(24, 6400, generator=torch.Generator().manual_seed(1)))


@pytest.mark.parametrize("backbone", ["bcresnet1", "fast_resnet34"])
def test_without_a_prior_batch_norm_gives_what_training_mode_gives(monkeypatch, backbone):
    monkeypatch.setattr(batch_norm, "PRIOR", 0)
    examples = noise(model := model_of(backbone=backbone))
    literal = copy.deepcopy(model)
    for norm in batch_norms(literal):
        norm.train()
    batch_norm.reestimate(model, examples)
    torch.testing.assert_close(
        model.backbone(examples), literal.backbone(examples), atol=1e-4, rtol=1e-3
    )


@pytest.mark.parametrize("values_at_once", [2**19, 1])
def test_the_prior_counts_as_sixteen_examples(monkeypatch, values_at_once):
    monkeypatch.setattr("pyrfn.use.adapters.base.VALUES_AT_ONCE", values_at_once)
    model, examples = model_of(), torch.randn(144, 1, 32, 21) + torch.randn(144, 1, 1, 1) + 3
    batch_norm.reestimate(model, examples)
    maps, norm = model.backbone.stem.conv(examples), model.backbone.stem.norm
    torch.testing.assert_close(norm.running_mean, 0.9 * maps.mean((0, 2, 3)))
    torch.testing.assert_close(norm.running_var, 0.1 + 0.9 * maps.var((0, 2, 3), correction=0))


def test_bands_undoes_any_shift_and_scale_of_each_band():
    old = noise(model := model_of())
    new, expected = old * (0.5 + torch.rand(32, 1)) + torch.randn(32, 1), model.backbone(old)
    ADAPTERS["bands"].apply(model, new, lambda: BandStatistics.of(model, old))
    torch.testing.assert_close(model.backbone.site(0)(new), old, atol=1e-3, rtol=0)
    torch.testing.assert_close(model.backbone(new), expected, atol=1e-4, rtol=0)


@pytest.mark.parametrize("kind", ["logmel", "mfcc", "mel"])
def test_spectrum_undoes_a_gain_and_leaves_silence_alone(tmp_path, kind):
    model = model_of(kind)
    old, new, silence = noise(model), noise(model, 0.1), noise(model, 0)
    said = ADAPTERS["spectrum"].apply(model, new, lambda: BandStatistics.of(model, old))
    assert "+20.0 to +20.0 dB" in said
    model.save(tmp_path / "model.safetensors")
    correct = Model.load(tmp_path).backbone.site(0)
    torch.testing.assert_close(correct(new), old, atol=1e-2, rtol=1e-3)
    torch.testing.assert_close(correct(silence), silence, atol=2e-2, rtol=0)


def test_tent_changes_only_batch_norm_and_lowers_the_entropy():
    examples = noise(model := model_of())
    plain = copy.deepcopy(model)
    batch_norm.reestimate(plain, examples)
    ADAPTERS["tent"].apply(model, examples, None)
    of_norms = {one for norm in batch_norms(model) for one in norm.parameters()}
    for own, old in zip(model.parameters(), plain.parameters(), strict=True):
        assert own in of_norms or own.equal(old)
    before, after = (entropy(probabilities(one, examples)).mean() for one in (plain, model))
    assert after < before
    assert not any(module.training for module in model.modules())


def test_self_training_draws_each_classs_surest_equally_often():
    first = torch.tensor([0.9, 0.8, 0.7, 0.6, 0.3, 0.4])
    labels, weights = surest(torch.stack([first, 1 - first], 1), 0.5)
    assert labels.tolist() == [0, 0, 0, 0, 1, 1]
    assert weights.tolist() == [0.5, 0.5, 0, 0, 1, 0]


def test_two_devices_are_told_from_two_classes():
    model, second = model_of(), torch.arange(80) % 2 == 1
    plain = torch.randn(80, 1, 32, 21)
    coloured = plain + second[:, None, None, None] * torch.randn(32, 1)
    alike, by_group = torch.full((80, 2), 0.5), torch.stack([second, ~second], 1).float()
    found = two_devices(model, coloured, alike)
    assert found.equal(second) or found.equal(~second)
    assert two_devices(model, plain, alike) is None
    assert two_devices(model, coloured, by_group) is None


@pytest.mark.parametrize(
    ("settings", "text", "reason"),
    [
        ({"backbone": "cnn_trad_fpool3"}, "batch_norm", "has no batch norm"),
        ({"backbone": "cnn_trad_fpool3"}, "tent", "has no batch norm"),
        ({"method": "ifn"}, "bands", "ifn normalises each band"),
        ({"method": "cmvn"}, "spectrum", "cmvn normalises each band"),
        ({"input_norm": "mean"}, "spectrum", "subtracts each band's mean"),
        ({"method": "pcen"}, "bands", "negative"),
        ({}, "bands+spectrum", "choose one"),
        ({}, "batchnorm", "did you mean 'batch_norm'"),
    ],
)
def test_a_pairing_that_can_do_nothing_is_refused(settings, text, reason):
    with pytest.raises(UserError, match=reason):
        parse_adapters(text, model_of(**settings))
