"""`pyrfn enrol`, `pyrfn unenrol` and `pyrfn identify`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from pyrfn.cli.answers import Recordings, all_recordings, print_cells, refuse_faults
from pyrfn.cli.evaluate import AsJson, Device, TrustCode
from pyrfn.cli.speakers import SpeakerModel

GalleryFile = Annotated[Path, typer.Argument(help="Such as office.gallery.")]


def enrol(
    run_dir: SpeakerModel,
    speakers: Annotated[Path, typer.Argument(help="A data directory, or <speaker>/<file>.")],
    gallery: GalleryFile,
    replace: Annotated[
        bool, typer.Option("--replace", help="Forget these speakers' earlier clips.")
    ] = False,
    device: Device = "cpu",
    trust_code: TrustCode = False,
) -> None:
    """Add speakers to a gallery, which is created if need be."""
    from pyrfn.use.gallery import Gallery

    known = Gallery(run_dir, gallery, device=device, trust_code=trust_code)
    known.enrol(speakers, replace=replace)
    print(f"{gallery}: {known.enrolled.description()}")


def unenrol(gallery: GalleryFile, speakers: Annotated[list[str], typer.Argument()]) -> None:
    """Remove speakers from a gallery."""
    from pyrfn.scoring.gallery import remove_speakers

    print(f"{gallery}: {remove_speakers(gallery, speakers).description()}")


def identify(
    run_dir: SpeakerModel,
    gallery: GalleryFile,
    audio: Recordings,
    threshold: Annotated[
        float | None, typer.Option(help="Below this, nobody is known; -1 always names someone.")
    ] = None,
    false_accepts: Annotated[
        float | None, typer.Option(help="The percentage of strangers that may pass. [default: 5]")
    ] = None,
    as_json: AsJson = False,
    device: Device = "cpu",
    trust_code: TrustCode = False,
) -> None:
    """Say who speaks in each recording. Each line has the name, the speaker and the score."""
    from tqdm import tqdm

    from pyrfn.use.gallery import Gallery

    utterances, faults = all_recordings(audio), list[str]()
    known = Gallery(run_dir, gallery, device=device, trust_code=trust_code)
    answers = known.identify_all(utterances, threshold, faults, false_accepts=false_accepts)
    found = dict(tqdm(answers, "identifying", len(utterances), delay=5, mininterval=2))
    utterances = [one for one in utterances if one.id in found]
    if as_json and utterances:
        records = [{"name": one.id, **found[one.id]._asdict()} for one in utterances]
        for record in (one for one in records if one["score"] is None):
            record["cannot_tell"] = found[record["name"]].cannot_tell
        print(json.dumps(records, indent=2, ensure_ascii=False))
    else:
        for one in utterances:
            speaker, score = found[one.id]
            if reason := found[one.id].cannot_tell:
                print_cells(one.id, "cannot tell", reason)
            else:
                print_cells(one.id, speaker or "nobody known", f"{score:.3f}")
    refuse_faults(faults)
