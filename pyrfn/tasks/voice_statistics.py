"""The control of a speaker test: the mean and deviation of each clip's cepstra, untrained."""

from typing import Any

import numpy as np
from scipy.fft import dct

from pyrfn.data.config import FeatureConfig
from pyrfn.data.datadir import DataDir
from pyrfn.data.extract import features_of
from pyrfn.data.frontend import Frontend
from pyrfn.scoring.assessment import Assessment
from pyrfn.scoring.config import ScoringConfig
from pyrfn.scoring.embeddings import Embeddings
from pyrfn.scoring.protocol import Protocol

CEPSTRA = slice(1, 21)  # the first is the level
OF_WAVEFORMS = FeatureConfig(num_bins=40, window_ms=25, hop_ms=10, fft_size=512)


def voice_control(
    config: FeatureConfig, scoring: ScoringConfig, data: DataDir, figures: dict[str, Any]
) -> dict[str, Any]:
    """`control` of the results, from the features that the model was tested on."""
    # At another rate than 16 kHz the audio passes as faster or slower, which statistics can bear.
    frontend, found = Frontend(OF_WAVEFORMS), {}
    for key, features in features_of(data, config, set(data.ids)):
        frames = (frontend(features[0])[0] if config.kind == "waveform" else features)[0].numpy()
        frames = np.log(frames + config.log_offset) if config.kind == "mel" else frames
        cepstra = (frames if config.kind == "mfcc" else dct(frames, axis=0))[CEPSTRA]
        found[key] = np.concatenate([cepstra.mean(1), cepstra.std(1)])
    values = np.array([*found.values()])
    values = (values - values.mean(0)) / (values.std(0) + 1e-9)
    protocol = Protocol(data, ScoringConfig(enrolment=scoring.enrolment, subtract_mean=False))
    scores = protocol.score(Embeddings.of(zip(found, values.astype("f4"), strict=True)), None)
    eer = Assessment(scores.for_pairs(protocol.trials), protocol.trials).detection.eer()
    highest = (figures["eer_interval"] or [figures["overall"]])[-1]
    return {
        "name": "untrained statistics of the features",
        "overall": eer,
        "is_beaten": highest < eer,
    }
