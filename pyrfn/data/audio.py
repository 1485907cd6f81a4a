"""Decoding audio to mono float32 at a full scale of ±1, whatever its format."""

import hashlib
import io
from collections.abc import Iterable, Iterator
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile
from numpy.typing import NDArray

from pyrfn.data.datadir import DataDir, Utterance
from pyrfn.data.pipes import open_source, scp_value
from pyrfn.errors import UserError
from pyrfn.files import write_file

MAX_SECONDS = 1800
MIN_RATE, MAX_RATE = 1_000, 384_000
MAX_OVERSHOOT_SECONDS = 0.5  # as in Kaldi's extract-segments
MAX_SECONDS_IN_MEMORY = 3600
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

        return resample_poly(self.samples, rate, self.rate, window=("kaiser", 8.0)).astype("f4")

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
        try:
            with open_source(source) as stream, soundfile.SoundFile(stream) as file:
                for current in members:
                    yield current, _decode(file, current.start, current.end, first_seconds)
        except soundfile.LibsndfileError as error:
            raise UserError(
                f"{current.place}: {current.id}: cannot decode '{source}': {error.error_string} "
                "Replace it, or convert it to WAV with a pipe in wav.scp"
            ) from None
        except UserError as error:
            raise UserError(f"{current.place}: {current.id}: {error}") from None


def read_audio(path: Path) -> Audio:
    [(_, audio)] = read_utterances([Utterance(path.name, scp_value(path), str(path.parent))])
    return audio


def duration(path: Path) -> float:
    """The seconds of audio that a file really holds. UserError if it cannot be decoded."""
    try:
        with open_source(scp_value(path)) as stream, soundfile.SoundFile(stream) as file:
            blocks = iter(lambda: len(file.read(2**18, dtype="float32")), 0)
            return sum(blocks) / file.samplerate
    except soundfile.LibsndfileError as error:
        raise UserError(f"{path}: cannot decode it: {error.error_string}") from None


def from_samples(samples: np.ndarray, rate: int) -> Audio:
    """From floats at a full scale of ±1, (samples,) or (samples, channels)."""
    samples = np.asarray(samples)
    fits = samples.ndim == 1 or (samples.ndim == 2 and samples.shape[1] <= len(samples))
    if samples.dtype.kind != "f" or not (fits and samples.size and np.isfinite(samples).all()):
        raise UserError("give finite floats between ±1, of shape (samples,) or (samples, channels)")
    if not MIN_RATE <= rate <= MAX_RATE or len(samples) > MAX_SECONDS * rate:
        raise UserError(f"give up to {MAX_SECONDS // 60} minutes, at {MIN_RATE} to {MAX_RATE} Hz")
    return Audio(samples.astype(np.float32).reshape(len(samples), -1).mean(1), int(rate))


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


def _decode(
    file: soundfile.SoundFile, start: float, end: float | None, seconds: float | None
) -> Audio:
    rate, duration = file.samplerate, file.frames / file.samplerate
    if not MIN_RATE <= rate <= MAX_RATE:
        raise UserError(f"its rate of {rate} Hz is outside {MIN_RATE} to {MAX_RATE} Hz")
    if end is not None and end > duration + MAX_OVERSHOOT_SECONDS:
        raise UserError(f"it ends at {end:g} s, but the recording lasts {duration:.2f} s")
    first = round(start * rate)
    length = (file.frames if end is None else min(round(end * rate), file.frames)) - first
    if seconds:
        length = min(length, round(seconds * rate))
    if length <= 0:
        raise UserError("it holds no samples; remove it from the list")
    if length > MAX_SECONDS * rate:
        raise UserError(
            f"it is longer than the limit of {MAX_SECONDS // 60} minutes; "
            "cut it up with a segments file"
        )
    file.seek(first)
    blocks = file.blocks(2**18, frames=length, dtype="float32", always_2d=True)
    samples = np.concatenate([block.mean(axis=1) for block in blocks])
    if not np.isfinite(samples).all():
        raise UserError("it holds NaN or infinite samples; replace or remove it")
    return Audio(samples, rate)
