"""`pyrfn diagnose`, `pyrfn audit` and `pyrfn probe-images`."""

import textwrap
from pathlib import Path
from typing import Annotated

import typer

from pyrfn.cli.evaluate import Device, PathPattern
from pyrfn.errors import UserError
from pyrfn.files import write_record
from pyrfn.outputs import check_folder, is_record


def diagnose(
    data_dir: Annotated[
        Path, typer.Argument(help="A data directory with utt2domain, or <domain>/<label>/<file>.")
    ],
    out_dir: Annotated[Path, typer.Argument(help="Gets diagnosis.html and diagnosis.json.")],
    path_pattern: PathPattern = "",
) -> None:
    """Say whether the domains differ, where, and whether RFN is likely to help."""
    from pyrfn import api
    from pyrfn.report.diagnosis import conclusion

    found = api.diagnose(data_dir, out_dir, path_pattern=path_pattern)
    print(*(textwrap.fill(line, 100) for line in conclusion(found)), sep="\n")
    print(f"Report: {out_dir / 'diagnosis.html'}")


def audit(
    data_dir: Annotated[
        Path, typer.Argument(help="A data directory, a CSV file, or <label>/<file>.")
    ],
    out_dir: Annotated[Path, typer.Argument(help="Gets audit.html, labels.csv and audit.json.")],
    path_pattern: PathPattern = "",
) -> None:
    """List likely wrong labels, duplicates, silent and clipped files, and class imbalance."""
    from pyrfn.data.decoding import fault_list
    from pyrfn.report.audit import findings
    from pyrfn.use.audit import audit as examine

    found = examine(data_dir, out_dir, path_pattern=path_pattern)
    print(*(textwrap.fill(line, 100) for line in findings(found)), sep="\n")
    print(f"Report: {out_dir / 'audit.html'}", flush=True)
    if found["unreadable"]:
        raise UserError(fault_list(found["unreadable"].values()))


def probe_images(
    folder: Annotated[Path, typer.Argument(help="Holds <domain>/<class>/<image>, as PACS does.")],
    stem: Annotated[Path, typer.Argument(help="Gets the suffixes .json, .csv, .png and .pdf.")],
    num_seeds: Annotated[int, typer.Option(min=1, max=100)] = 3,
    epochs: Annotated[int, typer.Option(min=0)] = 30,
    size: Annotated[int, typer.Option(min=32, max=1024, help="In pixels.")] = 224,
    weights: Annotated[
        Path | None, typer.Option(help="Start from this ResNet-18, in safetensors.")
    ] = None,
    device: Device = "cpu",
) -> None:
    """Figure 1's image panel: train ResNet-18, and probe its instance statistics."""
    from pyrfn.analysis.images import probe_images as run
    from pyrfn.model.device import find_device
    from pyrfn.report.figures import write_paper_figure
    from pyrfn.runs import ANALYSIS_VERSION

    files = [stem.with_name(f"{stem.name}.{suffix}") for suffix in ("json", "csv", "png", "pdf")]
    check_folder(stem.parent, files, "this figure", is_ours=is_record(files[0], "records"))
    name = folder.resolve().name
    records = [
        {"model": f"ResNet-18 on the images of {name}", "seed": seed, **record}
        for seed in range(num_seeds)
        for record in run(folder, seed, epochs, size, weights, find_device(device))
    ]
    write_record(stem.with_name(f"{stem.name}.json"), ANALYSIS_VERSION, {"records": records})
    write_paper_figure(1, records, name, stem)
    print(f"Figure: {stem}.{{png,pdf,csv,json}}")
