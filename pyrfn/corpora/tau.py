"""What the releases of TAU Urban Acoustic Scenes Mobile share: their archives and their lists."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import ClassVar

from pyrfn.corpora.base import Corpus, Request
from pyrfn.corpora.common import Clip, CorpusInfo, audio_files, find_audio, write_clips
from pyrfn.corpora.devices import response_files, write_spare_responses
from pyrfn.errors import UserError, some_of
from pyrfn.ingest.download import fetch_archives
from pyrfn.ingest.left_out import LeftOut
from pyrfn.ingest.sheets import read_rows

SMALL_BELOW = 2000  # training clips
DESCRIPTION = "TAU Urban Acoustic Scenes {} Mobile, development set"
NOTICE = DESCRIPTION + ": about 30 GB, and as much again unpacked; for non-commercial use only."


class Tau(Corpus):
    recipes = ("asc",)
    published = True
    year: ClassVar[int]
    url: ClassVar[str]
    md5: ClassVar[Mapping[str, str]]  # by the part of an archive's name
    official_sizes: ClassVar[Sequence[tuple[int, int]]]  # of the training and test lists
    in_pieces: ClassVar[bool] = False  # each segment is cut into ten clips

    @property
    def stem(self) -> str:
        return f"TAU-urban-acoustic-scenes-{self.year}-mobile-development"

    def get(self, folder: Path, mirror: str) -> None:
        checksums = {f"{self.stem}.{part}.zip": f"md5:{md5}" for part, md5 in self.md5.items()}
        urls = {name: f"{mirror or self.url}/{name}?download=1" for name in checksums}
        fetch_archives(urls, checksums, folder)

    def prepare(self, source: Path, data: Path, request: Request) -> None:
        root = source / self.stem if (source / self.stem).is_dir() else source
        train, test = self.read_split(root)
        responses = response_files(request.path("ir_dir"), data / "generated")
        write_clips(data / "train", train)
        write_clips(data / "test", test)
        write_spare_responses(data, responses, used=[])
        left_out, listed = LeftOut(), {clip.path for clip in train + test}
        if (audio := root / "audio").is_dir():
            unlisted = (file.name for file in audio_files(audio, left_out) if file not in listed)
            left_out.add("clips in neither list", unlisted)
        left_out.write(data)
        official = (len(train), len(test)) in self.official_sizes
        description = "a part of " * (not official) + DESCRIPTION.format(self.year)
        CorpusInfo(description, official, small_copy=len(train) < SMALL_BELOW).write(data)

    def read_split(self, root: Path) -> tuple[list[Clip], list[Clip]]:
        """The training and test clips of a folder in TAU's layout."""
        train, test = (self._read_list(root, f"fold1_{use}.csv") for use in ("train", "evaluate"))
        if shared := sorted({clip.id for clip in train} & {clip.id for clip in test}):
            raise UserError(
                f"{root}: both lists have {some_of(shared)}; use the corpus's own lists"
            )
        remedy = f"unpack all sixteen {self.stem}.audio.N.zip into {root.absolute().parent}"
        found = find_audio([clip.path for clip in train + test], remedy)
        train, test = ([c._replace(path=found[c.path]) for c in clips] for clips in (train, test))
        return train, test

    def _read_list(self, root: Path, name: str) -> list[Clip]:
        path = root / "evaluation_setup" / name
        if not path.is_file():
            raise UserError(
                f"{path}: no such file; --corpus-dir must hold audio/ and evaluation_setup/, "
                f"which comes from {self.stem}.meta.zip"
            )
        # A segment's pieces are one recording, so no split parts them.
        recording, piece = r"(?P<recording>(?P<place>(?P<scene>\w+)-\w+-\d+)-\d+)", r"-\d+"
        pattern = re.compile(recording + piece * self.in_pieces + r"-(?P<device>\w+)")
        clips = []
        for place, (filename, scene) in read_rows(path, ["filename", "scene_label"]):
            file = root / filename
            parts = pattern.fullmatch(file.stem)
            if not parts or parts["scene"] != scene:
                raise UserError(
                    f"{place}: expected audio/<scene>-<city>-<location>-<segment>"
                    f"{'-<piece>' * self.in_pieces}-<device>.wav and that same scene as its label, "
                    f"not '{filename}' and '{scene}'"
                )
            device, segment = parts["device"].upper(), parts["recording"]
            clips.append(Clip(file.stem, file, scene, device, segment, source=parts["place"]))
        return clips
