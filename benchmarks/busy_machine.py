"""How much longer each stage of a recipe takes beside busy programs, one for each core.

usage: python benchmarks/busy_machine.py RUN_SH [OPTION...]

The options go to RUN_SH, such as egs/kws/run.sh. A fair share of the cores would give 2×.
"""

import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack

from pyrfn.cores import usable_cores
from pyrfn.report.text import markdown_table

STAGES = {1: "data", 2: "features", 3: "train", 4: "test"}


def seconds_by_stage(command: list[str], busy: int) -> list[float]:
    with ExitStack() as stack:
        work, taken = stack.enter_context(tempfile.TemporaryDirectory()), []
        for _ in range(busy):
            program = stack.enter_context(subprocess.Popen([sys.executable, "-c", "while 1: pass"]))
            stack.callback(program.kill)
        for stage in STAGES:
            span = ["--stage", str(stage if stage > 1 else 0), "--stop-stage", str(stage)]
            started = time.perf_counter()
            subprocess.run([*command, *span, "--work-dir", work], check=True, capture_output=True)
            taken.append(time.perf_counter() - started)
    return taken


def main(command: list[str]) -> None:
    cores = usable_cores()
    times = zip(seconds_by_stage(command, 0), seconds_by_stage(command, cores), strict=True)
    rows = [
        [f"{stage}, {name}", f"{alone:.1f}", f"{beside:.1f}", f"{beside / alone:.1f}×"]
        for (stage, name), (alone, beside) in zip(STAGES.items(), times, strict=True)
    ]
    print(markdown_table([["Stage", "Alone (s)", f"Beside {cores} (s)", "Ratio"], *rows], 1))


if __name__ == "__main__":
    main(sys.argv[1:]) if sys.argv[1:] else sys.exit(__doc__)
