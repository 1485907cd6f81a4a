"""Calibration on seen and unseen speakers, and what `--reject` does with held-out classes.

usage: python benchmarks/rejection.py FSDD_RECORDINGS ESC_AUDIO

BC-ResNet-1 with RFN learns FSDD's digits 0 to 5 from every speaker but one. It is then played the
digits 8 and 9, and fold 5 of ESC. The digits 6 and 7, and fold 1, served to choose the rule.
"""

import csv
import json
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path

from pyrfn import Predictor
from pyrfn.report.text import markdown_table

RECIPE = Path(__file__).parents[1] / "egs/asc/run.sh"
SETTINGS = (
    "features.sample_rate=8000 features.num_bins=64 features.window_ms=32 features.hop_ms=10 "
    "features.fft_size=256 train.epochs=20"
)
UNSEEN = "theo"
SPLITS = ["test"] * 5 + ["validation"] * 5 + ["train"] * 25  # by the number of the take


def train(fsdd: Path, work: Path) -> Path:
    (listing := work / "corpus/list.csv").parent.mkdir()
    with listing.open("w") as file:
        rows = csv.writer(file)
        rows.writerow(["path", "label", "domain", "split"])
        for path in sorted(fsdd.absolute().glob("[0-5]_*")):
            digit, speaker, take = path.stem.split("_")
            if speaker == UNSEEN or int(take) < len(SPLITS):
                split = "test" if speaker == UNSEEN else SPLITS[int(take)]
                rows.writerow([path, digit, speaker, split])
    command = [RECIPE, "--corpus", "folder", "--corpus-dir", listing, "--work-dir", work]
    subprocess.run([*command, "--method", "rfn", "--set", SETTINGS], stdout=sys.stderr, check=True)
    return work / "exp/folder/bcresnet1_rfn/seed0"


def rejected(predictor: Predictor, paths: Iterable[Path]) -> list[str]:
    answers = [predictor.predict(path, reject=True).label for path in paths]
    return [f"{len(answers)}", f"{100 * answers.count('unknown') / len(answers):.1f}"]


def main(fsdd: Path, esc: Path) -> None:
    def takes(digits: str) -> list[Path]:
        return [one for one in fsdd.glob(f"[{digits}]_*_[0-4].*") if UNSEEN not in one.name]

    sets = {
        "Known digits, seen speakers": takes("0-5"),
        "Known digits, the unseen speaker": list(fsdd.glob(f"[0-5]_{UNSEEN}_*")),
        "The digits 8 and 9, seen speakers": takes("89"),
        "ESC, fold 5": list(esc.glob("5-*")),
    }
    with tempfile.TemporaryDirectory() as scratch:
        run = train(fsdd, Path(scratch))
        results, predictor = json.loads((run / "results.json").read_text()), Predictor(run)
        rows = [[name, *rejected(predictor, paths)] for name, paths in sets.items()]
    print(markdown_table([["Audio", "Clips", "Called unknown (%)"], *rows], 1), end="\n\n")
    rows = [["Speakers", "Accuracy (%)", "Calibration error (%)", "After calibration (%)"]]
    for part in ("seen", "unseen"):
        figures = results, results["calibration_error"], results["calibrated_error"]
        rows.append([part.capitalize(), *(f"{one[part]:.1f}" for one in figures)])
    print(markdown_table(rows, 1))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:])) if len(sys.argv) == 3 else sys.exit(__doc__)
