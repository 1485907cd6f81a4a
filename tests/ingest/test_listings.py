import os
from unicodedata import normalize

import pytest

from pyrfn.data.datadir import DataDir
from pyrfn.errors import UserError
from pyrfn.ingest import search, sheets
from pyrfn.steps.corpus.choice import choose
from tests.helpers import shell

CLASSES = ["cat", "dog"]


def utterances(mine):
    return [one for split in ("train", "test") for one in DataDir(mine.data / split).utterances]


def write_list(mine, names, header="path,label", extra=""):
    mine.write("list.csv", header, *(f"{name},{name.split('/')[0]}{extra}" for name in names))


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (["path,label,notes", 'a.wav,x,"loud', "b.wav,y,"], "list.csv:2: its notes runs over"),
        (["path,label,notes", 'a,x,"loud', "b,y,", 'c,y,soft"'], "list.csv:2: its notes runs over"),
        (["path,label", "a.wav,1", "b.wav,1.0"], "list.csv:3: the label '1.0' is '1' elsewhere"),
        (["path,label", "a.wav,1", "b.wav,01"], "the label '01' is '1' elsewhere"),
        (["path,label", "a.wav,dog bark", "b.wav,dog_bark"], "'dog_bark' is 'dog bark'"),
        (["path,label", "a.wav,dog", "b.wav,dog\u200b"], r"'dog\\u200b' is 'dog'"),
        (["path,label", "a.wav,dog", "b.wav,#N/A"], "list.csv:3: the label '#N/A' stands for a"),
        (["path,label,device", "a.wav,x,A", "b.wav,y,a"], "the domain 'a' is 'A'"),
        (["path,label,group", "a.wav,x,#REF!"], "the group '#REF!' stands for a missing value"),
        (["path,label,start,end", "a.wav,x,,1"], "list.csv:2: has no start"),
        (["path,label,start,end", "a.wav,x,2,1"], "list.csv:2: it ends at 1 s, not after"),
        (["path,label,start,end", "a.wav,x,2024-01-02,"], "its start '2024-01-02' is not a time"),
        (["path;label;start;end", "a.wav;x;0;1,500"], "decimal comma or a thousands separator"),
    ],
)
def test_a_slip_in_a_list_is_named(mine, rows, message):
    mine.write("list.csv", *rows)
    with pytest.raises(UserError, match=message):
        mine.prepare()


def test_a_note_may_run_over_several_lines(mine):
    write_list(mine, mine.add("{}/{}.wav", CLASSES, range(3)), "path,label,notes", ',"a\nb, c, d"')
    mine.prepare()
    assert len(utterances(mine)) == 6


@pytest.mark.parametrize(("label", "message"), [("Dog", "spelt 'dog'"), ("#N/A", "missing")])
def test_a_slip_in_utt2label_is_named(mine, label, message):
    mine.write("wav.scp", "a a.wav", "b b.wav")
    mine.write("utt2label", "a dog", f"b {label}")
    with pytest.raises(UserError, match=f"utt2label:2: .*{message}"):
        mine.prepare(corpus="kaldi")


@pytest.mark.parametrize(
    ("header", "spans"),
    [
        ("start;end", ["0;0.25", "0.5;1"]),
        ("Start (ms);End (ms)", ["0;2.5E+02", "500;1000"]),
        ("onset;offset", ["0:00;0:00,25", "0,5;00:00:01"]),
        ("offset;duration", ["0;0.25", "0.5;0.5"]),
    ],
)
def test_times_and_devices_are_used_and_a_file_stays_in_one_split(mine, header, spans):
    names = mine.add("{}.wav", range(5), seconds=1)
    rows = (f"{name};{s};{c};mic" for name in names for s, c in zip(spans, CLASSES, strict=True))
    mine.write("list.csv", f"path;{header};label;Device", *rows)
    mine.prepare()
    assert sorted((u.start, u.end) for u in utterances(mine)) == [(0, 0.25)] * 5 + [(0.5, 1)] * 5
    assert (len(mine.files("train")), len(mine.files("test"))) == (4, 1)
    assert mine.values("test", "utt2domain") == {"mic"}


