"""Finding the files of a corpus: all those below a folder, and those that a list names."""

import os
import re
from collections import deque
from collections.abc import Iterable, Iterator
from pathlib import Path
from unicodedata import normalize

from pyrfn.data.audio import AUDIO_SUFFIXES
from pyrfn.errors import UserError, some_of
from pyrfn.ingest.left_out import LeftOut, printable

MAX_CLIPS = 2_000_000
SUFFIXES = frozenset(AUDIO_SUFFIXES)


def walk(folder: Path, left_out: LeftOut) -> Iterator[Path]:
    """Every file below a folder, following links but entering no folder twice."""
    root = folder.resolve()
    waiting, entered = deque([folder]), set[Path]()
    while waiting:
        current = waiting.popleft()
        real = current.resolve()
        if real in entered:
            left_out.add("links to folders already searched", [current.relative_to(folder)])
            continue
        entered.add(real)
        for entry in sorted(os.scandir(current), key=lambda entry: entry.name):
            path = current / entry.name
            if entry.name.startswith("."):
                reason = "hidden files and folders"
            elif not os.path.isdir(path):  # noqa: PTH112 (Path.is_dir raises on some bad links)
                yield path
                continue
            elif _is_product(path):
                reason = "folders that a recipe wrote"
            elif not entry.is_symlink():
                waiting.appendleft(path)  # before any link, so that a folder keeps its own name
                continue
            elif any(inner.is_relative_to(path.resolve()) for inner in (root, real)):
                reason = "links that lead back up"
            else:
                waiting.append(path)
                continue
            left_out.add(reason, [path.relative_to(folder)])


def audio_files(folder: Path, left_out: LeftOut | None = None) -> list[Path]:
    """All audio below a folder. The rest is added to `left_out`, or else printed."""
    if not folder.is_dir():
        raise UserError(f"{folder}: no such folder")
    rest = left_out or LeftOut()
    audio, others = sort_files(folder, rest)
    add_not_audio(rest, folder, others)
    if left_out is None:
        rest.show()
    return audio


def named_files(
    folder: Path, pattern: re.Pattern[str], form: str, left_out: LeftOut
) -> list[tuple[Path, re.Match[str]]]:
    """The audio below a folder whose stems match, each stem once. `form` describes such a name."""
    found: dict[str, tuple[Path, re.Match[str]]] = {}
    for path in audio_files(folder := folder.resolve(), left_out):
        if not (parts := pattern.fullmatch(path.stem)):
            left_out.add(f"audio that is not named as {form}", [path.relative_to(folder)])
        elif found.setdefault(path.stem, (path, parts))[0] != path:
            left_out.add("second files of one name", [path.relative_to(folder)])
    if not found:
        raise UserError(f"{folder}: holds no audio named as {form}; name the corpus's folder")
    return list(found.values())


def sort_files(folder: Path, left_out: LeftOut) -> tuple[list[Path], list[Path]]:
    """The audio files below a folder, and the others."""
    audio, others = list[Path](), list[Path]()
    for path in walk(folder, left_out):
        (audio if path.suffix.lower() in SUFFIXES else others).append(path)
        if len(audio) > MAX_CLIPS:
            raise UserError(f"{folder}: past the limit of {MAX_CLIPS:,} recordings")
    check_names(audio)
    return sorted(audio), sorted(others)


def add_not_audio(left_out: LeftOut, folder: Path, files: Iterable[Path]) -> None:
    # A line for each suffix, so that a class of `.raw` files is not lost among the pictures.
    for file in files:
        kind = f"{printable(file.suffix.lower())} files" if file.suffix else "files with no suffix"
        left_out.add(f"{kind}, not taken for audio", [file.relative_to(folder)])


def check_names(paths: Iterable[object]) -> None:
    if wrong := [printable(path) for path in paths if printable(path) != str(path)]:
        raise UserError(
            f"{some_of(wrong, 10)}: the name is not UTF-8, so no list can hold it; rename it, "
            "as with 'convmv -f latin1 -t utf8 -r --notest FOLDER'"
        )


class Finder:
    """Finds a listed file whose name on disk differs in its case or in how accents are encoded."""

    def __init__(self) -> None:
        self._listings: dict[Path, dict[str, list[str]]] = {}

    def find(self, path: Path) -> Path | None:
        if os.path.exists(path):  # noqa: PTH110 (Path.exists raises on an over-long name)
            return path
        if path.parent == path or not (folder := self.find(path.parent)) or not folder.is_dir():
            return None
        if folder not in self._listings:
            self._listings[folder] = {}
            for file in folder.iterdir():
                self._listings[folder].setdefault(fold_path(file.name), []).append(file.name)
        alike = self._listings[folder].get(fold_path(path.name), [])
        return folder / alike[0] if len(alike) == 1 else None


def fold_path(name: str) -> str:
    return normalize("NFC", name).casefold()


def find_audio(listed: Iterable[Path], remedy: str) -> dict[Path, Path]:
    """Where each listed file really is: corpora often ship FLAC while their lists say `.wav`."""
    found, missing, finder = {}, [], Finder()
    for path in listed:
        candidates = (path.with_suffix(suffix) for suffix in (path.suffix, *AUDIO_SUFFIXES))
        if actual := next(filter(Path.is_file, candidates), None) or finder.find(path):
            found[path] = actual
        else:
            missing.append(path)
    if missing:
        raise UserError(f"{len(missing)} listed clips are absent: {some_of(missing, 2)}; {remedy}")
    return found


def _is_product(folder: Path) -> bool:
    """Whether a recipe wrote this folder, as when its work folder lies inside the corpus."""
    if folder.name in ("exp", "downloads"):
        return any(folder.with_name("data").glob(".*.lock"))
    marks = [folder.with_name(f".{folder.name}.lock"), folder / "responses" / "wav.scp"]
    holds_only_products = folder.name == "data" and any(folder.glob(".*.lock"))
    if holds_only_products:
        return all(_is_product(inner) for inner in folder.iterdir() if inner.is_dir())
    return any(map(os.path.exists, marks))
