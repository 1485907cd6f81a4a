"""Entering audio in a model's ledger, and the one check of a test set against it."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import lru_cache

from tqdm import tqdm

from pyrfn.data.datadir import DataDir, Utterance, domains_of, is_dummy
from pyrfn.data.decoding import Decoder, fault_list
from pyrfn.data.leaks import stated_leaks
from pyrfn.data.ledger import Hearing, Leaks, Ledger, Role
from pyrfn.data.marks import Span, Spans
from pyrfn.data.store_sources import stored_digests
from pyrfn.errors import UserError
from pyrfn.files import digest


def hearing_of(role: Role, data: DataDir, ids: Collection[str], *, by_speaker: bool) -> Hearing:
    """With `by_speaker`, a group is one speaker's session, and its name may recur."""
    if "wav.scp" not in data.names:
        return Hearing(role, tuple(sorted(set(domains_of(data).values()))))
    wanted, domains, groups = set(ids), domains_of(data), _groups(data, by_speaker)
    real = [one for one in data.utterances if one.id in wanted and not is_dummy(domains[one.id])]
    return Hearing(
        role,
        domains=tuple(sorted({domains[key] for key in wanted})),
        audio=frozenset(digests_of(data, wanted).values()),
        spans=frozenset(str(span) for span in spans_of(real).values()),
        groups=frozenset(groups[one.id] for one in real if groups),
        corpus=_corpus(data),
    )


def find_leaks(ledger: Ledger, data: DataDir, *, by_speaker: bool) -> Leaks:
    """What a published corpus's own split leaks is left to stage 1, which states it."""
    if "wav.scp" not in data.names:
        return Leaks({}, [f"{data.path.name}, which has no audio"])
    domains, stated, groups = domains_of(data), stated_leaks(data.path), _groups(data, by_speaker)
    tested = [u for u in data.utterances if not (is_dummy(domains[u.id]) or u.id in stated)]
    audio, heard = digests_of(data, {one.id for one in tested}), _by_span(ledger, tested)
    for one in reversed(ledger.hearings):
        own = one.groups if one.corpus == _corpus(data) else frozenset()
        heard |= {
            key: f"by its group {one}"
            for key in audio
            if key not in heard and groups.get(key) in own
        }
        heard |= {key: str(one) for key, found in audio.items() if found in one.audio}
    # Digital silence is nobody's recording.
    sounds, _ = Decoder().decode(one for one in tested if one.id in heard)
    return Leaks(
        {u.id: heard[u.id] for u, sound in sounds.items() if sound.fingerprint}, ledger.gaps
    )


def leaks_in_recordings(ledger: Ledger, recordings: Sequence[Utterance]) -> Leaks:
    """By their files alone, for recordings that may be too long to decode at once."""
    return Leaks(_by_span(ledger, recordings), ledger.gaps)


def digests_of(data: DataDir, ids: Collection[str]) -> dict[str, str]:
    """Of each utterance's samples: from any current archive, or else by decoding."""
    if stored := stored_digests(data):
        return {key: stored[key] for key in ids}
    return _decoded(data, frozenset(ids))


@lru_cache(1)  # a test is checked against the model's ledger, and then against its temperature's
def _decoded(data: DataDir, ids: frozenset[str]) -> dict[str, str]:
    wanted = (one for one in data.utterances if one.id in ids)
    sounds, faults = Decoder(data.path.parent).decode(wanted)
    if faults:
        raise UserError(fault_list(faults.values()))
    return {one.id: sound.fingerprint for one, sound in sounds.items() if sound.fingerprint}


def spans_of(utterances: Iterable[Utterance]) -> dict[str, Span]:
    shown = tqdm(utterances, "fingerprinting the files", delay=5, mininterval=5)
    return {one.id: Span.of(one) for one in shown}


def _by_span(ledger: Ledger, utterances: Sequence[Utterance]) -> dict[str, str]:
    known = Spans((Span.parse(text), str(one)) for one in ledger.hearings for text in one.spans)
    found = ((key, known.overlapping(span)) for key, span in spans_of(utterances).items())
    return {key: how for key, how in found if how}


def _groups(data: DataDir, by_speaker: bool) -> Mapping[str, str]:
    """Only those that a table gives. A plain folder's come from names, which may be alike."""
    if not (data.path / "utt2uniq").is_file():
        return {}
    groups = data.column("utt2uniq")
    if all(key == group for key, group in groups.items()):
        return {}
    speakers = data.column("utt2spk") if by_speaker else dict.fromkeys(groups, "")
    return {key: digest([speakers[key], group]) for key, group in groups.items()}


def _corpus(data: DataDir) -> str:
    return digest(str(data.path.resolve().parent))
