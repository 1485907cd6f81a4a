"""`pyrfn evaluate` and `pyrfn embed`."""

import json
import os
from pathlib import Path
from typing import Annotated

import typer

from pyrfn.errors import UserError

RunDir = Annotated[Path, typer.Argument(help="Such as exp/demo/bcresnet1_rfn/seed0.")]
Device = Annotated[str, typer.Option(help="cpu or cuda.")]
TrustCode = Annotated[
    bool, typer.Option("--trust-code", help="Import the user's classes that the run names.")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
AllowHeard = Annotated[
    bool, typer.Option("--allow-heard", help="Test on audio that the model has heard, and say so.")
]
Domain = Annotated[
    str | None, typer.Option(help="The audio's, for a run that was adapted to several.")
]
PathPattern = Annotated[
    str, typer.Option(help="What the paths in a folder say, such as '{label}_{domain}_*'.")
]
Trust = Annotated[
    str, typer.Option(metavar="CLASSES", help="Import only these, with commas between.")
]


def evaluate(
    run_dir: RunDir,
    data_dir: Annotated[
        Path, typer.Argument(help="A data directory with utt2label or trials, or <label>/<file>.")
    ],
    out_dir: Annotated[
        Path | None, typer.Option(help="Write results.json and the predictions or scores here.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, not a table.")] = False,
    path_pattern: PathPattern = "",
    allow_heard: AllowHeard = False,
    device: Device = "cpu",
    trust_code: TrustCode = False,
) -> None:
    """Test a trained run on a data directory, by domain: accuracy and log loss, or EER."""
    from pyrfn import api
    from pyrfn.data.ledger import leak_note
    from pyrfn.tasks import task_of_results
    from pyrfn.tasks.base import NetworkTask

    results = api.evaluate(
        run_dir, data_dir, out_dir=out_dir, path_pattern=path_pattern, allow_heard=allow_heard,
        device=device, trust_code=trust_code,
    )  # fmt: skip
    if as_json:
        print(json.dumps(results, indent=2))
    else:
        task = task_of_results(results)
        assert isinstance(task, NetworkTask)
        print(f"{data_dir}: {results['utterances']} utterances")
        print(task.as_text(results), leak_note(results), sep="\n")


def embed(
    run_dir: RunDir,
    data_dir: Annotated[Path, typer.Argument(help="A data directory, or a folder of recordings.")],
    out: Annotated[Path, typer.Argument(help="Such as embeddings.ark; its scp goes beside it.")],
    device: Device = "cpu",
    trust_code: TrustCode = False,
) -> None:
    """Write a verification run's embedding of each utterance, as Kaldi's ark and scp."""
    from pyrfn.ingest.given import unlabelled
    from pyrfn.model.inference import embed as extract
    from pyrfn.outputs import check_folder, check_output
    from pyrfn.runs import Run
    from pyrfn.steps import evaluate as step

    if out.suffix != ".ark":
        raise UserError(f"{out}: the archive's name must end in .ark")
    data = unlabelled(data_dir)
    out = check_output(out)
    check_output(scp := out.with_suffix(".scp"), *(data_dir / name for name in data.names))
    is_ours = scp.is_file() and os.fsencode(f"{out.name}:") in scp.read_bytes()
    check_folder(out.parent, [scp], out.name, is_ours=is_ours)
    model = step.load(run_dir, device, trust_code)
    step.require_embeddings(model, Run(run_dir))
    embeddings, _ = extract(model, data)
    embeddings.write(out)
    print(f"{out.with_suffix('.scp')}: {len(embeddings.keys):,} embeddings")
