import shutil

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close

from pyrfn import RFN
from pyrfn.model.layers.rfn import rfn
from tests.formulas import algorithm_1

LAYOUTS = {
    "contiguous": lambda x: x,
    "channels_last": lambda x: x.contiguous(memory_format=torch.channels_last),
    "transposed": lambda x: x.transpose(2, 3).contiguous().transpose(2, 3),
}
DEVICES = [
    "cpu",
    pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")),
]


def coloured(*shape):
    """Each frequency has its own level and spread, as in a spectrogram."""
    bins = (1, 1, shape[2], 1)
    return (torch.randn(shape) * (0.5 + torch.rand(bins)) + 3 * torch.randn(bins) - 5).double()


def with_gradient(function, x, grad):
    x = x.detach().requires_grad_()
    y = function(x)
    return y, torch.autograd.grad(y, x, grad.to(y))[0]


@given(
    shape=st.tuples(*[st.integers(1, 6)] * 4),
    relaxation=st.floats(0, 1),
    eps=st.sampled_from([1e-5, 0.1]),
    layout=st.sampled_from(list(LAYOUTS)),
)
def test_output_and_gradient_equal_algorithm_1(shape, relaxation, eps, layout):
    x, grad = LAYOUTS[layout](coloured(*shape)), torch.randn(shape)
    expected = with_gradient(lambda x: algorithm_1(x, relaxation, eps), x, grad)
    assert_close(with_gradient(RFN(relaxation, eps), x, grad), expected)


@pytest.mark.parametrize("lengths", [None, torch.tensor([5, 2])])
def test_gradcheck_including_the_relaxation(lengths):
    inputs = coloured(2, 3, 4, 5).requires_grad_(), torch.tensor(0.3).double().requires_grad_()
    assert torch.autograd.gradcheck(lambda x, share: rfn(x, share, lengths=lengths), inputs)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16, torch.float32])
def test_low_precision_errs_by_rounding_alone(dtype, device):
    x = (300 + 100 * coloured(2, 3, 8, 400)).to(device, dtype)  # squares overflow float16
    grad = (100 * torch.randn(x.shape)).to(device, dtype)
    actual, exact = with_gradient(RFN(), x, grad), with_gradient(algorithm_1, x.double(), grad)
    assert_close(actual, tuple(value.to(dtype) for value in exact))


def test_a_large_offset_does_not_cancel_the_variance():
    x = 1000 + 0.1 * torch.randn(2, 1, 4, 300)
    assert_close(RFN()(x), algorithm_1(x.double()).float(), atol=5e-3, rtol=0)


def test_autocast_changes_nothing():
    x = coloured(2, 3, 4, 5).float()
    with torch.autocast("cpu", torch.bfloat16):
        assert_close(RFN()(x), algorithm_1(x))


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float16])
@pytest.mark.parametrize("level", [0.0, -13.8])
def test_silence_gives_zeros_and_a_finite_gradient(dtype, level):
    x = torch.full((2, 1, 8, 30), level, dtype=dtype)
    y, grad = with_gradient(RFN(), x, torch.randn(x.shape))
    assert y.abs().max() < 2e-3
    assert grad.isfinite().all()


@pytest.mark.parametrize("filler", [0.0, 1e4, torch.nan])
def test_padding_changes_nothing(filler):
    lengths, x, grad = [100, 10, 1, 0], coloured(4, 2, 6, 100), torch.randn(4, 2, 6, 100)
    for index, length in enumerate(lengths):
        x[index, ..., length:] = filler
    batched = with_gradient(lambda x: RFN()(x, torch.tensor(lengths)), x, grad)
    for index, length in enumerate(lengths):
        own = (slice(index, index + 1), ..., slice(length))
        alone = with_gradient(algorithm_1, x[own], grad[own])
        assert_close(tuple(value[own] for value in batched), alone)
        assert not any(value[index, ..., length:].any() for value in batched)


def test_the_output_may_be_changed_in_place():
    x, grad = LAYOUTS["channels_last"](coloured(2, 3, 4, 5)), torch.randn(2, 3, 4, 5)
    expected = with_gradient(lambda x: algorithm_1(x).relu(), x, grad)
    assert_close(with_gradient(lambda x: RFN()(x).relu_(), x, grad), expected)


def test_only_the_input_and_small_tables_are_saved():
    x, saved = coloured(4, 8, 16, 50).requires_grad_(), []
    with torch.autograd.graph.saved_tensors_hooks(lambda t: saved.append(t.numel()), lambda t: t):
        RFN()(x)
    assert x.numel() <= sum(saved) < 1.01 * x.numel()


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize(
    ("backend", "lengths"), [("inductor", None), ("aot_eager", torch.tensor([7, 3]))]
)
@pytest.mark.slow
def test_compiles_as_one_graph(backend, lengths):
    if backend == "inductor" and not shutil.which("g++"):
        pytest.skip("torch.compile needs a C++ compiler")
    compiled = torch.compile(RFN(0.3), fullgraph=True, backend=backend, dynamic=True)
    for frames in (7, 12):
        x, grad = coloured(2, 3, 4, frames).float(), torch.randn(2, 3, 4, frames)
        expected = with_gradient(lambda x: RFN(0.3)(x, lengths), x, grad)
        assert_close(with_gradient(lambda x: compiled(x, lengths), x, grad), expected)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: RFN(1.5), "between 0 and 1"),
        (lambda: RFN(eps=0), "positive"),
        (lambda: RFN()(torch.zeros(2, 4, 5)), "batch, channels, frequency, time"),
        (lambda: RFN()(torch.zeros(2, 1, 4, 5), torch.tensor([5])), "2 whole numbers"),
        (lambda: RFN()(torch.zeros(1, 1, 4, 5), torch.tensor([0.5])), "whole numbers"),
        (lambda: RFN()(torch.zeros(1, 1, 4, 5), torch.tensor([6])), "5 frames"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
