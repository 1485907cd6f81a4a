import json
import shutil
from collections import Counter

import pytest

from pyrfn.corpora.common import read_clip_list
from pyrfn.report.grids import dcase_verdict
from pyrfn.training.transfer import stand_in
from tests.helpers import ROOT, plan_of, prepare, shell, tone, touch_all, write_files, write_wav


def test_cpmobile_has_the_baselines_input_and_cost(tmp_path):
    config = plan_of(ROOT / "egs/asc/conf", tmp_path, "tau2022").cells[0].config
    model = stand_in(config).eval()
    assert (config.features.num_bins, model.frames) == (256, 65)
    two_classes = model.count_dcase_macs()
    assert two_classes + 8 * (104 * 32 * 9 + 2) == 29_419_156


@pytest.mark.parametrize(
    ("parameters", "macs", "verdict"),
    [
        (32_000, 30_000_000, "yes, in float32"),
        (61_148, 29_419_156, "yes, in float16"),
        (128_000, 1, "yes, in int8"),
        (128_001, 30_000_001, "no: too many parameters and MACs"),
    ],
)
def test_dcases_limits(parameters, macs, verdict):
    assert dcase_verdict(parameters, macs) == verdict


@pytest.mark.slow
def test_lists_of_the_real_size(real_data, tmp_path):
    """The 2022 release cuts each clip of the 2020 lists into ten."""
    lists = shutil.copytree(
        real_data / "reference/tau2020_lists/evaluation_setup", tmp_path / "tau/evaluation_setup"
    )
    for name in ("fold1_train.csv", "fold1_evaluate.csv"):
        header, *lines = (lists / name).read_text().splitlines()
        cut = [f"-{n}-".join(line.rsplit("-", 1)) for line in lines for n in range(10)]
        (lists / name).write_text("\n".join([header, *cut]))
        (lists.parent / "audio").mkdir(exist_ok=True)
        touch_all(lists.parent, [line.split()[0] for line in cut])
    prepare("tau2022", lists.parent, corpus := tmp_path / "data/tau2022")
    train, test = (read_clip_list(corpus / name) for name in ("train", "test"))
    assert Counter(clip.domain for clip in train)["A"] == 102_150
    assert sorted(Counter(clip.domain for clip in test).values()) == [3290] * 2 + [3300] * 7
    assert json.loads((corpus / "corpus.json").read_text())["official"]


@pytest.mark.slow
def test_the_recipe_on_a_small_copy(tmp_path):
    lists = {}
    for place, (name, devices) in enumerate([("train", ["a"]), ("evaluate", ["a", "s4"])]):
        lines = ["filename\tscene_label"]
        for number, scene in enumerate(["bus", "park"]):
            for n, (piece, device) in enumerate((p, d) for p in range(2) for d in devices):
                file = f"audio/{scene}-lyon-{place}-1-{piece}-{device}.wav"
                samples = tone(500 + 900 * number + 10 * n + place, rate=44100)
                write_wav(tmp_path / "tau" / file, samples, 44100, subtype="PCM_24")
                lines.append(f"{file}\t{scene}")
        lists[f"fold1_{name}.csv"] = "\n".join(lines)
    write_files(tmp_path / "tau/evaluation_setup", **lists)
    options = ["--corpus", "tau2022", "--corpus-dir", "tau", "--method", "freq_mixstyle"]
    options += ["--epochs", "1", "--work-dir", ".", "--ngpu", "0", "--nj", "1"]
    assert "yes, in float16" in shell(ROOT / "egs/asc/run.sh", *options, cwd=tmp_path).stdout
    groups = (tmp_path / "data/tau2022/train/utt2uniq").read_text().split()[1::2]
    assert sorted(groups) == ["bus-lyon-0-1"] * 2 + ["park-lyon-0-1"] * 2
