"""The check that background, enrolment, development and test audio are disjoint."""

import math
from collections.abc import Mapping, Sequence
from itertools import combinations, groupby
from pathlib import Path

from pyrfn.corpora.probes import SESSIONS
from pyrfn.data.datadir import DataDir
from pyrfn.data.pipes import is_pipe
from pyrfn.data.store import Store
from pyrfn.errors import UserError, some_of


def check_separation(stores: Sequence[Store]) -> None:
    """`stores` are of background, enrol, dev and test, in that order."""
    folders = background, enrol, dev, test = [store.data for store in stores]
    for one, other in combinations(stores, 2):
        ids = [{key: key for key in store.data.ids} for store in (one, other)]
        _refuse_shared(one.data, other.data, ids[0], ids[1], "id", "give each its own")
        _refuse_shared(one.data, other.data, one.digests(), other.digests(), "audio", "remove one")
    _refuse_overlaps(folders)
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


def _refuse_overlaps(folders: Sequence[DataDir]) -> None:
    def recording(source: str) -> str:
        return source if is_pipe(source) else str(Path(source).resolve())

    spans = sorted(
        (recording(one.source), one.start, one.end or math.inf, index, one.id)
        for index, data in enumerate(folders)
        for one in data.utterances
    )
    for _, own in groupby(spans, key=lambda span: span[0]):
        reached: dict[int, tuple[float, str]] = {}  # by folder, the latest end and whose it is
        for _, start, end, index, key in own:
            for other, (until, earlier) in reached.items():
                if other != index and start < until:
                    raise UserError(
                        f"{folders[index].index.place(key)}: '{key}' overlaps '{earlier}' of "
                        f"{folders[other].path.name} in one recording; remove one"
                    )
            reached[index] = max(reached.get(index, (end, key)), (end, key))
