"""What the releases of TAU Urban Acoustic Scenes Mobile share: their archives and their lists."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from pyrfn.corpora.common import Clip, CorpusInfo, audio_files, find_audio, write_clips
from pyrfn.corpora.devices import response_files, write_spare_responses
from pyrfn.errors import UserError, some_of
from pyrfn.ingest.download import fetch_archives
from pyrfn.ingest.left_out import LeftOut
from pyrfn.ingest.sheets import read_rows

SMALL_BELOW = 2000  # training clips


class Release(NamedTuple):
    year: int
    official_sizes: Sequence[tuple[int, int]]  # of the training and test lists
    in_pieces: bool = False  # each segment is cut into ten clips

    @property
    def name(self) -> str:
        return f"TAU-urban-acoustic-scenes-{self.year}-mobile-development"

    @property
    def description(self) -> str:
        return f"TAU Urban Acoustic Scenes {self.year} Mobile, development set"

    @property
    def notice(self) -> str:
        size = "about 30 GB, and as much again unpacked"
        return f"{self.description}: {size}; for non-commercial use only."

    def download(self, folder: Path, url: str, md5_by_part: Mapping[str, str]) -> None:
        checksums = {f"{self.name}.{part}.zip": f"md5:{md5}" for part, md5 in md5_by_part.items()}
        fetch_archives({name: f"{url}/{name}?download=1" for name in checksums}, checksums, folder)

    def prepare(self, source: Path, corpus_dir: Path, ir_dir: Path | None = None) -> None:
        root = source / self.name if (source / self.name).is_dir() else source
        train, test = self.read_split(root)
        responses = response_files(ir_dir, corpus_dir / "generated")
        write_clips(corpus_dir / "train", train)
        write_clips(corpus_dir / "test", test)
        write_spare_responses(corpus_dir, responses, used=[])
        left_out, listed = LeftOut(), {clip.path for clip in train + test}
        if (audio := root / "audio").is_dir():
            unlisted = (file.name for file in audio_files(audio, left_out) if file not in listed)
            left_out.add("clips in neither list", unlisted)
        left_out.write(corpus_dir)
        official = (len(train), len(test)) in self.official_sizes
        description = self.description if official else f"a part of {self.description}"
        CorpusInfo(description, official, small_copy=len(train) < SMALL_BELOW).write(corpus_dir)

    def read_split(self, root: Path) -> tuple[list[Clip], list[Clip]]:
        """The training and test clips of a folder in TAU's layout."""
        train, test = (self._read_list(root, f"fold1_{use}.csv") for use in ("train", "evaluate"))
        if shared := sorted({clip.id for clip in train} & {clip.id for clip in test}):
            raise UserError(
                f"{root}: both lists have {some_of(shared)}; use the corpus's own lists"
            )
        remedy = f"unpack all sixteen {self.name}.audio.N.zip into {root.absolute().parent}"
        found = find_audio([clip.path for clip in train + test], remedy)
        train, test = ([c._replace(path=found[c.path]) for c in clips] for clips in (train, test))
        return train, test

    def _read_list(self, root: Path, name: str) -> list[Clip]:
        path = root / "evaluation_setup" / name
        if not path.is_file():
            raise UserError(
                f"{path}: no such file; --corpus-dir must hold audio/ and evaluation_setup/, "
                f"which comes from {self.name}.meta.zip"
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
