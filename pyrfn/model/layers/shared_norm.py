"""Statistics over a batch that is split between processes."""

from typing import Any

import torch
from torch import Tensor, nn

from pyrfn.model.layers.subspectral import SubSpectralNorm

# Exact types: a user's subclass may do more than normalise.
REPLACEABLE = (nn.BatchNorm1d, nn.BatchNorm2d, SubSpectralNorm)


def share_batch_norms(network: nn.Module) -> None:
    """Make every batch norm see the whole batch. The state dict stays as it was."""
    for name, module in list(network.named_modules()):
        if isinstance(module, REPLACEABLE) and type(module) in REPLACEABLE:
            network.set_submodule(name, SharedBatchNorm(module))


def whole_batch(values: Tensor, share: float) -> Tensor:
    """Every process's rows, given this one's, which are that share of them."""
    if share == 1:
        return values
    whole = values.new_zeros(round(len(values) / share), *values.shape[1:])
    whole[torch.distributed.get_rank() :: torch.distributed.get_world_size()] = values
    return _SumOverProcesses.apply(whole)


class SharedBatchNorm(nn.BatchNorm1d):
    """torch's SyncBatchNorm knows neither the CPU nor sub-bands."""

    def __init__(self, norm: nn.BatchNorm1d | nn.BatchNorm2d) -> None:
        super().__init__(
            norm.num_features, norm.eps, norm.momentum, norm.affine, norm.track_running_stats
        )
        for name, tensor in [*norm.named_parameters(), *norm.named_buffers()]:
            setattr(self, name, tensor)
        self.train(norm.training)

    def forward(self, x: Tensor) -> Tensor:
        rows = x.reshape(len(x), self.num_features, -1)  # a sub-band becomes a channel
        if not self.training:
            return super().forward(rows).reshape(x.shape)
        rows = rows.to(torch.promote_types(x.dtype, torch.float32))
        variance, mean = (part.double() for part in torch.var_mean(rows, (0, 2), correction=0))
        moments = torch.stack([torch.ones_like(mean), mean, variance + mean.square()])
        count, total, squares = _SumOverProcesses.apply(moments * (x.numel() // len(mean)))
        mean = total / count
        variance = squares / count - mean.square()
        self._track(mean.detach(), (variance * count / (count - 1)).detach())

        scale = (variance + self.eps).rsqrt().to(rows.dtype)
        y = (rows - mean.to(rows.dtype)[:, None]) * scale[:, None]
        if self.affine:
            y = torch.addcmul(self.bias[:, None], y, self.weight[:, None])
        return y.reshape(x.shape).to(x.dtype)

    def _track(self, mean: Tensor, variance: Tensor) -> None:
        steps, means, variances = self.num_batches_tracked, self.running_mean, self.running_var
        if steps is not None and means is not None and variances is not None:
            steps.add_(1)
            weight = 1 / steps if self.momentum is None else self.momentum
            means.add_((mean.to(means.dtype) - means) * weight)
            variances.add_((variance.to(means.dtype) - variances) * weight)


class _SumOverProcesses(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, values: Tensor) -> Tensor:
        total = values.clone(memory_format=torch.contiguous_format)
        torch.distributed.all_reduce(total)
        return total

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Tensor:
        return _SumOverProcesses.apply(grad)
