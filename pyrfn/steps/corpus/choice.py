"""Which corpus a `run.sh` means, with which options, and whether stages 0 and 1 must run."""

import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from pyrfn.corpora.common import LAST_CORPUS, prepared_options
from pyrfn.corpora.registry import CORPORA, find_corpus
from pyrfn.errors import UserError
from pyrfn.files import read_text
from pyrfn.plugins import is_import_path
from pyrfn.steps.corpus.preparation import UNSEEN, check_options, flag
from pyrfn.steps.corpus.sources import changed_source


@dataclass(frozen=True)
class Choice:
    name: str  # of the folder in data/
    key: str  # of the folder in downloads/
    stage: int
    options: dict[str, str]


def choose(
    typed: str, recipe: str, data: Path, stage: int, options: Mapping[str, str], dry_run: bool
) -> Choice:
    """From stage 2 on, an option left empty keeps the value that the corpus was prepared with."""
    resumed = stage > 1
    if not typed and resumed and (data / LAST_CORPUS).exists():
        typed = read_text(data / LAST_CORPUS).strip()
        _say(f"Going on with {typed}, the corpus last prepared.")
        if is_import_path(typed):
            raise UserError(f"{data / LAST_CORPUS}: names a class; give --corpus yourself")
    typed = typed or "demo"

    # A class is imported only if it is typed, never because a stored file names it.
    own_class = "" if is_import_path(typed) else prepared_options(data / typed).get("class", "")
    if own_class:
        name = key = typed
    else:
        corpus = find_corpus(typed, recipe)
        check_options(corpus, recipe, options)
        name, key = corpus.name, corpus.key

    before = prepared_options(data / name) if resumed else {}
    settled = {option: value or before.get(option, "") for option, value in options.items()}
    splits_by_it = UNSEEN in (before if own_class else corpus.options)
    shaping = {
        option: value for option, value in settled.items() if option != UNSEEN or splits_by_it
    }
    reason = _reason_to_prepare(data / name, recipe, before, shaping)
    if own_class and (reason or not resumed):
        raise UserError(f"{name} must be prepared again, so name its class: --corpus {own_class}")
    if reason and dry_run:
        if not (data / name / "corpus.json").exists():
            _say(f"{name} {reason}, so this lists the runs for the whole of it.")
    elif reason and stage > 0:
        _say(f"{name} {reason}, so this starts from stage 0.")
        stage = 0
    return Choice(name, key, stage, settled)


def _reason_to_prepare(
    corpus_dir: Path, recipe: str, before: Mapping[str, str], options: Mapping[str, str]
) -> str:
    if not (corpus_dir / "corpus.json").exists():
        return "is not prepared yet"
    if not before:
        return ""
    by_script = {f"local/{one.key.replace('-', '_')}.sh": one.recipes[0] for one in CORPORA}
    if (before.get("task") or by_script.get(before.get("script", ""), recipe)) != recipe:
        return "was prepared by another recipe"
    for option, value in options.items():
        if not _same(value, before.get(option, "")):
            return f"was prepared with another {flag(option)}"
    if changed := changed_source(corpus_dir, before.get("corpus_dir", "")):
        return f"was prepared before {changed} changed"
    return ""


def _same(one: str, other: str) -> bool:
    both_paths = one.startswith("/") and other.startswith("/")
    return one == other or (both_paths and Path(one).resolve() == Path(other).resolve())


def _say(message: str) -> None:
    print(message, file=sys.stderr)
