"""A classifier as a `Listener`."""

from collections.abc import Mapping

import numpy as np
import torch

from pyrfn.data.datadir import SILENCE, UNKNOWN
from pyrfn.errors import DIVERGED, UserError
from pyrfn.listener import Listener, Sliding
from pyrfn.model.model import Model

STEPS_A_WINDOW = 10
SMOOTHING_OF_WORDS, SMOOTHING_OF_SOUNDS = 3, 6


def sliding_of(model: Model) -> Sliding:
    """The window is a training example. Only a word's examples are padded with silence."""
    config = model.frontend.config
    window, is_word = config.samples_for(model.frames), config.pad_to_seconds > 0
    knows_silence = SILENCE in model.labels or (is_word and UNKNOWN in model.labels)
    return Sliding(
        sample_rate=config.sample_rate,
        window=window,
        step=max(round(model.frames / STEPS_A_WINDOW), 1) * config.hop_samples,
        margin=window // 2 * knows_silence,
        smoothing=SMOOTHING_OF_WORDS if is_word else SMOOTHING_OF_SOUNDS,
        fires_at_peak=is_word,
    )


def listener_of(model: Model, thresholds: Mapping[str, float]) -> Listener:
    sliding, frontend = sliding_of(model), model.frontend
    config = frontend.config
    shares_frames = not config.centre and sliding.window >= config.samples(config.pad_to_seconds)

    @torch.no_grad()
    def logits(span: np.ndarray) -> np.ndarray:
        samples = torch.from_numpy(span).to(frontend.window.device)
        windows = samples.unfold(0, sliding.window, sliding.step)
        if shares_frames:
            step = sliding.step // config.hop_samples
            features = frontend(samples[None])[0].unfold(2, model.frames, step).movedim(2, 0)
            found = model.from_features(features[: len(windows)].contiguous())
        else:
            found = model(windows.contiguous())
        if not found.isfinite().all():
            raise UserError(f"the model's output is not finite; its {DIVERGED}")
        return found.cpu().numpy()

    return Listener(logits, model.labels, sliding, thresholds)
