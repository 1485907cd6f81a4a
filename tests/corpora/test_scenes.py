import hashlib
import io
import shutil
import tarfile
import zipfile
from collections import Counter

import numpy as np
import pytest

from pyrfn.corpora import devices, esc10, tau2020
from pyrfn.corpora.common import CorpusInfo, read_clip_list
from pyrfn.corpora.tau2020 import Tau2020
from pyrfn.data.audio import read_audio
from pyrfn.data.datadir_tools import validate
from pyrfn.errors import UserError
from pyrfn.ingest.download import unpack
from tests.helpers import ROOT, dry_run, plan_of, prepare, tone, touch_all, write_files, write_wav

TRAIN = "filename\tscene_label\naudio/bus-lyon-1-1-a.wav\tbus\naudio/park-lyon-2-1-s1.wav\tpark\n"
TEST = "filename\tscene_label\naudio/bus-lyon-3-1-s4.wav\tbus\n"


@pytest.fixture
def tau(tmp_path):
    """FLAC on disk, while the lists say .wav."""
    root = tmp_path / Tau2020().stem
    write_files(root / "evaluation_setup", **{"fold1_train.csv": TRAIN, "fold1_evaluate.csv": TEST})
    names = [word for word in (TRAIN + TEST).split() if word.endswith(".wav")]
    return touch_all(root, [name.replace(".wav", ".flac") for name in names])


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.replace("\t", ",").rstrip(),
        lambda text: text.replace("\t", ";") + ";\n\n",
    ],
)
def test_lists_as_spreadsheets_save_them(tau, saved):
    clean = Tau2020().read_split(tau)
    assert [(clip.label, clip.domain) for clip in clean[0]] == [("bus", "A"), ("park", "S1")]
    write_files(tau / "evaluation_setup", **{"fold1_train.csv": saved(TRAIN)})
    assert Tau2020().read_split(tau) == clean


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda root: shutil.rmtree(root / "evaluation_setup"), r"meta\.zip"),
        (lambda root: (root / "audio/bus-lyon-3-1-s4.flac").unlink(), "1 listed.*unpack all"),
        (lambda root: (root / "evaluation_setup/fold1_train.csv").write_text(TEST), "both lists"),
    ],
)
def test_a_half_unpacked_corpus_says_what_to_get(tau, tmp_path, damage, message):
    damage(tau)
    with pytest.raises(UserError, match=message):
        prepare("tau2020", tau, tmp_path / "data")
    assert not (tmp_path / "data").exists()


def test_the_download_checks_resumes_and_prepares(tau, server, tmp_path, monkeypatch):
    sums = {}
    for part, folder in [("audio.1", "audio"), ("meta", "evaluation_setup")]:
        stem = server.folder / f"{Tau2020().stem}.{part}"
        shutil.make_archive(stem, "zip", tau.parent, f"{tau.name}/{folder}")
        sums[part] = hashlib.md5(stem.with_name(f"{stem.name}.zip").read_bytes()).hexdigest()
    monkeypatch.setattr("time.sleep", lambda _: None)
    monkeypatch.setattr(Tau2020, "md5", sums | {"meta": "0" * 32})
    with pytest.raises(UserError, match=r"meta\.zip.*wrong checksum"):
        Tau2020().get(tmp_path / "got", server.url)

    server.requests.clear()
    monkeypatch.setattr(Tau2020, "md5", sums)
    Tau2020().get(tmp_path / "got", server.url)
    assert server.requests == [f"/{Tau2020().stem}.meta.zip?download=1"]
    prepare("tau2020", tmp_path / "got", tmp_path / "data")
    assert validate(tmp_path / "data/train") == 2
    assert CorpusInfo.read(tmp_path / "data").small_copy


def test_a_failed_download_suggests_a_copy(server, tmp_path, monkeypatch):
    monkeypatch.setattr("time.sleep", lambda _: None)
    with pytest.raises(UserError, match="pass --corpus-dir"):
        esc10.Esc10().get(tmp_path, server.url)


