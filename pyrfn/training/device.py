"""Choosing the CPU or a GPU, and the precision that suits it."""

from pathlib import Path

import torch

from pyrfn.errors import UserError

BFLOAT16_FLAGS = {"avx512_bf16", "amx_bf16"}


def find_device(name: str, count: int = 1) -> torch.device:
    if name not in ("cpu", "cuda"):
        raise UserError(f"the device must be cpu or cuda, not '{name}'")
    if name == "cuda" and not torch.cuda.is_available():
        raise UserError("torch finds no CUDA device here; use the CPU (in a recipe: --ngpu 0)")
    if name == "cuda" and (found := torch.cuda.device_count()) < count:
        raise UserError(f"a run is to use {count} GPUs, and torch finds {found}; lower --ngpu")
    return torch.device(name)


def choose_precision(setting: str, device: torch.device) -> str:
    """`auto` is bfloat16 where hardware computes in it. Emulated, it is slower than float32."""
    if setting != "auto":
        return setting
    if device.type == "cuda":
        fast = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        info = Path("/proc/cpuinfo")
        fast = info.exists() and not BFLOAT16_FLAGS.isdisjoint(info.read_text().split())
    return "bfloat16" if fast else "float32"
