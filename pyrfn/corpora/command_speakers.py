"""Speech Commands as a small verification task, whose domain is the word.

Every enrolled speaker is tried against every test clip. No verified speaker is in `train`.
"""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from pyrfn.corpora.base import Corpus, Request, SetSize, Size
from pyrfn.corpora.common import Clip, CorpusInfo, write_clips
from pyrfn.corpora.devices import response_files, write_spare_responses
from pyrfn.corpora.enrolment import write_test
from pyrfn.corpora.speech_commands import (
    BYTES,
    NOTICES,
    assign_splits,
    download,
    find_clips,
    sha1,
)
from pyrfn.data.decoding import check_files
from pyrfn.errors import UserError
from pyrfn.ingest.left_out import LeftOut

ENROLMENT_CLIPS = 3
MIN_TEST_CLIPS, MAX_TEST_CLIPS = 2, 50
MAX_SPEAKERS = 250  # with 50 clips each, about as many trials as CN-Celeb has


class CommandSpeakers(Corpus):
    name = "speech_commands"
    key = "command-speakers"
    recipes = ("sv",)
    published = True
    options = ("background_dir", "ir_dir")
    notice = NOTICES["0.01"]
    size = Size(
        *BYTES["0.01"],
        {"train": SetSize(57_886, 57_886), "test": SetSize(5_883, 6_243)},
        training_speakers=1692,
        trials=929_340,
    )

    def get(self, folder: Path, mirror: str) -> None:
        download(folder, mirror)

    def prepare(self, source: Path, data: Path, request: Request) -> None:
        source, background, left_out = source.resolve(), request.path("background_dir"), LeftOut()
        candidates, others = candidates_and_others(source, background, left_out)
        verified = _verified_speakers([*map(by_speaker, candidates)], source)
        training = [by_speaker(clip) for clip in others if clip.speaker not in verified]
        if not training:
            raise UserError(
                f"{background or source}: has no speakers to train on besides the verified ones; "
                "give --background-dir a folder of other speakers"
            )
        tested = [clip for own in verified.values() for clip in own]
        add_unused(left_out, [*candidates, *others], [*tested, *training])
        responses = response_files(request.path("ir_dir"), data / "generated")

        try:
            enrolled = {name: own[:ENROLMENT_CLIPS] for name, own in verified.items()}
            probes = [clip for own in verified.values() for clip in own[ENROLMENT_CLIPS:]]
            trials = write_test(data, enrolled, probes)
        except UserError:  # joining the enrolments stops at the first damaged file
            check_files(clip.path for clip in [*tested, *training])
            raise
        write_clips(data / "train", training, labels="speakers")
        write_spare_responses(data, responses, used=[])
        left_out.write(data)
        speakers = len({clip.label for clip in training})
        sizes = f"{speakers:,} training and {len(verified)} verified speakers, {trials:,} trials"
        CorpusInfo(f"Speech Commands, {sizes}").write(data)


def candidates_and_others(
    source: Path, background: Path | None, left_out: LeftOut | None = None
) -> tuple[list[Clip], list[Clip]]:
    """Clips to verify and to train on. Without a `background`, the test split and the rest."""
    clips = find_clips(source, [], left_out)
    if background:
        return list(clips.values()), list(find_clips(background.resolve(), [], left_out).values())
    splits = assign_splits(source, clips)
    tested = {name for name in clips if splits.get(name) == "test"}
    return [clips[name] for name in tested], [clips[name] for name in clips.keys() - tested]


def add_unused(left_out: LeftOut, clips: Iterable[Clip], used: Iterable[Clip]) -> None:
    spare = {clip.path for clip in clips} - {clip.path for clip in used}
    reason = "clips of speakers with too few, past a speaker's share, or of a tested speaker"
    left_out.add(reason, (Path(*path.parts[-2:]) for path in spare))


def by_speaker(clip: Clip) -> Clip:
    return clip._replace(label=clip.domain, domain="_".join(clip.path.parent.name.split()))


def _verified_speakers(clips: list[Clip], source: Path) -> dict[str, list[Clip]]:
    """Each one's clips, enrolment first. A hash of the names chooses, so no seed changes them."""
    speakers = defaultdict(list)
    for clip in sorted(clips, key=lambda clip: sha1(clip.id)):
        speakers[clip.label].append(clip)
    least = ENROLMENT_CLIPS + MIN_TEST_CLIPS
    names = [name for name in sorted(speakers, key=sha1) if len(speakers[name]) >= least]
    if len(names) < 2:
        raise UserError(f"{source}: verification needs two test speakers with {least} clips each")
    kept = ENROLMENT_CLIPS + MAX_TEST_CLIPS
    return {name: speakers[name][:kept] for name in sorted(names[:MAX_SPEAKERS])}
