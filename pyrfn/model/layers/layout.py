"""Memory layout."""

import torch
from torch import Tensor, nn


class ChannelsLast(nn.Module):
    """Convolutions are faster with channels last: on the CPU, and on a GPU in mixed precision."""

    def forward(self, x: Tensor) -> Tensor:
        gains = x.is_cpu or torch.is_autocast_enabled("cuda")
        if not gains or torch.compiler.is_exporting():
            return x
        # A copy, since one channel already counts as last and would be left with its old strides.
        return x.clone(memory_format=torch.channels_last)
