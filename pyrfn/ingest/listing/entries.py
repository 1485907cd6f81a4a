"""One recording of a user's corpus, and the checks that every way of listing them shares."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from pyrfn.data.datadir import Utterance
from pyrfn.data.spellings import refuse_several_labels
from pyrfn.errors import some_of
from pyrfn.ingest.left_out import LeftOut
from pyrfn.ingest.spelling import check_spellings, folded, tidy

TRIAL_LIST = re.compile(r"(trials|veri_test2?)(\.(txt|lst|list|csv|tsv))?", re.IGNORECASE)


@dataclass(frozen=True)
class Entry:
    utterance: Utterance
    label: str
    domain: str
    group: str  # such as a session, or the recording that it is a copy of
    split: str | None = None
    speaker: str | None = None
    session: str | None = None  # of a verified speaker; a trial's two sides differ in it
    name: str = ""  # what its split is drawn from, if not its group: adding files leaves it alone
    sound: str = ""  # a fingerprint of its samples, once decoded


@dataclass(frozen=True)
class Reading:
    """How a user's files are to be read, and what is learnt on the way."""

    recipe: str = "asc"
    columns: str = ""
    path_pattern: str = ""
    unseen: str = ""
    left_out: LeftOut = field(default_factory=LeftOut)
    trials: list[Path] = field(default_factory=list)  # the user's own lists

    @property
    def verifies(self) -> bool:
        return self.recipe == "sv"

    def take_trials(self, files: Sequence[Path]) -> list[Path]:
        """Note any trial lists among these files, and return the others."""
        found = [file for file in files if self.verifies and TRIAL_LIST.fullmatch(file.name)]
        self.trials.extend(found)
        return [file for file in files if file not in found]


def with_ids(entries: Sequence[Entry]) -> list[Entry]:
    """Distinct ids that Kaldi's lists can hold, and names with single blanks."""
    result, taken = [], Counter[str]()
    groups = one_spelling([one.group for one in entries])
    for one in sorted(entries, key=lambda one: (one.utterance.source, one.utterance.start)):
        key = re.sub(r"[^\w.-]+", "_", one.utterance.id)[:200]
        taken[key] += 1
        key += f"+{taken[key]}" * (taken[key] > 1)
        result.append(
            replace(
                one,
                utterance=replace(one.utterance, id=key),
                label=tidy(one.label),
                domain=tidy(one.domain),
                group="_".join(groups[one.group].split()) or key,
                speaker=one.speaker and "_".join(tidy(one.speaker).split()),
                name="" if one.group else one.name,
            )
        )
    return result


def check_entries(entries: Sequence[Entry], verifies: bool) -> None:
    label = "speaker" if verifies else "label"
    check_spellings(label, ((one.label, one.utterance.place) for one in entries))
    if not verifies:
        refuse_several_labels({one.label: one.utterance.place for one in reversed(entries)})
    check_spellings("domain", ((one.domain, one.utterance.place) for one in entries))


def one_spelling(groups: Sequence[str]) -> dict[str, str]:
    """Each group's name as first spelt: joining two is harmless, and parting one is a leak."""
    first: dict[str, str] = {}
    names = {name: first.setdefault(folded(name), name) for name in dict.fromkeys(groups) if name}
    if joined := [f"'{name}' as '{same}'" for name, same in names.items() if name != same]:
        print(f"Groups spelt in several ways are taken as one: {some_of(joined)}")
    return names | {"": ""}


def speakers_as_groups(entries: list[Entry], reading: Reading) -> list[Entry]:
    """Keyword spotting is tested on new speakers, unless the user's groups or splits say else."""
    speakers = {one.speaker for one in entries}
    if reading.recipe != "kws" or None in speakers or len(speakers) < 2:
        return entries
    if any(one.group or one.split for one in entries):
        return entries
    print("Each speaker is kept in one split")
    return [replace(one, group=one.speaker or "") for one in entries]
