"""`pyrfn evaluate` and `pyrfn embed`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from pyrfn.cli import metrics
from pyrfn.errors import UserError

if TYPE_CHECKING:
    from pyrfn.training.model import Model

RunDir = Annotated[Path, typer.Argument(help="Such as exp/demo/bcresnet1_rfn/seed0.")]
Device = Annotated[str, typer.Option(help="cpu or cuda.")]
TrustCode = Annotated[
    bool, typer.Option("--trust-code", help="Import the user's classes that the run names.")
]


def evaluate(
    run_dir: RunDir,
    data_dir: Annotated[
        Path, typer.Argument(help="With wav.scp, utt2label or trials, and maybe utt2domain.")
    ],
    out_dir: Annotated[
        Path | None, typer.Option(help="Write results.json and the predictions or scores here.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, not a table.")] = False,
    device: Device = "cpu",
    trust_code: TrustCode = False,
) -> None:
    """Test a trained run on a data directory, by domain: accuracy and log loss, or EER."""
    from pyrfn.data.datadir import DataDir
    from pyrfn.training.evaluate import evaluate as classify
    from pyrfn.training.run import RESULTS_VERSION, Run
    from pyrfn.training.verify import verify

    if out_dir and Run(out_dir).config.exists():
        raise UserError(f"--out-dir {out_dir}: would overwrite a run's own results; name another")
    model, data = _load(run_dir, device, trust_code), DataDir(data_dir)
    verifies = model.config.task == "verification"
    outcome = verify(model, Run(run_dir), data) if verifies else classify(model, data)
    if out_dir:
        outcome.write(out_dir)
    results = outcome.results
    if as_json:
        print(json.dumps({"format_version": RESULTS_VERSION, **results}, indent=2))
    else:
        print(f"{data_dir}: {results['utterances']} utterances")
        print(_detection_table(results) if verifies else _accuracy_table(results))


def embed(
    run_dir: RunDir,
    data_dir: Annotated[Path, typer.Argument(help="With wav.scp, and maybe segments.")],
    out: Annotated[Path, typer.Argument(help="Such as embeddings.ark; its scp goes beside it.")],
    device: Device = "cpu",
    trust_code: TrustCode = False,
) -> None:
    """Write a verification run's embedding of each utterance, as Kaldi's ark and scp."""
    from pyrfn.data.datadir import DataDir
    from pyrfn.files import check_output
    from pyrfn.training.embed import embed as extract

    if out.suffix != ".ark":
        raise UserError(f"{out}: the archive's name must end in .ark")
    data = DataDir(data_dir)
    check_output(out.with_suffix(".scp"), *(data_dir / name for name in data.names))
    model = _load(run_dir, device, trust_code)
    if model.config.task != "verification":
        raise UserError(f"{run_dir}: is a classifier; embeddings come from a run of egs/sv")
    embeddings, _ = extract(model, data)
    embeddings.write(out)
    print(f"{out.with_suffix('.scp')}: {len(embeddings.keys):,} embeddings")


def _load(run_dir: Path, device: str, trust_code: bool) -> "Model":
    from pyrfn.training.device import find_device
    from pyrfn.training.model import Model

    return Model.load(run_dir, trust_code=trust_code).to(find_device(device))


def _by_row(breakdown: dict[str, Any]) -> list[tuple[str, float]]:
    pooled = [name for name in ("seen", "unseen", "overall") if name in breakdown]
    return [*breakdown["domains"].items(), *((name, breakdown[name]) for name in pooled)]


def _accuracy_table(results: dict[str, Any]) -> str:
    from pyrfn.report.text import plain_table

    pairs = zip(_by_row(results), _by_row(results["log_loss"]), strict=True)
    rows = [[name, f"{accuracy:.1f}", f"{loss:.3f}"] for (name, accuracy), (_, loss) in pairs]
    return plain_table([["Domain", "Accuracy (%)", "Log loss"], *rows], text_columns=1)


def _detection_table(results: dict[str, Any]) -> str:
    columns = {key: _by_row(results.get(key, results)) for key in metrics.COLUMNS}
    rows = [
        (name, {key: column[at][1] for key, column in columns.items()})
        for at, (name, _) in enumerate(columns["eer"])
    ]
    scoring = f"Scoring: {results['scoring']}. Enrolment: {results['enrolment']}."
    return "\n".join([metrics.detection_table(rows), scoring, *metrics.detection_notes(results)])
