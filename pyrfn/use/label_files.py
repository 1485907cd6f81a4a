"""The files of Audacity labels that go with the recordings of `pyrfn detect`."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from pyrfn.data.datadir import Utterance
from pyrfn.data.events import read_labels, write_labels
from pyrfn.errors import UserError
from pyrfn.files import digest, read_record, write_record
from pyrfn.ingest.given import is_plain_folder
from pyrfn.listener import Event
from pyrfn.outputs import check_folder, check_output

FORMAT_VERSION = 1
# In a folder of labels: a fingerprint of each file that was written. Its content cannot tell it
# from a user's own labels.
WRITTEN = ".detected.json"


def label_files(
    path: Path | None, audio: Path, recordings: Sequence[Utterance], is_several: bool
) -> list[Path]:
    """Several recordings have a folder, with a `.txt` file for each that is named after it."""
    if not (path and is_several):
        return [path] if path else []
    if path.is_file():
        raise UserError(
            f"{path}: is a file, but {audio} needs a folder with a .txt for each recording"
        )
    if is_plain_folder(audio):
        files = [path / Path(one.id).relative_to(audio).with_suffix(".txt") for one in recordings]
    else:
        files = [path / f"{one.id.replace('/', '_')}.txt" for one in recordings]
    if len(set(files)) < len(files):
        raise UserError(f"{audio}: two recordings differ only in their suffix; rename one")
    return files


class LabelWriter:
    """Making one checks that it will lose nothing. `folder` is None for one file that was named."""

    def __init__(self, files: Sequence[Path], folder: Path | None, inputs: Iterable[Path]) -> None:
        self._folder, kept = folder, {path.resolve(): path for path in inputs}
        self._written: dict[str, str] = {}
        if folder and (folder / WRITTEN).exists():
            self._written = read_record(folder / WRITTEN, FORMAT_VERSION)["files"]
        for path in files:
            check_output(path, kept.get(path.resolve()))
        others = (path for path in files if path.exists() and not self._may_replace(path))
        for path in others:
            check_folder(path.parent, [path], "labels that pyrfn detect wrote", is_ours=False)

    def write(self, events: Iterable[tuple[Path, Iterable[Event]]]) -> None:
        try:
            for path, own in events:
                write_labels(path.resolve(), own)
                self._written |= self._entry(path)
        finally:
            if self._folder:
                write_record(self._folder / WRITTEN, FORMAT_VERSION, {"files": self._written})

    def _may_replace(self, path: Path) -> bool:
        if self._folder:
            return self._entry(path).items() <= self._written.items()
        try:
            read_labels(path)
        except UserError:
            return False
        return True

    def _entry(self, path: Path) -> dict[str, str]:
        return {str(path.relative_to(self._folder or path.parent)): digest(path.read_bytes().hex())}
