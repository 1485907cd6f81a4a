"""Whether a data directory's domains differ, where, and whether RFN has something to remove."""

from collections import defaultdict
from typing import Any

import numpy as np
import torch
from torch.nn.functional import adaptive_avg_pool2d
from tqdm import tqdm

from pyrfn.analysis.probes import probe, probe_all
from pyrfn.analysis.sampling import Sample, draw_sample
from pyrfn.analysis.shift import confounding, measure_shift
from pyrfn.analysis.statistics import AUDIO_AXES, instance_statistics
from pyrfn.data.audio import read_utterances
from pyrfn.data.bandwidth import band_for
from pyrfn.data.config import FeatureConfig
from pyrfn.data.datadir import DataDir
from pyrfn.data.frontend import Frontend
from pyrfn.model.layers.rfn import RFN

FEATURES = FeatureConfig(num_bins=64, window_ms=64, hop_ms=30, fft_size=1024, centre=False)
SECONDS = 10  # of each clip
TIME_STEPS = 32  # so that clips of any length have as many time statistics
RELAXATIONS = (1, 0.75, 0.5, 0.25, 0)
# λ only scales the mean spectrum, which a probe would undo, so it sees it through this much noise.
PROBE_NOISE = 0.1
DECIBELS = 10 / np.log(10)
LARGE_SHIFT = 0.5  # of the spread among recordings: a medium effect, by Cohen's convention
SOME_CONFOUNDING, SEVERE_CONFOUNDING = 0.1, 0.5


def diagnose(data: DataDir) -> dict[str, Any]:
    """The content of `diagnosis.json`."""
    sample = draw_sample(data, "utt2label")
    frontend = Frontend(band_for(data.utterances).fitted(FEATURES))
    plain, relaxed = _measure(data, sample, frontend)
    spectra = DECIBELS * plain["frequency"][:, : frontend.config.num_bins].astype("f8")
    targets, classes = sample.targets(), sample.classes
    shift = measure_shift(spectra, sample.domains, classes, sample.domain_sizes)
    tangle = confounding(sample.domains, classes) if classes else None

    across, chance = [], np.random.default_rng(0)
    for relaxation, values in tqdm(relaxed.items(), "probes across λ", delay=5, mininterval=5):
        noisy = values + chance.normal(0, PROBE_NOISE, values.shape)
        across += [
            {"relaxation": relaxation, "target": target}
            | probe(noisy, own, sample.recordings)._asdict()
            for target, own in targets.items()
        ]
    verdict = "likely" if shift.ratio >= LARGE_SHIFT else "unlikely"
    domains = np.array(sample.domains)
    return {
        "verdict": "confounded" if tangle and tangle >= SEVERE_CONFOUNDING else verdict,
        "shift_db": shift.shift,
        "spread_db": shift.spread,
        "large_shift": LARGE_SHIFT,
        "confounding": tangle,
        "confounded": bool(tangle and tangle >= SOME_CONFOUNDING),
        "utterances": len(data.ids),
        "sampled": len(sample.ids),
        "seconds": SECONDS,
        "left_out": [name for name in sample.domain_sizes if name not in shift.domains],
        "hertz": _band_centres(frontend),
        "domains": {
            name: {
                "clips": sample.domain_sizes[name],
                "spectrum_db": spectra[domains == name].mean(0).round(2).tolist(),
                "offset_db": offset.round(2).tolist(),
            }
            for name, offset in zip(shift.domains, shift.offsets, strict=True)
        },
        "probes": probe_all({(0, k): v for k, v in plain.items()}, targets, sample.recordings, 0),
        "across_relaxations": across,
    }


def _measure(
    data: DataDir, sample: Sample, frontend: Frontend
) -> tuple[dict[str, np.ndarray], dict[float, np.ndarray]]:
    """The features' statistics by axis, and their frequency statistics after RFN by λ."""
    wanted = set(sample.ids)
    found: dict[Any, dict[str, np.ndarray]] = defaultdict(dict)
    clips = read_utterances((one for one in data.utterances if one.id in wanted), SECONDS)
    for utterance, audio in tqdm(clips, "reading", len(wanted), delay=3, mininterval=2):
        x = frontend(torch.from_numpy(audio.resampled(frontend.config.sample_rate))[None])
        for name, axis in AUDIO_AXES.items():
            seen = adaptive_avg_pool2d(x, (x.shape[2], TIME_STEPS)) if name == "time" else x
            found[name][utterance.id] = instance_statistics(seen, axis)[0].numpy()
        for relaxation in RELAXATIONS:
            found[relaxation][utterance.id] = instance_statistics(RFN(relaxation)(x), 2)[0].numpy()
    stacked = {key: np.array([own[one] for one in sample.ids]) for key, own in found.items()}
    return {name: stacked[name] for name in AUDIO_AXES}, {r: stacked[r] for r in RELAXATIONS}


def _band_centres(frontend: Frontend) -> list[int]:
    config = frontend.config
    return (frontend.filters.argmax(0) * config.sample_rate // config.fft_size).tolist()
