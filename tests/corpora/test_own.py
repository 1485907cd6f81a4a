import csv
import io
import itertools

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from pyrfn.corpora import own
from pyrfn.data.datadir import DataDir, Utterance
from pyrfn.data.datadir_tools import validate
from pyrfn.data.tables import read_table
from pyrfn.errors import UserError
from pyrfn.ingest.listing import Entry
from pyrfn.ingest.sheets import read_rows
from pyrfn.ingest.splitting import split_entries
from pyrfn.scoring import Trials
from tests.helpers import prepare, tone, write_files, write_wav

KINDS = [("wav", 44100), ("FLAC", 8000), ("ogg", 22050), ("mp3", 48000), ("sph", 16000)]


@pytest.fixture
def folder(tmp_path):
    pitches = itertools.count(300, 20)  # or the clips would be copies of each other
    for domain in ("phone", "far mic"):
        for label in ("dog bark", "café"):
            for n, (suffix, rate) in enumerate(KINDS):
                samples = tone(next(pitches), 0.5, rate)[:, None].repeat(1 + n % 2, 1)
                path = tmp_path / "mine" / domain / label / f"take {n}.{suffix}"
                write_wav(path, samples, rate, **({"format": "NIST"} if suffix == "sph" else {}))
    write_files(tmp_path / "mine/phone/café", **{"._take 0.wav": "junk", "notes.txt": "text"})
    return tmp_path / "mine"


def column(corpus, name, table):
    return list(read_table(corpus / name / table).values())


def sheet(folder, delimiter=","):
    files = sorted(folder.glob("*/*/take*"))
    rows = [
        [f.relative_to(folder), f.parts[-2], f.parts[-3], f"{f.parts[-2]}{f.stem}"] for f in files
    ]
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows([["Path", "Label", "domain", "group"], *rows])
    return text.getvalue()


def test_folders_of_any_format_with_an_unseen_domain(folder, tmp_path, capsys):
    prepare("folder", folder, out := tmp_path / "out", "asc", unseen_domains="far mic")
    assert (validate(out / "train"), validate(out / "test")) == (8, 12)
    assert set(column(out, "train", "utt2domain")) == {"phone"}
    assert "by class: café 4, dog bark 4" in capsys.readouterr().out
    derived = yaml.safe_load((out / "derived.yaml").read_text())
    assert derived["augment"]["crop_seconds"] == 0.5 and derived["train"]["batch_size"] == 4
    assert derived["train"]["learning_rate"] == 0.0125


def test_folders_named_train_and_test_are_a_split(folder, tmp_path):
    (folder / "phone").rename(folder / "Train")
    (folder / "far mic").rename(folder / "test")
    prepare("folder", folder, out := tmp_path / "out", "asc")
    assert (
        all("/Train/" in path for path in column(out, "train", "wav.scp"))
        and validate(out / "test") == 10
    )


@pytest.mark.parametrize(
    ("delimiter", "saved"),
    [
        (",", lambda text: "\ufeff" + text + ",,,\r\n"),
        (";", lambda text: "sep=;\r\nMy recordings;;;\r\n" + text.replace("/", "\\")),
        ("\t", lambda text: text.replace("\r\n", "\t\n")),
    ],
)
def test_a_sheet_as_it_is_saved_keeps_groups_together(folder, tmp_path, delimiter, saved):
    (folder / "list.csv").write_bytes(saved(sheet(folder, delimiter)).encode())
    prepare("folder", folder, out := tmp_path / "out", "asc")
    train, test = (column(out, name, "utt2uniq") for name in ("train", "test"))
    assert (len(train), len(test)) == (16, 4) and not set(train) & set(test)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("clip,sound\na.wav,x", "must name the columns"),
        ("path,label\na.wav,dog, big", "list.csv:2: has more cells"),
        ('path,label\na.wav,"dog\nb.wav,cat', "list.csv:2: its label runs over several lines"),
        ("path,label\na.wav,Dog\nb.wav,dog", "list.csv:3: the label 'dog' is 'Dog' elsewhere"),
        ("path,label\na.wav,x\n./a.wav,y", "list.csv:3: .* is also listed"),
        ("path,label,split\na.wav,x,train\nb.wav,y,", "list.csv:3: has no split"),
        (
            "path,label,split,group\na.wav,x,train,g\nb.wav,y,test,g",
            "the group 'g' is in test here",
        ),
    ],
)
def test_an_ambiguous_sheet_is_refused(tmp_path, text, message):
    (tmp_path / "list.csv").write_text(text)
    with pytest.raises(UserError, match=message):
        prepare("folder", tmp_path / "list.csv", tmp_path / "out", "asc")


