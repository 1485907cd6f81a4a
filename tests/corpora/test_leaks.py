import shutil

import pytest
import soundfile

from pyrfn.corpora.common import CorpusInfo
from pyrfn.corpora.demo_speakers import DemoSpeakers
from pyrfn.data import decoding
from pyrfn.data.datadir import DataDir, Utterance
from pyrfn.data.decoding import Decoder
from pyrfn.data.leaks import compare, leak_sentence
from pyrfn.data.trials import Trials
from pyrfn.errors import UserError
from pyrfn.ingest.listing import Entry
from pyrfn.ingest.splitting import split_entries
from tests.helpers import write_wav

CLASSES = ["cat", "dog"]


def write_kaldi(mine, folder, names, **tables):
    ids = {f"{folder}{n}": name for n, name in enumerate(names)}
    mine.write(f"{folder}/wav.scp", *(f"{key} {mine.root / name}" for key, name in ids.items()))
    for table in ("utt2label", "utt2spk"):
        mine.write(f"{folder}/{table}", *(f"{k} {name.split('/')[0]}" for k, name in ids.items()))
    for table, lines in tables.items():
        mine.write(f"{folder}/{table}", *lines)


def test_a_clean_split_is_stated_until_its_directories_change(mine):
    assert "not done" in leak_sentence(mine.data)
    mine.add("{}/{}/{}.wav", ["train", "test"], CLASSES, range(2))
    for split in ("train", "test"):
        write_wav(mine.root / split / "cat/silence.wav", [0.0] * 400)
    mine.prepare()
    assert leak_sentence(mine.data) == "Leak check: train and test share no identical audio."
    assert leak_sentence(mine.data, ["train", "other"]).endswith("It did not cover other.")
    shutil.copy(mine.data / "train/wav.scp", mine.data / "test")
    assert leak_sentence(mine.data) == "Leak check: not done since test was changed."


def test_a_test_set_that_copies_the_training_set_in_another_format_is_refused(mine):
    for name in mine.add("train/{}/{}.wav", CLASSES, range(3)):
        copy = mine.root / name.replace("train", "test").replace(".wav", "b.flac")
        write_wav(copy, *soundfile.read(mine.root / name))
    with pytest.raises(UserError, match="6 utterances of test have the same audio as one of train"):
        mine.prepare()
    assert not (mine.data / "corpus.json").exists()


def test_two_data_directories_that_name_the_same_paths_are_refused(mine):
    names = mine.add("{}/{}.wav", CLASSES, range(3))
    write_kaldi(mine, "train", names)
    write_kaldi(mine, "test", names[:1])
    with pytest.raises(UserError, match=r"1 utterance of test has the same audio.*'test0'"):
        mine.prepare(corpus="kaldi")


@pytest.mark.parametrize(("start", "kinds"), [(0.5, []), (0.4, ["overlap"])])
def test_any_pair_is_checked_for_stretches_that_overlap(mine, start, kinds):
    [name] = mine.add("long.wav", seconds=1)
    for split, span in [("train", "0 0.5"), ("test", f"{start} 1")]:
        mine.write(f"{split}/wav.scp", f"{split}-r {mine.root}/../mine/{name}")
        mine.write(f"{split}/segments", f"{split}-u {split}-r {span}")
    folders = {name: DataDir(mine.root / name) for name in ("train", "test")}
    sounds, _ = Decoder().decode(one for data in folders.values() for one in data.utterances)
    check = compare(folders, sounds, speakers=False)
    assert [leak.kind for leak in check.leaks] == kinds


def test_copies_stay_on_one_side_of_a_drawn_split(mine):
    for name in mine.add("{}/{}.wav", CLASSES, range(10)):
        shutil.copy(mine.root / name, mine.root / name.replace(".wav", " (copy).wav"))
    mine.prepare()
    assert len(mine.files("test")) == 8
    assert len({name.replace(" (copy)", "") for name in mine.files("test")}) == 4


