"""Choosing the CPU or a GPU, and the precision that suits it."""

import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import torch

from pyrfn.errors import UserError
from pyrfn.model.cards import claim_cards
from pyrfn.torch_build import gpu_advice, visible_gpus

BFLOAT16_FLAGS = {"avx512_bf16", "amx_bf16"}


def find_device(name: str, count: int = 1) -> torch.device:
    """With `cuda`, also settle which `count` cards this process and its children use."""
    if name not in ("cpu", "cuda"):
        raise UserError(f"the device must be cpu or cuda, not '{name}'")
    # Once CUDA has started, the card has been chosen: here, by torchrun's rank, or by the caller.
    if name == "cuda" and (count > 1 or not torch.cuda.is_initialized()):
        _choose_cards(count)
    if name == "cuda":
        torch.backends.cudnn.allow_tf32 = False  # or a convolution keeps 10 of float32's 23 bits
        os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")  # lets its sums repeat
    return torch.device(name)


def _choose_cards(count: int) -> None:
    if not torch.cuda.is_available():
        raise UserError(
            gpu_advice(torch.version.cuda)
            or "torch finds no CUDA device here; use the CPU (in a recipe: --ngpu 0)"
        )
    if (found := torch.cuda.device_count()) < count:
        raise UserError(f"a run is to use {count} GPUs, and torch finds {found}; lower --ngpu")
    if _cards_are_too_old() and (advice := gpu_advice(torch.version.cuda)):
        raise UserError(advice)
    if found == count:
        return
    # More are visible than needed, so the launcher has assigned none, as Kaldi's run.pl does not.
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    names = visible.replace(",", " ").split()[:found] if visible else list(map(str, range(found)))
    chosen = claim_cards(names, count)
    if count == 1:
        torch.cuda.set_device(names.index(chosen[0]))
    else:
        os.environ["CUDA_VISIBLE_DEVICES"] = ",".join(chosen)  # for the processes yet to start


def _cards_are_too_old() -> bool:
    """torch counts a card that it has no kernels for, and fails only on running one."""
    built = re.findall(r"sm_(\d+)", " ".join(torch.cuda.get_arch_list()))
    oldest = min(map(int, built), default=0) / 10
    return all(gpu.capability < oldest for gpu in visible_gpus())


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


@contextmanager
def gpu_algorithms(*, repeatable: bool, strict: bool) -> Iterator[None]:
    """Those that give the same bits every time, or else those that cuDNN measures as fastest.

    Args:
        strict: refuse an operation that cannot repeat, rather than warn of it. Only then does
            attention change to a backward pass that repeats.
    """
    cudnn, memory = torch.backends.cudnn, torch.utils.deterministic
    mode, benchmark = torch.get_deterministic_debug_mode(), cudnn.benchmark
    fills = memory.fill_uninitialized_memory  # type: ignore[attr-defined]
    torch.set_deterministic_debug_mode(("error" if strict else "warn") if repeatable else "default")
    cudnn.benchmark, memory.fill_uninitialized_memory = not repeatable, False  # type: ignore[attr-defined]
    try:
        yield
    finally:
        torch.set_deterministic_debug_mode(mode)
        cudnn.benchmark, memory.fill_uninitialized_memory = benchmark, fills  # type: ignore[attr-defined]


@contextmanager
def flushing_denormals() -> Iterator[None]:
    """The momentum of a silent unit decays to below 1e-38, where a CPU is many times slower."""
    was_flushing = sys.float_info.min / 2 == 0
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(was_flushing)
