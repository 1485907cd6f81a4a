"""What the corpora share: the clips that they list, and the files that they become."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import NamedTuple, Self

from pyrfn.data.audio import AUDIO_SUFFIXES as AUDIO_SUFFIXES
from pyrfn.data.datadir import DataDir, Tables, is_dummy, write_data_dir
from pyrfn.data.pipes import scp_value
from pyrfn.data.units import SOURCES
from pyrfn.errors import UserError, some_of
from pyrfn.files import read_record, read_text, write_record
from pyrfn.ingest.search import audio_files as audio_files
from pyrfn.ingest.search import find_audio as find_audio

FORMAT_VERSION = 1
LAST_CORPUS = "last_corpus"  # in data/
ENROLMENT_DOMAIN = "enrolment"  # never reported, since a trial has its test utterance's domain
MAX_DOMAINS_SHOWN = 12


@dataclass(frozen=True)
class CorpusInfo:
    """`data/<corpus>/corpus.json`. It is written last, so it also marks a finished preparation."""

    description: str
    official: bool = False  # the whole corpus with its published split, as a paper would use it
    small_copy: bool = False  # too little of it for the paper's settings
    training_speakers: int | None = None  # set where the domain is the speaker

    def write(self, corpus_dir: Path) -> None:
        write_record(corpus_dir / "corpus.json", FORMAT_VERSION, asdict(self))

    @classmethod
    def read(cls, corpus_dir: Path) -> Self | None:
        path = corpus_dir / "corpus.json"
        return cls(**read_record(path, FORMAT_VERSION)) if path.exists() else None


class Clip(NamedTuple):
    id: str
    path: Path
    label: str
    domain: str
    recording: str  # shared by copies of one sound through several devices
    speaker: str | None = None
    source: str | None = None  # the place, or the longer recording, that it was cut from


def prepared_options(data: Path) -> dict[str, str]:
    """What `data/<corpus>/options/` says it was prepared with: a file for each option."""
    files = (data / "options").glob("[!.]*")
    return {file.name: read_text(file).removesuffix("\n") for file in files}


def write_clips(
    path: Path, clips: Sequence[Clip], *, announce: bool = True, labels: str = "classes"
) -> None:
    """Write a data directory, and say what it holds."""
    if not clips:
        raise UserError(f"{path}: the corpus has no clips for this set; check its lists")
    write_data_dir(path, clip_tables(clips))
    if announce:
        classes = len({clip.label for clip in clips})
        print(f"{path}: {len(clips)} clips of {classes} {labels}; {_domain_counts(clips)}")


def clip_tables(clips: Sequence[Clip]) -> Tables:
    counts = Counter(clip.id for clip in clips)
    for clip in clips:
        if counts[clip.id] > 1 or len(clip.id.split()) != 1:
            raise UserError(f"{clip.path}: its id '{clip.id}' is listed twice or holds a blank")
    tables = {
        "wav.scp": {clip.id: scp_value(clip.path) for clip in clips},
        "utt2spk": {clip.id: clip.speaker or clip.id for clip in clips},
        "utt2label": {clip.id: clip.label for clip in clips},
        "utt2domain": {clip.id: clip.domain for clip in clips},
        "utt2uniq": {clip.id: clip.recording for clip in clips},
    }
    if any(clip.source for clip in clips):
        tables[SOURCES] = {clip.id: clip.source or clip.recording for clip in clips}
    return tables


def read_clip_list(path: Path) -> list[Clip]:
    """What `write_clips` wrote."""
    data = DataDir(path)
    files = data.column("wav.scp")
    columns = [data.column(f"utt2{name}") for name in ("label", "domain", "uniq", "spk")]
    return [Clip(key, Path(files[key]), *(c[key] for c in columns)) for key in data.ids]


def write_unlabelled(path: Path, files: Sequence[Path]) -> None:
    """A data directory of sounds for augmentation."""
    ids = {f"{n:03d}-{'_'.join(file.stem.split())}": file for n, file in enumerate(files)}
    wav_scp = {key: scp_value(file) for key, file in ids.items()}
    write_data_dir(path, {"wav.scp": wav_scp, "utt2spk": {key: key for key in ids}})


def _domain_counts(clips: Sequence[Clip]) -> str:
    domains = Counter(clip.domain for clip in clips if not is_dummy(clip.domain))
    if all(clip.speaker == clip.domain for clip in clips):
        return f"{len(domains)} speakers"
    counts = (f"{name} {count}" for name, count in sorted(domains.items()))
    return some_of(counts, MAX_DOMAINS_SHOWN)