def test_a_published_corpus_has_its_leaks_stated_and_all_damage_named(mine, monkeypatch):
    DemoSpeakers().get(mine.root, "")
    tested = mine.root / "eval/test/id00800-drama-01-001.wav"
    shutil.copy(tested, mine.root / "data/id00000/drama-01-001.wav")
    monkeypatch.setattr(decoding, "FILES_A_PROCESS", 100)
    mine.prepare("sv", "cnceleb")
    assert "1 utterance of test has the same audio as one of train" in leak_sentence(mine.data)

    tested.write_text("no audio")
    (mine.root / "data/id00003/vlog-01-001.wav").write_bytes(b"")
    with pytest.raises(UserError, match=r"(?s)2 of the files.*id00003/vlog.*id00800-drama"):
        mine.prepare("sv", "cnceleb")


@pytest.mark.parametrize("template", ["{}/{}/{}.wav", "{1}/{0}/{2}.wav", "all/{}_set/{}/{}.wav"])
def test_a_third_folder_beside_the_splits_is_left_out_and_named(mine, template, capsys):
    names = mine.add(template, ["train", "test", "extra"], CLASSES, range(2))
    mine.prepare()
    assert (mine.files("train"), mine.files("test")) == (set(names[:4]), set(names[4:8]))
    assert "files beside the splits" in capsys.readouterr().out
    assert (mine.data / "left_out.txt").read_text().count("extra") == 4


def test_classes_may_be_called_train_and_test(mine):
    mine.add("{}/{}.wav", ["train", "test_tone", "bus"], range(5))
    mine.prepare()
    assert mine.values("test", "utt2label") == {"train", "test_tone", "bus"}


def test_a_lone_test_folder_among_domains_is_refused(mine):
    mine.add("{}/{}/{}.wav", ["phone", "test"], CLASSES, range(2))
    with pytest.raises(UserError, match="'test' looks like a test set"):
        mine.prepare()


@pytest.mark.parametrize(
    ("header", "marks"),
    [
        ("subset", ["train", "test"]),
        ("Which one", ["Training", "Testing"]),
        ("fold", ["train", "eval"]),
        ("is_test", ["FALSE", "TRUE"]),
        ("split", ["dev", "test"]),
    ],
)
def test_rows_marked_test_are_never_trained_on(mine, header, marks):
    names = mine.add("{}/{}.wav", CLASSES, range(4))
    rows = (f"{name},{name[:3]},{marks[n % 2]}" for n, name in enumerate(names))
    mine.write("list.csv", f"path,label,{header}", *rows)
    mine.prepare()
    assert mine.files("test") == set(names[1::2])


@pytest.mark.parametrize("header", ["group", "Group ID", "session"])
def test_a_group_is_one_however_it_is_spelt(mine, header):
    names = mine.add("{}/{}-{}.wav", CLASSES, range(5), range(4))
    spellings = ["Day {}", "day {}", "DAY_{}", " day-{} "]
    rows = (f"{name},{name[:3]},{spellings[int(name[6])].format(name[4])}" for name in names)
    mine.write("list.csv", f"path,label,{header}", *rows)
    mine.prepare()
    assert (len(mine.values("test", "utt2uniq")), len(mine.files("test"))) == (1, 8)
    assert leak_sentence(mine.data).endswith("and no group.")


def test_a_group_on_its_first_row_only_is_refused(mine):
    mine.write("list.csv", "path,label,group", "a.wav,cat,monday", "b.wav,dog,")
    with pytest.raises(UserError, match=r"list\.csv:3: has no group, and 'monday' above it"):
        mine.prepare()


@pytest.mark.parametrize(
    "template",
    ["{0}/{0}{1}/{2}.wav", "LibriSpeech/test-clean/{0}/{0}{1}/{2}.wav", "{}/day{}/{}.wav"],
)
def test_sessions_are_not_taken_for_speakers(mine, template):
    mine.add(template, range(20, 25), range(2), range(2))
    mine.prepare("sv")
    assert [len(mine.values(split, "utt2spk")) for split in ("train", "test")] == [3, 2]
    trials = Trials.read(mine.data / "test/trials")
    assert (len(trials), trials.is_target.sum()) == (24, 8)  # only the other session is tried


