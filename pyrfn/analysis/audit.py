"""What is wrong with a labelled set: its labels, copies, silent and clipped files, its balance."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from tqdm import tqdm

from pyrfn.analysis.labels import FOLDS, held_out_votes
from pyrfn.analysis.sketches import CLIPPED_SHARE, SILENT_DB, Sketch, Sketcher
from pyrfn.data.audio import read_utterances
from pyrfn.data.bandwidth import band_for
from pyrfn.data.datadir import DataDir, Utterance, domains_of, is_dummy
from pyrfn.errors import UserError
from pyrfn.report.control import commonest_class

MAX_CLIPS, MAX_VOTES = 500_000, 2**29  # the votes are clips × classes
FEWEST_TO_JUDGE = 3  # clips of a class
COPY_DB, COPY_SECONDS = 0.25, 0.01  # how far two copies' outlines and lengths may differ
NEIGHBOURS = 20


def audit_data(data: DataDir) -> dict[str, Any]:
    """The content of `audit.json`, with the lines of `labels.csv` as `labels`."""
    if "utt2label" not in data.names:
        raise UserError(f"{data.path}: has no utt2label; write 'utterance class' lines there")
    labels, domains = data.names_in("utt2label"), domains_of(data)
    sizes = Counter(labels.values())
    if len(labels) > MAX_CLIPS or len(labels) * len(sizes) > MAX_VOTES:
        raise UserError(
            f"{data.path}: past the limit of {MAX_CLIPS:,} clips, or of {MAX_VOTES:,} clips × "
            "classes; audit it in parts, with utils/subset_data_dir.sh"
        )
    # Speech Commands' silence is one file of zeros, by design.
    real = [one for one in data.utterances if not is_dummy(domains[one.id])]
    sketches, unreadable = _sketches(real)
    silent = [key for key, one in sketches.items() if one.peak_db < SILENT_DB]
    heard = {key: one for key, one in sketches.items() if one.peak_db >= SILENT_DB}
    keys, own = list(heard), list(heard.values())
    copies = _copies(own)
    groups = data.column("utt2uniq") if "utt2uniq" in data.names else {key: key for key in keys}
    judged = _judged(own, [labels[key] for key in keys], [groups[key] for key in keys], copies)
    scores = {key: one for key, one in zip(keys, judged, strict=True) if one}
    answers = [labels[key] for key in scores], [name for name, _ in scores.values()]
    control = commonest_class(*answers, list(scores)) if scores else None
    if control and not control["is_beaten"]:  # its doubts would be guesses
        scores = {}
    lines = [
        {"utterance": key, "label": labels[key], "suggested": suggested, "score": score}
        for key in data.ids
        for suggested, score in [scores.get(key) or (labels[key], 0.0)]
    ]
    right = [one[1] <= 0.5 for one in judged if one]
    sets = defaultdict(list)
    for key, number in zip(keys, _components(len(keys), copies).tolist(), strict=True):
        sets[number].append(key)
    clipped = sorted(heard, key=lambda key: -heard[key].clipped)
    return {
        "utterances": len(labels),
        "class_sizes": dict(sorted(sizes.items())),
        "judged": len(right),
        "agreement": 100 * float(np.mean(right)) if right else None,
        "control": control,
        "labels": sorted(lines, key=lambda line: -line["score"]),
        "duplicates": [members for members in sets.values() if members[1:]],
        "silent": silent,
        "clipped": {
            k: round(100 * heard[k].clipped, 2)
            for k in clipped
            if heard[k].clipped >= CLIPPED_SHARE
        },
        "unreadable": unreadable,
    }


def _sketches(utterances: Sequence[Utterance]) -> tuple[dict[str, Sketch], dict[str, str]]:
    """By id, and what is wrong with each of the others."""
    sketch, sketches, by_source = Sketcher(band_for(utterances)), {}, defaultdict(list)
    faults: dict[str, str] = {}
    for one in utterances:
        by_source[one.source].append(one)
    for own in tqdm(by_source.values(), "listening", delay=3, mininterval=2):
        try:
            for one, audio in read_utterances(own):
                sketches[one.id] = sketch(audio)
        except UserError as error:
            faults |= {one.id: str(error) for one in own if one.id not in sketches}
    return dict(sorted(sketches.items())), faults


def _copies(sketches: Sequence[Sketch]) -> list[tuple[int, int]]:
    """Pairs with the same samples, or with the same outline at another level, rate or coding."""
    if not sketches:
        return []
    pairs = _alike([one.digest for one in sketches])
    outlines = np.array([one.outline for one in sketches])
    seconds = np.array([one.seconds for one in sketches])
    # Copies lie together along any direction, so only neighbours along a few are compared.
    for direction in np.random.default_rng(0).normal(size=(3, outlines.shape[1])):
        order = np.argsort(outlines @ direction + 1000 * seconds)
        for step in range(1, min(NEIGHBOURS + 1, len(order))):
            left, right = order[:-step], order[step:]
            near = np.abs(seconds[left] - seconds[right]) <= COPY_SECONDS
            left, right = left[near], right[near]
            same = np.square(outlines[left] - outlines[right]).mean(1) <= COPY_DB**2
            pairs += zip(left[same].tolist(), right[same].tolist(), strict=True)
    return pairs


def _judged(
    sketches: Sequence[Sketch], labels: list[str], groups: list[str], copies: list[tuple[int, int]]
) -> list[tuple[str, float] | None]:
    """Each clip's likeliest class and its score, which is above 0.5 if that is not its label."""
    names, indices, counts = np.unique(labels, return_inverse=True, return_counts=True)
    if (counts >= FEWEST_TO_JUDGE).sum() < 2:
        return [None] * len(labels)
    # Clips of one group would vouch for each other, unless there are too few groups to part them.
    apart = _components(len(labels), copies + _alike(groups))
    spread = np.bincount(np.unique(np.c_[indices, apart], axis=0)[:, 0])
    if apart.max() + 1 < FOLDS or (spread < np.minimum(counts, FEWEST_TO_JUDGE)).any():
        apart = _components(len(labels), copies)
    votes = held_out_votes(np.array([one.features for one in sketches]), indices, apart)
    rows, best = np.arange(len(labels)), votes.argmax(1)
    given = votes[rows, indices]
    votes[rows, indices] = -np.inf
    scores = 0.5 + 0.5 * np.tanh(votes.max(1) - given)
    return [
        (str(names[index]), round(score, 4)) if counts[label] >= FEWEST_TO_JUDGE else None
        for index, score, label in zip(best, scores.tolist(), indices, strict=True)
    ]


def _alike(values: Sequence[str]) -> list[tuple[int, int]]:
    order = sorted(range(len(values)), key=values.__getitem__)
    return [(one, other) for one, other in pairwise(order) if values[one] == values[other]]


def _components(count: int, pairs: list[tuple[int, int]]) -> np.ndarray:
    """A number for each of `count` items, shared by those that the pairs join."""
    left, right = np.array(pairs, int).reshape(-1, 2).T
    graph = coo_array((np.ones(len(left)), (left, right)), shape=(count, count))
    return connected_components(graph, directed=False)[1]
