"""`pyrfn corpus`: stages 0 and 1, for any corpus of the registry."""

from pathlib import Path
from typing import Annotated

import typer

from pyrfn.errors import UserError

app = typer.Typer(help="Get a corpus, and write its data directories.")

OPEN_OPTIONS = {"ignore_unknown_options": True}  # each corpus declares its own
Name = Annotated[str, typer.Argument(help="From `pyrfn corpus list`, or package.module:Name.")]
Task = Annotated[str, typer.Option(help="The recipe: asc, kws, sv or rnorm.")]
Words = Annotated[list[str], typer.Argument(metavar="NAME SOURCE DATA [--OPTION VALUE]...")]


@app.command("list")
def list_corpora(task: Task = "") -> None:
    """Each corpus, with the recipes that it serves and the options that it takes."""
    from pyrfn.corpora.registry import corpora_of
    from pyrfn.steps.corpus.preparation import flag

    for one in corpora_of(task):
        print(f"{one.name:20}{' '.join(one.recipes):12}{' '.join(map(flag, one.options))}".rstrip())


@app.command()
def get(
    name: Name,
    folder: Path,
    task: Task = "",
    mirror: Annotated[
        str, typer.Option(envvar="PYRFN_MIRROR", help="A URL that has the archives.")
    ] = "",
) -> None:
    """Download or make a corpus."""
    from pyrfn.corpora.registry import find_corpus

    corpus = find_corpus(name, task)
    if corpus.notice:
        print(corpus.notice, flush=True)
    corpus.get(folder, mirror)


@app.command(context_settings=OPEN_OPTIONS)
def prepare(words: Words, task: Task = "") -> None:
    """Write a corpus's data directories into DATA, such as data/esc10.

    The NAME `sounds` lists a folder of noises or room responses as the one data directory DATA.
    """
    from pyrfn.corpora.base import Request
    from pyrfn.corpora.registry import find_corpus
    from pyrfn.data.datadir_tools import make_way
    from pyrfn.steps.corpus import preparation, sounds

    (name, source, data), options = parse_words(words, "NAME SOURCE DATA")
    if name == "sounds":
        make_way(Path(data))
        sounds.prepare(Path(source), Path(data))
        return
    corpus = find_corpus(name, task)
    request = Request(task or corpus.recipes[0], options)
    preparation.prepare(corpus, Path(source), Path(data), request)


def parse_words(words: list[str], usage: str) -> tuple[list[str], dict[str, str]]:
    arguments, options, rest = [], {}, iter(words)
    for word in rest:
        if not word.startswith("--"):
            arguments.append(word)
            continue
        name, equals, joined = word[2:].partition("=")
        if (value := joined if equals else next(rest, None)) is None:
            raise UserError(f"--{name} needs a value")
        options[name.replace("-", "_")] = value
    if len(arguments) != len(usage.split()):
        raise UserError(f"expected {usage}; see --help")
    return arguments, options
