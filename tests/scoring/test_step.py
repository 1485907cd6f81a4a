"""steps/score.sh gives what a run's own test gives, and what the single commands give."""

import json

import pytest

from pyrfn.data.datadir import DataDir, write_data_dir
from pyrfn.data.ledger import Novelty
from pyrfn.data.tables import write_table
from pyrfn.errors import UserError
from pyrfn.scoring import Embeddings, Plda, Scores
from pyrfn.scoring.config import ScoringConfig
from pyrfn.scoring.folders import EmbeddingFolder
from pyrfn.scoring.protocol import Background, Protocol
from pyrfn.scoring.step import ScoringStep
from tests.helpers import ROOT, all_pairs, pyrfn, shell, speaker_embeddings

ALL, UTT2SPK = speaker_embeddings(20, 4)
TEST = Embeddings(ALL.keys[:32], ALL.values[:32])
BACKGROUND = Background(Embeddings(ALL.keys[32:], ALL.values[32:]), UTT2SPK)


@pytest.fixture
def data(tmp_path):
    path = tmp_path / "test"
    tables = {
        "utt2spk": {key: UTT2SPK[key] for key in TEST.keys},
        "utt2domain": {key: f"take{key[-1]}" for key in TEST.keys},
    }
    write_data_dir(path, tables)
    write_table(path / "enroll.map", {key: f"{key} {key[:-1]}1" for key in TEST.keys[::4]})
    all_pairs(TEST.keys[::4], [key for key in TEST.keys if key[-1] in "23"]).write(path / "trials")
    return DataDir(path)


@pytest.mark.parametrize(
    "settings",
    [
        {"subtract_mean": False},
        {"norm": "asnorm", "top": 5, "enrolment": "averaged"},
        {"backend": "plda", "lda_dim": 4, "norm": "ztnorm", "p_target": 0.1},
    ],
)
def test_a_folder_of_embeddings_gives_its_runs_results(tmp_path, data, settings):
    config, facts = ScoringConfig(min_targets=8, **settings), {"seen_domains": ["take2"]}
    protocol = Protocol(data, config)
    figures, curves = protocol.measure(protocol.score(TEST, BACKGROUND), Novelty(["take2"]))
    EmbeddingFolder(tmp_path / "made").write(TEST, config, BACKGROUND, facts | {"parameters": 7})
    moved = (tmp_path / "made").rename(tmp_path / "moved")

    ScoringStep(str(moved), data.path / "trials").run(tmp_path / "out")

    rest = {"metric": "eer", "utterances": 32, "parameters": 7, "macs": None, **facts}
    rest["task"] = "verification"
    rest["leaks"] = {"heard": None, "not_checked": ["embeddings of an unknown model"]}
    for name, expected in [("results.json", figures | rest), ("curves.json", curves)]:
        assert json.loads((tmp_path / "out" / name).read_text()) == {"format_version": 1} | expected
    assert figures["domains"] == {"take2": figures["seen"], "take3": figures["unseen"]}


def test_the_script_equals_the_single_commands(tmp_path, data):
    TEST.write(tmp_path / "test.ark")
    BACKGROUND.embeddings.write(tmp_path / "train.ark")
    write_table(tmp_path / "utt2spk", UTT2SPK)
    options = "--train-embeddings train.scp --train-utt2spk utt2spk --backend plda --norm asnorm"
    options += f" --top 5 --nj 2 --cmd {ROOT}/utils/run.pl test.scp test/trials"
    done = shell(ROOT / "steps/score.sh", *options.split(), "my JOBS", cwd=tmp_path)
    out = (tmp_path / "my JOBS").rename(tmp_path / "out")
    assert "adaptive s-norm" in done.stdout and "overall" in done.stdout
    assert (out / "det.png").read_bytes().startswith(b"\x89PNG")
    assert len(Plda.load(out / "plda.safetensors").between) == 8

    cohort = "--embeddings test.scp --cohort train.scp --cohort-utt2spk utt2spk --top 5"
    line = f"normalize asnorm --plda out/plda.safetensors {cohort} out/scores.raw scores"
    pyrfn(*line.split(), cwd=tmp_path)
    alone = Scores.read(tmp_path / "scores").values
    assert Scores.read(out / "scores").values == pytest.approx(alone, abs=1e-4)
    printed = pyrfn("metrics", "--json", "--bootstrap=1000", "scores", "test/trials", cwd=tmp_path)
    expected, found = json.loads(printed.stdout), json.loads((out / "metrics.json").read_text())
    assert found.keys() == expected.keys()
    assert all(found[key] == expected[key] for key in ("eer", "min_dcf", "eer_interval"))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"norm": "snorm"}, "--norm snorm needs --train-embeddings"),
        ({"backend": "plda"}, "needs --train-embeddings and --train-utt2spk"),
        ({"backend": "pdla"}, "--backend: .*'plda'"),
        ({"norm": "anorm"}, "--norm: .*'asnorm'"),
        ({"top": "1"}, "--top: "),
    ],
)
def test_a_wrong_option_writes_nothing(tmp_path, data, settings, message):
    TEST.write(tmp_path / "any/name.ark")
    with pytest.raises(UserError, match=message):
        ScoringStep(str(tmp_path / "any"), data.path / "trials").run(tmp_path / "out", **settings)
    assert not (tmp_path / "out").exists()
