"""RAVDESS (Livingstone and Russo): enrol on neutral speech, and test on emotion and on song.

Enrolment has the first of its two sentences and every test has the second, so the words never help.
"""

import re
from collections import defaultdict
from pathlib import Path

from pyrfn.corpora import librispeech
from pyrfn.corpora.background import background_clips, write_training
from pyrfn.corpora.base import MB, Corpus, Request, SetSize, Size
from pyrfn.corpora.common import Clip, CorpusInfo
from pyrfn.corpora.enrolment import write_test
from pyrfn.data.decoding import check_files
from pyrfn.errors import UserError
from pyrfn.ingest.download import fetch_archives
from pyrfn.ingest.left_out import LeftOut
from pyrfn.ingest.search import named_files

URL = "https://zenodo.org/record/1188976/files"
MD5 = {
    "Audio_Speech_Actors_01-24.zip": "md5:bc696df654c87fed845eb13823edef8a",
    "Audio_Song_Actors_01-24.zip": "md5:5411230427d67a21e18aa4d466e6d1b9",
}
# Audio alone, then the channel, emotion, intensity, sentence, repetition and actor.
CLIP_NAME = re.compile(
    r"03-0(?P<channel>[12])-0(?P<emotion>[1-8])-0[12]-0(?P<sentence>[12])-0[12]-(?P<actor>\d\d)"
)
NEUTRAL = "neutral"


class Ravdess(Corpus):
    recipes = ("sv",)
    published = True
    options = ("background_dir", "ir_dir")
    notice = (
        "RAVDESS's speech and song: about 430 MB, and 1.1 GB unpacked; CC BY-NC-SA 4.0. "
        "LibriSpeech's dev-clean, to train on: about 340 MB; CC BY 4.0."
    )
    size = Size(
        770 * MB,
        1450 * MB,
        {"train": SetSize(2_703, 19_400), "test": SetSize(1_298, 5_400)},
        training_speakers=40,
        trials=29_424,
    )

    def get(self, folder: Path, mirror: str) -> None:
        urls = {name: f"{mirror or URL}/{name}?download=1" for name in MD5}
        fetch_archives(urls, MD5, folder / "ravdess")
        librispeech.download(folder, mirror, "dev-clean")

    def prepare(self, source: Path, data: Path, request: Request) -> None:
        background = request.path("background_dir")
        if (source / "ravdess").is_dir() and (source / librispeech.BACKGROUND).is_dir():
            source, background = source / "ravdess", background or source / librispeech.BACKGROUND
        if not background:
            raise UserError(
                "--corpus ravdess with --corpus-dir needs --background-dir, which holds other "
                "speakers to train on"
            )
        left_out, enrolled, tests = LeftOut(), defaultdict(list), []
        for path, parts in named_files(source, CLIP_NAME, "03-01-01-01-01-01-01.wav is", left_out):
            actor, spoken = f"actor{parts['actor']}", parts["channel"] == "1"
            domain = (NEUTRAL if parts["emotion"] == "1" else "emotional") if spoken else "song"
            clip = Clip(f"{actor}-{path.stem}", path, actor, domain, path.stem, actor)
            if parts["sentence"] == "2":
                tests.append(clip)
            elif domain == NEUTRAL:
                enrolled[actor].append(clip)
            else:
                left_out.add("other takes of the enrolment's sentence", [path.name])
        if len(enrolled) < 2 or not any(clip.label in enrolled for clip in tests):
            raise UserError(f"{source}: needs two actors' neutral speech, and both sentences")
        training = background_clips(
            background, {clip.label for clip in tests} | {*enrolled}, left_out
        )
        check_files(clip.path for own in [tests, *enrolled.values()] for clip in own)
        trials = write_test(data, dict(sorted(enrolled.items())), tests)
        speakers = write_training(data, training, request)
        left_out.write(data)
        sizes = f"{len(enrolled)} actors, {trials:,} trials; trained on {speakers:,} other speakers"
        CorpusInfo(f"RAVDESS, {sizes}").write(data)
