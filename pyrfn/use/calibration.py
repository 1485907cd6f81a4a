"""`pyrfn calibrate`: fitting a finished run's confidence to the user's validation audio."""

from pathlib import Path

from pyrfn.corpora.given import labelled
from pyrfn.scoring.confidence import Confidence
from pyrfn.tasks.calibration import from_training, stored_confidence, with_validation
from pyrfn.training.predictor import Predictor
from pyrfn.use.sources import find_source, training_set


def calibrate(
    run_dir: str | Path,
    validation: str | Path | None = None,
    *,
    training: str | Path | None = None,
    device: str = "cpu",
    trust_code: bool = False,
) -> Confidence:
    """Write the run's `confidence.safetensors`. Both sets default to those of its training."""
    predictor = Predictor(run_dir, device=device, trust_code=trust_code)
    predictor.require("logits")
    model, run = predictor.model, predictor.run
    valid = (
        labelled(Path(validation)) if validation else find_source(run, model.config, "validation")
    )
    if training or not (confidence := stored_confidence(model, run)):
        given = labelled(Path(training)) if training else None
        confidence = from_training(model, training_set(run, model.config, given))
    if valid:
        confidence = with_validation(model, confidence, valid)
    confidence.save(run.confidence)
    return confidence
