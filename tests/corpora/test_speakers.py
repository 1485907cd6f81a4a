import shutil

import pytest
import soundfile

from pyrfn.corpora.demo_speakers import DemoSpeakers
from pyrfn.data.datadir import DataDir
from pyrfn.data.datadir_tools import validate
from pyrfn.data.tables import read_table
from pyrfn.errors import UserError
from pyrfn.scoring import Trials
from tests.helpers import prepare


@pytest.fixture(scope="module")
def first_release(tmp_path_factory):
    folder = tmp_path_factory.mktemp("CN-Celeb")
    DemoSpeakers().get(folder, "")
    return folder


@pytest.fixture
def source(first_release, tmp_path):
    return shutil.copytree(first_release, tmp_path / "my data/CN-Celeb_flac")


def test_both_releases_give_the_same_directories(first_release, source, tmp_path):
    for wav in list(source.rglob("*.wav")):
        soundfile.write(wav.with_suffix(".flac"), *soundfile.read(wav))
        wav.unlink()
    for path in [*source.glob("eval/lists/*"), source / "dev/dev.lst"]:
        path.write_text("\ufeff" + path.read_text().replace(" ", "\t").strip(), newline="\r\n")
    prepare("cnceleb", first_release, tmp_path / "wav")
    prepare("cnceleb", source.parent, tmp_path / "flac")
    for name in ("train/utt2spk", "test/utt2domain", "test/trials", "test/enroll.map"):
        assert (tmp_path / "wav" / name).read_text() == (tmp_path / "flac" / name).read_text()

    train, test = (DataDir(tmp_path / "flac" / name) for name in ("train", "test"))
    assert validate(train.path) == 160 and validate(test.path) == 97 + 12 * 3
    assert set(train.column("utt2spk").values()) == {f"id{n:05}" for n in range(20)}
    assert test.column("utt2domain")["id00801-live_broadcast-01-001"] == "live_broadcast"
    trials = Trials.read(test.path / "trials")
    assert (len(trials), trials.is_target.sum()) == (12 * 97, 97)


@pytest.mark.parametrize(
    ("gone", "message"),
    [
        ("dev", "has no dev/dev.lst"),
        ("data/id00003", "dev.lst:4: data/ has no audio of 'id00003'"),
        ("eval/test", "unpack the whole archive"),
    ],
)
def test_a_half_unpacked_copy_says_what_to_get(source, tmp_path, gone, message):
    shutil.rmtree(source / gone)
    with pytest.raises(UserError, match=message):
        prepare("cnceleb", source, tmp_path / "out")
    assert not (tmp_path / "out/train").exists()


def test_an_evaluation_speaker_is_never_trained_on(source, tmp_path):
    (source / "dev/dev.lst").write_text("id00000\nid00800\n")
    with pytest.raises(UserError, match=r"dev\.lst:2: id00800 is an evaluation speaker"):
        prepare("cnceleb", source, tmp_path / "out")


@pytest.mark.parametrize("background", [None, "speech_commands_background"])
def test_real_words_keep_training_enrolment_and_test_apart(real_data, tmp_path, background):
    corpora = real_data / "corpora"
    prepare(
        "command-speakers",
        corpora / "speech_commands",
        tmp_path,
        background_dir=corpora / background if background else "",
    )
    trained, tested = (read_table(tmp_path / name / "utt2spk") for name in ("train", "test"))
    assert not set(trained.values()) & set(tested.values())
    trials = Trials.read(tmp_path / "test/trials")
    enrolled = " ".join(read_table(tmp_path / "test/enroll.map").values()).split()
    assert not set(enrolled) & set(trials.test.names)
    same = [tested[trials.enrol.at(n)] == tested[trials.test.at(n)] for n in range(len(trials))]
    assert trials.is_target.tolist() == same
