"""LibriSpeech (Panayotov et al.) for verification across sessions: no chapter has two roles."""

from collections import defaultdict
from pathlib import Path
from typing import ClassVar

from pyrfn.corpora.background import CHAPTER_NAME, READ, background_clips, write_training
from pyrfn.corpora.base import MB, Corpus, Request, SetSize, Size
from pyrfn.corpora.common import Clip, CorpusInfo, write_clips
from pyrfn.corpora.enrolment import write_test
from pyrfn.data.decoding import check_files
from pyrfn.errors import UserError
from pyrfn.ingest.download import fetch_archives
from pyrfn.ingest.left_out import LeftOut
from pyrfn.ingest.search import named_files

NOTICE = "LibriSpeech's test-clean and dev-clean: about 700 MB, and as much unpacked; CC BY 4.0."
URL = "https://www.openslr.org/resources/12"
MD5 = {
    "test-clean": "32fa31d27d2e1cad72775fee3f4849a9",
    "dev-clean": "42e2234ba48799c1f50f24a7926300a1",
}
BACKGROUND = Path("LibriSpeech/dev-clean")  # below the folder of a download
ENROLMENT_CLIPS, MAX_CLIPS, MAX_SPEAKERS = 2, 50, 250  # MAX_CLIPS of one speaker in one role

Chapters = list[list[Clip]]  # of one speaker, the longest first


class LibriSpeech(Corpus):
    recipes = ("sv",)
    published = True
    options: ClassVar[tuple[str, ...]] = ("background_dir", "ir_dir")
    notice = NOTICE
    size = Size(
        685 * MB,
        720 * MB,
        {"train": SetSize(2_703, 19_400), "test": SetSize(1_200, 9_000)},
        training_speakers=40,
        trials=32_000,
    )

    def get(self, folder: Path, mirror: str) -> None:
        download(folder, mirror, *MD5)

    def prepare(self, source: Path, data: Path, request: Request) -> None:
        left_out = LeftOut()
        speakers, training = _read(source, request, left_out)
        verified = _with_chapters(speakers, 2, 2, source)
        enrolled = {name: own[-1][:ENROLMENT_CLIPS] for name, own in verified.items()}
        tests = [clip for own in verified.values() for clip in _spread(own[:-1])]
        used = [*tests, *(clip for own in enrolled.values() for clip in own)]
        check_files(clip.path for clip in used)
        trials = write_test(data, enrolled, tests)
        count = write_training(data, training, request)
        _finish(data, speakers, [*used, *training], left_out)
        sizes = f"{count:,} training and {len(verified)} verified speakers, {trials:,} trials"
        CorpusInfo(f"LibriSpeech across chapters, {sizes}").write(data)


class LibriSpeechProbes(LibriSpeech):
    name = "librispeech"
    key = "librispeech"
    recipes = ("rnorm",)
    options = ("background_dir",)
    size = Size(
        685 * MB,
        720 * MB,
        {
            "background": SetSize(2_703, 19_400),
            "enrol": SetSize(30, 220),
            "dev": SetSize(1_000, 7_400),
            "test": SetSize(1_000, 7_400),
        },
        training_speakers=40,
    )

    def prepare(self, source: Path, data: Path, request: Request) -> None:
        """The other speakers are the open set, half in `dev` and half in `test`."""
        left_out = LeftOut()
        speakers, training = _read(source, request, left_out)
        clients = _with_chapters(speakers, 3, 3, source)
        known = {*clients, *(clip.label for clip in training)}
        strangers = [own for name, own in speakers.items() if name not in known][:MAX_SPEAKERS]
        roles = {
            "enrol": [[own[-1][:ENROLMENT_CLIPS]] for own in clients.values()],
            "dev": [*(own[:1] for own in clients.values()), *strangers[::2]],
            "test": [*(own[1:-1] for own in clients.values()), *strangers[1::2]],
        }
        sets = {"background": training}
        sets |= {role: [c for own in them for c in _spread(own)] for role, them in roles.items()}
        for name, clips in sets.items():
            write_clips(data / name, clips, labels="speakers")
        _finish(data, speakers, [clip for own in sets.values() for clip in own], left_out)
        CorpusInfo("LibriSpeech across chapters").write(data)


def download(folder: Path, mirror: str, *parts: str) -> None:
    checksums = {f"{part}.tar.gz": f"md5:{MD5[part]}" for part in parts}
    fetch_archives({name: f"{mirror or URL}/{name}" for name in checksums}, checksums, folder)


def _read(
    source: Path, request: Request, left_out: LeftOut
) -> tuple[dict[str, Chapters], list[Clip]]:
    """The speakers, and the clips to train on: without others, those of speakers of one chapter."""
    background = request.path("background_dir")
    if (source / BACKGROUND).is_dir() and (tested := source / "LibriSpeech/test-clean").is_dir():
        source, background = tested, background or source / BACKGROUND
    chapters: dict[str, dict[str, list[Clip]]] = defaultdict(lambda: defaultdict(list))
    form = "LibriSpeech's <speaker>-<chapter>-<number>.flac"
    for path, parts in named_files(source, CHAPTER_NAME, form, left_out):
        name = parts["speaker"]
        chapters[name][parts["chapter"]].append(Clip(path.stem, path, name, READ, path.stem, name))
    speakers = {name: sorted(own.values(), key=len, reverse=True) for name, own in chapters.items()}
    if background:
        return speakers, background_clips(background, speakers, left_out)
    training = [clip for own in speakers.values() if len(own) == 1 for clip in own[0]]
    if len({clip.label for clip in training}) < 2:
        raise UserError(f"{source}: has no speakers to spare for training; give --background-dir")
    return speakers, training


def _with_chapters(
    speakers: dict[str, Chapters], chapters: int, fewest: int, source: Path
) -> dict[str, Chapters]:
    names = [name for name, own in speakers.items() if len(own) >= chapters][:MAX_SPEAKERS]
    if len(names) < fewest:
        raise UserError(f"{source}: needs {fewest} speakers with {chapters} chapters each")
    return {name: speakers[name] for name in names}


def _spread(chapters: Chapters) -> list[Clip]:
    """Up to MAX_CLIPS, evenly from the chapters."""
    turns = sorted((turn, clip) for own in chapters for turn, clip in enumerate(own))
    return [clip for _, clip in turns[:MAX_CLIPS]]


def _finish(data: Path, speakers: dict[str, Chapters], used: list[Clip], left_out: LeftOut) -> None:
    every = {clip.id for chapters in speakers.values() for own in chapters for clip in own}
    reason = "clips past the share of a role, or of speakers with too few chapters"
    left_out.add(reason, every - {clip.id for clip in used})
    left_out.write(data)
