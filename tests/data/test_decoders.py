"""Recordings as phones, pipes, recorders and `cat` leave them."""

import io

import av
import numpy as np
import pytest
import soundfile

from pyrfn.data import audio, decoders
from pyrfn.data.audio import AUDIO_SUFFIXES, duration, from_samples, read_audio, read_utterances
from pyrfn.data.datadir import Utterance
from pyrfn.errors import UserError
from tests.helpers import tone, write_wav

RATE = 16000
NOISE = (np.random.default_rng(0).integers(-8000, 8000, 2 * RATE) / 32768).astype("f4")


def by_libsndfile(samples, kind, subtype=None, rate=RATE, **options):
    buffer = io.BytesIO()
    soundfile.write(buffer, samples, rate, subtype, format=kind, **options)
    return bytearray(buffer.getvalue())


def by_ffmpeg(samples, container, codec, rate=RATE, video=False, options=None, tags=()):
    buffer = io.BytesIO()
    with av.open(buffer, "w", container, container_options=options) as file:
        file.metadata.update(tags)
        pictures = file.add_stream("mpeg4", 25, width=16, height=16) if video else None
        if codec:
            track = file.add_stream(codec, rate, layout="mono")
            track.codec_context.bit_rate = 32000
            frame = av.AudioFrame.from_ndarray(samples[None].astype("f4"), "flt", "mono")
            frame.rate, frame.pts = rate, 0
            file.mux([*track.encode(frame), *track.encode()])
        if video:
            picture = av.VideoFrame.from_ndarray(np.zeros((16, 16, 3), "u1"))
            file.mux([*pictures.encode(picture), *pictures.encode()])
    return buffer.getvalue()


@pytest.fixture
def read(tmp_path):
    def read(data, name="clip"):
        (tmp_path / name).write_bytes(data)
        found = read_audio(tmp_path / name)
        assert duration(tmp_path / name) == len(found.samples) / found.rate
        return found

    return read


def seconds(sound):
    return len(sound.samples) / sound.rate


def pitch(samples, rate=RATE):
    return np.abs(np.fft.rfft(samples)).argmax() * rate / len(samples)


def segment(path, start, end):
    [(_, found)] = read_utterances([Utterance("u", str(path), "segments:1", start, end)])
    return found.samples


NO_ROUND_TRIP = {"MPEG_LAYER_I", "MPEG_LAYER_II", "DWVW_12", "DWVW_16", "DWVW_24"}
EVERY_CODING = [
    (kind, subtype)
    for kind in sorted(soundfile.available_formats().keys() - {"RAW", "SD2"})
    for subtype in sorted(soundfile.available_subtypes(kind).keys() - NO_ROUND_TRIP)
    if (kind, subtype) != ("WAV", "MPEG_LAYER_III")
]


@pytest.mark.parametrize(("kind", "subtype"), EVERY_CODING)
def test_all_that_libsndfile_reads_has_its_very_samples(tmp_path, read, kind, subtype):
    path = write_wav(tmp_path / "own", tone(440, 0.5, 8000), 8000, format=kind, subtype=subtype)
    with soundfile.SoundFile(path) as file:
        if kind == "MP3":
            file.seek(0)
        expected = file.read(file.frames, "float32")
    assert np.array_equal(read(path.read_bytes()).samples, expected)


