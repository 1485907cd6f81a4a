"""Measuring a detector against the reference labels of some recordings."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from pyrfn.data.events import read_labels
from pyrfn.data.spellings import plain
from pyrfn.errors import UserError, some_of, warn
from pyrfn.listener import Event
from pyrfn.scoring.spotting import Spotting


def read_references(paths: Sequence[Path], labels: Sequence[str]) -> list[dict[str, Event]]:
    """Each file's events of these classes, by their place. The others are counted and named."""
    spellings, others = {plain(name): name for name in labels}, Counter[str]()
    references = []
    for path in paths:
        events = {f"{path}:{line}": event for line, event in read_labels(path).items()}
        for place, (_, _, label, _) in events.items():
            if label not in labels and plain(label) in spellings:
                raise UserError(
                    f"{place}: '{label}' is spelt '{spellings[plain(label)]}' in the run"
                )
            others[label] += label not in labels
        references.append({place: one for place, one in events.items() if one.label in labels})
    if not any(references):
        raise UserError(f"{some_of(paths)}: has no event of the classes {some_of(labels, 12)}")
    if others := +others:
        named = some_of((f"'{label}' {count:,}" for label, count in others.most_common()), 5)
        warn(f"reference labels that are not looked for count as other audio: {named}")
    return references


def measure(
    lowest: float,
    found: Sequence[tuple[list[Event], float]],
    references: Sequence[dict[str, Event]],
) -> Spotting:
    """`found` has each recording's candidates and its length in seconds."""
    spotting = Spotting(lowest)
    for (events, seconds), reference in zip(found, references, strict=True):
        if late := [place for place, one in reference.items() if one.start > seconds]:
            raise UserError(
                f"{late[0]}: starts after the recording's {seconds:.2f} s; are these its labels, "
                "with times in seconds?"
            )
        spotting.add(events, list(reference.values()), seconds)
    if spotting.hours * 3600 < 1:
        raise UserError(
            "the reference events cover all the audio, so none is left for false alarms"
        )
    return spotting
