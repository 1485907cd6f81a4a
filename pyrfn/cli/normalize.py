"""`pyrfn normalize`: score normalisation, calibration and fusion."""

from pathlib import Path
from typing import Annotated, Any

import typer

from pyrfn.cli import score as scoring_options
from pyrfn.cli.rnorm import rnorm
from pyrfn.errors import UserError, warn
from pyrfn.outputs import check_output

app = typer.Typer(help="Normalise, calibrate or fuse any system's scores.", no_args_is_help=True)

COHORT_METHODS = {
    "znorm": "By each enrolled model's scores against the cohort.",
    "tnorm": "By the cohort's scores against each test utterance.",
    "ztnorm": "z-norm, then t-norm with a z-normalised cohort.",
    "snorm": "The mean of z-norm and t-norm.",
    "asnorm": "Adaptive s-norm: each side keeps only its highest cohort scores.",
}


def _with_cohort(
    context: typer.Context,
    scores: Annotated[Path, typer.Argument(help="'enrol test score' lines.")],
    out: Path,
    embeddings: Annotated[
        str | None, typer.Option(metavar="FILE", help="The embeddings that gave SCORES.")
    ] = None,
    cohort: Annotated[
        str | None, typer.Option(metavar="FILE", help="Embeddings of other speakers.")
    ] = None,
    cohort_utt2spk: Annotated[
        Path | None, typer.Option(help="The cohort's speakers. Each one's embeddings are averaged.")
    ] = None,
    top: Annotated[
        int | None, typer.Option(min=2, help="The scores that asnorm keeps.  [default: 300]")
    ] = None,
    mean: scoring_options.Mean = None,
    crops: scoring_options.Crops = False,
    plda: scoring_options.PldaFile = None,
    enrol_map: scoring_options.EnrolMap = None,
    enrol_embeddings: scoring_options.EnrolEmbeddings = None,
    enrol_cohort: Annotated[
        Path | None, typer.Option(help="Without embeddings: 'enrol cohort score' lines.")
    ] = None,
    cohort_test: Annotated[
        Path | None, typer.Option(help="Without embeddings: 'cohort test score' lines.")
    ] = None,
    cohort_cohort: Annotated[
        Path | None, typer.Option(help="Without embeddings, for ztnorm: 'cohort cohort score'.")
    ] = None,
) -> None:
    from pyrfn.data.tables import read_table
    from pyrfn.scoring import ScoreCohort, Scores, normalize
    from pyrfn.scoring.cohorts import Cohort
    from pyrfn.scoring.sources import Sources

    method: Any = context.info_name
    score_files = [enrol_cohort, cohort_test, cohort_cohort]
    embedding_files = [embeddings, cohort, mean, plda, enrol_map, enrol_embeddings]
    out = check_output(out, scores, cohort_utt2spk, *score_files, *embedding_files)
    if top and method != "asnorm":
        raise UserError(f"--top is for asnorm; {method} keeps the whole cohort")
    if any(score_files) and (any(embedding_files) or crops):
        raise UserError("give the cohort as embeddings or as score files, not both")
    if not any(score_files) and not (embeddings and cohort):
        raise UserError(
            f"{method} needs impostors: give --embeddings and --cohort, or their scores "
            "as --enrol-cohort and --cohort-test"
        )

    raw = Scores.read(scores)
    impostors: Cohort
    if embeddings and cohort:
        sources = Sources(embeddings, mean, crops, plda, enrol_map, enrol_embeddings)
        impostors = sources.cohort(cohort, cohort_utt2spk)
        impostors.require_source_of(raw)
    else:
        z, t, own = (Scores.read(path) if path else None for path in score_files)
        impostors = ScoreCohort(z, t, own, read_table(cohort_utt2spk) if cohort_utt2spk else None)
    normalize(method, raw, impostors, top or 300).write(out)
    print(f"{out}: {len(raw):,} scores")


for name, summary in COHORT_METHODS.items():
    app.command(name, help=summary)(_with_cohort)
app.command()(rnorm)


@app.command()
def calibrate(
    scores: Annotated[list[Path], typer.Argument(help="One file a system.")],
    out: Path,
    dev_scores: Annotated[list[Path], typer.Option(help="Once for each system, in their order.")],
    dev_trials: Annotated[Path, typer.Option(help="The labelled development trials.")],
    prior: Annotated[float, typer.Option(help="The weight of the targets in the fit.")] = 0.5,
) -> None:
    """Give log-likelihood ratios, by logistic regression. Several systems are fused."""
    from pyrfn.scoring import Assessment, Calibration, Scores, Trials
    from pyrfn.scoring.records import refuse_labels

    out = check_output(out, dev_trials, *scores, *dev_scores)
    if len(scores) != len(dev_scores):
        raise UserError(
            f"{len(scores)} score files but {len(dev_scores)} --dev-scores; give one for each"
        )
    trials = Trials.read(dev_trials)
    development = [Scores.read(path) for path in dev_scores]
    for path, own in zip(dev_scores, development, strict=True):
        refuse_labels(own.for_pairs(trials), trials, path)
    fitted = Calibration.fit(development, trials, prior)
    fitted.apply([Scores.read(path) for path in scores]).write(out)
    terms = [f"{weight:+.5g} × {path}" for weight, path in zip(fitted.weights, scores, strict=True)]
    print(f"{out} = {' '.join(terms)} {fitted.offset:+.5g}")
    if Assessment(fitted.combine(development, trials), trials).detection.eer() == 0:
        warn(
            "the development scores never err, so the ratios are overconfident; "
            "give more or harder development trials"
        )
