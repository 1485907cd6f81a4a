"""Downloading and unpacking a corpus, in a way that can be interrupted and started again."""

import tarfile
import zipfile
from collections.abc import Iterable, Mapping
from pathlib import Path, PurePosixPath

import pooch
from tqdm import tqdm

from pyrfn.errors import UserError

RETRIES = 2


def fetch_archives(urls: Mapping[str, str], checksums: Mapping[str, str], folder: Path) -> None:
    """Download each named archive, check it, and unpack it into `folder`.

    Args:
        checksums: such as "md5:…", by name. An archive without one is not checked.
    """
    archives = pooch.create(
        folder / "archives",
        base_url="",
        registry={name: checksums.get(name) for name in urls},
        urls=dict(urls),
        retry_if_failed=RETRIES,
    )
    for name, url in urls.items():
        done = folder / "archives" / f"{name}.unpacked"
        if done.exists():
            continue
        try:
            archive = Path(archives.fetch(name, progressbar=True))
        except ValueError:
            raise UserError(
                f"{url}: the download has the wrong checksum; try again later"
            ) from None
        except OSError as error:
            raise UserError(
                f"{url}: cannot download it ({type(error).__name__}); try again, or get the corpus "
                "another way and pass --corpus-dir"
            ) from None
        unpack(archive, folder)
        done.touch()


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
