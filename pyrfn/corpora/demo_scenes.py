"""A small synthetic corpus in TAU's layout. It shows that the recipe works, and nothing more.

A scene is a noise with its own spectral tilt, under a tone that pulses at its own pitch and rate.
"""

from pathlib import Path

import numpy as np

from pyrfn.corpora import devices
from pyrfn.corpora.base import MB, Corpus, Request, SetSize, Size
from pyrfn.corpora.common import CorpusInfo, audio_files, write_clips
from pyrfn.corpora.tau2020 import Tau2020
from pyrfn.data.audio import Audio, Samples, write_audio
from pyrfn.files import write_file

SCENES = [
    "airport", "bus", "metro", "metro_station", "park",
    "public_square", "shopping_mall", "street_pedestrian", "street_traffic", "tram",
]  # fmt: skip
TRAINING_RECORDINGS, TEST_RECORDINGS = 20, 3  # of each scene, one second long


class DemoScenes(Corpus):
    name = "demo"
    key = "demo-scenes"
    recipes = ("asc",)
    published = True
    size = Size(0, 30 * MB, {"train": SetSize(200, 200), "test": SetSize(270, 270)})

    def get(self, folder: Path, mirror: str) -> None:
        simulated = devices.simulate_devices(devices.response_files(None, folder / "responses"))
        chance = np.random.default_rng(0)
        lists = {"fold1_train.csv": "", "fold1_evaluate.csv": ""}
        for index, scene in enumerate(SCENES):
            for segment in range(TRAINING_RECORDINGS + TEST_RECORDINGS):
                samples = _scene(index, chance)
                is_test = segment >= TRAINING_RECORDINGS
                names = (
                    [devices.ORIGINAL, *simulated] if is_test else [devices.training_device(chance)]
                )
                for name in names:
                    filename = f"audio/{scene}-demo-{index}-{segment}-{name.lower()}.wav"
                    heard = simulated[name].record(samples) if name in simulated else samples
                    write_audio(folder / filename, Audio(heard, devices.RATE))
                    lists[f"fold1_{'evaluate' if is_test else 'train'}.csv"] += (
                        f"{filename}\t{scene}\n"
                    )
        for name, rows in lists.items():
            write_file(folder / "evaluation_setup" / name, "filename\tscene_label\n" + rows)

    def prepare(self, source: Path, data: Path, request: Request) -> None:
        # Every recording is drawn apart, so the locations in the names mean nothing.
        train, test = (
            [c._replace(source=None) for c in own] for own in Tau2020().read_split(source)
        )
        generated, ir_dir = audio_files(source / "responses"), request.path("ir_dir")
        spare = generated if ir_dir is None else devices.response_files(ir_dir, data)
        write_clips(data / "train", train)
        write_clips(data / "test", test)
        used = devices.simulate_devices(generated)
        devices.write_spare_responses(data, spare, list(used.values()))
        CorpusInfo("synthetic scenes through generated filters").write(data)


def _scene(index: int, chance: np.random.Generator) -> Samples:
    seconds = np.arange(devices.RATE) / devices.RATE
    hertz = np.fft.rfftfreq(len(seconds), 1 / devices.RATE)
    tilt = 0.15 * (index % 4) + chance.normal(0, 0.05)
    noise = np.fft.irfft(np.fft.rfft(chance.normal(size=len(seconds))) / (hertz + 50) ** tilt)

    pitch = 300 * 1.8 ** (index // 2) * chance.uniform(0.9, 1.1)
    pulses_a_second = (2, 7)[index % 2] * chance.uniform(0.85, 1.15)
    envelope = np.maximum(np.sin(2 * np.pi * (pulses_a_second * seconds + chance.random())), 0)
    tone = envelope * np.sin(2 * np.pi * pitch * seconds)
    return (0.02 * (noise / noise.std() + chance.uniform(1, 3) * tone)).astype(np.float32)
