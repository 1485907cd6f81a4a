"""How well, how soon and how fast an exported detector finds its words among read speech.

usage: python benchmarks/spotting.py MODEL.onnx WORDS LIBRISPEECH [--pocketsphinx]

WORDS is a data directory, or a folder of <word>/<file>, with speakers that the model has not heard.
Their clips are placed between the utterances of a part of LibriSpeech. An utterance whose
transcript holds a word does not count for that word. The thresholds are those in the file.
The last columns give what is found at 0.5 false alarms an hour, with a threshold that is fitted to
this very stream. --pocketsphinx adds such a column for that package's keyphrase mode.
"""

import resource
import sys
import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from statistics import fmean, median
from typing import NamedTuple

import numpy as np

from pyrfn.data.audio import read_audio, read_utterances
from pyrfn.data.words import word_span
from pyrfn.ingest.given import labelled
from pyrfn.listener import Listener
from pyrfn.report.text import markdown_table

RATE = 16000
TIMED_CLIPS, LIVE_BLOCK = 200, 320
PAUSE, FAINT_EDGE = 0.4, 1600  # a word's span leaves out a faint start or end, in samples
PER_HOUR = 0.5


class Piece(NamedTuple):
    source: np.ndarray | Path
    word: str = ""  # of a keyword's clip
    transcript: Sequence[str] = ()

    def samples(self) -> np.ndarray:
        own = self.source
        return read_audio(own).resampled(RATE) if isinstance(own, Path) else own


def keyword_clips(folder: Path, words: Sequence[str]) -> list[Piece]:
    data = labelled(folder)
    labels = data.names_in("utt2label")
    decoded = read_utterances(one for one in data.utterances if labels[one.id] in words)
    clips = [Piece(audio.resampled(RATE), labels[one.id]) for one, audio in decoded]
    return [clips[n] for n in np.random.default_rng(0).permutation(len(clips))]


def stream_of(clips: list[Piece], librispeech: Path) -> list[Piece]:
    speech = [
        Piece(path.with_name(f"{line.split()[0]}.flac"), "", line.lower().split()[1:])
        for path in sorted(librispeech.rglob("*.trans.txt"))
        for line in path.read_text().splitlines()
    ]
    if not speech:
        sys.exit(f"{librispeech}: holds no transcripts")
    placed = [(n * len(speech) / len(clips) + 0.5, one) for n, one in enumerate(clips)]
    return [one for _, one in sorted([*enumerate(speech), *placed], key=lambda pair: pair[0])]


def speech_table(listener: Listener, stream: list[Piece], with_peer: bool) -> str:
    lengths, reading = [], 0.0

    def blocks() -> Iterator[np.ndarray]:
        nonlocal reading
        for one in stream:
            started, samples = time.process_time(), one.samples()
            reading += time.process_time() - started
            lengths.append(len(samples) / RATE)
            yield samples

    lenient = replace(listener, thresholds=dict.fromkeys(listener.thresholds, 0.01))
    started, events = time.process_time(), list(lenient.events(blocks(), at_best=True))
    seconds = time.process_time() - started - reading
    ends, ours = np.cumsum(lengths), defaultdict(list)
    for one in events:
        ours[one.label, int(ends[:-1].searchsorted((one.start + one.end) / 2))].append(one.score)
    systems = {"pyrfn": ours}
    if with_peer:
        systems["PocketSphinx"] = pocketsphinx_scores(stream, [*listener.thresholds])

    rows = [["Word", "Clips", "Found (%)", "On other words", "Hours", "False alarms", "An hour"]]
    rows[0] += [f"{name} at {PER_HOUR} (%)" for name in systems]
    for word, threshold in listener.thresholds.items():
        own = [n for n, one in enumerate(stream) if one.word == word]
        others = [n for n, one in enumerate(stream) if one.word not in ("", word)]
        free = [n for n, one in enumerate(stream) if not one.word and word not in one.transcript]
        hours = sum(lengths[n] for n in free) / 3600
        confused, alarms = (
            sum(score >= threshold for n in pieces for score in ours[word, n])
            for pieces in (others, free)
        )
        found = fmean(max(ours[word, n], default=0) >= threshold for n in own)
        rows.append([
            word, str(len(own)), f"{100 * found:.1f}", str(confused), f"{hours:.1f}", str(alarms),
            f"{alarms / hours:.2f}",
        ])  # fmt: skip
        for scores in systems.values():
            ranked = sorted((score for n in free for score in scores[word, n]), reverse=True)
            limit = max(ranked[int(PER_HOUR * hours) :], default=0)
            found = fmean(max(scores[word, n], default=0) > limit for n in own)
            rows[-1].append(f"{100 * found:.1f}")
    pace = f"An hour of audio takes {3600 * seconds / ends[-1]:.1f} s on one core, once decoded."
    return f"{markdown_table(rows, 1)}\n\n{pace}"


