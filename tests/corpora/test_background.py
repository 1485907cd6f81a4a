import pytest

from pyrfn.corpora.background import background_clips
from pyrfn.errors import UserError
from pyrfn.ingest.left_out import LeftOut
from tests.helpers import touch_all


def read(folder, names, tested=()):
    clips = background_clips(touch_all(folder, names), tested, LeftOut())
    assert len({clip.id for clip in clips}) == len(clips)
    return {(clip.domain, clip.label) for clip in clips}


def test_domains_hold_speakers_who_may_be_in_several(tmp_path, capsys):
    names = ["sung/ann/1.wav", "sung/bo/1.WAV", "read/ann/1.wav", "read/cy/monday/1.wav"]
    names += ["read/84/12/84-12-0001.flac", "read/dee/1.wav"]
    assert read(tmp_path, names, tested=["dee"]) == {
        ("sung", "ann"), ("sung", "bo"), ("read", "ann"), ("read", "cy"), ("read", "84"),
    }  # fmt: skip
    assert "3 in read, 2 in sung; 1 are in several" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("speakers", "layout"),
    [
        (2, "{speaker}/{n}.wav"),
        (3, "{speaker}/session{n}/take.wav"),
        (25, "{speaker}/video{speaker}{n}/00001.wav"),  # as in VoxCeleb
    ],
)
def test_a_folder_for_each_speaker_has_one_domain(tmp_path, speakers, layout):
    names = [f"s{n}" for n in range(speakers)]
    files = [layout.format(speaker=name, n=n) for name in names for n in range(3)]
    assert read(tmp_path, files) == {("background", name) for name in names}


@pytest.mark.parametrize(
    ("layout", "domains"),
    [
        ("{speaker}/7/{speaker}-7-0.flac", ["read", "read"]),
        ("dev-clean/{speaker}/7/{speaker}-7-0.flac", ["read", "read"]),
        ("room{speaker}/{speaker}/{speaker}-7-0.flac", ["room1", "room2"]),
    ],
)
def test_librispeechs_names_give_the_speaker(tmp_path, layout, domains):
    files = [layout.format(speaker=name) for name in "12"]
    assert read(tmp_path, files) == set(zip(domains, "12", strict=True))


def test_a_file_beside_the_speakers_is_no_speaker(tmp_path):
    with pytest.raises(UserError, match=r"stray\.wav: its speaker is unknown"):
        read(tmp_path, ["read/ann/1.wav", "read/bo/1.wav", "read/stray.wav"])
