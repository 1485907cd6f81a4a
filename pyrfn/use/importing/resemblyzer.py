"""Resemblyzer's weights, from its package. Its code is not imported."""

from importlib.util import find_spec
from pathlib import Path

from pyrfn.errors import UserError
from pyrfn.scoring.thresholds import Thresholds
from pyrfn.use.importing.parts import Outside, read_pickled_weights

# What `pyrfn calibrate` stores for LibriSpeech's dev-clean.
THRESHOLDS = Thresholds(
    scores=[0.8251, 0.7925, 0.7699, 0.7342, 0.7115, 0.6770, 0.6478, 0.6112, 0.5395],
    percents=[0.01, 0.1, 0.3, 1, 2, 5, 10, 20, 50],
    source="among 40 speakers of LibriSpeech's dev-clean",
    log_odds=(34.24, -23.06),
)


def read_resemblyzer() -> Outside:
    spec = find_spec("resemblyzer")
    if not (spec and spec.origin):
        raise UserError(
            "resemblyzer's weights come with it; run: pip install --no-deps resemblyzer"
        )
    stored = read_pickled_weights(Path(spec.origin).with_name("pretrained.pt"))["model_state"]
    weights = {key: one for key, one in stored.items() if not key.startswith("similarity_")}
    settings = {"backbone": "resemblyzer", "features": {"kind": "waveform", "sample_rate": 16000}}
    return Outside(settings, weights, thresholds=THRESHOLDS)
