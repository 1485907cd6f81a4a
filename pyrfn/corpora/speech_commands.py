"""Speech Commands (Warden) as a twelve-class keyword task whose domain is the speaker.

`train`, `validation` and `test` hold their speakers' keywords, plus silence and other words.
`pool` holds every clip of the training speakers, and `train_spk<N>` is drawn from it.
"""

import hashlib
import math
import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from pyrfn.corpora.base import MB, Corpus, Request, SetSize, Size
from pyrfn.corpora.common import (
    Clip,
    CorpusInfo,
    audio_files,
    clip_tables,
    read_clip_list,
    write_clips,
    write_unlabelled,
)
from pyrfn.corpora.devices import response_files, write_spare_responses
from pyrfn.data.audio import Audio, write_audio
from pyrfn.data.datadir import SILENCE, UNKNOWN, DataDir
from pyrfn.data.parts import Part
from pyrfn.errors import UserError, some_of, suggest
from pyrfn.files import numbered_lines
from pyrfn.ingest.download import fetch_archives
from pyrfn.ingest.left_out import LeftOut
from pyrfn.ingest.search import add_not_audio, sort_files
from pyrfn.ingest.spelling import check_spellings

URL = "http://download.tensorflow.org/data"
SHA256 = {
    "0.01": "743935421bb51cccdb6bdd152e04c5c70274e935c82119ad7faeec31780d811d",
    "0.02": "af14739ee7dc311471de98f5f9d2c9191b18aedfe957f4a6ff791c709868ff58",
}
NOTICES = {
    "0.01": "Speech Commands v0.01: about 1.5 GB, and 2 GB unpacked; CC BY 4.0.",
    "0.02": "Speech Commands v0.02: about 2.4 GB, and 3.3 GB unpacked; CC BY 4.0.",
}
BYTES = {"0.01": (1500 * MB, 2000 * MB), "0.02": (2400 * MB, 3300 * MB)}  # packed and unpacked
RELEASE_BY_SIZE = {64_721: "0.01", 105_829: "0.02"}
SMALL_BELOW = 1000  # training speakers

KEYWORDS = ("yes", "no", "up", "down", "left", "right", "on", "off", "stop", "go")
KEYWORD_CLIPS_PER_FILLER = 10
LISTS = {"validation": "validation_list.txt", "test": "testing_list.txt"}
NOISE_FOLDER = "_background_noise_"
CLIP_NAME = re.compile(r"(?P<speaker>\S+)_nohash_(?P<take>\S+)")
RATE = 16000


class SpeechCommands(Corpus):
    name = "speech_commands"
    recipes = ("kws",)
    published = True
    options = ("keywords", "ir_dir")
    imitation = ""  # the description of a subclass that only has this layout
    notice = NOTICES["0.01"]
    size = Size(
        *BYTES["0.01"],
        {
            "train": SetSize(22_246, 22_246),
            "train_spk50": SetSize(761, 761),
            "train_spk100": SetSize(1_548, 1_548),
            "train_spk200": SetSize(3_464, 3_464),
            "train_spk1000": SetSize(17_062, 17_062),
            "validation": SetSize(3_093, 3_093),
            "test": SetSize(3_081, 3_081),
        },
        training_speakers=1503,
    )

    def get(self, folder: Path, mirror: str) -> None:
        download(folder, mirror)

    def prepare(self, source: Path, data: Path, request: Request) -> None:
        source, left_out = source.resolve(), LeftOut()
        keywords = list(
            dict.fromkeys(request.text("keywords").replace(",", " ").split() or KEYWORDS)
        )
        clips = find_clips(source, keywords, left_out)
        splits = _split(source, clips)
        responses = response_files(request.path("ir_dir"), data / "generated")

        write_audio(_silence_file(data), Audio(np.zeros(RATE, np.float32), RATE))
        write_clips(data / "pool", splits["train"], announce=False)
        for name, members in splits.items():
            write_clips(data / name, kept := _balanced(members, name, data))
            spare = {clip.id for clip in members} - {clip.id for clip in kept}
            left_out.add(f"other words past the share of {UNKNOWN}", spare)
        left_out.write(data)
        _write_noise(source / NOISE_FOLDER, data / "noise")
        write_spare_responses(data, responses, used=[])
        speakers = len({clip.domain for clip in splits["train"]})
        for earlier in sorted(data.glob("train_spk*")):
            count = earlier.name.removeprefix("train_spk")
            if count.isdecimal() and int(count) <= speakers:
                with suppress(UserError):  # it is refused when a run asks for it
                    speaker_subset(data, int(count)).write()

        release = RELEASE_BY_SIZE.get(len(clips))
        whole = (
            f"Speech Commands v{release}" if release else f"{len(clips):,} clips of Speech Commands"
        )
        usual_words = set(keywords) == set(KEYWORDS)
        CorpusInfo(
            (self.imitation or whole)
            + ("" if usual_words else f"; keywords {', '.join(keywords)}"),
            official=release == "0.01" and usual_words,
            small_copy=not self.imitation and speakers < SMALL_BELOW,
            training_speakers=speakers,
        ).write(data)


