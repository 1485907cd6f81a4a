"""All the metrics of a scored list: overall, by domain, and as curves to plot."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from pyrfn.data.columns import Words
from pyrfn.data.keys import locate
from pyrfn.data.ledger import Novelty
from pyrfn.data.trials import Trials
from pyrfn.scoring.backends import Floats
from pyrfn.scoring.metrics import DEFAULT_COSTS, Costs, Detection

CURVE_POINTS = 200
HISTOGRAM_BINS = 60


class Assessment:
    """`values` are the trials' scores, in their order, as `Scores.for_pairs` gives them."""

    def __init__(self, values: Floats, trials: Trials, costs: Costs = DEFAULT_COSTS) -> None:
        self.values, self.trials, self.costs = values, trials, costs
        self.is_target = trials.is_target
        self.detection = self._detection(slice(None))

    def overall(self) -> dict[str, Any]:
        return self._figures(self.detection)

    def by_domain(
        self, utt2domain: Mapping[str, str], min_targets: int = 30
    ) -> tuple[dict[str, dict[str, Any]], dict[str, int]]:
        """Each domain's figures, and the number of target trials of each that is left out.

        A trial has the domain of its test utterance. A domain needs `min_targets` target trials
        and a non-target one.
        """
        domains = self.trial_domains(utt2domain)
        narrow = domains.codes.astype(np.min_scalar_type(len(domains.names)))  # sorts by radix
        order, ends = np.argsort(narrow, kind="stable"), np.bincount(domains.codes).cumsum()
        figures, left_out = {}, {}
        for name, rows in zip(domains.names, np.split(order, ends[:-1]), strict=True):
            targets = int(self.is_target[rows].sum())
            if max(min_targets, 1) <= targets < len(rows):
                figures[name] = self._figures(self._detection(rows))
            else:
                left_out[name] = targets
        return figures, left_out

    def by_novelty(
        self, utt2domain: Mapping[str, str], novelty: Novelty
    ) -> dict[str, dict[str, Any]]:
        """`seen`, `adapted` and `unseen`, each pooling its trials, if they are of both kinds."""
        groups = {key: novelty.of(name) for key, name in utt2domain.items()}
        return self.by_domain(groups, min_targets=1)[0]

    def curves(self) -> dict[str, list[float]]:
        """A thinned DET curve, and the share of each kind of trial in each bin of scores."""
        found = self.detection
        corners = len(found.miss)
        from_each_end = np.geomspace(1, corners, CURVE_POINTS).round().astype(int)
        kept = np.union1d(from_each_end - 1, corners - from_each_end)
        edges = np.histogram_bin_edges(self.values, HISTOGRAM_BINS)
        miss, false_alarm = found.rates([*edges[:-1], np.inf])
        return {
            "miss": found.miss[kept].tolist(),
            "false_alarm": found.false_alarm[kept].tolist(),
            "edges": edges.tolist(),
            "targets": np.diff(miss).tolist(),
            "nontargets": (-np.diff(false_alarm)).tolist(),
        }

    def trial_domains(self, utt2domain: Mapping[str, str]) -> Words:
        names = list(utt2domain.values())
        found = locate(self.trials.test.names, list(utt2domain), "utt2domain: has no domain")
        of_tests = Words.of([names[at] for at in found])
        return Words(of_tests.names, of_tests.codes[self.trials.test.codes])

    def _detection(self, rows: np.ndarray | slice) -> Detection:
        values, is_target = self.values[rows], self.is_target[rows]
        return Detection(values[is_target], values[~is_target])

    def _figures(self, found: Detection) -> dict[str, Any]:
        return {
            "eer": found.eer(),
            "eer_threshold": found.eer_threshold(),
            "min_dcf": found.min_dcf(self.costs),
            "actual_dcf": found.actual_dcf(self.costs),
            "cllr": found.cllr(),
            "min_cllr": found.min_cllr(),
            "targets": len(found.targets),
            "nontargets": len(found.nontargets),
        }
