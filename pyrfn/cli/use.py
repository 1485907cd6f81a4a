"""`pyrfn predict`, `pyrfn calibrate`, `pyrfn import` and `pyrfn export`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from pyrfn.cli.answers import Recordings, all_recordings, print_cells, refuse_faults
from pyrfn.cli.evaluate import AsJson, Device, Domain, RunDir, TrustCode
from pyrfn.errors import warn

FORMAT_VERSION = 1

Training = Annotated[
    Path | None, typer.Option("--train", help="The run's training data, if it has moved.")
]


def predict(
    run_dir: RunDir,
    audio: Recordings,
    calibrated: Annotated[
        bool, typer.Option("--calibrated", help="Give probabilities fitted to validation audio.")
    ] = False,
    reject: Annotated[
        bool, typer.Option("--reject", help="Answer 'unknown' for a sound outside the classes.")
    ] = False,
    domain: Domain = None,
    as_json: AsJson = False,
    device: Device = "cpu",
    trust_code: TrustCode = False,
) -> None:
    """Label recordings. Each line has the name, the label and its probability, between tabs."""
    from tqdm import tqdm

    from pyrfn.use.predictor import Predictor

    utterances, faults = all_recordings(audio), list[str]()
    predictor = Predictor(run_dir, domain=domain, device=device, trust_code=trust_code)
    results = predictor.predict_all(utterances, calibrated=calibrated, reject=reject, faults=faults)
    found = dict(tqdm(results, "labelling", len(utterances), delay=5, mininterval=2))
    utterances = [one for one in utterances if one.id in found]
    if as_json and utterances:
        records = [
            {"format_version": FORMAT_VERSION, "utterance": one.id, **found[one.id]._asdict()}
            for one in utterances
        ]
        print(json.dumps(records, indent=2, ensure_ascii=False))
    else:
        for one in utterances:
            print_cells(one.id, found[one.id].label, f"{found[one.id].probability:.3f}")
    refuse_faults(faults)


def calibrate(
    run_dir: RunDir,
    validation: Annotated[
        Path | None, typer.Argument(help="Labelled audio that the run did not train on.")
    ] = None,
    training: Training = None,
    negatives: Annotated[
        Path | None,
        typer.Option(help="Fit the thresholds of pyrfn detect, on audio with none of the classes."),
    ] = None,
    domain: Domain = None,
    device: Device = "cpu",
    trust_code: TrustCode = False,
) -> None:
    """Fit the thresholds of verify or detect, or what predict --calibrated and --reject need."""
    from pyrfn.runs import Run
    from pyrfn.scoring.alarms import USUAL_RATE, AlarmThresholds
    from pyrfn.scoring.thresholds import Thresholds
    from pyrfn.use.calibration import calibrate as fit
    from pyrfn.use.predictor import FALSE_ACCEPTS

    found = fit(
        run_dir, validation, training=training, negatives=negatives, domain=domain, device=device,
        trust_code=trust_code,
    )  # fmt: skip
    if isinstance(found, AlarmThresholds):
        print(f"{Run(run_dir).for_domain(domain).detection}: {found.describe(USUAL_RATE)}")
        for label, threshold in found.at(USUAL_RATE).items():
            print_cells(label, f"{threshold:.6f}")
        return
    if isinstance(found, Thresholds):
        threshold, source = found.at(FALSE_ACCEPTS)
        print(f"{Run(run_dir).thresholds}: the threshold is {threshold:.6g}, {source}")
        return
    if found.temperature:
        outcome = f"temperature {found.temperature:.2f}, from {found.clips:,} validation clips"
    else:
        outcome = "ready for --reject; --calibrated needs validation audio too"
    print(f"{Run(run_dir).for_domain(domain).confidence}: {outcome}")


def import_model(
    source: Annotated[
        str,
        typer.Argument(
            help="WeSpeaker's folder or name, a file.onnx, module:function or resemblyzer."
        ),
    ],
    run_dir: Annotated[Path, typer.Argument(help="A new folder.")],
    task: Annotated[str, typer.Option(help="verification, or with labels classification.")] = "",
    sample_rate: Annotated[
        int | None, typer.Option(min=1000, help="That the model takes.  [default: 16000]")
    ] = None,
    labels: Annotated[str, typer.Option(help='"A B ...", in the order of its outputs.')] = "",
    set: Annotated[str, typer.Option(help='"key=value ..." for its front end and scoring.')] = "",
    trust_code: TrustCode = False,
) -> None:
    """Make a run of a model from outside pyrfn."""
    from pyrfn.use.importing.runs import import_model as write

    names = [name.strip() for name in labels.split("," if "," in labels else None)]
    run = write(
        source, run_dir, task=task, sample_rate=sample_rate, labels=[*filter(None, names)], set=set,
        trust_code=trust_code,
    )  # fmt: skip
    print(f"{run.path}: imported; {run.config.name} has the settings that it is used with")


def export(
    run_dir: RunDir,
    out: Annotated[Path, typer.Argument(help="Such as model.onnx.")],
    seconds: Annotated[
        float | None, typer.Option(min=0.01, max=60, help="Fix the input's length.")
    ] = None,
    int8: Annotated[
        bool, typer.Option("--int8", help="Quantise the network, and measure what that loses.")
    ] = False,
    training: Training = None,
    validation: Annotated[
        Path | None, typer.Option("--valid", help="What to measure on; by default, the run's own.")
    ] = None,
    false_alarms_per_hour: Annotated[
        float | None, typer.Option(help="Of each class, for the detector. [default: 0.5]")
    ] = None,
    domain: Domain = None,
    trust_code: TrustCode = False,
) -> None:
    """Write a run as ONNX, from waveform to logits or embedding, and check it."""
    from pyrfn.data.ledger import has_heard, leak_note
    from pyrfn.use.onnx.export import export as write

    typer.echo("Tracing and checking the model", err=True)
    made = write(
        run_dir, out, seconds=seconds, int8=int8, training=training, validation=validation,
        false_alarms_per_hour=false_alarms_per_hour, domain=domain, trust_code=trust_code,
    )  # fmt: skip
    length = f"{made['samples']:,}" if made["samples"] else f"up to {made['max_samples']:,}"
    print(f"{out}: takes any batch of {length} samples at {made['sample_rate']:,} Hz")
    in_float = "In float32, " if int8 else ""
    print(f"{in_float}ONNX Runtime matches PyTorch within {made['difference']:.1e}")
    if own := made.get("int8"):
        name, sign = ("EER", -1) if own["metric"] == "eer" else ("accuracy", 1)
        lost = sign * (own["float32"] - own["int8"])
        print(
            f"Of {own['layers']} layers, {own['weights']} have int8 weights and "
            f"{own['activations']} compute in int8, as calibrated on {own['calibration_clips']} "
            "training clips\n"
            f"Size: {made['bytes'] / 1000:,.0f} KB, from {own['float32_bytes'] / 1000:,.0f} KB\n"
            f"On {own['clips']:,} clips of {own['measured_on']}, {name} goes from "
            f"{own['float32']:.2f}% to {own['int8']:.2f}%: {abs(lost):.2f} points "
            f"{'gained' if lost < 0 else 'lost'}"
        )
        if has_heard(own):
            print(leak_note(own))
        warn("int8 loses a point or more here; prefer the float32 file" if lost >= 1 else None)
