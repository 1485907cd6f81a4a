"""`pyrfn verify`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from pyrfn.cli.answers import all_recordings, print_cells, refuse_faults
from pyrfn.cli.evaluate import AsJson, Device, TrustCode

if TYPE_CHECKING:
    from pyrfn.use.predictor import Decision

FORMAT_VERSION = 1

SpeakerModel = Annotated[
    Path, typer.Argument(help="A run, or a published model: resemblyzer or Wespeaker/<name>.")
]


def verify(
    run_dir: SpeakerModel,
    enrolment: Annotated[
        Path, typer.Argument(help="A recording of the speaker, or a folder of them.")
    ],
    test: Annotated[Path, typer.Argument(help="The recording in question, or a folder of them.")],
    threshold: Annotated[float | None, typer.Option(help="In place of the run's own.")] = None,
    false_accepts: Annotated[
        float,
        typer.Option(help="The percentage of other speakers that the run's threshold passes."),
    ] = 1,
    as_json: AsJson = False,
    device: Device = "cpu",
    trust_code: TrustCode = False,
) -> None:
    """Say whether two recordings are of one speaker."""
    import numpy as np
    from tqdm import tqdm

    from pyrfn.data.audio import read_intact
    from pyrfn.use.predictor import Predictor, Voice

    enrolled, tests, faults = all_recordings([enrolment]), all_recordings([test]), list[str]()
    predictor = Predictor(run_dir, device=device, trust_code=trust_code)

    def voices(utterances: list, faults: list[str] | None) -> dict[str, Voice]:
        clips = ((one.id, audio) for one, audio in read_intact(utterances, faults))
        shown = tqdm(clips, "verifying", len(utterances), delay=5, mininterval=2)
        return dict(predictor.voices(shown, any_band=threshold is not None))

    own = list(voices(enrolled, None).values())
    usable = [one for one in own if not isinstance(one, str)]
    voice, found = np.mean(usable, axis=0) if usable else own[0], voices(tests, faults)
    decisions = {
        one.id: predictor.compare(voice, found[one.id], threshold, false_accepts)
        for one in tests
        if one.id in found
    }
    if decisions and (test.is_dir() or test.suffix == ".scp"):
        _print_several(decisions, as_json)
    elif decisions:
        _print_one(decisions[tests[0].id], predictor.model.config.scoring.description(), as_json)
    refuse_faults(faults)


def _print_one(found: "Decision", scoring: str, as_json: bool) -> None:
    if as_json:
        print(json.dumps({"format_version": FORMAT_VERSION, **found._asdict()}, indent=2))
        return
    if found.score is not None:
        print(f"Score: {found.score:.6g} ({scoring})")
    if found.cannot_tell:
        print(f"Decision: cannot tell, since {found.cannot_tell}")
        return
    print(f"Decision: {'the same speaker' if found.same_speaker else 'different speakers'}")
    print(f"Threshold: {found.threshold:.6g}, {found.threshold_source}")
    if found.probability is not None:
        share = min(max(found.probability, 0.001), 0.999)  # no calibration shows more than that
        print(f"Probability of one speaker: {share:.1%}, from even odds")


def _print_several(decisions: dict[str, "Decision"], as_json: bool) -> None:
    if as_json:
        records = [
            {"format_version": FORMAT_VERSION, "name": name, **one._asdict()}
            for name, one in decisions.items()
        ]
        print(json.dumps(records, indent=2, ensure_ascii=False))
        return
    for name, one in decisions.items():
        if one.cannot_tell:
            print_cells(name, "cannot tell", one.cannot_tell)
        else:
            print_cells(name, "same" if one.same_speaker else "different", f"{one.score:.6g}")
