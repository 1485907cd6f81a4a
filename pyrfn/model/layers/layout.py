"""Memory layout."""

import torch
from torch import Tensor, nn


class ChannelsLastOnCpu(nn.Module):
    """The CPU's convolutions, depthwise ones above all, are faster with channels last."""

    def forward(self, x: Tensor) -> Tensor:
        # A copy, since one channel already counts as last and would be left with its old strides.
        gains = x.is_cpu and not torch.compiler.is_exporting()
        return x.clone(memory_format=torch.channels_last) if gains else x
