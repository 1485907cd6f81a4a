"""Recordings whose labels, domains and splits are in their paths."""

import re
import sys
from collections import Counter
from collections.abc import Collection, Sequence
from pathlib import Path

from pyrfn.data.datadir import ONLY_DOMAIN, Utterance
from pyrfn.data.pipes import scp_value
from pyrfn.errors import UserError, some_of
from pyrfn.ingest.listing.entries import Entry, Reading, speakers_as_groups, with_ids
from pyrfn.ingest.listing.patterns import PathPattern
from pyrfn.ingest.listing.split_names import exact_split, likely_split, refuse_lone_test, splits_of

LAYOUTS = (
    "<label>/<file> or <domain>/<label>/<file>, or a CSV file with path and label columns. "
    "For another layout, say what the paths mean, as in --path-pattern '{label}_{domain}_*'"
)
FOLD = re.compile(r"fold[ _-]?\d+", re.IGNORECASE)
SPEAKER = re.compile(r"(speaker|spkr?|actor|person|user)[ _-]?\w{0,8}|id\d+", re.IGNORECASE)
SESSION = re.compile(r"(session|sess?|chapter|take|day|visit|video)[ _-]?\w{0,8}", re.IGNORECASE)
NUMBERED = re.compile(r"[\d._-]+|[sS]\d|[a-zA-Z]")  # as sessions or speakers may be
FEWEST_SPEAKERS = 4  # two to train on and two to test

Parts = tuple[str, ...]
Fields = dict[str, str]


def from_folders(source: Path, files: Sequence[Path], reading: Reading) -> list[Entry]:
    if not files:
        raise UserError(f"{source}: holds no audio; it must hold {LAYOUTS}")
    paths = {file: file.relative_to(source).parts for file in files}
    pattern = PathPattern(reading.path_pattern) if reading.path_pattern else None
    splits: dict[Path, str] = {}
    if not (pattern and "split" in pattern.fields):
        level, names = split_level(source, paths.values(), labels_are_folders=not pattern)
        if names:
            splits = {f: names[p[level]] for f, p in paths.items() if _folder(p, level) in names}
            reason = f"files beside the splits {', '.join(sorted(names))}"
            reading.left_out.add(reason, ("/".join(p) for f, p in paths.items() if f not in splits))
            paths = {f: paths[f][:level] + paths[f][level + 1 :] for f in splits}
    if pattern:
        described = _by_pattern(source, paths, pattern, reading)
    else:
        described = _by_depth(source, paths, reading)

    entries = []
    for file, fields in described.items():
        relative = file.relative_to(source).with_suffix("")
        if (split := fields.get("split")) and not likely_split(split):
            reading.left_out.add(f"files of '{split}', which is no split", [relative])
            continue
        speaker, session = fields.get("speaker"), fields.get("session")
        by_speaker = speaker if reading.recipe == "kws" else None
        entries.append(
            Entry(
                Utterance("-".join(relative.parts), scp_value(file), str(file.parent)),
                label=speaker if reading.verifies and speaker else fields["label"],
                domain=fields.get("domain") or by_speaker or ONLY_DOMAIN,
                group=fields.get("group") or ("" if reading.verifies else session) or "",
                split=likely_split(split) if split else splits.get(file),
                speaker=speaker,
                session=session,
                name=relative.as_posix(),
            )
        )
    return with_ids(speakers_as_groups(entries, reading))


def split_level(
    source: Path, paths: Collection[Parts], labels_are_folders: bool
) -> tuple[int, dict[str, str]]:
    """The depth at which folders are splits, and the split of each of their names."""
    depth = _usual_depth(paths)
    for level in range(max(map(len, paths)) - 1):
        names = {parts[level] for parts in paths if len(parts) > level + 1}
        found = splits_of(names)
        # Among several classes, `train` may be a sound and `test_tone` another.
        innermost = level >= depth - 2
        others = names - set(filter(exact_split, names) if labels_are_folders else found)
        if found and not (innermost and len(others) > 1):
            return level, found
        if labels_are_folders and not innermost and len(names) > 1:
            remedy = "put the rest under train/, or say what the folders are with --path-pattern"
            refuse_lone_test(names, source, remedy)
    return 0, {}


