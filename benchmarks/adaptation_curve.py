"""Accuracy on FSDD's left-out speaker against the minutes of that speaker's unlabelled audio.

usage: python benchmarks/adaptation_curve.py WORK_DIR OUT.png

WORK_DIR holds the vanilla and rfn runs of `egs/kws/run.sh --corpus fsdd --table benchmark`. The
audio is the speaker's training and validation takes, of which the run heard none.
"""

import sys
from collections import defaultdict
from pathlib import Path
from statistics import fmean

import torch
from matplotlib.figure import Figure

from pyrfn.data.datadir import DataDir, in_domains
from pyrfn.data.extract import features_of
from pyrfn.model.inference import outputs
from pyrfn.model.model import Model
from pyrfn.report.style import styled, write_figure
from pyrfn.use.adapters.automatic import adapt_classifier
from pyrfn.use.adapters.sample import Clips, examples_of

MINUTES = (0.0625, 0.125, 0.25, 0.5, 1, 2)
WAYS = {"auto": [], "batch_norm": ["batch_norm"]}


def accuracies(run_dir: Path, corpus: Path) -> dict[tuple[str, float], float]:
    model, test = Model.load(run_dir), DataDir(corpus / "test")
    speaker, labels = model.config.data.held_out_domains, test.column("utt2label")
    features = list(features_of(test, model.frontend.config, in_domains(test, speaker)))
    spare = [DataDir(corpus / name) for name in ("train", "validation")]
    audio = [
        u for own in spare for u in own.utterances if own.column("utt2domain")[u.id] in speaker
    ]

    def accuracy(own: Model) -> float:
        found = outputs(own, features)
        return 100 * fmean(own.labels[logits.argmax()] == labels[key] for key, _, logits in found)

    results = {("none", 0.0): accuracy(model)}
    for minutes in MINUTES:
        examples = examples_of(Clips(model, audio, "FSDD", minutes), model.frames)
        for way, names in WAYS.items():
            results[way, minutes] = accuracy(
                adapt_classifier(model, names, examples, torch.empty)[0]
            )
    return results


def main(work: Path, out: Path) -> None:
    with styled():
        figure = Figure((6, 3.6), layout="constrained")
        axes = figure.subplots()
        for colour, method in [("C0", "vanilla"), ("C1", "rfn")]:
            found = defaultdict(list)
            for run_dir in work.glob(f"exp/fsdd/bcresnet1_{method}_without_*/seed0"):
                if "_adapt_" not in run_dir.parent.name:
                    for key, value in accuracies(run_dir, work / "data/fsdd").items():
                        found[key].append(value)
            axes.axhline(fmean(found["none", 0]), color=colour, ls=":", label=f"{method}, as it is")
            for way, line in zip(WAYS, ("o-", ".--"), strict=True):
                means = [fmean(found[way, minutes]) for minutes in MINUTES]
                axes.plot(MINUTES, means, line, color=colour, label=f"{method}, {way}")
                print(method, way, *(f"{mean:.1f}" for mean in means))
        axes.set(xscale="log", xlabel="Minutes of unlabelled audio", ylabel="Accuracy (%)")
        axes.set_xticks(MINUTES, ["1/16", "1/8", "1/4", "1/2", "1", "2"])
        axes.minorticks_off()
        axes.set_title("FSDD: the mean over six left-out speakers")
        figure.legend(loc="outside right center", frameon=False)
    write_figure(figure, out)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
