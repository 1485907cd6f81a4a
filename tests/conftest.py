import functools
import gc
import os
import shutil
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
import torch
from hypothesis import settings

from pyrfn.model.cpu import fused_norm
from tests.helpers import ROOT, make_tiny_corpus

settings.register_profile("quick", max_examples=40, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")
gc.set_threshold(200_000)  # as in the `pyrfn` command


def pytest_configure(config):
    config.addinivalue_line(
        "markers", "slow: takes many seconds; tests/run.sh --quick leaves it out"
    )


def pytest_collection_modifyitems(items):
    """The slow ones first, so that no worker is left alone with one at the end."""
    items.sort(key=lambda item: item.get_closest_marker("slow") is None)


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.fixture
def always_fused(monkeypatch):
    """Small maps take the path of large ones."""
    monkeypatch.setattr(fused_norm, "FEWEST_TO_FUSE", 0)


@pytest.fixture(scope="session")
def real_data():
    if not os.environ.get("PYRFN_TEST_DATA"):
        pytest.skip("needs real audio or reference files: set PYRFN_TEST_DATA")
    return Path(os.environ["PYRFN_TEST_DATA"])


@pytest.fixture
def work(tmp_path):
    """A work folder that holds the corpus `tiny` and its configuration."""
    make_tiny_corpus(tmp_path)
    return tmp_path


@pytest.fixture
def egs(tmp_path):
    """A copy of the recipes, under a path with a blank."""
    checkout = tmp_path / "my data" / "pyrfn"
    made = shutil.ignore_patterns("data", "exp", "downloads")
    for folder in ("egs", "local", "steps", "utils"):
        shutil.copytree(ROOT / folder, checkout / folder, symlinks=True, ignore=made)
    shutil.copy(ROOT / "path.sh", checkout)
    return checkout / "egs"


@pytest.fixture
def server(tmp_path, monkeypatch):
    """Serves `server.folder` at `server.url`, on loopback, and lists the requests."""
    requests = []

    class Handler(SimpleHTTPRequestHandler):
        def log_request(self, *_):
            requests.append(self.path)

    folder = tmp_path / "served"
    folder.mkdir()
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    handler = functools.partial(Handler, directory=folder)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as http:
        threading.Thread(target=http.serve_forever, args=(0.05,), daemon=True).start()
        http.folder, http.requests = folder, requests
        http.url = f"http://127.0.0.1:{http.server_port}"
        yield http
        http.shutdown()
