import pytest
import torch
from torch.nn import functional
from torch.testing import assert_close

from pyrfn import RFN, build_backbone
from pyrfn.model.backbones.bcresnet import BroadcastBlock
from pyrfn.model.layers.subspectral import SubSpectralNorm


@pytest.mark.parametrize(
    ("name", "method", "parameters"),
    [
        ("bcresnet1", "vanilla", 8055),
        ("bcresnet1", "rfn", 8055),
        ("bcresnet8", "rfn", 314_970),
        ("bcresnet8", "bin", 317_010),
        ("bcresnet8", "csd", 316_967),
        ("cpresnet", "rfn", 896_980),
        ("cpmobile", "rfn", 61_148),
    ],
)
def test_published_sizes(name, method, parameters):
    network = build_backbone(name, num_outputs=10, method=method, num_domains=6)
    assert sum(parameter.numel() for parameter in network.parameters()) == parameters


@pytest.mark.parametrize(
    ("name", "size", "parameters"),
    [
        ("fast_resnet34", 512, 1_437_078),
        ("resnet34", 256, 6_634_336),
        ("ecapa_tdnn", 192, 6_190_720),
    ],
)
def test_speaker_networks_have_their_published_sizes(name, size, parameters):
    network = build_backbone(name, num_outputs=size, method="rfn")
    assert sum(parameter.numel() for parameter in network.parameters()) == parameters


def test_only_rfn_lets_a_bands_level_reach_fast_resnet34():
    x, colouring = torch.randn(2, 1, 40, 50), 3 * torch.randn(40, 1)
    for method, blind in [("vanilla", True), ("rfn", False)]:
        network = build_backbone("fast_resnet34", num_outputs=8, method=method).eval()
        assert torch.allclose(network(x), network(x + colouring), rtol=1e-3, atol=1e-4) == blind


@pytest.mark.parametrize(
    ("name", "shapes"),
    [
        ("bcresnet1", [(1, 256, 330), (10, 128, 165), (15, 64, 82), (20, 32, 41), (25, 32, 41)]),
        ("cpresnet", [(1, 256, 330), (64, 15, 20), (128, 15, 20), (256, 15, 20)]),
    ],
)
def test_rfn_sits_at_the_input_and_after_every_stage(name, shapes):
    network, seen = build_backbone(name, 10, "rfn").eval(), []
    for layer in network.modules():
        if isinstance(layer, RFN):
            layer.register_forward_hook(lambda _, __, y: seen.append(y.shape[1:]))
    assert network(torch.randn(1, 1, 256, 330)).shape == (1, 10)
    assert seen == shapes


@pytest.mark.parametrize("in_channels", [4, 6])
def test_the_broadcast_block_follows_its_definition(in_channels):
    block = BroadcastBlock(in_channels, 4, bands=2, dropout=0).double()
    x = torch.randn(3, in_channels, 8, 9).double()

    def norm(x):
        return functional.batch_norm(x, None, None, training=True)

    def conv(x, layer, groups=1):
        return functional.conv2d(x, layer.weight, padding="same", groups=groups)

    entering = x if in_channels == 4 else norm(conv(x, block.transition.conv)).relu()
    a = torch.cat([norm(band) for band in conv(entering, block.spectral, 4).chunk(2, 2)], 2)
    b = functional.silu(norm(conv(a.mean(2, keepdim=True), block.temporal[0], 4)))
    expected = (a + conv(b, block.temporal[3]) + (x if in_channels == 4 else 0)).relu()
    assert_close(block(x.contiguous(memory_format=torch.channels_last)), expected)


def test_forty_bins_take_five_sub_bands():
    network = build_backbone("bcresnet1.5", 12, input_shape=(40, 98))
    assert {m.bands for m in network.modules() if isinstance(m, SubSpectralNorm)} == {1, 5}
    assert network(torch.randn(2, 1, 40, 98)).shape == (2, 12)


@pytest.mark.parametrize("name", ["bcresnet1", "cpresnet"])
def test_min_frames_is_the_true_minimum(name):
    network = build_backbone(name, 3, input_shape=(32, 50)).eval()
    assert network(torch.randn(1, 1, 32, network.min_frames)).isfinite().all()
    with pytest.raises(RuntimeError):
        network(torch.randn(1, 1, 32, network.min_frames - 1))


@pytest.mark.parametrize("bins", [31, 32, 40, 80])
def test_statistics_pooling_gives_each_bands_mean_and_deviation(bins):
    options = {"input_shape": (bins, 50), "backbone_options": {"pooling": "statistics"}}
    network = build_backbone("bcresnet1", 3, **options).eval()
    x = torch.randn(2, 1, bins, network.min_frames)
    last = list(network.site_outputs(x))[-1].flatten(1, 2)
    assert_close(network.embed(x), torch.cat([last.mean(2), last.std(2)], 1), atol=1e-3, rtol=0)
    assert last.shape[2] == 2
    assert network(x).shape == (2, 3)


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("bcresnet1", {"input_shape": (50, 100)}, "50 frequency bins"),
        ("bcresnet1", {"input_shape": (32, 3)}, "at least 7 frames"),
        ("cpresnet", {"input_shape": (13, 100)}, "at least 17"),
        ("bcresnet9999", {}, "width must lie"),
        ("cp_resnet", {}, "did you mean 'cpresnet'"),
        ("bcresnet1", {"backbone_options": {"drop_out": 0.2}}, "did you mean 'dropout'"),
        ("bcresnet1", {"backbone_options": {"dropout": 2}}, "dropout"),
        ("no_such_module:Net", {}, "PYTHONPATH"),
        ("json:JSONDecoder", {}, "subclass of pyrfn.Backbone"),
    ],
)
def test_impossible_networks_are_refused(name, options, message):
    with pytest.raises(ValueError, match=message):
        build_backbone(name, 10, **options)