def test_stretches_of_a_single_file_are_split_with_a_warning(mine, capsys):
    mine.add("all.wav", seconds=1)
    rows = (f"all.wav,{n / 10},{(n + 1) / 10},{CLASSES[n % 2]}" for n in range(10))
    mine.write("list.csv", "path,start,end,label", *rows)
    mine.prepare()
    assert len(DataDir(mine.data / "test").ids) == 2 and "optimistic" in capsys.readouterr().out


@pytest.mark.parametrize(("on_disk", "listed"), [("NFD", "NFC"), ("NFC", "NFD")])
def test_accents_may_be_encoded_either_way(mine, on_disk, listed):
    names = mine.add(normalize(on_disk, "{}/café{}.wav"), [normalize(on_disk, "thé"), "x"], "12")
    write_list(mine, [normalize(listed, name) for name in names])
    mine.prepare()
    assert mine.files("train") | mine.files("test") == set(names)


def test_a_latin_1_file_name_is_named(mine):
    (mine.root / "cat").mkdir()
    (mine.root / os.fsdecode(b"cat/caf\xe9.wav")).touch()
    with pytest.raises(UserError, match=r"caf\\xe9\.wav: the name is not UTF-8"):
        mine.prepare()


def test_flat_names_are_read_by_a_pattern(mine, capsys):
    mine.add("recordings/{}_{}_{}.wav", range(2), ["ann", "bob", "cy"], range(2))
    mine.add("recordings/odd.wav")
    with pytest.raises(UserError, match="--path-pattern"):
        mine.prepare("kws")
    mine.prepare("kws", path_pattern="{label}_{speaker}_*")
    assert "does not match (1): recordings/odd.wav" in capsys.readouterr().out
    assert mine.values("test", "utt2label") == {"0", "1"}
    assert [len(mine.values(split, "utt2domain")) for split in ("train", "test")] == [2, 1]


def test_a_plus_lets_a_field_hold_the_separator(mine):
    mine.add("{}_{}.wav", ["dog_bark", "dog_growl"], range(2))
    mine.prepare(path_pattern="{label+}_*.wav")
    assert mine.values("train", "utt2label") == {"dog_bark", "dog_growl"}


@pytest.mark.parametrize("one_list", [True, False])
def test_hugging_faces_layouts(mine, one_list):
    rows = {}
    for split in ("train", "test"):
        names = mine.add(f"{split}/{{}}{{}}.wav", CLASSES, range(2))
        rows[split] = [f"{n if one_list else n.split('/')[1]},{n[-8:-5]}" for n in names]
        if not one_list:
            mine.write(f"{split}/metadata.csv", "file_name,label", *rows[split])
    if one_list:
        mine.write("metadata.csv", "file_name,label", *rows["train"], *rows["test"])
    mine.prepare()
    assert mine.files("test") == set(names)


def test_urbansound8ks_layout(mine, capsys):
    names = mine.add("audio/fold{0}/{0}{1}-{1}-0-{2}.wav", range(1, 6), range(2), range(2))
    with pytest.raises(UserError, match="no labels can be read"):
        mine.prepare()
    header = "slice_file_name,fsID,start,end,salience,fold,classID,class"
    rows = (f"{n[12:]},{n[12:14]},58.5,62.5,1,{n[10]},{n[13]},{CLASSES[int(n[13])]}" for n in names)
    mine.write("metadata/UrbanSound8K.csv", header, *rows)
    mine.prepare()
    assert mine.values("test", "utt2label") == set(CLASSES) and len(utterances(mine)) == 20
    assert "start, end, salience, fold, classID" in capsys.readouterr().out
    mine.prepare(columns="group=fold")
    assert len(mine.values("train", "utt2uniq") | mine.values("test", "utt2uniq")) == 5


