"""`pyrfn calibrate`: fitting a finished run's confidence to the user's validation audio."""

from pathlib import Path

from pyrfn.corpora.given import labelled
from pyrfn.errors import UserError
from pyrfn.scoring.confidence import Confidence
from pyrfn.tasks.calibration import from_training, stored_confidence, with_validation
from pyrfn.training.predictor import Predictor
from pyrfn.use.sources import find_source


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
        data = labelled(Path(training)) if training else find_source(run, model.config, "train")
        if not data:
            raise UserError(f"{run_dir}: its training data is not found; name it with --train")
        confidence = from_training(model, data)
    if valid:
        confidence = with_validation(model, confidence, valid)
    confidence.save(run.confidence)
    return confidence
