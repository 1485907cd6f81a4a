import tempfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pyrfn.data import datadir_tools as tools
from pyrfn.data.datadir import DataDir, domains_of, write_data_dir
from pyrfn.errors import UserError
from tests.helpers import pyrfn, write_files

CLEAN = {
    "wav_scp": "a-1 /a 1.wav\nb-1 /b.wav\n",
    "utt2spk": "a-1 a\nb-1 b\n",
    "spk2utt": "a a-1\nb b-1\n",
    "utt2label": "a-1 bus stop\nb-1 bus stop\n",
}


def speakers_dir(path, sizes):
    """With segments; each speaker has one recording."""
    owner = {f"s{s}-{n}": f"s{s}" for s, size in enumerate(sizes) for n in range(size)}
    tables = {
        "utt2spk": owner,
        "segments": {key: f"r{speaker} 0 1" for key, speaker in owner.items()},
        "wav.scp": {f"r{speaker}": f"/{speaker}.wav" for speaker in owner.values()},
        "spk2gender": dict.fromkeys(owner.values(), "f"),
        "utt2label": {key: f"label {key}" for key in owner},
        "utt2domain": {key: f"domain-{key}" for key in owner},
        "utt2dur": {key: str(100 - n) for n, key in enumerate(owner)},
    }
    write_data_dir(path, tables)
    return path


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: "\ufeff" + text,
        lambda text: text.replace("-1 ", "-1\t"),
        lambda text: "\n" + text.replace("\n", "  \n\n"),
        lambda text: text.rstrip(),
    ],
    ids=["CRLF", "CR", "BOM", "tabs", "blank lines", "no last newline"],
)
def test_lists_as_editors_save_them_read_the_same(tmp_path, saved):
    messy = write_files(tmp_path / "messy", **{name: saved(text) for name, text in CLEAN.items()})
    assert DataDir(messy).tables() == DataDir(write_files(tmp_path / "clean", **CLEAN)).tables()
    assert tools.validate(messy) == 2


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"utt2label": "a-1\tx\nb-1\tx\tchecked\n"}, "utt2label:2: .* holds a tab"),
        ({"utt2label": "a-1,x\nb-1,x\n"}, "utt2label:1: .* not a comma"),
        ({"utt2label": '"a-1" "x"\n"b-1" "x"\n'}, "remove the quotes"),
        ({"utt2label": "b-1 x\na-1 x\n"}, "utt2label:2: not sorted"),
        ({"utt2label": "a-1 x\n"}, r"utt2label: has no line for b-1 \(see .*utt2spk:2\)"),
        ({"utt2label": "a-1 x\na-1 y\nb-1 x\n"}, "utt2label:2: 'a-1' is also on line 1; keep one"),
        ({"utt2label": "a-1\nb-1 x\n"}, "utt2label:1: 'a-1' has no value"),
        ({"utt2label": "a-1 x\n\ufeffb-1 x\n"}, "utt2label:2: .* invisible character"),
        ({"utt2spk": "a-1 a b\nb-1 b\n"}, "utt2spk:1: expected two columns"),
        ({"spk2utt": "a a-1 b-1\n"}, "disagrees with utt2spk"),
        ({"utt2spk": "a-1 z\nb-1 b\n", "spk2utt": "b b-1\nz a-1\n"}, "does not sort the speakers"),
        ({"segments": "a-1 a-1 0,5 1,5\nb-1 b-1 0 1\n"}, "segments:1: expected"),
        ({"utt2spk": ""}, "holds no utterances"),
    ],
)
def test_validation_names_the_fault(tmp_path, files, message):
    with pytest.raises(UserError, match=message):
        tools.validate(write_files(tmp_path, **CLEAN | files))


def test_other_encodings_are_named(tmp_path):
    (write_files(tmp_path, **CLEAN) / "utt2label").write_bytes("a-1 x\nb-1 é\n".encode("cp1252"))
    with pytest.raises(UserError, match="utt2label:2: not UTF-8"):
        tools.validate(tmp_path)


def test_fix_sorts_drops_and_keeps_a_backup(tmp_path):
    labels = "c y\nb x\nb x\nd x\n"
    write_files(tmp_path, wav_scp="c /c.wav\nb /b.wav\na /a.wav\n", utt2label=labels)
    assert tools.fix(tmp_path) == (2, 4)
    assert tools.validate(tmp_path) == 2
    assert (tmp_path / "utt2label").read_text() == "b x\nc y\n"
    assert (tmp_path / ".backup/utt2label").read_text() == labels