def test_every_unreadable_file_is_named_at_once(folder, tmp_path):
    write_files(folder / "phone/café", **{"empty.wav": "", "text.flac": "no audio"})
    with pytest.raises(UserError, match=r"(?s)2 of the files.*empty\.wav.*text\.flac"):
        prepare("folder", folder, tmp_path / "out", "asc")
    assert not (tmp_path / "out").exists()


def test_a_file_past_the_limit_is_cut_up_within_one_split(folder, tmp_path, monkeypatch):
    monkeypatch.setattr(own, "MAX_SECONDS", 2)
    write_wav(folder / "phone/café/long.wav", tone(seconds=3))
    prepare("folder", folder, out := tmp_path / "out", "asc")
    spans = [
        [(u.start, u.end) for u in DataDir(out / n).utterances if "long" in u.id]
        for n in ("train", "test")
    ]
    assert sorted(spans) == [[], [(0, 1), (1, 2), (2, 3)]]


def test_a_kaldi_directory_with_pipes_segments_and_text_for_labels(tmp_path):
    """As Lhotse exports one."""
    wavs = [write_wav(tmp_path / f"{n}.wav", tone(301 + 20 * n)) for n in range(10)]
    keys = [(f"r{n}-{part}", n, part) for n in range(10) for part in range(2)]
    write_files(
        tmp_path / "lhotse",
        wav_scp="".join(f"r{n} cat {wav} | cat |\n" for n, wav in enumerate(wavs)),
        segments="".join(f"{key} r{n} {part / 2} {part / 2 + 0.5}\n" for key, n, part in keys),
        text="".join(f"{key} {['yes', 'no'][n % 2]}\n" for key, n, _ in keys),
        utt2spk="".join(f"{key} someone\n" for key, *_ in keys),
    )
    prepare("kaldi", tmp_path / "lhotse", out := tmp_path / "out", "kws")
    assert sorted(column(out, "test", "utt2label")) == ["no", "no", "yes", "yes"]
    assert not set(column(out, "test", "wav.scp")) & set(column(out, "train", "wav.scp"))


def test_verification_splits_the_speakers_and_makes_trials(tmp_path):
    for n in range(18):
        write_wav(tmp_path / f"mine/speaker {n % 6}/{n}.wav", tone(300 + 20 * n, 0.1))
    prepare("folder", tmp_path / "mine", out := tmp_path / "out", "sv")
    assert not set(column(out, "train", "utt2spk")) & set(column(out, "test", "utt2spk"))
    trials = Trials.read(out / "test/trials")
    assert (len(trials), trials.is_target.sum()) == (15, 6)  # each pair of six clips, once
    assert len({frozenset([trials.enrol.at(n), trials.test.at(n)]) for n in range(15)}) == 15


@given(
    st.lists(
        st.tuples(st.sampled_from("ab"), st.sampled_from("xyz"), st.integers(0, 30)),
        min_size=30,
        max_size=80,
    )
)
def test_no_group_straddles_and_no_unseen_domain_is_trained_on(rows):
    rows += [(label, domain, 40 + n) for n, (label, domain) in enumerate(["ax", "bx", "az"] * 2)]
    entries = [Entry(Utterance(str(n), "", ""), a, b, str(c)) for n, (a, b, c) in enumerate(rows)]
    found = split_entries(entries, ["z"], by_label=False)
    assert len({(one.group, one.split) for one in found}) == len({one.group for one in found})
    assert all(one.split == "test" for one in found if one.domain == "z")
    assert sum(one.domain != "z" for one in found) == sum(domain != "z" for _, domain, _ in rows)
    assert set(found) == set(split_entries(entries[::-1], ["z"], by_label=False))


cells = st.text("ab ,;\t\"'=é\\", min_size=1).map(str.strip).filter(bool)


@given(st.lists(st.tuples(cells, cells), min_size=1), st.sampled_from(",;\t"), st.booleans())
def test_whatever_a_spreadsheet_writes_is_read_back(tmp_path_factory, rows, delimiter, quoted):
    with (path := tmp_path_factory.mktemp("sheet") / "list.csv").open("w", newline="") as file:
        writer = csv.writer(file, delimiter=delimiter, quoting=csv.QUOTE_ALL * quoted)
        writer.writerows([("path", "label"), *rows])
    assert [tuple(row) for _, row in read_rows(path, ["path", "label"])] == rows
