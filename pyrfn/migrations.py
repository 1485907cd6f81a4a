"""Opening what earlier releases stored. Each function gives an older record today's form.

Nothing is rewritten on disk. `tests/released` has both releases write their files, and opens them.
Three gaps are filled where the data to fill them is read: an archive's sizes in `data/store.py`,
a result's figures by class in `tasks/classification.py`, and its units in `report/statistics.py`.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pyrfn.data.ledger import Hearing, Ledger
from pyrfn.data.tables import read_table
from pyrfn.plugins import family
from pyrfn.runs import Run
from pyrfn.settings import Layer

# The settings that stored runs may lack, each with the value that such a run was trained with. It
# is not taken from the default, so that changing a default never passes an old run off as new.
ADDED_SETTINGS: dict[str, Any] = {
    "augment": {
        "negatives": {
            "probability": 0, "cut_share": 0.35, "context": 0.5, "data": "negatives", "noise": 0,
            "neighbours": 0, "hard_share": 0,
        },
        "speed_change": 0,
        "speeds": [],
        "telephone": 0,
        "noise_or_reverb": None,
        "noise": {"snr_db_by_name": {}},
        "specaugment": {"fill": "zero"},
    },
    "data": {"validation": None},
    "features": {"speech_only": False, "around_word": False},
    "train": {
        "distinct_labels": False, "keep": "last", "average_fraction": 0.1, "label_smoothing": 0,
        "freeze": "auto", "round_steps": "each_epoch", "fewest_steps": 1,
    },
    "verification": {"margin_ramp": None},
    "fine_tune": {
        "epochs": 0, "learning_rate": 3e-5, "final_learning_rate": 1e-5, "warmup_fraction": 0.1,
        "batch_size": None, "crop_seconds": None, "margin": None, "interpolation": 1,
    },
    "distillation": {
        "teachers": [], "weight": 0.9, "temperature": 1, "targets": "stored", "unlabelled": None,
        "unlabelled_ratio": 1,
    },
}  # fmt: skip
ADDED_METHOD_SETTINGS: dict[str, Any] = {
    **{name: {"stages": None} for name in ("mixstyle", "freq_mixstyle")},
    **{name: {"equal_domains": False} for name in ("group_dro", "dann", "coral")},
}
ADDED_BACKBONE_OPTIONS: dict[str, Any] = {
    "bcresnet": {"pooling": "mean"},
    "cnn_trad_fpool3": {"head_range": None, "norm_eps": 1e-5},
    "pretrained": {"windows": False},
}
EXPERIMENT_FILE = "settings.json"  # 41d6360's name for experiment.json in egs/rnorm
CALIBRATION_LEDGER = Ledger(gaps=("a calibration of an earlier release",))
# 41d6360 noted which script had prepared a corpus, and not for which recipe.
RECIPE_OF_SCRIPT = {
    f"local/{name}.sh": recipe
    for recipe, names in {
        "asc": "demo_scenes esc10 tau2020",
        "kws": "demo_words speech_commands speech_commands_v2",
        "sv": "demo_speakers command_speakers cnceleb",
        "rnorm": "demo_probes command_probes kaldi_probes",
    }.items()
    for name in names.split()
}

Record = dict[str, Any]


def completed(stored: Record) -> Record:
    """A stored run's settings, with those that a later release has added."""
    return (Layer(ADDED_SETTINGS) | with_stored_parts(Layer(stored))).values


def with_stored_parts(stored: Layer) -> Layer:
    """A stored run spells out its backbone's and methods' settings, so one that it lacks is new."""
    used, backbone = stored.section("methods").values, str(stored.values.get("backbone"))
    added = {
        "methods": {name: own for name, own in ADDED_METHOD_SETTINGS.items() if name in used},
        "backbone_options": ADDED_BACKBONE_OPTIONS.get(family(backbone)),
    }
    return Layer({section: own for section, own in added.items() if own}) | stored


def experiment(record: Record) -> Record:
    is_network = "train" in record["config"]
    return record | {"config": completed(record["config"])} if is_network else record


def with_code_of(wanted: Record, stored: Record) -> Record:
    """41d6360 did not record the source of a user's classes, so it is taken to be today's."""
    return {"code": wanted["code"]} | stored if "code" in wanted else stored


def model_ledger(run: Run, record: Mapping[str, Any]) -> Ledger:
    """From a model's record. Without a ledger in it, only a part of what it has heard is known."""
    if "ledger" in record:
        return Ledger.read(record["ledger"])
    audio = frozenset(read_table(run.heard).values() if run.heard.exists() else ())
    adapted = tuple(part["domain"] for part in run.read_adaptation().get("parts", []))
    hearings = Hearing("training", tuple(record["domains"]), audio), Hearing("adaptation", adapted)
    return Ledger(hearings, ("a model of an earlier release",))


def gallery_thresholds(record: Mapping[str, Any]) -> Record | None:
    """c762bfa kept one threshold of the run."""
    if (threshold := record.get("run_threshold")) is None:
        return record.get("run_thresholds")
    return {"scores": [threshold], "source": "from its own test"}


def task_of_results(results: Mapping[str, Any]) -> str:
    """Both releases told it by the figures alone."""
    by_metric = "verification" if results.get("metric") == "eer" else "classification"
    return results.get("task") or ("score_normalisation" if "closed_set" in results else by_metric)


def recipe_of_corpus(options: Mapping[str, str]) -> str | None:
    return options.get("task") or RECIPE_OF_SCRIPT.get(options.get("script", ""))


def preparation_time(corpus_dir: Path) -> int | None:
    """41d6360 kept no stamps of a corpus's files, but wrote this one when it had prepared it."""
    written = corpus_dir / "options" / "corpus_dir"
    return written.stat().st_mtime_ns if written.exists() else None
