"""`pyrfn adapt`."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

from pyrfn.cli.evaluate import AsJson, Device, RunDir, Trust, TrustCode
from pyrfn.cli.use import Training
from pyrfn.errors import warn

METHODS = (
    "auto chooses, or keeps the original. For classifiers: batch_norm, spectrum, bands, tent, "
    "self_training. For speakers: centre, kaldi_plda, coral_plus, asnorm. a+b combines."
)


def adapt(
    run_dir: RunDir,
    audio: Annotated[
        Path, typer.Argument(help="A data directory or a folder of recordings, without labels.")
    ],
    out_run_dir: Annotated[Path, typer.Argument(help="A new folder, for the adapted run.")],
    method: Annotated[str, typer.Option(help=METHODS)] = "auto",
    minutes: Annotated[float, typer.Option(help="The most audio to read of each domain.")] = 10,
    pool: Annotated[
        bool, typer.Option("--pool", help="Adapt once to all the domains in utt2domain.")
    ] = False,
    training: Training = None,
    as_json: AsJson = False,
    device: Device = "cpu",
    trust_code: TrustCode = False,
    trust: Trust = "",
) -> None:
    """Adapt a trained run to a new device or speaker, from a few minutes of unlabelled audio."""
    from pyrfn.runs import ADAPTATION_VERSION, Run
    from pyrfn.use.adapt import adapt_run

    record = adapt_run(
        run_dir, audio, out_run_dir, method=method, minutes=minutes, pool=pool, training=training,
        device=device, trust_code=trust_code or trust.split(","),
    )  # fmt: skip
    if as_json:
        versioned = {"format_version": ADAPTATION_VERSION, **record}
        print(json.dumps(versioned, indent=2, ensure_ascii=False))
        return
    parts, out = record["parts"], Run(out_run_dir)
    for part in parts:
        name = f"Domain {part['domain']}" if parts[1:] else str(audio)
        print(f"{name}: {part['examples']:,} examples, from {part['seconds']:,.0f} s of audio")
        _describe(part)
        if part["folder"]:
            print(f"  Its run is {out.domains / part['folder']}.")
    if not any(part["methods"] for part in parts):
        print(f"{out.path}: a copy of the original model")
    elif parts[1:]:
        print(f"{out.path}: evaluating it uses each domain's own run; other commands take --domain")
    else:
        print(f"{out.path}: the adapted run")


def _describe(part: dict[str, Any]) -> None:
    if not part["methods"]:
        print(f"  Kept the original model: {'; '.join(part['doubts'])}. No prediction moved.")
        return
    for name, change in zip(part["methods"], part["changes"], strict=True):
        print(f"  {name} changed {change}.")
    print(f"  {part['moved']:,} of the {part['examples']:,} {part['predictions']} moved.")
    for doubt in part["doubts"]:
        warn(f"{doubt}; test the adapted run before you rely on it")