class SpeechCommandsV2(SpeechCommands):
    name = "speech_commands_v2"
    notice = NOTICES["0.02"]
    size = Size(
        *BYTES["0.02"],
        {
            "train": SetSize(36_923, 36_923),
            "validation": SetSize(4_445, 4_445),
            "test": SetSize(4_890, 4_890),
        },
        training_speakers=2112,
    )

    def get(self, folder: Path, mirror: str) -> None:
        download(folder, mirror, "0.02")


def download(folder: Path, mirror: str, release: str = "0.01") -> None:
    name = f"speech_commands_v{release}.tar.gz"
    fetch_archives({name: f"{mirror or URL}/{name}"}, {name: f"sha256:{SHA256[release]}"}, folder)


def speaker_subset(corpus_dir: Path, count: int) -> Part:
    """The clips of the first speakers met in the sorted paths, so that subsets nest."""
    pool = read_clip_list(corpus_dir / "pool")
    pool.sort(key=lambda clip: (clip.path.parent.name, clip.path.stem))
    admitted = set(list(dict.fromkeys(clip.domain for clip in pool))[:count])
    members = _balanced([clip for clip in pool if clip.domain in admitted], "train", corpus_dir)
    if absent := sorted({clip.label for clip in pool} - {clip.label for clip in members}):
        raise UserError(
            f"the first {count} training speakers have no clip of {some_of(absent)}; "
            "raise --num-speakers"
        )
    rule = f"the first {count} speakers, with a share of other words from pool, and of silence"
    path = corpus_dir / f"train_spk{count}"
    return Part(DataDir(corpus_dir / "train"), path, clip_tables(members), rule)


def split_by_hash(speaker: str) -> str:
    """The rule that made the corpus's own lists."""
    percent = sha1(speaker) % 2**27 * 100 / (2**27 - 1)
    return "validation" if percent < 10 else "test" if percent < 20 else "train"


def find_clips(
    source: Path, keywords: Sequence[str], left_out: LeftOut | None = None
) -> dict[str, Clip]:
    """Every spoken clip, by `word/stem`: the lists say .wav where a copy may hold FLAC."""
    left_out, files = left_out or LeftOut(), defaultdict(list)
    audio, others = sort_files(source, left_out)
    add_not_audio(left_out, source, (file for file in others if file.name not in LISTS.values()))
    for file in audio:
        folder, *rest = file.relative_to(source).parts
        if rest and not folder.startswith("_"):
            files[folder].append(file)
        elif folder != NOISE_FOLDER:
            left_out.add("audio outside the words' folders", [file.relative_to(source)])
    check_spellings("word", ((word, str(source / word)) for word in files))
    clips: dict[str, Clip] = {}
    for word, paths in files.items():
        for path in paths:
            if path.parent.name != word or not (parts := CLIP_NAME.fullmatch(path.stem)):
                raise UserError(
                    f"{path}: expected <word>/<speaker>_nohash_<take>.wav directly under "
                    "--corpus-dir; name the folder that holds the words, or remove this file"
                )
            key = f"{parts['speaker']}-{'_'.join(word.split())}-{parts['take']}"
            label, speaker = word if word in keywords else UNKNOWN, parts["speaker"]
            if twin := clips.get(f"{word}/{path.stem}"):
                left_out.add("clips that are there in another format", [twin.path])
            clips[f"{word}/{path.stem}"] = Clip(key, path, label, speaker, key, speaker)
    if not clips:
        raise UserError(f"{source}: holds no clips; --corpus-dir must have a folder for each word")
    words = list(files)
    if absent := [word for word in keywords if word not in words]:
        raise UserError(f"{source}: has no clips of '{absent[0]}'; {suggest(absent[0], words)}")
    return clips


