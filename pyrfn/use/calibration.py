"""`pyrfn calibrate`: fitting a finished run's confidence to the user's validation audio."""

from collections.abc import Iterator
from pathlib import Path

from tqdm import tqdm

from pyrfn.data.audio import Audio, read_utterances
from pyrfn.data.speech import band_of, common_bands
from pyrfn.errors import UserError, some_of, warn
from pyrfn.ingest.given import labelled, recordings_in, speakers_in
from pyrfn.scoring.alarms import AlarmThresholds
from pyrfn.scoring.confidence import Confidence
from pyrfn.scoring.embeddings import Embeddings
from pyrfn.scoring.thresholds import Thresholds
from pyrfn.tasks.calibration import from_training, stored_confidence, with_validation
from pyrfn.tasks.detection import fit_detection
from pyrfn.tasks.thresholds import clips_to_compare, fit_thresholds
from pyrfn.use.predictor import Predictor
from pyrfn.use.sources import find_source, training_set


def calibrate(
    run_dir: str | Path,
    validation: str | Path | None = None,
    *,
    training: str | Path | None = None,
    negatives: str | Path | None = None,
    domain: str | None = None,
    device: str = "cpu",
    trust_code: bool = False,
) -> Confidence | Thresholds | AlarmThresholds:
    """Write a classifier's `confidence.safetensors`, or a speaker model's `thresholds.json`.

    A classifier's two sets default to those of its training. With `negatives`, which are audio of
    none of its classes, write its `detection.json` instead.
    """
    predictor = Predictor(run_dir, domain=domain, device=device, trust_code=trust_code)
    model, run = predictor.model, predictor.run
    if negatives:
        predictor.require("logits")
        if validation or training:
            raise UserError(
                "--negatives fits only the detector; give the other sets in a second call"
            )
        return fit_detection(model, run, recordings_in(Path(negatives)), negatives)
    if model.outputs == "embeddings":
        if training or not validation:
            raise UserError(f"{run_dir}: needs only clips of other speakers, as <speaker>/<file>")
        if run.path != Path(run_dir):
            raise UserError(f"{run_dir}: is a published model; run pyrfn import on it first")
        (thresholds := _for_speakers(predictor, Path(validation))).save(run.thresholds)
        return thresholds
    is_adapted = any(
        part["methods"] and not part["folder"] for part in run.read_adaptation().get("parts", [])
    )
    is_foreign = is_adapted or not (model.domains or training)  # or imported
    if is_foreign and not validation:
        raise UserError(
            f"{run.path}: is adapted or imported; give labelled audio of the new domain"
        )
    valid = (
        labelled(Path(validation)) if validation else find_source(run, model.config, "validation")
    )
    if is_foreign and valid:  # what is usual in the old domain says little of the new one
        confidence = from_training(model, valid, valid.ids)
    elif training or not (stored := stored_confidence(model, run)):
        given = labelled(Path(training)) if training else None
        confidence = from_training(model, *training_set(run, model, given))
    else:
        confidence = stored
    if valid:
        confidence = with_validation(model, confidence, valid, is_named=bool(validation))
    confidence.save(run.confidence)
    return confidence


def _for_speakers(predictor: Predictor, path: Path) -> Thresholds:
    clips, bands = clips_to_compare(speakers_in(path)), []
    heard, digests = predictor.model.ledger.only("training").audio(), set()

    def distinct() -> Iterator[tuple[str, Audio]]:
        for one, audio in tqdm(
            read_utterances(clips), "calibrating", len(clips), delay=5, mininterval=2
        ):
            if (found := audio.digest()) in heard:
                raise UserError(f"{one.id}: the model has trained on it; give other speakers")
            if found not in digests:
                digests.add(found)
                bands.append(band_of(audio))
                yield one.id, audio

    voices = dict(predictor.voices(distinct(), any_band=True))
    if doubts := [one for one in voices.values() if isinstance(one, str)]:
        warn(f"left out of the calibration: {some_of(doubts)}")
    usable = ((key, one) for key, one in voices.items() if not isinstance(one, str))
    embeddings, scoring = Embeddings.of(usable, str(path)), predictor.model.config.scoring
    fitted = fit_thresholds(scoring, embeddings, clips, predictor.background, path)
    return fitted.model_copy(update={"bands": common_bands(bands)})
