"""Decoding audio to mono float32 at a full scale of ±1, whatever its format."""

import hashlib
import io
import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import groupby, takewhile
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from soundfile import SoundFile

from pyrfn.data.datadir import DataDir, Utterance
from pyrfn.data.decoders import SAMPLE_BYTES, open_sound, read_blocks, sound_blocks
from pyrfn.data.pipes import open_source, scp_value
from pyrfn.errors import Undecodable, UserError
from pyrfn.files import write_file

MAX_SECONDS = 1800
MIN_RATE, MAX_RATE = 1_000, 1_000_000
MAX_OVERSHOOT_SECONDS = 0.5  # as in Kaldi's extract-segments
MAX_SECONDS_IN_MEMORY = 3600
MAX_NEGATIVE_SECONDS = 20 * 3600  # 2.3 GB at 16 kHz, in half precision
RESAMPLING_WINDOW = ("kaiser", 8.0)
CANCELLED = 0.05  # of the energy that the mean of unrelated channels would have
# In the order in which a corpus's converted copy is looked for. Suffixes that mostly mean
# something else (.mat, .htk, .raw, .ts) are left out: such a file is read when a list names it.
AUDIO_SUFFIXES = tuple(
    f".{suffix}"
    for suffixes in (
        "wav flac ogg opus mp3 sph aiff aif aifc au snd caf w64 rf64 bwf wave nist oga mp2 mpga",
        "voc sf ircam avr paf pvf sds svx 8svx iff wve xi",
        "m4a m4b aac amr awb 3ga wma wv ape spx ac3 mka weba",
        "webm mp4 m4v mov mkv avi 3gp 3g2 mpg mpeg mts m2ts flv wmv ogv",
    )
    for suffix in suffixes.split()
)

Samples = NDArray[np.float32]


class Audio(NamedTuple):
    samples: Samples
    rate: int

    def resampled(self, rate: int) -> Samples:
        if rate == self.rate:
            return self.samples
        from scipy.signal import resample_poly  # slow to import, and often not needed

        return resample_poly(self.samples, rate, self.rate, window=RESAMPLING_WINDOW).astype("f4")

    def digest(self) -> str:
        return hashlib.sha256(b"%d " % self.rate + self.samples.tobytes()).hexdigest()[:16]


def read_utterances(
    utterances: Iterable[Utterance], first_seconds: float | None = None
) -> Iterator[tuple[Utterance, Audio]]:
    """Decode utterances, grouped by recording so that each file or pipe is opened once."""
    by_source = sorted(utterances, key=lambda utterance: utterance.source)
    for source, group in groupby(by_source, key=lambda utterance: utterance.source):
        members = list(group)
        current = members[0]
        needed = max(one.end or one.start + (first_seconds or MAX_SECONDS) for one in members)
        try:
            with _opened(source, needed) as file:
                for current in members:
                    yield current, _decode(file, current, first_seconds)
        except UserError as error:
            raise UserError(f"{current.place}: {current.id}: {error}") from None


def read_intact(
    utterances: Iterable[Utterance], faults: list[str] | None
) -> Iterator[tuple[Utterance, Audio]]:
    """As `read_utterances`. With a list of `faults`, what cannot be read is noted there instead."""
    left = deque(sorted(utterances, key=lambda utterance: utterance.source))
    while left:
        source = left[0].source
        try:
            for found in read_utterances([*takewhile(lambda one: one.source == source, left)]):  # noqa: B023
                left.popleft()
                yield found
        except UserError as error:
            if faults is None:
                raise
            left.popleft()
            faults.append(str(error))


def read_audio(path: Path) -> Audio:
    [(_, audio)] = read_utterances([Utterance(path.name, scp_value(path), str(path.parent))])
    return audio


def read_in_blocks(utterance: Utterance) -> Iterator[Audio]:
    """A whole recording may be of any length, since only one block is in memory."""
    if not utterance.is_whole:
        yield from (audio for _, audio in read_utterances([utterance]))
        return
    try:
        with open_source(utterance.source) as stream:
            is_empty = True
            for block, rate in sound_blocks(stream):
                _check_rate(rate)
                is_empty = False
                yield Audio(_finite(_mono([block].copy)), rate)
            if is_empty:
                raise Undecodable("it holds no samples")
    except UserError as error:
        raise UserError(f"{utterance.id}: {error}") from None


def duration(path: Path) -> float:
    """The seconds of audio that a file really holds. UserError if it cannot be decoded."""
    with _opened(scp_value(path)) as file:
        return _count_samples(file) / file.samplerate


