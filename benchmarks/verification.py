"""Whether `pyrfn verify`'s answers hold across chapters, through pauses and over the telephone.

usage: python benchmarks/verification.py RUN LIBRISPEECH [MODULE:FUNCTION]

LIBRISPEECH holds <speaker>/<chapter>/<file>. Every two clips of different chapters are a trial.
A function from samples at 16 kHz to an embedding, such as the model's library, is scored too.
"""

import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np

from pyrfn import Predictor
from pyrfn.data.audio import Audio, read_utterances
from pyrfn.data.trials import all_pairs
from pyrfn.ingest.given import recordings_in
from pyrfn.plugins import load_object
from pyrfn.report.text import markdown_table
from pyrfn.scoring import Detection, Embeddings
from pyrfn.scoring.config import ScoringConfig
from pyrfn.scoring.protocol import score_as_configured

RATE, ROOM_LEVEL = 16000, 10 ** (-60 / 20)
CHANCE = np.random.default_rng(0)


def with_pauses(seconds: float) -> Callable[[np.ndarray], Audio]:
    """A quiet room, before, within and after the speech."""

    def change(samples: np.ndarray) -> Audio:
        rooms = CHANCE.normal(0, ROOM_LEVEL, (3, round(RATE * seconds / 3))).astype(np.float32)
        first, second = np.array_split(samples, 2)
        return Audio(np.concatenate([rooms[0], first, rooms[1], second, rooms[2]]), RATE)

    return change


CONDITIONS = {
    "As recorded": lambda samples: Audio(samples, RATE),
    "With 12 s of pauses": with_pauses(12),
    "With 60 s of pauses": with_pauses(60),
    "At 8 kHz": lambda samples: Audio(Audio(samples, RATE).resampled(8000), 8000),
}


def detection(vectors: dict, config: ScoringConfig, background: object = None) -> Detection:
    everyone = all_pairs(*[dict.fromkeys(vectors, "")] * 2)
    scores = score_as_configured(config, everyone, Embeddings.of(vectors.items()), background)
    speakers, chapters = np.array([Path(key).parts[-3:-1] for key in scores.enrol.names]).T
    first, second = scores.enrol.codes, scores.test.codes
    same, apart = speakers[first] == speakers[second], chapters[first] != chapters[second]
    return Detection(scores.values[same & apart], scores.values[~same])


def main(run: str, corpus: str, function: str = "") -> None:
    predictor = Predictor(run)
    clips = {u.id: one.resampled(RATE) for u, one in read_utterances(recordings_in(Path(corpus)))}
    threshold, source = predictor.thresholds.at(1)
    rows = [["Audio", "Clips", "EER (%)", "False accepts (%)", "Misses (%)"]]
    for name, change in CONDITIONS.items():
        changed = ((key, change(samples)) for key, samples in clips.items())
        voices = predictor.voices(changed, any_band=True)
        vectors = {key: one for key, one in voices if not isinstance(one, str)}
        found = detection(vectors, predictor.model.config.scoring, predictor.background)
        figures = found.eer(), *(100 * rate for rate in found.rates(threshold)[::-1])
        rows.append([name, str(len(vectors)), *(f"{one:.2f}" for one in figures)])
        print(*rows[-1], file=sys.stderr)
    print(markdown_table(rows, 1), f"The threshold is {threshold:.3f}, {source}.", sep="\n")
    if function:
        vectors = {key: load_object(function)(samples) for key, samples in clips.items()}
        print(
            f"{function}: EER {detection(vectors, ScoringConfig(subtract_mean=False)).eer():.2f}%"
        )


if __name__ == "__main__":
    main(*sys.argv[1:]) if len(sys.argv) in (3, 4) else sys.exit(__doc__)
