"""The networks as pyrfn trains them, against the same ones from stock layers."""

import shutil

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn
from torch.testing import assert_close

from benchmarks import plain
from pyrfn import RFN, build_backbone, compiled_kernels
from pyrfn.model.backbones.bcresnet import BroadcastBlock
from pyrfn.model.cpu import compiler, eager, native
from pyrfn.model.cpu.layers import HalvingPool, passes_for

pytestmark = pytest.mark.usefixtures("always_fused")
needs_compiler = pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")
either_way = pytest.mark.parametrize("in_c", [False, pytest.param(True, marks=needs_compiler)])


def twins(ours, theirs):
    """The same random weights in both, and no dropout."""
    for own, other in zip(ours.parameters(), theirs.parameters(), strict=True):
        own.data += 0.05 * torch.randn_like(own)
        other.data = own.data.clone().view(other.shape if other.dim() == 3 else own.shape)
    for module in [*ours.modules(), *theirs.modules()]:
        if isinstance(module, nn.Dropout | nn.Dropout2d):
            module.p = 0
    return ours, theirs


def outcome(network, x):
    """The output, every gradient, and the running statistics."""
    x = x.clone().requires_grad_()
    y = network(x)
    weights = torch.linspace(0, 20, y.numel(), dtype=torch.float64).cos().view(y.shape).to(y.dtype)
    return [y, *torch.autograd.grad(y, [x, *network.parameters()], weights), *network.buffers()]


@pytest.mark.parametrize("name", plain.NETWORKS)
def test_each_backbone_equals_the_plain_one_in_training_and_after(name):
    keywords = name == "cnn_trad_fpool3"
    shape = (40, 98) if keywords else (32, 45)
    ours = build_backbone(name, 5, "rfn", shape, sites="input" if keywords else "all")
    ours, theirs = twins(ours.double(), plain.NETWORKS[name](5).double())
    x = 3 * torch.randn(3, 1, *shape).double() - 5
    for training in (True, False):
        expected = outcome(theirs.train(training), x)
        assert_close(outcome(ours.train(training), x), expected, rtol=1e-6, atol=1e-8)


@pytest.mark.parametrize("name", plain.FOR_80_BINS)
def test_each_speaker_network_equals_the_plain_one(name):
    ours = build_backbone(name, 5, "rfn", (80, 20))
    ours, theirs = twins(ours.double(), plain.FOR_80_BINS[name](5).double())
    x = 3 * torch.randn(3, 1, 80, 20).double() - 5
    for training in (True, False):
        pairs = zip(
            outcome(ours.train(training), x), outcome(theirs.train(training), x), strict=True
        )
        for own, other in pairs:
            assert_close(own, other.view_as(own), rtol=1e-5, atol=1e-6)


@either_way
@given(
    batch=st.integers(2, 3),
    widens=st.booleans(),
    bands=st.sampled_from([1, 4, 5]),
    height=st.integers(1, 3),
    frames=st.integers(16, 50),
)
def test_the_fused_block_in_float32_at_any_size(in_c, batch, widens, bands, height, frames):
    torch.manual_seed(0)
    sizes = (3, 3 + widens, bands)
    ours, theirs = twins(BroadcastBlock(*sizes, dropout=0), plain.BroadcastBlock(*sizes))
    x = torch.randn(batch, 3, bands * height, frames) + 1
    with compiled_kernels(in_c):
        assert passes_for(x) is (native if in_c else eager)
        actual = outcome(ours, x)
    assert "Rectify" in actual[0].grad_fn.name()
    assert_close(
        actual, outcome(theirs.double(), x.double()), rtol=1e-3, atol=1e-3, check_dtype=False
    )


@either_way
@given(bins=st.integers(2, 7), frames=st.integers(16, 50))
def test_the_pool_equals_torchs_and_counts_a_tie_once(in_c, bins, frames):
    torch.manual_seed(0)
    x = torch.randn(2, 3, bins, frames).relu()
    with compiled_kernels(in_c):
        assert_close(outcome(HalvingPool(), x), outcome(nn.MaxPool2d(2), x), rtol=0, atol=0)


@needs_compiler
@given(
    shape=st.tuples(*[st.integers(1, 3)] * 3, st.integers(16, 50)), level=st.sampled_from([0, 100])
)
def test_rfn_in_c_equals_algorithm_1(shape, level):
    torch.manual_seed(0)
    x = torch.randn(shape) + level
    with compiled_kernels():
        actual = outcome(RFN(), x)
    assert actual[0].grad_fn.in_c
    assert_close(actual, outcome(plain.Rfn(), x.double()), rtol=1e-3, atol=1e-4, check_dtype=False)


@needs_compiler
def test_the_kernels_give_the_same_on_any_number_of_threads():
    x, before, results = torch.randn(4, 3, 8, 37), torch.get_num_threads(), []
    for threads in (1, 3):
        torch.set_num_threads(threads)
        results.append(
            [*native.moments(x, x[0, :, 0, :3], 4), native.frequency_sums(x, x[:, 0, :, 0])]
        )
    torch.set_num_threads(before)
    assert_close(*results, rtol=0, atol=0)


@either_way
def test_silence_stays_finite_and_nan_is_not_hidden(in_c):
    network, x = build_backbone("bcresnet1", 3, "rfn", (32, 20)), torch.full((2, 1, 32, 20), -13.8)
    with compiled_kernels(in_c):
        assert all(tensor.isfinite().all() for tensor in outcome(network, x))
        x[0, 0, 3, 3] = torch.nan
        assert network(x).isnan().all()


@pytest.mark.parametrize("name", plain.NETWORKS)
def test_each_part_in_bfloat16_stays_near_float64(name):
    """Each part is given its exact input, so that it cannot magnify the rounding of the last."""
    network, _ = twins(build_backbone(name, 5, "rfn", (40, 98)), plain.NETWORKS[name](5))
    parts = [network.sites[0], network.stem]
    for stage, site in zip(network.stages, network.sites[1:], strict=True):
        parts += [stage, site]
    ending = [network.pool, network.head]
    x = torch.randn(2, 1, 40, 98).double()
    for part in parts + (ending[::-1] if network.head_before_pool else ending):
        with torch.autocast("cpu", torch.bfloat16), compiled_kernels():
            mixed = part(x.float())
        x = part.double()(x)
        assert (mixed - x).norm() < 0.015 * x.norm()  # two steps of bfloat16, which has 8 bits


def test_a_hook_on_a_fused_layer_still_runs():
    block, seen = BroadcastBlock(4, 4, bands=2, dropout=0), []
    block.spectral.register_forward_hook(lambda *_: seen.append("conv"))
    block(torch.randn(2, 4, 8, 9))
    assert seen == ["conv"]


def test_without_a_compiler_there_is_a_warning_and_the_eager_path(monkeypatch):
    monkeypatch.setenv("CC", "no-such-compiler")
    monkeypatch.setattr(compiler, "library", compiler.library.__wrapped__)
    with compiled_kernels(), pytest.warns(UserWarning, match="slower.*no-such-compiler"):
        assert passes_for(torch.ones(1, 1, 2, 20)) is eager
