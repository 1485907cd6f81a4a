"""Fetching one large file over HTTP, going on from wherever a broken connection left it."""

import re
import sys
import time
from itertools import chain
from pathlib import Path

import requests
from tqdm import tqdm

from pyrfn.errors import UserError
from pyrfn.version import __version__

HEADERS = {
    "User-Agent": f"pyrfn/{__version__}",  # Zenodo has blocked the default one
    "Accept-Encoding": "identity",  # so that a range counts the file's own bytes
}
STALL_SECONDS = 60
PAUSES = (1, 4, 15, 30, 60)  # in seconds, after each of the failures in a row that gain nothing
LONGEST_PAUSE = 600  # that a server may ask for
PASSING_STATUSES = {408, 429, 500, 502, 503, 504}
CHUNK_BYTES = 2**16
BROKEN = (requests.ConnectionError, requests.Timeout, requests.exceptions.ChunkedEncodingError)


class _PassingError(Exception):
    """A failure that may be gone at the next try."""

    def __init__(self, reason: str, wait: int = 0) -> None:
        super().__init__(reason)
        self.wait = wait


def complete(url: str, part: Path) -> None:
    """Add to `part` what it lacks of the file at `url`. After a failure, it keeps what it has."""
    part.touch()
    failures, most = 0, part.stat().st_size
    while True:
        try:
            _attempt(url, part)
            return
        except _PassingError as error:
            size = part.stat().st_size
            if size > most:
                failures, most = 0, size
            if failures == len(PAUSES):
                raise _giving_up(url, str(error), size) from None
            pause = min(max(PAUSES[failures], error.wait), LONGEST_PAUSE)
            failures += 1
            print(f"{url}: {error}; trying again in {pause} s", file=sys.stderr)
            time.sleep(pause)


def _attempt(url: str, part: Path) -> None:
    have = part.stat().st_size
    headers = HEADERS | ({"Range": f"bytes={have}-"} if have else {})
    try:
        with requests.get(url, headers=headers, stream=True, timeout=STALL_SECONDS) as answer:
            status = f"HTTP {answer.status_code} {answer.reason}"
            if answer.status_code in PASSING_STATUSES:
                wait = answer.headers.get("Retry-After", "")
                raise _PassingError(status, int(wait) if wait.isdecimal() else 0)
            if answer.status_code == 416 and have:  # nothing lies beyond what we have
                if answer.headers.get("Content-Range") != f"bytes */{have}":
                    part.write_bytes(b"")
                    raise _PassingError(status)
            elif answer.status_code in (200, 206):
                _receive(answer, part, have)
            else:
                raise _giving_up(url, status, have)
    except requests.exceptions.SSLError:
        raise _giving_up(url, "no trusted connection could be made (SSLError)", have) from None
    except BROKEN as error:
        raise _PassingError(f"the connection failed or stalled ({type(error).__name__})") from None
    except requests.RequestException as error:
        raise _giving_up(url, type(error).__name__, have) from None


def _receive(answer: requests.Response, part: Path, have: int) -> None:
    if answer.status_code == 206:
        sent = re.fullmatch(r"bytes (\d+)-\d+/(\d+|\*)", answer.headers.get("Content-Range", ""))
        if not sent or int(sent[1]) != have:
            part.write_bytes(b"")
            raise _PassingError("the server sent another range than was asked for")
        start, length = have, sent[2]
    else:  # also from a server that ignores ranges
        start, length = 0, answer.headers.get("Content-Length", "")
    total = int(length) if length.isdecimal() and "Content-Encoding" not in answer.headers else None
    chunks = answer.iter_content(CHUNK_BYTES)
    first = next(chunks, b"")
    with part.open("rb") as file:
        if not start and not (first and first.startswith(file.read(len(first)))):
            raise _PassingError(f"the server sent a page, or another file than {part.name} began")
    bar = tqdm(desc=part.stem, total=total, initial=start, unit="B", unit_scale=True, mininterval=2)
    with bar, part.open("r+b") as file:  # over the same bytes, so that a break loses none
        file.seek(start)
        for chunk in chain([first], chunks):
            bar.update(file.write(chunk))
        if file.tell() == total:
            file.truncate()
    if total and part.stat().st_size < total:
        raise _PassingError("the server sent only part of the file")


def _giving_up(url: str, reason: str, kept: int) -> UserError:
    resuming = f", which goes on from the {tqdm.format_sizeof(kept, 'B')} kept" if kept else ""
    return UserError(
        f"{url}: cannot download it: {reason}. Try again{resuming}, or get the corpus another way "
        "and pass --corpus-dir"
    )
