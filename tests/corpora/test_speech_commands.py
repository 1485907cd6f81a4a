import hashlib
import math
import tarfile
from collections import Counter
from itertools import combinations, pairwise
from pathlib import Path

import pytest

from pyrfn.corpora import speech_commands as gsc
from pyrfn.corpora.common import CorpusInfo, read_clip_list
from pyrfn.data.audio import read_audio
from pyrfn.data.datadir_tools import validate
from pyrfn.errors import UserError
from tests.helpers import ROOT, dry_run, plan_of, prepare, touch_all, write_files

SPLITS = ("train", "validation", "test")
SPEAKERS = [f"{n:08x}" for n in range(40)]
WORDS = ["bed", "cat", "no", "yes"]


def speakers_in(data_dir):
    return {clip.speaker for clip in read_clip_list(data_dir) if clip.label != gsc.SILENCE}


@pytest.fixture
def source(tmp_path):
    """No lists. Preparation opens no audio, so the files are empty."""
    names = [f"{word}/{speaker}_nohash_0.flac" for word in WORDS for speaker in SPEAKERS]
    return touch_all(tmp_path / "gsc", [*names, "_background_noise_/hum.wav", "yes/._junk.wav"])


def prepared(source, name="data"):
    corpus = source.absolute().parent / name
    prepare("speech_commands", source, corpus, keywords="yes no")
    return corpus


def write_lists(source, validation=SPEAKERS[0], test=SPEAKERS[1], end="\n"):
    for name, speaker in [("validation_list.txt", validation), ("testing_list.txt", test)]:
        write_files(source, **{name: "".join(f"{w}/{speaker}_nohash_0.wav{end}" for w in WORDS)})


def test_classes_and_their_shares(source):
    corpus = prepared(source)
    for split in SPLITS:
        validate(corpus / split)
        labels = Counter(clip.label for clip in read_clip_list(corpus / split))
        share = math.ceil((labels["yes"] + labels["no"]) / 10)
        assert labels.keys() == {"yes", "no", "_silence_", "_unknown_"}
        assert labels["_silence_"] == labels["_unknown_"] == share
    silence = next(c for c in read_clip_list(corpus / "test") if c.label == gsc.SILENCE)
    assert read_audio(silence.path).samples.tolist() == [0] * 16000


def test_the_path_may_be_spelt_in_any_way(source, monkeypatch):
    monkeypatch.chdir(source.parent)
    Path("link").symlink_to(source)
    corpora = [prepared(Path(name), f"data{n}") for n, name in enumerate(["./gsc", "gsc/", "link"])]
    for split in SPLITS:
        assert len({(corpus / split / "utt2label").read_text() for corpus in corpora}) == 1
        assert "hum" not in (corpora[0] / split / "wav.scp").read_text()
    for first, second in combinations(SPLITS, 2):
        speakers = [{c.speaker for c in read_clip_list(corpora[0] / s)} for s in (first, second)]
        assert set.isdisjoint(*speakers)


@pytest.mark.parametrize("end", ["\n", "\r\n", " \n\n"])
def test_the_lists_decide_where_there_are_any(source, end):
    write_lists(source, end=end)
    corpus = prepared(source)
    assert [speakers_in(corpus / split) for split in SPLITS] == [
        set(SPEAKERS[2:]), {SPEAKERS[0]}, {SPEAKERS[1]}
    ]  # fmt: skip


def test_subsets_have_exactly_n_speakers_in_order_of_first_sight(source):
    write_lists(source)
    (source / f"bed/{SPEAKERS[2]}_nohash_0.flac").unlink()  # now first seen under cat/
    for word in ("yes", "no"):  # and this one says no keyword
        (source / f"{word}/{SPEAKERS[5]}_nohash_0.flac").unlink()
    corpus = prepared(source)
    for count in (1, 3, 37):
        gsc.speaker_subset(corpus, count).write()
        assert speakers_in(corpus / f"train_spk{count}") == set(SPEAKERS[3 : 3 + count])
    gsc.speaker_subset(corpus, 38).write()
    assert read_clip_list(corpus / "train_spk38") == read_clip_list(corpus / "train")