def _by_pattern(
    source: Path, paths: dict[Path, Parts], pattern: PathPattern, reading: Reading
) -> dict[Path, Fields]:
    if "label" not in pattern.fields and not (reading.verifies and "speaker" in pattern.fields):
        raise UserError(f"--path-pattern needs {'{speaker}' if reading.verifies else '{label}'}")
    described, ambiguous = {}, []
    for file, parts in paths.items():
        relative = file.relative_to(source)
        # A folder that is a split may be written in the pattern, or not.
        path = Path(*parts) if pattern.match(Path(*parts)) else relative
        if fields := pattern.match(path):
            described[file] = fields
            ambiguous += [file] * pattern.is_ambiguous(path)
        else:
            reading.left_out.add("files that --path-pattern does not match", [relative])
    if not described:
        example = next(iter(paths)).relative_to(source)
        raise UserError(f"--path-pattern '{pattern.text}' matches no file, such as {example}")
    if 0 < len(ambiguous) < len(described):
        taken = ", ".join(f"{name} '{text}'" for name, text in described[ambiguous[0]].items())
        print(
            f"--path-pattern fits {len(ambiguous):,} names in several ways: {ambiguous[0].name} "
            f"has {taken}. A field takes as little as it can; {{label+}} takes as much.",
            file=sys.stderr,
        )
    return described


def _by_depth(source: Path, paths: dict[Path, Parts], reading: Reading) -> dict[Path, Fields]:
    depth = _usual_depth(paths.values())
    if odd := [file for file, parts in paths.items() if len(parts) != depth or depth < 2]:
        raise UserError(
            f"{odd[0]}: is at the wrong depth ({len(odd):,} such); {source} must hold {LAYOUTS}"
        )
    levels = [{parts[level] for parts in paths.values()} for level in range(depth - 1)]
    while levels[2:] and len(levels[0]) == 1:  # such as LibriSpeech/test-clean/
        del levels[0]
    if levels[2:] or len(levels[-1]) == 1 or all(map(FOLD.fullmatch, levels[-1])):
        raise UserError(
            f"{source}: no labels can be read from folders such as {next(iter(paths)).parent}; "
            f"it must hold {LAYOUTS}"
        )
    roles = ["domain", "label"][-len(levels) :]
    if levels[1:] and all(map(FOLD.fullmatch, levels[0])):
        roles = ["group", "label"]
    elif levels[1:] and reading.verifies:
        roles = _speaker_roles(
            source, {(parts[-3], parts[-2]) for parts in paths.values()}, reading
        )
    if roles[0] == "domain" and len({parts[-2:] for parts in paths.values()}) < len(paths):
        print(
            "Some file names recur in several domains. If they are copies of one recording, keep "
            "them in one split with --path-pattern '{domain}/{label}/{group}'.",
            file=sys.stderr,
        )
    if roles != ["label"]:
        print(f"Read as {'/'.join(f'<{role}>' for role in roles)}/<file>")
    return {f: dict(zip(roles, p[-1 - len(roles) : -1], strict=True)) for f, p in paths.items()}


def _speaker_roles(source: Path, pairs: set[tuple[str, str]], reading: Reading) -> list[str]:
    """Taking sessions for speakers would put real speakers on both sides of the split."""
    outer, inner = {pair[0] for pair in pairs}, {pair[1] for pair in pairs}
    by_domain, by_session = ["domain", "speaker"], ["speaker", "session"]
    if reading.unseen or len(outer) == 1:
        return by_domain
    if all(map(SPEAKER.fullmatch, outer)) or all(map(SESSION.fullmatch, inner)):
        return by_session
    if all(map(SPEAKER.fullmatch, inner)):
        return by_domain
    recurs = len(pairs) > 1.1 * len(inner)
    if not recurs and len(outer) >= FEWEST_SPEAKERS:
        return by_session
    numbered = len(outer) > 2 and all(map(NUMBERED.fullmatch, inner))
    if recurs and len(inner) > len(outer) and not numbered:
        return by_domain
    raise UserError(
        f"{source}: the speakers could be the folders {some_of(sorted(outer))}, or those inside "
        f"them, {some_of(sorted(inner))}; give --path-pattern '{{speaker}}/{{session}}/*' or "
        "'{domain}/{speaker}/*'"
    )


def _usual_depth(paths: Collection[Parts]) -> int:
    return Counter(map(len, paths)).most_common(1)[0][0]


def _folder(parts: Parts, level: int) -> str | None:
    return parts[level] if len(parts) > level + 1 else None