def test_columns_may_be_named(mine):
    write_list(mine, mine.add("{}/{}.wav", CLASSES, range(2)), "Clip,Sound heard,device", ",x")
    with pytest.raises(UserError, match="--columns"):
        mine.prepare()
    with pytest.raises(UserError, match="has no column 'devise'; did you mean 'device'"):
        mine.prepare(columns="path=Clip label=Sound heard group=devise")
    mine.prepare(columns="path=Clip label=Sound heard domain=")
    assert mine.values("train", "utt2label") == set(CLASSES)
    assert mine.values("train", "utt2domain") == {"all"}


def test_what_is_not_used_is_counted_and_named(mine, capsys):
    names = mine.add("{}/{}.au", CLASSES, range(3))
    write_list(mine, names[1:], "path,label,mood", ",calm")
    mine.write("bird/1.raw", "")
    mine.prepare()
    printed = capsys.readouterr().out
    assert "audio files that no row lists (1): cat/0.au" in printed
    assert ".raw files, not taken for audio (1): bird/1.raw" in printed
    assert "--columns can give (1): mood" in printed


def test_phone_recordings_and_videos_are_found(mine):
    for name in ("a.M4A", "b.au", "c.webm", "d.mp4"):
        mine.write(name)
    assert len(search.audio_files(mine.root)) == 4


@pytest.mark.parametrize("name", ["list.xlsx", "renamed.csv"])
def test_a_workbook_is_to_be_saved_as_csv(mine, name):
    mine.add("{}.wav", range(2))
    (mine.root / name).write_bytes(b"PK\x03\x04\xff\xfe")
    with pytest.raises(UserError, match="save it as 'CSV UTF-8'"):
        mine.prepare()


def test_rows_are_counted_before_any_is_read(mine, monkeypatch):
    monkeypatch.setattr(sheets, "MAX_CLIPS", 2)
    mine.write("list.csv", "path,label", "a,b,too many cells", "b,x", "c,y")
    with pytest.raises(UserError, match="past the limit of 2 rows"):
        mine.prepare()


def test_links_that_lead_back_up_are_not_followed(mine):
    names = mine.add("{}/{}.wav", CLASSES, range(2))
    mine.add("../outside/{}.wav", range(2))
    for link, target in [("cat/up", ".."), ("dog/up", ".."), ("up", ".."), ("alias", "dog")]:
        (mine.root / link).symlink_to(target)
    (mine.root / "bird").symlink_to("../outside")
    found = {str(file.relative_to(mine.root)) for file in search.audio_files(mine.root)}
    assert found == {*names, "bird/0.wav", "bird/1.wav"}


def test_a_corrected_label_reaches_stage_2_with_the_work_folder_inside_the_corpus(mine, egs):
    names = mine.add("{}/{}.wav", CLASSES, range(5))
    command = ["./run.sh", "--corpus", "folder", "--corpus-dir", mine.root, "--stop-stage", "1"]
    shell(*command, "--work-dir", mine.root / "work", cwd=egs / "asc")
    mine.data = mine.root / "work/data/folder"
    tested = mine.files("test")

    def stage():
        return choose("", "asc", mine.data.parent, 2, {"corpus_dir": ""}, dry_run=False).stage

    mine.prepare()
    assert stage() == 2
    write_list(mine, names)
    mine.prepare()
    mine.write("list.csv", (mine.root / "list.csv").read_text().replace("0.wav,cat", "0.wav,dog"))
    assert stage() == 0
    mine.prepare()
    assert (stage(), mine.files("test")) == (2, tested)


def test_a_change_since_the_first_release_prepared_it_is_noticed(mine):
    mine.add("{}/{}.wav", CLASSES, range(2))
    mine.prepare()
    (mine.data / "sources.json").unlink()
    for prepared_at, stage in [(2**32, 2), (0, 0)]:
        os.utime(mine.data / "options/corpus_dir", (prepared_at, prepared_at))
        assert choose("folder", "asc", mine.data.parent, 2, {}, dry_run=False).stage == stage
