"""What the commit c762bfa stored, under today's code."""

import json
import sys
from pathlib import Path

import pytest

from pyrfn import Gallery, Predictor, adapt_run
from tests.helpers import pyrfn, shell
from tests.released.checkout import checked_out


@pytest.mark.slow
def test_its_runs_calibrations_and_galleries_give_the_same_answers(tmp_path):
    release, work = tmp_path / "release", tmp_path / "work"
    script = Path(__file__).with_name("write_with_second_release.py")
    shell(sys.executable, script, work, env=checked_out("c762bfa", release), cwd=release)
    answers, voices, (speaker, score) = json.loads((work / "answers.json").read_text())
    corpus = work / "data/tiny"
    clip, (teacher, student, _) = corpus / "audio/test00C.wav", answers

    for run, expected in answers.items():
        found = Predictor(run).predict(clip, reject=True).log_probabilities
        assert found == pytest.approx(expected, abs=1e-3)
    assert Gallery(voices, work / "gallery").identify(clip, -1) == (
        speaker,
        pytest.approx(score, abs=1e-4),
    )

    assert "not checked" in pyrfn("evaluate", student, corpus / "test").stdout
    assert "has heard" in pyrfn("evaluate", student, corpus / "train", status=1).stderr
    assert "not checked" in pyrfn("step", "report", work / "out", student).stdout.replace("\n", " ")
    assert adapt_run(teacher, corpus / "test", work / "adapted", method="spectrum", pool=True)
    assert not (work / "adapted/domains").exists()
