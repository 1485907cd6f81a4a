"""A bounded, fixed sample of a data directory, for an analysis."""

from collections import defaultdict
from collections.abc import Collection
from typing import NamedTuple

from pyrfn.analysis.probes import FOLDS, can_probe
from pyrfn.data.datadir import DataDir, domains_of, is_dummy
from pyrfn.errors import UserError
from pyrfn.files import digest

MAX_CLIPS, MAX_DOMAINS = 2000, 20


class Sample(NamedTuple):
    ids: list[str]
    domains: list[str]
    classes: list[str] | None  # None where there are none, or too few of each to probe
    recordings: list[str]
    domain_sizes: dict[str, int]  # of all that were eligible, in the whole directory

    def targets(self) -> dict[str, list[str]]:
        return {"domain": self.domains} | ({"class": self.classes} if self.classes else {})


def draw_sample(data: DataDir, label_table: str, domains: Collection[str] | None = None) -> Sample:
    """Up to an equal share of each of the largest domains. Copies of a recording go together."""
    if "utt2domain" not in data.names:
        raise UserError(f"{data.path}: has no utt2domain; write 'utterance device' lines there")
    domain_of = domains_of(data)
    recording_of = data.column("utt2uniq") if "utt2uniq" in data.names else {k: k for k in data.ids}
    members = defaultdict(list)
    for key in sorted(data.ids, key=lambda key: digest(recording_of[key])):
        if not is_dummy(domain_of[key]) and (domains is None or domain_of[key] in domains):
            members[domain_of[key]].append(key)
    usable = [
        name for name in sorted(members) if len({recording_of[k] for k in members[name]}) >= FOLDS
    ]
    if len(usable) < 2:
        raise UserError(
            f"{data.path / 'utt2domain'}: two domains with {FOLDS} recordings each are needed"
        )
    largest = sorted(usable, key=lambda name: len(members[name]))[-MAX_DOMAINS:]
    ids: list[str] = []
    for done, name in enumerate(largest):  # what a small domain leaves goes to the larger ones
        ids += members[name][: (MAX_CLIPS - len(ids)) // (len(largest) - done)]
    ids.sort()
    labels = data.names_in(label_table) if label_table in data.names else {}
    classes, recordings = [labels.get(key, "") for key in ids], [recording_of[key] for key in ids]
    return Sample(
        ids,
        [domain_of[key] for key in ids],
        classes if can_probe(classes, recordings) else None,
        recordings,
        {name: len(members[name]) for name in sorted(members)},
    )
