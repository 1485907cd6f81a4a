"""Adapting a verification run: the network stays, and its back end moves to the new audio."""

from collections.abc import Sequence
from typing import NamedTuple

from pyrfn.data.datadir import DataDir, Utterance
from pyrfn.errors import UserError
from pyrfn.model.inference import embedding_outputs
from pyrfn.model.model import Model
from pyrfn.runs import Run
from pyrfn.scoring.adaptation import OF_PLDA, Adaptation, Change, decide
from pyrfn.scoring.assessment import Assessment
from pyrfn.scoring.config import ScoringConfig
from pyrfn.scoring.embeddings import Embeddings
from pyrfn.scoring.folders import EmbeddingFolder
from pyrfn.scoring.protocol import Background, Protocol, neighbours_moved
from pyrfn.scoring.thresholds import Thresholds
from pyrfn.tasks.thresholds import stored_thresholds
from pyrfn.tasks.verification import embed_background, read_background
from pyrfn.use.adapters.sample import Clips
from pyrfn.use.sources import find_source, training_set


class BackEnd(NamedTuple):
    background: Background
    outcome: Change
    thresholds: Thresholds | None  # for `verify`
    clips: Clips


def adapt_back_end(
    model: Model,
    run: Run,
    names: Sequence[str],
    utterances: Sequence[Utterance],
    source: str,
    minutes: float,
    training: DataDir | None,
) -> BackEnd:
    """Also gives the model the scoring settings that go with it."""
    clips, old = Clips(model, utterances, source, minutes), model.config.scoring
    known = _background(model, run, training, names)
    found = sorted((key, one.numpy()) for key, _, one in embedding_outputs(model, clips))
    new = Embeddings.of(found, source)
    clips.warn_of_silence()
    outcome = decide(names, new, known and known.embeddings)
    if not (known or names):
        doubt = "without training speakers there is no telling whether the mean has moved"
        outcome = outcome._replace(methods=[], changes=[], doubts=[doubt])
    background = known or Background(new, {key: key for key in new.keys})
    config, adapted = old, background
    if outcome.methods:
        adaptation = Adaptation(outcome.methods, new)
        config, adapted = adaptation.settings(old), background._replace(adaptation=adaptation)
        outcome = outcome._replace(
            moved=neighbours_moved(new, (old, background), (config, adapted))
        )
    thresholds = _thresholds(model, run, config, background)
    model.config = model.config.model_copy(update={"scoring": config})
    return BackEnd(adapted, outcome, thresholds, clips)


def _background(
    model: Model, run: Run, training: DataDir | None, names: Sequence[str]
) -> Background | None:
    """A run whose scoring never reads the training speakers has not stored their embeddings.

    An imported one has no such speakers, and only PLDA needs any.
    """
    if EmbeddingFolder(run.embeddings).train_utt2spk.exists():
        return read_background(run)
    if not (model.labels or training):
        if OF_PLDA.keys() & names:
            raise UserError("PLDA needs labelled clips of many speakers; name them with --train")
        return None
    return embed_background(model, *training_set(run, model, training))


def _thresholds(
    model: Model, run: Run, config: ScoringConfig, background: Background
) -> Thresholds | None:
    """The original's, on the scale of the new settings.

    Adapting aims to make the new domain's scores like the old one's, so the old thresholds serve.
    """
    if config == model.config.scoring:
        return stored_thresholds(run)
    try:
        if not (run.results.exists() and (data := find_source(run, model.config, "test"))):
            return None
        protocol = Protocol(data, config)
        scores = protocol.score(Embeddings.read(run.embeddings / "test.ark"), background)
    except UserError:  # the test set has changed; `verify` will ask for a calibration
        return None
    found = Assessment(scores.for_pairs(protocol.trials), protocol.trials).detection
    return Thresholds.fit(found, "on the original run's test trials")
