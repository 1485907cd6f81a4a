"""`pyrfn corpus`: the commands behind `local/*.sh`."""

from pathlib import Path
from typing import Annotated

import typer

from pyrfn.errors import UserError, suggest

app = typer.Typer(help="Get a corpus, and write its data directories.")
get = typer.Typer(help="Download or make a corpus.")
prepare = typer.Typer(help="Write a corpus's data directories into DATA, such as data/esc10.")
app.add_typer(get, name="get")
app.add_typer(prepare, name="prepare")

Mirror = Annotated[str, typer.Option(envvar="PYRFN_MIRROR", help="A URL that has the archives.")]
IrDir = Annotated[Path | None, typer.Option(help="A folder of microphone impulse responses.")]
Background = Annotated[Path | None, typer.Option(help="Other speakers, to train on.")]
Keywords = Annotated[str, typer.Option(help='Such as "yes no"; by default the usual ten.')]


@get.command("demo-scenes")
def get_demo_scenes(folder: Path) -> None:
    """Synthetic scenes in TAU's layout."""
    from pyrfn.corpora import demo_scenes

    demo_scenes.make(folder)


@get.command("demo-words")
def get_demo_words(folder: Path) -> None:
    """Synthetic words in Speech Commands' layout."""
    from pyrfn.corpora import demo_words

    demo_words.make(folder)


@get.command("demo-speakers")
def get_demo_speakers(folder: Path) -> None:
    """Synthetic speakers in CN-Celeb's layout."""
    from pyrfn.corpora import demo_speakers

    demo_speakers.make(folder)


@get.command("demo-probes")
def get_demo_probes(folder: Path) -> None:
    """Synthetic speakers in Speech Commands' layout."""
    from pyrfn.corpora import probes

    probes.make_demo(folder)


@get.command("cnceleb")
def get_cnceleb(folder: Path, mirror: Mirror = "") -> None:
    """CN-Celeb 1."""
    from pyrfn.corpora import cnceleb

    print(cnceleb.NOTICE, flush=True)
    cnceleb.download(folder, mirror or cnceleb.URL)


@get.command("command-probes")
@get.command("command-speakers")
@get.command("speech-commands")
def get_speech_commands(folder: Path, mirror: Mirror = "") -> None:
    """Speech Commands v0.01."""
    _get_release("0.01", folder, mirror)


@get.command("speech-commands-v2")
def get_speech_commands_v2(folder: Path, mirror: Mirror = "") -> None:
    """Speech Commands v0.02."""
    _get_release("0.02", folder, mirror)


@get.command("esc10")
def get_esc10(folder: Path, mirror: Mirror = "") -> None:
    """ESC-50, of which ESC-10 is a part."""
    from pyrfn.corpora import esc10

    print(esc10.NOTICE, flush=True)
    esc10.download(folder, mirror or esc10.URL)


@get.command("tau2020")
def get_tau2020(folder: Path, mirror: Mirror = "") -> None:
    """TAU Urban Acoustic Scenes 2020 Mobile."""
    from pyrfn.corpora import tau2020

    print(tau2020.NOTICE, flush=True)
    tau2020.download(folder, mirror or tau2020.URL)


@prepare.command("demo-scenes")
def prepare_demo_scenes(source: Path, data: Path, ir_dir: IrDir = None) -> None:
    """Synthetic scenes in TAU's layout."""
    from pyrfn.corpora import demo_scenes

    demo_scenes.prepare(source, data, ir_dir)


@prepare.command("demo-words")
def prepare_demo_words(
    source: Path, data: Path, keywords: Keywords = "", ir_dir: IrDir = None
) -> None:
    """Synthetic words in Speech Commands' layout."""
    from pyrfn.corpora import demo_words

    demo_words.prepare(source, data, _keywords(keywords), ir_dir)


