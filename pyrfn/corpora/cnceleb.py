"""CN-Celeb 1 (Fan et al.), in either release. The domain is the genre.

`train` holds the speakers of `dev.lst`. `test` holds the test files, the joined enrolment files and
the pieces that those were joined from, with `trials` and `enroll.map`.
"""

import re
from pathlib import Path

from pyrfn.corpora.base import GB, Corpus, Request, SetSize, Size
from pyrfn.corpora.common import (
    ENROLMENT_DOMAIN,
    Clip,
    CorpusInfo,
    audio_files,
    find_audio,
    write_clips,
)
from pyrfn.corpora.devices import response_files, write_spare_responses
from pyrfn.data.columns import Words
from pyrfn.data.keys import bare
from pyrfn.data.tables import read_table, write_table
from pyrfn.data.trials import ENROLMENT_MAP, TRIALS, Trials
from pyrfn.errors import UserError, some_of
from pyrfn.files import numbered_lines
from pyrfn.ingest.download import fetch_archives
from pyrfn.ingest.left_out import LeftOut

URL = "https://www.openslr.org/resources/82"
ARCHIVE, MD5 = "cn-celeb_v2.tar.gz", "7ab1b214028a7439e26608b2d5a0336c"
OFFICIAL_SIZE = (797, 3_484_292)  # training speakers and trials
SMALL_BELOW = 400  # training speakers

UTTERANCE = re.compile(r"(?P<speaker>\w+)-(enroll-)?(?P<genre>\w+)(-\S+)?")
UNPACK = "unpack the whole archive"


class CnCeleb(Corpus):
    recipes = ("sv",)
    published = True
    imitation = ""  # the description of a subclass that only has this layout
    notice = "CN-Celeb 1: 22 GB, and as much again unpacked; for its licence, see openslr.org/82."
    # The seconds follow from the corpus's mean length, which is near 7.8 s.
    size = Size(
        22 * GB,
        22 * GB,
        {"train": SetSize(107_953, 840_000), "test": SetSize(18_772, 150_000)},
        training_speakers=OFFICIAL_SIZE[0],
        trials=OFFICIAL_SIZE[1],
    )

    def get(self, folder: Path, mirror: str) -> None:
        fetch_archives({ARCHIVE: f"{mirror or URL}/{ARCHIVE}"}, {ARCHIVE: f"md5:{MD5}"}, folder)

    def prepare(self, source: Path, data: Path, request: Request) -> None:
        root = _find_root(source.resolve())
        trials = Trials.read(root / "eval/lists/trials.lst")
        targets = int(trials.is_target.sum())
        enrol, test = (Words([*map(bare, c.names)], c.codes) for c in (trials.enrol, trials.test))
        pieces = _enrolment_pieces(root)
        listed = {key: root / f"eval/enroll/{key}.wav" for key in enrol.names}
        listed |= {key: root / f"eval/test/{key}.wav" for key in test.names}
        listed |= {key: path for members in pieces.values() for key, path in members.items()}
        files = find_audio(listed.values(), UNPACK)
        tested = [_clip(key, files[path]) for key, path in listed.items()]
        left_out = LeftOut()
        training = _training_clips(root, {clip.label for clip in tested}, left_out)
        used = set(files.values())
        untried = (file for file in audio_files(root / "eval", LeftOut()) if file not in used)
        left_out.add("evaluation files in no trial", (file.relative_to(root) for file in untried))
        responses = response_files(request.path("ir_dir"), data / "generated")

        write_clips(data / "train", training, labels="speakers")
        write_clips(data / "test", tested, labels="speakers")
        Trials(enrol, test, trials.labels).write(data / "test" / TRIALS)
        print(f"{data / 'test' / TRIALS}: {len(trials):,} trials, {targets:,} of them targets")
        if pieces:
            lines = {model: " ".join(members) for model, members in pieces.items()}
            write_table(data / "test" / ENROLMENT_MAP, lines)
        else:
            (data / "test" / ENROLMENT_MAP).unlink(missing_ok=True)
        write_spare_responses(data, responses, used=[])
        left_out.write(data)

        speakers = len({clip.label for clip in training})
        CorpusInfo(
            self.imitation
            or f"CN-Celeb 1, {speakers:,} training speakers and {len(trials):,} trials",
            official=not self.imitation and (speakers, len(trials)) == OFFICIAL_SIZE,
            small_copy=not self.imitation and speakers < SMALL_BELOW,
        ).write(data)


def _find_root(source: Path) -> Path:
    roots = [source, source / "CN-Celeb_flac", source / "CN-Celeb"]
    root = next((one for one in roots if (one / "data").is_dir()), source)
    needed = ["data", "dev/dev.lst", "eval/lists/trials.lst"]
    if absent := [name for name in needed if not (root / name).exists()]:
        raise UserError(
            f"{root}: has no {some_of(absent)}; --corpus-dir must hold data/, dev/ and eval/, "
            f"so {UNPACK}"
        )
    return root


def _training_clips(root: Path, tested: set[str], left_out: LeftOut) -> list[Clip]:
    """Only the speakers of `dev.lst`: `data/` holds the evaluation speakers too."""
    path, folders = root / "dev/dev.lst", {f.name: f for f in (root / "data").iterdir()}
    clips: dict[str, list[Clip]] = {}
    for number, speaker in numbered_lines(path):
        if speaker in tested:
            raise UserError(f"{path}:{number}: {speaker} is an evaluation speaker; remove the line")
        if speaker not in folders or not (files := audio_files(folders[speaker], left_out)):
            raise UserError(
                f"{path}:{number}: data/ has no audio of {speaker!r}; {UNPACK}, or remove the line"
            )
        clips[speaker] = [_clip(f"{speaker}-{file.stem}", file) for file in files]
    left_out.add("what data/ holds beside the listed speakers", folders.keys() - {*clips, *tested})
    return [clip for own in clips.values() for clip in own]


def _enrolment_pieces(root: Path) -> dict[str, dict[str, Path]]:
    """By model, the files under `data/`, with ids that no test file can have."""
    if not (path := root / "eval/lists" / ENROLMENT_MAP).exists():
        return {}
    pieces = {}
    for model, names in read_table(path).items():
        files = [Path(name.removeprefix("data/")) for name in names.split()]
        pieces[bare(model)] = {f"{f.parent.name}-enroll-{f.stem}": root / "data" / f for f in files}
    return pieces


def _clip(key: str, path: Path) -> Clip:
    if not (parts := UTTERANCE.fullmatch(key)):
        raise UserError(
            f"{path}: its id '{key}' is not of the form <speaker>-<genre>-<number>; rename it"
        )
    domain = ENROLMENT_DOMAIN if key.split("-")[1] == "enroll" else parts["genre"]
    return Clip(key, path, parts["speaker"], domain, key, parts["speaker"])
