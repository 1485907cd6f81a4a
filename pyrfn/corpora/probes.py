"""The corpora of `egs/rnorm`, as the data directories `background`, `enrol`, `dev` and `test`.

A client is a speaker of `enrol`. A probe of any other speaker belongs to the open set.
"""

from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from pyrfn.corpora.base import MB, Corpus, Request, SetSize, Size
from pyrfn.corpora.command_speakers import add_unused, by_speaker, candidates_and_others
from pyrfn.corpora.common import Clip, CorpusInfo, write_clips
from pyrfn.corpora.demo_speakers import GENRES, draw_voice, utterance
from pyrfn.corpora.demo_words import RATE
from pyrfn.corpora.speech_commands import BYTES, NOTICES, download, sha1
from pyrfn.data.audio import Audio, write_audio
from pyrfn.data.datadir import DataDir, Tables, restrict, utterances_by_speaker, write_data_dir
from pyrfn.errors import UserError
from pyrfn.files import digest
from pyrfn.ingest.left_out import LeftOut
from pyrfn.ingest.spelling import check_is_value, check_spellings

SESSIONS = "utt2session"
ENROLMENT_CLIPS, DEVELOPMENT_CLIPS, MIN_TEST_CLIPS, MAX_TEST_CLIPS = 2, 5, 2, 10
MAX_CLIENTS = 250
DEMO_WORDS = ("interview", "speech", "drama", "vlog", "entertainment", "singing")


class DemoProbes(Corpus):
    """Synthetic speakers in Speech Commands' layout, where each word has a channel of its own."""

    name = "demo"
    key = "demo-probes"
    recipes = ("rnorm",)
    published = True
    options = ()
    size = Size(
        0,
        32 * MB,
        {
            "background": SetSize(180, 225),
            "enrol": SetSize(32, 40),
            "dev": SetSize(96, 120),
            "test": SetSize(96, 120),
        },
        training_speakers=30,
    )

    def get(self, folder: Path, mirror: str) -> None:
        chance = np.random.default_rng(0)
        groups = [("background", 30, 6), ("speakers", 16, 12), ("speakers", 8, 4)]
        for group, (part, speakers, clips) in enumerate(groups):
            for speaker in range(speakers):
                voice = draw_voice(chance)
                for clip in range(clips):
                    take, word = divmod(clip, len(DEMO_WORDS))
                    audio = Audio(utterance(voice, GENRES[DEMO_WORDS[word]], chance), RATE)
                    name = f"{DEMO_WORDS[word]}/{group}{speaker:07x}_nohash_{take}.wav"
                    write_audio(folder / part / name, audio)

    def prepare(self, source: Path, data: Path, request: Request) -> None:
        _prepare_commands(source / "speakers", data, source / "background", "synthetic speakers")


class CommandProbes(Corpus):
    name = "speech_commands"
    key = "command-probes"
    recipes = ("rnorm",)
    published = True
    options = ("background_dir",)
    notice = NOTICES["0.01"]
    size = Size(
        *BYTES["0.01"],
        {
            "background": SetSize(57_886, 57_886),
            "enrol": SetSize(356, 356),
            "dev": SetSize(909, 909),
            "test": SetSize(1_785, 1_785),
        },
        training_speakers=1692,
    )

    def get(self, folder: Path, mirror: str) -> None:
        download(folder, mirror)

    def prepare(self, source: Path, data: Path, request: Request) -> None:
        _prepare_commands(source, data, request.path("background_dir"))