def from_samples(samples: np.ndarray, rate: int) -> Audio:
    """From floats at a full scale of ±1, (samples,) or (samples, channels)."""
    samples = np.asarray(samples)
    fits = samples.ndim == 1 or (samples.ndim == 2 and samples.shape[1] <= len(samples))
    if samples.dtype.kind != "f" or not (fits and samples.size and np.isfinite(samples).all()):
        raise UserError("give finite floats between ±1, of shape (samples,) or (samples, channels)")
    if not MIN_RATE <= rate <= MAX_RATE or len(samples) > MAX_SECONDS * rate:
        raise UserError(f"give up to {MAX_SECONDS // 60} minutes, at {MIN_RATE} to {MAX_RATE} Hz")
    channels = samples.astype(np.float32).reshape(len(samples), -1)
    return Audio(_mono(lambda: [channels]), int(rate))


def read_clips(data: DataDir) -> dict[str, Audio]:
    """All of a small data directory, such as noises or impulse responses, by utterance."""
    clips, seconds = {}, 0.0
    for utterance, audio in read_utterances(data.utterances):
        clips[utterance.id] = audio
        seconds += len(audio.samples) / audio.rate
        if seconds > MAX_SECONDS_IN_MEMORY:
            raise UserError(f"{data.path}: holds over an hour of audio, the limit for augmentation")
    return dict(sorted(clips.items()))


def write_audio(path: Path, audio: Audio) -> None:
    """Write a float WAV, which cannot clip. libsndfile would put the time of day in its header."""
    from scipy.io import wavfile

    buffer = io.BytesIO()
    wavfile.write(buffer, audio.rate, audio.samples.astype(np.float32))
    write_file(path, buffer.getvalue())


@contextmanager
def _opened(source: str, needed_seconds: float = math.inf) -> Iterator[SoundFile]:
    with open_source(source) as stream:
        try:
            with open_sound(stream, needed_seconds) as file:
                yield file
        except Undecodable as reason:
            raise UserError(f"cannot decode '{source}': {reason}") from None


def _decode(file: SoundFile, utterance: Utterance, seconds: float | None) -> Audio:
    rate, start, end, channel = file.samplerate, utterance.start, utterance.end, utterance.channel
    _check_rate(rate)
    if channel is not None and channel >= file.channels:
        raise UserError(
            f"it is of channel {channel}, but the recording's last is {file.channels - 1}"
        )
    kept = slice(None) if channel is None else slice(channel, channel + 1)
    first = round(start * rate)
    length = (file.frames if end is None else min(round(end * rate), file.frames)) - first
    if seconds:
        length = min(length, round(seconds * rate))
    # An MP3's length may be a guess, so it is refused only on what it has been seen to hold.
    limit = first + MAX_SECONDS * rate
    if first + length > limit and (file.format != "MP3" or _count_samples(file, limit + 1) > limit):
        raise UserError(
            f"it is longer than the limit of {MAX_SECONDS // 60} minutes; "
            "cut it up with a segments file"
        )

    def blocks() -> Iterator[np.ndarray]:
        if length > 0 and file.seek(first) == first:
            yield from (block[:, kept] for block in read_blocks(file, length))

    samples = _mono(blocks)
    if not len(samples) or len(samples) < length or (end and end * rate > file.frames):
        lasts = (first + len(samples) if 0 < len(samples) < length else _count_samples(file)) / rate
        if end is not None and end > lasts + MAX_OVERSHOOT_SECONDS:
            raise UserError(f"it ends at {end:g} s, but the recording lasts {lasts:.2f} s")
        if start and not len(samples):
            raise UserError(f"it starts at {start:g} s, but the recording lasts {lasts:.2f} s")
    if not len(samples):
        raise UserError("it holds no samples; remove it from the list")
    return Audio(_finite(samples), rate)


def _check_rate(rate: int) -> None:
    if not MIN_RATE <= rate <= MAX_RATE:
        raise UserError(f"its rate of {rate} Hz is outside {MIN_RATE} to {MAX_RATE} Hz")


def _finite(samples: Samples) -> Samples:
    if not np.isfinite(samples).all():
        raise UserError("it holds NaN or infinite samples; replace or remove it")
    return samples


def _count_samples(file: SoundFile, most: float = math.inf) -> int:
    if file.subtype in SAMPLE_BYTES and file.format != "FLAC":
        return file.frames  # checked against the file's size
    file.seek(0)
    return sum(map(len, read_blocks(file, most)))


def _mono(blocks: Callable[[], Iterable[np.ndarray]]) -> Samples:
    """The mean of the channels or, where they cancel each other, the loudest one."""
    means, energies = [np.empty(0, np.float32)], []
    for block in blocks():
        means.append(block.mean(axis=1))
        if block.shape[1] > 1:
            energies.append(np.einsum("nc,nc->c", block, block, dtype=np.float64))
    mean = np.concatenate(means)
    if energies:
        energy = np.sum(energies, axis=0)
        if_unrelated = energy.sum() / len(energy) ** 2
        if np.einsum("n,n", mean, mean, dtype=np.float64) < CANCELLED * if_unrelated:
            return np.concatenate([block[:, energy.argmax()].copy() for block in blocks()])
    return mean
