"""`pyrfn audit`: examining a labelled set, and writing what was found."""

import shlex
from pathlib import Path
from typing import Any

from pyrfn.analysis.audit import audit_data
from pyrfn.corpora.given import labelled
from pyrfn.errors import UserError
from pyrfn.files import check_output, write_file, write_record
from pyrfn.report.audit import audit_page
from pyrfn.report.formats import csv_text

FORMAT_VERSION = 1  # of audit.json and of labels.csv


def audit(data: str | Path, out_dir: str | Path, *, path_pattern: str = "") -> dict[str, Any]:
    """Write `labels.csv`, `audit.json` and `audit.html`, and return the content of the first two.

    `data` is a data directory, or a folder or CSV file as `--corpus folder` reads it.
    """
    data, out_dir = Path(data), Path(out_dir)
    if out_dir.is_file():
        raise UserError(f"{out_dir}: is a file; name a folder")
    check_output(out_dir / "labels.csv", data)
    if out_dir.resolve() == data.resolve():
        raise UserError(
            f"{out_dir}: holds the data, whose list labels.csv could replace; name another"
        )
    listed = labelled(data, path_pattern=path_pattern)
    found = audit_data(listed)
    words = ["pyrfn", "audit", str(data), str(out_dir)]
    command = shlex.join(words + ["--path-pattern", path_pattern] * bool(path_pattern))
    page = audit_page(found, {one.id: one for one in listed.utterances}, str(data), command)
    write_file(out_dir / "labels.csv", csv_text(found["labels"]))
    record = {key: value for key, value in found.items() if key != "labels"}
    write_record(out_dir / "audit.json", FORMAT_VERSION, record)
    write_file(out_dir / "audit.html", page)
    return found
