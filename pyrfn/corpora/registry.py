"""The corpora that `--corpus` can name, and the file of default settings that each gets."""

import re
from pathlib import Path

from pyrfn.corpora import (
    cnceleb,
    command_speakers,
    demo_scenes,
    demo_speakers,
    demo_words,
    esc10,
    fsdd,
    librispeech,
    own,
    probes,
    ravdess,
    speech_commands,
    tau2020,
    tau2022,
)
from pyrfn.corpora.base import RECIPES, Corpus
from pyrfn.corpora.common import CorpusInfo
from pyrfn.errors import UserError, suggest
from pyrfn.plugins import is_import_path, load_class

CORPORA: list[type[Corpus]] = [
    demo_scenes.DemoScenes,
    demo_words.DemoWords,
    demo_speakers.DemoSpeakers,
    probes.DemoProbes,
    esc10.Esc10,
    esc10.Esc10Mild,
    tau2020.Tau2020,
    tau2022.Tau2022,
    speech_commands.SpeechCommands,
    speech_commands.SpeechCommandsV2,
    fsdd.Fsdd,
    fsdd.Digits,
    command_speakers.CommandSpeakers,
    probes.CommandProbes,
    cnceleb.CnCeleb,
    ravdess.Ravdess,
    librispeech.LibriSpeech,
    librispeech.LibriSpeechProbes,
    own.Folder,
    own.Kaldi,
    probes.KaldiProbes,
]


def corpora_of(recipe: str) -> list[type[Corpus]]:
    """Those that serve a recipe; all of them for an empty one."""
    if recipe and recipe not in RECIPES:
        raise UserError(f"unknown --task '{recipe}'; {suggest(recipe, RECIPES)}")
    return [one for one in CORPORA if not recipe or recipe in one.recipes]


def find_corpus(name: str, recipe: str = "") -> Corpus:
    """By its name, its key or `package.module:Name`. With no recipe, the first that fits."""
    choices = corpora_of(recipe)
    if is_import_path(name):
        return _own_class(name, recipe)
    if found := [one for one in choices if name in (one.name, one.key, *one.aliases)]:
        return found[0]()
    advice = suggest(name, dict.fromkeys(one.name for one in choices))
    raise UserError(f"unknown corpus '{name}'; {advice}")


def default_config(conf_dir: Path, corpus_dir: Path) -> Path:
    """`conf/<corpus>.yaml`, its `_small` form for a small copy, or else that of own data."""
    info = CorpusInfo.read(corpus_dir)
    small = [f"{corpus_dir.name}_small"] if info and info.small_copy else []
    paths = [conf_dir / f"{name}.yaml" for name in [*small, corpus_dir.name, "folder", "kaldi"]]
    if found := next(filter(Path.exists, paths), None):
        return found
    raise UserError(f"{paths[0]}: no such file; every corpus needs its default settings")


def _own_class(path: str, recipe: str) -> Corpus:
    found = load_class(path, Corpus)
    if recipe and recipe not in found.recipes:
        raise UserError(f"'{path}' is not for egs/{recipe}; add '{recipe}' to its recipes")
    taken = [one.name for one in CORPORA if one is not found]
    if found not in CORPORA and (found.name in taken or not re.fullmatch(r"\w+", found.name)):
        raise UserError(
            f"'{path}' cannot be called '{found.name}'; give the class a name of letters, digits "
            'and _ that no other corpus has, as in name = "my_corpus"'
        )
    return found()
