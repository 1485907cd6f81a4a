"""The state of training between two epochs.

No random state is stored: every epoch seeds itself from the run's seed and its own number.
"""

from pathlib import Path
from typing import Any

import torch
from torch import nn

from pyrfn.errors import UserError
from pyrfn.model.tensor_files import load_tensors, save_tensors

FORMAT_VERSION = 1

History = list[dict[str, Any]]  # one record for each finished epoch


def save_checkpoint(
    path: Path, modules: nn.Module, optimiser: torch.optim.Optimizer, history: History
) -> None:
    tensors = {f"modules/{name}": tensor for name, tensor in modules.state_dict().items()}
    for index, state in optimiser.state_dict()["state"].items():
        tensors |= {f"optimiser/{index}/{name}": tensor for name, tensor in state.items()}
    save_tensors(path, FORMAT_VERSION, tensors, {"history": history})


def load_checkpoint(path: Path, modules: nn.Module, optimiser: torch.optim.Optimizer) -> History:
    tensors, record = load_tensors(path, FORMAT_VERSION)
    weights, saved = {}, optimiser.state_dict()
    for key, tensor in tensors.items():
        owner, _, name = key.partition("/")
        if owner == "modules":
            weights[name] = tensor
        else:
            index, _, name = name.partition("/")
            saved["state"].setdefault(int(index), {})[name] = tensor
    try:
        modules.load_state_dict(weights)
    except RuntimeError:
        raise UserError(
            f"{path}: does not fit the network, whose code has changed; retrain with --force true"
        ) from None
    optimiser.load_state_dict(saved)
    return record["history"]
