import pytest
import torch
from torch import nn
from torch.testing import assert_close

from pyrfn.model.layers.subspectral import SubSpectralNorm


@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
@pytest.mark.parametrize("bands", [1, 4])
def test_equals_one_stock_batch_norm_for_each_band(bands, layout):
    norm = SubSpectralNorm(3, bands).double()
    nn.init.normal_(norm.weight)
    nn.init.normal_(norm.bias)
    stock = [nn.BatchNorm2d(3).double() for _ in range(bands)]
    for band, one in enumerate(stock):
        one.weight.data = norm.weight.data[band::bands].clone()
        one.bias.data = norm.bias.data[band::bands].clone()

    for training in (True, True, False):
        x = (torch.randn(5, 3, 8, 7).double() + 2).to(memory_format=layout).requires_grad_()
        grad = torch.randn_like(x)
        parts = [
            one.train(training)(part) for one, part in zip(stock, x.chunk(bands, 2), strict=True)
        ]
        actual, expected = norm.train(training)(x), torch.cat(parts, 2)
        assert_close(actual, expected)
        ours = torch.autograd.grad(actual, [x, norm.weight, norm.bias], grad)
        theirs = torch.autograd.grad(expected, [x, stock[-1].weight, stock[-1].bias], grad)
        assert_close((ours[0], *(g[bands - 1 :: bands] for g in ours[1:])), theirs)
        assert_close(norm.running_mean[::bands], stock[0].running_mean)
        assert_close(norm.running_var[::bands], stock[0].running_var)
