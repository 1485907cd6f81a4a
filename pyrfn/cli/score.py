"""`pyrfn score` and `pyrfn train-plda`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from pyrfn.errors import UserError
from pyrfn.files import check_output

if TYPE_CHECKING:
    from pyrfn.scoring import Embeddings
    from pyrfn.scoring.backends import Backend

ARCHIVE = "An scp or .ark file, or a specifier such as 'ark:gunzip -c x.gz |'."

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

    check_output(out, embeddings, trials, mean, plda, enrol_map, enrol_embeddings)
    backend = read_backend(mean, crops, plda)
    pairs = scoring.Trials.read(trials)
    tests, enrolments = read_sides(embeddings, enrol_embeddings, enrol_map)
    scoring.score(pairs, tests, backend, enrolments).write(out)
    print(f"{out}: {len(pairs):,} scores")


def train_plda(
    embeddings: Annotated[str, typer.Argument(help=ARCHIVE)],
    utt2spk: Path,
    out: Annotated[Path, typer.Argument(help="Such as plda.safetensors.")],
    lda_dim: Annotated[int, typer.Option(min=1, help="The most directions that LDA keeps.")] = 128,
) -> None:
    """Fit LDA and PLDA to the embeddings of training speakers."""
    from pyrfn.data.tables import read_table
    from pyrfn.scoring import Embeddings, Plda

    check_output(out, embeddings, utt2spk)
    model = Plda.fit(Embeddings.read(embeddings), read_table(utt2spk), lda_dim)
    model.save(out)
    print(f"{out}: PLDA in {len(model.between)} dimensions")


def read_backend(mean: str | None, crops: bool, plda: Path | None) -> "Backend":
    from pyrfn.scoring import Cosine, CropDistance, Plda
    from pyrfn.scoring.embeddings import read_mean

    if plda:
        if mean or crops:
            raise UserError("--plda has its own mean and scores vectors; drop --mean and --crops")
        return Plda.load(plda)
    centre = read_mean(mean) if mean else None
    return CropDistance(centre) if crops else Cosine(centre)


def read_sides(
    embeddings: str, enrol_embeddings: str | None, enrol_map: Path | None
) -> tuple["Embeddings", "Embeddings"]:
    """The embeddings of the test side and of the enrolment side."""
    from pyrfn.scoring import Embeddings
    from pyrfn.scoring.protocol import read_enrolment_map

    tests = Embeddings.read(embeddings)
    enrolments = Embeddings.read(enrol_embeddings) if enrol_embeddings else tests
    if enrol_map:
        enrolments = enrolments.averaged(read_enrolment_map(enrol_map), str(enrol_map))
    return tests, enrolments
