"""`pyrfn evaluate`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from pyrfn.errors import UserError


def evaluate(
    run_dir: Annotated[Path, typer.Argument(help="Such as exp/demo/bcresnet1_rfn/seed0.")],
    data_dir: Annotated[Path, typer.Argument(help="With wav.scp, utt2label, maybe utt2domain.")],
    out_dir: Annotated[
        Path | None, typer.Option(help="Write results.json and predictions.jsonl here.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, not a table.")] = False,
    device: Annotated[str, typer.Option(help="cpu or cuda.")] = "cpu",
    trust_code: Annotated[
        bool, typer.Option("--trust-code", help="Import the user's classes that the run names.")
    ] = False,
) -> None:
    """Test a trained run on a data directory: accuracy and log loss, by domain."""
    from pyrfn.data.datadir import DataDir
    from pyrfn.report.text import plain_table
    from pyrfn.training.device import find_device
    from pyrfn.training.evaluate import evaluate as run_test
    from pyrfn.training.model import Model
    from pyrfn.training.run import RESULTS_VERSION, Run

    if out_dir and Run(out_dir).config.exists():
        raise UserError(f"--out-dir {out_dir}: would overwrite a run's own results; name another")
    model = Model.load(run_dir, trust_code=trust_code).to(find_device(device))
    outcome = run_test(model, DataDir(data_dir))
    if out_dir:
        outcome.write(out_dir)
    results, losses = outcome.results, outcome.results["log_loss"]
    if as_json:
        print(json.dumps({"format_version": RESULTS_VERSION, **results}, indent=2))
        return
    figures = [(name, value, losses["domains"][name]) for name, value in results["domains"].items()]
    figures += [(n, results[n], losses[n]) for n in ("seen", "unseen", "overall") if n in results]
    rows = [[name, f"{accuracy:.1f}", f"{loss:.3f}"] for name, accuracy, loss in figures]
    print(f"{data_dir}: {results['utterances']} utterances")
    print(plain_table([["Domain", "Accuracy (%)", "Log loss"], *rows], text_columns=1))
