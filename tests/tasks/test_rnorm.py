"""`egs/rnorm`'s stages in this process, on data directories of 8 kHz SPHERE."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from pyrfn.config import RunConfig
from pyrfn.corpora.demo_speakers import GENRES, draw_voice, utterance
from pyrfn.data.audio import Audio
from pyrfn.data.datadir import DataDir, write_data_dir
from pyrfn.data.tables import read_table, write_table
from pyrfn.errors import UserError
from pyrfn.experiment.graph import Graph
from pyrfn.model.model import Model
from pyrfn.runs import Run
from pyrfn.scoring import Scores
from tests.helpers import ROOT, call, extract_features, listed, plan_of, prepare, write_wav

SMALL = "ubm.mixtures=4 ubm.iterations=2 cohort.top=3"


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    """Four clients and two others, whose probes come in sessions of two."""
    folder, chance = tmp_path_factory.mktemp("nist"), np.random.default_rng(0)
    voices = [draw_voice(chance) for _ in range(12)]
    for name, speakers, count in [
        ("background", range(6, 12), 2),
        ("enrol", range(4), 1),
        ("probes", range(6), 8),
    ]:
        keys = {f"s{s:02}-{name}{n}": (s, n) for s in speakers for n in range(count)}
        for key, (speaker, _) in keys.items():
            samples = Audio(utterance(voices[speaker], GENRES["speech"], chance), 16000).resampled(
                8000
            )
            write_wav(folder / f"{key}.sph", samples, 8000, format="NIST", subtype="ULAW")
        write_table(folder / name / "wav.scp", {key: folder / f"{key}.sph" for key in keys})
        write_table(folder / name / "utt2spk", {key: key[:3] for key in keys})
    write_table(folder / "probes/utt2session", {k: f"{s}-{n // 2}" for k, (s, n) in keys.items()})
    return folder


@pytest.fixture
def data(original, tmp_path):
    prepare("kaldi-probes", original, tmp_path / "data/kaldi")
    return tmp_path / "data/kaldi"


def stages(work, nj=1, sv_run=None, **options):
    options = {"set": SMALL, "sv_run": sv_run} | options
    plan = plan_of(ROOT / "egs/rnorm/conf", work, "kaldi", **options)
    folder, forced = extract_features(plan, nj), ["--force"] * plan.options.force
    (work / "plan").unlink(missing_ok=True)
    (work / "plan").symlink_to(folder)

    def step(name, line, *more):
        system = line["CONFIG"], plan.data.path, line["SYSTEM_DIR"]
        call("step", name, "--seed", line["SEED"], *system, *more)

    for line in listed(folder, "untrained"):
        step("ubm", line, "open", *forced)
        step("ubm", line, "kmeans")
        while Path(line["SYSTEM_DIR"], "unfinished").exists():
            for job in range(1, nj + 1):
                step("ubm", line, "accumulate", "--job", job, "--jobs", nj)
            step("ubm", line, "update", "--jobs", nj)
    for line in listed(folder, "unscored"):
        step("probes", line, "enrol", *["--sv-run", sv_run] * bool(sv_run))
        for job in range(1, nj + 1):
            step("probes", line, "score", "--job", job, "--jobs", nj)
        step("probes", line, "merge", "--jobs", nj)
    for line in listed(folder, "untested"):
        step("normalise", line, line["RUN_DIR"])
    return Graph(plan).runs


def test_probes_are_split_by_session_and_the_others_by_speaker(data):
    dev, test = (set(read_table(data / name / "utt2session").values()) for name in ("dev", "test"))
    assert not dev & test
    for side in (dev, test):
        assert sorted(np.bincount([int(one[0]) for one in side], minlength=6)) == [0, 2, 2, 2, 2, 4]


@pytest.mark.slow
def test_table_1_and_its_report(data, tmp_path, capsys):
    runs = stages(tmp_path, table="1")
    call("step", "report", tmp_path / "plan")
    printed = " ".join(capsys.readouterr().out.split())
    assert len({one.run.path for one in runs}) == 13 and len({one.jobs[0] for one in runs}) == 1
    assert "4 clients against 16 of their own probes" in printed and "against 8 probes" in printed
    results = json.loads(runs[3].run.results.read_text())
    assert (results["closed_set"]["nontargets"], results["open_set"]["nontargets"]) == (48, 32)
    assert len({one.run.scores.read_text() for one in runs}) == 13
    assert (tmp_path / "exp/kaldi/report/table1_gmm_ubm_det.png").exists()


def test_jobs_do_not_change_the_scores_and_settings_get_their_own_folder(data, tmp_path):
    [first] = stages(tmp_path, method="none")
    scores = Scores.read(first.run.scores).values
    written = first.run.results.stat().st_mtime_ns
    [again] = stages(tmp_path, nj=3, force=True, method="none", set=f"{SMALL} rnorm.folds=2")
    assert again.run == first.run and again.run.results.stat().st_mtime_ns > written
    np.testing.assert_allclose(Scores.read(again.run.scores).values, scores, atol=1e-5)
    [other] = stages(tmp_path, method="none", set=f"{SMALL} ubm.relevance=4")
    assert (other.backbone, other.run.path.parent.name) == (
        "gmm_ubm_2",
        "gmm_ubm_none_2",
    )


def test_embeddings_of_a_network_that_has_not_heard_the_clients(data, tmp_path):
    features = {"num_bins": 40, "window_ms": 25, "hop_ms": 10, "fft_size": 512}
    config = RunConfig(task="verification", backbone="bcresnet1", features=features)
    for name, speakers in [("clean", ["s06", "s07"]), ("leaky", ["s02", "s07"])]:
        Model(config, speakers, ["all"], 100).save(Run(tmp_path / name).model)
    [one] = stages(tmp_path, sv_run=tmp_path / "clean", backbone="embeddings", method="none")
    assert 0 < np.abs(Scores.read(one.run.scores).values).max() <= 1
    with pytest.raises(UserError, match="was trained on s02"):
        stages(tmp_path, sv_run=tmp_path / "leaky", backbone="embeddings", method="none")


@pytest.mark.parametrize(
    ("table", "source", "message"),
    [
        ("wav.scp", "enrol", "has the same audio as 's00-enrol0' in enrol"),
        ("utt2session", "dev", "has the same session as"),
        ("utt2spk", "background", "has the same speaker as"),
    ],
)
def test_sets_that_share_something_are_refused(data, tmp_path, table, source, message):
    lines, value = (
        read_table(data / "test" / table),
        next(iter(read_table(data / source / table).values())),
    )
    if table == "wav.scp":
        value = shutil.copy(value, tmp_path / "copy.sph")
    write_table(data / "test" / table, lines | {max(lines): value})
    write_data_dir(data / "test", DataDir(data / "test").tables())
    with pytest.raises(UserError, match=message):
        stages(tmp_path)


def test_segments_that_overlap_are_refused(data, tmp_path):
    recording = read_table(data / "enrol/wav.scp")["s00-enrol0"]
    tables = {
        "wav.scp": {"r": recording},
        "segments": {"s00-a": "r 0.5 0.9"},
        "utt2spk": {"s00-a": "s00"},
    }
    write_data_dir(data / "dev", tables)
    with pytest.raises(UserError, match="'s00-a' overlaps 's00-enrol0' of enrol"):
        stages(tmp_path)