def test_fix_will_not_empty_a_directory(tmp_path):
    with pytest.raises(UserError, match="nothing changed"):
        tools.fix(write_files(tmp_path, wav_scp="a /a.wav\n", utt2label="b x\n"))


@given(st.lists(st.integers(1, 9), min_size=1, max_size=8), st.booleans(), st.data())
def test_split_then_combine_restores_every_table(sizes, per_utterance, data):
    count = data.draw(st.integers(1, min(sum(sizes), 9) if per_utterance else len(sizes)))
    with tempfile.TemporaryDirectory() as folder:
        source = speakers_dir(Path(folder, "all"), sizes)
        parts = sorted(tools.split(source, count, per_utterance=per_utterance).iterdir())
        assert len(parts) == count
        assert sum(map(tools.validate, parts)) == sum(sizes)
        if not per_utterance:
            assert sum(len(DataDir(part).table("spk2utt")) for part in parts) == len(sizes)
        tools.combine(Path(folder, "again"), parts)
        assert DataDir(Path(folder, "again")).tables() == DataDir(source).tables()


@pytest.mark.parametrize(
    ("arguments", "ids"),
    [
        ("--first all 2 out", ["s0-0", "s0-1"]),
        ("--last all 1 out", ["s1-1"]),
        ("--shortest all 2 out", ["s1-0", "s1-1"]),
        ("--per-spk all 5 out", ["s0-0", "s0-1", "s1-0", "s1-1"]),
        ("--spk-list list all out", ["s1-0", "s1-1"]),
        ("--utt-list list all out", ["s0-1"]),
    ],
)
def test_subsets_take_the_arguments_of_kaldi(tmp_path, arguments, ids):
    speakers_dir(tmp_path / "all", [2, 2])
    write_files(tmp_path, list="s1\r\ns0-1 ignored\r\n")
    pyrfn("data", "subset", *arguments.split(), cwd=tmp_path)
    assert tools.validate(tmp_path / "out") == len(ids)
    assert DataDir(tmp_path / "out").column("utt2domain") == {key: f"domain-{key}" for key in ids}


def test_combine_refuses_one_id_with_two_meanings(tmp_path):
    first = write_files(tmp_path / "1", wav_scp="a /one.wav\n")
    second = write_files(tmp_path / "2", wav_scp="a /two.wav\n")
    with pytest.raises(UserError, match="distinct ids"):
        tools.combine(tmp_path / "out", [first, second])
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("table", ["utt2label", "utt2domain"])
@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("dog", "Dog"),
        ("1", "1.0"),
        ("1", "01"),
        ("dog bark", "dog_bark"),
        ("dog", '"dog"'),
        ("dog", "dog,"),
        ("dog", "dog."),
        ("dog", "dog\u200b"),
        ("caf\u00e9", "cafe\u0301"),
        *(("dog", missing) for missing in ("#N/A", "#REF!", "#DIV/0!", "NaN", "<NA>")),
    ],
)
def test_a_slip_never_becomes_a_class_or_domain(tmp_path, table, first, second):
    write_files(tmp_path, **CLEAN | {table: f"a-1 {first}\nb-1 {second}\n"})
    for reader in (tools.validate, lambda path: DataDir(path).names_in(table)):
        with pytest.raises(UserError, match=f"{table}:2: .*(is spelt .* on line 1|missing value)"):
            reader(tmp_path)


@pytest.mark.parametrize(
    "names", ["1 -1", "1 10", "C C#", "silence _silence_", "0e123456 0e654321", "none null"]
)
def test_names_that_only_resemble_each_other_are_kept(tmp_path, names):
    write_files(tmp_path, **CLEAN | {"utt2label": "a-1 {}\nb-1 {}\n".format(*names.split())})
    assert list(DataDir(tmp_path).names_in("utt2label").values()) == names.split()


def test_a_training_domain_in_another_spelling_is_not_called_unseen(tmp_path):
    data = DataDir(write_files(tmp_path, **CLEAN, utt2domain="a-1 phone\nb-1 Laptop\n"))
    assert domains_of(data, seen=["phone"]) == {"a-1": "phone", "b-1": "Laptop"}
    with pytest.raises(UserError, match="utt2domain:2: 'Laptop' is spelt 'laptop' in training"):
        domains_of(data, seen=["phone", "laptop"])
