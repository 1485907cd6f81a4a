"""`data/<corpus>/derived.yaml`: the settings that follow from a training set, and their rank."""

import math
import statistics
import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import yaml

from pyrfn.files import write_file
from pyrfn.settings import Layer

DERIVED_SETTINGS = "derived.yaml"  # in data/<corpus>/
CROP_SECONDS = {"asc": (0.25, 10), "kws": (0.5, 2), "sv": (0.5, 2)}  # the least and the most
SHIFT_SHARES = {"asc": 0.15, "kws": 0.1, "sv": 0}  # of the crop, as in the paper's recipes
# egs/asc/conf/folder.yaml comes with this rate, at which SGD does not fit on smaller batches.
STOCK_RATE, STOCK_BATCH = 0.05, 16
HEADER = "# Stage 1 derives these from the training set. conf/folder.yaml overrides them.\n"


def write_derived(corpus_dir: Path, recipe: str, seconds: Sequence[float]) -> None:
    """`seconds` has the length of each training utterance."""
    crop = round(float(np.clip(statistics.median(seconds), *CROP_SECONDS[recipe])), 2)
    shift = SHIFT_SHARES[recipe] * crop
    batch = int(np.clip(2 ** int(math.log2(max(len(seconds) / 16, 1))), 4, 64))
    settings: dict[str, dict[str, float]] = {
        "augment": {"crop_seconds": crop, "shift_seconds": round(shift, 3)},
        "train": {"batch_size": batch},
    }
    if recipe == "asc":
        settings["train"]["learning_rate"] = STOCK_RATE * min(batch / STOCK_BATCH, 1)
    if recipe == "kws":
        settings["features"] = {"pad_to_seconds": crop}
    write_file(corpus_dir / DERIVED_SETTINGS, HEADER + yaml.safe_dump(settings))
    shifts = f"shifts of up to {shift:.2g} s" if shift else "no shifts"
    print(f"From the data: crops of {crop:g} s, {shifts}, batches of {batch}")


def with_derived(corpus_dir: Path, layers: Sequence[Layer]) -> list[Layer]:
    """The layers of a corpus's conf file, with its derived settings filling what that leaves open.

    They beat only the files that `folder.yaml`, or else the corpus's own file, extends: those are
    written for other data. Each value so replaced is named.
    """
    if not (path := corpus_dir / DERIVED_SETTINGS).exists():
        return list(layers)
    derived = Layer.from_file(path)
    files = [_file_of(layer) for layer in layers]
    first = files.index("folder.yaml") if "folder.yaml" in files else len(layers) - 1
    result = [*layers[:first], derived, *layers[first:]]

    stated = Layer()
    for layer in layers[first:]:
        stated |= layer
    train, rate = stated.section("train").values, derived.section("train").values
    is_stock = train.get("learning_rate") == str(STOCK_RATE) and "batch_size" not in train
    if is_stock and "learning_rate" in rate:
        lowered = {"train": {"learning_rate": rate["learning_rate"]}}
        result.append(Layer(lowered, {(): derived.place("train", "learning_rate")}))
    _name_replaced(result, files[-1])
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