def test_other_keywords_reach_the_subsets_that_exist(source):
    corpus = prepared(source)
    gsc.speaker_subset(corpus, 5).write()
    prepare("speech_commands", source, corpus, keywords="cat")
    labels = {clip.label for clip in read_clip_list(corpus / "train_spk5")}
    assert labels == {"cat", "_silence_", "_unknown_"}
    assert "keywords cat" in CorpusInfo.read(corpus).description


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda s: (s / "testing_list.txt").unlink(), "get both lists"),
        (lambda s: (s / f"no/{SPEAKERS[1]}_nohash_0.flac").unlink(), "1 listed clips are absent"),
        (lambda s: (s / f"no/{SPEAKERS[1]}_nohash_1.flac").touch(), "in both test .* and train"),
        (lambda s: write_lists(s, test=SPEAKERS[0]), r"testing_list\.txt:1: .* in both lists"),
        (lambda s: (s / "no/take 1.wav").touch(), r"take 1\.wav: expected <word>/"),
        (lambda s: (s / "yes").rename(s / "yess"), "no clips of 'yes'; did you mean 'yess'"),
        (lambda s: (s / "testing_list.txt").write_text(""), "no keyword clip falls in the test"),
    ],
)
def test_a_damaged_copy_is_refused_before_anything_is_written(source, damage, message):
    write_lists(source)
    damage(source)
    with pytest.raises(UserError, match=message):
        prepared(source)
    assert not (source.parent / "data").exists()


@pytest.mark.parametrize("release", ["0.01", "0.02"])
def test_download(source, server, tmp_path, monkeypatch, release):
    archive = server.folder / f"speech_commands_v{release}.tar.gz"
    with tarfile.open(archive, "w:gz") as tar:
        tar.add(source, arcname=".")
    monkeypatch.setattr("time.sleep", lambda _: None)
    with pytest.raises(UserError, match="wrong checksum"):
        gsc.download(tmp_path / "got", server.url, release)
    monkeypatch.setitem(gsc.SHA256, release, hashlib.sha256(archive.read_bytes()).hexdigest())
    gsc.download(tmp_path / "got", server.url, release)
    labels = [
        (prepared(s, s.name + "_data") / "train/utt2label") for s in (source, tmp_path / "got")
    ]
    assert labels[0].read_text() == labels[1].read_text()


@pytest.fixture
def v1_lists(real_data):
    folder = real_data / "reference/speech_commands_v1_lists"
    files = {"train": "train_list.txt", **gsc.LISTS}
    return {split: (folder / name).read_text().split() for split, name in files.items()}


def test_the_hash_rule_gives_the_official_lists(v1_lists):
    assert sum(map(len, v1_lists.values())) == 64_721
    for split, names in v1_lists.items():
        assert {gsc.split_by_hash(Path(name).name.split("_nohash_")[0]) for name in names} == {
            split
        }


@pytest.mark.slow
def test_table_3_on_the_official_lists(v1_lists, tmp_path):
    source = touch_all(tmp_path / "gsc", [name for names in v1_lists.values() for name in names])
    write_files(source, **{file: "\n".join(v1_lists[split]) for split, file in gsc.LISTS.items()})
    corpus = tmp_path / "data/speech_commands"
    prepare("speech_commands", source, corpus)
    assert [len(speakers_in(corpus / split)) for split in SPLITS] == [1503, 189, 189]

    subsets = []
    for count in (50, 100, 200, 1000):
        gsc.speaker_subset(corpus, count).write()
        subsets.append(speakers_in(corpus / f"train_spk{count}"))
        labels = Counter(clip.label for clip in read_clip_list(corpus / f"train_spk{count}"))
        share = math.ceil(sum(labels[word] for word in gsc.KEYWORDS) / 10)
        assert (len(subsets[-1]), labels["_silence_"], labels["_unknown_"]) == (count, share, share)
    assert all(smaller < larger for smaller, larger in pairwise(subsets))

    arguments = (ROOT / "egs/kws/conf", tmp_path, "speech_commands")
    plan = plan_of(*arguments, table="3")
    assert dry_run(plan).endswith("\n140 runs on speech_commands")
    assert all(row.paper for row in plan.cells)
    assert {row.config.train.final_steps for row in plan.cells} == {1200}
    with pytest.raises(UserError, match="has 1503 for training"):
        plan_of(*arguments, num_speakers="50 1504")
