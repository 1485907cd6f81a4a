"""The residual networks' kernels in C, against stock layers in float64."""

import copy
import shutil

import pytest
import torch
from hypothesis import assume, given
from hypothesis import strategies as st
from torch import nn
from torch.testing import assert_close

from benchmarks import plain
from pyrfn import build_backbone, compiled_kernels
from pyrfn.errors import UserError
from pyrfn.model.backbones import cpresnet, fast_resnet34
from pyrfn.model.cpu import compiler
from pyrfn.model.cpu.chain import Chain
from pyrfn.model.layers.batch_instance import BatchInstanceNorm
from tests.model.layers.test_fast_paths import outcome, twins

pytestmark = [
    pytest.mark.usefixtures("always_fused"),
    pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler"),
]
CHANNELS = st.sampled_from([16, 32, 48])


def assert_near(actual, expected, tolerance=1e-4):
    """Each tensor, relative to its largest value."""
    for own, other in zip(actual, expected, strict=True):
        bound = tolerance * max(other.abs().max().item(), 0.1)
        assert_close(own, other, rtol=0, atol=bound, check_dtype=False)


def kernels_behind(y):
    """How many convolutions, and how many norms, were computed in C."""
    seen, waiting = set(), [y.grad_fn]
    while waiting:
        if (node := waiting.pop()) is not None and node not in seen:
            seen.add(node)
            waiting += [earlier for earlier, _ in node.next_functions]
    names = [node.name() for node in seen]
    return names.count("ConvolveBackward"), names.count("_NormaliseBackward")


def in_c(network, x):
    with compiled_kernels():
        return outcome(network, x)


def shaken_block():
    return twins(fast_resnet34.ExcitedBlock(16, 16, 1), plain.ExcitedBlock(16, 16, 1))[0]


class NearestToZero(torch.overrides.TorchFunctionMode):
    """Of what enters a ReLU. Rounding may put that on the other side, where the slope differs."""

    value = 1.0

    def __torch_function__(self, function, _, arguments=(), options=None):
        if function is nn.functional.relu:
            self.value = min(self.value, arguments[0].abs().min().item())
        return function(*arguments, **options or {})


@given(CHANNELS, CHANNELS, st.integers(1, 4), st.integers(1, 16), st.integers(2, 27))
def test_the_convolution_at_any_size(inputs, outputs, batch, bins, frames):
    torch.manual_seed(0)
    conv = nn.Conv2d(inputs, outputs, 3, padding=1, bias=False)
    x = torch.randn(batch, inputs, bins, frames) + 1
    actual = in_c(Chain(conv), x)
    assert kernels_behind(actual[0]) == (1, 0)
    assert_near(actual, outcome(conv.double(), x.double()))


@given(st.booleans(), st.booleans(), st.sampled_from([0, 30]), CHANNELS, st.integers(1, 20))
def test_the_norm_with_either_relu_and_far_from_zero(before, after, level, channels, frames):
    torch.manual_seed(0)
    layers = [*[nn.ReLU()] * before, nn.BatchNorm2d(channels), *[nn.ReLU()] * after]
    ours, theirs = twins(Chain(*layers), nn.Sequential(*copy.deepcopy(layers)))
    x = torch.randn(3, channels, 4, frames) + level
    with NearestToZero() as nearest:
        expected = outcome(theirs.double(), x.double())
    assume(nearest.value > 2e-5)
    actual = in_c(ours, x)
    assert kernels_behind(actual[0]) == (0, 1)
    assert_near(actual, expected)


@pytest.mark.parametrize(
    ("own", "stock", "options", "kernels"),
    [
        (cpresnet.CpBlock, plain.CpBlock, (16, 16, 3, 3), (2, 2)),
        (cpresnet.CpBlock, plain.CpBlock, (16, 32, 3, 1), (1, 3)),
        (cpresnet.CpBlock, plain.CpBlock, (16, 24, 3, 3), (0, 0)),  # not a multiple of 16
        (fast_resnet34.ExcitedBlock, plain.ExcitedBlock, (16, 16, 1), (2, 2)),
        (fast_resnet34.ExcitedBlock, plain.ExcitedBlock, (16, 32, 2), (1, 3)),
    ],
)
@given(bins=st.integers(3, 7), frames=st.integers(3, 12))
def test_each_block(own, stock, options, kernels, bins, frames):
    torch.manual_seed(0)
    ours, theirs = twins(own(*options), stock(*options))
    x = torch.randn(2, 16, bins, frames)
    with NearestToZero() as nearest:
        expected = outcome(theirs.double(), x.double())
    assume(nearest.value > 5e-5)
    actual = in_c(ours, x)
    assert kernels_behind(actual[0]) == kernels
    assert_near(actual, expected)


