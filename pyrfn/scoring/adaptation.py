"""Adapting a verification back end to a new domain's embeddings, which need no speaker labels."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pyrfn.errors import UserError, suggest
from pyrfn.scoring.backends import Floats, require_same_size
from pyrfn.scoring.config import ScoringConfig
from pyrfn.scoring.embeddings import Embeddings
from pyrfn.scoring.plda import Plda, diagonalise

AUTO = "auto"
WITHIN_SHARE = 0.75  # of the new variance, as in Kaldi's recipe for SRE16
CORAL_PLUS_SHARE = 0.8
FEWEST_EXAMPLES = 30
SMALLEST_SHIFT = 0.7  # the squared distance that the mean moves, against the training variance

Covariances = tuple[Floats, Floats]  # within speakers, and between them


class Change(NamedTuple):
    """What adapting did, to a back end or to a classifier."""

    methods: list[str]  # none if the original was kept
    changes: list[str]  # by method
    doubts: list[str]
    examples: int
    moved: int = 0
    predictions: str = "predictions"  # what it is that moved


class Adaptation(NamedTuple):
    methods: Sequence[str]
    embeddings: Embeddings  # of the new domain

    @property
    def centres(self) -> bool:
        return bool(set(self.methods) - {"asnorm"})

    def settings(self, config: ScoringConfig) -> ScoringConfig:
        """Those that the methods need."""
        update: dict[str, object] = {"subtract_mean": config.subtract_mean or self.centres}
        if "asnorm" in self.methods:
            update["norm"] = "asnorm"
        if OF_PLDA.keys() & self.methods:
            update["backend"] = "plda"
        return config.model_copy(update=update)

    def plda(self, model: Plda) -> Plda:
        """A model of the training speakers, moved to the new domain."""
        model = replace(model, mean=self.embeddings.mean()) if self.centres else model
        if not (names := OF_PLDA.keys() & self.methods):
            return model
        reduced, name = model.reduce(self.embeddings.values), names.pop()
        centre = reduced.mean(0)
        around = reduced - (model.centre if name == "kaldi_plda" else centre)
        within, between = OF_PLDA[name](model.covariances(), around.T @ around / len(around))
        variances, rotation = diagonalise(between, within)
        return replace(model, centre=centre, rotation=rotation, between=variances)


def kaldi_plda(old: Covariances, new: Floats) -> Covariances:
    """Share out the variance that the new domain has and the model lacks."""
    excess = _excess(new, old[0] + old[1])
    return old[0] + WITHIN_SHARE * excess, old[1] + (1 - WITHIN_SHARE) * excess


def coral(old: Covariances, new: Floats) -> Covariances:
    """Whiten the training domain, and colour it as the new one (Sun et al., 2016)."""
    turn = _power(new, 0.5) @ _power(old[0] + old[1], -0.5)
    return turn @ old[0] @ turn.T, turn @ old[1] @ turn.T


def coral_plus(old: Covariances, new: Floats) -> Covariances:
    """Take from CORAL only what widens each covariance (Lee et al., 2019)."""
    within, between = (
        own + CORAL_PLUS_SHARE * _excess(coloured, own)
        for own, coloured in zip(old, coral(old, new), strict=True)
    )
    return within, between


# coral cannot be chosen, but a stored run may have been adapted with it.
OF_PLDA: dict[str, Callable[[Covariances, Floats], Covariances]] = {
    one.__name__: one for one in (kaldi_plda, coral, coral_plus)
}
CHANGES = {
    "centre": "the mean that is subtracted, now that of the new audio",
    **dict.fromkeys(
        ("kaldi_plda", "coral_plus"), "the back end, now PLDA with its mean and covariances adapted"
    ),
    "asnorm": "the normalisation, now adaptive s-norm with the new audio as its cohort",
}


def parse_methods(text: str, config: ScoringConfig) -> list[str]:
    """`a+b` combines two. `auto` gives none, and leaves them to `decide`."""
    names = [] if text == AUTO else list(dict.fromkeys(text.split("+")))
    if unknown := [name for name in names if name not in CHANGES]:
        advice = suggest(unknown[0], [AUTO, *CHANGES])
        raise UserError(f"'{unknown[0]}' is no way of adapting speaker verification; {advice}")
    if len(OF_PLDA.keys() & names) > 1:
        raise UserError(f"'{text}' would adapt PLDA twice; choose one way")
    if OF_PLDA.keys() & names and config.backend == "crops":
        raise UserError(f"cannot adapt with {text}: PLDA cannot score crops; try centre")
    return names


def decide(names: Sequence[str], new: Embeddings, training: Embeddings | None) -> Change:
    """The methods asked for. With none, `centre`, unless there is reason to doubt it."""
    count, doubts = len(new.keys), []
    if count < 2 and names:
        raise UserError(f"{new.source}: one clip is too few to adapt to; give many")
    if count < FEWEST_EXAMPLES:
        doubts.append(too_few(count))
    elif training:
        require_same_size(new, training)
        variance = training.values.reshape(-1, training.values.shape[-1]).var(0).sum()
        if np.square(new.mean() - training.mean()).sum() < SMALLEST_SHIFT * variance:
            doubts.append("the mean moves no further than a few speakers' voices could move it")
    methods = list(names or ([] if doubts else ["centre"]))
    changes = [CHANGES[name] for name in methods]
    return Change(methods, changes, doubts, count, predictions="nearest neighbours")


def too_few(count: int) -> str:
    return f"{count} examples are too few to be safe, and {FEWEST_EXAMPLES} are needed"


def _excess(wider: Floats, covariance: Floats) -> Floats:
    """What `wider` has beyond `covariance`, along the axes on which both are diagonal."""
    ratios, axes = diagonalise(wider, covariance)
    back = covariance @ axes
    return back * np.maximum(ratios - 1, 0) @ back.T


def _power(matrix: Floats, exponent: float) -> Floats:
    values, axes = np.linalg.eigh(matrix)
    return axes * np.maximum(values, 1e-12 * values[-1]) ** exponent @ axes.T
