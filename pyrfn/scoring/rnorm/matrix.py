"""Scores of every probe against every client, which is what R-Norm works on."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from pyrfn.data.columns import Words
from pyrfn.data.keys import locate, positions
from pyrfn.data.trials import Scores, Trials
from pyrfn.errors import UserError, some_of
from pyrfn.scoring.backends import Floats

MAX_CLIENTS = 5_000
MAX_DEVELOPMENT_SCORES = 50_000_000


@dataclass(frozen=True, eq=False)
class ScoreMatrix:
    probes: list[str]
    clients: list[str]
    values: Floats  # (probes, clients)

    @classmethod
    def of(cls, scores: Scores, probes: Sequence[str] | None = None) -> Self:
        """Of some probes, or of all."""
        name, clients = scores.origin.name, scores.enrol.names
        probes = scores.test.names if probes is None else list(probes)
        rows = locate(probes, scores.test.names, f"{name}: has no scores")
        counts = np.bincount(scores.test.codes)[rows]
        if len(short := np.flatnonzero(counts < len(clients)).tolist()):
            present = scores.enrol.codes[scores.test.codes == rows[short[0]]]
            client = clients[np.setdiff1d(np.arange(len(clients)), present)[0]]
            raise UserError(
                f"{name}: the score matrix is incomplete: {(len(clients) - counts).sum():,} scores "
                f"are missing, the first being '{client} {probes[short[0]]}'; R-Norm needs every "
                "probe scored against every client"
            )
        wanted, place = np.unique(rows, return_inverse=True)
        kept = np.isin(scores.test.codes, wanted)
        values = np.empty((len(wanted), len(clients)))
        cells = wanted.searchsorted(scores.test.codes[kept]), scores.enrol.codes[kept]
        values[cells] = scores.values[kept]
        return cls(probes, clients, values[place])

    def scores(self) -> Scores:
        """Client by client."""
        enrol, test = Words.of(self.clients), Words.of(self.probes)
        enrol = Words(enrol.names, enrol.codes.repeat(len(self.probes)))
        test = Words(test.names, np.tile(test.codes, len(self.clients)))
        return Scores(enrol, test, self.values.T.ravel())

    def columns(self, clients: Sequence[str], source: str) -> np.ndarray:
        """Where each of `clients` is. The two lists must hold the same names."""
        found = positions(clients, self.clients)
        gone = [name for name, at in zip(clients, found, strict=True) if at < 0]
        added = [self.clients[at] for at in np.setdiff1d(np.arange(len(self.clients)), found)]
        if gone or added:
            changes = [("lacks", gone), ("adds", added)]
            listed = " and ".join(f"{verb} {some_of(names)}" for verb, names in changes if names)
            raise UserError(
                f"{source}: its clients are not those of the development scores: it {listed}; "
                "score both against one list of clients, and fit again"
            )
        return found

    def labels(self, trials: Trials) -> np.ndarray:
        """The column of each probe's target trial, or -1. `trials` must have these probes."""
        only_targets = trials.labels is not None and trials.labels.all()
        targets = np.arange(len(trials)) if only_targets else np.flatnonzero(trials.is_target)
        models, model_of = np.unique(trials.enrol.codes[targets], return_inverse=True)
        lack = f"{trials.origin.name}: there are no development scores"
        columns = locate([trials.enrol.names[code] for code in models], self.clients, lack)[
            model_of
        ]
        labels = np.full(len(trials.test.names), -1)
        labels[trials.test.codes[targets]] = columns
        if len(twice := targets[labels[trials.test.codes[targets]] != columns].tolist()):
            raise UserError(
                f"{trials.origin.place(twice[0])}: '{trials.test.at(twice[0])}' is a target of "
                "two clients; R-Norm needs one model a speaker"
            )
        return labels[positions(self.probes, trials.test.names)]

    def require_development_size(self, source: str) -> None:
        if len(self.clients) < 3:
            raise UserError(f"{source}: R-Norm needs three clients or more")
        if len(self.clients) > MAX_CLIENTS or self.values.size > MAX_DEVELOPMENT_SCORES:
            raise UserError(
                f"{source}: past R-Norm's limit of {MAX_CLIENTS:,} clients or "
                f"{MAX_DEVELOPMENT_SCORES:,} development scores; give fewer"
            )
        if not np.ptp(self.values, axis=0).any():
            raise UserError(f"{source}: every development probe has the same scores")
