"""A data directory's archives for one front end, and whether they still match its audio.

Each lies in `<data dir>/archives/<kind>_<fingerprint of the settings>/`, so that runs with the
same front end share one, and runs with different ones never collide.
"""

import fcntl
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Generic, TypeVar

from filelock import FileLock

from pyrfn.data.archives import read_entry
from pyrfn.data.cepstra import CepstraConfig
from pyrfn.data.config import CUTS, FeatureConfig
from pyrfn.data.datadir import PUBLISHED, DataDir, back_up
from pyrfn.data.store_sources import FORMAT_VERSION, source_of
from pyrfn.data.tables import Table, read_table, write_table
from pyrfn.errors import MissingFeatures
from pyrfn.files import digest, read_record, write_record

LISTS = {"feats.scp": "scp", "utt2num_samples": "samples", "utt2digest": "digests"}  # and parts

Config = TypeVar("Config", FeatureConfig, CepstraConfig)


@dataclass(frozen=True)
class Store(Generic[Config]):
    """Features, as frames × bins, or with `waveforms` the resampled audio, as vectors."""

    data: DataDir
    config: Config
    waveforms: bool = False

    @property
    def path(self) -> Path:
        # A cut that is off is left out, as archives were named before there were any.
        settings = {k: v for k, v in self.config.model_dump().items() if v or k not in CUTS}
        name = f"{self.config.kind}_{digest(settings)[:8]}"
        if self.waveforms:
            name = f"{'speech' if 'speech_only' in settings else 'audio'}_{self.config.sample_rate}"
            name += f"_word{settings['pad_to_seconds']}" if "around_word" in settings else ""
        return self.data.path / "archives" / name

    def is_current(self) -> bool:
        record = self.path / "store.json"
        if not record.exists():
            return False
        saved = read_record(record, FORMAT_VERSION)
        present = all((self.path / name).exists() for name in saved["files"])
        return present and saved["source"] == self._source and self._is_whole(saved.get("sizes"))

    def require_current(self) -> None:
        if not self.is_current():
            raise MissingFeatures(
                f"{self.data.path}: its features are missing, cut short or older than its audio; "
                "run the recipe from --stage 2"
            )

    def entries(self) -> Table:
        return read_table(self.path / "feats.scp")

    def lengths(self) -> dict[str, int]:
        """Each utterance's number of samples, at the front end's rate."""
        return {key: int(n) for key, n in read_table(self.path / "utt2num_samples").items()}

    def digests(self) -> Table:
        """A fingerprint of each utterance's decoded audio, whatever file it came from."""
        return read_table(self.path / "utt2digest")

    def part(self, job: int, jobs: int, suffix: str) -> Path:
        return self.path / f"part{job}of{jobs}.{suffix}"

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Held by whatever writes. While nothing does, temporary files are a killed job's."""
        self.path.mkdir(parents=True, exist_ok=True)
        with (self.path.parent / ".writers").open("a+") as lock:
            with suppress(BlockingIOError):
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                for pattern in ("archives/*/.*.tmp", *(f".{name}.*.tmp" for name in PUBLISHED)):
                    for file in self.data.path.glob(pattern):
                        file.unlink(missing_ok=True)
            fcntl.flock(lock, fcntl.LOCK_SH)
            yield

    def merge(self, jobs: int) -> None:
        """Join the jobs' lists, and mark the store as current."""
        with self.writing(), FileLock(self.path / ".lock"):
            if self.is_current():
                return
            files: list[str] = [self.part(job, jobs, "ark").name for job in range(1, jobs + 1)]
            for name, suffix in LISTS.items():
                merged: dict[str, str] = {}
                for job in range(1, jobs + 1):
                    merged |= read_table(self.part(job, jobs, suffix))
                write_table(self.path / name, merged)
            settings = {"sample_rate": self.config.sample_rate}
            record: dict[str, object] = {
                "settings": settings if self.waveforms else self.config.model_dump(),
                "source": self._source,
                "files": [*files, *LISTS],
                "sizes": {name: (self.path / name).stat().st_size for name in [*files, *LISTS]},
            }
            write_record(self.path / "store.json", FORMAT_VERSION, record)
            for part in self.path.glob("part*"):
                if not part.stem.endswith(f"of{jobs}"):
                    part.unlink()

    def publish(self: "Store[FeatureConfig]") -> None:
        """Make these the data directory's own `feats.scp`, for Kaldi's tools."""
        lengths, config = self.lengths(), self.config
        frames = {key: config.frames(n) for key, n in lengths.items()}
        seconds = {key: n / config.sample_rate for key, n in lengths.items()}
        tables: list[Mapping[str, object]] = [self.entries(), frames, seconds]
        with self.writing():
            if (
                old := self.data.path / "feats.scp"
            ).exists() and b"/archives/" not in old.read_bytes():
                back_up(self.data.path, PUBLISHED)  # another toolkit's
            for name, table in zip(PUBLISHED, tables, strict=True):
                write_table(self.data.path / name, table)

    def _is_whole(self, sizes: dict[str, int] | None) -> bool:
        if sizes:
            return all((self.path / name).stat().st_size == size for name, size in sizes.items())
        # An older record has no sizes, so read the lists and each archive's last entry.
        last: dict[str, int] = {}
        try:
            if any(len(read_table(self.path / name)) != len(self.data.ids) for name in LISTS):
                return False
            for entry in self.entries().values():
                ark, offset = entry.rsplit(":", 1)
                last[ark] = max(last.get(ark, 0), int(offset))
            return all(read_entry(f"{ark}:{offset}", ark).size for ark, offset in last.items())
        except ValueError:
            return False

    @cached_property
    def _source(self) -> str:
        return source_of(self.path, self.data)
