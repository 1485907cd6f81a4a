"""The share of the first demo that lies outside training and testing, and the time to repeat it.

usage: python benchmarks/recipe_overhead.py
"""

import os
import re
import subprocess
import tempfile
import time
from itertools import pairwise
from pathlib import Path

RECIPE = Path(__file__).parents[1] / "egs/asc/run.sh"


def seconds_by_stage(work_dir: str) -> dict[str, float]:
    starts = {"start": time.monotonic()}
    command = [str(RECIPE), "--work-dir", work_dir]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as recipe:
        for line in recipe.stderr:
            if stage := re.search(rb"Stage \d: (.*)", line):
                starts[stage[1].decode()] = time.monotonic()
    if recipe.returncode:
        raise SystemExit(f"{RECIPE} failed")
    starts["end"] = time.monotonic()
    return {name: end - start for (name, start), (_, end) in pairwise(starts.items())}


def main() -> None:
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # or every step would compile pyrfn again
    with tempfile.TemporaryDirectory() as work_dir:
        first, again = seconds_by_stage(work_dir), seconds_by_stage(work_dir)
    total, repeated = sum(first.values()), sum(again.values())
    print(*(f"{name}: {seconds:.1f} s" for name, seconds in first.items()), sep="\n")
    outside = 1 - (first["train"] + first["evaluate"]) / total
    print(f"The first demo takes {total:.0f} s, {outside:.0%} of it outside training and testing.")
    print(f"Repeating it takes {repeated:.1f} s, which is {repeated / total:.0%} of that.")


if __name__ == "__main__":
    main()
