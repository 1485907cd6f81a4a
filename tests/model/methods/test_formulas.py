"""Each method against its definition, written again here."""

import numpy as np
import pytest
import torch
from scipy.signal import lfilter
from torch import nn
from torch.distributions import Beta
from torch.nn.functional import cross_entropy
from torch.testing import assert_close

from pyrfn import build_backbone
from pyrfn.data.archives import read_archive
from pyrfn.data.batches import Batch
from pyrfn.model.backbones.base import Backbone, GlobalMean
from pyrfn.model.layers.batch_instance import BatchInstanceNorm
from pyrfn.model.methods.base import Layout, Site
from pyrfn.model.methods.registry import METHODS
from pyrfn.model.model import Model
from tests.formulas import algorithm_1, ifn, ln, normalise
from tests.helpers import first_batch, run_stages, trainer_for, write_wav


@pytest.fixture
def x():
    return torch.randn(4, 6, 8, 10) * torch.rand(4, 6, 8, 1) + torch.randn(4, 6, 8, 1)


@pytest.fixture
def batch():
    return Batch(torch.randn(6, 1, 4, 5), torch.arange(6) % 3, torch.arange(6) % 2)


def layer(name, stage=1, **settings):
    return METHODS[name](**settings).layer(Site(stage, channels=6, bins=8, is_last=False))


def small_network(outputs=3):
    stage = nn.Sequential(nn.Conv2d(1, 5, 3, padding=1), nn.Tanh())
    return Backbone(nn.Identity(), [stage], GlobalMean(), nn.Linear(5, outputs))


def attached(name, **settings):
    method, network = METHODS[name](**settings), small_network()
    method.attach(network, Layout([], 5, 3, 2, small_network))
    return method, network


def group_norm(x):
    return torch.cat([ln(group) for group in x.chunk(3, 1)], 1)


@pytest.mark.parametrize(
    ("name", "settings", "formula"),
    [
        ("rfn", {}, algorithm_1),
        ("rfn", {"relaxation": 0.2}, lambda x: algorithm_1(x, 0.2)),
        ("rfn", {"relaxation": 0.2, "learnable": True}, lambda x: algorithm_1(x, 0.2)),
        ("rfn", {"towards": "bn"}, lambda x: (normalise(x, (0, 2, 3)) + ifn(x)) / 2),
        ("rfn", {"towards": "gn"}, lambda x: (group_norm(x) + ifn(x)) / 2),
        ("rfn", {"towards": "identity", "relaxation": 0.2}, lambda x: 0.2 * x + 0.8 * ifn(x)),
        ("ifn", {}, ifn),
        ("ln", {}, ln),
        ("relaxed_in", {"relaxation": 0.2}, lambda x: 0.2 * ln(x) + 0.8 * normalise(x, (2, 3))),
        ("resnorm", {}, lambda x: 0.1 * x + ifn(x)),
    ],
)
def test_instance_norms(x, name, settings, formula):
    assert_close(layer(name, **settings)(x), formula(x))


def test_a_learnable_relaxation_moves_at_every_site(work):
    _, [run] = run_stages(work, method="rfn", set="methods.rfn.learnable=true")
    logits = [site[0].logit.item() for site in Model.load(run.path).backbone.sites]
    assert len(logits) == 5
    assert all(logit != 0 for logit in logits)


@pytest.mark.parametrize(("name", "axis"), [("global_norm", None), ("global_freqnorm", 0)])
def test_global_statistics_come_from_the_training_domains_and_are_saved(work, name, axis):
    _, [run] = run_stages(work, method=name, set="data.train_domains=[B]")
    archive = read_archive(f"scp:{work}/data/tiny/train/feats.scp")
    frames = np.concatenate([matrix for key, matrix in archive if key.endswith("B")])
    expected = (frames - frames.mean(axis)) / np.sqrt(frames.var(axis) + 1e-5)
    actual = Model.load(run.path).backbone.site(0)(torch.from_numpy(frames.T)[None, None])
    assert_close(actual[0, 0].T, torch.from_numpy(expected), atol=1e-4, rtol=1e-4)


def test_global_statistics_are_those_after_pcen(work):
    trainer = trainer_for(work, method="global_freqnorm+pcen")
    outputs = torch.cat([trainer.model.backbone.site(0)(f) for f in trainer.data.whole_features()])
    assert_close(outputs.mean((0, 1, 3)), torch.zeros(32), atol=1e-4, rtol=0)


def test_pcen():
    energies = torch.rand(2, 1, 8, 50) ** 8
    scaled = energies.double().numpy() * 2.0**62
    smooth, _ = lfilter([0.025], [1, -0.975], scaled, zi=0.975 * scaled[..., :1])
    expected = (scaled / (1e-6 + smooth) ** 0.98 + 2) ** 0.5 - 2**0.5
    assert_close(layer("pcen", stage=0)(energies), torch.from_numpy(expected).float())


def test_mixup(batch):
    method, network = attached("mixup")
    torch.manual_seed(1)
    actual = method.loss(network, batch, cross_entropy)
    torch.manual_seed(1)
    share, order = Beta(1.0, 1.0).sample(), torch.randperm(6)
    targets = torch.eye(3)[batch.labels]
    mixed_inputs, mixed_targets = (share * v + (1 - share) * v[order] for v in (batch[0], targets))
    assert_close(actual, cross_entropy(network(mixed_inputs), mixed_targets))


