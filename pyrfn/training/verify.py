"""Testing a trained embedding network on a data directory's trials."""

import statistics
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pyrfn.data.datadir import DataDir, in_domains, utterances_by_speaker
from pyrfn.data.tables import read_table, write_table
from pyrfn.data.trials import Scores
from pyrfn.errors import UserError
from pyrfn.files import write_record
from pyrfn.scoring.embeddings import Embeddings
from pyrfn.scoring.protocol import Background, Protocol
from pyrfn.training.embed import embed
from pyrfn.training.model import Model
from pyrfn.training.run import RESULTS_VERSION, Run


@dataclass(frozen=True)
class Verified:
    results: dict[str, Any]
    curves: dict[str, Any]
    embeddings: Embeddings
    scores: Scores

    def write(self, folder: Path) -> None:
        run = Run(folder)
        self.embeddings.write(run.embeddings / "test.ark")
        self.scores.write(run.scores)
        write_record(run.curves, RESULTS_VERSION, self.curves)
        write_record(run.results, RESULTS_VERSION, self.results)


def verify(model: Model, run: Run, data: DataDir) -> Verified:
    """`run` is the model's own, which holds the training speakers' embeddings."""
    protocol = Protocol(data, model.config.scoring)
    background = read_background(run) if protocol.config.reads_training_set else None
    embeddings, lengths = embed(model, data)
    scores = protocol.score(embeddings, background)
    figures, curves = protocol.measure(scores, model.domains)
    results = {
        "metric": model.config.metric,
        **figures,
        "seen_domains": model.domains,
        "utterances": len(lengths),
        "parameters": model.count_parameters(),
        "macs": model.count_macs(statistics.median_low(lengths)),
    }
    return Verified(results, curves, embeddings, scores)


def write_background(model: Model, run: Run, training: DataDir) -> None:
    """Embed evenly spaced utterances of each training speaker, if scoring needs them."""
    config = model.config
    if not config.scoring.reads_training_set:
        return
    speakers = training.column("utt2spk")
    ids = in_domains(training, config.data.train_domains, config.data.held_out_domains)
    utt2spk: dict[str, str] = {}
    for speaker, own in utterances_by_speaker({key: speakers[key] for key in ids}).items():
        count = min(len(own), config.scoring.utterances_per_speaker)
        utt2spk |= {own[n * len(own) // count]: speaker for n in range(count)}
    embed(model, training, utt2spk)[0].write(run.embeddings / "train.ark")
    write_table(run.embeddings / "train.utt2spk", utt2spk)


def read_background(run: Run) -> Background:
    if not (speakers := run.embeddings / "train.utt2spk").exists():
        raise UserError(
            f"{speakers}: no such file, and this run's scoring needs the training speakers' "
            "embeddings; run the recipe's stage 4 first"
        )
    # The ark, since the scp names a path that moving the run would change.
    return Background(Embeddings.read(run.embeddings / "train.ark"), read_table(speakers))
