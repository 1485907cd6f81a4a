"""RFN against the paper's Algorithm 1 written literally: time and memory of forward plus backward.

usage: python benchmarks/rfn_speed.py [--device cuda] [--rounds N]
"""

import argparse
import statistics
import time
from collections.abc import Callable

import torch
from plain import algorithm_1
from torch import Tensor

from pyrfn import RFN
from pyrfn.report.text import markdown_table

# BC-ResNet's input, a middle stage of BC-ResNet-1, and a late one of BC-ResNet-8.
SHAPES = [(32, 1, 256, 330), (100, 10, 64, 82), (16, 160, 32, 41)]

Layer = Callable[[Tensor], Tensor]


def seconds(layer: Layer, x: Tensor, grad: Tensor) -> float:
    started = time.perf_counter()
    torch.autograd.grad(layer(x), x, grad)
    if x.is_cuda:
        torch.cuda.synchronize()
    return time.perf_counter() - started


def copy_seconds(x: Tensor, grad: Tensor) -> float:
    """To move the bytes that RFN must: x in and y out, then x and a gradient in, and one out."""
    started = time.perf_counter()
    x.detach().clone()
    x.detach() + grad
    if x.is_cuda:
        torch.cuda.synchronize()
    return time.perf_counter() - started


def saved_bytes(layer: Layer, x: Tensor) -> int:
    """What autograd keeps for the backward pass, with each storage counted once."""
    storages = {}

    def remember(tensor: Tensor) -> Tensor:
        storages[tensor.untyped_storage().data_ptr()] = tensor.untyped_storage()
        return tensor

    with torch.autograd.graph.saved_tensors_hooks(remember, lambda tensor: tensor):
        layer(x)
    return sum(storage.nbytes() for storage in storages.values())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--rounds", type=int, default=40)
    options = parser.parse_args()

    layers, ratios = (algorithm_1, RFN()), []
    cells = [["Shape", "Algorithm 1 (ms)", "RFN (ms)", "Speed-up", "× a copy", "Saved memory"]]
    for shape in SHAPES:
        x, grad = torch.randn(2, *shape, device=options.device)
        x = x.clone().requires_grad_()
        torch.testing.assert_close(*(layer(x) for layer in layers))
        # Taking turns exposes both to the same drift in the machine's speed.
        rounds = [
            [*(seconds(layer, x, grad) for layer in layers), copy_seconds(x, grad)]
            for _ in range(options.rounds)
        ]
        literal, fused, copy = map(statistics.median, zip(*rounds, strict=True))
        ratios.append(literal / fused)
        share = saved_bytes(layers[1], x) / saved_bytes(layers[0], x)
        figures = [f"{1e3 * literal:.1f}", f"{1e3 * fused:.1f}", f"{ratios[-1]:.1f}×"]
        cells.append(["×".join(map(str, shape)), *figures, f"{fused / copy:.1f}", f"{share:.1%}"])
    cells.append(["Geometric mean", "", "", f"{statistics.geometric_mean(ratios):.1f}×", "", ""])
    print(f"torch {torch.__version__}, {options.device}, {torch.get_num_threads()} threads\n")
    print(markdown_table(cells, text_columns=1))


if __name__ == "__main__":
    main()
