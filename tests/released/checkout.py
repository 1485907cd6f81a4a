"""An earlier release, from git."""

import io
import os
import subprocess
import tarfile

import pytest

from tests.helpers import ROOT


def checked_out(commit, folder):
    """An environment in which `pyrfn` is that commit's."""
    archive = subprocess.run(["git", "archive", commit], cwd=ROOT, capture_output=True)
    if archive.returncode:
        pytest.skip(f"needs the commit {commit}: run git fetch --unshallow")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(folder, filter="data")
    return os.environ | {"PYTHONPATH": str(folder)}
