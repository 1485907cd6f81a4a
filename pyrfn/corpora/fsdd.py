"""The Free Spoken Digit Dataset (Jackson and contributors), alone and as a test of Speech Commands.

Each of its speakers recorded themselves, so a speaker is also a microphone and a room.
"""

import re
import shutil
from collections import defaultdict
from pathlib import Path

from pyrfn.corpora import speech_commands
from pyrfn.corpora.base import MB, Corpus, Request, SetSize, Size
from pyrfn.corpora.common import Clip, CorpusInfo, write_clips
from pyrfn.corpora.devices import response_files, write_spare_responses
from pyrfn.errors import UserError
from pyrfn.ingest.download import fetch_archives
from pyrfn.ingest.left_out import LeftOut
from pyrfn.ingest.search import named_files
from pyrfn.ingest.spelling import check_spellings

NOTICE = "Free Spoken Digit Dataset: about 16 MB; CC BY-SA 4.0."
URL = "https://github.com/Jakobovski/free-spoken-digit-dataset/archive/refs/tags"
ARCHIVE = "v1.0.10.zip"
DIGITS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")
CLIP_NAME = re.compile(r"(?P<digit>[0-9])_(?P<speaker>[^\s_]+)_(?P<take>[0-9]{1,9})")
# Of each speaker's takes of a digit, in order. The corpus's own test set, takes 0 to 4, is too
# small to tell methods apart on one speaker, and lies within ours.
TEST_SHARE, VALIDATION_SHARE = 0.4, 0.1


class Fsdd(Corpus):
    recipes = ("kws",)
    published = True
    left_out_in_turn = ("george", "jackson", "lucas", "nicolas", "theo", "yweweler")
    notice = NOTICE
    size = Size(
        16 * MB,
        27 * MB,
        {
            "train": SetSize(1_500, 660),
            "validation": SetSize(300, 130),
            "test": SetSize(1_200, 520),
        },
    )

    def get(self, folder: Path, mirror: str) -> None:
        download(folder, mirror)

    def prepare(self, source: Path, data: Path, request: Request) -> None:
        left_out, takes = LeftOut(), defaultdict(list)
        for clip in find_clips(source, left_out):
            takes[clip.speaker, clip.label].append(clip)
        sets: dict[str, list[Clip]] = {"train": [], "validation": [], "test": []}
        for (speaker, digit), own in takes.items():
            if len(own) < len(sets):
                raise UserError(f"{source}: {speaker} needs three takes of {digit}; get them all")
            tested = round(TEST_SHARE * len(own))
            held = tested + max(round(VALIDATION_SHARE * len(own)), 1)
            sets["test"] += own[:tested]
            sets["validation"] += own[tested:held]
            sets["train"] += own[held:]
        _write(data, sets, left_out, request)
        CorpusInfo(f"{sum(map(len, sets.values())):,} clips of FSDD").write(data)


class Digits(Corpus):
    recipes = ("kws",)
    published = True
    options = ("target_dir", "ir_dir")
    notice = f"{speech_commands.NOTICES['0.01']} {NOTICE}"
    size = Size(
        1516 * MB,
        2027 * MB,
        {
            "train": SetSize(21_170, 21_170),
            "validation": SetSize(2_500, 2_500),
            "test": SetSize(3_000, 1_310),
        },
    )

    def get(self, folder: Path, mirror: str) -> None:
        speech_commands.download(folder / "speech_commands", mirror)
        download(folder / "fsdd", mirror)

    def prepare(self, source: Path, data: Path, request: Request) -> None:
        target = request.path("target_dir")
        if (source / "speech_commands").is_dir() and (source / "fsdd").is_dir():  # as downloaded
            source, target = source / "speech_commands", target or source / "fsdd"
        if not target:
            raise UserError(
                "--corpus digits with --corpus-dir needs --target-dir, which holds FSDD"
            )
        source, left_out = source.resolve(), LeftOut()
        tested = find_clips(target, left_out)
        spoken = speech_commands.find_clips(source, [], left_out)
        shared = {name.partition("/")[0] for name in spoken} & {clip.label for clip in tested}
        if len(shared) < 2:
            raise UserError(
                f"{source}: needs folders for two of FSDD's digits, such as zero and one"
            )

        splits = speech_commands.assign_splits(source, spoken)
        sets: dict[str, list[Clip]] = {"train": [], "validation": []}
        for name, clip in spoken.items():
            if (word := name.partition("/")[0]) in shared:
                held = splits.get(name) == "validation"
                sets["validation" if held else "train"].append(clip._replace(label=word))
            else:
                left_out.add("words that are not digits of both corpora", [name])
        sets["test"] = [clip for clip in tested if clip.label in shared]
        others = (clip.path.name for clip in tested if clip.label not in shared)
        left_out.add("digits that this copy of Speech Commands lacks", others)
        _write(data, sets, left_out, request)
        sizes = f"{len(shared)} digits, from {len(sets['train']):,} clips of Speech Commands"
        CorpusInfo(f"{sizes} to FSDD").write(data)


def download(folder: Path, mirror: str) -> None:
    # GitHub builds this archive on demand, so no checksum of it stays valid.
    fetch_archives({ARCHIVE: f"{mirror or URL}/{ARCHIVE}"}, {}, folder)


def find_clips(source: Path, left_out: LeftOut) -> list[Clip]:
    """In the order of the takes."""
    found = named_files(source, CLIP_NAME, "FSDD's <digit>_<speaker>_<take>.wav", left_out)
    check_spellings("speaker", ((parts["speaker"], str(path)) for path, parts in found))
    clips = []
    for path, parts in sorted(found, key=lambda pair: int(pair[1]["take"])):
        speaker, digit = parts["speaker"], DIGITS[int(parts["digit"])]
        key = f"{speaker}-{digit}-{parts['take']}"
        clips.append(Clip(key, path, digit, speaker, key, speaker))
    return clips


def _write(data: Path, sets: dict[str, list[Clip]], left_out: LeftOut, request: Request) -> None:
    responses = response_files(request.path("ir_dir"), data / "generated")
    if not sets["validation"]:  # a small copy; the recipe makes one from `train` if it must
        del sets["validation"]
        shutil.rmtree(data / "validation", ignore_errors=True)
    for name, clips in sets.items():
        write_clips(data / name, clips)
    write_spare_responses(data, responses, used=[])
    left_out.write(data)
