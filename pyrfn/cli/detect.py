"""`pyrfn detect`."""

from __future__ import annotations

import json
import math
import signal
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, cast

import typer

from pyrfn.cli.answers import print_cells, refuse_faults
from pyrfn.cli.evaluate import AllowHeard, AsJson, Device, Domain, RunDir, TrustCode
from pyrfn.errors import UserError, warn
from pyrfn.outputs import check_output

if TYPE_CHECKING:
    from pyrfn.data.audio import Audio
    from pyrfn.data.datadir import Utterance
    from pyrfn.data.events import Event
    from pyrfn.data.ledger import Leaks
    from pyrfn.scoring.spotting import Spotting

FORMAT_VERSION = 1


def detect(
    run_dir: RunDir,
    audio: Annotated[
        Path, typer.Argument(help="A file, folder or data directory, or - for raw PCM.")
    ],
    threshold: Annotated[
        float | None, typer.Option(help="The probability that an event must reach. [default: 0.7]")
    ] = None,
    only: Annotated[
        list[str] | None, typer.Option(metavar="CLASS", help="Find this class alone; repeatable.")
    ] = None,
    rate: Annotated[
        int | None, typer.Option(min=1000, max=1_000_000, help="Of the PCM; by default, the run's.")
    ] = None,
    kind: Annotated[
        Literal["s16", "s32", "f32"] | None,
        typer.Option("--format", help="Of the PCM, little-endian. [default: s16]"),
    ] = None,
    channels: Annotated[
        int | None, typer.Option(min=1, max=64, help="Of the PCM. [default: 1]")
    ] = None,
    labels: Annotated[
        Path | None, typer.Option(help="Write Audacity labels to this file, or folder.")
    ] = None,
    reference: Annotated[
        Path | None,
        typer.Option(help="Measure against these Audacity labels, or a folder of them."),
    ] = None,
    false_alarms_per_hour: Annotated[
        float | None, typer.Option(min=0, help="With --reference, choose the threshold for this.")
    ] = None,
    plot: Annotated[
        Path | None, typer.Option(help="With --reference, draw the curve as PNG, PDF or SVG.")
    ] = None,
    allow_heard: AllowHeard = False,
    domain: Domain = None,
    as_json: AsJson = False,
    device: Device = "cpu",
    trust_code: TrustCode = False,
) -> None:
    """Find keywords or sounds in audio of any length. Each line has start, end, label and score."""
    from pyrfn.data.datadir import UNKNOWN
    from pyrfn.data.heard import leaks_in_recordings
    from pyrfn.ingest.given import recordings_in
    from pyrfn.use import spotting
    from pyrfn.use.detector import THRESHOLD, Detector
    from pyrfn.use.label_files import LabelWriter, label_files

    is_live, is_several = str(audio) == "-", audio.is_dir() or audio.suffix == ".scp"
    _check(
        is_live, bool(rate or kind or channels), threshold, reference, false_alarms_per_hour, plot
    )
    recordings: list[Any] = [None] if is_live else recordings_in(audio)
    outputs, given = (
        label_files(one, audio, recordings, is_several) for one in (labels, reference)
    )
    writer = LabelWriter(outputs, labels if is_several else None, [audio, *given])
    detector = Detector(
        run_dir, threshold=THRESHOLD if threshold is None else threshold, labels=only or (),
        domain=domain, device=device, trust_code=trust_code,
    )  # fmt: skip
    if not detector.model.config.augment.negatives.probability:
        lacks = "running speech" if UNKNOWN in detector.model.labels else "other sounds"
        warn(f"{run_dir} never trained on {lacks}, so expect false alarms; see --negatives-dir")
    references = spotting.read_references(given, detector.labels) if given else []
    pcm = rate or detector.model.frontend.config.sample_rate, kind or "s16", channels or 1
    threshold = detector.threshold

    leaks = leaks_in_recordings(detector.model.ledger, recordings if given and not is_live else [])
    if not allow_heard:
        leaks.refuse(audio)

    found, faults, printer = {}, [], _Printer(as_json)
    try:
        for at, recording in enumerate(recordings):
            kept = []
            try:
                with _until_stopped() if is_live else nullcontext():
                    for event in detector.candidates(_blocks(recording, pcm)):
                        kept += [event] if outputs or given else []
                        if event.score >= threshold and not given:
                            printer.show(event, recording.id if is_several else None)
            except UserError as error:
                if given:  # a figure for only some of the recordings would mislead
                    raise
                faults.append(str(error))
            else:
                found[at] = kept, detector.seconds
        if given:
            measured = spotting.measure(detector.lowest, list(found.values()), references)
            threshold = _report(measured, threshold, false_alarms_per_hour, plot, as_json, leaks)
        writer.write(
            (outputs[at], (one for one in events if one.score >= threshold))
            for at, (events, _) in found.items()
            if outputs
        )
    finally:
        printer.close(
            is_complete=bool(found) and len(found) + len(faults) == len(recordings) and not given
        )
    refuse_faults(faults)


