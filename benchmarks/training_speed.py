"""Training with each backbone, against plain PyTorch: a step, a whole epoch, and peak memory.

usage: python benchmarks/training_speed.py [options] [BACKBONE...]

plain    `plain.py` in float32, with a DataLoader that computes each clip's features
eager    the same loop, with the network from `build_backbone`
rfn      the recipes' trainer with the paper's settings
vanilla  the same without RFN

They take turns, on noise. On the CPU it needs 16 GB, and twenty to fifty minutes.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import soundfile

from pyrfn.config import RunConfig
from pyrfn.corpora.common import Clip, write_clips, write_unlabelled
from pyrfn.data.datadir import DataDir
from pyrfn.data.extract import extract
from pyrfn.data.store import Store
from pyrfn.report.text import markdown_table
from pyrfn.settings import Layer, read_config
from pyrfn.steps.settings import Layers
from pyrfn.tasks import TASKS
from pyrfn.training.replay import STEPS_BEFORE_RECORDING

ROOT = Path(__file__).parents[1]
# Recipe, a clip's seconds, and the batch. At the paper's 64, the plain BC-ResNet-8 needs 25 GB.
CASES = {
    "bcresnet1": ("asc", 10, 100),
    "bcresnet8": ("asc", 10, 8),
    "cpresnet": ("asc", 10, 16),
    "cnn_trad_fpool3": ("kws", 1, 100),
    "fast_resnet34": ("sv", 2, 100),
    "cpmobile": ("asc", 1, 64),
    "resnet34": ("sv", 2, 8),
    "ecapa_tdnn": ("sv", 2, 16),
}
CONTENDERS = ("plain", "eager", "rfn", "vanilla")
ALLOCATOR = ("MALLOC_", "GLIBC_TUNABLES")
WARM_UP_STEPS, EPOCHS = STEPS_BEFORE_RECORDING + 1, 3
EPOCH_STEPS = {"cpu": 3, "cuda": 30}


def configure(backbone: str, method: str, options: argparse.Namespace) -> RunConfig:
    recipe, _, batch = CASES[backbone]
    own = {
        "backbone": backbone,
        "method": method,
        "data": {"held_out_domains": []},
        "train": {"batch_size": batch, "precision": "auto"},
        "runtime": {"device": options.device, "threads": options.threads},
    }
    name = "dcase2024" if backbone == "cpmobile" else "paper"
    layers = read_config(ROOT / "egs" / recipe / f"conf/{name}.yaml")
    return Layers(TASKS["classification"], layers).config(backbone, "", 0, None, [Layer(own)])


def prepare(folder: Path, backbone: str, options: argparse.Namespace) -> None:
    for name in CONTENDERS:
        config = configure(backbone, "vanilla" if name == "vanilla" else "rfn", options)
        (folder / f"{name}.json").write_text(config.model_dump_json())
    (_, seconds, batch), chance, clips = CASES[backbone], np.random.default_rng(0), []
    rate = config.features.sample_rate
    (folder / "audio").mkdir()
    for n in range(batch * EPOCH_STEPS[options.device]):
        path = folder / f"audio/{n}.wav"
        soundfile.write(path, chance.normal(0, 0.1, rate * seconds), rate)
        clips.append(Clip(path.stem, path, f"class{n % 10}", "all", path.stem))
    write_clips(folder / "train", clips)
    write_unlabelled(folder / config.augment.noise.data, [path])
    stores = [Store(DataDir(folder / "train"), config.features, audio) for audio in (False, True)]
    extract(stores, 1, 1)
    for store in stores:
        store.merge(1)


def start(name: str, folder: Path, options: argparse.Namespace) -> subprocess.Popen[str]:
    environment = {key: value for key, value in os.environ.items() if not key.startswith(ALLOCATOR)}
    command = [sys.executable, ROOT / "benchmarks/contenders.py", name, folder]
    if name in ("rfn", "vanilla") or not options.stock_allocator:
        command = ["bash", "-c", '. "$0" && exec "$@"', ROOT / "path.sh", *command]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    return subprocess.Popen(command, env=environment, text=True, **pipes)


def take_turns(processes: list[subprocess.Popen[str]], work: str, rounds: int) -> np.ndarray:
    """(seconds, seconds of waiting, peak GB) × contenders × rounds."""

    def ask(process: subprocess.Popen[str]) -> list[float]:
        print(work, file=process.stdin, flush=True)
        return list(map(float, process.stdout.readline().split() or sys.exit(1)))

    return np.array([[ask(process) for process in processes] for _ in range(rounds)]).T


def measure(backbone: str, options: argparse.Namespace) -> tuple[list[str], list[str]]:
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        prepare(folder, backbone, options)
        processes = [stack.enter_context(start(name, folder, options)) for name in CONTENDERS]
        take_turns(processes, "step", WARM_UP_STEPS)
        steps = take_turns(processes, "step", options.rounds)[0]
        pairs = take_turns(processes[2:], "step", 2 * options.rounds)[0]
        epochs, waits, peaks = take_turns(processes[::2], "epoch", EPOCHS)

    batch, step, epoch = CASES[backbone][2], np.median(steps, 1), np.median(epochs, 1)
    clips = batch * EPOCH_STEPS[options.device]
    print(f"{backbone}: done", file=sys.stderr)
    return [
        backbone,
        f"{batch}",
        *(f"{batch / step[n]:.1f}" for n in (0, 2)),
        *(f"{step[0] / step[n]:.1f}×" for n in (2, 1)),
        f"{np.median(pairs[0] / pairs[1]) - 1:+.0%}",
    ], [
        backbone,
        *(f"{clips / seconds:.1f}" for seconds in epoch),
        f"{epoch[0] / epoch[1]:.1f}×",
        f"{np.median(waits[1] / epochs[1]):.1%}",
        *(f"{peak:.2f}" for peak in peaks[:, -1]),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("backbones", nargs="*", default=list(CASES))
    parser.add_argument("--device", default="cpu", choices=list(EPOCH_STEPS))
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument(
        "--stock-allocator",
        action="store_true",
        help="keep path.sh's settings from plain and eager",
    )
    options = parser.parse_args()
    steps, epochs = zip(*(measure(name, options) for name in options.backbones), strict=True)
    speeds = ["Plain (clips/s)", "Recipe (clips/s)", "Speed-up"]
    print(
        markdown_table([["Step", "Batch", *speeds, "Eager alone", "RFN adds"], *steps], 1),
        end="\n\n",
    )
    print(
        markdown_table([["Epoch", *speeds, "Data wait", "Plain (GB)", "Recipe (GB)"], *epochs], 1)
    )


if __name__ == "__main__":
    main()