@pytest.mark.parametrize(("name", "kernels"), [("cpresnet", (6, 27)), ("fast_resnet34", (30, 36))])
def test_a_whole_network(name, kernels):
    ours, theirs = twins(build_backbone(name, 5, "rfn", (40, 45)), plain.NETWORKS[name](5))
    x = 3 * torch.randn(3, 1, 40, 45) - 5
    with compiled_kernels():
        y = ours(x)
    assert kernels_behind(y) == kernels
    assert_near([y, *ours.buffers()], [theirs.double()(x.double()), *theirs.buffers()])


def half_open(norm):
    gated = BatchInstanceNorm(norm, per_frequency=False)
    for parameter in gated.parameters():
        parameter.data.uniform_()
    return gated


@pytest.mark.parametrize(
    ("place", "layer", "kernels"),
    [
        (1, lambda: nn.Tanh(), (2, 2)),
        (2, lambda: half_open(nn.BatchNorm2d(16)), (2, 2)),
        (4, lambda: half_open(nn.BatchNorm2d(16)), (2, 2)),
        (2, lambda: half_open(nn.BatchNorm2d(16, affine=False)), (2, 1)),
        (2, lambda: nn.BatchNorm2d(16, affine=False), (2, 1)),
        (2, lambda: nn.BatchNorm2d(16, momentum=None), (2, 1)),
        (2, lambda: nn.BatchNorm2d(16, track_running_stats=False), (2, 1)),
        (3, lambda: nn.Conv2d(16, 16, 3, padding=2, dilation=2, bias=False), (1, 2)),
        (3, lambda: nn.Conv2d(16, 16, 3, padding=1, bias=False, padding_mode="reflect"), (1, 2)),
        (3, lambda: nn.Conv2d(16, 16, 3, padding=1, bias=False, groups=2), (1, 2)),
        (3, lambda: nn.Conv2d(16, 16, 3, padding=1), (1, 2)),
        (4, lambda: BatchInstanceNorm(nn.BatchNorm2d(16), per_frequency=True), (2, 1)),
        (4, lambda: nn.BatchNorm2d(16).eval(), (2, 1)),
    ],
)
def test_a_swapped_layer_is_called_and_its_neighbours_stay_fast(place, layer, kernels):
    block, x = shaken_block(), torch.randn(2, 16, 4, 6)
    block.residual[place] = layer()
    expected = outcome(copy.deepcopy(block).double(), x.double())
    actual = in_c(block, x)
    assert kernels_behind(actual[0]) == kernels
    assert_near(actual, expected, 1e-3)  # a bias before a norm has only rounding as its gradient


@pytest.mark.parametrize("name", ["residual", *(f"residual.{n}" for n in range(5)), "excitation"])
def test_a_hook_still_changes_its_layers_output(name):
    block, x = shaken_block(), torch.randn(2, 16, 4, 6)
    block.get_submodule(name).register_forward_hook(lambda _, __, y: y.sin())
    expected = outcome(copy.deepcopy(block).double(), x.double())
    assert_near(in_c(block, x), expected)


def test_evaluation_autocast_and_export_keep_to_stock_layers():
    block, x = shaken_block(), torch.randn(2, 16, 4, 6)
    with compiled_kernels():
        with torch.autocast("cpu", torch.bfloat16):
            assert kernels_behind(block(x)) == (0, 0)
        assert kernels_behind(torch.export.export(block, (x,)).module()(x)) == (0, 0)
        assert kernels_behind(block.eval()(x)) == (0, 0)


def test_without_a_compiler_there_is_a_warning_and_the_stock_layers(monkeypatch):
    monkeypatch.setenv("CC", "no-such-compiler")
    monkeypatch.setattr(compiler, "library", compiler.library.__wrapped__)
    with pytest.warns(UserWarning, match="slower"):
        assert kernels_behind(in_c(shaken_block(), torch.randn(2, 16, 4, 6))[0]) == (0, 0)


def test_any_number_of_threads_gives_the_same():
    network = Chain(nn.Conv2d(16, 32, 3, padding=1, bias=False), nn.BatchNorm2d(32), nn.ReLU())
    x, before, results = torch.randn(3, 16, 12, 31), torch.get_num_threads(), []
    for threads in (1, 3):
        torch.set_num_threads(threads)
        results.append(in_c(copy.deepcopy(network), x))
    torch.set_num_threads(before)
    assert_close(*results, rtol=0, atol=0)


def test_silence_stays_finite_and_nan_is_not_hidden():
    block, x = shaken_block(), torch.zeros(2, 16, 4, 6)
    assert all(tensor.isfinite().all() for tensor in in_c(block, x))
    x[0, 0, 1, 1] = torch.nan
    assert in_c(block, x)[0].isnan().all()


def test_a_second_derivative_is_refused():
    x = torch.randn(2, 16, 4, 6, requires_grad=True)
    with compiled_kernels(), pytest.raises(UserError, match="compiled_kernels=false"):
        torch.autograd.grad(shaken_block()(x).sum(), x, create_graph=True)
