"""FSDD, the digits of two corpora, RAVDESS and LibriSpeech."""

import hashlib
import shutil

import pytest

from pyrfn.corpora import librispeech, ravdess
from pyrfn.corpora.base import Request
from pyrfn.corpora.registry import find_corpus
from pyrfn.data.datadir import DataDir
from pyrfn.data.trials import Trials
from pyrfn.errors import UserError
from pyrfn.steps.corpus import preparation
from tests.helpers import ROOT, plan_of


def prepared(work, name, recipe, source, **options):
    request = Request(recipe, {key: str(value) for key, value in options.items()})
    preparation.prepare(find_corpus(name, recipe), source, work / "data" / name, request)
    return work / "data" / name


def values(folder, table):
    return set(DataDir(folder).table(table).values())


def chapters(keys):
    return {key.rpartition("-")[0] for key in keys}


def test_fsdd_leaves_each_speaker_out_unless_one_is_named(tmp_path, real_data):
    data = prepared(tmp_path, "fsdd", "kws", real_data / "corpora/fsdd")
    for name, size in find_corpus("fsdd").size.sets.items():
        assert len(DataDir(data / name).ids) == size.utterances
    assert {int(key.split("-")[2]) for key in DataDir(data / "test").ids} == set(range(20))

    def rows(**options):
        options |= {"recipe": "kws", "method": "swad"}
        (plan := plan_of(ROOT / "egs/kws/conf", tmp_path, "fsdd", **options)).data.write()
        return plan.cells

    assert [row.at["left_out"] for row in rows()] == sorted(values(data / "test", "utt2spk"))
    [row] = rows(unseen_domains="theo")
    assert row.config.data.held_out_domains == ["theo"]
    assert "theo" not in values(data / row.config.data.validation, "utt2spk")


def test_digits_trains_and_validates_on_no_clip_of_fsdd(tmp_path, real_data):
    source, target = (real_data / "corpora" / name for name in ("speech_commands_digits", "fsdd"))
    with pytest.raises(UserError, match="needs --target-dir"):
        prepared(tmp_path, "digits", "kws", source)
    data = prepared(tmp_path, "digits", "kws", source, target_dir=target)
    for name, corpus in [("train", source), ("validation", source), ("test", target)]:
        assert values(data / name, "utt2label") == {"zero", "one", "five", "eight"}
        assert all(
            path.startswith(str(corpus.resolve())) for path in values(data / name, "wav.scp")
        )
    assert not values(data / "train", "utt2spk") & values(data / "validation", "utt2spk")


def test_ravdess_enrols_on_neutral_speech_of_the_other_sentence(tmp_path, real_data, mine):
    mine.add("{}/take{}.wav", ["ann", "bo"], range(2))
    data = prepared(
        tmp_path, "ravdess", "sv", real_data / "corpora/ravdess", background_dir=mine.root
    )
    trials, domains = Trials.read(data / "test/trials"), DataDir(data / "test").table("utt2domain")
    for line in (data / "test/enroll.map").read_text().splitlines():
        assert all("-03-01-01-01-01-" in key for key in line.split()[1:])
    assert len(trials.enrol.names) == 24
    for key in trials.test.names:
        _, _, channel, emotion, _, sentence, *_ = key.split("-")
        wanted = "song" if channel == "02" else "neutral" if emotion == "01" else "emotional"
        assert (sentence, domains[key]) == ("02", wanted)
    assert values(data / "train", "utt2spk") == {"ann", "bo"}


def test_librispeech_gives_no_chapter_two_roles(tmp_path, mine):
    mine.add("{0}/{1}/{0}-{1}-000{2}.flac", range(1, 5), range(3), range(3))
    mine.add("{0}/{1}/{0}-{1}-000{2}.flac", range(5, 7), range(2), range(3))
    mine.add("{0}/9/{0}-9-000{1}.flac", range(7, 9), range(3))
    data = prepared(tmp_path, "librispeech", "sv", mine.root)
    enrolled = [
        key for key in (data / "test/enroll.map").read_text().split() if "enroll" not in key
    ]
    assert len(chapters(enrolled)) == 6
    assert not chapters(enrolled) & chapters(Trials.read(data / "test/trials").test.names)
    assert values(data / "train", "utt2spk") == {"7", "8"}

    data = prepared(tmp_path / "rnorm", "librispeech", "rnorm", mine.root)
    roles = [chapters(DataDir(data / name).ids) for name in ("background", "enrol", "dev", "test")]
    assert [len(own) for own in roles] == [2, 4, 6, 6]
    assert len(set().union(*roles)) == 18


