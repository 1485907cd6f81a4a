"""`pyrfn normalize rnorm`."""

from pathlib import Path
from typing import Annotated

import typer

from pyrfn.errors import UserError, some_of, warn
from pyrfn.outputs import check_output


def rnorm(
    scores: Annotated[Path, typer.Argument(help="Every probe against every client.")],
    out: Path,
    dev_scores: Annotated[
        Path | None, typer.Option(help="Development probes against the same clients.")
    ] = None,
    dev_trials: Annotated[
        Path | None, typer.Option(help="Names the development probes, and their targets.")
    ] = None,
    utt2session: Annotated[
        Path | None, typer.Option(help="Cross-validation keeps a session's probes together.")
    ] = None,
    regressor: Annotated[str | None, typer.Option(help="tgp (the paper's), ridge or lda.")] = None,
    ideal: Annotated[str | None, typer.Option(help="The ideal matrix: 1 or 2.")] = None,
    clean_scores: Annotated[
        Path | None, typer.Option(help="The ideal matrix: the development pairs on clean audio.")
    ] = None,
    znorm: Annotated[
        bool | None, typer.Option(help="First, z-norm by the development impostors.")
    ] = None,
    standardise: Annotated[
        bool | None, typer.Option(help="First, standardise each probe's scores.")
    ] = None,
    compete: Annotated[
        bool | None, typer.Option(help="Afterwards, take the odds among the clients.")
    ] = None,
    calibrate: Annotated[
        bool | None, typer.Option(help="Give log-likelihood ratios, as by default.")
    ] = None,
    gamma_x: Annotated[float | None, typer.Option(help="TGP's input kernel.")] = None,
    gamma_y: Annotated[float | None, typer.Option(help="TGP's output kernel.")] = None,
    regulariser: Annotated[float | None, typer.Option(help="TGP's λ.")] = None,
    neighbours: Annotated[int | None, typer.Option(help="TGP's KNN variant, with this K.")] = None,
    shrinkage: Annotated[float | None, typer.Option(help="LDA's, from 0 to 1.")] = None,
    folds: Annotated[int | None, typer.Option(help="Of cross-validation; by default 5.")] = None,
    seed: Annotated[int | None, typer.Option(help="Of the folds; by default 0.")] = None,
    save: Annotated[Path | None, typer.Option(help="Store the fitted model here.")] = None,
    load: Annotated[Path | None, typer.Option(help="Apply a stored model.")] = None,
) -> None:
    """Regression normalisation. What is not given is chosen on the development scores."""
    import numpy as np

    from pyrfn.data.tables import read_table
    from pyrfn.scoring import RNorm, Scores, Trials
    from pyrfn.scoring.records import refuse_labels, sign_hint

    options = {
        "regressor": regressor, "ideal": ideal, "znorm": znorm, "standardise": standardise,
        "compete": compete, "calibrate": calibrate, "gamma_x": gamma_x, "gamma_y": gamma_y,
        "regulariser": regulariser, "neighbours": neighbours, "shrinkage": shrinkage,
        "folds": folds, "seed": seed,
    }  # fmt: skip
    settings = {key: value for key, value in options.items() if value is not None}
    development = [dev_scores, dev_trials, clean_scores, utt2session]
    out = check_output(out, scores, load, *development)
    if save:
        save = check_output(save, out, scores, load, *development)

    if load and (settings or any(development)):
        raise UserError("--load applies a model as it was fitted; drop the other options")
    if load:
        raw, model = Scores.read(scores), RNorm.load(load)
    elif dev_scores and dev_trials:
        raw, known, trials = Scores.read(scores), Scores.read(dev_scores), Trials.read(dev_trials)
        refuse_labels(known.for_pairs(trials), trials, dev_scores)
        model = RNorm(**({"ideal": "clean"} if clean_scores else {}) | settings).fit(
            known,
            trials,
            clean=Scores.read(clean_scores) if clean_scores else None,
            utt2session=read_table(utt2session) if utt2session else None,
        )
    else:
        raise UserError("rnorm needs --dev-scores and --dev-trials, or a model to --load")
    if (is_fitted := model.is_development_probe(raw)).all():
        raise UserError(
            f"{scores}: holds only development probes, which R-Norm is fitted on and would "
            "flatter; give the scores of other probes"
        )
    raw = raw.subset(np.flatnonzero(~is_fitted[raw.test.codes]))
    model.transform(raw).write(out)
    if save:
        model.save(save)

    choice = model.choice
    print(f"{out}: {len(raw):,} scores; {choice.config.description()}")
    if utt2session:
        print(f"Cross-validated EER: {choice.raw_eer:.2f}% before, {choice.eer:.2f}% after")
    else:  # folds that share sessions flatter it many times over
        print("For an estimate of the EER, name each development probe's session in --utt2session")
    warn(sign_hint(choice.raw_eer, str(dev_scores or load)))
    if not choice.predicts_gain:
        warn("cross-validation predicts no gain; keep the scores as they were")
    if model.unheard:
        warn(f"no development probe of {some_of(model.unheard)}: only calibrated, not regressed")
    if is_fitted.any():
        print(f"Left out, as R-Norm is fitted on them: {is_fitted.sum():,} development probes")
