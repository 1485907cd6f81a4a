"""`pyrfn metrics`."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

import typer

from pyrfn.errors import UserError, warn
from pyrfn.files import write_record
from pyrfn.outputs import check_output


def metrics(
    scores: Annotated[Path, typer.Argument(help="'enrol test score' lines, in any order.")],
    trials: Annotated[Path, typer.Argument(help="In Kaldi's, VoxCeleb's or CN-Celeb's form.")],
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, not a table.")] = False,
    p_target: Annotated[float, typer.Option(help="The prior of a target, for the DCF.")] = 0.01,
    c_miss: Annotated[float, typer.Option(help="The cost of a miss.")] = 1,
    c_fa: Annotated[float, typer.Option(help="The cost of a false alarm.")] = 1,
    unnormalised: Annotated[
        bool, typer.Option("--unnormalised", help="Give the DCF as a plain expected cost.")
    ] = False,
    utt2domain: Annotated[
        Path | None, typer.Option(help="Add figures by the domain of the test utterance.")
    ] = None,
    min_targets: Annotated[
        int, typer.Option(min=1, help="Leave out a domain with fewer target trials.")
    ] = 30,
    bootstrap: Annotated[
        int, typer.Option(min=0, max=100_000, help="Draw the speakers so often, for an interval.")
    ] = 0,
    utt2spk: Annotated[
        Path | None, typer.Option(help="For --bootstrap; without it, target trials link speakers.")
    ] = None,
    plot: Annotated[
        Path | None, typer.Option(help="Draw the DET curve and histograms: .png, .pdf or .svg.")
    ] = None,
    out: Annotated[Path | None, typer.Option(help="Also write the JSON here.")] = None,
) -> None:
    """Measure any system's scores: EER, minimum and actual DCF, Cllr and minCllr."""
    from pyrfn.data.spellings import checked_names
    from pyrfn.data.tables import read_table
    from pyrfn.scoring import Assessment, Costs, Scores, Trials, bootstrap_eer, records

    inputs = scores, trials, utt2domain, utt2spk
    out, plot = (path and check_output(path, *inputs) for path in (out, plot))
    if utt2spk and not bootstrap:
        raise UserError("--utt2spk is for the interval; add --bootstrap 1000")
    costs = Costs(p_target, c_miss, c_fa, not unnormalised)
    pairs = Trials.read(trials)
    assessment = Assessment(Scores.read(scores).for_pairs(pairs), pairs, costs)
    records.refuse_labels(assessment.values, pairs, scores)

    domains = checked_names(read_table(utt2domain)) if utt2domain else None
    speakers = read_table(utt2spk) if utt2spk else None
    drawn = bootstrap_eer(assessment.values, pairs, speakers, bootstrap) if bootstrap else None
    record = records.metrics_record(assessment, domains, min_targets, drawn)
    if plot:
        from pyrfn.report.detection import write_plot

        write_plot(plot, assessment.curves(), f"{scores}: EER {record['eer']:.2f}%")
    if out:
        write_record(out, records.VERSION, record)
    if as_json:
        print(json.dumps({"format_version": records.VERSION, **record}, indent=2))
    else:
        print_metrics(record)
    warn(records.sign_hint(record["eer"], str(scores)))


def print_metrics(record: Mapping[str, Any]) -> None:
    from pyrfn.report.detection_text import detection_notes, detection_table
    from pyrfn.scoring import Costs

    print(detection_table([*record.get("domains", {}).items(), ("overall", record)]))
    costs = Costs(**record["costs"]).description()
    note = f"The DCF is {costs}. actDCF and Cllr need calibrated scores."
    print(note, *detection_notes(record), sep="\n")
