"""The speakers of another corpus, to train on where a corpus has too few of its own."""

import re
from collections.abc import Collection
from pathlib import Path

from pyrfn.corpora.base import Request
from pyrfn.corpora.common import Clip, audio_files, write_clips
from pyrfn.corpora.devices import response_files, write_spare_responses
from pyrfn.corpora.left_out import LeftOut
from pyrfn.corpora.speech_commands import CLIP_NAME as COMMAND_NAME
from pyrfn.errors import UserError

CHAPTER_NAME = re.compile(r"(?P<speaker>[0-9]+)-(?P<chapter>[0-9]+)-[0-9]+")  # LibriSpeech's
READ = "read"  # the domain of its audio books


def background_clips(folder: Path, tested: Collection[str], left_out: LeftOut) -> list[Clip]:
    """From Speech Commands, LibriSpeech or `<speaker>/.../<file>`, less the `tested` speakers."""
    clips: dict[str, Clip] = {}
    for path in audio_files(folder := folder.resolve(), left_out):
        inside = path.relative_to(folder)
        names = ["_".join(part.split()) for part in inside.with_suffix("").parts]
        if path.parent.name.startswith("_"):
            left_out.add("audio in folders such as _background_noise_", [inside])
            continue
        if parts := COMMAND_NAME.fullmatch(path.stem):
            speaker, domain = parts["speaker"], "_".join(path.parent.name.split())
        elif parts := CHAPTER_NAME.fullmatch(path.stem):
            speaker, domain = parts["speaker"], READ
        elif names[1:]:
            speaker, domain = names[0], "background"
        else:
            raise UserError(f"{path}: its speaker is unknown; put it in a folder for that speaker")
        key = "-".join([speaker, *(name for name in names if name != speaker)])
        if speaker in tested:
            left_out.add("background clips of a tested speaker", [inside])
        elif clips.setdefault(key, Clip(key, path, speaker, domain, key, speaker)).path != path:
            left_out.add("second files of one name", [inside])
    if len({clip.label for clip in clips.values()}) < 2:
        raise UserError(f"{folder}: training needs two speakers or more who are not tested")
    return list(clips.values())


def write_training(data: Path, clips: list[Clip], request: Request) -> int:
    """Returns the number of speakers."""
    write_clips(data / "train", clips, labels="speakers")
    write_spare_responses(data, response_files(request.path("ir_dir"), data / "generated"), used=[])
    return len({clip.label for clip in clips})
