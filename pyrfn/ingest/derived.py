"""`data/<corpus>/derived.yaml`: the settings that follow from a training set, and their rank."""

import math
import statistics
import sys
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import reduce
from operator import or_
from pathlib import Path
from typing import Any

import numpy as np
import yaml
from pydantic import Field

from pyrfn.data.audio import MAX_RATE, MIN_RATE, read_utterances
from pyrfn.data.balance import is_unequal
from pyrfn.data.bandwidth import USUAL_RATE, Band, band_for
from pyrfn.data.config import FeatureConfig
from pyrfn.data.datadir import DataDir, Utterance, domains_of
from pyrfn.data.words import word_span
from pyrfn.files import digest, write_file
from pyrfn.settings import Layer, Settings

DERIVED_SETTINGS = "derived.yaml"  # in data/<corpus>/
CROP_SECONDS = {"asc": (0.25, 10), "kws": (0.5, 2), "sv": (0.5, 2)}  # the least and the most
SHIFT_SHARES = {"asc": 0.15, "kws": 0.1, "sv": 0}  # of the crop, as in the paper's recipes
# egs/asc/conf/folder.yaml comes with this rate, at which SGD does not fit on smaller batches.
STOCK_RATE, STOCK_BATCH = 0.05, 16
FEWEST_IN_BATCH = {"asc": 4, "kws": 32, "sv": 4}  # words do not fit at their rate on fewer
STEPS = {"asc": 4000, "kws": 1500, "sv": 1500}  # that a small corpus gets, within these epochs
EPOCHS = {"asc": (40, 240), "kws": (25, 120), "sv": (20, 120)}
WORDS_TO_MEASURE, WORD_ROOM = 200, 0.4  # the room is in seconds
CLIPS_TO_JUDGE = 10  # of a class on average, in a domain whose balance is to count
RATE_SETTINGS = {"sample_rate", "high_hz", "window_ms", "fft_size"}  # which must fit together
HEADER = "# Stage 1 derives these from the training set. conf/folder.yaml overrides them.\n"


