import json
import shutil

import numpy as np
import pytest
import soundfile
import torch

from pyrfn.corpora.demo_speakers import DemoSpeakers
from pyrfn.data.datadir import DataDir
from pyrfn.data.tables import read_table
from pyrfn.errors import UserError
from pyrfn.model import inference
from pyrfn.model.inference import embed
from pyrfn.model.model import Model
from pyrfn.scoring import Embeddings, Scores, Trials
from pyrfn.tasks.verification import verify
from pyrfn.training import start
from tests.helpers import (
    PYRFN,
    ROOT,
    prepare,
    pyrfn,
    run_stages,
    shell,
    tone,
    write_files,
    write_wav,
)

CONFIG = f"""\
extends: {json.dumps(str(ROOT / "egs/sv/conf/demo.yaml"))}
backbone: bcresnet1
augment: {{crop_seconds: 0.5}}
train: {{epochs: 1}}
scoring: {{crop_seconds: 0.5, crops: 3}}
"""


@pytest.fixture(scope="module")
def work(tmp_path_factory):
    folder = tmp_path_factory.mktemp("speakers")
    DemoSpeakers().get(folder / "source", "")
    prepare("demo-speakers", folder / "source", folder / "data/tiny")
    (folder / "conf").mkdir()
    (folder / "conf/tiny.yaml").write_text(CONFIG)
    return folder


@pytest.fixture(scope="module")
def run(work):
    return run_stages(work, method="rfn")[1][0]


def test_held_out_genres_are_unseen_and_a_rare_one_is_left_out(run):
    results = json.loads(run.results.read_text())
    held_out = Model.load(run.path).config.data.held_out_domains
    assert held_out and not set(held_out) & set(results["seen_domains"])
    assert set(held_out) & set(results["domains"]) and {"seen", "unseen"} <= set(results)
    assert (results["left_out"], results["enrolment"]) == ({"play": 1}, "joined")


@pytest.mark.parametrize(
    "scoring", ["backend=crops", "backend=plda", "norm=ztnorm", "enrolment=averaged"]
)
def test_other_scoring_reuses_the_training(work, run, scoring, monkeypatch):
    monkeypatch.setattr(start, "train", lambda *_: pytest.fail("trained again"))
    _, [other] = run_stages(work, method="rfn", set=f"scoring.{scoring}")
    assert other.path != run.path and other.scores.read_text() != run.scores.read_text()


def test_crops_in_shared_batches_equal_each_crop_alone(work, monkeypatch):
    _, [run] = run_stages(work, method="rfn", set="scoring.backend=crops")
    model = Model.load(run.path)
    config = model.frontend.config
    window = config.frames(config.samples(0.5))
    lengths = [window + 40, 7, window, window + 1, window + 100]
    features = {f"u{n}": torch.randn(1, config.num_bins, n) for n in lengths}
    monkeypatch.setattr(inference, "VALUES_AT_ONCE", 4 * window * config.num_bins)
    found = list(inference.embedding_outputs(model, features.items()))
    assert [(key, frames) for key, frames, _ in found] == list(zip(features, lengths, strict=True))
    for key, frames, crops in found:
        repeated, spare = features[key].repeat(1, 1, window), max(frames - window, 0)
        alone = [
            model.from_features(repeated[None, ..., s : s + window]) for s in (0, spare // 2, spare)
        ]
        torch.testing.assert_close(crops, torch.cat(alone), atol=1e-4, rtol=1e-4)


def test_a_moved_run_gives_its_own_results_again(work, run, tmp_path):
    moved = type(run)(shutil.copytree(run.path, tmp_path / "moved"))
    again = verify(Model.load(moved.path), moved, DataDir(work / "data/tiny/test")).results
    assert again["domains"] == json.loads(run.results.read_text())["domains"]


@pytest.mark.parametrize("scoring", ["norm=asnorm", "backend=crops"])
def test_two_recordings_get_the_evaluations_score_and_its_threshold(work, run, scoring):
    _, [run] = run_stages(work, method="rfn", set=f"scoring.{scoring}")
    scores, files = Scores.read(run.scores), read_table(work / "data/tiny/test/wav.scp")
    pair = files[scores.enrol.at(5)], files[scores.test.at(5)]
    found = json.loads(pyrfn("verify", run.path, *pair, "--json").stdout)
    assert found["score"] == pytest.approx(scores.values[5], abs=1e-3)
    assert "1% false accepts on the run's 1,164 test trials" in found["threshold_source"]
    is_target = Trials.read(work / "data/tiny/test/trials").is_target
    accepted = scores.values >= found["threshold"]
    assert found["same_speaker"] == accepted[5]
    assert 100 * accepted[~is_target].mean() == pytest.approx(1, abs=0.2)


def test_a_trial_without_audio_is_named_before_any_work(work, run, tmp_path):
    data = shutil.copytree(work / "data/tiny/test", tmp_path / "test")
    with (data / "trials").open("a") as trials:
        trials.write("id00800-enroll absent target\n")
    with pytest.raises(UserError, match=r"has no utterance for 1 of .*: absent"):
        verify(Model.load(run.path), run, DataDir(data))


@pytest.fixture(scope="module")
def resnet(work):
    return run_stages(work, method="rfn", backbone="fast_resnet34", epochs="0")[1][0]


@pytest.mark.slow
def test_ten_minutes_in_bounded_memory_beside_one_sample(resnet, tmp_path):
    lengths = {"long": 600, "short": 1, "tiny": 1 / 16000}
    for name, seconds in lengths.items():
        write_wav(tmp_path / f"{name}.wav", tone(seconds=seconds) + 0.1)
    write_files(tmp_path, wav_scp="".join(f"{name} {tmp_path}/{name}.wav\n" for name in lengths))
    peak = "import atexit; atexit.register(lambda: print(open('/proc/self/status').read()));"
    done = shell(*PYRFN[:2], peak + PYRFN[2], "embed", resnet.path, tmp_path, tmp_path / "out.ark")
    assert int(done.stdout.split("VmHWM:")[1].split()[0]) < 2 * 2**20  # kB
    found = Embeddings.read(tmp_path / "out.scp")
    alone, _ = embed(Model.load(resnet.path), DataDir(tmp_path), ["short"])
    assert found.keys == list(lengths)
    np.testing.assert_allclose(found.values[1], alone.values[0], rtol=1e-3, atol=1e-4)


def test_long_real_utterances(resnet, real_data, tmp_path):
    files = sorted((real_data / "corpora/librispeech").rglob("*.flac"))[::6]
    write_files(tmp_path, wav_scp="".join(f"{file.stem} {file}\n" for file in files))
    found, frames = embed(Model.load(resnet.path), DataDir(tmp_path))
    assert found.values.shape == (10, 512)
    assert sorted(frames) == sorted(1 + soundfile.info(file).frames // 160 for file in files)