def assign_splits(source: Path, clips: dict[str, Clip]) -> dict[str, str]:
    """Each clip's split, by the corpus's lists or else by its rule. One not named is training."""
    if any((source / name).exists() for name in LISTS.values()):
        return _read_lists(source, clips)
    return {name: split_by_hash(clip.domain) for name, clip in clips.items()}


def _split(source: Path, clips: dict[str, Clip]) -> dict[str, list[Clip]]:
    assigned = assign_splits(source, clips)
    splits: dict[str, list[Clip]] = {"train": [], "validation": [], "test": []}
    first_seen: dict[str, tuple[str, str]] = {}
    for name, clip in clips.items():
        split = assigned.get(name, "train")
        other_split, other_name = first_seen.setdefault(clip.domain, (split, name))
        if split != other_split:
            raise UserError(
                f"{source}: its lists put speaker {clip.domain} in both {other_split} "
                f"({other_name}) and {split} ({name}); give each speaker's clips to one split"
            )
        splits[split].append(clip)
    for split, members in splits.items():
        if all(clip.label == UNKNOWN for clip in members):
            raise UserError(
                f"{source}: no keyword clip falls in the {split} split; get the whole corpus, or "
                f"write {' and '.join(LISTS.values())} with speakers of your choice"
            )
    return splits


def _read_lists(source: Path, clips: dict[str, Clip]) -> dict[str, str]:
    assigned: dict[str, str] = {}
    for split, name in LISTS.items():
        path, absent = source / name, []
        if not path.exists():
            raise UserError(
                f"{path}: no such file; get both lists, or remove both to split by hash"
            )
        for number, line in numbered_lines(path):
            key = re.sub(r"^\./|\.(wav|flac)$", "", line.replace("\\", "/"), flags=re.IGNORECASE)
            if key not in clips:
                absent.append(f"{line!r} on line {number}")
            elif assigned.setdefault(key, split) != split:
                raise UserError(f"{path}:{number}: '{line}' is in both lists; keep it in one")
        if absent:
            raise UserError(
                f"{path}: {len(absent)} listed clips are absent: {some_of(absent, 2)}; "
                "unpack the whole archive, or remove those lines"
            )
    return assigned


def _balanced(clips: Sequence[Clip], split: str, corpus_dir: Path) -> list[Clip]:
    """All keywords, a tenth as many other words if there are enough, and as much silence."""
    keywords = [clip for clip in clips if clip.label != UNKNOWN]
    others = sorted((clip for clip in clips if clip.label == UNKNOWN), key=lambda c: sha1(c.id))
    share = math.ceil(len(keywords) / KEYWORD_CLIPS_PER_FILLER)

    # A speaker who says no keyword keeps one clip, so that N speakers are N speakers.
    heard = {clip.domain for clip in keywords}
    reserved = {clip.domain: clip for clip in reversed(others) if clip.domain not in heard}
    rest = [clip for clip in others if reserved.get(clip.domain) is not clip]
    unknown = [*reserved.values(), *rest][: max(share, len(reserved))]

    dummy = f"{SILENCE}{split}"
    quiet = Clip(dummy, _silence_file(corpus_dir), SILENCE, dummy, dummy, dummy)
    return [*keywords, *unknown, *(quiet._replace(id=f"{dummy}-{n:05d}") for n in range(share))]


def _write_noise(folder: Path, data_dir: Path) -> None:
    if folder.is_dir() and (files := audio_files(folder, LeftOut())):
        write_unlabelled(data_dir, files)
    else:
        print(
            f'{folder}: holds no noise; get it, or train with --set "augment.noise.probability=0"'
        )


def _silence_file(corpus_dir: Path) -> Path:
    return corpus_dir / "audio" / "silence.wav"


def sha1(text: str) -> int:
    return int(hashlib.sha1(text.encode(), usedforsecurity=False).hexdigest(), 16)
