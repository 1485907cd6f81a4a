"""Downloading and unpacking a corpus, in a way that can be interrupted and started again."""

import hashlib
import tarfile
import urllib.request
import zipfile
from collections.abc import Iterable, Mapping
from pathlib import Path, PurePosixPath

from filelock import FileLock
from tqdm import tqdm

from pyrfn.errors import UserError


def fetch_archives(urls: Mapping[str, str], checksums: Mapping[str, str], folder: Path) -> None:
    """Download each named archive, check it, and unpack it into `folder`.

    Args:
        checksums: such as "md5:…", by name. An archive without one is not checked.
    """
    archives = folder / "archives"
    archives.mkdir(parents=True, exist_ok=True)
    for name, url in urls.items():
        archive, done = archives / name, archives / f"{name}.unpacked"
        if done.exists():
            continue
        with FileLock(archives / f"{name}.lock"):  # two commands must not add to one file
            if not done.exists():
                if not (archive.exists() and _matches(archive, checksums.get(name))):
                    _fetch(url, checksums.get(name), archive)
                unpack(archive, folder)
                done.touch()


def _fetch(url: str, checksum: str | None, archive: Path) -> None:
    part = archive.with_name(f"{archive.name}.part")
    if not checksum:  # nothing would show that an old start belongs to another version of the file
        part.unlink(missing_ok=True)
    try:
        _transfer(url, part)
    finally:
        if part.exists() and not part.stat().st_size:
            part.unlink()
    if not (part.exists() and _matches(part, checksum)):
        part.unlink(missing_ok=True)
        raise UserError(f"{url}: the download has the wrong checksum; try again later")
    part.replace(archive)


def _transfer(url: str, part: Path) -> None:
    if url.startswith(("http://", "https://")):
        from pyrfn.ingest.transfer import complete  # requests is slow to import

        complete(url, part)
        return
    try:  # such as an FTP mirror
        urllib.request.urlretrieve(url, part)
    except (ValueError, OSError) as error:
        raise UserError(f"{url}: cannot download it ({error}); check the address") from None


def _matches(path: Path, checksum: str | None) -> bool:
    if not checksum:
        return True
    algorithm, _, expected = checksum.lower().rpartition(":")
    with path.open("rb") as file:
        return hashlib.file_digest(file, algorithm or "sha256").hexdigest() == expected


def unpack(archive: Path, folder: Path) -> None:
    try:
        if archive.suffix == ".zip":
            with zipfile.ZipFile(archive) as zipped:
                _refuse_escapes(archive, zipped.namelist())
                for name in tqdm(zipped.namelist(), f"unpacking {archive.name}", mininterval=2):
                    zipped.extract(name, folder)
        else:
            with tarfile.open(archive) as tar:
                for member in tqdm(tar, f"unpacking {archive.name}", mininterval=2):
                    _refuse_escapes(archive, [member.name])
                    tar.extract(member, folder, filter="data")
    except (zipfile.BadZipFile, tarfile.TarError, EOFError) as error:
        raise UserError(f"{archive}: cannot be unpacked ({error}); delete it and retry") from None


def _refuse_escapes(archive: Path, names: Iterable[str]) -> None:
    for name in names:
        if name.startswith("/") or ".." in PurePosixPath(name).parts:
            raise UserError(f"{archive}: refused, since its member '{name}' would leave the folder")
