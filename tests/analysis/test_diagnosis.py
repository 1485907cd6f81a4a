import json

import numpy as np
import pytest

from pyrfn.analysis import sampling
from pyrfn.analysis.diagnosis import diagnose
from pyrfn.analysis.shift import confounding, measure_shift
from pyrfn.data.datadir import DataDir
from pyrfn.data.tables import read_table, write_table
from pyrfn.errors import UserError
from tests.helpers import make_tiny_corpus, prepare, pyrfn


@pytest.fixture
def data(tmp_path):
    return make_tiny_corpus(tmp_path, takes=5) / "test"


@pytest.mark.parametrize("planted", [0, 3])
def test_the_shift_is_the_planted_one_whatever_the_classes_do(planted):
    chance = np.random.default_rng(0)
    domain = np.arange(400) % 2
    label = (chance.random(400) < 0.2 + 0.6 * domain).astype(int)  # tied to the domain
    spectra = chance.normal(20 * label + planted * (2 * domain - 1), 5, (40, 400)).T
    found = measure_shift(
        spectra, domain.astype(str).tolist(), label.astype(str).tolist(), {"0": 1, "1": 1}
    )
    assert (found.shift, found.spread) == pytest.approx((planted, 5), abs=0.2)


def test_confounding_runs_from_independent_to_identical():
    domains, classes = np.random.default_rng(0).integers(8, size=(2, 200)).astype(str).tolist()
    assert confounding(domains, classes) < 0.05 and confounding(domains, domains) == pytest.approx(
        1
    )


def test_the_command_writes_a_page_in_which_names_stay_text(data, tmp_path):
    (data / "utt2domain").write_text((data / "utt2domain").read_text().replace(" C", " <b>$x$"))
    assert "RFN is likely to help" in pyrfn("diagnose", data, tmp_path / "out").stdout
    page = (tmp_path / "out/diagnosis.html").read_text()
    assert "&lt;b&gt;$x$" in page and "<b>" not in page and "confounded" not in page
    domains = json.loads((tmp_path / "out/diagnosis.json").read_text())["domains"]
    gains = np.subtract(domains["B"]["offset_db"], domains["A"]["offset_db"])
    np.testing.assert_allclose(gains, 20 * np.log10(0.3), atol=0.1)


def test_a_domain_that_is_the_class_cannot_be_judged(data):
    write_table(data / "utt2domain", read_table(data / "utt2label"))
    assert diagnose(DataDir(data))["verdict"] == "confounded"


def test_labels_are_optional_and_domains_are_not(data):
    (data / "utt2label").unlink()
    assert {one["target"] for one in diagnose(DataDir(data))["probes"]} == {"domain"}
    (data / "utt2domain").unlink()
    with pytest.raises(UserError, match="has no utt2domain"):
        diagnose(DataDir(data))


def test_a_large_directory_is_sampled_evenly_and_by_recording(data, monkeypatch):
    monkeypatch.setattr(sampling, "MAX_CLIPS", 18)
    sample = sampling.draw_sample(DataDir(data), "utt2label")
    assert sorted(sample.domains) == sorted("ABC" * 6) and len(set(sample.recordings)) == 6


@pytest.mark.parametrize(("mild", "verdict"), [(False, "likely"), (True, "unlikely")])
@pytest.mark.slow
def test_the_verdict_on_real_microphones(real_data, tmp_path, mild, verdict):
    prepare(
        "esc10" + "_mild" * mild,
        real_data / "corpora/esc10",
        tmp_path,
        ir_dir=real_data / "corpora/micirp",
    )
    found = diagnose(DataDir(tmp_path / "train"))
    assert (found["verdict"], found["confounded"]) == (verdict, False)
