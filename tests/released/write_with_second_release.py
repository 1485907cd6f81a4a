"""Run under the commit c762bfa: stores runs, a calibration and a gallery, with their answers."""

import json
import sys
from pathlib import Path

from pyrfn import Gallery, Predictor, adapt_run, calibrate
from pyrfn.corpora import demo_speakers
from tests.helpers import make_tiny_corpus, run_stages
from tests.use.conftest import VOICES, trained_in

work = Path(sys.argv[1])
corpus = make_tiny_corpus(work, takes=4)
_, [teacher] = run_stages(work, backbone="cnn_trad_fpool3", method="rfn")
_, [_, student] = run_stages(work, method="bin", teacher=str(teacher.path))
calibrate(student.path, corpus / "test")
adapt_run(student.path, corpus / "test", work / "adapted", method="batch_norm")
clip = corpus / "audio/test00C.wav"
runs = [teacher.path, student.path, work / "adapted/domains/C"]
answers = {str(run): Predictor(run).predict(clip, reject=True).log_probabilities for run in runs}

demo_speakers.make(work / "voices/source")
demo_speakers.prepare(work / "voices/source", work / "voices/data/tiny")
voices = trained_in(work / "voices", VOICES)
gallery = Gallery(voices, work / "gallery")
gallery.enrol(work / "voices/data/tiny/test")
known = gallery.identify(clip, -1)
(work / "answers.json").write_text(json.dumps([answers, str(voices), known]))
