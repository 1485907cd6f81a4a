"""Decoding a whole corpus once, for its lengths, its fingerprints and its damaged files."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from tqdm import tqdm

from pyrfn.cores import usable_cores
from pyrfn.data.audio import read_utterances
from pyrfn.data.datadir import Utterance
from pyrfn.data.pipes import scp_value
from pyrfn.errors import UserError
from pyrfn.files import digest, read_record, write_record

FORMAT_VERSION = 1
DECODED = "decoded.json"  # in data/<corpus>/
MAX_PROCESSES = 8
FILES_A_PROCESS = 1000  # fewer are decoded sooner than a process starts


class Sound(NamedTuple):
    seconds: float
    fingerprint: str  # of the samples; empty for digital silence, which is nobody's recording


class Decoder:
    """Keeps what it has learnt in `corpus_dir`, so that an unchanged file is decoded only once."""

    def __init__(self, corpus_dir: Path | None = None) -> None:
        self._path = corpus_dir / DECODED if corpus_dir else None
        self._known: dict[str, str] = {}
        self._used: dict[str, str] = {}
        if self._path and self._path.exists():
            with suppress(UserError):  # it only saves time
                self._known = read_record(self._path, FORMAT_VERSION)["sounds"]

    def decode(
        self, utterances: Iterable[Utterance]
    ) -> tuple[dict[Utterance, Sound], dict[Utterance, str]]:
        """What each utterance holds, and what is wrong with each of the others."""
        keys = {one: _key(one) for one in utterances}
        sounds, faults, by_source = {}, {}, defaultdict(list)
        for one, key in keys.items():
            if key in self._known:
                seconds, _, fingerprint = self._known[key].partition(" ")
                sounds[one] = Sound(float(seconds), fingerprint)
            else:
                by_source[one.source].append(one)
        for own, results in zip(by_source.values(), _spread([*by_source.values()]), strict=True):
            for one, result in zip(own, results, strict=True):
                if isinstance(result, Sound):
                    sounds[one] = result
                else:
                    faults[one] = result
        self._used |= {keys[one]: f"{s} {f}" for one, (s, f) in sounds.items() if keys[one]}
        return sounds, faults

    def save(self) -> None:
        if self._path:
            write_record(self._path, FORMAT_VERSION, {"sounds": self._used})


def check_files(files: Iterable[Path]) -> None:
    """Name every damaged one at once, before a step that would stop at the first."""
    utterances = (Utterance(file.name, scp_value(file), str(file.parent)) for file in sorted(files))
    if faults := Decoder().decode(utterances)[1]:
        raise UserError(fault_list(faults.values()))


def fault_list(faults: Iterable[str]) -> str:
    lines = list(dict.fromkeys(faults))
    return "\n  ".join([f"{len(lines):,} of the files cannot be read:", *lines])


def _spread(recordings: Sequence[list[Utterance]]) -> Iterator[list[Sound | str]]:
    processes = min(usable_cores(), MAX_PROCESSES, len(recordings) // FILES_A_PROCESS)
    progress = {
        "desc": "checking the audio",
        "total": len(recordings),
        "delay": 3,
        "mininterval": 2,
    }
    if processes < 2:
        yield from tqdm(map(_decode, recordings), **progress)
        return
    pool = ProcessPoolExecutor(processes)
    try:
        yield from tqdm(pool.map(_decode, recordings, chunksize=100), **progress)
    finally:
        pool.shutdown(cancel_futures=True)


def _decode(utterances: list[Utterance]) -> list[Sound | str]:
    """Of one recording. A fault ends its reading, and is given for each utterance not yet read."""
    results: list[Sound | str] = []
    try:
        for _, audio in read_utterances(utterances):
            fingerprint = audio.digest() if audio.samples.any() else ""
            results.append(Sound(len(audio.samples) / audio.rate, fingerprint))
    except UserError as error:
        results += [str(error)] * (len(utterances) - len(results))
    return results


def _key(utterance: Utterance) -> str:
    """Empty for a pipe, whose output may change at any time."""
    try:
        status = Path(utterance.source).stat()
    except OSError:
        return ""
    stamp = status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
    return digest([utterance.source, *utterance.stretch, stamp])