@pytest.mark.parametrize(
    ("suffix", "container", "codec", "video"),
    [
        (".m4a", "ipod", "aac", False),
        (".m4a", "ipod", "alac", False),
        (".aac", "adts", "aac", False),
        (".webm", "webm", "libopus", False),
        (".wma", "asf", "wmav2", False),
        (".mp4", "mp4", "aac", True),
        (".mov", "mov", "pcm_s16le", True),
        (".mkv", "matroska", "flac", True),
        (".avi", "avi", "libmp3lame", True),
        (".mts", "mpegts", "mp2", True),
        (".oga", "ogg", "flac", False),
    ],
)
def test_phones_browsers_and_cameras(read, suffix, container, codec, video):
    assert suffix in AUDIO_SUFFIXES
    found = read(by_ffmpeg(tone(440, 2), container, codec, video=video))
    assert seconds(found) == pytest.approx(2, abs=0.15)
    assert pitch(*found) == pytest.approx(440, abs=1)
    assert found.samples[found.rate // 2 : found.rate].std() == pytest.approx(0.5**1.5, rel=0.1)


def test_a_coding_in_which_libsndfile_cannot_seek(read):
    assert np.array_equal(read(by_libsndfile(NOISE, "AIFF", "DWVW_16")).samples, NOISE)


def test_segments_of_a_compressed_recording(tmp_path):
    (tmp_path / "a.m4a").write_bytes(by_ffmpeg(np.tile(NOISE, 4), "ipod", "aac"))
    whole = read_audio(tmp_path / "a.m4a").samples
    assert np.array_equal(segment(tmp_path / "a.m4a", 2, 3), whole[2 * RATE : 3 * RATE])
    with pytest.raises(UserError, match=r"ends at 20 s, but the recording lasts 8\.0"):
        segment(tmp_path / "a.m4a", 7, 20)


@pytest.mark.parametrize(("kind", "subtype"), [("MP3", None), ("OGG", "VORBIS"), ("OGG", "OPUS")])
def test_a_file_cut_in_half_is_refused_if_its_header_tells(tmp_path, read, kind, subtype):
    data = by_libsndfile(np.tile(NOISE, 5), kind, subtype)
    if kind != "OGG":  # which states no length
        with pytest.raises(UserError, match=r"cut short, to (49|50)% of what its header says"):
            read(data[: len(data) // 2])
        return
    whole, half = read(data).samples, read(data[: len(data) // 2]).samples
    assert 3.5 * RATE < len(half) < 5.1 * RATE
    assert np.allclose(half, whole[: len(half)], atol=1e-6)
    for start in (3, 8):
        with pytest.raises(UserError, match=rf"at 9 s, but .* lasts {len(half) / RATE:.2f} s"):
            segment(tmp_path / "clip", start, 9)


@pytest.mark.parametrize("loud_first", [True, False])
def test_an_mp3_of_variable_rate_with_no_xing_frame(read, loud_first):
    parts = [NOISE[: RATE // 2], np.zeros(11 * RATE // 2)]
    data = by_libsndfile(np.concatenate(parts if loud_first else parts[::-1]), "MP3")
    with av.open(io.BytesIO(data)) as file:
        bare = b"".join(bytes(packet) for packet in file.demux())
    assert b"Xing" in data and b"Xing" not in bare
    found = read(bare)
    assert seconds(found) == pytest.approx(6, abs=0.15)
    assert np.abs(found.samples).max() < 1


@pytest.mark.parametrize(
    "encode",
    [
        lambda samples: by_libsndfile(samples, "MP3"),
        lambda samples: by_ffmpeg(samples, "mp3", "libmp3lame"),
        lambda samples: by_ffmpeg(samples, "adts", "aac"),
        lambda samples: by_libsndfile(samples, "OGG", "VORBIS"),
        lambda samples: by_libsndfile(samples, "OGG", "OPUS"),
        lambda samples: by_libsndfile(samples, "FLAC"),
        lambda samples: by_libsndfile(samples, "WAV"),
    ],
    ids=["mp3", "tagged mp3", "aac", "vorbis", "opus", "flac", "wav"],
)
def test_joined_files_are_read_to_the_end(read, encode):
    found = read(encode(tone(440, 2)) + encode(tone(1000, 3)))
    assert seconds(found) == pytest.approx(5, abs=0.25)
    assert pitch(found.samples[: found.rate], found.rate) == pytest.approx(440, abs=2)
    assert pitch(found.samples[-found.rate :], found.rate) == pytest.approx(1000, abs=2)


@pytest.mark.parametrize(("container", "codec"), [("flac", "flac"), ("mp4", "aac")])
def test_tags_need_not_be_utf8(read, container, codec):
    data = by_ffmpeg(tone(440, 2), container, codec, tags={"title": "Cafe noise"})
    assert b"Cafe" in data
    found = read(data.replace(b"Cafe", "Café".encode("latin-1")))
    assert np.array_equal(found.samples, read(data).samples)


def test_joined_files_of_different_rates_and_channels(read):
    second = np.stack([tone(1000, 3, 44100)] * 2, 1)
    found = read(by_libsndfile(tone(440, 2), "MP3") + by_libsndfile(second, "MP3", rate=44100))
    assert (found.rate, seconds(found)) == (RATE, pytest.approx(5, abs=0.25))
    assert pitch(found.samples[-RATE:]) == pytest.approx(1000, abs=2)


@pytest.mark.parametrize("stated", [0, 5000, 10**9])
@pytest.mark.parametrize("subtype", ["PCM_16", "PCM_24"])
def test_a_flac_file_with_a_false_count(read, subtype, stated):
    data = by_libsndfile(NOISE, "FLAC", subtype)
    data[22:26] = stated.to_bytes(4)
    assert np.array_equal(read(data).samples, NOISE)


@pytest.mark.parametrize("stated", [0, 4800, 2**31 - 1, 2**32 - 1])
@pytest.mark.parametrize(
    ("kind", "subtype", "mark", "offset", "order"),
    [
        ("WAV", "PCM_16", b"data", 4, "little"),
        ("WAV", "FLOAT", b"data", 4, "little"),
        ("WAVEX", "PCM_24", b"data", 4, "little"),
        ("RF64", "PCM_16", b"ds64", 16, "little"),
        ("AIFF", "PCM_16", b"SSND", 4, "big"),
        ("AU", "PCM_16", b".snd", 8, "big"),
    ],
)
def test_uncompressed_audio_with_a_false_size(read, kind, subtype, mark, offset, order, stated):
    data = by_libsndfile(np.stack([NOISE, NOISE], 1), kind, subtype)
    at = data.index(mark) + offset
    data[at : at + 4] = stated.to_bytes(4, order)
    assert np.array_equal(read(data).samples, NOISE)


@pytest.mark.parametrize(
    "tail",
    [b"id3 \xd0\7\0\0" + b"\xff" * 2000, b"ID3\3" + b"\xff" * 2000, bytes(4096), b"\1\2\3"],
    ids=["chunk", "tag", "padding", "stray"],
)
def test_what_follows_the_samples_is_not_sound(read, tail):
    assert np.array_equal(read(by_libsndfile(NOISE, "WAV") + tail).samples, NOISE)


def test_channels_in_opposite_phase_do_not_cancel(read):
    opposed, unrelated = np.stack([NOISE, -NOISE], 1), np.stack([NOISE, NOISE[::-1]], 1)
    assert np.array_equal(read(by_libsndfile(opposed, "WAV")).samples, NOISE)
    assert np.array_equal(from_samples(opposed * [0.9, 1], RATE).samples, -NOISE)
    assert read(by_libsndfile(opposed, "MP3")).samples.std() > 0.8 * NOISE.std()
    assert np.array_equal(read(by_libsndfile(unrelated, "WAV")).samples, unrelated.mean(1))


def shortened():
    header = by_libsndfile(NOISE, "NIST")
    return header.replace(b"-s3 pcm", b"-s26 pcm,embedded-shorten-v2.00")


def with_a_hole(data):
    return data[: len(data) // 2] + bytes(200) + data[len(data) // 2 + 200 :]


@pytest.mark.parametrize(
    ("name", "make", "message"),
    [
        ("a.sph", shortened, "sph2pipe"),
        ("a.mp4", lambda: by_ffmpeg(None, "mp4", None, video=True), "no sound track"),
        ("a.m4a", lambda: by_ffmpeg(NOISE, "ipod", "aac")[:3000], "cut short"),
        ("a.flac", lambda: by_libsndfile(NOISE, "FLAC")[:30000], "cut short"),
        ("a.flac", lambda: with_a_hole(by_libsndfile(NOISE, "FLAC")), "damaged"),
        (
            "a.wav",
            lambda: by_libsndfile(NOISE, "WAV") + by_libsndfile(NOISE, "WAV", rate=8000),
            "several files joined",
        ),
        ("a.mp3", lambda: np.random.default_rng(0).bytes(100_000), "no known format"),
        ("a.raw", NOISE.tobytes, "no known format"),
        ("a.m4a", bytes, "no known format"),
    ],
)
def test_what_cannot_be_read_is_named_with_the_cause(tmp_path, name, make, message):
    (tmp_path / name).write_bytes(make())
    for reader in (read_audio, duration):
        with pytest.raises(UserError, match=f"cannot decode '.*{name}': .*{message}"):
            reader(tmp_path / name)


def test_a_playlist_opens_no_other_file_or_address(tmp_path, read, server):
    for folder in (tmp_path, server.folder):
        (folder / "a.aac").write_bytes(by_ffmpeg(NOISE, "adts", "aac"))
    playlist = "#EXTM3U\n#EXT-X-TARGETDURATION:2\n#EXTINF:2,\n{}/a.aac\n#EXT-X-ENDLIST\n"
    for text in (*map(playlist.format, [server.url, tmp_path]), "ffconcat version 1.0\nfile a.aac"):
        with pytest.raises(UserError, match="no known format"):
            read(text.encode(), "list.m3u8")
    assert not server.requests


def test_compressed_audio_past_the_limits_is_refused(read, monkeypatch):
    monkeypatch.setattr(audio, "MAX_SECONDS", 1)
    for data in (by_ffmpeg(NOISE, "ipod", "aac"), by_libsndfile(NOISE, "MP3")):
        with pytest.raises(UserError, match="cut it up with a segments file"):
            read(data)
    monkeypatch.setattr(decoders, "MAX_DECODED_BYTES", 1000)
    with pytest.raises(UserError, match="past the limit"):
        read(by_ffmpeg(NOISE, "ipod", "aac"))


@pytest.mark.filterwarnings("error::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.parametrize("kind", ["WAV", "AIFF", "AU", "W64", "CAF", "NIST", "FLAC", "OGG"])
def test_a_file_cut_inside_its_header_gives_samples_or_one_error(tmp_path, kind):
    data = by_libsndfile(NOISE[:500], kind)
    for size in range(0, 130, 3):
        (tmp_path / "clip").write_bytes(data[:size])
        try:
            samples = read_audio(tmp_path / "clip").samples
            assert np.array_equal(samples, NOISE[: len(samples)])
        except UserError as error:
            assert "clip" in str(error)
