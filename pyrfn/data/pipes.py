"""Kaldi's pipes: an `.scp` value that ends in "|" is a command, and its output is the data."""

import subprocess
import tempfile
from pathlib import Path
from typing import IO

from pyrfn.errors import UserError


def is_pipe(source: str) -> bool:
    return source.endswith("|")


def scp_value(path: Path) -> str:
    """An absolute path as an `.scp` value, refused if it would be read back as anything else."""
    value = str(path.absolute())
    if is_pipe(value) or value != value.strip() or "\n" in value or "\r" in value:
        raise UserError(f"{value!r}: a Kaldi list cannot hold this file name; rename the file")
    return value


def open_source(source: str) -> IO[bytes]:
    """A seekable stream of a file or of a command's output."""
    if not is_pipe(source):
        try:
            return Path(source).open("rb")
        except OSError as error:
            raise UserError(f"cannot open '{source}': {error.strerror}") from None
    output = tempfile.TemporaryFile()  # noqa: SIM115
    done = subprocess.run(
        ["bash", "-c", source[:-1]], stdin=subprocess.DEVNULL, stdout=output, stderr=subprocess.PIPE
    )
    if done.returncode:
        output.close()
        complaint = done.stderr.decode(errors="replace").strip().splitlines()[-1:]
        summary = f"the command '{source}' ended with status {done.returncode}"
        raise UserError(": ".join([summary, *complaint]))
    output.seek(0)
    return output
