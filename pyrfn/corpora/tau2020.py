"""TAU Urban Acoustic Scenes 2020 Mobile, development set (Heittola, Mesaros and Virtanen)."""

import re
from pathlib import Path

from pyrfn.corpora.base import GB, Corpus, Request, SetSize, Size
from pyrfn.corpora.common import Clip, CorpusInfo, audio_files, find_audio, write_clips
from pyrfn.corpora.devices import response_files, write_spare_responses
from pyrfn.corpora.download import fetch_archives
from pyrfn.corpora.left_out import LeftOut
from pyrfn.corpora.sheets import read_rows
from pyrfn.errors import UserError, some_of

NAME = "TAU-urban-acoustic-scenes-2020-mobile-development"
DESCRIPTION = "TAU Urban Acoustic Scenes 2020 Mobile, development set"
NOTICE = f"{DESCRIPTION}: about 30 GB, and as much again unpacked; for non-commercial use only."
URL = "https://zenodo.org/record/3819968/files"
CLIP_NAME = re.compile(r"(?P<recording>(?P<place>(?P<scene>\w+)-\w+-\d+)-\d+)-(?P<device>\w+)")
# Training and test clips in the two releases of the lists.
OFFICIAL_SIZES = [(13962, 2968), (13965, 2970)]
SMALL_BELOW = 2000  # training clips
MD5 = {
    "audio.1": "b1e85b8a908d3d6a6ab73268f385d5c8",
    "audio.2": "4310a13cc2943d6ce3f70eba7ba4c784",
    "audio.3": "ed38956c4246abb56190c1e9b602b7b8",
    "audio.4": "97ab8560056b6816808dedc044dcc023",
    "audio.5": "b50f5e0bfed33cd8e52cb3e7f815c6cb",
    "audio.6": "fbf856a3a86fff7520549c899dc94372",
    "audio.7": "0dbffe7b6e45564da649378723284062",
    "audio.8": "bb6f77832bf0bd9f786f965beb251b2e",
    "audio.9": "a65596a5372eab10c78e08a0de797c9e",
    "audio.10": "2ad595819ffa1d56d2de4c7ed43205a6",
    "audio.11": "0ad29f7040a4e6a22cfd639b3a6738e5",
    "audio.12": "e5f4400c6b9697295fab4cf507155a2f",
    "audio.13": "8855ab9f9896422746ab4c5d89d8da2f",
    "audio.14": "092ad744452cd3e7de78f988a3d13020",
    "audio.15": "4b5eb85f6592aebf846088d9df76b420",
    "audio.16": "2e0a89723e58a3836be019e6996ae460",
    "doc": "175f40dc3fec144347abad4d2962b7ae",
    "meta": "6eae9db553ce48e4ea246e34e50a3cf5",
}


class Tau2020(Corpus):
    aliases = ("dcase2021",)
    recipes = ("asc",)
    published = True
    notice = NOTICE
    size = Size(
        30 * GB,
        30 * GB,
        {"train": SetSize(13_962, 139_620), "test": SetSize(2_968, 29_680)},
        classes=10,
    )

    def get(self, folder: Path, mirror: str) -> None:
        download(folder, mirror or URL)

    def prepare(self, source: Path, data: Path, request: Request) -> None:
        prepare(source, data, request.path("ir_dir"))


def download(folder: Path, url: str = URL) -> None:
    checksums = {f"{NAME}.{part}.zip": f"md5:{md5}" for part, md5 in MD5.items()}
    fetch_archives({name: f"{url}/{name}?download=1" for name in checksums}, checksums, folder)


def prepare(source: Path, corpus_dir: Path, ir_dir: Path | None = None) -> None:
    root = source / NAME if (source / NAME).is_dir() else source
    train, test = read_split(root)
    responses = response_files(ir_dir, corpus_dir / "generated")
    write_clips(corpus_dir / "train", train)
    write_clips(corpus_dir / "test", test)
    write_spare_responses(corpus_dir, responses, used=[])
    left_out, listed = LeftOut(), {clip.path for clip in train + test}
    if (audio := root / "audio").is_dir():
        unlisted = (file.name for file in audio_files(audio, left_out) if file not in listed)
        left_out.add("clips in neither list", unlisted)
    left_out.write(corpus_dir)
    official = (len(train), len(test)) in OFFICIAL_SIZES
    description = DESCRIPTION if official else f"a part of {DESCRIPTION}"
    CorpusInfo(description, official, small_copy=len(train) < SMALL_BELOW).write(corpus_dir)


def read_split(root: Path) -> tuple[list[Clip], list[Clip]]:
    """The training and test clips of a folder in TAU's layout."""
    train, test = _read_list(root, "fold1_train.csv"), _read_list(root, "fold1_evaluate.csv")
    if shared := sorted({clip.id for clip in train} & {clip.id for clip in test}):
        raise UserError(f"{root}: both lists have {some_of(shared)}; use the corpus's own lists")
    remedy = f"unpack all sixteen {NAME}.audio.N.zip into {root.absolute().parent}"
    found = find_audio([clip.path for clip in train + test], remedy)
    train, test = ([c._replace(path=found[c.path]) for c in clips] for clips in (train, test))
    return train, test


def _read_list(root: Path, name: str) -> list[Clip]:
    path = root / "evaluation_setup" / name
    if not path.is_file():
        raise UserError(
            f"{path}: no such file; --corpus-dir must hold audio/ and evaluation_setup/, "
            f"which comes from {NAME}.meta.zip"
        )
    clips = []
    for place, (filename, scene) in read_rows(path, ["filename", "scene_label"]):
        file = root / filename
        parts = CLIP_NAME.fullmatch(file.stem)
        if not parts or parts["scene"] != scene:
            raise UserError(
                f"{place}: expected audio/<scene>-<city>-<location>-<segment>-<device>.wav and "
                f"that same scene as its label, not '{filename}' and '{scene}'"
            )
        device, recording = parts["device"].upper(), parts["recording"]
        clips.append(Clip(file.stem, file, scene, device, recording, source=parts["place"]))
    return clips
