"""A user's recordings, from folders, a sheet or Kaldi's data directories, as one list."""

import re
import sys
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path
from unicodedata import normalize

from pyrfn.corpora.common import audio_files
from pyrfn.corpora.sheets import read_rows
from pyrfn.data.datadir import ONLY_DOMAIN, DataDir, Utterance, domains_of
from pyrfn.data.pipes import scp_value
from pyrfn.errors import UserError, some_of

SHEETS = (".csv", ".tsv")
SPLITS = {
    "train": "train", "training": "train", "test": "test", "testing": "test", "eval": "test",
    "evaluation": "test", "validation": "validation", "valid": "validation", "val": "validation",
    "dev": "validation",
}  # fmt: skip
LAYOUTS = "<label>/<file> or <domain>/<label>/<file>, or a CSV file with path and label columns"


@dataclass(frozen=True)
class Entry:
    utterance: Utterance
    label: str
    domain: str
    group: str  # such as a session, or the recording that it is a copy of
    split: str | None = None
    speaker: str | None = None


def list_folder(source: Path) -> list[Entry]:
    """`source` is a sheet, a folder that holds one, or a folder of labelled folders."""
    if source.is_file():
        return _from_sheet(source)
    sheets = [p for p in sorted(source.glob("[!.]*")) if p.suffix.lower() in SHEETS and p.is_file()]
    if sheets[1:]:
        names = some_of(sheet.name for sheet in sheets)
        raise UserError(f"{source}: holds several lists, {names}; give --corpus-dir the one to use")
    return _from_sheet(sheets[0]) if sheets else _from_folders(source)


def list_kaldi(source: Path, label_table: str) -> list[Entry]:
    """`source` is one data directory, or holds one for each split."""
    folders: dict[Path, str | None] = {source: None}
    if not (source / "wav.scp").exists():
        folders = {source / n: s for n, s in SPLITS.items() if (source / n / "wav.scp").exists()}
    if not folders:
        raise UserError(f"{source}: has no wav.scp, nor the data directories train and test")
    return [
        one for folder, split in folders.items() for one in _from_kaldi(folder, label_table, split)
    ]


def _from_kaldi(folder: Path, label_table: str, split: str | None) -> list[Entry]:
    data = DataDir(folder)
    if label_table == "utt2label" and label_table not in data.names and "text" in data.names:
        print(f"{folder}: has no utt2label, so the labels are its text", file=sys.stderr)
        label_table = "text"
    labels, domains = data.names_in(label_table), domains_of(data)
    if empty := [key for key, label in labels.items() if not label]:
        raise UserError(f"{data.table(label_table).place(empty[0])}: has no label; write utt2label")
    groups = data.column("utt2uniq") if "utt2uniq" in data.names else {}
    speakers = data.column("utt2spk") if "utt2spk" in data.names else {}
    segments = data.column("segments") if "segments" in data.names else {}
    entries = []
    for one in data.utterances:
        key = one.id
        group = groups.get(key) or segments.get(key, key).split()[0]
        entries.append(Entry(one, labels[key], domains[key], group, split, speakers.get(key)))
    return entries


def _from_folders(source: Path) -> list[Entry]:
    files = {file: file.relative_to(source).parts for file in audio_files(source)}
    if not files:
        raise UserError(f"{source}: holds no audio; it must hold {LAYOUTS}")
    is_split = all(parts[0].lower() in SPLITS for parts in files.values())
    [(depth, _)] = Counter(map(len, files.values())).most_common(1)
    if odd := [
        f for f, parts in files.items() if len(parts) != depth or depth - is_split not in (2, 3)
    ]:
        raise UserError(
            f"{odd[0]}: is at the wrong depth ({len(odd):,} such); {source} must hold {LAYOUTS}"
        )
    entries = []
    for file, parts in files.items():
        *domain, label, _ = parts[is_split:]
        utterance = Utterance("-".join([*parts[:-1], file.stem]), scp_value(file), str(file.parent))
        split = SPLITS[parts[0].lower()] if is_split else None
        entries.append(Entry(utterance, label, domain[0] if domain else ONLY_DOMAIN, "", split))
    if depth - is_split == 3 and len({parts[-2:] for parts in files.values()}) < len(files):
        print(
            "Some file names recur in several domains. If they are copies of one recording, list "
            "them in a CSV file with a group column, so that they stay in one split.",
            file=sys.stderr,
        )
    return _with_ids(entries)


def _from_sheet(path: Path) -> list[Entry]:
    entries, seen = [], dict[Path, str]()
    for place, (name, label, domain, group, split) in read_rows(
        path, ["path", "label"], ["domain", "group", "split"]
    ):
        file = (path.parent / name.replace("\\", "/")).resolve()
        if file in seen:
            raise UserError(f"{place}: '{name}' is also listed at {seen[file]}; keep one")
        seen[file] = place
        if split and split.lower() not in SPLITS:
            raise UserError(f"{place}: '{split}' is not a split; write train, validation or test")
        utterance = Utterance(f"{label}-{file.stem}", scp_value(file), place)
        entries.append(Entry(utterance, label, domain, group, SPLITS.get(split.lower())))
    if not entries:
        raise UserError(f"{path}: lists no recordings")
    for column in ("domain", "split"):
        if 0 < len(empty := [one for one in entries if not getattr(one, column)]) < len(entries):
            raise UserError(
                f"{empty[0].utterance.place}: has no {column}, while other lines do; fill it in"
            )
    return _with_ids([replace(one, domain=one.domain or ONLY_DOMAIN) for one in entries])


def _with_ids(entries: list[Entry]) -> list[Entry]:
    """Distinct ids that Kaldi's lists can hold, and names with single blanks."""
    result, taken = [], Counter[str]()
    for one in sorted(entries, key=lambda one: one.utterance.source):
        key = re.sub(r"[^\w.-]+", "_", one.utterance.id)[:200]
        taken[key] += 1
        key += f"+{taken[key]}" * (taken[key] > 1)
        label, domain = (" ".join(normalize("NFC", n).split()) for n in (one.label, one.domain))
        group = "_".join(one.group.split()) or key
        result.append(Entry(replace(one.utterance, id=key), label, domain, group, one.split))
    for noun in ("label", "domain"):
        spellings: dict[str, str] = {}
        for one in result:
            name = getattr(one, noun)
            folded = normalize("NFKC", name).casefold().rstrip(".")
            if (other := spellings.setdefault(folded, name)) != name:
                raise UserError(
                    f"{one.utterance.place}: the {noun} '{name}' is '{other}' elsewhere; "
                    "spell it one way"
                )
    return result