def test_folders_that_could_be_speakers_or_sessions_need_a_pattern(mine):
    mine.add("{}/{}/{}.wav", ["ann", "bob", "cy", "di"], range(5), range(2))
    with pytest.raises(UserError, match="the speakers could be the folders ann, bob"):
        mine.prepare("sv")
    mine.prepare("sv", path_pattern="{speaker}/{session}/*")
    assert len(mine.values("test", "utt2spk")) == 2


def test_speakers_inside_domains_are_still_read_so(mine):
    mine.add("{}/{}/{}.wav", ["phone", "studio"], ["ann", "bob", "cy", "di"], range(2))
    mine.prepare("sv")
    assert mine.values("train", "utt2domain") == {"phone", "studio"}


def test_adding_files_leaves_a_new_split_alone():
    def tested(count, corpus):
        names = [(label, f"{corpus}/{label}/{n}") for label in CLASSES for n in range(count)]
        entries = [Entry(Utterance(name, name, ""), label, "all", name) for label, name in names]
        return {one.group for one in split_entries(entries, [], False) if one.split == "test"}

    for corpus in range(50):
        before, after = tested(50, corpus), tested(51, corpus)
        assert 12 <= len(before) <= 28
        assert all(name.endswith("/50") for name in after - before)


def test_a_prepared_split_is_kept_whatever_drew_it(mine):
    names = mine.add("{}/{}.wav", CLASSES, range(10))
    for split, own in [("train", names[2:-2]), ("test", names[:2] + names[-2:])]:
        write_kaldi(mine, split, own, utt2domain=[f"{split}{n} all" for n in range(len(own))])
        shutil.move(mine.root / split, mine.data / split)
    CorpusInfo("of an earlier release").write(mine.data)
    added = mine.add("{}/new{}.wav", CLASSES, range(5))
    mine.prepare()
    assert mine.files("test") - set(added) == {*names[:2], *names[-2:]}


def test_a_domain_no_longer_held_out_is_trained_on(mine):
    mine.add("{}/{}/{}.wav", ["phone", "tablet"], CLASSES, range(5))
    mine.prepare(unseen_domains="tablet")
    mine.prepare()
    assert len(mine.files("train")) == 16


@pytest.mark.parametrize("prefix", ["", "test/"])
def test_a_users_trials_name_files_by_their_paths(mine, prefix):
    mine.add("{}/{}.wav", ["train/a", "train/b", "test/c", "test/d"], range(3))
    mine.write("test/trials", f"1 {prefix}c/0.wav {prefix}c/1.wav", "0 c/0.wav d/2.wav")
    mine.prepare("sv")
    assert (mine.data / "test/trials").read_text() == (
        "test-c-0 test-c-1 target\ntest-c-0 test-d-2 nontarget\n"
    )
    mine.write("test/trials", "1 c/0.wav c/1.wav", "0 c/0.wav a/2.wav")
    with pytest.raises(UserError, match="tries train-a-2, which the test set does not hold"):
        mine.prepare("sv")


def test_a_users_trials_in_eval_are_used_with_their_models(mine):
    write_kaldi(mine, "train", mine.add("{}/{}.wav", "ab", range(2)))
    trials = ["c eval1 target", "c eval2 nontarget"]
    write_kaldi(mine, "eval", mine.add("{}/{}.wav", "cd", range(2)), trials=trials)
    mine.write("eval/enroll.map", "c eval0")
    mine.prepare("sv", "kaldi")
    assert (mine.data / "test/trials").read_text().splitlines() == trials
    assert (mine.data / "test/enroll.map").read_text() == "c eval0\n"


def test_a_copy_with_lists_and_empty_files_can_be_planned_and_is_not_vouched_for(mine):
    for name, clip in [("train", "bus-lyon-1-1-a"), ("evaluate", "bus-lyon-2-1-s4")]:
        rows = ["filename\tscene_label", f"audio/{clip}.wav\tbus"]
        mine.write(f"evaluation_setup/fold1_{name}.csv", *rows)
        mine.write(f"audio/{clip}.wav")
    mine.prepare(corpus="tau2020")
    assert leak_sentence(mine.data).endswith("2 files could not be read, and were not compared.")
