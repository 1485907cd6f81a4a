"""The back end's commands, on files as another toolkit writes them."""

import json
import re
import sys

import kaldiio
import numpy as np
import pytest

from pyrfn.data.tables import write_table
from pyrfn.scoring import Scores
from tests.helpers import ROOT, all_pairs, pyrfn, shell, speaker_embeddings


@pytest.fixture
def folder(tmp_path):
    embeddings, utt2spk = speaker_embeddings(20, 4)
    vectors = list(zip(embeddings.keys, embeddings.values, strict=True))
    for name, part in [("test", vectors[:32]), ("train", vectors[32:])]:
        kaldiio.save_ark(f"{tmp_path}/{name}.ark", dict(part), scp=f"{tmp_path}/{name}.scp")
    kaldiio.save_mat(f"{tmp_path}/mean.vec", embeddings.values[32:].mean(0))
    write_table(tmp_path / "utt2spk", utt2spk)
    write_table(tmp_path / "utt2domain", {key: f"take{key[-1]}" for key in utt2spk})
    keys = embeddings.keys[:32]
    all_pairs(keys[::4], [key for key in keys if key[-1] != "0"]).write(tmp_path / "trials")
    return tmp_path


def run(folder, line, **options):
    return pyrfn(*line.split(), cwd=folder, **options)


def test_from_embeddings_to_calibrated_metrics(folder):
    run(folder, "score --mean mean.vec test.scp trials raw")
    cohort = "--embeddings test.ark --cohort train.scp --cohort-utt2spk utt2spk --top 6"
    run(folder, f"normalize asnorm --mean train.scp {cohort} raw normed")
    dev = "--dev-scores raw --dev-scores normed --dev-trials trials"
    assert "× normed" in run(folder, f"normalize calibrate {dev} raw normed fused").stdout
    before, after = (
        json.loads(run(folder, f"metrics {name} trials --json").stdout) for name in ("raw", "fused")
    )
    assert (before["targets"], before["nontargets"]) == (24, 168)
    assert 0 < before["eer"] < 25 and 0 < before["min_dcf"] <= 1
    assert after["min_cllr"] < after["cllr"] < before["cllr"]

    more = "--utt2domain utt2domain --min-targets 8 --bootstrap 50 --plot det.png"
    table = run(folder, f"metrics raw trials {more}").stdout
    assert "take3" in table and f"{before['eer']:.2f}" in table and "95% interval" in table
    assert (folder / "det.png").read_bytes().startswith(b"\x89PNG")


def test_the_manuals_examples(folder):
    page = (ROOT / "docs/scoring.md").read_text()
    commands, code = (
        re.search(rf"```{kind}\n(.*?)```", page, re.S)[1] for kind in ("sh", "python")
    )
    assert "overall" in shell("bash", "-ec", commands, cwd=folder).stdout
    assert 0 < float(shell(sys.executable, "-c", code, cwd=folder).stdout) < 25


def test_a_reversed_list_gets_the_same_lines(folder):
    lines = (folder / "trials").read_text().splitlines()
    (folder / "reversed").write_text("\n".join(lines[::-1]))
    run(folder, "train-plda train.scp utt2spk plda")
    for name in ("trials", "reversed"):
        run(folder, f"score --plda plda test.scp {name} {name}.out")
    one, other = (
        (folder / f"{name}.out").read_text().splitlines() for name in ("trials", "reversed")
    )
    assert one == other[::-1]


def test_speechbrains_scores_and_their_negation(tmp_path):
    (tmp_path / "trials").write_text("1 a x\n0 a y\n1 b y\n0 b x\n")
    (tmp_path / "scores").write_text("a x 1 0.9\na y 0 0.8\nb y 1 0.2\nb x 0 0.1\n")
    (tmp_path / "negated").write_text("-.9 a x\n-.1 a y\n-.8 b y\n-.2 b x\n")
    plain, negated = (
        run(tmp_path, f"metrics {one} trials --json") for one in ("scores", "negated")
    )
    assert (json.loads(plain.stdout)["eer"], plain.stderr) == (50, "")
    assert json.loads(negated.stdout)["eer"] == 100 and "change their sign" in negated.stderr
    assert "is a trial list" in pyrfn("metrics", "trials", "trials", cwd=tmp_path, status=1).stderr


def test_a_model_is_the_mean_of_its_utterances(folder):
    (folder / "map").write_text("model s00-0 s00-1\n")
    (folder / "pair").write_text("model s01-0\n")
    run(folder, "score --enrol-map map test.scp pair out")
    vectors = dict(kaldiio.load_ark(f"{folder}/test.ark"))
    model, test = vectors["s00-0"] + vectors["s00-1"], vectors["s01-0"]
    expected = model @ test / np.linalg.norm(model) / np.linalg.norm(test)
    assert Scores.read(folder / "out").values == pytest.approx([expected], abs=1e-6)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("score train.scp trials out", "no embedding for 8 of the 8"),
        ("score test.scp trials trials", "is also an input"),
        ("score test.scp trials -", "must be a file"),
        ("score --plda utt2spk test.scp trials out", "not a model written by"),
        ("normalize snorm raw out", "needs impostors"),
        ("normalize tnorm --enrol-cohort raw raw out", "needs --cohort-test"),
        ("normalize snorm --embeddings test.scp --cohort train.scp raw out", "raw:1: .* --mean"),
        ("metrics trials raw", "is not a label"),
        ("metrics raw trials --p-target 1", "strictly between"),
    ],
)
def test_a_wrong_command_gets_one_error_and_writes_nothing(folder, line, message):
    (folder / "raw").write_text(
        (folder / "trials").read_text().replace("nontarget", "7").replace("target", "9")
    )
    before = {path: path.read_bytes() for path in folder.iterdir()}
    [error] = run(folder, line, status=1).stderr.splitlines()
    assert re.search(message, error)
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


def test_scoring_and_a_recipes_bookkeeping_start_without_torch_or_scipy():
    modules = "pyrfn.cli.main, pyrfn.scoring, pyrfn.experiment.lists, pyrfn.experiment.collect"
    code = f"import sys, {modules}; print(*sys.modules)"
    assert not {"torch", "scipy"} & set(shell(sys.executable, "-c", code).stdout.split())
