"""Adapting a verification run: the network stays, and its back end moves to the new audio."""

from collections.abc import Sequence
from typing import NamedTuple

from pyrfn.data.datadir import DataDir, Utterance
from pyrfn.errors import UserError
from pyrfn.files import read_record
from pyrfn.model.inference import embedding_outputs
from pyrfn.model.model import Model
from pyrfn.runs import RESULTS_VERSION, Run
from pyrfn.scoring.adaptation import Adaptation, Change, decide
from pyrfn.scoring.config import ScoringConfig
from pyrfn.scoring.embeddings import Embeddings
from pyrfn.scoring.folders import EmbeddingFolder
from pyrfn.scoring.protocol import Background, Protocol, neighbours_moved
from pyrfn.tasks.verification import embed_background, read_background
from pyrfn.use.adapters.sample import Clips
from pyrfn.use.sources import find_source, training_set


class BackEnd(NamedTuple):
    background: Background
    outcome: Change
    threshold: float | None  # for `verify`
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
    background = _background(model, run, training)
    found = sorted((key, one.numpy()) for key, _, one in embedding_outputs(model, clips))
    new = Embeddings.of(found, source)
    clips.warn_of_silence()
    outcome = decide(names, new, background.embeddings)
    config, adapted = old, background
    if outcome.methods:
        adaptation = Adaptation(outcome.methods, new)
        config, adapted = adaptation.settings(old), background._replace(adaptation=adaptation)
        outcome = outcome._replace(
            moved=neighbours_moved(new, (old, background), (config, adapted))
        )
    threshold = _threshold(model, run, config, background)
    model.config = model.config.model_copy(update={"scoring": config})
    return BackEnd(adapted, outcome, threshold, clips)


def _background(model: Model, run: Run, training: DataDir | None) -> Background:
    """A run whose scoring never reads the training speakers has not stored their embeddings."""
    if EmbeddingFolder(run.embeddings).train_utt2spk.exists():
        return read_background(run)
    return embed_background(model, *training_set(run, model, training))


def _threshold(
    model: Model, run: Run, config: ScoringConfig, background: Background
) -> float | None:
    """That of the original's EER, on the scale of the new settings.

    Adapting aims to make the new domain's scores like the old one's, so the old threshold serves.
    """
    if not run.results.exists():
        return None
    if config == model.config.scoring:
        return read_record(run.results, RESULTS_VERSION)["eer_threshold"]["overall"]
    try:
        if not (data := find_source(run, model.config, "test")):
            return None
        protocol = Protocol(data, config)
        scores = protocol.score(Embeddings.read(run.embeddings / "test.ark"), background)
    except UserError:  # the test set has changed; `verify` will ask for a threshold
        return None
    figures, _ = protocol.measure(scores, model.ledger.novelty())
    return figures["eer_threshold"]["overall"]