def test_tables_and_backbones_keep_their_own_settings_on_librispeech(tmp_path, mine):
    mine.add("{0}/{1}/{0}-{1}-000{2}.flac", range(1, 5), range(3), range(3))
    mine.add("{0}/9/{0}-9-000{1}.flac", range(7, 9), range(3))
    prepared(tmp_path, "librispeech", "sv", mine.root)

    def configs(**options):
        plan = plan_of(ROOT / "egs/sv/conf", tmp_path, "librispeech", seeds="0", **options)
        return [cell.config for cell in plan.cells]

    [whole] = configs(backbone="cpmobile", method="vanilla")
    [short] = configs(table="backbones", backbone="ecapa_tdnn")
    [in_table] = configs(table="backbones", backbone="cpmobile")
    assert (in_table.train.epochs, short.train.epochs) == (whole.train.epochs, 4)

    [usual], [papers] = configs(method="vanilla"), configs(table="4", method="vanilla")
    assert usual.augment.speeds and usual.verification.margin_ramp
    assert not (papers.augment.speeds or papers.verification.margin_ramp)
    [swapped] = configs(table="4", method="vanilla", backbone="resnet34")
    assert swapped.verification.margin_ramp
    modern = configs(table="modern", method="vanilla")
    assert [one.input_norm for one in modern] == ["mean", "mean"]


def test_the_papers_cpresnet_subtracts_no_mean_on_esc10(tmp_path):
    def input_norms(**options):
        plan = plan_of(ROOT / "egs/asc/conf", tmp_path, "esc10", dry_run=True, **options)
        return {cell.config.input_norm for cell in plan.cells if cell.config.backbone == "cpresnet"}

    assert input_norms(backbone="cpresnet") == {"mean"}
    assert input_norms(table="1", method="vanilla") == {None}


@pytest.mark.parametrize(("name", "recipe"), [("fsdd", "kws"), ("librispeech", "sv")])
def test_a_folder_of_another_corpus_is_named_as_such(tmp_path, mine, name, recipe):
    mine.add("cat/{}.wav", range(2))
    with pytest.raises(UserError, match="holds no audio named as"):
        prepared(tmp_path, name, recipe, mine.root)


@pytest.mark.parametrize(
    ("name", "recipe"), [("fsdd", "kws"), ("ravdess", "sv"), ("librispeech", "sv")]
)
def test_a_download_is_prepared_with_no_further_option(
    tmp_path, mine, server, monkeypatch, name, recipe
):
    def serve(stem, kind, template, *choices):
        mine.add(f"{stem}/{template}", *choices)
        with open(shutil.make_archive(server.folder / stem, kind, mine.root / stem), "rb") as file:  # noqa: PTH123
            return hashlib.file_digest(file, "md5").hexdigest()

    serve("v1.0.10", "zip", "fsdd-1.0.10/recordings/{}_{}_{}.wav", "01", ["jo", "al"], range(3))
    for channel, kind in enumerate(["Speech", "Song"], start=1):
        stem, template = (
            f"Audio_{kind}_Actors_01-24",
            f"Actor_0{{0}}/03-0{channel}-01-01-0{{1}}-01-0{{0}}.wav",
        )
        monkeypatch.setitem(
            ravdess.MD5, f"{stem}.zip", "md5:" + serve(stem, "zip", template, "12", "12")
        )
    for part, speakers in [("dev-clean", "12"), ("test-clean", "34")]:
        template = f"LibriSpeech/{part}/{{0}}/{{1}}/{{0}}-{{1}}-0000.flac"
        monkeypatch.setitem(librispeech.MD5, part, serve(part, "gztar", template, speakers, "56"))
    find_corpus(name, recipe).get(tmp_path / "downloads", server.url)
    data = prepared(tmp_path, name, recipe, tmp_path / "downloads")
    assert values(data / "train", "utt2spk") == ({"jo", "al"} if name == "fsdd" else {"1", "2"})