def write_derived(corpus_dir: Path, recipe: str, train: DataDir, seconds: Sequence[float]) -> None:
    """`seconds` has the length of each training utterance."""
    band, (least, most) = band_for(train.utterances), CROP_SECONDS[recipe]
    faster = max(band.rate / USUAL_RATE, 1)
    crop = round(float(np.clip(statistics.median(seconds), least / faster, most / faster)), 2)
    word_crop = _word_crop(train.utterances, most) if recipe == "kws" and faster == 1 else None
    crop = word_crop or crop
    batch = int(
        np.clip(2 ** int(math.log2(max(len(seconds) / 16, 1))), FEWEST_IN_BATCH[recipe], 64)
    )
    epochs = np.clip(STEPS[recipe] // math.ceil(len(seconds) / batch), *EPOCHS[recipe])
    settings: dict[str, dict[str, Any]] = {
        "features": {"sample_rate": band.rate, "low_hz": band.low_hz},
        "augment": {"crop_seconds": crop, "shift_seconds": round(SHIFT_SHARES[recipe] * crop, 3)},
        "train": {"batch_size": batch, "epochs": int(epochs)},
    }
    if recipe == "asc":
        settings["train"]["learning_rate"] = STOCK_RATE * min(batch / STOCK_BATCH, 1)
    if recipe == "kws":
        settings["features"] |= {"pad_to_seconds": crop, "around_word": bool(word_crop)}
    if recipe != "sv" and (sampling := _sampling(train)):
        settings["train"]["sampling"] = sampling
        settings["backbones"] = {"pretrained": {"train": {"sampling": sampling}}}
    write_file(corpus_dir / DERIVED_SETTINGS, HEADER + yaml.safe_dump(settings))


def _word_crop(utterances: Sequence[Utterance], most: float) -> float | None:
    """Nearly every word, with room on both sides. None if they are too long for that."""
    lengths = []
    sample = sorted(utterances, key=lambda one: digest(one.id))[:WORDS_TO_MEASURE]
    for _, audio in read_utterances(sample, 10 * most):
        start, end = word_span(*audio)
        lengths.append((end - start) / audio.rate)
    crop = math.ceil(10 * (np.quantile(lengths, 0.9) + WORD_ROOM)) / 10
    return crop if crop <= most else None


def _sampling(train: DataDir) -> str | None:
    """Where domains differ in their classes, a network could learn the domain in their place."""
    labels, domains = train.names_in("utt2label"), domains_of(train)
    sizes, by_domain = Counter(labels.values()), defaultdict[str, Counter[str]](Counter)
    for key, label in labels.items():
        by_domain[domains[key]][label] += 1
    large = (own for own in by_domain.values() if own.total() >= CLIPS_TO_JUDGE * len(sizes))
    if len(by_domain) > 1 and any(map(is_unequal, large)):
        return "balanced_in_domains"
    return "balanced" if is_unequal(sizes) else None


def derived_band(corpus_dir: Path) -> Band | None:
    """None for a corpus with no derived settings."""
    if not (path := corpus_dir / DERIVED_SETTINGS).exists():
        return None
    stored = Layer.from_file(path).section("features").validate(_StoredBand, "features.")
    return Band(stored.sample_rate, stored.low_hz)


class _StoredBand(Settings):
    sample_rate: int = Field(USUAL_RATE, ge=MIN_RATE, le=MAX_RATE)
    low_hz: float = 0
    pad_to_seconds: float = 0
    around_word: bool = False


def with_derived(
    corpus_dir: Path, layers: Sequence[Layer], later: Sequence[Layer] = ()
) -> list[Layer]:
    """The layers of a corpus's conf file, with its derived settings filling what that leaves open.

    They beat only the files that `folder.yaml`, or else the corpus's own file, extends: those are
    written for other data. Each value so replaced is named, unless a `later` layer sets it.
    """
    if not (band := derived_band(corpus_dir)):
        return list(layers)
    derived = Layer.from_file(corpus_dir / DERIVED_SETTINGS)
    for key in ("sample_rate", "low_hz"):
        derived.values.get("features", {}).pop(key, None)
    files = [_file_of(layer) for layer in layers]
    first = files.index("folder.yaml") if "folder.yaml" in files else len(layers) - 1
    result = [*layers[:first], derived, *layers[first:]]

    stated, typed = (reduce(or_, own, Layer()) for own in (layers[first:], later))
    train, rate = stated.section("train").values, derived.section("train").values
    is_stock = train.get("learning_rate") == str(STOCK_RATE) and "batch_size" not in train
    if is_stock and "learning_rate" in rate:
        lowered = {"train": {"learning_rate": rate["learning_rate"]}}
        result.append(Layer(lowered, {(): derived.place("train", "learning_rate")}))
    _name_replaced([*result, *later], files[-1])
    chosen = "sample_rate" in stated.section("features").values
    if not (chosen or RATE_SETTINGS & typed.section("features").values.keys()):
        stock = reduce(or_, layers).section("features").validate(FeatureConfig, "features.")
        result.append(Layer({"features": band.changes(stock)}, {(): derived.place()}))
    return result


def _name_replaced(layers: Sequence[Layer], conf: str) -> None:
    written: dict[str, tuple[object, str]] = {}
    notes: dict[str, str] = {}
    for layer in layers:
        for section in ("features", "augment", "train"):
            for key, value in layer.section(section).values.items():
                name = f"{section}.{key}"
                if _file_of(layer) != DERIVED_SETTINGS:
                    written[name] = value, _file_of(layer)
                    notes.pop(name, None)
                elif name in written and _number(written[name][0]) != _number(value):
                    notes[name] = f"{name}={value} ({written[name][1]} has {written[name][0]})"
    if notes:
        print(
            f"From the data: {', '.join(notes.values())}. Another value in {conf} is used as it is",
            file=sys.stderr,
        )


def _file_of(layer: Layer) -> str:
    return Path(layer.place()).name.partition(":")[0]


def _number(value: object) -> str:
    return str(value).removesuffix(".0")
