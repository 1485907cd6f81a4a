"""Fitting a classifier's `Confidence` to data directories, and reading it from a run."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from pyrfn.data.datadir import DataDir, domains_of, in_domains
from pyrfn.data.heard import find_leaks, hearing_of
from pyrfn.data.ledger import Ledger
from pyrfn.data.signatures import agree
from pyrfn.errors import UserError, some_of, warn
from pyrfn.files import digest
from pyrfn.runs import Run
from pyrfn.scoring.confidence import Confidence, Heard

if TYPE_CHECKING:
    from pyrfn.model.model import Model

MOST_OF_TRAINING, MOST_OF_VALIDATION = 1000, 5000
FEWEST_OF_A_CLASS = 20  # in the training sample, if it has so many
FEWEST_OF_VALIDATION = 20


def stored_confidence(model: Model, run: Run) -> Confidence | None:
    found = Confidence.load(run.confidence) if run.confidence.exists() else None
    fits = (
        found and found.model == model.fingerprint() and agree(found.signature, model.signature())
    )
    return found if fits else None


def from_training(model: Model, training: DataDir, ids: Sequence[str]) -> Confidence:
    labels, members = training.names_in("utt2label", model.labels), defaultdict(list)
    for key in sorted(ids, key=digest):
        members[labels[key]].append(key)
    share = max(MOST_OF_TRAINING // len(members), FEWEST_OF_A_CLASS)
    chosen = [key for keys in members.values() for key in keys[:share]]
    found = Confidence.fit(model.fingerprint(), _heard(model, training, chosen))
    return replace(found, signature=model.signature())


def with_validation(
    model: Model, confidence: Confidence, validation: DataDir, *, is_named: bool
) -> Confidence:
    """All of a set that the user has named. Of another, domains that were held out stay unheard."""
    own, domains = model.config.data, domains_of(validation)
    allowed = set(own.train_domains or domains.values()).difference(own.held_out_domains)
    ids = sorted((key for key in validation.ids if is_named or domains[key] in allowed), key=digest)
    if len(ids) < FEWEST_OF_VALIDATION:
        outside = " outside the domains that the run left out" * (len(ids) < len(domains))
        raise UserError(
            f"{validation.path}: has {len(ids)} clips to calibrate on{outside}, and "
            f"{FEWEST_OF_VALIDATION} are needed; give more"
        )
    ids = ids[:MOST_OF_VALIDATION]
    heard = hearing_of(
        "calibration" if is_named else "temperature", validation, ids, by_speaker=False
    )
    return replace(confidence.validated(_heard(model, validation, ids)), ledger=Ledger((heard,)))


def prepare_confidence(
    model: Model, run: Run, training: DataDir, validation: DataDir | None
) -> None:
    """After training. A calibration that the run has is kept, and a failed one fails no run."""
    stored, own = stored_confidence(model, run), model.config.data
    if run.adaptation.exists() or (stored and (stored.temperature or not validation)):
        return  # the training's data cannot calibrate a model for another domain
    ids = in_domains(training, own.train_domains, own.held_out_domains)
    confidence = stored or from_training(model, training, ids)
    try:
        if validation:
            confidence = with_validation(model, confidence, validation, is_named=False)
    except UserError as error:
        warn(f"the probabilities are not calibrated: {error}")
    confidence.save(run.confidence)


def fair_temperature(confidence: Confidence | None, data: DataDir) -> float | None:
    """None where training has fitted it to the very audio that is now tested."""
    if not confidence or not (fitted := confidence.ledger.only("temperature")).hearings:
        return confidence.temperature if confidence else None
    return None if find_leaks(fitted, data, by_speaker=False).heard else confidence.temperature


def labels_for(model: Model, data: DataDir, ids: Sequence[str]) -> dict[str, str]:
    """Those of `ids` must be among the model's classes."""
    labels, known = data.names_in("utt2label"), set(model.labels)
    if strange := [key for key in ids if labels[key] not in known]:
        raise UserError(
            f"{data.table('utt2label').place(strange[0])}: the model has no class "
            f"'{labels[strange[0]]}', only {some_of(model.labels, 12)}"
        )
    return labels


def _heard(model: Model, data: DataDir, ids: Sequence[str]) -> Heard:
    from pyrfn.model.inference import features_with_progress, logits_and_pooled

    labels = labels_for(model, data, ids)
    found = logits_and_pooled(model, features_with_progress(model, data, ids))
    keys, logits, pooled = zip(*found, strict=True)
    indices = {label: index for index, label in enumerate(model.labels)}
    return Heard(np.array(logits), np.array(pooled), np.array([indices[labels[k]] for k in keys]))
