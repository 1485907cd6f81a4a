"""Simulated recording devices: an impulse response and a fixed gain each, named as in TAU."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pyrfn.corpora.common import audio_files, write_unlabelled
from pyrfn.data.audio import Audio, Samples, read_audio, write_audio
from pyrfn.data.decoding import check_files
from pyrfn.errors import UserError

RATE = 16000
SEEN = ["B", "C", "S1", "S2", "S3"]
UNSEEN = ["S4", "S5", "S6"]
ORIGINAL = "A"
ORIGINAL_SHARE = 0.73  # of TAU's training clips
MAX_GAIN_DB = 12
GENERATED_RESPONSES = 32
COLOURATION_BANDS = 40


class Device(NamedTuple):
    response_file: Path
    response: Samples  # at unit energy
    gain_db: float

    def record(self, samples: Samples) -> Samples:
        from scipy.signal import fftconvolve  # slow to import

        played = fftconvolve(samples, self.response)[: len(samples)]
        return (played * 10 ** (self.gain_db / 20)).astype(np.float32)


def response_files(ir_dir: Path | None, scratch: Path) -> list[Path]:
    """The user's impulse responses, or generated ones written under `scratch`."""
    if ir_dir is None:
        return _generate(scratch)
    if not (files := audio_files(ir_dir)):
        raise UserError(f"{ir_dir}: holds no audio, so no impulse responses")
    check_files(files)
    return files


def simulate_devices(files: Sequence[Path], *, mild: bool = False) -> dict[str, Device]:
    """Eight devices, the three most coloured of them unseen.

    They are the eight most coloured responses, each at a random gain, or with `mild`, any eight at
    equal level.
    """
    names = SEEN + UNSEEN
    if len(files) < len(names):
        raise UserError(
            f"{files[0].parent}: needs {len(names)} impulse responses, has {len(files)}"
        )
    responses = {file: _read_response(file) for file in files}
    chance = np.random.default_rng(0)
    pool = [files[n] for n in chance.permutation(len(files))[: len(names)]] if mild else files
    chosen = sorted(pool, key=lambda file: colouration(responses[file]))[-len(names) :]
    gains = chance.uniform(-MAX_GAIN_DB, MAX_GAIN_DB, len(names))
    return {
        name: Device(file, responses[file], 0.0 if mild else float(gain))
        for name, file, gain in zip(names, chosen, gains, strict=True)
    }


def training_device(chance: np.random.Generator) -> str:
    return ORIGINAL if chance.random() < ORIGINAL_SHARE else SEEN[chance.integers(len(SEEN))]


def write_spare_responses(corpus_dir: Path, files: Sequence[Path], used: Sequence[Device]) -> None:
    """List responses for the `dir` method. A test device among them would no longer be unseen."""
    taken = {device.response_file for device in used}
    spare = [file for file in files if file not in taken]
    write_unlabelled(corpus_dir / "responses", spare or _generate(corpus_dir / "generated"))


def colouration(response: Samples) -> float:
    """The standard deviation, in dB, of a response's mean power over 40 Mel bands."""
    size = max(len(response), 4096)
    power = np.abs(np.fft.rfft(response, size)) ** 2
    mels = np.log1p(np.fft.rfftfreq(size, 1 / RATE) / 700)
    centres, spacing = np.linspace(0, mels[-1], COLOURATION_BANDS + 2, retstep=True)
    triangles = np.maximum(1 - np.abs(mels - centres[1:-1, None]) / spacing, 0)
    return float(np.std(10 * np.log10(triangles @ power / triangles.sum(1) + 1e-12)))


def _read_response(file: Path) -> Samples:
    response = read_audio(file).resampled(RATE)
    if not response.any():
        raise UserError(f"{file}: this impulse response is silent; remove it")
    return response / np.linalg.norm(response)


def _generate(folder: Path) -> list[Path]:
    """Filters with a random roll-off at each end and a few random peaks and dips between."""
    from scipy.signal import firwin2  # slow to import

    chance = np.random.default_rng(0)
    hertz = np.linspace(0, RATE / 2, 257)
    octaves = np.log2(np.maximum(hertz, 20))
    files = []
    for number in range(GENERATED_RESPONSES):
        low, high = np.log2(chance.uniform([50, 2500], [500, 8000]))
        decibels = -12 * (np.maximum(low - octaves, 0) + np.maximum(octaves - high, 0))
        for centre, width, height in chance.uniform([7, 0.2, -12], [13, 1, 12], (4, 3)):
            decibels += height * np.exp(-0.5 * ((octaves - centre) / width) ** 2)
        taps = firwin2(255, hertz, 10 ** (decibels / 20), fs=RATE)
        files.append(folder / f"generated_{number:02d}.wav")
        write_audio(files[-1], Audio(taps / np.linalg.norm(taps), RATE))
    return files
