"""Choosing the CPU or a GPU."""

import torch

from pyrfn.errors import UserError


def find_device(name: str) -> torch.device:
    if name not in ("cpu", "cuda"):
        raise UserError(f"the device must be cpu or cuda, not '{name}'")
    if name == "cuda" and not torch.cuda.is_available():
        raise UserError("torch finds no CUDA device here; use the CPU (in a recipe: --ngpu 0)")
    return torch.device(name)
