import re
import shutil

import pytest

from pyrfn.corpora.base import Request
from pyrfn.corpora.registry import CORPORA, default_config, find_corpus
from pyrfn.data.datadir import DataDir
from pyrfn.errors import UserError
from pyrfn.ingest.derived import with_derived, write_derived
from pyrfn.settings import Layer, read_config
from pyrfn.steps.corpus import preparation
from pyrfn.steps.corpus.choice import choose
from tests.helpers import ROOT, make_tiny_corpus, shell, write_files


def test_every_corpus_has_settings_in_each_of_its_recipes(tmp_path):
    for corpus in CORPORA:
        for recipe in corpus.recipes:
            assert type(find_corpus(corpus.name, recipe)) is corpus
            conf = default_config(ROOT / "egs" / recipe / "conf", tmp_path / corpus.name)
            assert conf.stem == corpus.name


def test_the_manuals_class_is_prepared_and_later_used_without_importing_it(egs, mine, monkeypatch):
    section = (ROOT / "docs/corpora.md").read_text().partition("## Adding a corpus")[2]
    code, command = re.findall(r"^```\w+\n(.*?)^```", section, re.MULTILINE | re.DOTALL)
    (egs / "asc/mine.py").write_text(code)
    mine.add("{}/{}.phone.{}.wav", ["oslo", "rome"], ["owl", "wren"], range(2))
    monkeypatch.setenv("BIRDS", str(mine.root))
    assert "share no identical audio" in shell("bash", "-ec", command, cwd=egs / "asc").stdout
    data = egs / "asc/data"
    assert default_config(egs / "asc/conf", data / "birds").name == "folder.yaml"
    assert "crop_seconds: 0.25" in (data / "birds/derived.yaml").read_text()
    chosen = choose("", "asc", data, 2, {"corpus_dir": ""}, dry_run=False)
    assert (chosen.name, chosen.stage) == ("birds", 2)
    (egs / "asc/mine.py").write_text(code.replace("oslo", "rome"))
    with pytest.raises(UserError, match="name its class: --corpus mine:Birds"):
        choose("birds", "asc", data, 2, {"corpus_dir": ""}, dry_run=False)


@pytest.mark.parametrize(
    ("recipe", "keywords", "stage", "settled"),
    [("kws", "", 3, "up"), ("kws", "up", 3, "up"), ("kws", "go", 0, "go"), ("sv", "", 0, "up")],
)
def test_options_that_the_first_release_stored_are_honoured(
    tmp_path, recipe, keywords, stage, settled
):
    write_files(tmp_path / "demo/options", script="local/demo_words.sh\n", keywords="up\n")
    (tmp_path / "demo/corpus.json").write_text('{"format_version": 1, "description": "demo"}')
    chosen = choose("demo", recipe, tmp_path, 3, {"keywords": keywords}, dry_run=False)
    assert (chosen.stage, chosen.options["keywords"]) == (stage, settled)


def test_an_option_that_a_corpus_would_pass_over_is_refused(tmp_path):
    request = Request("kws", {"keywords": "up"})
    with pytest.raises(UserError, match="folder takes no --keywords; it is for demo and speech_"):
        preparation.prepare(find_corpus("folder"), tmp_path, tmp_path / "out", request)


def test_a_corpus_script_still_runs_by_hand_and_gives_the_declared_sizes(tmp_path):
    shell(ROOT / "local/demo_words.sh", tmp_path / "downloads", tmp_path / "demo")
    for name, size in find_corpus("demo", "kws").size.sets.items():
        assert (tmp_path / "demo" / name / "wav.scp").read_text().count("\n") == size.utterances


@pytest.mark.parametrize(
    ("recipe", "old", "new", "setting", "value"),
    [
        ("asc", "", "", "train.learning_rate", "0.0125"),
        ("asc", "learning_rate: 0.05", "learning_rate: 0.123", "train.learning_rate", "0.123"),
        ("asc", "learning_rate: 0.05", "", "train.learning_rate", "0.0125"),
        ("asc", "train:", "train:\n  batch_size: 32", "train.learning_rate", "0.05"),
        ("sv", "scoring:", "train: {batch_size: 32}\nscoring:", "train.batch_size", "32"),
        ("sv", "", "", "augment.crop_seconds", "0.7"),
        ("kws", "", "", "features.pad_to_seconds", "0.8"),
        ("kws", "noise: {", "crop_seconds: 1\n  noise: {", "augment.crop_seconds", "1"),
    ],
)
def test_an_edited_setting_beats_a_derived_one(tmp_path, recipe, old, new, setting, value):
    conf = shutil.copytree(ROOT / "egs" / recipe / "conf", tmp_path / "conf")
    stock = (conf / "folder.yaml").read_text()
    assert old in stock
    (conf / "folder.yaml").write_text(stock.replace(old, new))
    write_derived(tmp_path, recipe, DataDir(make_tiny_corpus(tmp_path) / "train"), [0.7] * 20)
    merged = Layer()
    for layer in with_derived(tmp_path, read_config(conf / "kaldi.yaml")):
        merged |= layer
    section, key = setting.split(".")
    assert merged.values[section][key] == value