def test_archives_cannot_write_outside_their_folder(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as zipped:
        zipped.writestr("../outside", "x")
    with tarfile.open(tmp_path / "a.tar", "w") as tar:
        tar.addfile(tarfile.TarInfo("../outside"), io.BytesIO())
    for name in ("a.zip", "a.tar"):
        with pytest.raises(UserError, match="would leave the folder"):
            unpack(tmp_path / name, tmp_path / "inside")
    assert not (tmp_path / "outside").exists()


def test_the_checksums_are_the_published_ones(real_data):
    lines = (real_data / "reference/tau2020_lists/MD5SUMS").read_text().splitlines()
    ours = {(md5, f"{Tau2020().stem}.{part}.zip") for part, md5 in tau2020.MD5.items()}
    assert ours == {tuple(line.split()) for line in lines}


@pytest.mark.parametrize(
    ("release", "seen_train", "seen_test"),
    [
        ("evaluation_setup", [10215, 749, 748], [330, 329, 329]),
        ("older_release", [10215, 750, 750], [330, 330, 330]),
    ],
)
@pytest.mark.slow
def test_both_releases_of_the_real_lists(real_data, tmp_path, release, seen_train, seen_test):
    lists = shutil.copytree(
        real_data / "reference/tau2020_lists" / release, tmp_path / "tau/evaluation_setup"
    )
    text = (lists / "fold1_train.csv").read_text() + (lists / "fold1_evaluate.csv").read_text()
    touch_all(lists.parent, [word for word in text.split() if word.endswith(".wav")])
    corpus = tmp_path / "data/tau2020"
    prepare("tau2020", lists.parent, corpus)
    for name, counts in [("train", seen_train + [750] * 3), ("test", seen_test + [330] * 6)]:
        domains = Counter(clip.domain for clip in read_clip_list(corpus / name))
        assert [domains[device] for device in sorted(domains)] == counts

    def planned(**options):
        return plan_of(ROOT / "egs/asc/conf", tmp_path, "tau2020", table="1", **options)

    plan = planned()
    assert dry_run(plan).endswith("\n70 runs on tau2020")
    assert all(row.paper for row in plan.cells)
    assert not any(row.paper for row in planned(epochs="10", method="rfn").cells)


def test_esc10_keeps_test_devices_out_of_training_and_augmentation(tmp_path):
    rows = ["filename,fold,target,category,esc10"]
    for number in range(30):
        fold = number % 5 + 1
        rows.append(f"{fold}-{number}-A-0.wav,{fold},0,class{number % 2},{number < 25}")
        write_wav(tmp_path / "audio" / rows[-1].split(",")[0], tone(seconds=0.1, rate=44100), 44100)
    write_files(tmp_path / "meta", **{"esc50.csv": "\n".join(rows)})
    corpus = tmp_path / "data"
    prepare("esc10", tmp_path, corpus)

    train, test = read_clip_list(corpus / "train"), read_clip_list(corpus / "test")
    assert (len(train), len(test)) == (20, 5 * 9)
    assert {clip.domain for clip in train}.isdisjoint(devices.UNSEEN)
    assert {clip.recording for clip in train}.isdisjoint(clip.recording for clip in test)
    used = {line.split()[0]: line.split() for line in (corpus / "devices.txt").open()}
    assert all(file not in (corpus / "responses/wav.scp").read_text() for *_, file in used.values())

    original, heard = (read_audio(corpus / f"audio/5-4-A-0-{d}.wav").samples for d in ("a", "s6"))
    _, decibels, _, file = used["S6"]
    played = np.convolve(original, read_audio(corpus / "generated" / file).samples)[:1600]
    assert np.allclose(heard, played * 10 ** (float(decibels) / 20), rtol=0.01, atol=1e-5)
