"""Lists as annotation tools write them, and lists that cannot mean what they say."""

import csv
import json

import numpy as np
import pytest

from pyrfn.data.audio import read_audio, read_utterances
from pyrfn.data.datadir import DataDir
from pyrfn.errors import UserError
from tests.helpers import tone, write_files, write_wav

EXPECTED = {
    (f"f{n}.wav", *one) for n in range(6) for one in [(0.5, 1.0, "Dog"), (1.25, 2.0, "Cat")]
}


def stretches(mine):
    return {
        (one.source.rpartition("/")[2], one.start, one.end, data.table("utt2label")[one.id])
        for data in (DataDir(mine.data / split) for split in ("train", "test"))
        for one in data.utterances
    }


def label_studio(mine, address, labels=("Cat",)):
    regions = [
        {"start": 0.5, "end": 1, "channel": 0, "labels": ["Dog"], "original_length": 2},
        {"start": 1.25, "end": 2, "labels": labels},
    ]
    with (mine.root / "project-1.csv").open("w", newline="") as file:
        rows = (
            [1, address.format(name), json.dumps(regions)]
            for name in mine.add("all/f{}.wav", range(6), seconds=2)
        )
        csv.writer(file).writerows([["annotator", "audio", "label"], *rows])


@pytest.mark.parametrize("address", ["{}", "/data/local-files/?d={}", "/data/upload/1/0a1b2c3d-{}"])
def test_label_studios_regions(mine, address):
    label_studio(mine, address)
    sheet = mine.root / "project-1.csv"
    sheet.write_text(sheet.read_text().replace("-all/", "-"))
    mine.prepare()
    assert stretches(mine) == EXPECTED


def test_a_region_with_two_labels_is_refused(mine):
    label_studio(mine, "{}", ["Cat", "Dog"])
    with pytest.raises(UserError, match=r"project-1\.csv:2: .* exactly one label"):
        mine.prepare()


def test_ravens_selections_over_several_files(mine):
    mine.add("f{}.wav", range(6), seconds=2)
    lines = [
        "Selection\tView\tBegin Time (s)\tEnd Time (s)\tBegin File\tFile Offset (s)\tAnnotation"
    ]
    for number, (name, start, end, label) in enumerate(sorted(EXPECTED)):
        times = f"{2 * int(name[1]) + start}\t{2 * int(name[1]) + end}"
        lines += [
            f"{number}\t{view} 1\t{times}\t{name}\t{start}\t{label}"
            for view in ("Waveform", "Spectrogram")
        ]
    mine.write("birds.Table.1.selections.txt", *lines)
    mine.prepare()
    assert stretches(mine) == EXPECTED


@pytest.mark.parametrize(
    "labels", [["wren,robin", "owl"], ["dog, cat", "cat, dog"], ["dog; cat", "cat"], ["a|b", "c"]]
)
def test_several_labels_are_no_class(mine, labels):
    mine.add("{}/{}.wav", labels, range(5))
    with pytest.raises(UserError, match="looks like several labels"):
        mine.prepare()


def test_one_name_may_hold_a_comma(mine):
    mine.add("{}/{}.wav", labels := ["Chirp, tweet", "Bell, gong", "1,5"], range(5))
    mine.prepare()
    assert mine.values("train", "utt2label") == set(labels)


def meetings(mine, count, split=""):
    mine.add("m{}.wav", range(count), seconds=2)
    rows = (
        f"m{m}.wav,s{m}-{n // 2},{n / 4},{(n + 1) / 4},{split and split.split()[n // 4]}"
        for m in range(count)
        for n in range(8)
    )
    mine.write("list.csv", f"path,speaker,start,end,{'split' if split else 'note'}", *rows)


def test_a_meetings_speakers_stay_on_one_side(mine):
    meetings(mine, 5)
    mine.prepare("sv")
    assert not mine.files("train") & mine.files("test")


@pytest.mark.parametrize(
    ("split", "message"), [("", "must stay in one"), ("train test", "one split")]
)
def test_one_meeting_cannot_be_on_both_sides(mine, split, message):
    meetings(mine, 1, split)
    with pytest.raises(UserError, match=message):
        mine.prepare("sv")


def test_a_fifth_column_of_segments_is_the_channel(tmp_path):
    call = write_wav(tmp_path / "call.wav", np.stack([tone(300), tone(900)], 1), subtype="FLOAT")
    segments = "a r 0 -1 0\nb r 0.5 1 1\nc r 0 1 2\n"
    a, b, c = DataDir(
        write_files(tmp_path / "d", wav_scp=f"r {call}\n", segments=segments)
    ).utterances
    [(_, left), (_, right)] = read_utterances([a, b])
    np.testing.assert_allclose(
        np.r_[left.samples, right.samples], np.r_[tone(300), tone(900)[8000:]], atol=1e-6
    )
    with pytest.raises(UserError, match="channel 2, but the recording's last is 1"):
        list(read_utterances([c]))


def test_a_bat_detectors_rate(tmp_path):
    path = write_wav(tmp_path / "bat.wav", tone(1000, 0.1, 500_000), 500_000)
    np.testing.assert_allclose(
        read_audio(path).resampled(16000)[50:-50], tone(1000, 0.1)[50:-50], atol=1e-3
    )
