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
from pyrfn.cli.evaluate import AllowHeard, AsJson, Device, Domain, TrustCode
from pyrfn.errors import UserError, warn
from pyrfn.outputs import check_output

if TYPE_CHECKING:
    from pyrfn.data.audio import Audio
    from pyrfn.data.datadir import Utterance
    from pyrfn.data.ledger import Leaks
    from pyrfn.listener import Event
    from pyrfn.scoring.spotting import Spotting, Threshold

FORMAT_VERSION = 1


def detect(
    run_dir: Annotated[Path, typer.Argument(help="A finished run, or its exported .onnx file.")],
    audio: Annotated[
        Path, typer.Argument(help="A file, folder or data directory, or - for raw PCM.")
    ],
    threshold: Annotated[
        float | None,
        typer.Option(help="The probability that an event must reach, in place of the stored ones."),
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
        float | None,
        typer.Option(
            min=0,
            help="Of each class [default: 0.5]. With --reference, fit one threshold to this total.",
        ),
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
    from pyrfn.data.heard import leaks_in_recordings
    from pyrfn.ingest.given import recordings_in
    from pyrfn.scoring.spotting import passes
    from pyrfn.use import spotting
    from pyrfn.use.detector import Detector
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
        run_dir, threshold=threshold, labels=only or (), domain=domain, device=device,
        false_alarms_per_hour=None if given else false_alarms_per_hour, trust_code=trust_code,
    )  # fmt: skip
    warn(detector.doubt and f"{run_dir} {detector.doubt}" if threshold is None else None)
    references = spotting.read_references(given, detector.labels) if given else []
    pcm = rate or detector.rate, kind or "s16", channels or 1
    limits = set(detector.thresholds.values())
    in_use: Threshold = limits.pop() if len(limits) == 1 else detector.thresholds

    leaks = leaks_in_recordings(detector.ledger, recordings if given and not is_live else [])
    if not allow_heard:
        leaks.refuse(audio)

    found, faults, printer = {}, [], _Printer(as_json)
    try:
        for at, recording in enumerate(recordings):
            kept = []
            try:
                with _until_stopped() if is_live else nullcontext():
                    for event in (detector.candidates if given else detector.events)(
                        _blocks(recording, pcm)
                    ):
                        kept += [event] if outputs or given else []
                        if not given:
                            printer.show(event, recording.id if is_several else None)
            except UserError as error:
                if given:  # a figure for only some of the recordings would mislead
                    raise
                faults.append(str(error))
            else:
                found[at] = kept, detector.seconds
        if given:
            measured = spotting.measure(detector.lowest, list(found.values()), references)
            in_use = _report(measured, in_use, false_alarms_per_hour, plot, as_json, leaks)
        writer.write(
            (outputs[at], (one for one in events if passes(one, in_use)))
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
            record = (
                ({"name": name} if name else {})
                | event._asdict()
                | {"score": round(event.score, 6)}
            )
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
    if plot and not reference:
        raise UserError("--plot needs --reference")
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
    threshold: Threshold,
    wanted: float | None,
    plot: Path | None,
    as_json: bool,
    leaks: Leaks,
) -> Threshold:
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
