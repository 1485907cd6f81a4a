"""Opening a recording so that all of its sound can be read, whatever length its header gives.

libsndfile reads what it can: experiments are identified by a digest of the samples, and two
decoders of a lossy format differ in the last bits. It stops where the header says, though, so the
header is first checked against the rest of the file. FFmpeg reads what libsndfile cannot.
"""

import io
import math
import mmap
import os
import re
import shutil
import tempfile
from collections.abc import Generator, Iterator
from contextlib import ExitStack, closing, contextmanager
from itertools import pairwise
from typing import IO, Any

import numpy as np
from soundfile import LibsndfileError, SoundFile

from pyrfn.errors import Undecodable

BLOCK = 2**18  # samples
MAX_DECODED_BYTES = 2**33  # six hours of stereo at 48 kHz
MAX_PART_BYTES = 2**30  # of a file that is mended in memory
MAX_STRAY_BYTES = 512  # after the last sample; some editors leave a few
UNKNOWN_SIZE = 0x7F000000  # in bytes; what writes to a pipe puts a size above this
MP3_FRAME = 1152  # samples
# How a file starts, to find the parts of files joined with cat.
STARTS = {
    "WAV": re.compile(rb"RIFF....WAVE", re.DOTALL),
    "FLAC": re.compile(rb"fLaC[\0\x80]\0\0\x22"),
    "OGG": re.compile(rb"OggS\x00\x02.{20}\x01.(\x01vorbis|OpusHead)", re.DOTALL),
}
BYTE_ORDERS = {
    "WAV": "LITTLE", "WAVEX": "LITTLE", "RF64": "LITTLE", "AIFF": "BIG", "AU": "BIG", "CAF": "BIG",
}  # fmt: skip
SAMPLE_BYTES = {
    "PCM_S8": 1, "PCM_U8": 1, "ULAW": 1, "ALAW": 1,
    "PCM_16": 2, "PCM_24": 3, "PCM_32": 4, "FLOAT": 4, "DOUBLE": 8,
}  # fmt: skip
DAMAGED = "it is cut short or damaged; replace or remove it"
JOINED = "it is several files joined byte by byte, each with its own header; join them with sox"

Blocks = Generator[tuple[np.ndarray, int], None, None]  # (samples, channels), and their rate


class _Nameless:
    """A stream without its file name, so that both libraries judge it by its content."""

    def __init__(self, stream: Any) -> None:
        self.read, self.readinto, self.fileno = stream.read, stream.readinto, stream.fileno
        self._seek, self.tell = stream.seek, stream.tell

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        try:
            return self._seek(offset, whence)
        except OSError:  # a false size; raised inside a C callback, it would print a traceback
            return -1


class _Sequential(SoundFile):
    """soundfile seeks after each read, which fails where the length is unknown."""

    def seekable(self) -> bool:
        return False


@contextmanager
def open_sound(stream: IO[bytes], needed_seconds: float = math.inf) -> Iterator[SoundFile]:
    """A seekable sound. It may hold fewer samples than `frames` says, but never more.

    What has to be decoded ahead is decoded only a little past `needed_seconds`.
    """
    with ExitStack() as stack:
        try:
            found = _open(_Nameless(stream), stack)
            yield found if isinstance(found, SoundFile) else _spooled(found, stack, needed_seconds)
        except LibsndfileError:
            raise Undecodable(DAMAGED) from None


def sound_blocks(stream: IO[bytes]) -> Blocks:
    """From start to end, with no temporary copy of what FFmpeg decodes."""
    with ExitStack() as stack:
        try:
            found = _open(_Nameless(stream), stack)
            if isinstance(found, SoundFile):
                found.seek(0)
                yield from ((block, found.samplerate) for block in read_blocks(found))
            else:
                yield from found
        except LibsndfileError:
            raise Undecodable(DAMAGED) from None


def read_blocks(file: SoundFile, count: float = math.inf) -> Iterator[np.ndarray]:
    """Up to `count` samples. `SoundFile.blocks` would fill a short read with stale memory."""
    while count > 0 and len(block := file.read(min(count, BLOCK), "float32", always_2d=True)):
        count -= len(block)
        yield block


def _open(source: _Nameless, stack: ExitStack) -> SoundFile | Blocks:
    try:
        file = stack.enter_context(SoundFile(source))
    except LibsndfileError:
        return _open_other(source)
    if file.format == "MP3":
        return _by_ffmpeg(source, "mp3") if _mp3_goes_on(source, file) else file
    if file.format == "OGG":
        return _in_parts(source, starts) if len(starts := _starts(source, "OGG")) > 1 else file
    if file.format == "FLAC":
        is_true = _in_packets(source, "flac")[0] == file.frames
        return file if is_true else _in_parts(source, _starts(source, "FLAC"))
    if not file.seekable() or file.subtype.startswith("DWVW"):  # such as GSM in a WAV file
        return _in_parts(source, [0])
    if file.format in BYTE_ORDERS and file.subtype in SAMPLE_BYTES:
        return _to_the_last_sample(source, file, stack)
    return file if file.frames else _by_ffmpeg(source)


def _open_other(source: _Nameless) -> Blocks:
    source.seek(0)
    head = source.read(1024)
    if re.match(rb"NIST_1A.*embedded-shorten", head, re.DOTALL):
        raise Undecodable(
            "it is SPHERE compressed with shorten, which needs sph2pipe, "
            "as in the wav.scp line 'utt sph2pipe -f wav FILE |'"
        )
    if STARTS["WAV"].match(head) and len(starts := _starts(source, "WAV")) > 1:
        return _in_parts(source, starts)
    return _by_ffmpeg(source)


