"""Audio that arrives in blocks. Nothing made from it depends on where the blocks were cut."""

import math
import re
from collections.abc import Iterable, Iterator
from io import BufferedIOBase
from itertools import chain

import numpy as np

from pyrfn.data.audio import RESAMPLING_WINDOW, Audio, Samples
from pyrfn.errors import UserError, warn
from pyrfn.listener import spans

PCM_BYTES = 2**16  # read at once, at most
PCM_KINDS = {"s16": ("<i2", 2**15), "s32": ("<i4", 2**31), "f32": ("<f4", 1)}  # with full scale
LOUDEST = 16  # floats may overshoot
HEADERS = re.compile(rb"RIFF....WAVE|RF64|fLaC|OggS|ID3[\x02-\x04]\0|FORM....AIF|\.snd", re.DOTALL)
ZERO_CROSSINGS = 10  # on each side of the resampling filter, as in scipy's resample_poly


def read_pcm(
    stream: BufferedIOBase, rate: int, kind: str = "s16", channels: int = 1
) -> Iterator[Audio]:
    """Little-endian samples of a kind in `PCM_KINDS`, each block as soon as it has arrived."""
    dtype, full_scale = PCM_KINDS[kind]
    waiting, size = stream.read(12), np.dtype(dtype).itemsize * channels
    if HEADERS.match(waiting):
        raise UserError(
            "standard input starts with an audio file's header; give the file by its name, or "
            "send raw samples, as from 'arecord -t raw -f S16_LE -r 16000'"
        )
    if len(waiting) < size:
        raise UserError("standard input holds no samples")
    opening, declared = np.empty(0, np.float32), f"--format {kind} and --channels {channels}"
    for more in chain([b""], iter(lambda: stream.read1(PCM_BYTES), b"")):
        waiting += more
        count = len(waiting) // size
        frames = np.frombuffer(waiting, dtype, count * channels).reshape(-1, channels)
        frames, waiting = (
            frames.astype(np.float32) / np.float32(full_scale),
            waiting[count * size :],
        )
        if not (np.abs(frames) <= LOUDEST).all():
            raise UserError(f"standard input holds values far past ±1; check {declared}")
        if len(opening) < rate and (len(opening) or frames.any()):
            opening = np.append(opening, frames[:, 0])
            if len(opening) >= rate and (sign := _sign_of_another_format(opening)):
                raise UserError(f"standard input {sign}; check {declared}")
        yield Audio(frames.mean(1), rate)
    if waiting:
        warn(f"standard input ended in the middle of a sample; check {declared}")


def _sign_of_another_format(samples: Samples) -> str | None:
    """In one channel of sound, the even samples are like the odd ones and lie as close to them."""
    even, odd = samples[: len(samples) // 2 * 2].reshape(-1, 2).T
    quieter, louder = sorted([even.var(), odd.var()])
    within, across = np.square(even - odd).mean(), np.square(odd[:-1] - even[1:]).mean()
    if louder > 0.16 and within > quieter + louder / 2:
        return "sounds like noise at full scale, as 32-bit samples do when they are read as 16-bit"
    if max(louder - 100 * quieter, across - 100 * within, within - 10 * np.diff(even).var()) > 1e-9:
        return "seems to hold two interleaved channels, or samples of twice the size"
    return None


def resampled(blocks: Iterable[Audio], rate: int) -> Iterator[Samples]:
    """The samples that `Audio.resampled` gives for the whole."""
    if (first := next(blocks := iter(blocks), None)) is None:
        return
    samples = (block.samples for block in chain([first], blocks))
    if first.rate == rate:
        yield from samples
        return
    from scipy.signal import firwin, resample_poly

    common = math.gcd(rate, first.rate)
    up, down = rate // common, first.rate // common
    reach = ZERO_CROSSINGS * max(up, down)
    taps = firwin(2 * reach + 1, 1 / max(up, down), window=RESAMPLING_WINDOW).astype(np.float32)
    # In periods of `down` samples, after which the filter's phases repeat.
    margin = math.ceil(reach / up / down)
    padded = chain([np.zeros(margin * down, np.float32)], samples)
    for span in spans(padded, length := (1 + 2 * margin) * down, down, 4 * common):
        output = resample_poly(span, up, down, window=taps)
        yield output[margin * up : None if len(span) < length else -margin * up].astype(np.float32)
