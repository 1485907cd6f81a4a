"""The speakers of another corpus, to train on where a corpus has too few of its own."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

from pyrfn.corpora.base import Request
from pyrfn.corpora.common import Clip, audio_files, write_clips
from pyrfn.corpora.devices import response_files, write_spare_responses
from pyrfn.corpora.speech_commands import CLIP_NAME as COMMAND_NAME
from pyrfn.errors import UserError
from pyrfn.ingest.left_out import LeftOut

CHAPTER_NAME = re.compile(r"(?P<speaker>[0-9]+)-(?P<chapter>[0-9]+)-[0-9]+")  # LibriSpeech's
READ = "read"  # the domain of its audio books
MANY_DOMAINS = 20


def background_clips(folder: Path, tested: Collection[str], left_out: LeftOut) -> list[Clip]:
    """From Speech Commands, LibriSpeech or `[<domain>/]<speaker>/.../<file>`, less the `tested`."""
    folder = folder.resolve()
    paths = [path.relative_to(folder) for path in audio_files(folder, left_out)]
    sounds = {path for path in paths if path.parent.name.startswith("_")}
    left_out.add("audio in folders such as _background_noise_", sounds)
    paths = [path for path in paths if path not in sounds]
    by_domain = _starts_with_domains(paths)
    clips: dict[str, Clip] = {}
    for inside in paths:
        path, names = folder / inside, ["_".join(n.split()) for n in inside.with_suffix("").parts]
        if named := _named_speaker(inside):
            speaker, domain = named
        elif names[1 + by_domain :]:
            speaker, domain = names[by_domain], "background"
        else:
            raise UserError(f"{path}: its speaker is unknown; put it in a folder for that speaker")
        domain = names[0] if by_domain and names[1:] else domain
        key = "-".join([speaker, *(name for name in names if name != speaker)])
        if speaker in tested:
            left_out.add("background clips of a tested speaker", [inside])
        elif clips.setdefault(key, Clip(key, path, speaker, domain, key, speaker)).path != path:
            left_out.add("second files of one name", [inside])
    if len({clip.label for clip in clips.values()}) < 2:
        raise UserError(f"{folder}: training needs two speakers or more who are not tested")
    if by_domain:
        print(f"{folder}: read as <domain>/<speaker>/<file>, {_speakers_by_domain(clips.values())}")
    return list(clips.values())


def _named_speaker(path: Path) -> tuple[str, str] | None:
    """The speaker and the domain, where a corpus's file names tell them."""
    if parts := COMMAND_NAME.fullmatch(path.stem):
        return parts["speaker"], "_".join(path.parent.name.split())
    if parts := CHAPTER_NAME.fullmatch(path.stem):
        return parts["speaker"], READ
    return None


def _starts_with_domains(paths: Sequence[Path]) -> bool:
    """Whether the top folders are domains that hold speakers, and not speakers with sessions."""
    unnamed = [path for path in paths if not _named_speaker(path)]
    if not unnamed:  # then the names show where the speakers' folders are
        in_second = all(path.parts[1:2] == (_named_speaker(path) or ())[:1] for path in paths)
        return in_second and len({path.parts[0] for path in paths}) > 1
    deep = [path for path in unnamed if path.parts[2:]]
    tops, seconds = (len({path.parts[level] for path in deep}) for level in (0, 1))
    # Domains are few, and have more speakers than a speaker has sessions.
    return 2 * len(deep) > len(unnamed) and seconds > (tops if tops < MANY_DOMAINS else tops**2)


def _speakers_by_domain(clips: Iterable[Clip]) -> str:
    pairs = {(clip.domain, clip.label) for clip in clips}
    counts = Counter(domain for domain, _ in pairs)
    shared = sum(count > 1 for count in Counter(speaker for _, speaker in pairs).values())
    listed = ", ".join(f"{count:,} in {domain}" for domain, count in sorted(counts.items()))
    return f"with speakers: {listed}" + f"; {shared:,} are in several domains" * bool(shared)


def write_training(data: Path, clips: list[Clip], request: Request) -> int:
    """Returns the number of speakers."""
    write_clips(data / "train", clips, labels="speakers")
    write_spare_responses(data, response_files(request.path("ir_dir"), data / "generated"), used=[])
    return len({clip.label for clip in clips})