@prepare.command("speech-commands-v2")
@prepare.command("speech-commands")
def prepare_speech_commands(
    source: Path, data: Path, keywords: Keywords = "", ir_dir: IrDir = None
) -> None:
    """Speech Commands, either release."""
    from pyrfn.corpora import speech_commands

    speech_commands.prepare(source, data, _keywords(keywords), ir_dir)


@prepare.command("esc10")
def prepare_esc10(
    source: Path,
    data: Path,
    ir_dir: IrDir = None,
    mild: Annotated[bool, typer.Option("--mild", help="Any eight devices, at one level.")] = False,
) -> None:
    """ESC-10 through simulated devices."""
    from pyrfn.corpora import esc10

    esc10.prepare(source, data, ir_dir, mild=mild)


@prepare.command("tau2020")
def prepare_tau2020(source: Path, data: Path, ir_dir: IrDir = None) -> None:
    """TAU Urban Acoustic Scenes 2020 Mobile."""
    from pyrfn.corpora import tau2020

    tau2020.prepare(source, data, ir_dir)


@prepare.command("demo-speakers")
def prepare_demo_speakers(source: Path, data: Path, ir_dir: IrDir = None) -> None:
    """Synthetic speakers in CN-Celeb's layout."""
    from pyrfn.corpora import demo_speakers

    demo_speakers.prepare(source, data, ir_dir)


@prepare.command("cnceleb")
def prepare_cnceleb(source: Path, data: Path, ir_dir: IrDir = None) -> None:
    """CN-Celeb 1, either release."""
    from pyrfn.corpora import cnceleb

    cnceleb.prepare(source, data, ir_dir)


@prepare.command("command-speakers")
def prepare_command_speakers(
    source: Path, data: Path, background_dir: Background = None, ir_dir: IrDir = None
) -> None:
    """Speech Commands as a verification task."""
    from pyrfn.corpora import command_speakers

    command_speakers.prepare(source, data, background_dir, ir_dir)


@prepare.command("demo-probes")
def prepare_demo_probes(source: Path, data: Path) -> None:
    """Synthetic speakers, for R-Norm."""
    from pyrfn.corpora import probes

    probes.prepare_demo(source, data)


@prepare.command("command-probes")
def prepare_command_probes(source: Path, data: Path, background_dir: Background = None) -> None:
    """Speech Commands, for R-Norm."""
    from pyrfn.corpora import probes

    probes.prepare_commands(source, data, background_dir)


@prepare.command("kaldi-probes")
def prepare_kaldi_probes(source: Path, data: Path, background_dir: Background = None) -> None:
    """Your own data directories, for R-Norm."""
    from pyrfn.corpora import probes

    probes.prepare_kaldi(source, data, background_dir)


@prepare.command("kaldi")
@prepare.command("folder")
def prepare_own(
    context: typer.Context,
    source: Path,
    data: Path,
    task: Annotated[str, typer.Option(help="asc, kws or sv.")] = "asc",
    unseen_domains: Annotated[str, typer.Option(help="Never train on these.")] = "",
    ir_dir: IrDir = None,
) -> None:
    """Your own recordings."""
    from pyrfn.corpora import own

    if task not in own.CROP_SECONDS:
        raise UserError(f"unknown --task '{task}'; {suggest(task, own.CROP_SECONDS)}")
    own.prepare(source, data, task, unseen_domains, ir_dir, kaldi=context.info_name == "kaldi")


@prepare.command("sounds")
def prepare_sounds(source: Path, data: Path) -> None:
    """Noises or room impulse responses; here DATA is one data directory."""
    from pyrfn.corpora import sounds

    sounds.prepare(source, data)


def _get_release(release: str, folder: Path, mirror: str) -> None:
    from pyrfn.corpora import speech_commands

    print(speech_commands.NOTICES[release], flush=True)
    speech_commands.download(folder, release, mirror or speech_commands.URL)


def _keywords(typed: str) -> list[str]:
    from pyrfn.corpora.speech_commands import KEYWORDS

    return list(dict.fromkeys(typed.replace(",", " ").split() or KEYWORDS))
