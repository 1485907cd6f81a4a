"""Whether a build of torch suits this machine's GPUs, and what to install if it does not.

`utils/setup_env.sh` runs this before anything is installed, so it uses only the standard library.
"""

import os
import re
import shlex
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

DEFAULT_CUDA = "13.0"  # or later, in what a plain `pip install torch` brings
# PyPI's builds of these are for CUDA 12.8. Each works only with the others' same release.
OLDER = {"torch": "2.9.1", "torchaudio": "2.9.1", "torchvision": "0.24.1"}
OLDEST_INDEX = "https://download.pytorch.org/whl/cu126"


class Gpu(NamedTuple):
    name: str
    driver: int
    capability: float


def visible_gpus() -> list[Gpu]:
    query = ["--query-gpu=index,uuid,driver_version,compute_cap,name", "--format=csv,noheader"]
    try:
        listing = subprocess.run(["nvidia-smi", *query], capture_output=True, text=True).stdout
    except OSError:
        return []
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    wanted = (visible or "").replace(",", " ").split()
    rows = re.findall(r"^(\d+), (\S+), (\d+)\S*, (\d+\.\d+), (.*)", listing, re.MULTILINE)
    return [
        Gpu(name, int(driver), float(capability))
        for index, uuid, driver, capability, name in rows
        if visible is None or any(one == index or uuid.startswith(one) for one in wanted)
    ]


def suits(cuda: str | None, gpu: Gpu) -> bool:
    """Whether torch's own builds for that version of CUDA run on a card and its driver."""
    if cuda is None:
        return False
    version = tuple(map(int, cuda.split(".")[:2]))
    if version >= (13, 0):
        return gpu.driver >= 580 and gpu.capability >= 7.5
    return gpu.driver >= 525 and gpu.capability >= (7.0 if version >= (12, 8) else 5.0)


def constraints(gpus: list[Gpu]) -> list[str]:
    """Lines for pip that choose a build for these cards. Empty if the default suits, or none."""
    if all(suits(DEFAULT_CUDA, gpu) for gpu in gpus):
        return []
    if all(suits("12.8", gpu) for gpu in gpus):
        return [f"{name}=={version}" for name, version in OLDER.items()]
    if all(suits("12.6", gpu) for gpu in gpus):
        pins = [f"{name}=={version}+cu126" for name, version in OLDER.items()]
        return [*pins, f"--extra-index-url={OLDEST_INDEX}"]
    return []


def gpu_advice(cuda: str | None) -> str:
    """What to do if a torch built for `cuda` can use none of the cards, or else nothing."""
    gpus = visible_gpus()
    if not gpus or any(suits(cuda, gpu) for gpu in gpus):
        return ""
    build = f"CUDA {cuda}" if cuda else "the CPU"
    fault = (
        f"this torch is built for {build}, and cannot use the {gpus[0].name} with driver "
        f"{gpus[0].driver}. Use the CPU (in a recipe: --ngpu 0), or"
    )
    if not all(suits("12.6", gpu) for gpu in gpus):
        return f"{fault} a driver from 525 on and a card of compute capability 5.0 or more"
    pins = constraints(gpus) or ["--force-reinstall", "torch", "torchaudio", "torchvision"]
    words = [pin for pin in pins if "torchvision" not in pin or find_spec("torchvision")]
    return f"{fault} run: {shlex.join([sys.executable, '-m', 'pip', 'install', *words])}"


def installed_advice() -> str:
    """As `gpu_advice`, for the installed torch, without the seconds that importing it takes."""
    spec = find_spec("torch")
    if (
        spec is None
        or spec.origin is None
        or not Path(spec.origin).with_name("version.py").exists()
    ):
        return ""
    text = Path(spec.origin).with_name("version.py").read_text()
    cuda = re.search(r"^cuda\b.*= '([\d.]+)'", text, re.MULTILINE)
    return gpu_advice(cuda[1] if cuda else None)


if __name__ == "__main__":
    if sys.argv[1:] == ["constraints"]:
        print("\n".join(constraints(visible_gpus())))
    elif advice := installed_advice():
        print(f"warning: {advice}", file=sys.stderr)
