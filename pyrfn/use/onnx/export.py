"""`pyrfn export`: a run as ONNX, in float32 or in int8 with a measure of what that loses."""

import math
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from pyrfn.data.audio import read_utterances
from pyrfn.data.datadir import DataDir, Utterance
from pyrfn.data.heard import find_leaks
from pyrfn.data.speech import as_heard
from pyrfn.errors import UserError
from pyrfn.files import digest, write_file
from pyrfn.ingest.given import labelled, unlabelled
from pyrfn.model.model import Model
from pyrfn.model.sliding import sliding_of
from pyrfn.outputs import check_output
from pyrfn.runs import Run
from pyrfn.tasks import task_of
from pyrfn.tasks.calibration import stored_confidence
from pyrfn.tasks.detection import thresholds_of
from pyrfn.use.onnx.graph import checked_graph, content_of
from pyrfn.use.sources import find_source, training_audio

CALIBRATION_CLIPS = 200


def export(
    run_dir: str | Path,
    out: str | Path,
    *,
    seconds: float | None = None,
    int8: bool = False,
    training: str | Path | None = None,
    validation: str | Path | None = None,
    false_alarms_per_hour: float | None = None,
    domain: str | None = None,
    trust_code: bool = False,
) -> dict[str, Any]:
    """Write the file. Returns its metadata, its `bytes`, and its `difference` from PyTorch.

    Args:
        training, validation: for `int8`. By default, the data that the run was trained with.
        false_alarms_per_hour: of each class, which chooses the detector's thresholds.
    """
    run, out = Run(Path(run_dir)).for_domain(domain), Path(out)
    out = check_output(out, run.model)
    if not int8 and (training or validation):
        raise UserError("--train and --valid are for --int8")
    model = Model.load(run.path, trust_code=trust_code)
    model.require_layers("be exported")
    sets = _sets(model, run, training, validation) if int8 else None
    is_classifier = model.outputs == "logits"
    if false_alarms_per_hour is not None and not is_classifier:
        raise UserError("--false-alarms-per-hour is for a classifier")
    thresholds = thresholds_of(model, run, false_alarms_per_hour) if is_classifier else None
    graph, metadata, difference = checked_graph(model, seconds)
    if thresholds and metadata["samples"] in (None, (sliding := sliding_of(model)).window):
        metadata["detector"] = {"sliding": sliding._asdict(), "thresholds": thresholds}
    if (confidence := stored_confidence(model, run)) and confidence.temperature:
        metadata["temperature"] = confidence.temperature
    if sets:
        graph, metadata["int8"] = _in_int8(model, graph, metadata, *sets)
    write_file(out, content := content_of(graph, metadata))
    return metadata | {"difference": difference, "bytes": len(content)}


def _sets(
    model: Model, run: Run, training: str | Path | None, validation: str | Path | None
) -> tuple[list[Utterance], DataDir]:
    """The test set may stand in for validation, since nothing is chosen by it."""
    config = model.config
    train = training_audio(run, model, unlabelled(Path(training)) if training else None)
    if validation:
        valid: DataDir | None = labelled(Path(validation), task_of(model.config).label_table)
    else:
        valid = find_source(run, config, "validation") or find_source(run, config, "test")
    if not valid:
        raise UserError(f"{run.path}: has no validation set to measure on; name one with --valid")
    task_of(model.config).check_test_set(config, valid)
    return train, valid


def _in_int8(
    model: Model,
    graph: Any,
    metadata: dict[str, Any],
    training: list[Utterance],
    validation: DataDir,
) -> tuple[Any, dict[str, Any]]:
    from pyrfn.use.onnx.quantise import quantise, session_of

    config, fixed = model.frontend.config, metadata["samples"]
    rate, usual = config.sample_rate, fixed or config.samples_for(model.frames)
    chosen = sorted(training, key=lambda one: digest(one.id))[:CALIBRATION_CLIPS]
    heard = (audio.resampled(rate) for _, audio in read_utterances(chosen, usual / rate))
    clips = [_windows(one[:usual], fixed, usual)[0] for one in heard]
    small = quantise(graph, clips)

    sessions, outputs = [session_of(graph), session_of(small.graph)], list[dict]([{}, {}])
    measured = read_utterances(validation.utterances)
    for one, audio in tqdm(measured, "measuring", len(validation.ids), delay=5, mininterval=2):
        windows = _windows(as_heard(audio, config), fixed, metadata["max_samples"])
        for session, own in zip(sessions, outputs, strict=True):
            own[one.id] = np.mean(
                [session.run(None, {"waveforms": w[None]})[0][0] for w in windows], 0
            )
    before, after = (
        task_of(model.config).measure_outputs(model, validation, own) for own in outputs
    )
    return small.graph, {
        **{key: value for key, value in small._asdict().items() if key != "graph"},
        "calibration_clips": len(clips),
        "leaks": find_leaks(model.ledger, validation, by_speaker=model.config.verifies).record(),
        "measured_on": validation.path.absolute().name,
        "clips": len(validation.ids),
        "metric": task_of(model.config).metric,
        "float32": before,
        "int8": after,
        "float32_bytes": len(content_of(graph, metadata)),
    }


def _windows(samples: np.ndarray, fixed: int | None, longest: int) -> list[np.ndarray]:
    """What a graph can take: of its one length, or of any up to `longest`."""
    length = fixed or min(len(samples), longest)
    padded = np.pad(samples, (0, max(length - len(samples), 0)))
    starts = np.linspace(0, len(padded) - length, math.ceil(len(padded) / length)).astype(int)
    return [padded[start : start + length] for start in starts]