@pytest.mark.parametrize(("name", "over"), [("mixstyle", (2, 3)), ("freq_mixstyle", (1, 3))])
def test_mixstyle(x, name, over):
    x.requires_grad_()
    torch.manual_seed(1)
    actual = layer(name, probability=1, alpha=2, stages=[1])(x)
    torch.manual_seed(1)
    _, share, order = torch.rand(()), Beta(2.0, 2.0).sample((4, 1, 1, 1)), torch.randperm(4)
    mean = x.mean(over, keepdim=True).detach()
    std = (x.var(over, keepdim=True) + 1e-6).sqrt().detach()
    expected = (x - mean) / std * (share * std + (1 - share) * std[order])
    expected = expected + share * mean + (1 - share) * mean[order]
    assert_close(actual, expected)
    assert_close(*(torch.autograd.grad(y.square().sum(), x) for y in (actual, expected)))


def test_mixstyle_fires_half_the_time_and_only_in_training(x):
    mixer = layer("mixstyle")
    assert 170 < sum(mixer(x) is x for _ in range(400)) < 230
    assert all(mixer.eval()(x) is x for _ in range(20))


@pytest.mark.parametrize(
    ("name", "settings", "used"),
    [
        ("mixstyle", {}, [0, 1, 1, 0, 0]),
        ("freq_mixstyle", {}, [1, 0, 0, 0, 0]),
        ("cmvn", {}, [1, 0, 0, 0, 0]),
        ("mixstyle", {"stages": None}, [0, 1, 1, 1, 0]),
        ("freq_mixstyle", {"stages": None}, [1, 1, 1, 1, 1]),
    ],
)
def test_own_sites(name, settings, used):
    assert [
        len(site)
        for site in build_backbone("bcresnet1", 10, name, method_settings={name: settings}).sites
    ] == used


@pytest.mark.parametrize(("per_frequency", "over"), [(False, (2, 3)), (True, (1, 3))])
def test_bin(x, per_frequency, over):
    norm = BatchInstanceNorm(nn.BatchNorm2d(6), per_frequency)
    assert norm.gate.eq(1).all()
    tables = norm.gate, norm.batch_norm.weight, norm.batch_norm.bias
    gate, scale, shift = (nn.init.uniform_(table).view(6, 1, 1) for table in tables)
    mixture = gate * normalise(x, (0, 2, 3)) + (1 - gate) * normalise(x, over)
    assert_close(norm(x), scale * mixture + shift)


@pytest.mark.parametrize("name", ["bin", "bifn"])
def test_gates_learn_ten_times_as_fast_without_decay_and_are_clipped(work, name):
    trainer = trainer_for(work, method=name, set="train.weight_decay=0.5")
    trainer.step(first_batch(trainer), rate=0.1)
    norms = [m for m in trainer.model.modules() if isinstance(m, BatchInstanceNorm)]
    gates, grads = torch.cat([m.gate for m in norms]), torch.cat([m.gate.grad for m in norms])
    assert (grads < 0).any()
    assert (grads > 0).any()
    assert_close(gates, (1 - 10 * 0.1 * grads).clamp(0, 1))
    assert {norm.per_frequency for norm in norms} == {name == "bifn"}


def test_csd(batch):
    method, network = attached("csd")
    head = network.head
    nn.init.normal_(head.domain_logits)
    z, (common, other) = network.embed(batch.inputs), head.weight
    specific = torch.stack([
        (head.common_logit.sigmoid() * common + head.domain_logits[d].sigmoid() * other) @ z[n]
        for n, d in enumerate(batch.domains)
    ])  # fmt: skip
    vectors = [torch.stack([common[c], other[c]]) for c in range(3)]
    orthogonality = torch.stack([(v @ v.T - torch.eye(2)) ** 2 for v in vectors]).mean()
    fits = cross_entropy(specific, batch.labels), cross_entropy(z @ common.T, batch.labels)
    assert_close(method.loss(network, batch, cross_entropy), sum(fits) / 2 + orthogonality)
    assert_close(network(batch.inputs), z @ common.T)


@pytest.mark.parametrize("symmetric", [True, False])
def test_crossgrad(batch, symmetric):
    method, network = attached(
        "crossgrad", step_size=500, alpha=0.3, clip=5e-4, symmetric=symmetric
    )
    [domain_network] = method.helpers()

    def j_label(x):
        return cross_entropy(network(x), batch.labels)

    def j_domain(x):
        return cross_entropy(domain_network(x), batch.domains)

    x = batch.inputs
    gradients = [torch.func.grad(j)(x).detach() for j in (j_domain, j_label)]
    assert 0 < (gradients[0].abs() > 5e-4).float().mean() < 1
    x_d, x_l = (x + 500 * gradient.clamp(-5e-4, 5e-4) for gradient in gradients)
    expected = j_label(x) + j_domain(x) + 0.3 * j_label(x_d)
    if symmetric:
        expected = 0.7 * (j_label(x) + j_domain(x)) + 0.3 * (j_label(x_d) + j_domain(x_l))
    actual, weights = method.loss(network, batch, cross_entropy), [*network.parameters()]
    weights += domain_network.parameters()
    assert_close(actual, expected)
    assert_close(torch.autograd.grad(actual, weights), torch.autograd.grad(expected, weights))


def test_dir_convolves_a_share_of_the_chosen_domains(work):
    response = np.random.default_rng(0).uniform(-0.5, 0.5, 40)
    write_wav(work / "data/tiny/response.wav", response, subtype="FLOAT")
    [method] = trainer_for(work, method="dir", set="methods.dir.domains=[A]").methods
    waveforms, domains = torch.randn(1000, 100), torch.arange(1000) % 2
    heard = method.augment(waveforms, domains)
    changed = (heard != waveforms).any(1)
    assert not changed[domains == 1].any()
    assert 0.34 < changed[domains == 0].float().mean() < 0.46
    expected = lfilter(response / np.linalg.norm(response), 1, waveforms[changed])
    assert_close(heard[changed], torch.from_numpy(expected).float())
