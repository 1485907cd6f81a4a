"""Which corpus a `run.sh` means, with which options, and whether stages 0 and 1 must run."""

import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from pyrfn import migrations
from pyrfn.corpora.common import LAST_CORPUS, prepared_options
from pyrfn.corpora.registry import find_corpus
from pyrfn.errors import UserError
from pyrfn.files import read_text
from pyrfn.plugins import is_import_path
from pyrfn.steps.corpus.preparation import UNSEEN, check_options, flag
from pyrfn.steps.corpus.sources import changed_source, is_as_prepared


@dataclass(frozen=True)
class ChosenCorpus:
    name: str  # of the folder in data/
    script: str  # in local/
    stage: int
    options: dict[str, str]


def choose(
    typed: str, recipe: str, data: Path, stage: int, options: Mapping[str, str], dry_run: bool
) -> ChosenCorpus:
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
        name, script = typed, "own"
    else:
        corpus = find_corpus(typed, recipe)
        check_options(corpus, recipe, options)
        name, script = corpus.name, corpus.script

    before = prepared_options(data / name)
    kept = before if resumed else {}
    settled = {option: value or kept.get(option, "") for option, value in options.items()}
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
    elif reason and (resumed or (stage and not before)):
        _say(f"{name} {reason}, so this starts from stage 0.")
        stage = 0
    elif not (reason or dry_run) and stage == 0 and is_as_prepared(data / name):
        _say(f"{name} is prepared, and nothing has changed; --stage 1 prepares it again.")
        stage = 2
    return ChosenCorpus(name, script, stage, settled)


def _reason_to_prepare(
    corpus_dir: Path, recipe: str, before: Mapping[str, str], options: Mapping[str, str]
) -> str:
    if not (corpus_dir / "corpus.json").exists():
        return "is not prepared yet"
    if not before:
        return ""
    if migrations.recipe_of_corpus(before) not in (None, recipe):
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