def pocketsphinx_scores(
    stream: list[Piece], words: list[str]
) -> dict[tuple[str, int], list[float]]:
    """By word and piece, at a threshold far below any that would be used."""
    from tempfile import NamedTemporaryFile

    from pocketsphinx import Decoder

    with NamedTemporaryFile("w") as listed:
        print(*(f"{word} /1e-30/" for word in words), sep="\n", file=listed, flush=True)
        decoder = Decoder(kws=listed.name, lm=None, loglevel="FATAL")
    scores = defaultdict(list)
    for n, one in enumerate(stream):
        decoder.start_utt()
        decoder.process_raw(
            (one.samples().clip(-1, 1) * 32767).astype("<i2").tobytes(), full_utt=True
        )
        decoder.end_utt()
        for segment in decoder.seg() or ():
            scores[segment.word.strip(), n].append(segment.prob)
    return scores


def delay_and_repeats(listener: Listener, clips: list[Piece]) -> str:
    silence, pause = np.zeros(2 * RATE, "f4"), np.zeros(round(PAUSE * RATE) - 2 * FAINT_EDGE, "f4")
    delays, counts = [], []
    for one in clips[:TIMED_CLIPS]:
        start, end = word_span(clip := one.samples(), RATE)
        whole = np.concatenate([silence, clip, silence])
        unread = iter(np.split(whole, range(LIVE_BLOCK, len(whole), LIVE_BLOCK)))
        if any(event.label == one.word for event in listener.events(unread)):
            delays.append((len(whole) - sum(map(len, unread)) - len(silence) - end) / RATE)
            word = whole[len(silence) + start - FAINT_EDGE : len(silence) + end + FAINT_EDGE]
            thrice = [silence, *[word, pause] * 3, silence]
            counts.append(sum(event.label == one.word for event in listener.events(thrice)))
    shares = ", ".join(
        f"{n} in {100 * k / len(counts):.0f}%" for n, k in sorted(Counter(counts).items())
    )
    return (
        f"The median event arrives {median(delays):.2f} s after the word's end.\n"
        f"A word that is found, said three times {PAUSE} s apart, gives these events: {shares}."
    )


def hour_of_noise() -> Iterator[np.ndarray]:
    """Blue, white, pink and brown, from -80 to -10 dB, for ten seconds each."""
    chance, hertz = np.random.default_rng(0), np.fft.rfftfreq(10 * RATE, 1 / RATE).clip(20)
    for level in np.linspace(-80, -10, 90):
        for slope in (0.5, 0, -0.5, -1):
            noise = np.fft.irfft(np.fft.rfft(chance.normal(size=10 * RATE)) * hertz**slope)
            yield (noise / noise.std() * 10 ** (level / 20)).clip(-1, 1)


def main(model: str, words: str, librispeech: str, *options: str) -> None:
    listener = Listener.from_onnx(model)
    if listener.sliding.sample_rate != RATE:
        sys.exit(f"{model}: must take audio at {RATE} Hz")
    clips = keyword_clips(Path(words), [*listener.thresholds])
    print(speech_table(listener, stream_of(clips, Path(librispeech)), "--pocketsphinx" in options))
    print(delay_and_repeats(listener, clips))
    print(f"An hour of noise gives {len([*listener.events(hour_of_noise())])} events.")
    print(f"Peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6:.2f} GB")


if __name__ == "__main__":
    main(*sys.argv[1:]) if len(sys.argv) in (4, 5) else sys.exit(__doc__)