class KaldiProbes(Corpus):
    """From the user's `background`, `enrol`, and either `dev` and `test` or else `probes`."""

    name = "kaldi"
    key = "kaldi-probes"
    recipes = ("rnorm",)
    options = ("background_dir",)

    def prepare(self, source: Path, data: Path, request: Request) -> None:
        folders = {
            "background": request.path("background_dir") or source / "background",
            "enrol": source / "enrol",
        }
        probes = ["probes"] if (source / "probes").is_dir() else ["dev", "test"]
        if probes == ["probes"] and ((source / "dev").exists() or (source / "test").exists()):
            raise UserError(f"{source}: holds probes/ beside dev/ or test/; keep one or the other")
        folders |= {name: source / name for name in probes}
        sets, left_out, names = {}, LeftOut(), defaultdict(list)
        inner = (file.parent for file in source.glob("*/wav.scp"))
        left_out.add(
            "data directories with no role", (f for f in inner if f not in folders.values())
        )
        for name, folder in folders.items():
            if folder.resolve().is_relative_to(data.resolve()):
                raise UserError(f"{folder}: lies where the recipe writes; give another --work-dir")
            if not (folder / "wav.scp").exists() or not (folder / "utt2spk").exists():
                raise UserError(
                    f"{folder}: needs wav.scp and utt2spk; --corpus-dir must hold the data "
                    "directories background, enrol, and either dev and test or else probes"
                )
            given = DataDir(folder)
            _ = (
                given.utterances
            )  # refuses lists that do not match, while their lines are the user's
            if SESSIONS in given.names:
                given.column(SESSIONS)
            kept = ("wav.scp", "segments", "utt2spk", "utt2domain", SESSIONS)
            sets[name] = {key: dict(given.table(key)) for key in kept if key in given.names}
            unread = (file for file in folder.glob("[!.]*") if file.name not in (*kept, "spk2utt"))
            left_out.add("files that are not read", (file for file in unread if file.is_file()))
            for noun, table in [
                ("speaker", "utt2spk"),
                ("domain", "utt2domain"),
                ("session", SESSIONS),
            ]:
                for key, value in sets[name].get(table, {}).items():
                    check_is_value(noun, value, place := given.table(table).place(key))
                    names[noun].append((value, place))
        for noun, named in names.items():
            check_spellings(noun, named)
        if whole := sets.pop("probes", None):
            development = _development_half(whole, set(sets["enrol"]["utt2spk"].values()))
            sets["dev"] = restrict(whole, development)
            sets["test"] = restrict(whole, whole["utt2spk"].keys() - development)
        for tables in sets.values():
            if not tables["utt2spk"]:
                raise UserError(f"{source / 'probes'}: too few sessions to split; give more probes")
        for name, tables in sets.items():
            write_data_dir(data / name, tables)
            speakers = len(set(tables["utt2spk"].values()))
            print(f"{data / name}: {len(tables['utt2spk']):,} utterances of {speakers:,} speakers")
        left_out.write(data)
        CorpusInfo(f"the data directories of {source.resolve().name}").write(data)


def _prepare_commands(
    source: Path, corpus_dir: Path, background: Path | None = None, name: str = "Speech Commands"
) -> None:
    """Speakers with too few clips to be clients are the open set, half in `dev`, half in `test`."""
    left_out = LeftOut()
    candidates, others = candidates_and_others(source.resolve(), background, left_out)
    speakers = defaultdict(list)
    for clip in sorted(map(by_speaker, candidates), key=lambda clip: sha1(clip.id)):
        speakers[clip.label].append(clip)
    first_test = ENROLMENT_CLIPS + DEVELOPMENT_CLIPS
    least, names = first_test + MIN_TEST_CLIPS, sorted(speakers, key=sha1)
    clients = [one for one in names if len(speakers[one]) >= least][:MAX_CLIENTS]
    if len(clients) < 3:
        raise UserError(f"{source}: R-Norm needs three test speakers with {least} clips each")
    strangers = [one for one in names if one not in clients][:MAX_CLIENTS]

    def clips(chosen: list[str], start: int, stop: int) -> list[Clip]:
        return [clip for one in chosen for clip in speakers[one][start:stop]]

    sets = {
        "background": [by_speaker(clip) for clip in others if clip.speaker not in speakers],
        "enrol": clips(clients, 0, ENROLMENT_CLIPS),
        "dev": clips(clients, ENROLMENT_CLIPS, first_test),
        "test": clips(clients, first_test, first_test + MAX_TEST_CLIPS),
    }
    if not sets["background"]:
        raise UserError(f"{source}: has no other speakers; give --background-dir a folder of them")
    sets["dev"] += clips(strangers[::2], 0, DEVELOPMENT_CLIPS)
    sets["test"] += clips(strangers[1::2], 0, MAX_TEST_CLIPS)
    for key, members in sets.items():
        write_clips(corpus_dir / key, members, labels="speakers")
    add_unused(left_out, [*candidates, *others], (c for own in sets.values() for c in own))
    left_out.write(corpus_dir)
    CorpusInfo(name).write(corpus_dir)


def _development_half(probes: Tables, clients: set[str]) -> set[str]:
    """Every other session of each client, and every other speaker of the rest."""
    recordings = {key: line.split()[0] for key, line in probes.get("segments", {}).items()}
    sessions: Mapping[str, str] = (
        probes.get(SESSIONS) or recordings or {k: k for k in probes["utt2spk"]}
    )
    in_development: dict[str, bool] = {}
    strangers = 0
    for speaker, own in utterances_by_speaker(probes["utt2spk"]).items():
        strangers += speaker not in clients
        for turn, session in enumerate(sorted({sessions[key] for key in own}, key=digest)):
            in_development.setdefault(session, (turn if speaker in clients else strangers) % 2 == 0)
    return {key for key in probes["utt2spk"] if in_development[sessions[key]]}