def _by_ffmpeg(source: _Nameless, container: str | None = None) -> Blocks:
    from pyrfn.data import ffmpeg  # slow to import, and WAV files do not need it

    return ffmpeg.decode(source, container)


def _in_packets(source: _Nameless, container: str) -> tuple[int, bool]:
    from pyrfn.data import ffmpeg

    position = source.tell()
    try:
        return ffmpeg.count_samples(source, container)
    except Undecodable:
        return 0, False  # libsndfile has opened it, and may do better
    finally:
        source.seek(position)


def _mp3_goes_on(source: _Nameless, file: SoundFile) -> bool:
    """With no Xing frame the length is a guess, and joined files have that of the first."""
    samples, trimmed = _in_packets(source, "mp3")
    if trimmed and samples < file.frames - 4 * MP3_FRAME:
        raise Undecodable(_cut_short(samples / file.frames))
    # A tag that trims the encoder's delay and padding leaves the packets a little longer.
    return samples > file.frames + MP3_FRAME * (4 if trimmed else 1)


def _cut_short(share: float) -> str:
    return (
        f"it is cut short, to {math.floor(100 * share)}% of what its header says; copy it again, "
        "or convert what is left with sox or ffmpeg"
    )


def _starts(source: _Nameless, kind: str) -> list[int]:
    with mmap.mmap(source.fileno(), 0, access=mmap.ACCESS_READ) as data:
        return [match.start() for match in STARTS[kind].finditer(data)] or [0]


def _in_parts(source: _Nameless, starts: list[int]) -> Blocks:
    """The files that start at these bytes, one after the other, each read to its end."""
    shapes = set()
    for start, end in pairwise([*starts, source.seek(0, os.SEEK_END)]):
        if end - start > MAX_PART_BYTES:
            raise Undecodable(
                f"it has no usable length and is over {MAX_PART_BYTES >> 30} GB; encode it again"
            )
        source.seek(start)
        part = bytearray(source.read(end - start))
        if STARTS["FLAC"].match(part):  # a count of zero means "unknown"
            part[21:26] = bytes([part[21] & 0xF0, 0, 0, 0, 0])
        with _Sequential(io.BytesIO(part)) as file:
            shapes.add((file.samplerate, file.channels))
            if len(shapes) > 1:
                raise Undecodable(JOINED)
            yield from ((block, file.samplerate) for block in read_blocks(file))


def _to_the_last_sample(source: _Nameless, file: SoundFile, stack: ExitStack) -> SoundFile:
    """A recorder that is stopped or writes to a pipe leaves a size of zero, or an early one."""
    sizes = re.search(r"(?:data|SSND|Data Size) *: (\d+) \(should be (\d+)\)", file.extra_info)
    if sizes and int(sizes[2]) + MAX_STRAY_BYTES < int(sizes[1]) < UNKNOWN_SIZE:
        raise Undecodable(_cut_short(int(sizes[2]) / int(sizes[1])))
    start = source.tell()
    end = start + file.frames * file.channels * SAMPLE_BYTES[file.subtype]
    goes_on = _samples_follow(source, end, MAX_STRAY_BYTES if file.frames else 0)
    source.seek(start)
    if not goes_on:
        return file
    copy = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
    shutil.copyfileobj(source, copy)
    copy.seek(0)
    order = BYTE_ORDERS[file.format] if file.endian == "FILE" else file.endian
    whole = SoundFile(copy, "r", file.samplerate, file.channels, file.subtype, order, "RAW")
    return stack.enter_context(whole)


def _samples_follow(source: _Nameless, end: int, stray: int) -> bool:
    """Whether what follows the stated samples is none of: a chunk, a tag, padding."""
    left = source.seek(0, os.SEEK_END) - end
    if left <= stray:
        return False
    source.seek(end)
    head = source.read(13).removeprefix(b"\0")
    if re.match(rb"RIFF....WAVE|FORM....AIF|RF64|\.snd|caff", head, re.DOTALL):
        raise Undecodable(JOINED)
    size = min(int.from_bytes(head[4:8], "little"), int.from_bytes(head[4:8], "big"))
    if re.match(rb"ID3|TAG|APETAGEX|LIST", head) or (re.match(rb"[ -~]{4}", head) and size <= left):
        return False
    return not stray or any(block.strip(b"\0") for block in iter(lambda: source.read(BLOCK), b""))


def _spooled(blocks: Blocks, stack: ExitStack, seconds: float) -> SoundFile:
    """Decode into a temporary file, so that a long recording's segments need little memory."""
    spool = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
    samples = 0
    with closing(blocks):
        for block, rate in blocks:
            spool.write(block.tobytes())
            samples += len(block)
            if samples > (seconds + 1) * rate:
                break
            if spool.tell() > MAX_DECODED_BYTES:
                raise Undecodable(
                    f"its samples are past the limit of {MAX_DECODED_BYTES >> 30} GB; "
                    "convert it to FLAC"
                )
    if not samples:
        raise Undecodable("it holds no samples; remove it")
    spool.seek(0)
    return stack.enter_context(SoundFile(spool, "r", rate, block.shape[1], "FLOAT", "CPU", "RAW"))
