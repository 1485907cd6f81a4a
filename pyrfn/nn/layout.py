"""Memory layout."""

import torch
from torch import Tensor, nn


class ChannelsLastOnCpu(nn.Module):
    """The CPU's convolutions, depthwise ones above all, are faster with channels last."""

    def forward(self, x: Tensor) -> Tensor:
        # A copy, since one channel already counts as last and would be left with its old strides.
        return x.clone(memory_format=torch.channels_last) if x.is_cpu else x
