import pytest
import torch
from torch.nn import functional
from torch.testing import assert_close

from pyrfn import RFN, build_backbone
from pyrfn.errors import UserError
from pyrfn.nn.backbones.cnn_trad import Dropout


def size(network):
    return sum(parameter.numel() for parameter in network.parameters())


def test_published_sizes():
    assert size(build_backbone("cnn_trad_fpool3", 12)) == 8_204_288
    # Sainath and Parada's 244k: 32 frames in, four classes out.
    options = {"backbone_options": {"variant": "original"}}
    assert size(build_backbone("cnn_trad_fpool3", 4, input_shape=(40, 32), **options)) == 244_484


@pytest.mark.filterwarnings("ignore:Using padding='same'")
def test_the_benchmark_network_written_with_stock_operations():
    network = build_backbone("cnn_trad_fpool3", 12).eval()
    w = dict(network.named_parameters())
    conv1, bias1, conv2, bias2, dense, bias3, gain, shift, head = w.values()
    assert (conv1.shape, conv2.shape) == ((64, 1, 8, 20), (64, 64, 4, 10))
    assert conv2.abs().max() <= 0.02
    x = torch.randn(2, 1, 40, 98)
    y = functional.max_pool2d(functional.conv2d(x, conv1, bias1, padding="same").relu(), 2)
    y = functional.conv2d(y, conv2, bias2, padding="same").relu().permute(0, 2, 3, 1).flatten(1)
    y = functional.leaky_relu(y @ dense.T + bias3, 0.2)
    expected = functional.layer_norm(y, (128,), gain, shift) @ head.T
    assert_close(network(x), expected, atol=1e-4, rtol=1e-4)  # which also shows dropout is off


def test_rfn_can_sit_at_the_input_alone():
    network = build_backbone("cnn_trad_fpool3", 12, "rfn", sites="input")
    assert [[type(layer) for layer in site] for site in network.sites] == [[RFN], [], []]


@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
def test_dropout_keeps_an_independent_half_and_doubles_it(layout):
    x = torch.ones(400, 3, 5, 7).contiguous(memory_format=layout)
    first, second = Dropout(0.5)(x), Dropout(0.5)(x)
    assert set(first.unique().tolist()) == {0, 2}
    assert first.mean().item() == pytest.approx(1, abs=0.02)
    assert (first * second).mean().item() == pytest.approx(1, abs=0.04)
    correlations = torch.corrcoef(first.flatten(1).T) - torch.eye(105)
    assert correlations.abs().max() < 0.25


@pytest.mark.parametrize(
    ("shape", "variant", "fault"),
    [((40, 28), "original", "too small"), ((256, 2000), "benchmark", "too large")],
)
def test_impossible_sizes_are_refused(shape, variant, fault):
    with pytest.raises(UserError, match=fault):
        build_backbone(
            "cnn_trad_fpool3", 2, input_shape=shape, backbone_options={"variant": variant}
        )
