"""Audio that arrives in blocks. Nothing made from it depends on where the blocks were cut."""

import math
import re
from collections.abc import Iterable, Iterator
from io import BufferedIOBase
from itertools import chain

import numpy as np

from pyrfn.data.audio import RESAMPLING_WINDOW, Audio, Samples
from pyrfn.errors import UserError, warn

PCM_BYTES = 2**16  # read at once, at most
HEADERS = re.compile(rb"RIFF....WAVE|RF64|fLaC|OggS|ID3[\x02-\x04]\0|FORM....AIF|\.snd", re.DOTALL)
ZERO_CROSSINGS = 10  # on each side of the resampling filter, as in scipy's resample_poly


def read_pcm(stream: BufferedIOBase, rate: int) -> Iterator[Audio]:
    """Mono, 16-bit little-endian samples, each block as soon as it has arrived."""
    waiting = stream.read(12)
    if HEADERS.match(waiting):
        raise UserError(
            "standard input starts with an audio file's header; give the file by its name, or "
            "send raw samples, as from 'arecord -t raw -f S16_LE -r 16000'"
        )
    if len(waiting) < 2:
        raise UserError("standard input holds no samples")
    for more in chain([b""], iter(lambda: stream.read1(PCM_BYTES), b"")):
        waiting += more
        whole = len(waiting) // 2
        yield Audio(np.frombuffer(waiting, "<i2", whole) / np.float32(2**15), rate)
        waiting = waiting[2 * whole :]
    if waiting:
        warn("standard input ended in the middle of a sample; is it 16-bit audio?")


def spans(blocks: Iterable[Samples], length: int, hop: int) -> Iterator[Samples]:
    """`length` samples from every `hop`th on. The last span is what is left, and is shorter."""
    waiting = np.empty(0, np.float32)
    for block in blocks:
        waiting = np.concatenate([waiting, block])
        while len(waiting) >= length:
            yield waiting[:length]
            waiting = waiting[hop:]
    yield waiting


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
    margin, hop = math.ceil(reach / up / down), math.ceil(common / 4)
    padded = chain([np.zeros(margin * down, np.float32)], samples)
    for span in spans(padded, (hop + 2 * margin) * down, hop * down):
        is_last = len(span) < (hop + 2 * margin) * down
        output = resample_poly(span, up, down, window=taps)
        yield output[margin * up : None if is_last else (margin + hop) * up].astype(np.float32)
