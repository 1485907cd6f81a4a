"""GroupDRO, DANN, CORAL, FilterAugment and SWAD, against their definitions written again here."""

import copy
import math
from itertools import combinations

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn.functional import cross_entropy
from torch.testing import assert_close

from pyrfn import build_backbone
from pyrfn.data.batches import Batch
from pyrfn.data.config import FeatureConfig
from pyrfn.data.frontend import Frontend
from pyrfn.model.backbones import BACKBONES
from pyrfn.model.layers.margin import MarginSoftmax
from pyrfn.model.methods.base import Layout, Site
from pyrfn.model.methods.registry import METHODS
from tests.model.methods.test_formulas import small_network


@pytest.fixture
def batch():
    return Batch(torch.randn(10, 1, 4, 5), torch.arange(10) % 3, torch.arange(10) // 3)


def attached(name, **settings):
    method, network = METHODS[name](**settings), small_network()
    method.attach(network, Layout([], 5, 3, 4, small_network))
    return method, network


def test_group_dro_is_exponentiated_gradient_ascent_on_the_weights(batch):
    method, network = attached("group_dro", step_size=0.5)
    weights = torch.ones(4)
    for _ in range(3):
        each = cross_entropy(network(batch.inputs), batch.labels, reduction="none")
        losses = torch.stack([each[batch.domains == one].mean() for one in range(4)])
        weights = weights * (0.5 * losses.detach()).exp()
        weights /= weights.sum()
        assert_close(method.loss(network, batch, cross_entropy), weights @ losses)


@pytest.mark.parametrize("angular", [False, True])
def test_group_dro_on_one_domain_is_the_margin_loss(batch, angular):
    method, network = attached("group_dro")
    margin = MarginSoftmax(3, 3, 30, 0.3, angular=angular)
    loss = method.loss(network, batch._replace(domains=0 * batch.domains), margin)
    assert_close(loss, margin(network(batch.inputs), batch.labels))


def test_dann_trains_the_adversary_and_turns_its_gradient_against_it(batch):
    method, network = attached("dann", weight=0.3)
    [adversary], ours = method.helpers(), list(network.stages.parameters())
    label = cross_entropy(network(batch.inputs), batch.labels)
    domain = cross_entropy(adversary(network.embed(batch.inputs)), batch.domains)
    wanted = torch.autograd.grad(label - 0.3 * domain, ours, retain_graph=True)
    wanted += torch.autograd.grad(domain, list(adversary.parameters()))
    loss = method.loss(network, batch, cross_entropy)
    assert_close(torch.autograd.grad(loss, [*ours, *adversary.parameters()]), wanted)


def test_coral_averages_over_the_pairs_of_domains_with_two_examples(batch):
    method, network = attached("coral", weight=1000)
    embeddings = network.embed(batch.inputs).detach().numpy()
    groups = [embeddings[batch.domains == one] for one in range(3)]  # the fourth has one example
    penalty = np.mean([
        np.mean((a.mean(0) - b.mean(0)) ** 2) + np.mean((np.cov(a.T) - np.cov(b.T)) ** 2)
        for a, b in combinations(groups, 2)
    ])  # fmt: skip
    label = cross_entropy(network(batch.inputs), batch.labels).item()
    loss = method.loss(network, batch, cross_entropy).item()
    assert loss - label == pytest.approx(1000 * penalty, rel=1e-3)


@pytest.mark.parametrize("name", ["bcresnet1", *BACKBONES])
def test_one_pass_gives_the_outputs_and_the_embedding(name):
    network, x = build_backbone(name, 3, input_shape=(40, 30)).eval(), torch.randn(2, 1, 40, 30)
    assert_close(network.outputs_and_embedding(x), (network(x), network.embed(x)))


def equaliser(features, **settings):
    method = METHODS["filter_augment"](**settings)
    method.front_end(features)
    return method.layer(Site(0, 1, features.num_bins, False))


@pytest.mark.parametrize("kind", ["logmel", "mfcc"])
@pytest.mark.parametrize("power", [1, 2])
def test_filter_augment_equals_filtering_the_mel_magnitudes(kind, power):
    config = FeatureConfig(kind=kind, power=power, num_bins=40, log_offset=1e-20)
    layer, plain, sound = equaliser(config), Frontend(config), torch.randn(1, 8000)
    torch.manual_seed(1)
    filtered = copy.deepcopy(plain)
    filtered.filters *= 10 ** (power * layer.gains(1) / 20)
    torch.manual_seed(1)
    assert_close(layer(plain(sound)), filtered(sound), atol=1e-4, rtol=1e-4)
    assert_close(layer.eval()(plain(sound)), plain(sound))


@pytest.mark.parametrize(
    ("shape", "counts", "narrowest"), [("step", {2, 3, 4}, 4), ("linear", {3, 4, 5}, 6)]
)
def test_filter_augments_bands(shape, counts, narrowest):
    layer, seen = equaliser(FeatureConfig(num_bins=40), shape=shape), set()
    for _ in range(40):
        gains = layer.gains(50)
        assert 5 < gains.abs().max() <= 6
        bends = gains.diff(n=1 + (shape == "linear")).abs().max(0).values > 1e-4
        edges = np.array([0, *(bends.nonzero().flatten() + 1), 40])
        assert np.diff(edges).min() >= narrowest
        seen.add(len(edges) - 1)
    assert seen == counts


def valley(losses, opening, closing, tolerance):
    """The epochs that Cha et al.'s Algorithm 2 averages."""
    start = None
    for at in range(len(losses)):
        first = losses[max(at - opening + 1, 0) : at + 1]
        if start is None:
            if len(first) == opening and first[0] == min(first):
                start, limit = at - opening + 1, tolerance * np.mean(first)
        elif at + 1 - closing >= start and min(losses[at + 1 - closing : at + 1]) > limit:
            return range(start, at + 1 - closing)
    return range(len(losses) - 1 if start is None else start, len(losses))


@given(st.lists(st.integers(1, 9), min_size=1, max_size=20), st.integers(1, 4), st.integers(1, 6))
def test_swad_averages_every_step_of_the_valley(losses, opening, closing):
    settings = {"opening_epochs": opening, "closing_epochs": closing, "tolerance": 1.31}
    method, network = attached("swad", earliest=0, **settings)
    method.fit(network, None)
    weights = torch.randn(len(losses), 2, 3)
    with torch.no_grad():
        for epoch, loss in enumerate(losses):
            for step in weights[epoch]:
                network.head.bias.copy_(step)
                method.after_step(network)
            method.after_validation(network, float(loss), (epoch + 1) / len(losses))
        method.finish(network)
    wanted = weights[list(valley(losses, opening, closing, 1.31))].mean((0, 1))
    assert_close(network.head.bias.detach(), wanted)


def test_swad_opens_no_valley_before_its_earliest_point():
    method, network = attached("swad")
    method.fit(network, None)
    with torch.no_grad():
        for epoch in range(10):
            network.head.bias.fill_(epoch)
            method.after_step(network)
            method.after_validation(network, 1 + math.log1p(epoch) / 100, (epoch + 1) / 10)
        method.finish(network)
    assert network.head.bias[0].item() == pytest.approx(np.mean(range(5, 10)))


@pytest.mark.parametrize("name", METHODS)
def test_a_search_space_holds_valid_values_and_the_default(name):
    method = METHODS[name]
    for key, values in method.search_space.items():
        assert getattr(method(), key) in [getattr(method(**{key: one}), key) for one in values]
