"""Stage 1 of any corpus: its own `prepare`, and what is done for all before and after."""

from collections.abc import Mapping
from pathlib import Path

from pyrfn.corpora import sounds
from pyrfn.corpora.base import Corpus, Request
from pyrfn.corpora.common import CorpusInfo
from pyrfn.corpora.registry import CORPORA, corpora_of
from pyrfn.errors import UserError
from pyrfn.files import read_text, write_file

SOUNDS = {"noise_dir": "noise", "reverb_dir": "reverb"}  # options that every corpus takes


def prepare(corpus: Corpus, source: Path, data: Path, request: Request) -> None:
    check_options(corpus, request.recipe, request.options)
    corpus.prepare(source, data, request)
    for option, name in SOUNDS.items():
        if folder := request.path(option):
            sounds.prepare(folder, data / name)
    if not (data / "corpus.json").exists():
        CorpusInfo(corpus.name).write(data)
    _remember(corpus, data, request)


def check_options(corpus: Corpus, recipe: str, options: Mapping[str, str]) -> None:
    """Refuse an option that this corpus would pass over."""
    for option, value in options.items():
        if value and option not in ("corpus_dir", *SOUNDS, *corpus.options):
            takers = dict.fromkeys(one.name for one in corpora_of(recipe) if option in one.options)
            advice = f"it is for {' and '.join(takers)}" if takers else "leave it out"
            if option == "unseen_domains":
                advice += "; here, set data.held_out_domains"
            raise UserError(f"--corpus {corpus.name} takes no {flag(option)}; {advice}")


def prepared_options(data: Path) -> dict[str, str]:
    """What `data/<corpus>/options/` says it was prepared with: a file for each option."""
    files = (data / "options").glob("[!.]*")
    return {file.name: read_text(file).removesuffix("\n") for file in files}


def flag(option: str) -> str:
    return "--" + option.replace("_", "-")


def _remember(corpus: Corpus, data: Path, request: Request) -> None:
    values = {"task": request.recipe, **request.options}
    if (kind := type(corpus)) not in CORPORA:
        values["class"] = f"{kind.__module__}:{kind.__name__}"
    for name in prepared_options(data).keys() - values.keys():
        (data / "options" / name).unlink()
    for name, value in values.items():
        write_file(data / "options" / name, f"{value}\n")
