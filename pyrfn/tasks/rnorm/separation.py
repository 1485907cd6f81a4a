"""The check that background, enrolment, development and test audio are disjoint."""

from collections.abc import Mapping, Sequence
from itertools import combinations

from pyrfn.corpora.probes import SESSIONS
from pyrfn.data.datadir import DataDir
from pyrfn.data.leaks import overlaps
from pyrfn.data.store import Store
from pyrfn.errors import UserError, some_of


def check_separation(stores: Sequence[Store]) -> None:
    """`stores` are of background, enrol, dev and test, in that order."""
    background, enrol, dev, test = [store.data for store in stores]
    for one, other in combinations(stores, 2):
        ids = [{key: key for key in store.data.ids} for store in (one, other)]
        _refuse_shared(one.data, other.data, ids[0], ids[1], "id", "give each its own")
        _refuse_shared(one.data, other.data, one.digests(), other.digests(), "audio", "remove one")
        if overlapping := overlaps(one.data, other.data):
            key, earlier = overlapping[0]
            raise UserError(
                f"{other.data.index.place(key)}: '{key}' overlaps '{earlier}' of "
                f"{one.data.path.name} in one recording; remove one"
            )
    for data in (enrol, dev, test):
        speakers = background.column("utt2spk"), data.column("utt2spk")
        _refuse_shared(background, data, *speakers, "speaker", "take them out of the background")
    if SESSIONS in dev.names and SESSIONS in test.names:
        sessions = dev.column(SESSIONS), test.column(SESSIONS)
        _refuse_shared(dev, test, *sessions, "session", "keep each session on one side")

    clients = set(enrol.column("utt2spk").values())
    strangers = [
        {k: s for k, s in d.column("utt2spk").items() if s not in clients} for d in (dev, test)
    ]
    _refuse_shared(
        dev, test, strangers[0], strangers[1], "unenrolled speaker", "keep each on one side"
    )
    for data, others in zip((dev, test), strangers, strict=True):
        if len(others) == len(data.ids):
            raise UserError(
                f"{data.path / 'utt2spk'}: has none of the clients, {some_of(sorted(clients))}; "
                "name speakers as enrol/utt2spk does"
            )


def _refuse_shared(
    one: DataDir,
    other: DataDir,
    ours: Mapping[str, str],
    theirs: Mapping[str, str],
    noun: str,
    remedy: str,
) -> None:
    owners = {value: key for key, value in ours.items()}
    if shared := [key for key, value in theirs.items() if value in owners]:
        raise UserError(
            f"{other.index.place(shared[0])}: '{shared[0]}' has the same {noun} as "
            f"'{owners[theirs[shared[0]]]}' in {one.path.name} ({len(shared):,} such in all); "
            f"{remedy}"
        )
