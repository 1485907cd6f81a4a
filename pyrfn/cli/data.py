"""`pyrfn data`: the commands behind `utils/*_data_dir.sh`, with Kaldi's arguments."""

from pathlib import Path
from typing import Annotated

import typer

from pyrfn.data import datadir_tools as tools
from pyrfn.data.datadir import TABLE_NAME
from pyrfn.errors import UserError
from pyrfn.files import numbered_lines

app = typer.Typer(help="Validate, fix, subset, combine and split data directories.")

# Kaldi's scripts pass these; here every table is optional and is carried along anyway.
NoFeats = Annotated[bool, typer.Option("--no-feats", hidden=True)]
NoText = Annotated[bool, typer.Option("--no-text", hidden=True)]
ExtraFiles = Annotated[str, typer.Option("--extra-files", "--utt-extra-files", hidden=True)]


@app.command()
def validate(
    data_dir: Path,
    no_wav: Annotated[bool, typer.Option("--no-wav", help="Allow a missing wav.scp.")] = False,
    no_spk_sort: Annotated[
        bool, typer.Option("--no-spk-sort", help="Allow speakers out of order.")
    ] = False,
    no_feats: NoFeats = False,
    no_text: NoText = False,
) -> None:
    """Check a data directory against Kaldi's rules, changing nothing."""
    count = tools.validate(data_dir, need_wav=not no_wav, speaker_order=not no_spk_sort)
    print(f"{data_dir}: valid, {count} utterances")


@app.command()
def fix(data_dir: Path, extra_files: ExtraFiles = "") -> None:
    """Sort, drop repeats and keep the utterances that every table has."""
    _check_extra_files(extra_files)
    kept, listed = tools.fix(data_dir)
    print(f"{data_dir}: kept {kept} of {listed} utterances; the old files are in .backup")


@app.command()
def subset(
    arguments: Annotated[list[str], typer.Argument(metavar="SOURCE [N] DESTINATION")],
    first: Annotated[bool, typer.Option("--first", help="The first N.")] = False,
    last: Annotated[bool, typer.Option("--last", help="The last N.")] = False,
    shortest: Annotated[bool, typer.Option("--shortest", help="The N shortest.")] = False,
    per_spk: Annotated[bool, typer.Option("--per-spk", help="N of each speaker.")] = False,
    speakers: Annotated[
        bool, typer.Option("--speakers", help="Whole speakers, until there are N utterances.")
    ] = False,
    utt_list: Annotated[Path | None, typer.Option(help="These utterances; omit N.")] = None,
    spk_list: Annotated[Path | None, typer.Option(help="These speakers; omit N.")] = None,
) -> None:
    """Copy N utterances, by default drawn at random with a fixed seed."""
    flags: dict[tools.Selection, bool] = {
        "first": first, "last": last, "shortest": shortest, "per-spk": per_spk, "speakers": speakers
    }  # fmt: skip
    chosen = [name for name, given in flags.items() if given]
    lists = [path for path in (utt_list, spk_list) if path]
    source, destination = Path(arguments[0]), Path(arguments[-1])
    if len(chosen) + len(lists) > 1:
        raise UserError("give at most one way of choosing the subset")
    if lists and len(arguments) == 2:
        wanted = {line.split()[0] for _, line in numbered_lines(lists[0])}
        kept = tools.subset_by_list(source, wanted, destination, speakers=bool(spk_list))
        print(f"{destination}: {kept} utterances, from a list of {len(wanted)} ids")
    elif not lists and len(arguments) == 3 and arguments[1].isdecimal():
        kept = tools.subset(source, int(arguments[1]), destination, *chosen)
        print(f"{destination}: {kept} utterances")
    else:
        raise UserError("usage: SOURCE N DESTINATION, or --utt-list FILE SOURCE DESTINATION")


@app.command()
def combine(destination: Path, sources: list[Path], extra_files: ExtraFiles = "") -> None:
    """Merge data directories. The destination comes first."""
    _check_extra_files(extra_files)
    dropped = tools.combine(destination, sources)
    note = f"; left out {', '.join(dropped)}, which some source lacks" if dropped else ""
    print(f"{destination}: combined {len(sources)} directories{note}")


@app.command()
def split(
    data_dir: Path,
    count: int,
    per_utt: Annotated[bool, typer.Option("--per-utt", help="Let speakers be divided.")] = False,
) -> None:
    """Write DATA_DIR/splitN/1 to N, keeping speakers whole."""
    print(f"{tools.split(data_dir, count, per_utterance=per_utt)}: {count} parts")


def _check_extra_files(names: str) -> None:
    for name in names.split():
        if not TABLE_NAME.fullmatch(name):
            raise UserError(f"'{name}' would not be carried along; rename it to utt2{name}")
