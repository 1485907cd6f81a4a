"""`pyrfn score`, `pyrfn score-trials` and `pyrfn train-plda`."""

from pathlib import Path
from typing import Annotated

import typer

from pyrfn.cli.evaluate import AllowHeard
from pyrfn.cli.metrics import print_metrics
from pyrfn.errors import warn
from pyrfn.outputs import check_output

ARCHIVE = "An scp, ark, npz or npy file, a folder, or a specifier such as 'ark:gunzip -c x.gz |'."

Mean = Annotated[
    str | None,
    typer.Option(
        metavar="FILE", help="Subtract the mean of these embeddings, or Kaldi's mean.vec."
    ),
]
Crops = Annotated[
    bool, typer.Option("--crops", help="Embeddings have a row a crop: take the mean distance.")
]
PldaFile = Annotated[Path | None, typer.Option(help="Score with this model from train-plda.")]
EnrolMap = Annotated[
    Path | None,
    typer.Option(help="'model utterance...' lines. A model is the mean of their embeddings."),
]
EnrolEmbeddings = Annotated[
    str | None, typer.Option(metavar="FILE", help="The enrolment side, if it is stored apart.")
]


def score(
    embeddings: Annotated[str, typer.Argument(help=ARCHIVE)],
    trials: Annotated[Path, typer.Argument(help="In Kaldi's, VoxCeleb's or CN-Celeb's form.")],
    out: Annotated[Path, typer.Argument(help="Gets 'enrol test score' lines.")],
    mean: Mean = None,
    crops: Crops = False,
    plda: PldaFile = None,
    enrol_map: EnrolMap = None,
    enrol_embeddings: EnrolEmbeddings = None,
) -> None:
    """Score a trial list from any toolkit's embeddings, by default with the cosine."""
    from pyrfn import scoring
    from pyrfn.scoring.sources import Sources

    out = check_output(out, embeddings, trials, mean, plda, enrol_map, enrol_embeddings)
    pairs = scoring.Trials.read(trials)
    sources = Sources(embeddings, mean, crops, plda, enrol_map, enrol_embeddings)
    scoring.score(pairs, *sources.read()).write(out)
    print(f"{out}: {len(pairs):,} scores")


def score_trials(
    embeddings: Annotated[str, typer.Argument(help=ARCHIVE)], trials: Path, out_dir: Path,
    train_embeddings: str | None = None, train_utt2spk: Path | None = None,
    backend: str | None = None, norm: str | None = None, top: str | None = None,
    enrol_map: EnrolMap = None, utt2domain: Path | None = None,
    adapt: str | None = None, adapt_embeddings: str | None = None, allow_heard: AllowHeard = False,
) -> None:  # fmt: skip
    """Score, normalise and measure in one go. steps/score.sh --help describes the options."""
    from pyrfn.data.ledger import leak_note
    from pyrfn.report.detection import write_plot
    from pyrfn.scoring.records import sign_hint
    from pyrfn.scoring.step import ScoringStep

    step = ScoringStep(
        embeddings,
        trials,
        train_embeddings,
        train_utt2spk,
        enrol_map,
        utt2domain,
        adapt_embeddings,
        allow_heard,
    )
    metrics, curves, results = step.run(out_dir, adapt, backend=backend, norm=norm, top=top)
    write_plot(out_dir / "det.png", curves, f"{out_dir / 'scores'}: EER {metrics['eer']:.2f}%")
    print(f"{out_dir / 'scores'}: {results['scoring']}. Enrolment: {results['enrolment']}.")
    print_metrics(metrics)
    print(leak_note(results))
    warn(sign_hint(metrics["eer"], str(trials)))


def train_plda(
    embeddings: Annotated[str, typer.Argument(help=ARCHIVE)],
    utt2spk: Path,
    out: Annotated[Path, typer.Argument(help="Such as plda.safetensors.")],
    lda_dim: Annotated[int, typer.Option(min=1, help="The most directions that LDA keeps.")] = 128,
) -> None:
    """Fit LDA and PLDA to the embeddings of training speakers."""
    from pyrfn.data.tables import read_table
    from pyrfn.scoring import Embeddings, Plda

    out = check_output(out, embeddings, utt2spk)
    model = Plda.fit(Embeddings.read(embeddings), read_table(utt2spk), lda_dim)
    model.save(out)
    print(f"{out}: PLDA in {len(model.between)} dimensions")
