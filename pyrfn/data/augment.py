"""The recipes' own augmentation, applied to a whole batch on the training device."""

import torch
from torch import Tensor


def random_shift(x: Tensor, limit: int) -> Tensor:
    """Roll each example along the last axis, by up to `limit` positions either way."""
    if limit == 0:
        return x
    length = x.shape[-1]
    shifts = torch.randint(-limit, limit + 1, (len(x), *[1] * (x.dim() - 1)), device=x.device)
    origins = torch.arange(length, device=x.device) - shifts
    return x.gather(-1, (origins % length).expand_as(x))
