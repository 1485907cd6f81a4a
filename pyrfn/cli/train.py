"""`pyrfn train`."""

from pathlib import Path
from typing import Annotated

import typer

from pyrfn.cli.evaluate import Trust, TrustCode


def train(
    config: Annotated[Path, typer.Argument(help="A recipe's YAML file, such as conf/folder.yaml.")],
    data_dir: Annotated[Path, typer.Argument(help="With wav.scp, and utt2label or utt2spk.")],
    run_dir: Annotated[Path, typer.Argument(help="Gets the model, its settings and its log.")],
    backbone: Annotated[str, typer.Option(help="Such as bcresnet1 or module:Class.")] = "",
    method: Annotated[str, typer.Option(help="Such as rfn, rfn+mixup or module:Class.")] = "",
    seed: Annotated[int | None, typer.Option(metavar="N")] = None,
    epochs: Annotated[int | None, typer.Option(metavar="N")] = None,
    valid: Annotated[Path | None, typer.Option(help="Log this set's metric each epoch.")] = None,
    set: Annotated[str, typer.Option(help='"key=value ..." to lay over CONFIG.')] = "",
    init_from: Annotated[str, typer.Option(metavar="RUN_DIR", help="Fine-tune that run.")] = "",
    teacher: Annotated[
        list[str] | None, typer.Option(metavar="RUN_DIR", help="Learn from these runs too.")
    ] = None,
    ngpu: Annotated[int | None, typer.Option(min=0, help="By default, as CONFIG says.")] = None,
    force: Annotated[bool, typer.Option("--force", help="Start the run again.")] = False,
    trust_code: TrustCode = False,
    trust: Trust = "",
) -> None:
    """Train one network on one data directory. An interrupted run resumes."""
    from pyrfn import api
    from pyrfn.launcher.slurm import is_requeued
    from pyrfn.runs import Run

    trained = api.train(
        config, data_dir, run_dir, backbone=backbone, method=method, seed=seed, epochs=epochs,
        valid=valid, set=set, init_from=init_from, teacher=teacher or [], ngpu=ngpu,
        force=force and not is_requeued(), trust_code=trust_code or trust.split(","),
    )  # fmt: skip
    outcome = "trained" if trained else "was already trained with these settings"
    print(f"{Run(run_dir).model}: {outcome}")
