import base64
import csv
import io
import json
import re

import numpy as np
import pytest
import soundfile

from pyrfn import audit
from tests.helpers import pyrfn, write_files, write_wav
from tests.use.beeps import PITCHES, beep


def lines_of(folder):
    with (folder / "labels.csv").open() as file:
        return list(csv.DictReader(file))


def test_each_planted_fault_is_found_and_can_be_played(tmp_path):
    chance, folder = np.random.default_rng(0), tmp_path / "in"
    for label, count in zip(PITCHES, (24, 24, 5), strict=True):
        for take in range(count):
            write_wav(folder / f"{label}/{take}.wav", beep(label, chance))
    write_wav(folder / "low/<b>wrong.wav", beep("mid", chance))
    write_wav(folder / "low/copy.flac", 0.5 * soundfile.read(folder / "low/0.wav")[0])
    write_wav(folder / "low/silent.wav", np.zeros(8000))
    write_wav(folder / "mid/clipped.wav", np.clip(6 * beep("mid", chance), -1, 1))
    (folder / "mid/bad.wav").write_text("not audio")
    done = pyrfn("audit", folder, out := tmp_path / "out", status=1)
    assert "'high' has 5" in done.stdout and "bad.wav" in done.stderr
    first, *rest = lines = lines_of(out)
    assert list(first) == ["utterance", "label", "suggested", "score"] and len(lines) == 58
    assert "wrong" in first["utterance"] and (first["label"], first["suggested"]) == ("low", "mid")
    assert all(float(one["score"]) < 0.5 for one in rest)
    found = json.loads((out / "audit.json").read_text())
    assert found["duplicates"] == [["low-0", "low-copy"]] and found["silent"] == ["low-silent"]
    assert (list(found["clipped"]), list(found["unreadable"])) == (["mid-clipped"], ["mid-bad"])
    page = (out / "audit.html").read_text()
    sounds = re.findall(r'data:audio/mpeg;base64,([^"]*)', page)
    assert len(sounds) == 5 and "<b>wrong" not in page
    samples, rate = soundfile.read(io.BytesIO(base64.b64decode(sounds[0])))
    hertz = np.abs(np.fft.rfft(samples)).argmax() * rate / len(samples)
    assert hertz == pytest.approx(PITCHES["mid"], rel=0.04)


def test_the_users_own_list_is_never_replaced(tmp_path):
    write_files(tmp_path, **{"labels.csv": "path,label\n"})
    assert "name another" in pyrfn("audit", tmp_path, tmp_path, status=1).stderr
    assert (tmp_path / "labels.csv").read_text() == "path,label\n"


@pytest.mark.slow
def test_flipped_labels_of_fsdd_come_first(real_data, tmp_path):
    files = sorted((real_data / "corpora/fsdd/recordings").iterdir())
    chance, labels = np.random.default_rng(0), {path.stem: int(path.name[0]) for path in files}
    flipped = set(chance.choice(list(labels), len(files) // 20, replace=False))
    labels |= {key: (labels[key] + chance.integers(1, 10)) % 10 for key in sorted(flipped)}
    write_files(
        tmp_path / "data",
        wav_scp="".join(f"{path.stem} {path}\n" for path in files),
        utt2spk="".join(f"{key} {key}\n" for key in labels),
        utt2label="".join(f"{key} {label}\n" for key, label in labels.items()),
    )
    audit(tmp_path / "data", tmp_path / "out")
    top = {one["utterance"] for one in lines_of(tmp_path / "out")[: len(flipped)]}
    print(f"{len(top & flipped)} of the {len(flipped)} flipped labels are in the top 5%")
    assert len(top & flipped) >= 0.8 * len(flipped)
