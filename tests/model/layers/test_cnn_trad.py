import copy
import shutil

import pytest
import torch
from torch.nn import functional
from torch.testing import assert_close

from benchmarks import plain
from pyrfn import RFN, build_backbone, compiled_kernels
from pyrfn.errors import UserError
from pyrfn.model.backbones.cnn_trad import Dropout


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
    assert conv2.abs().max() <= 0.02 and 0.075 < head.abs().max() <= 0.076
    x = torch.randn(2, 1, 40, 98)
    y = functional.max_pool2d(functional.conv2d(x, conv1, bias1, padding="same").relu(), 2)
    y = functional.conv2d(y, conv2, bias2, padding="same").relu().permute(0, 2, 3, 1).flatten(1)
    y = functional.leaky_relu(y @ dense.T + bias3, 0.2)
    expected = functional.layer_norm(y, (128,), gain, shift, 1e-3) @ head.T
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


needs_compiler = pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")


def stirred(shape=(40, 98), method="vanilla", **options):
    network = build_backbone("cnn_trad_fpool3", 12, method, shape, **{"sites": "input"} | options)
    for parameter in network.parameters():
        parameter.data += 0.003 * torch.randn_like(parameter)
    return network


def without_close_calls(network, x):
    """Whether each clip has no ReLU or pool that rounding could decide either way.

    One such choice moves the gradients by far more than rounding does, in stock layers too.
    """
    exact, maps = copy.deepcopy(network).double(), []
    for layer in (exact.stages[0][2], exact.stages[0], exact.stages[1][3]):
        layer.register_forward_hook(lambda _, __, output: maps.append(output.detach().clone()))
    outcome(exact, x.double())
    first, kept, second = maps
    windows = functional.unfold(kept.flatten(0, 1)[:, None], 2, stride=2)
    best, runner_up = windows.topk(2, dim=1).values.unbind(1)
    leads = torch.where(best > 0, best - runner_up, torch.inf).view(len(x), -1)
    margins = [leads / first.std(), *(one.abs().flatten(1) / one.std() for one in (first, second))]
    return torch.cat(margins, 1).amin(1) > 1.5e-6


def outcome(network, x, in_c=False, counted=None):
    """The output and every gradient, with the same dropout each time."""
    torch.manual_seed(1)
    x = x.clone().requires_grad_()
    with compiled_kernels(in_c):
        y = network(x)
    weights = torch.arange(y.numel()).view_as(y).to(y.dtype).cos()
    if counted is not None:
        assert counted.any()
        weights *= counted[:, None]
    return [y, *torch.autograd.grad(y, [x, *network.parameters()], weights)]


def uses_kernels(network, x):
    with compiled_kernels():
        steps = [network(x).grad_fn]
    for step in steps:
        steps += [earlier for earlier, _ in step.next_functions if earlier]
    return any("Trunk" in step.name() for step in steps)


def assert_within(actual, expected, share):
    for ours, theirs in zip(actual, expected, strict=True):
        assert (ours - theirs).abs().max() <= share * theirs.abs().max()


@needs_compiler
def test_the_kernels_equal_the_plain_network_in_float64():
    ours, theirs = stirred(method="rfn", backbone_options={"dropout": 0}), plain.cnn_trad_fpool3(12)
    for own, other in zip(ours.parameters(), theirs.parameters(), strict=True):
        other.data = own.data.clone()
    x = 3 * torch.randn(6, 1, 40, 98) - 5
    assert uses_kernels(ours, x)
    counted = without_close_calls(ours, x)
    expected = outcome(theirs.double().eval(), x.double(), counted=counted)
    assert_within(outcome(ours, x, True, counted), expected, 1e-5)


@needs_compiler
@pytest.mark.parametrize(
    ("shape", "clips"),
    [
        ((40, 98), 11),
        pytest.param((13, 67), 1, marks=pytest.mark.slow),
        pytest.param((2, 5), 135, marks=pytest.mark.slow),  # more clips than a kernel's share
    ],
)
def test_the_kernels_equal_the_stock_layers_under_the_same_dropout(shape, clips):
    network, x = stirred(shape), torch.randn(clips, 1, *shape)
    assert uses_kernels(network, x)
    counted = without_close_calls(network, x)
    expected = outcome(copy.deepcopy(network).double(), x.double(), counted=counted)
    assert_within(outcome(network, x, True, counted), expected, 1e-5)


@needs_compiler
def test_the_kernels_ignore_the_threads_and_keep_a_nan():
    network, x, before = stirred(), torch.randn(4, 1, 40, 98), torch.get_num_threads()
    alone = outcome(network, x, in_c=True)
    torch.set_num_threads(3)
    shared = outcome(network, x, in_c=True)
    torch.set_num_threads(before)
    assert_within(shared, alone, 1e-6)
    x[1, 0, 5, 5] = torch.nan
    assert outcome(network, x, in_c=True)[0].isnan().any(1).tolist() == [False, True, False, False]


@needs_compiler
def test_stock_layers_run_where_the_kernels_would_skip_something():
    x, hooked, swapped = torch.randn(2, 1, 40, 98), stirred(), stirred()
    hooked.stages[0].register_forward_hook(lambda *_: None)
    swapped.stages[1][4] = torch.nn.GELU()
    others = [stirred(method="rfn", sites="all"), stirred(backbone_options={"dropout": 0.3})]
    assert not any(uses_kernels(one, x) for one in [hooked, swapped, stirred().eval(), *others])


@needs_compiler
def test_a_gradient_taken_within_mixed_precision_is_that_of_float32():
    network, x = stirred(backbone_options={"dropout": 0}), torch.randn(3, 1, 40, 98)
    x.requires_grad_()
    with compiled_kernels():
        loss = network.embed(x).square().sum()
    [outside] = torch.autograd.grad(loss, x, retain_graph=True)
    with torch.autocast("cpu", torch.bfloat16):
        [inside] = torch.autograd.grad(loss, x)
    assert_close(inside, outside)
