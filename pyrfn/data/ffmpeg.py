"""FFmpeg, through PyAV, confined to the one stream of bytes that it is given."""

from collections.abc import Generator, Iterator
from contextlib import contextmanager
from itertools import chain, groupby
from typing import Any

import av
import numpy as np

from pyrfn.errors import Undecodable

# Containers that hold their own sound. Playlists (hls, dash, concat) name other files and
# addresses, so they are not here, and no protocol is allowed either.
OPTIONS = {
    "format_whitelist": "aac,ac3,aiff,amr,ape,asf,au,avi,caf,eac3,flac,flv,matroska,mov,mp3,mpeg,"
    "mpegts,ogg,w64,wav,wv",
    "protocol_whitelist": "none",
}
# In these, tags lie between the frames of joined files, and any frame can be the last.
BARE_STREAMS = ("mp3", "aac")


def count_samples(stream: Any, container: str) -> tuple[int, bool]:
    """The samples in the packets, and whether a tag has some of them skipped."""
    with _opened(stream, container) as (file, track):
        ticks = sum(packet.duration or 0 for packet in file.demux(track))
        return round(ticks * track.time_base * track.codec_context.rate), bool(track.start_time)


def decode(
    stream: Any, container: str | None = None
) -> Generator[tuple[np.ndarray, int], None, None]:
    """Blocks of float32 (samples, channels), all with the first one's channels and rate."""
    with _opened(stream, container) as (file, track):
        rate = channels = 0
        for _, alike in groupby(_frames(file, track), _shape):
            first = next(alike)
            rate, channels = rate or first.rate, channels or first.layout.nb_channels
            converter = av.AudioResampler("flt", rate=rate, frame_size=2**14)
            for frame in chain([first], alike, [None]):
                for done in converter.resample(frame):
                    block = done.to_ndarray().reshape(done.samples, -1)
                    if block.shape[1] != channels:
                        block = block.mean(1, keepdims=True).repeat(channels, 1)
                    yield block, rate


@contextmanager
def _opened(stream: Any, container: str | None) -> Iterator[tuple[Any, Any]]:
    stream.seek(0)
    try:
        file = av.open(stream, "r", container, container_options=OPTIONS)
    except av.FFmpegError:
        raise Undecodable(
            "it is cut short, damaged or in no known format; "
            "replace it, or convert it to WAV with a pipe in wav.scp"
        ) from None
    with file:
        if not file.streams.audio:
            raise Undecodable("it has no sound track; remove it")
        if not (track := file.streams.audio[0]).codec_context:
            raise Undecodable("its sound is in an unknown coding; convert it to WAV")
        try:
            yield file, track
        except (av.FFmpegError, IndexError):  # the second is for a track that appears midway
            raise Undecodable("it is cut short or damaged; replace or remove it") from None


def _frames(file: Any, track: Any) -> Iterator[av.AudioFrame]:
    good = bad = 0
    for packet in file.demux(track):
        packet.pts = packet.dts = None  # those of joined files start again
        try:
            yield from packet.decode()
            good += 1
        except av.FFmpegError:
            bad += 1
            if file.format.name not in BARE_STREAMS or bad > 2 + good / 10:
                raise


def _shape(frame: av.AudioFrame) -> tuple[str, str, int]:
    return frame.format.name, frame.layout.name, frame.rate