@contextmanager
def _until_stopped() -> Iterator[None]:
    """A live stream ends with Ctrl-C, a signal or a closed output, and its events are then kept."""
    endings = [
        one for one in (signal.SIGTERM, signal.SIGHUP) if signal.getsignal(one) == signal.SIG_DFL
    ]
    for ending in endings:
        signal.signal(ending, signal.default_int_handler)
    try:
        with suppress(KeyboardInterrupt, BrokenPipeError):
            yield
    finally:
        for ending in endings:
            signal.signal(ending, signal.SIG_DFL)


class _Printer:
    """Prints each event at once. JSON is one list, with an event on each line."""

    def __init__(self, as_json: bool) -> None:
        self.as_json, self.count = as_json, 0

    def show(self, event: Event, name: str | None) -> None:
        if self.as_json:
            record = ({"name": name} if name else {}) | event._asdict()
            print(
                "," if self.count else "[",
                json.dumps(record, ensure_ascii=False),
                sep="",
                flush=True,
            )
        else:
            times = f"{event.start:.2f}", f"{event.end:.2f}"
            print_cells(*filter(None, [name]), *times, event.label, f"{event.score:.3f}")
        self.count += 1

    def close(self, is_complete: bool) -> None:
        if self.as_json and (self.count or is_complete):
            print("]" if self.count else "[]")
        elif is_complete and not self.count:
            print("No event was found.", file=sys.stderr)


def _check(
    is_live: bool,
    describes_pcm: bool,
    threshold: float | None,
    reference: Path | None,
    wanted: float | None,
    plot: Path | None,
) -> None:
    if describes_pcm and not is_live:
        raise UserError(
            "--rate is for raw samples on standard input, as are --format and --channels; a file "
            "states its own"
        )
    if is_live and sys.stdin.isatty():
        raise UserError("- reads raw samples from standard input; pipe them in")
    if not reference and (plot or wanted is not None):
        raise UserError("--plot and --false-alarms-per-hour need --reference")
    if wanted is not None and (threshold is not None or not math.isfinite(wanted)):
        raise UserError("--false-alarms-per-hour takes a number, and replaces --threshold")
    if plot:
        check_output(plot, reference)
        if plot.suffix.lower() not in (".png", ".pdf", ".svg"):
            raise UserError(f"--plot {plot}: the name must end in .png, .pdf or .svg")


def _blocks(recording: Utterance | None, pcm: tuple[int, str, int]) -> Iterator[Audio]:
    from tqdm import tqdm

    from pyrfn.data.audio import read_in_blocks
    from pyrfn.data.streams import read_pcm

    if recording is None:
        yield from read_pcm(cast(Any, sys.stdin.buffer), *pcm)
        return
    blocks: Iterable[Audio] = read_in_blocks(recording)
    shown = "{desc}: {n:.0f} minutes heard in {elapsed}"
    with tqdm(desc=recording.id, bar_format=shown, delay=5, mininterval=5, leave=False) as progress:
        for block in blocks:
            yield block
            progress.update(len(block.samples) / block.rate / 60)


def _report(
    measured: Spotting,
    threshold: float,
    wanted: float | None,
    plot: Path | None,
    as_json: bool,
    leaks: Leaks,
) -> float:
    """Returns the threshold in use."""
    from pyrfn.data.ledger import leak_note
    from pyrfn.report.spotting import spotting_plot, spotting_text
    from pyrfn.report.style import write_figure

    if wanted is not None:
        threshold = measured.threshold_for(wanted)
        if 0 < (expected := wanted * measured.hours) < 3:
            warn(
                f"at that rate this audio would hold {expected:.1f} false alarms, which is too few "
                f"to count on; give {3 / wanted * 60:,.0f} minutes or more for a steady threshold"
            )
    if as_json:
        sizes = {
            "format_version": FORMAT_VERSION,
            "events": measured.events,
            "hours": measured.hours,
            "leaks": leaks.record(),
        }
        print(json.dumps(sizes | measured.at(threshold) | {"curve": measured.curve()}))
    else:
        print(spotting_text(measured, threshold))
        if leaks.heard:
            print(leak_note({"leaks": leaks.record()}))
    if plot:
        write_figure(spotting_plot(measured, threshold), plot)
    return threshold
