"""`pyrfn calibrate`: fitting a finished run's confidence to the user's validation audio."""

from pathlib import Path

from pyrfn.errors import UserError
from pyrfn.ingest.given import labelled
from pyrfn.scoring.confidence import Confidence
from pyrfn.tasks.calibration import from_training, stored_confidence, with_validation
from pyrfn.use.predictor import Predictor
from pyrfn.use.sources import find_source, training_set


def calibrate(
    run_dir: str | Path,
    validation: str | Path | None = None,
    *,
    training: str | Path | None = None,
    domain: str | None = None,
    device: str = "cpu",
    trust_code: bool = False,
) -> Confidence:
    """Write the run's `confidence.safetensors`. Both sets default to those of its training."""
    predictor = Predictor(run_dir, domain=domain, device=device, trust_code=trust_code)
    predictor.require("logits")
    model, run = predictor.model, predictor.run
    is_adapted = any(
        part["methods"] and not part["folder"] for part in run.read_adaptation().get("parts", [])
    )
    if is_adapted and not validation:
        raise UserError(f"{run.path}: is adapted; give labelled audio of the new domain")
    valid = (
        labelled(Path(validation)) if validation else find_source(run, model.config, "validation")
    )
    if is_adapted and valid:  # what is usual in the old domain says little of the new one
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
