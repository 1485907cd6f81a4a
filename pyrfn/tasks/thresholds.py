"""Fitting a verification run's thresholds to labelled clips, and reading them from a run."""

from collections.abc import Mapping, Sequence
from itertools import chain, zip_longest
from pathlib import Path

import numpy as np

from pyrfn.data.datadir import Utterance
from pyrfn.data.trials import all_pairs
from pyrfn.errors import UserError
from pyrfn.files import digest, read_record
from pyrfn.runs import RESULTS_VERSION, Run
from pyrfn.scoring.config import ScoringConfig
from pyrfn.scoring.embeddings import Embeddings
from pyrfn.scoring.metrics import Detection
from pyrfn.scoring.protocol import Background, score_as_configured
from pyrfn.scoring.thresholds import Thresholds

MOST_CLIPS, MOST_OF_A_SPEAKER = 1500, 12
FEWEST_SPEAKERS = 5


def clips_to_compare(speakers: Mapping[str, Sequence[Utterance]]) -> dict[Utterance, str]:
    """A fixed sample with each clip's speaker, spread evenly over the speakers."""
    shares = (
        [
            (one, name)
            for one in sorted(own, key=lambda u: digest(Path(u.id).name))[:MOST_OF_A_SPEAKER]
        ]
        for name, own in list(speakers.items())[: MOST_CLIPS // 2]
    )
    return dict([*filter(None, chain(*zip_longest(*shares)))][:MOST_CLIPS])


def fit_thresholds(
    config: ScoringConfig,
    embeddings: Embeddings,
    clips: Mapping[Utterance, str],
    background: Background | None,
    place: Path,
) -> Thresholds:
    """From every pair. Those of one speaker are taken across folders, where there are such."""
    by_id = {one.id: (speaker, str(Path(one.source).parent)) for one, speaker in clips.items()}
    everyone = all_pairs(*[dict.fromkeys(embeddings.keys, "")] * 2)
    scores = score_as_configured(config, everyone, embeddings, background)
    speakers, folders = np.array([by_id[key] for key in scores.enrol.names]).T
    first, second = scores.enrol.codes, scores.test.codes
    same, apart = speakers[first] == speakers[second], folders[first] != folders[second]
    targets = same & (first < second) & (apart if (same & apart).any() else True)
    if (count := len(set(speakers))) < FEWEST_SPEAKERS or not targets.any():
        raise UserError(
            f"{place}: has usable clips of {count} speakers; a threshold needs {FEWEST_SPEAKERS} "
            "or more, with two clips of some of them"
        )
    found = Detection(scores.values[targets], scores.values[~same & (first < second)])
    return Thresholds.fit(found, f"among {count:,} speakers of {place.absolute().name}")


def stored_thresholds(run: Run) -> Thresholds | None:
    """Those of validation speakers, or else of its test. An earlier release kept only the EER's."""
    if run.thresholds.exists():
        return Thresholds.load(run.thresholds)
    if run.results.exists():
        results = read_record(run.results, RESULTS_VERSION)
        trials = results["targets"]["overall"] + results["nontargets"]["overall"]
        source = (
            f"where misses equal false alarms ({results['overall']:.1f}%) on this run's "
            f"{trials:,} test trials of {results['corpus']}"
        )
        plain = {"scores": [results["eer_threshold"]["overall"]], "source": source}
        return Thresholds.model_validate(results.get("thresholds", plain))
    if (carried := run.read_adaptation().get("threshold")) is not None:
        source = "where misses equal false alarms on the original run's test trials"
        return Thresholds(scores=[carried], source=source)
    return None
