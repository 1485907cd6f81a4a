"""`pyrfn predict`, `pyrfn verify` and `pyrfn export`."""

import json
import math
from pathlib import Path
from typing import Annotated

import typer

from pyrfn.cli.evaluate import Device, RunDir, TrustCode
from pyrfn.errors import UserError
from pyrfn.files import check_output

FORMAT_VERSION = 1

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]


def predict(
    run_dir: RunDir,
    audio: Annotated[list[Path], typer.Argument(help="Files, a wav.scp, or a data directory.")],
    as_json: AsJson = False,
    device: Device = "cpu",
    trust_code: TrustCode = False,
) -> None:
    """Label recordings. Each line has the name, the label and its probability, between tabs."""
    from tqdm import tqdm

    from pyrfn.data.datadir import utterances_in
    from pyrfn.training.predictor import Predictor

    utterances = [one for path in dict.fromkeys(audio) for one in utterances_in(path)]
    if len({one.id for one in utterances}) < len(utterances):
        raise UserError("two of the lists have an id in common; give them one at a time")
    results = Predictor(run_dir, device=device, trust_code=trust_code).predict_all(utterances)
    found = dict(tqdm(results, "labelling", len(utterances), delay=5, mininterval=2))
    if as_json:
        records = [
            {"format_version": FORMAT_VERSION, "utterance": one.id, **found[one.id]._asdict()}
            for one in utterances
        ]
        print(json.dumps(records, indent=2, ensure_ascii=False))
    else:
        for one in utterances:
            print(one.id, found[one.id].label, f"{found[one.id].probability:.3f}", sep="\t")


def verify(
    run_dir: RunDir,
    enrolment: Annotated[Path, typer.Argument(help="A recording of the speaker.")],
    test: Annotated[Path, typer.Argument(help="The recording in question.")],
    threshold: Annotated[
        float | None, typer.Option(help="By default, that of the run's EER.")
    ] = None,
    as_json: AsJson = False,
    device: Device = "cpu",
    trust_code: TrustCode = False,
) -> None:
    """Say whether two recordings are of one speaker."""
    from pyrfn.training.predictor import Predictor

    if threshold is not None and not math.isfinite(threshold):
        raise UserError("--threshold must be a finite number")
    predictor = Predictor(run_dir, device=device, trust_code=trust_code)
    found = predictor.verify(enrolment, test, threshold)
    if as_json:
        print(json.dumps({"format_version": FORMAT_VERSION, **found._asdict()}, indent=2))
    else:
        print(f"Score: {found.score:.6g} ({predictor.model.config.scoring.description()})")
        print(f"Decision: {'the same speaker' if found.same_speaker else 'different speakers'}")
        print(f"Threshold: {found.threshold:.6g}, {found.threshold_source}")


def export(
    run_dir: RunDir,
    out: Annotated[Path, typer.Argument(help="Such as model.onnx.")],
    seconds: Annotated[
        float | None, typer.Option(min=0.01, max=60, help="Fix the input's length.")
    ] = None,
    trust_code: TrustCode = False,
) -> None:
    """Write a run as ONNX, from waveform to logits or embedding, and check it."""
    from pyrfn.runs import Run
    from pyrfn.training.export import export as write
    from pyrfn.training.model import Model

    check_output(out, Run(run_dir).model)
    model = Model.load(run_dir, trust_code=trust_code)
    typer.echo("Tracing and checking the model", err=True)
    made = write(model, out, seconds)
    length = f"{made['samples']:,}" if made["samples"] else "any number of"
    print(f"{out}: takes any batch of {length} samples at {made['sample_rate']:,} Hz")
    print(f"ONNX Runtime matches PyTorch within {made['difference']:.1e}")
