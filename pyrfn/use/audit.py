"""`pyrfn audit`: examining a labelled set, and writing what was found."""

import shlex
from pathlib import Path
from typing import Any

from pyrfn.analysis.audit import audit_data
from pyrfn.errors import UserError
from pyrfn.files import write_file, write_record
from pyrfn.ingest.given import labelled
from pyrfn.outputs import check_folder, check_output, has_columns, is_record
from pyrfn.report.audit import audit_page
from pyrfn.report.formats import csv_text

FORMAT_VERSION = 1  # of audit.json and of labels.csv


def audit(data: str | Path, out_dir: str | Path, *, path_pattern: str = "") -> dict[str, Any]:
    """Write `labels.csv`, `audit.json` and `audit.html`, and return the content of the first two.

    `data` is a data directory, or a folder or CSV file as `--corpus folder` reads it.
    """
    data, out_dir = Path(data), Path(out_dir)
    sheet, *others = (out_dir / name for name in ("labels.csv", "audit.json", "audit.html"))
    check_output(sheet, data)
    check_folder(out_dir, others, "an audit", is_ours=is_record(others[0], "unreadable"))
    is_ours = others[0].exists() and has_columns(sheet, "utterance", "suggested", "score")
    check_folder(out_dir, [sheet], "an audit", is_ours=is_ours)
    if out_dir.resolve() == data.resolve():
        raise UserError(
            f"{out_dir}: holds the data, whose list labels.csv could replace; name another"
        )
    listed = labelled(data, path_pattern=path_pattern)
    found = audit_data(listed)
    words = ["pyrfn", "audit", str(data), str(out_dir)]
    command = shlex.join(words + ["--path-pattern", path_pattern] * bool(path_pattern))
    page = audit_page(found, {one.id: one for one in listed.utterances}, str(data), command)
    record = {key: value for key, value in found.items() if key != "labels"}
    write_record(out_dir / "audit.json", FORMAT_VERSION, record)
    write_file(sheet, csv_text(found["labels"]))
    write_file(out_dir / "audit.html", page)
    return found
