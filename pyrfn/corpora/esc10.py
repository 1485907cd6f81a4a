"""ESC-10 (Piczak) played through simulated devices: a small, real stand-in for TAU.

Folds 1 to 4 train, each clip through one seen device. Fold 5 tests, through all nine.
"""

import re
from pathlib import Path

import numpy as np
from tqdm import tqdm

from pyrfn.corpora import devices
from pyrfn.corpora.base import MB, Corpus, Request, SetSize, Size
from pyrfn.corpora.common import Clip, CorpusInfo, audio_files, find_audio, write_clips
from pyrfn.data.audio import Audio, read_audio, write_audio
from pyrfn.data.decoding import check_files
from pyrfn.errors import UserError
from pyrfn.files import write_file
from pyrfn.ingest.download import fetch_archives
from pyrfn.ingest.left_out import LeftOut
from pyrfn.ingest.sheets import read_rows
from pyrfn.ingest.spelling import check_is_value, check_spellings

URL = "https://github.com/karolpiczak/ESC-50/archive"
UNPACKED = "ESC-50-master"
TEST_FOLD = "5"
CLIP_NAME = re.compile(r"\d-\d+-[A-Z]+-\d+")


class Esc10(Corpus):
    recipes = ("asc",)
    published = True
    is_mild = False
    notice = "ESC-50: about 600 MB; CC BY-NC 3.0, and CC BY 3.0 for its ESC-10 clips."
    size = Size(600 * MB, 880 * MB, {"train": SetSize(320, 1_600), "test": SetSize(720, 3_600)})

    def get(self, folder: Path, mirror: str) -> None:
        # GitHub builds this archive on demand, so no checksum of it stays valid.
        fetch_archives({"master.zip": f"{mirror or URL}/master.zip"}, {}, folder)

    def prepare(self, source: Path, data: Path, request: Request) -> None:
        root = source / UNPACKED if (source / UNPACKED).is_dir() else source
        listed, left_out = _read_list(root), LeftOut()
        found = find_audio(listed, "get ESC-50's whole audio/ folder")
        used = set(found.values())
        others = (file.name for file in audio_files(root / "audio", left_out) if file not in used)
        left_out.add("clips that are not of ESC-10", others)
        check_files(used)
        files = devices.response_files(request.path("ir_dir"), data / "generated")
        simulated = devices.simulate_devices(files, mild=self.is_mild)

        chance = np.random.default_rng(0)
        sets: dict[str, list[Clip]] = {"train": [], "test": []}
        for path, (fold, label) in tqdm(
            sorted(listed.items()), "simulating devices", mininterval=2
        ):
            samples = read_audio(found[path]).resampled(devices.RATE)
            is_test = fold == TEST_FOLD
            for name in (
                [devices.ORIGINAL, *simulated] if is_test else [devices.training_device(chance)]
            ):
                key = f"{path.stem}-{name.lower()}"
                file, freesound_id = data / "audio" / f"{key}.wav", path.stem.split("-")[1]
                clip = Clip(key, file, label, name, path.stem, source=freesound_id)
                heard = simulated[name].record(samples) if name in simulated else samples
                write_audio(clip.path, Audio(heard, devices.RATE))
                sets["test" if is_test else "train"].append(clip)

        for name, clips in sets.items():
            write_clips(data / name, clips)
        devices.write_spare_responses(data, files, list(simulated.values()))
        lines = [f"{n} {d.gain_db:+.1f} dB {d.response_file.name}\n" for n, d in simulated.items()]
        write_file(data / "devices.txt", "".join(lines))
        left_out.write(data)
        kind = "randomly drawn" if self.is_mild else "strongly coloured"
        origin = "microphone responses" if request.path("ir_dir") else "generated filters"
        CorpusInfo(f"ESC-10 through {kind} {origin}").write(data)


class Esc10Mild(Esc10):
    name = "esc10_mild"
    key, script = "esc10", "esc10_mild"
    is_mild = True


def _read_list(root: Path) -> dict[Path, tuple[str, str]]:
    """The fold and class of each ESC-10 clip."""
    meta = root / "meta" / "esc50.csv"
    if not meta.is_file():
        raise UserError(f"{meta}: no such file; --corpus-dir must hold ESC-50's audio/ and meta/")
    listed, classes = {}, []
    for place, row in read_rows(meta, ["filename", "fold", "category", "esc10"]):
        filename, fold, category, in_esc10 = row
        path = root / "audio" / filename
        if in_esc10.lower() not in ("true", "false"):
            raise UserError(f"{place}: the esc10 column must be True or False, not '{in_esc10}'")
        if not CLIP_NAME.fullmatch(path.stem) or fold != path.stem[0] or path in listed:
            raise UserError(
                f"{place}: expected a new name of the form <fold>-<clip>-<take>-<class>.wav and "
                f"that same fold, not '{filename}' and '{fold}'"
            )
        if in_esc10.lower() == "true":
            listed[path] = (fold, category)
            check_is_value("class", category, place)
            classes.append((category, place))
    check_spellings("class", classes)
    return listed
